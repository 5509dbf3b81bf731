//! `csvdecode`. The `csv` crate guesses at misplaced quotes and splits at a lone CR, so it would give other rows.

use crate::diagnostic::Str;
use crate::eval::functions::call::{Call, Failure, Result};
use crate::value::{Type, Value, normalize};

pub fn csvdecode(call: &Call) -> Result<Value> {
    let text = call.text(0).replace("\r\n", "\n");
    let text = text.trim_suffix('\r');
    let mut reader = Reader { text, rest: text };
    let header = reader.record()?.ok_or_else(|| Failure::at(0, "lacks a header line"))?;
    let names: Vec<Str> = header.iter().map(|name| normalize(name)).collect();
    if names.iter().collect::<std::collections::BTreeSet<_>>().len() < names.len() {
        return Err(Failure::at(0, "has two columns of the same name"));
    }
    let mut rows = Vec::new();
    while let Some(record) = reader.record()? {
        if record.len() != names.len() {
            return Err(reader.failure("has not as many fields as the header"));
        }
        rows.push(Value::object(names.iter().cloned().zip(record.iter().map(Value::string)).collect()));
    }
    Ok(Value::list(Type::object(names.into_iter().map(|name| (name, Type::String))), rows))
}

struct Reader<'a> {
    text: &'a str,
    rest: &'a str,
}

impl Reader<'_> {
    fn failure(&self, problem: &str) -> Failure {
        let line = self.text[..self.text.len() - self.rest.len()].matches('\n').count() + 1;
        Failure::at(0, format!("is not valid CSV: line {line} {problem}"))
    }

    fn record(&mut self) -> Result<Option<Vec<String>>> {
        self.rest = self.rest.trim_start_matches('\n');
        if self.rest.is_empty() {
            return Ok(None);
        }
        let mut fields = vec![self.field()?];
        while let Some(rest) = self.rest.strip_prefix(',') {
            self.rest = rest;
            fields.push(self.field()?);
        }
        if !self.rest.is_empty() && !self.rest.starts_with('\n') {
            return Err(self.failure("has a quote inside a field; quote the whole field and write it twice"));
        }
        Ok(Some(fields))
    }

    fn field(&mut self) -> Result<String> {
        let Some(mut rest) = self.rest.strip_prefix('"') else {
            let (field, rest) = self.rest.split_at(self.rest.find([',', '\n', '"']).unwrap_or(self.rest.len()));
            self.rest = rest;
            return Ok(field.to_owned());
        };
        let mut field = String::new();
        loop {
            let (part, after) = rest.split_once('"').ok_or_else(|| self.failure("opens a quote that never closes"))?;
            field.push_str(part);
            let Some(after_pair) = after.strip_prefix('"') else {
                self.rest = after;
                return Ok(field);
            };
            field.push('"');
            rest = after_pair;
        }
    }
}

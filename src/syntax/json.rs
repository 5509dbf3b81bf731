//! Parsing the JSON form, and reading its objects as blocks once the caller says which are.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::cursor::{Parsed, Parser, check_height, failure};
use super::{Attribute, Block, Body, Expr, ExprKind, JsonString, ObjectItem};
use crate::diagnostic::{Diagnostic, Result, Span, Str};
use crate::value::{Type, Value};

impl Parser<'_> {
    pub fn json_file(&mut self) -> Parsed<Body> {
        let root = check_height(self.json_value()?)?;
        if !self.json_ahead().is_empty() {
            return Err(self.expected("the end of the JSON text"));
        }
        body(&root, &self.span(0, 0))
    }

    fn json_ahead(&mut self) -> &[u8] {
        self.at += self.bytes().iter().take_while(|byte| matches!(byte, b' ' | b'\t' | b'\r' | b'\n')).count();
        self.bytes()
    }

    fn json_eat(&mut self, token: &str) -> bool {
        let found = self.json_ahead().starts_with(token.as_bytes());
        if found {
            self.advance(token.len());
        }
        found
    }

    fn json_value(&mut self) -> Parsed<Expr> {
        self.descend()?;
        let first = self.json_ahead().first().copied();
        let start = self.at;
        let kind = match first {
            Some(b'{') => ExprKind::Object(self.json_list("}", Self::json_property)?),
            Some(b'[') => ExprKind::Tuple(self.json_list("]", Self::json_value)?),
            Some(b'"') => self.json_string()?,
            Some(b'-' | b'0'..=b'9') => ExprKind::Literal(self.json_number()?),
            _ if self.json_eat("true") => ExprKind::Literal(Value::bool(true)),
            _ if self.json_eat("false") => ExprKind::Literal(Value::bool(false)),
            _ if self.json_eat("null") => ExprKind::Literal(Value::null(Type::Dynamic)),
            _ => return Err(self.expected("a JSON value")),
        };
        self.depth -= 1;
        Ok(self.node(start, kind))
    }

    fn json_list<T>(&mut self, close: &str, member: fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.advance(1);
        let mut members = Vec::new();
        while !self.json_eat(close) {
            if !members.is_empty() {
                if !self.json_eat(",") {
                    return Err(self.expected(&format!("\",\" or \"{close}\"")));
                }
                let comma = self.at - 1;
                if self.json_ahead().starts_with(close.as_bytes()) {
                    return Err(failure("JSON allows no trailing comma", &self.span_from(comma), "Remove it."));
                }
            }
            members.push(member(self)?);
        }
        Ok(members)
    }

    fn json_property(&mut self) -> Parsed<ObjectItem> {
        if !self.json_ahead().starts_with(b"\"") {
            return Err(self.expected("a property name in double quotes"));
        }
        let key = self.json_value()?;
        if !self.json_eat(":") {
            return Err(self.expected("\":\" after the property name"));
        }
        Ok(ObjectItem { key, bare: false, value: self.json_value()? })
    }

    fn json_number(&mut self) -> Parsed<Value> {
        let start = self.at;
        self.advance(self.bytes().iter().take_while(|b| b.is_ascii_digit() || b"+-.eE".contains(b)).count());
        if serde_json::from_str::<serde::de::IgnoredAny>(self.slice(start, self.at)).is_err() {
            return Err(failure("Invalid JSON number", &self.span_from(start), "Write it like 12, 0.5 or 1e6."));
        }
        self.number_from(start)
    }

    fn json_string(&mut self) -> Parsed<ExprKind> {
        let start = self.at;
        let mut escaped = false;
        let length = self.bytes().iter().skip(1).position(|&byte| {
            let ends = byte == b'\n' || byte == b'"' && !escaped;
            escaped = byte == b'\\' && !escaped;
            ends
        });
        self.advance(length.map_or(1, |length| length + 2));
        let span = self.span_from(start);
        let text: Str = serde_json::from_str(self.slice(start, self.at)).map_err(|_| {
            let hint = r#"Close it on the same line, and write \\ for a backslash, \n for a line break, \t for a tab."#;
            failure("Invalid JSON string", &span, hint)
        })?;
        let template = if text.contains('{') {
            let mut inner = Parser::in_string(&text, &span);
            inner.depth = self.depth;
            inner.whole_template().map_err(Into::into)
        } else {
            Ok(Expr { kind: ExprKind::Literal(Value::string(&text)), span })
        };
        Ok(ExprKind::JsonString(Box::new(JsonString { text, template })))
    }
}

/// Appends the blocks that `property` holds: a level of objects for each label, then a body or an array of bodies.
pub(super) fn blocks(property: &Attribute, label_count: usize, into: &mut Vec<Block>) -> Result<()> {
    let mut level = vec![(Vec::new(), &property.name_span, &*property.expr)];
    for _ in 0..label_count {
        let mut next = Vec::new();
        for (labels, _, expr) in level {
            let found = properties(expr)?;
            if found.is_empty() {
                let hint = format!("Each \"{}\" block needs {label_count} levels of named objects.", property.name);
                return Err(failure("Missing block label", &expr.span, &hint).into());
            }
            for (label, item) in found {
                next.push(([&labels[..], std::slice::from_ref(label)].concat(), &item.key.span, &item.value));
            }
        }
        level = next;
    }
    for (labels, span, expr) in level {
        for each in members(expr) {
            let (kind, labels) = (property.name.clone(), labels.clone());
            into.push(Block { kind, labels, span: span.clone(), body: body(each, span)? });
        }
    }
    Ok(())
}

/// Refuses a value that has a key twice, which only the native syntax allows.
pub(super) fn check_keys(expr: &Expr) -> Result<()> {
    match &expr.kind {
        ExprKind::Tuple(elements) => elements.iter().try_for_each(check_keys),
        ExprKind::Object(_) => {
            let mut seen = FxHashSet::default();
            properties(expr)?.into_iter().try_for_each(|(name, item)| {
                if !seen.insert(name) {
                    return Err(Diagnostic::error("This key appears twice in one object").at(&item.key.span).into());
                }
                check_keys(&item.value)
            })
        }
        _ => Ok(()),
    }
}

fn body(expr: &Expr, span: &Span) -> Parsed<Body> {
    let attribute = |(name, item): (&Str, &ObjectItem)| Attribute {
        name: name.clone(),
        name_span: item.key.span.clone(),
        expr: Arc::new(item.value.clone()),
    };
    let is_comment = |name: &str| name == "//";
    let found = properties(expr)?.into_iter().filter(|(name, _)| !is_comment(name));
    Ok(Body::json(found.map(attribute).collect(), span.clone()))
}

/// Wherever an object gives structure, an array of objects or `null` will do too.
fn members(expr: &Expr) -> &[Expr] {
    match &expr.kind {
        ExprKind::Tuple(elements) => elements,
        ExprKind::Literal(value) if value.is_null() => &[],
        _ => std::slice::from_ref(expr),
    }
}

fn properties(expr: &Expr) -> Parsed<Vec<(&Str, &ObjectItem)>> {
    let mut found = Vec::new();
    for member in members(expr) {
        let ExprKind::Object(items) = &member.kind else {
            return Err(failure("Expected a JSON object", &member.span, "Write an object, or an array of objects."));
        };
        found.extend(items.iter().filter_map(|item| match &item.key.kind {
            ExprKind::JsonString(key) => Some((&key.text, item)),
            _ => None,
        }));
    }
    Ok(found)
}

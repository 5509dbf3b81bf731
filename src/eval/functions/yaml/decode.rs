//! YAML text to a value.

use std::panic::{AssertUnwindSafe, catch_unwind};

use libyaml_safer::{EventData as Event, Mark, Parser};
use rustc_hash::FxHashMap;

use super::scalar;
use crate::eval::functions::call::{Call, Failure, Result};
use crate::value::{Fields, MAX_DEPTH, Type, Value, convert};

/// Aliases share memory here, but whatever reads the value pays for each copy.
const MAX_ALIASED_SIZE: usize = 64 << 20;
/// The parser needs a line break at the end. It keeps this kind as it is, so it can be taken off a last block again.
const FINAL_BREAK: char = '\u{2028}';

/// The parser has libyaml's grammar, as OpenTofu's has. Those for YAML 1.2 refuse indentation that real files have.
pub fn yamldecode(call: &Call) -> Result<Value> {
    let text = format!("{}{FINAL_BREAK}", call.text(0).trim_start_matches('\u{feff}'));
    let mut parser = Parser::new();
    parser.set_input(text.as_bytes());
    let (position, anchors) = Default::default();
    let mut decoder = Decoder { parser, length: text.len() as u64, position, anchors, aliased_size: 0 };
    // The parser panics at a comma right after a tag.
    catch_unwind(AssertUnwindSafe(|| decoder.document()))
        .unwrap_or_else(|_| Err(decoder.invalid("it cannot be parsed")))
}

struct Decoder<'a> {
    parser: Parser<&'a [u8]>,
    length: u64,
    position: Mark,
    /// `None` while the anchored value is being read.
    anchors: FxHashMap<String, Option<Value>>,
    aliased_size: usize,
}

fn invalid(position: Mark, problem: &str) -> Failure {
    Failure::at(
        0,
        format!("is not valid YAML at line {}, column {}: {problem}", position.line + 1, position.column + 1),
    )
}

fn standard_name(tag: &str) -> &str {
    tag.strip_prefix("tag:yaml.org,2002:").unwrap_or_default()
}

impl Decoder<'_> {
    fn invalid(&self, problem: &str) -> Failure {
        invalid(self.position, problem)
    }

    fn next(&mut self) -> Result<Event> {
        let parsed = self.parser.parse();
        let mut event =
            parsed.map_err(|error| invalid(error.problem_mark().unwrap_or(self.position), error.problem()))?;
        self.position = event.start_mark;
        if let Event::Scalar { value, .. } = &mut event.data
            && event.end_mark.index == self.length
            && value.ends_with(FINAL_BREAK)
        {
            value.pop();
        }
        Ok(event.data)
    }

    fn document(&mut self) -> Result<Value> {
        let (Event::StreamStart { .. }, Event::DocumentStart { .. }) = (self.next()?, self.next()?) else {
            return Err(Failure::at(0, "holds no YAML document; an empty one is written \"---\""));
        };
        let first = self.next()?;
        let value = self.node(first, 0)?;
        match (self.next()?, self.next()?) {
            (Event::DocumentEnd { .. }, Event::StreamEnd) => Ok(value),
            _ => Err(self.invalid("a second document starts; decode one at a time")),
        }
    }

    fn node(&mut self, first: Event, depth: usize) -> Result<Value> {
        let allows = |tag: &Option<String>, name| tag.as_deref().is_none_or(|tag| standard_name(tag) == name);
        self.check_depth(depth)?;
        match first {
            Event::Scalar { anchor, tag, value, style, .. } => self.anchored(anchor, |this| {
                scalar::resolve(&value, style, tag.as_deref().map(standard_name))
                    .map_err(|problem| this.invalid(problem))
            }),
            Event::SequenceStart { anchor, tag, .. } if allows(&tag, "seq") => {
                self.anchored(anchor, |this| this.sequence(depth))
            }
            Event::MappingStart { anchor, tag, .. } if allows(&tag, "map") => {
                self.anchored(anchor, |this| this.mapping(depth))
            }
            Event::Alias { anchor } => self.alias(&anchor, depth),
            _ => Err(self.invalid("a collection has a tag that is not supported")),
        }
    }

    fn anchored(&mut self, anchor: Option<String>, read: impl FnOnce(&mut Self) -> Result<Value>) -> Result<Value> {
        let Some(anchor) = anchor else { return read(self) };
        self.anchors.insert(anchor.clone(), None);
        let value = read(self)?;
        self.anchors.insert(anchor, Some(value.clone()));
        Ok(value)
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(self.invalid(&format!("it nests deeper than the limit of {MAX_DEPTH} levels")));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: &str, depth: usize) -> Result<Value> {
        let target = self
            .anchors
            .get(anchor)
            .cloned()
            .flatten()
            .ok_or_else(|| self.invalid("an alias names no anchor that is complete before it"))?;
        self.check_depth(depth + target.depth())?;
        self.aliased_size += target.size();
        if self.aliased_size > MAX_ALIASED_SIZE {
            return Err(self.invalid(&format!("its aliases expand past the limit of {} MiB", MAX_ALIASED_SIZE >> 20)));
        }
        Ok(target)
    }

    fn sequence(&mut self, depth: usize) -> Result<Value> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                Event::SequenceEnd => return Ok(Value::tuple(items)),
                first => items.push(self.node(first, depth + 1)?),
            }
        }
    }

    /// The last of equal keys wins, even when it comes from a merge.
    fn mapping(&mut self, depth: usize) -> Result<Value> {
        let mut fields = Fields::new();
        loop {
            let name = match self.next()? {
                Event::MappingEnd => return Ok(Value::object(fields)),
                first => convert(&self.node(first, depth + 1)?, &Type::String).ok(),
            };
            let name = name.as_ref().and_then(Value::as_shared_str);
            let name = name.ok_or_else(|| self.invalid("a key must be a string, a number or a bool"))?;
            let first = self.next()?;
            let value = self.node(first, depth + 1)?;
            if &**name == "<<" {
                fields.extend(value.fields().ok_or_else(|| self.invalid("<< must be given one mapping"))?.clone());
            } else {
                fields.insert(name.clone(), value);
            }
        }
    }
}

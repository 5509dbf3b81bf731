//! YAML text to a value.

use std::borrow::Cow;

use rustc_hash::FxHashMap;
use saphyr_parser::{Event, Marker, Parser, StrInput, Tag};

use super::{is_printable, scalar};
use crate::eval::functions::call::{Call, Failure, Result};
use crate::value::{Fields, MAX_DEPTH, Type, Value, convert};

/// Aliases share memory here, but whatever reads the value pays for each copy.
const MAX_ALIASED_SIZE: usize = 64 << 20;

pub fn yamldecode(call: &Call) -> Result<Value> {
    let text = call.text(0);
    if !text.chars().all(|c| is_printable(c) || c > '\u{ffff}' || matches!(c, '\t' | '\n' | '\r' | '\u{85}')) {
        return Err(Failure::at(0, "is not valid YAML: it holds a control character"));
    }
    let mut decoder = Decoder {
        parser: Parser::new_from_str(text.strip_prefix('\u{feff}').unwrap_or(text)),
        position: Marker::default(),
        anchors: FxHashMap::default(),
        aliased_size: 0,
    };
    decoder.document()
}

struct Decoder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    position: Marker,
    anchors: FxHashMap<usize, Value>,
    aliased_size: usize,
}

fn invalid(position: Marker, problem: &str) -> Failure {
    Failure::at(0, format!("is not valid YAML at line {}, column {}: {problem}", position.line(), position.col() + 1))
}

fn standard_name(tag: &Tag) -> &str {
    if tag.is_yaml_core_schema() { &tag.suffix } else { "" }
}

impl<'a> Decoder<'a> {
    fn invalid(&self, problem: &str) -> Failure {
        invalid(self.position, problem)
    }

    fn next(&mut self) -> Result<Event<'a>> {
        let (event, span) = match self.parser.next_event() {
            Some(Ok(next)) => next,
            Some(Err(error)) => return Err(invalid(*error.marker(), "it cannot be parsed").because(error.info())),
            None => return Err(self.invalid("it ends too early")),
        };
        self.position = span.start;
        Ok(event)
    }

    fn document(&mut self) -> Result<Value> {
        let (Event::StreamStart, Event::DocumentStart(_)) = (self.next()?, self.next()?) else {
            return Err(Failure::at(0, "holds no YAML document; an empty one is written \"---\""));
        };
        let first = self.next()?;
        let value = self.node(first, 0)?;
        match (self.next()?, self.next()?) {
            (Event::DocumentEnd, Event::StreamEnd) => Ok(value),
            _ => Err(self.invalid("a second document starts; decode one at a time")),
        }
    }

    fn node(&mut self, first: Event<'a>, depth: usize) -> Result<Value> {
        let allows = |tag: &Option<Cow<Tag>>, name| tag.as_deref().is_none_or(|tag| standard_name(tag) == name);
        self.check_depth(depth)?;
        let (value, anchor) = match first {
            Event::Scalar(text, style, anchor, tag) => {
                let value = scalar::resolve(&text, style, tag.as_deref().map(standard_name));
                (value.map_err(|problem| self.invalid(problem))?, anchor)
            }
            Event::SequenceStart(anchor, tag) if allows(&tag, "seq") => (self.sequence(depth)?, anchor),
            Event::MappingStart(anchor, tag) if allows(&tag, "map") => (self.mapping(depth)?, anchor),
            Event::Alias(anchor) => return self.alias(anchor, depth),
            _ => return Err(self.invalid("a collection has a tag that is not supported")),
        };
        if anchor != 0 {
            self.anchors.insert(anchor, value.clone());
        }
        Ok(value)
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > MAX_DEPTH {
            return Err(self.invalid(&format!("it nests deeper than the limit of {MAX_DEPTH} levels")));
        }
        Ok(())
    }

    fn alias(&mut self, anchor: usize, depth: usize) -> Result<Value> {
        let target =
            self.anchors.get(&anchor).cloned().ok_or_else(|| self.invalid("an alias is inside its own anchor"))?;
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

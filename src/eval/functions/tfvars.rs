//! The functions of the built-in `terraform` provider, which write and read HCL.

use super::call::{Call, Failure, Result};
use crate::diagnostic::{self, Diagnostic, SourceFile};
use crate::eval::NoScope;
use crate::syntax::{self, is_identifier};
use crate::value::{Fields, Kind, Type, Value, is_printable, quote};

pub fn decode_tfvars(call: &Call) -> Result<Value> {
    read_attributes(call).map_err(|errors| Failure::at(0, "is not a valid .tfvars file").caused_by(errors))
}

fn read_attributes(call: &Call) -> diagnostic::Result<Value> {
    let content = syntax::parse_file(&SourceFile::new("<decode_tfvars>", call.text(0)))?.content(&|_| None)?;
    let mut forbidden = content.blocks.first().map(|block| &block.span);
    for attribute in &content.attributes {
        attribute.expr.calls(&mut |_, span| forbidden = forbidden.or(Some(span)));
    }
    if let Some(span) = forbidden {
        return Err(Diagnostic::error("Blocks and function calls are not allowed here").at(span).into());
    }
    let fields =
        content.attributes.iter().map(|each| Ok((each.name.clone(), call.evaluator.evaluate(&each.expr, &NoScope)?)));
    fields.collect::<diagnostic::Result<_>>().map(Value::object)
}

pub fn encode_tfvars(call: &Call) -> Result<Value> {
    call.require_variables(0)?;
    Ok(encode(call, |writer| writer.attributes(call.fields(0))))
}

pub fn encode_expr(call: &Call) -> Result<Value> {
    Ok(encode(call, |writer| writer.value(call.value(0))))
}

fn encode(call: &Call, write: impl FnOnce(&mut Writer)) -> Value {
    if !call.is_wholly_known() {
        return Value::unknown(Type::String);
    }
    let mut writer = Writer::default();
    write(&mut writer);
    Value::string(writer.finish())
}

#[derive(Default)]
struct Line {
    name: Option<String>,
    text: String,
    /// Brackets opened less brackets closed.
    opens: isize,
}

/// Lays values out as `tofu fmt` would.
#[derive(Default)]
struct Writer {
    lines: Vec<Line>,
    line: Line,
}

impl Writer {
    fn write(&mut self, text: &str, opens: isize) {
        self.line.text.push_str(text);
        self.line.opens += opens;
    }

    fn end_line(&mut self) {
        self.lines.push(std::mem::take(&mut self.line));
    }

    fn attributes(&mut self, fields: &Fields) {
        for (name, value) in fields {
            self.line.name = Some(if is_identifier(name) { name.to_string() } else { literal(name) });
            self.value(value);
            self.end_line();
        }
    }

    fn value(&mut self, value: &Value) {
        match value.kind() {
            Kind::Null(_) | Kind::Unknown(_) => self.write("null", 0),
            Kind::Bool(truth) => self.write(&truth.to_string(), 0),
            Kind::Number(number) => self.write(&number.to_string(), 0),
            Kind::String(text) => self.write(&literal(text), 0),
            Kind::List(items) | Kind::Set(items) | Kind::Tuple(items) => {
                self.write("[", 1);
                for (position, item) in items.iter().enumerate() {
                    self.write(if position > 0 { ", " } else { "" }, 0);
                    self.value(item);
                }
                self.write("]", -1);
            }
            Kind::Map(fields) | Kind::Object(fields) => {
                self.write("{", 1);
                if !fields.is_empty() {
                    self.end_line();
                }
                self.attributes(fields);
                self.write("}", -1);
            }
        }
    }

    /// A line indents the next ones by one step however many brackets it opens, and neighbouring `=` signs line up.
    fn finish(mut self) -> String {
        self.end_line();
        let is_aligned = |line: &Line| line.name.is_some() && line.opens == 0;
        // The number of open brackets before each line that added a step.
        let (mut steps, mut open) = (Vec::new(), 0);
        let mut output = Vec::new();
        for run in self.lines.chunk_by(|a, b| is_aligned(a) && is_aligned(b)) {
            let width = |name: &String| super::strings::characters(name).count();
            let widest = run.iter().flat_map(|line| &line.name).map(width).max().unwrap_or(0);
            for line in run {
                steps.retain(|before| *before < open + line.opens);
                let name = line.name.as_ref().map(|name| format!("{name}{} = ", " ".repeat(widest - width(name))));
                output.push("  ".repeat(steps.len()) + &name.unwrap_or_default() + &line.text);
                steps.extend((line.opens > 0).then_some(open));
                open += line.opens;
            }
        }
        output.join("\n")
    }
}

fn literal(text: &str) -> String {
    let escape = |character: char| match u32::from(character) {
        _ if character.is_ascii() || is_printable(character) => character.to_string(),
        code @ ..=0xffff => format!("\\u{code:04x}"),
        code => format!("\\U{code:08x}"),
    };
    quote(text).chars().map(escape).collect()
}

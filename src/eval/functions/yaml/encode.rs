//! A value to YAML text, laid out as OpenTofu does it: every string quoted or in a block, and folded past 80 columns.

use crate::eval::functions::call::{Call, Result, check_text_length};
use crate::value::{Fields, Type, Value};

const LINE_WIDTH: usize = 80;
/// A longer key is written on a line of its own, after `?`.
const MAX_INLINE_KEY: usize = 128;

pub fn yamlencode(call: &Call) -> Result<Value> {
    let value = call.value(0);
    if !value.is_wholly_known() {
        return Ok(Value::unknown(Type::String));
    }
    let mut writer = Writer { text: String::new(), column: 0, only_markers: true };
    writer.node(value, None)?;
    writer.start_line(0);
    if value.is_null() || matches!(value.ty(), Type::Bool | Type::Number) {
        writer.write("...\n");
    }
    Ok(Value::string(writer.text))
}

fn is_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{85}' | '\u{2028}' | '\u{2029}')
}

fn is_shown(character: char) -> bool {
    matches!(character, ' '..='~' | '\u{a0}'..='\u{fffd}') && character != '\u{feff}'
}

/// Whether a literal block would hold the text exactly.
fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && text.chars().all(|character| is_shown(character) || character == '\n')
        && !text.split(is_break).any(|line| line.ends_with(' '))
}

struct Writer {
    text: String,
    column: usize,
    /// The line so far holds only indentation and the markers `-`, `?` and `:`, so a collection may start on it.
    only_markers: bool,
}

impl Writer {
    fn write(&mut self, text: &str) {
        self.text.push_str(text);
        self.column += text.chars().count();
        self.only_markers = false;
    }

    fn write_character(&mut self, character: char) {
        self.write(character.encode_utf8(&mut [0; 4]));
    }

    /// Writes the start of a value, with a space before it where one is needed.
    fn word(&mut self, text: &str) {
        if self.column > 0 && !self.text.ends_with(' ') {
            self.write(" ");
        }
        self.write(text);
    }

    fn end_line(&mut self, with: char) {
        self.text.push(with);
        (self.column, self.only_markers) = (0, true);
    }

    fn start_line(&mut self, indent: usize) {
        if !self.only_markers || self.column > indent {
            self.end_line('\n');
        }
        self.text.extend(std::iter::repeat_n(' ', indent - self.column));
        self.column = indent;
    }

    fn marker(&mut self, marker: &str, indent: usize) {
        self.start_line(indent);
        self.write(marker);
        self.only_markers = true;
    }

    /// `outer` is the indentation of the collection that holds the value.
    fn node(&mut self, value: &Value, outer: Option<usize>) -> Result<()> {
        check_text_length(self.text.len())?;
        let inner = outer.map_or(0, |outer| outer + 2);
        if let Some(text) = value.as_str() {
            self.string(text, inner.max(2));
        } else if let Some(items) = value.elements() {
            // A sequence lines up with the key before it.
            self.sequence(items, outer.filter(|_| !self.only_markers).unwrap_or(inner))?;
        } else if let Some(fields) = value.fields() {
            self.mapping(fields, inner)?;
        } else if let Some(number) = value.as_number() {
            self.word(&number.to_string());
        } else {
            self.word(value.as_bool().map_or("null", |truth| if truth { "true" } else { "false" }));
        }
        Ok(())
    }

    fn sequence(&mut self, items: &[Value], indent: usize) -> Result<()> {
        if items.is_empty() {
            self.word("[]");
        }
        items.iter().try_for_each(|item| {
            self.marker("-", indent);
            self.node(item, Some(indent))
        })
    }

    fn mapping(&mut self, fields: &Fields, indent: usize) -> Result<()> {
        if fields.is_empty() {
            self.word("{}");
        }
        fields.iter().try_for_each(|(key, value)| {
            if key.len() <= MAX_INLINE_KEY && !key.contains(is_break) {
                self.start_line(indent);
                self.quoted(key, None);
                self.write(":");
            } else {
                self.marker("?", indent);
                self.string(key, indent + 2);
                self.marker(":", indent);
            }
            self.node(value, Some(indent))
        })
    }

    fn string(&mut self, text: &str, indent: usize) {
        if fits_block(text) { self.block(text, indent) } else { self.quoted(text, Some(indent)) }
    }

    fn block(&mut self, text: &str, indent: usize) {
        let indentation = if text.starts_with(|first| first == ' ' || is_break(first)) { "2" } else { "" };
        let ending = match text.strip_suffix(is_break) {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with(is_break) => "+",
            Some(_) => "",
        };
        self.word(&format!("|{indentation}{ending}"));
        self.end_line('\n');
        for character in text.chars() {
            if is_break(character) {
                self.end_line(character);
                continue;
            }
            if self.column == 0 {
                self.start_line(indent);
            }
            self.write_character(character);
        }
    }

    /// Folds at spaces when given an indentation to continue at.
    fn quoted(&mut self, text: &str, indent: Option<usize>) {
        self.word("\"");
        for (offset, character) in text.char_indices() {
            let (before, after) = (&text[..offset], &text[offset + character.len_utf8()..]);
            let may_fold = character == ' ' && !before.is_empty() && !before.ends_with(' ') && !after.is_empty();
            match indent.filter(|_| may_fold && self.column > LINE_WIDTH) {
                Some(indent) => {
                    self.start_line(indent);
                    self.write(if after.starts_with(' ') { "\\" } else { "" });
                }
                None => self.escaped(character),
            }
        }
        self.write("\"");
    }

    fn escaped(&mut self, character: char) {
        let letter = match character {
            '"' | '\\' => character,
            '\0' => '0',
            '\x07' => 'a',
            '\x08' => 'b',
            '\t' => 't',
            '\n' => 'n',
            '\x0b' => 'v',
            '\x0c' => 'f',
            '\r' => 'r',
            '\x1b' => 'e',
            '\u{85}' => 'N',
            '\u{2028}' => 'L',
            '\u{2029}' => 'P',
            _ if is_shown(character) => return self.write_character(character),
            ..='\u{ff}' => return self.write(&format!("\\x{:02X}", u32::from(character))),
            '\u{100}'..='\u{ffff}' => return self.write(&format!("\\u{:04X}", u32::from(character))),
            _ => return self.write(&format!("\\U{:08X}", u32::from(character))),
        };
        self.write("\\");
        self.write_character(letter);
    }
}

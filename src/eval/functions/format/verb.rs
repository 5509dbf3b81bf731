//! One verb of a format, such as `%-8.2f`.

use dashu_int::Sign;

use crate::eval::functions::call::{Failure, Result, convert_argument};
use crate::eval::functions::encoding::to_json;
use crate::eval::functions::strings::characters;
use crate::value::{Kind, Number, Type, Value, json};

const MAX_WIDTH: usize = 1_000_000;

pub struct Verb<'a> {
    flags: &'a str,
    width: usize,
    precision: Option<usize>,
    /// The value that `[n]` chooses, counted from 1.
    pub position: Option<usize>,
    letter: char,
}

/// Reads any digits at the start of `text`. None at all mean zero.
fn leading_number(text: &str) -> Result<(usize, &str)> {
    let (digits, rest) = text.split_at(text.bytes().take_while(u8::is_ascii_digit).count());
    let number = if digits.is_empty() { Some(0) } else { digits.parse().ok().filter(|number| *number <= MAX_WIDTH) };
    Ok((number.ok_or_else(|| Failure::at(0, format!("has a width or precision past the limit of {MAX_WIDTH}")))?, rest))
}

impl<'a> Verb<'a> {
    /// Reads what follows a `%`, and returns the text after it too.
    pub fn parse(text: &'a str) -> Result<(Self, &'a str)> {
        let invalid =
            || Failure::at(0, "has a % that starts no verb such as %s, %d or %v; write %% for a percent sign");
        let (flags, rest) = text.split_at(text.bytes().take_while(|byte| b"0#-+ ".contains(byte)).count());
        let (width, mut rest) = leading_number(rest)?;
        let (mut precision, mut position) = (None, None);
        if let Some(digits) = rest.strip_prefix('.') {
            let (number, after) = leading_number(digits)?;
            (precision, rest) = (Some(number), after);
        }
        if let Some(digits) = rest.strip_prefix('[') {
            let (number, after) = leading_number(digits)?;
            let after = after.strip_prefix(']').filter(|_| number > 0 && !digits.starts_with('0'));
            (position, rest) = (Some(number), after.ok_or_else(invalid)?);
        }
        let letter = rest.chars().next().filter(|letter| "vtbdoxXeEfgGsq".contains(*letter)).ok_or_else(invalid)?;
        Ok((Self { flags, width, precision, position, letter }, &rest[1..]))
    }

    fn has(&self, flag: char) -> bool {
        self.flags.contains(flag)
    }

    /// `position` is that of the value among the call's arguments.
    pub fn apply(&self, value: &Value, position: usize) -> Result<String> {
        let ty = match self.letter {
            'v' => return self.natural(value).map(|text| self.pad_text(text)),
            't' => Type::Bool,
            's' | 'q' => Type::String,
            _ => Type::Number,
        };
        match convert_argument(position, value, &ty)?.kind() {
            Kind::Bool(truth) => Ok(truth.to_string()),
            Kind::String(text) => Ok(self.string(text)),
            Kind::Number(number) if "eEfgG".contains(self.letter) => Ok(self.fraction(number)),
            Kind::Number(number) => self.integer(number).ok_or_else(|| Failure::at(position, "must be a whole number")),
            _ => Err(Failure::at(position, "is null, which only %v can format")),
        }
    }

    fn natural(&self, value: &Value) -> Result<String> {
        match value.kind() {
            Kind::String(text) if !self.has('#') => Ok(text.to_string()),
            Kind::Number(number) if !self.has('#') => Ok(number.format('g', None)),
            _ => to_json(value),
        }
    }

    fn string(&self, text: &str) -> String {
        let kept = match self.precision {
            Some(most @ 1..) => characters(text).take(most).collect(),
            _ => text.to_owned(),
        };
        if self.letter == 's' {
            return self.pad_text(kept);
        }
        let mut quoted = String::new();
        json::write_string(&mut quoted, &kept);
        self.pad_text(quoted)
    }

    fn pad_text(&self, text: String) -> String {
        if self.width == 0 {
            return text;
        }
        let filler = if self.has('0') { "0" } else { " " };
        let padding = filler.repeat(self.width.saturating_sub(characters(&text).count()));
        if self.has('-') { text + &padding } else { padding + &text }
    }

    fn sign(&self, negative: bool) -> &'static str {
        let wanted = [(negative, "-"), (self.has('+'), "+"), (self.has(' '), " ")];
        wanted.into_iter().find_map(|(applies, sign)| applies.then_some(sign)).unwrap_or_default()
    }

    /// Zeros go between `prefix` and `digits`, spaces outside them.
    fn pad_number(&self, prefix: &str, digits: &str, zeros: bool) -> String {
        let missing = self.width.saturating_sub(prefix.len() + digits.len());
        match (zeros, self.has('-')) {
            (true, _) => [prefix, &"0".repeat(missing), digits].concat(),
            (false, true) => [prefix, digits, &" ".repeat(missing)].concat(),
            (false, false) => [&" ".repeat(missing), prefix, digits].concat(),
        }
    }

    fn integer(&self, number: &Number) -> Option<String> {
        let (sign, magnitude) = number.as_integer()?.into_parts();
        let (base_prefix, digits) = match self.letter {
            _ if magnitude.is_zero() && self.precision == Some(0) => return Some(String::new()),
            'b' => ("0b", format!("{magnitude:b}")),
            'o' => ("0", format!("{magnitude:o}")),
            'x' => ("0x", format!("{magnitude:x}")),
            'X' => ("0X", format!("{magnitude:X}")),
            _ => ("", magnitude.to_string()),
        };
        let prefix = [self.sign(sign == Sign::Negative), if self.has('#') { base_prefix } else { "" }].concat();
        let digits = "0".repeat(self.precision.unwrap_or(0).saturating_sub(digits.len())) + &digits;
        Some(self.pad_number(&prefix, &digits, self.has('0') && !self.has('-') && self.precision.is_none()))
    }

    fn fraction(&self, number: &Number) -> String {
        let default_precision = (!matches!(self.letter, 'g' | 'G')).then_some(6);
        let text = number.format(self.letter, self.precision.or(default_precision));
        let sign = match text.chars().next() {
            Some('+') if self.has(' ') => " ",
            Some('+') => "+",
            first => self.sign(first == Some('-')),
        };
        self.pad_number(sign, text.trim_start_matches(['+', '-']), self.has('0') && !number.is_infinite())
    }
}

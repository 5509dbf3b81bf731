//! What a YAML scalar means. The rules are OpenTofu's mixture of YAML 1.1 and 1.2: `yes` is true, but `010` is ten.

use std::sync::LazyLock;

use jiff::civil::DateTime;
use libyaml_safer::ScalarStyle;
use regex::Regex;

use crate::eval::functions::encoding::from_base64;
use crate::value::{Number, Type, Value};

/// Quotes nothing.
pub type Problem = &'static str;

static DATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let time = r"([Tt]| +)(\d\d?):(\d\d?):(\d\d?)(?:[.,]\d+)?(Z|[+-](?:[01]\d|2[0-3]):[0-5]\d)?";
    Regex::new(&format!(r"(?-u)^(\d{{4}})-(\d\d?)-(\d\d?)(?:{time})?$")).ok()
});

/// `tag` is the name of a standard tag, such as `int`.
pub fn resolve(text: &str, style: ScalarStyle, tag: Option<&str>) -> Result<Value, Problem> {
    let string = || Value::string(text);
    match tag {
        None if style == ScalarStyle::Plain => {
            Ok(keyword_or_number(text)?.or_else(|| date(text)).unwrap_or_else(string))
        }
        None if text.is_empty() && matches!(style, ScalarStyle::Literal | ScalarStyle::Folded) => {
            Ok(Value::null(Type::String))
        }
        None | Some("str") => Ok(string()),
        Some("binary") => from_base64(text).map(|_| string()).ok_or("a !!binary value is not Base64"),
        Some(tag @ ("null" | "bool" | "int" | "float" | "timestamp")) => {
            let found =
                keyword_or_number(text)?.or_else(|| separated_number(text).filter(|_| matches!(tag, "int" | "float")));
            match found.or_else(|| date(text).filter(|_| tag == "timestamp")) {
                Some(_) if matches!(style, ScalarStyle::SingleQuoted | ScalarStyle::DoubleQuoted) => Ok(string()),
                Some(value) => Ok(value),
                None if tag == "null" => Ok(Value::null(Type::Dynamic)),
                None => Err("a value is not of the type that its tag names"),
            }
        }
        Some(_) => Err("a value has a tag that is not supported"),
    }
}

fn keyword_or_number(text: &str) -> Result<Option<Value>, Problem> {
    let radix = |digits: &str, radix| -> Result<_, Problem> {
        if digits.is_empty() || !digits.chars().all(|digit| digit.is_digit(radix)) {
            return Ok(None);
        }
        let number = u64::from_str_radix(digits, radix).map_err(|_| "an integer does not fit 64 bits")?;
        Ok(Some(Value::number(Number::from_u64(number))))
    };
    Ok(match text {
        "" | "~" | "null" | "Null" | "NULL" => Some(Value::null(Type::Dynamic)),
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "true" | "True" | "TRUE" => Some(Value::bool(true)),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "false" | "False" | "FALSE" => {
            Some(Value::bool(false))
        }
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => Some(Value::number(Number::infinity(false))),
        "-.inf" | "-.Inf" | "-.INF" => Some(Value::number(Number::infinity(true))),
        ".nan" | ".NaN" | ".NAN" => return Err("the language has no NaN"),
        _ => match text.split_at_checked(2) {
            Some(("0x", digits)) => radix(digits, 16)?,
            Some(("0o", digits)) => radix(digits, 8)?,
            _ => decimal(text),
        },
    })
}

fn decimal(text: &str) -> Option<Value> {
    let plain = text.bytes().all(|byte| byte.is_ascii_digit() || b"+-.eE".contains(&byte));
    plain.then(|| Number::parse(text).ok()).flatten().map(Value::number)
}

/// With a tag, digits may also be binary or have underscores between them.
fn separated_number(text: &str) -> Option<Value> {
    let digits = text.replace('_', "");
    match digits.strip_prefix("0b") {
        Some(bits) => i64::from_str_radix(bits, 2).ok().map(Value::int),
        None => decimal(&digits),
    }
}

/// A date becomes an RFC 3339 string. It takes a zone after `T`, and none after a space.
fn date(text: &str) -> Option<Value> {
    if text.as_bytes().get(4) != Some(&b'-') {
        return None;
    }
    let parts = DATE.as_ref()?.captures(text)?;
    let part = |group| parts.get(group).map(|part| part.as_str());
    let small = |group| part(group).unwrap_or("0").parse().ok();
    let time = DateTime::new(part(1)?.parse().ok()?, small(2)?, small(3)?, small(5)?, small(6)?, small(7)?, 0).ok()?;
    let zone = part(8).filter(|zone| !zone.ends_with("00:00")).unwrap_or("Z");
    (matches!(part(4), Some("T" | "t")) == part(8).is_some()).then(|| Value::string(format!("{time}{zone}")))
}

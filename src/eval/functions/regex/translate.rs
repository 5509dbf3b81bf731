//! Go's regular expression syntax, rewritten for the `regex` crate.
//!
//! The two look alike and differ quietly: `\w` is ASCII in Go, `a{` is a literal, and `[a&&b]` is no intersection.
//! So every construct is read by Go's rules and written out in a form that has one meaning.

use std::fmt::Write;

const MAX_REPEAT: u32 = 1000;
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct", "space", "upper", "word",
    "xdigit",
];

/// What is wrong with a pattern, in words that quote none of it.
pub type Problem = &'static str;

pub struct Translation {
    pub pattern: String,
    /// One entry for each capture group. Names stay out of the pattern, since Go lets them repeat or start with a digit.
    pub groups: Vec<Option<String>>,
}

pub fn translate(source: &str) -> Result<Translation, Problem> {
    let mut reader = Reader {
        rest: source,
        pattern: String::new(),
        groups: Vec::new(),
        previous: Previous::Nothing,
        copies: vec![1],
    };
    while let Some(character) = reader.next() {
        reader.previous = reader.item(character)?;
    }
    Ok(Translation { pattern: reader.pattern, groups: reader.groups })
}

/// What a repetition would apply to.
#[derive(Clone, Copy)]
enum Previous {
    Nothing,
    /// With the product of the counts of the repetitions nested in it.
    Operand(u32),
    Repetition,
}

struct Reader<'a> {
    rest: &'a str,
    pattern: String,
    groups: Vec<Option<String>>,
    previous: Previous,
    /// For each open group, the greatest such product so far.
    copies: Vec<u32>,
}

impl Reader<'_> {
    fn next(&mut self) -> Option<char> {
        let mut characters = self.rest.chars();
        let next = characters.next();
        self.rest = characters.as_str();
        next
    }

    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).map(|rest| self.rest = rest).is_some()
    }

    fn literal(&mut self, character: char) {
        if character.is_ascii_alphanumeric() {
            self.pattern.push(character);
        } else {
            let _ = write!(self.pattern, "\\x{{{:x}}}", u32::from(character));
        }
    }

    fn item(&mut self, character: char) -> Result<Previous, Problem> {
        match character {
            '(' => return self.group().map(|()| Previous::Nothing),
            '|' => {
                self.pattern.push('|');
                return Ok(Previous::Nothing);
            }
            '*' | '+' | '?' => return self.repetition(&character.to_string(), 1),
            '{' => match self.bounds()? {
                Some((bounds, count)) => return self.repetition(&bounds, count),
                None => self.literal('{'),
            },
            ')' => {
                let inner = self.copies.pop().filter(|_| !self.copies.is_empty()).ok_or("a ) closes no group")?;
                self.note_copies(inner)?;
                self.pattern.push(')');
                return Ok(Previous::Operand(inner));
            }
            '^' | '$' | '.' => self.pattern.push(character),
            '[' => self.class()?,
            '\\' => return self.escape(),
            _ => self.literal(character),
        }
        Ok(Previous::Operand(1))
    }

    fn note_copies(&mut self, copies: u32) -> Result<(), Problem> {
        self.copies.last_mut().into_iter().for_each(|most| *most = copies.max(*most));
        if copies > MAX_REPEAT { Err("repetition counts may be at most 1000, nested ones multiplied") } else { Ok(()) }
    }

    fn repetition(&mut self, operator: &str, count: u32) -> Result<Previous, Problem> {
        match self.previous {
            Previous::Nothing => return Err("a repetition has nothing before it to repeat"),
            Previous::Repetition => return Err("one repetition directly follows another"),
            Previous::Operand(inner) => self.note_copies(inner.saturating_mul(count))?,
        }
        self.pattern.push_str(operator);
        if self.eat("?") {
            self.pattern.push('?');
        }
        Ok(Previous::Repetition)
    }

    /// Reads the rest of `{n}`, `{n,}` or `{n,m}`. Anything else leaves the brace a literal.
    fn bounds(&mut self) -> Result<Option<(String, u32)>, Problem> {
        let count = |digits: &str| {
            let plain = digits == "0" || digits.starts_with(|c| matches!(c, '1'..='9')) && !digits.contains(',');
            plain.then(|| digits.parse().unwrap_or(u32::MAX))
        };
        let after = self.rest.trim_start_matches(|c: char| c.is_ascii_digit() || c == ',');
        let inside = &self.rest[..self.rest.len() - after.len()];
        let (low, high) = inside.split_once(',').filter(|(_, high)| !high.is_empty()).unwrap_or_else(|| {
            let only = inside.trim_suffix(',');
            (only, only)
        });
        let (Some(rest), Some(low), Some(high)) = (after.strip_prefix('}'), count(low), count(high)) else {
            return Ok(None);
        };
        if low > high {
            return Err("a repetition must have its smaller count first");
        }
        self.rest = rest;
        Ok(Some((format!("{{{inside}}}"), high)))
    }

    fn group(&mut self) -> Result<(), Problem> {
        if ["?=", "?!", "?<=", "?<!"].iter().any(|start| self.rest.starts_with(start)) {
            return Err("look-ahead and look-behind are not supported");
        }
        let name = if self.eat("?P<") || self.eat("?<") {
            let (name, rest) = self.rest.split_once('>').ok_or("a group's name lacks its closing >")?;
            if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
                return Err("a group's name must consist of letters, digits and underscores");
            }
            self.rest = rest;
            Some(name.to_owned())
        } else if self.eat("?") {
            return self.flags();
        } else {
            None
        };
        self.groups.push(name);
        self.copies.push(1);
        self.pattern.push('(');
        Ok(())
    }

    fn flags(&mut self) -> Result<(), Problem> {
        const INVALID: Problem = "(? must be followed by a group name, or by the flags i, m, s and U";
        let after = self.rest.trim_start_matches(['i', 'm', 's', 'U', '-']);
        let flags = &self.rest[..self.rest.len() - after.len()];
        let (on, off) = flags.split_once('-').unwrap_or((flags, ""));
        if flags.ends_with('-') || off.contains('-') {
            return Err(INVALID);
        }
        let on: String = "imsU".chars().filter(|flag| on.contains(*flag) && !off.contains(*flag)).collect();
        let off: String = "-imsU".chars().filter(|flag| *flag == '-' || off.contains(*flag)).collect();
        let off = off.trim_end_matches('-');
        self.rest = after;
        match self.next() {
            Some(')') if flags.is_empty() => {}
            Some(')') => self.pattern += &format!("(?{on}{off})"),
            Some(':') => {
                self.pattern += &format!("(?{on}{off}:");
                self.copies.push(1);
            }
            _ => return Err(INVALID),
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<Previous, Problem> {
        let assertions = [("A", "\\A"), ("z", "\\z"), ("b", "(?-u:\\b)"), ("B", "(?-u:\\B)")];
        if let Some((_, assertion)) = assertions.iter().find(|(letter, _)| self.eat(letter)) {
            self.pattern.push_str(assertion);
        } else if self.eat("Q") {
            let (quoted, rest) = self.rest.split_once("\\E").unwrap_or((self.rest, ""));
            self.rest = rest;
            if quoted.is_empty() {
                return Ok(self.previous);
            }
            quoted.chars().for_each(|character| self.literal(character));
        } else if !self.escaped_class()? {
            let character = self.escaped_character()?;
            self.literal(character);
        }
        Ok(Previous::Operand(1))
    }

    /// Reads `d`, `w`, `s`, `p{Name}` or a negation of one, if that is what follows a backslash.
    fn escaped_class(&mut self) -> Result<bool, Problem> {
        let Some(letter) = self.rest.chars().next().filter(|letter| "dDsSwWpP".contains(*letter)) else {
            return Ok(false);
        };
        self.next();
        let mut negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let split = match self.rest.strip_prefix('{') {
                    Some(braced) => braced.split_once('}'),
                    None => self.rest.split_at_checked(1),
                };
                let (name, rest) = split.ok_or(r"\p must be followed by one letter, or by a name in braces")?;
                self.rest = rest;
                negated ^= name.starts_with('^');
                let name = name.trim_prefix('^');
                if !name.bytes().all(|byte| byte.is_ascii_alphabetic() || b"_- ".contains(&byte)) {
                    return Err(r"\p must name a Unicode category or script");
                }
                format!("\\p{{{name}}}")
            }
        };
        let _ = write!(self.pattern, "[{}{members}]", if negated { "^" } else { "" });
        Ok(true)
    }

    fn escaped_character(&mut self) -> Result<char, Problem> {
        const INVALID: Problem = "it holds an escape sequence that does not exist";
        let is_octal = |c: char| matches!(c, '0'..='7');
        let from_digits = |digits: &str, radix| {
            let code = u32::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'));
            code.and_then(char::from_u32).ok_or(INVALID)
        };
        let start = self.rest;
        Ok(match self.next().ok_or("it ends with a backslash")? {
            '1'..='7' if !self.rest.starts_with(is_octal) => return Err("back references are not supported"),
            '0'..='7' => {
                let (digits, rest) = start.split_at(start.chars().take(3).take_while(|c| is_octal(*c)).count());
                self.rest = rest;
                from_digits(digits, 8)?
            }
            'x' => {
                let split = if self.eat("{") { self.rest.split_once('}') } else { self.rest.split_at_checked(2) };
                let (digits, rest) = split.ok_or(INVALID)?;
                self.rest = rest;
                from_digits(digits, 16)?
            }
            'a' => '\x07',
            'f' => '\x0c',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            'v' => '\x0b',
            other if other.is_ascii() && !other.is_ascii_alphanumeric() => other,
            _ => return Err(INVALID),
        })
    }

    fn class(&mut self) -> Result<(), Problem> {
        let opening = if self.eat("^") { "[^" } else { "[" };
        self.pattern.push_str(opening);
        // A bracket that comes first is a member.
        self.class_member()?;
        while !self.eat("]") {
            self.class_member()?;
        }
        self.pattern.push(']');
        Ok(())
    }

    fn class_member(&mut self) -> Result<(), Problem> {
        if let Some((name, rest)) = self.rest.strip_prefix("[:").and_then(|rest| rest.split_once(":]")) {
            if !POSIX_CLASSES.contains(&name.trim_prefix('^')) {
                return Err("it names a [:class:] that does not exist");
            }
            self.rest = rest;
            let _ = write!(self.pattern, "[:{name}:]");
            return Ok(());
        }
        let start = self.rest;
        if self.eat("\\") && self.escaped_class()? {
            return Ok(());
        }
        self.rest = start;
        let low = self.class_character()?;
        self.literal(low);
        if !self.rest.starts_with("-]") && self.eat("-") {
            let high = self.class_character()?;
            if high < low {
                return Err("a range of characters runs backwards");
            }
            self.pattern.push('-');
            self.literal(high);
        }
        Ok(())
    }

    fn class_character(&mut self) -> Result<char, Problem> {
        match self.next().ok_or("a [ lacks its closing ]")? {
            '\\' => self.escaped_character(),
            other => Ok(other),
        }
    }
}

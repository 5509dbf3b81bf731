//! The patterns of `fileset`. The `globset` crate matches bytes, so its `?` would miss a file named `é`.

use regex::Regex;

pub fn compile(pattern: &str) -> Option<Regex> {
    let literal = |character: char| format!("\\x{{{:x}}}", u32::from(character));
    let mut regex = String::from("(?s)^");
    let mut open_braces = 0;
    let mut rest = pattern;
    let mut starts_segment = true;
    while let Some(character) = rest.chars().next() {
        let mut after = rest[character.len_utf8()..].chars();
        // Only as a whole segment does ** cross folders.
        let after_stars = rest.strip_prefix("**").filter(|_| starts_segment);
        starts_segment = character == '/' || starts_segment && character == '{' || open_braces > 0 && character == ',';
        match (character, after_stars) {
            (_, Some(next)) if next.starts_with('/') => {
                regex += "(?:.*/)?";
                (after, starts_segment) = (next[1..].chars(), true);
            }
            (_, Some(next)) if next.is_empty() || open_braces > 0 && next.starts_with([',', '}']) => regex += ".*",
            ('*', _) => regex += "[^/]*",
            ('?', _) => regex += "[^/]",
            ('\\', _) => regex += &literal(after.next()?),
            ('[', _) => {
                let members = after.as_str().strip_prefix(['^', '!']);
                regex += if members.is_some() { "[[^/]&&[^" } else { "[[^/]&&[" };
                after = members.map_or(after, str::chars);
                let mut previous = None;
                loop {
                    match after.next()? {
                        ']' => break,
                        '-' if previous.take().is_some() && !after.as_str().starts_with(']') => {
                            regex += &format!("-{}", literal(after.next()?));
                        }
                        '\\' => regex += &literal(*previous.insert(after.next()?)),
                        member => regex += &literal(*previous.insert(member)),
                    }
                }
                regex += "]]";
            }
            ('{', _) => (open_braces, regex) = (open_braces + 1, regex + "(?:"),
            (',', _) if open_braces > 0 => regex += "|",
            ('}', _) if open_braces > 0 => (open_braces, regex) = (open_braces - 1, regex + ")"),
            _ => regex += &literal(character),
        }
        rest = after.as_str();
    }
    Regex::new(&(regex + "$")).ok()
}

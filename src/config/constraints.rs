//! Version constraints, such as `>= 1.2, ~> 1.4`.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use semver::{Prerelease, Version};

use crate::diagnostic::{Diagnostic, Diagnostics, Result};

/// Conditions that a version must all meet. The default allows any release. Prints as a lock file holds it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Constraints(BTreeSet<(Version, Operator)>);

/// In the order that a lock file lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Operator {
    Above,
    AtLeast,
    Exactly,
    /// `~> 1.2.3`
    SameMinor,
    /// `~> 1.2`
    SameMajor,
    AtMost,
    Below,
    Not,
}

const SYMBOLS: [(&str, Operator); 7] = [
    (">=", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("~>", Operator::SameMinor),
    ("!=", Operator::Not),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Exactly),
];

impl Constraints {
    /// For a module call, where `~> 1` has no upper bound, unlike for a provider.
    pub fn of_module(text: &str) -> Result<Self> {
        Self::parse(text, Operator::AtLeast)
    }

    /// `lone_major` is what `~> 1` means.
    fn parse(text: &str, lone_major: Operator) -> Result<Self> {
        let terms = text.split(',').map(|term| parse_term(term.trim(), lone_major));
        terms.collect::<Option<_>>().map(Self).ok_or_else(|| {
            Diagnostic::error(format!("Invalid version constraint {text:?}"))
                .hint("Write it like \"1.2.3\", \"~> 1.2\" or \">= 1.2, < 2.0\".")
                .into()
        })
    }

    /// A prerelease is allowed only where it is named exactly.
    pub fn allows(&self, version: &Version) -> bool {
        let meets = |(bound, operator): &(Version, Operator)| {
            let order = version.cmp_precedence(bound);
            match operator {
                Operator::Above => order.is_gt(),
                Operator::AtLeast => order.is_ge(),
                Operator::Exactly => order.is_eq(),
                Operator::SameMinor => order.is_ge() && (version.major, version.minor) == (bound.major, bound.minor),
                Operator::SameMajor => order.is_ge() && version.major == bound.major,
                Operator::AtMost => order.is_le(),
                Operator::Below => order.is_lt(),
                Operator::Not => order.is_ne(),
            }
        };
        self.0.iter().all(meets)
            && (version.pre.is_empty() || self.0.iter().any(|(_, operator)| *operator == Operator::Exactly))
    }

    /// The only version that can meet them, if they name one.
    pub fn exact(&self) -> Option<&Version> {
        let mut named = self.0.iter().filter(|(_, operator)| *operator == Operator::Exactly);
        named.next().map(|(version, _)| version).filter(|version| self.allows(version))
    }

    pub fn and(mut self, other: Self) -> Self {
        self.0.extend(other.0);
        self
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

impl FromStr for Constraints {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        Self::parse(text, Operator::SameMajor)
    }
}

fn parse_term(term: &str, lone_major: Operator) -> Option<(Version, Operator)> {
    let with_symbol =
        |(symbol, operator): &(&str, Operator)| Some((*operator, term.strip_prefix(symbol)?.trim_start()));
    let (operator, version) = SYMBOLS.iter().find_map(with_symbol).unwrap_or((Operator::Exactly, term));
    let version = version.trim_prefix('v');
    let version = version.split_once('+').map_or(version, |(version, _build)| version);
    let (numbers, prerelease) = version.split_once('-').unwrap_or((version, ""));
    let numbers: Vec<u64> = numbers.split('.').map(|number| number.parse().ok()).collect::<Option<_>>()?;
    let version = match numbers[..] {
        [major] => Version::new(major, 0, 0),
        [major, minor] => Version::new(major, minor, 0),
        [major, minor, patch] => Version::new(major, minor, patch),
        _ => return None,
    };
    let operator = match (operator, numbers.len()) {
        (Operator::SameMinor, 1) => lone_major,
        (Operator::SameMinor, 2) => Operator::SameMajor,
        _ => operator,
    };
    Some((Version { pre: Prerelease::new(prerelease).ok()?, ..version }, operator))
}

impl fmt::Display for Constraints {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let term = |(version, operator): &(Version, Operator)| match SYMBOLS.iter().find(|(_, it)| it == operator) {
            Some((_, Operator::Exactly)) => version.to_string(),
            Some((symbol, _)) => format!("{symbol} {version}"),
            None => format!("~> {}.{}", version.major, version.minor),
        };
        f.write_str(&self.0.iter().map(term).collect::<Vec<_>>().join(", "))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_operator_bounds_versions() {
        for (text, allowed, refused) in [
            ("~> 1.2", "1.9.0", "2.0.0"),
            ("~> 1", "1.9.0", "2.0.0"),
            ("~>1.2.3", "1.2.9", "1.3.0"),
            (">= 1.2, != 1.4.0, < 2", "1.2.0", "1.4.0"),
            ("> 1, <= 2", "2.0.0", "1.0.0"),
            ("1.2", "1.2.0", "1.2.1"),
            (">= 1.0.0-a", "1.0.0", "1.1.0-beta"),
            ("= 1.1.0-beta", "1.1.0-beta", "1.1.0"),
        ] {
            let constraints: Constraints = text.parse().unwrap();
            assert!(constraints.allows(&allowed.parse().unwrap()), "{text}");
            assert!(!constraints.allows(&refused.parse().unwrap()), "{text}");
        }
        for text in ["", "latest", "^1.2", "1.x", ">= 1 < 2", "1,", "1.2.3.4", "=> 1"] {
            assert!(text.parse::<Constraints>().is_err(), "{text}");
        }
    }

    #[test]
    fn constraints_print_sorted_and_without_repeats() {
        let constraints = "< 4, ~> 3.0, >=3".parse::<Constraints>().unwrap().and(">= 3.0, =3.2.1".parse().unwrap());
        assert_eq!(constraints.to_string(), ">= 3.0.0, ~> 3.0, 3.2.1, < 4.0.0");
    }
}

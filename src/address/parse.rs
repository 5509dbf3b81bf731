//! Reading addresses from text, and storing them as text.

use std::str::FromStr;

use super::{
    ConfigResource, InstanceAddress, Key, Mode, ModuleInstance, ModuleStep, ProviderAddress, ProviderSource, Resource,
    Target,
};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Str};

/// One dotted part of an address: `name` or `name[key]`.
type Part = (Str, Key);

impl Target {
    /// Reads the dotted parts of an address. `None` when they name neither a module nor a resource.
    pub fn from_parts(parts: &[Part]) -> Option<Self> {
        let (module, rest) = split_module(parts);
        let (mode, rest) = match rest {
            [] if !module.is_root() => return Some(Self { module, resource: None }),
            [(word, Key::None), rest @ ..] if &**word == "data" => (Mode::Data, rest),
            [(word, Key::None), rest @ ..] if &**word == "ephemeral" => (Mode::Ephemeral, rest),
            [(word, Key::None), rest @ ..] if &**word == "resource" => (Mode::Managed, rest),
            _ => (Mode::Managed, rest),
        };
        let [(kind, Key::None), (name, key)] = rest else { return None };
        Some(Self { module, resource: Some((Resource { mode, kind: kind.clone(), name: name.clone() }, key.clone())) })
    }
}

impl ProviderAddress {
    /// Reads a provider configuration that may end in the key of one of its `for_each` instances.
    pub fn parse_instance(text: &str) -> Result<(Self, Option<Key>)> {
        read(text, "provider[\"HOST/NAMESPACE/NAME\"].ALIAS", |parts| {
            let (module, rest) = split_module(parts);
            let [(word, Key::Name(source)), rest @ ..] = rest else { return None };
            let (alias, key) = match rest {
                [] => (None, None),
                [(alias, key)] => (Some(alias.clone()), Some(key.clone()).filter(|key| !key.is_none())),
                _ => return None,
            };
            (&**word == "provider")
                .then_some((Self { module: module.path(), source: source.parse().ok()?, alias }, key))
        })
    }
}

impl FromStr for ProviderAddress {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        Ok(Self::parse_instance(text)?.0)
    }
}

impl FromStr for Target {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        read(text, "module.NAME or TYPE.NAME[KEY]", Self::from_parts)
    }
}

impl FromStr for InstanceAddress {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        read(text, "TYPE.NAME or TYPE.NAME[KEY]", |parts| {
            let Target { module, resource } = Target::from_parts(parts)?;
            resource.map(|(resource, key)| Self { module, resource, key })
        })
    }
}

impl FromStr for ConfigResource {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        Ok(text.parse::<InstanceAddress>()?.config())
    }
}

impl FromStr for ModuleInstance {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        if text.is_empty() {
            return Ok(Self::default());
        }
        read(text, "module.NAME[KEY]", |parts| {
            Some(split_module(parts)).filter(|(_, rest)| rest.is_empty()).map(|m| m.0)
        })
    }
}

fn read<T>(text: &str, form: &str, build: impl FnOnce(&[Part]) -> Option<T>) -> Result<T> {
    split(text.trim()).and_then(|parts| build(&parts)).ok_or_else(|| {
        Diagnostic::error(format!("Invalid address {text:?}"))
            .hint(format!("Write it as {form}. A key that is text needs double quotes, which a shell may remove."))
            .into()
    })
}

fn split_module(mut parts: &[Part]) -> (ModuleInstance, &[Part]) {
    let mut steps = Vec::new();
    while let [(word, Key::None), (name, key), rest @ ..] = parts
        && &**word == "module"
    {
        steps.push(ModuleStep { name: name.clone(), key: key.clone() });
        parts = rest;
    }
    (steps.into_iter().collect(), parts)
}

fn split(mut text: &str) -> Option<Vec<Part>> {
    let mut parts = Vec::new();
    loop {
        let end = text.find(|c| c != '-' && !unicode_ident::is_xid_continue(c)).unwrap_or(text.len());
        let (name, rest) = text.split_at(end);
        let (key, rest) = rest.strip_prefix('[').map_or(Some((Key::None, rest)), split_key)?;
        parts.push((Some(name).filter(|name| !name.is_empty())?.into(), key));
        if rest.is_empty() {
            return Some(parts);
        }
        text = rest.strip_prefix('.')?;
    }
}

/// Reads what follows a `[`, up to and including its `]`.
fn split_key(text: &str) -> Option<(Key, &str)> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (digits, rest) = text.split_once(']')?;
        return Some((Key::Index(digits.parse().ok()?), rest));
    };
    let mut name = String::new();
    loop {
        let hex = |digits: usize| char::from_u32(u32::from_str_radix(rest.get(2..2 + digits)?, 16).ok()?);
        let (character, width) = match rest.as_bytes() {
            [b'"', ..] => return Some((Key::Name(name.into()), rest.strip_prefix("\"]")?)),
            [b'\\', b'n', ..] => ('\n', 2),
            [b'\\', b'r', ..] => ('\r', 2),
            [b'\\', b't', ..] => ('\t', 2),
            [b'\\', b'u', ..] => (hex(4)?, 6),
            [b'\\', b'U', ..] => (hex(8)?, 10),
            [b'\\', escaped @ (b'"' | b'\\'), ..]
            | [escaped @ b'$', b'$', b'{', ..]
            | [escaped @ b'%', b'%', b'{', ..] => (char::from(*escaped), 2),
            _ => rest.chars().next().map(|c| (c, c.len_utf8()))?,
        };
        name.push(character);
        rest = &rest[width..];
    }
}

macro_rules! stored_as_text {
    ($($address:ty),*) => {$(
        impl serde::Serialize for $address {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> std::result::Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $address {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
                String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
            }
        }
    )*};
}

stored_as_text!(ConfigResource, InstanceAddress, ModuleInstance, ProviderAddress, ProviderSource, Target);

#[cfg(test)]
mod tests {
    use rand::prelude::*;

    use super::*;

    #[test]
    fn addresses_print_as_they_were_written() {
        for text in ["a.b", "data.a.b[0]", r#"module.m["x.y]"].module.n[2].a.b["d.e\"f"]"#, "module.m"] {
            assert_eq!(text.parse::<Target>().unwrap().to_string(), text);
        }
        let provider = r#"module.m.provider["registry.terraform.io/hashicorp/aws"].west"#;
        assert_eq!(provider.parse::<ProviderAddress>().unwrap().to_string(), provider);
    }

    #[test]
    fn malformed_addresses_are_refused() {
        for text in ["", "a", "a.b.c", "a.b[x]", "a[0].b", "a.b[\"x", "a.b[-1]", "module", "a.b[\"\\u12é\"]."] {
            assert!(text.parse::<Target>().is_err(), "{text}");
        }
        assert!("../x/y".parse::<ProviderSource>().is_err());
    }

    #[test]
    fn any_key_survives_printing_and_reading() {
        let alphabet = ['$', '%', '{', '}', '"', '\\', '\n', '\u{1}', ']', '.', 'é', '🌱', 'u'];
        let mut random = StdRng::seed_from_u64(1);
        for _ in 0..2000 {
            let key: String = (0..6).filter_map(|_| alphabet.choose(&mut random)).collect();
            let address = InstanceAddress { key: Key::Name(key.into()), .."a.b".parse().unwrap() };
            assert_eq!(address.to_string().parse::<InstanceAddress>().unwrap(), address);
        }
    }
}

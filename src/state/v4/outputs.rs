//! Reading the outputs at the front of a state file, without its resources.

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserializer;
use serde::de::{Error, IgnoredAny, MapAccess, Visitor};

use super::{FileOutput, damaged, malformed, read_output};
use crate::diagnostic::{Result, Str};
use crate::state::State;

#[derive(Default)]
struct Front {
    lineage: Option<String>,
    outputs: Option<BTreeMap<Str, FileOutput>>,
}

impl State {
    /// The lineage and the outputs alone. `start` may end anywhere after them.
    pub fn outputs_from_json(start: &[u8]) -> Result<Self> {
        let (start, mut front) = (start.strip_prefix("\u{feff}".as_bytes()).unwrap_or(start), Front::default());
        let ended = serde_json::Deserializer::from_slice(start).deserialize_map(&mut front);
        match (front, ended) {
            (Front { lineage: Some(lineage), outputs: Some(outputs) }, _) => {
                let outputs = outputs.into_iter().map(read_output).collect::<Result<_>>()?;
                Ok(Self { lineage, outputs, ..Self::default() })
            }
            (_, Err(error)) => Err(malformed(&error)),
            (Front { lineage: Some(lineage), .. }, Ok(())) => Ok(Self { lineage, ..Self::default() }),
            _ => Err(damaged("It has no lineage.")),
        }
    }
}

impl<'de> Visitor<'de> for &mut Front {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a state")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> std::result::Result<(), A::Error> {
        while let Some(name) = fields.next_key::<String>()? {
            match &*name {
                "lineage" => self.lineage = fields.next_value()?,
                "outputs" => self.outputs = fields.next_value()?,
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
            if self.lineage.is_some() && self.outputs.is_some() {
                // serde has no other way to stop early.
                return Err(A::Error::custom("enough"));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outputs_are_read_from_any_start_that_holds_them_and_from_no_shorter_one() {
        let whole =
            br#"{"version":4,"lineage":"l","outputs":{"a":{"value":[1],"type":["set","number"]}},"resources":[]}"#;
        let (expected, enough) = (State::from_json(whole).unwrap(), whole.len() - br#","resources":[]}"#.len());
        for length in 0..=whole.len() {
            let found = State::outputs_from_json(&whole[..length]).ok();
            assert_eq!(found, (length >= enough).then(|| expected.clone()), "{length}");
        }
        assert!(State::outputs_from_json(br#"{"lineage":"l","outputs":null}"#).unwrap().outputs.is_empty());
    }
}

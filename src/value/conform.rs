//! Checking a value against a type, with no conversion.

use super::{Type, Value, ValueError};
use crate::diagnostic::PathStep;

impl Value {
    /// Checks that the value's type is `ty`, but for the places where that says `Dynamic`.
    pub fn conforms_to(&self, ty: &Type) -> Result<(), ValueError> {
        departure(self.type_ref(), ty, !self.deep_marks().is_empty()).map_or(Ok(()), Err)
    }
}

/// Where `given` departs from `wanted`. If `secret`, only names from `wanted` are used.
fn departure(given: &Type, wanted: &Type, secret: bool) -> Option<ValueError> {
    match (given, wanted) {
        _ if given.conforms_to(wanted) => None,
        (Type::Object(given), Type::Object(wanted)) => {
            let in_wanted = wanted.attributes.iter().find_map(|(name, wanted)| match given.attributes.get(name) {
                Some(given) => Some(departure(given, wanted, secret)?.under(PathStep::Attribute(name.clone()))),
                None => Some(ValueError::missing_attribute(name)),
            });
            in_wanted.or_else(|| {
                let extra = given.attributes.keys().find(|name| !wanted.attributes.contains_key(*name))?;
                Some(if secret {
                    ValueError::new("an attribute is not expected")
                } else {
                    ValueError::unexpected_attribute(extra)
                })
            })
        }
        _ if given.has_shape_of(wanted) => {
            let error =
                given.children().zip(wanted.children()).find_map(|(given, wanted)| departure(given, wanted, secret))?;
            Some(ValueError::new(format!("in an element, {error}")))
        }
        (Type::Tuple(_), Type::Tuple(wanted)) => Some(ValueError::tuple_length(wanted.len())),
        _ => Some(ValueError::mismatch(wanted, given)),
    }
}

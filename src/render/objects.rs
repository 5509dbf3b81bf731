//! The objects of a state as values.

use crate::address::{Mode, ObjectAddress};
use crate::diagnostic::{Diagnostic, Result};
use crate::plan::{Plan, Schemas};
use crate::provider::BlockSchema;
use crate::state::{Attributes, Object, State};
use crate::value::{Marks, Redactor, Value, json};

pub struct Decoded<'a> {
    pub address: &'a ObjectAddress,
    pub object: &'a Object,
    /// With every sensitive mark.
    pub value: Value,
    /// `None` if the object was written for another version of its schema, and has not been upgraded yet.
    pub schema: Option<&'a BlockSchema>,
}

fn decode<'a>(address: &'a ObjectAddress, object: &'a Object, schemas: &'a Schemas) -> Result<Decoded<'a>> {
    let current = schemas.resource(&object.provider.source, &address.instance.resource).map(|schema| &*schema.block);
    let (value, schema) = match &object.attributes {
        Attributes::Json(text) => {
            let text = text.get().as_bytes();
            match current.and_then(|schema| json::decode(text, schema.ty()).ok()) {
                Some(value) => (value, current),
                None => {
                    let unreadable =
                        |error| Diagnostic::error("Cannot read a stored object").about(address).detail(error);
                    (json::decode_implied(text).map_err(unreadable)?, None)
                }
            }
        }
        Attributes::Flat(flat) => {
            (Value::object(flat.iter().map(|(name, text)| (name.as_str().into(), Value::string(text))).collect()), None)
        }
    };
    let by_schema = current.map_or_default(|schema| schema.sensitive_paths(&value));
    let value = value.with_marks_at(&[by_schema, object.sensitive_paths.clone()].concat(), Marks::SENSITIVE);
    Ok(Decoded { address, object, value, schema })
}

pub fn decode_all<'a>(state: &'a State, schemas: &'a Schemas) -> Result<Vec<Decoded<'a>>> {
    state.objects.iter().map(|(address, object)| decode(address, object, schemas)).collect()
}

/// Knows the sensitive values of a plan, and those that applying it put into `state`.
pub fn state_redactor(state: &State, plan: &Plan) -> Redactor {
    let mut redactor = plan.redactor();
    // State does not list what the schema of a data source calls sensitive.
    (state.objects.iter())
        .filter(|(address, object)| !object.sensitive_paths.is_empty() || address.instance.resource.mode == Mode::Data)
        .flat_map(|(address, object)| decode(address, object, &plan.schemas))
        .for_each(|each| redactor.add(&each.value));
    redactor
}

//! A state as `show` and `state show` print it.

use super::diff::{Pair, Writer};
use super::objects::{Decoded, decode_all};
use super::{Style, wording};
use crate::address::InstanceAddress;
use crate::diagnostic::Result;
use crate::plan::Schemas;
use crate::state::State;
use crate::value::{Marks, Redactor};

pub fn state_text(state: &State, schemas: &Schemas, style: Style) -> Result<String> {
    if state.is_empty() {
        return Ok("The state is empty.\n".into());
    }
    let objects = decode_all(state, schemas)?;
    let redactor = redactor(&objects);
    let mut out = Writer::for_values(style, &redactor);
    objects.iter().for_each(|object| write_object(&mut out, object));
    if !state.outputs.is_empty() {
        let gap = if objects.is_empty() { "" } else { "\n" };
        out.line(format_args!("{gap}{}\n", style.bold("Outputs:")));
    }
    for (name, output) in &state.outputs {
        let value = output.value.clone().marked(Marks::SENSITIVE.when(output.sensitive));
        out.named([(&**name, Pair::same(&value))].into_iter());
    }
    Ok(out.text)
}

/// The objects of one instance. The rest of the state says which strings are secret.
pub fn object_text(state: &State, address: &InstanceAddress, schemas: &Schemas, style: Style) -> Result<String> {
    let objects = decode_all(state, schemas)?;
    let redactor = redactor(&objects);
    let mut out = Writer::for_values(style, &redactor);
    objects.iter().filter(|each| each.address.instance == *address).for_each(|each| write_object(&mut out, each));
    Ok(out.text)
}

fn redactor(objects: &[Decoded]) -> Redactor {
    let mut redactor = Redactor::default();
    objects.iter().for_each(|object| redactor.add(&object.value));
    redactor
}

fn write_object(out: &mut Writer, Decoded { address, object, value, schema }: &Decoded) {
    let gap = if out.text.is_empty() { "" } else { "\n" };
    out.line(format_args!("{gap}# {address}:{}", if object.tainted { " (tainted)" } else { "" }));
    out.line(wording::block_header(&address.instance.resource));
    out.resource_body(Pair::same(value), *schema);
}

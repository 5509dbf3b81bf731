//! The state file of OpenTofu and Terraform, format 4.

mod instance;
mod outputs;

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use self::instance::{Instance, Reader, Writer};
use super::{Object, Output, State};
use crate::address::{InstanceAddress, Mode, ModuleInstance, ObjectAddress, Resource};
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Str};
use crate::provider::COMPATIBLE_VERSION;
use crate::value::{Type, json};

const FORMAT: u64 = 4;

/// The part of a file that says how to read the rest.
#[derive(Deserialize)]
struct Header {
    version: Option<u64>,
    encrypted_data: Option<serde::de::IgnoredAny>,
}

#[derive(Serialize, Deserialize)]
struct File {
    version: u64,
    #[serde(default)]
    terraform_version: String,
    #[serde(default)]
    serial: u64,
    #[serde(default)]
    lineage: String,
    outputs: Option<BTreeMap<Str, FileOutput>>,
    resources: Option<Vec<FileResource>>,
    check_results: Option<Arc<RawValue>>,
    #[serde(skip_serializing)]
    encrypted_data: Option<serde::de::IgnoredAny>,
}

#[derive(Serialize, Deserialize)]
struct FileOutput {
    value: Box<RawValue>,
    #[serde(rename = "type")]
    ty: Type,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    sensitive: bool,
}

#[derive(Serialize, Deserialize)]
struct FileResource {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    module: String,
    mode: Mode,
    #[serde(rename = "type")]
    kind: Str,
    name: Str,
    #[serde(skip_serializing_if = "Option::is_none")]
    provider: Option<String>,
    instances: Option<Vec<Instance>>,
}

impl State {
    /// Reads a state file. An empty one is no state; one that cannot be read whole is an error.
    pub fn from_json(bytes: &[u8]) -> Result<Self> {
        if bytes.is_empty() {
            return Ok(Self::default());
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let file = match serde_json::from_slice::<File>(bytes) {
            Ok(file) => file,
            Err(error) => {
                let header = serde_json::from_slice(bytes).map_err(|error| malformed(&error))?;
                return Err(check_format(&header).err().unwrap_or_else(|| malformed(&error)));
            }
        };
        check_format(&Header { version: Some(file.version), encrypted_data: file.encrypted_data })?;
        Ok(Self {
            lineage: file.lineage,
            serial: file.serial,
            objects: read_objects(file.resources.unwrap_or_default())?,
            outputs: file.outputs.into_iter().flatten().map(read_output).collect::<Result<_>>()?,
            check_results: file.check_results,
        })
    }

    pub fn to_json(&self) -> Vec<u8> {
        let file = File {
            version: FORMAT,
            terraform_version: COMPATIBLE_VERSION.into(),
            serial: self.serial,
            lineage: self.lineage.clone(),
            outputs: Some(self.outputs.iter().map(|(name, output)| (name.clone(), write_output(output))).collect()),
            resources: Some(write_resources(&self.objects)),
            check_results: self.check_results.clone(),
            encrypted_data: None,
        };
        let mut bytes = serde_json::to_vec(&file).expect("a state has only text keys");
        bytes.push(b'\n');
        bytes
    }
}

fn check_format(header: &Header) -> Result<()> {
    let refusal = match header.version {
        _ if header.encrypted_data.is_some() => Diagnostic::error("The state is encrypted")
            .detail("loam does not read OpenTofu's encrypted state.")
            .hint("Decrypt it with OpenTofu first, by moving it to the \"unencrypted\" method."),
        Some(FORMAT) => return Ok(()),
        Some(version @ ..FORMAT) => Diagnostic::error(format!("The state has the old format {version}"))
            .hint("Run `tofu apply -refresh-only` once to bring it to format 4."),
        Some(version) => Diagnostic::error(format!("The state has format {version}, and loam reads only format 4"))
            .hint("Use the tool that wrote it, or a later release of loam."),
        None => return Err(damaged("It has no \"version\", so it is not a state file.")),
    };
    Err(refusal.into())
}

fn read_objects(resources: Vec<FileResource>) -> Result<BTreeMap<ObjectAddress, Arc<Object>>> {
    let mut reader = Reader::default();
    let mut objects = BTreeMap::new();
    for FileResource { module, mode, kind, name, provider, instances } in resources {
        let module: ModuleInstance = module.parse().map_err(|_| damaged(format!("{module:?} is not a module.")))?;
        let resource = Resource { mode, kind, name };
        for mut instance in instances.into_iter().flatten() {
            let key = std::mem::take(&mut instance.index_key);
            let address = ObjectAddress {
                instance: InstanceAddress { module: module.clone(), resource: resource.clone(), key },
                deposed: instance.deposed.take().filter(|key| !key.is_empty()),
            };
            let object = reader.object(instance, provider.as_deref());
            let object = object.map_err(|problem| damaged(format!("{address} has {problem}.")))?;
            if objects.insert(address.clone(), Arc::new(object)).is_some() {
                return Err(damaged(format!("It holds {address} twice.")));
            }
        }
    }
    Ok(objects)
}

fn write_resources(objects: &BTreeMap<ObjectAddress, Arc<Object>>) -> Vec<FileResource> {
    let mut writer = Writer::default();
    let objects: Vec<_> = objects.iter().collect();
    let mut resources = Vec::new();
    for group in objects.chunk_by(|(left, _), (right, _)| {
        (&left.instance.resource, &left.instance.module) == (&right.instance.resource, &right.instance.module)
    }) {
        // The format has one provider block for each resource, so a deposed object follows the current ones.
        let Some((address, first)) = group.iter().min_by_key(|(address, _)| address.deposed.is_some()) else {
            continue;
        };
        let keyed = group.iter().any(|(_, object)| object.provider_key.is_some());
        let instances = group.iter().map(|(address, object)| Instance {
            index_key: address.instance.key.clone(),
            deposed: address.deposed.clone(),
            provider: keyed.then(|| instance::provider_text(&first.provider, object)),
            ..writer.instance(object)
        });
        let Resource { mode, kind, name } = address.instance.resource.clone();
        resources.push(FileResource {
            module: address.instance.module.to_string(),
            mode,
            kind,
            name,
            provider: (!keyed).then(|| first.provider.to_string()),
            instances: Some(instances.collect()),
        });
    }
    // The stock order of modules is that of their text: `m[10]` comes before `m[2]`.
    resources.sort_by(|left, right| left.module.cmp(&right.module));
    resources
}

fn read_output((name, output): (Str, FileOutput)) -> Result<(Str, Output)> {
    let value = json::decode(output.value.get().as_bytes(), &output.ty)
        .map_err(|_| damaged(format!("The value of output {name:?} is not of its stated type.")))?;
    Ok((name, Output { value, sensitive: output.sensitive }))
}

/// A value that JSON cannot hold, such as infinity, is stored as null rather than costing the whole state.
fn write_output(output: &Output) -> FileOutput {
    let ty = output.value.ty();
    let text = json::encode(&output.value.unknown_as_null(), &ty).ok();
    let value = text.and_then(|text| RawValue::from_string(text).ok()).unwrap_or_default();
    FileOutput { value, ty, sensitive: output.sensitive }
}

/// Gives only the position, since the parser's own message may quote a secret.
fn malformed(error: &serde_json::Error) -> Diagnostics {
    let problem = match error.classify() {
        serde_json::error::Category::Eof => "It ends too early",
        serde_json::error::Category::Data => "A field is missing or of the wrong kind",
        _ => "It is not valid JSON",
    };
    damaged(format!("{problem}, at line {}, column {}.", error.line(), error.column()))
}

fn damaged(detail: impl fmt::Display) -> Diagnostics {
    Diagnostic::error("The state is damaged").detail(detail).hint("Restore it from a backup.").into()
}

#[cfg(test)]
mod tests;

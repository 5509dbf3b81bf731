//! One object as a state file spells it. A journal spells it the same way.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::prelude::*;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::address::{ConfigResource, Key, ProviderAddress};
use crate::diagnostic::{Path, PathStep, Str};
use crate::state::{Attributes, Identity, Object};

const TAINTED: &str = "tainted";

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Instance {
    #[serde(skip_serializing_if = "Key::is_none")]
    pub index_key: Key,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deposed: Option<Str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub provider: Option<String>,
    pub schema_version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Arc<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes_flat: Option<BTreeMap<String, String>>,
    pub sensitive_attributes: Option<Vec<Vec<Step>>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity_schema_version: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub identity: Option<Arc<RawValue>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub private: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dependencies: Option<Arc<RawValue>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub create_before_destroy: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skip_destroy: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", content = "value", rename_all = "snake_case")]
pub(super) enum Step {
    GetAttr(Str),
    Index {
        value: serde_json::Value,
        #[serde(rename = "type")]
        ty: serde_json::Value,
    },
}

impl Step {
    fn write(step: &PathStep) -> Self {
        match step {
            PathStep::Attribute(name) => Self::GetAttr(name.clone()),
            PathStep::Key(key) => Self::Index { value: (**key).into(), ty: "string".into() },
            PathStep::Index(index) => Self::Index { value: (*index).into(), ty: "number".into() },
        }
    }

    /// `None` for a member of a set. The path then ends at the set, which is marked as a whole.
    fn read(self) -> Option<PathStep> {
        match self {
            Self::GetAttr(name) => Some(PathStep::Attribute(name)),
            Self::Index { value: serde_json::Value::String(key), .. } => Some(PathStep::Key(key.into())),
            Self::Index { value, .. } => Some(PathStep::Index(value.as_u64()?.try_into().ok()?)),
        }
    }
}

/// Parses each distinct provider and list of dependencies once: a state repeats them for every instance.
#[derive(Default)]
pub(super) struct Reader {
    providers: FxHashMap<String, (ProviderAddress, Option<Key>)>,
    dependencies: FxHashMap<String, Arc<[ConfigResource]>>,
}

impl Reader {
    /// The error completes "the object has ...".
    pub fn object(&mut self, instance: Instance, resource_provider: Option<&str>) -> Result<Object, &'static str> {
        let provider = instance.provider.as_deref().filter(|text| !text.is_empty()).or(resource_provider);
        let (provider, provider_key) = remembered(&mut self.providers, provider.ok_or("no provider")?, |text| {
            ProviderAddress::parse_instance(text).ok()
        })
        .ok_or("an invalid provider address")?;
        let dependencies = instance.dependencies.as_deref().map_or("[]", RawValue::get);
        let paths = instance.sensitive_attributes.into_iter().flatten();
        Ok(Object {
            provider,
            provider_key,
            schema_version: instance.schema_version,
            attributes: match (instance.attributes, instance.attributes_flat) {
                (Some(json), _) if json.get().starts_with('{') => Attributes::Json(json),
                (None, Some(flat)) => Attributes::Flat(flat),
                _ => return Err("no attributes"),
            },
            sensitive_paths: paths.map(|steps| Path(steps.into_iter().map_while(Step::read).collect())).collect(),
            private: BASE64_STANDARD
                .decode(instance.private.unwrap_or_default())
                .map_err(|_| "private data that is not base64")?
                .into(),
            identity: (instance.identity)
                .map(|json| Identity { version: instance.identity_schema_version.unwrap_or_default(), json }),
            dependencies: remembered(&mut self.dependencies, dependencies, read_dependencies)
                .ok_or("an invalid dependency")?,
            tainted: match instance.status.as_str() {
                "" => false,
                TAINTED => true,
                _ => return Err("an unknown status"),
            },
            create_before_destroy: instance.create_before_destroy,
            skip_destroy: instance.skip_destroy,
        })
    }
}

fn remembered<T: Clone>(known: &mut FxHashMap<String, T>, text: &str, read: fn(&str) -> Option<T>) -> Option<T> {
    if !known.contains_key(text) {
        known.insert(text.to_owned(), read(text)?);
    }
    known.get(text).cloned()
}

fn read_dependencies(json: &str) -> Option<Arc<[ConfigResource]>> {
    let mut dependencies: Vec<ConfigResource> = serde_json::from_str(json).ok()?;
    dependencies.sort();
    dependencies.dedup();
    Some(dependencies.into())
}

/// Prints a list of dependencies once for the neighbouring instances that share it.
#[derive(Default)]
pub(super) struct Writer {
    dependencies: Arc<[ConfigResource]>,
    printed: Option<Arc<RawValue>>,
}

impl Writer {
    /// Leaves the address and the provider to the caller.
    pub fn instance(&mut self, object: &Object) -> Instance {
        if !Arc::ptr_eq(&self.dependencies, &object.dependencies) {
            let mut names: Vec<String> = object.dependencies.iter().map(ConfigResource::to_string).collect();
            names.sort();
            self.printed = serde_json::value::to_raw_value(&names).ok().filter(|_| !names.is_empty()).map(Arc::from);
            self.dependencies = object.dependencies.clone();
        }
        let (attributes, attributes_flat) = match &object.attributes {
            Attributes::Json(json) => (Some(json.clone()), None),
            Attributes::Flat(flat) => (None, Some(flat.clone())),
        };
        let paths = object.sensitive_paths.iter().map(|path| path.0.iter().map(Step::write).collect());
        Instance {
            status: if object.tainted { TAINTED } else { "" }.into(),
            schema_version: object.schema_version,
            attributes,
            attributes_flat,
            sensitive_attributes: Some(paths.collect()),
            identity_schema_version: object.identity.as_ref().map(|identity| identity.version),
            identity: object.identity.as_ref().map(|identity| identity.json.clone()),
            private: (!object.private.is_empty()).then(|| BASE64_STANDARD.encode(&object.private)),
            dependencies: self.printed.clone(),
            create_before_destroy: object.create_before_destroy,
            skip_destroy: object.skip_destroy,
            ..Instance::default()
        }
    }
}

/// The address of the instance of `provider` that manages `object`.
pub(super) fn provider_text(provider: &ProviderAddress, object: &Object) -> String {
    let key = object.provider_key.as_ref().filter(|_| provider.alias.is_some());
    format!("{provider}{}", key.unwrap_or(&Key::None))
}

/// For JSON only.
impl Serialize for Object {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let provider = Some(provider_text(&self.provider, self));
        Instance { provider, ..Writer::default().instance(self) }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Object {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let object = Reader::default().object(Instance::deserialize(deserializer)?, None);
        object.map_err(|problem| serde::de::Error::custom(format!("an object has {problem}")))
    }
}

//! The shape of a resource, a provider block or a function.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::diagnostic::{Path, PathStep, Str};
use crate::value::{Fields, Type, Value};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Schema {
    pub version: u64,
    pub block: Arc<BlockSchema>,
    pub identity: Option<IdentitySchema>,
}

impl From<BlockSchema> for Schema {
    fn from(block: BlockSchema) -> Self {
        Self { version: 0, block: Arc::new(block), identity: None }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct IdentitySchema {
    pub version: u64,
    pub ty: Type,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "Members")]
pub struct BlockSchema {
    pub attributes: BTreeMap<Str, AttributeSchema>,
    pub blocks: BTreeMap<Str, NestedBlock>,
    #[serde(skip)]
    ty: Type,
    #[serde(skip)]
    has_sensitive: bool,
    #[serde(skip)]
    has_write_only: bool,
}

#[derive(Default, Deserialize)]
struct Members {
    attributes: BTreeMap<Str, AttributeSchema>,
    blocks: BTreeMap<Str, NestedBlock>,
}

impl From<Members> for BlockSchema {
    fn from(members: Members) -> Self {
        Self::new(members.attributes, members.blocks)
    }
}

impl Default for BlockSchema {
    fn default() -> Self {
        Members::default().into()
    }
}

/// A property of attributes, and how to tell whether a block has it at any depth.
struct Flag {
    set_on: fn(&AttributeSchema) -> bool,
    within: fn(&BlockSchema) -> bool,
}

const SENSITIVE: Flag = Flag { set_on: |attribute| attribute.sensitive, within: |block| block.has_sensitive };
const WRITE_ONLY: Flag = Flag { set_on: |attribute| attribute.write_only, within: |block| block.has_write_only };

impl BlockSchema {
    pub fn new(attributes: BTreeMap<Str, AttributeSchema>, blocks: BTreeMap<Str, NestedBlock>) -> Self {
        let attribute_types = attributes.iter().map(|(name, attribute)| (name.clone(), attribute.ty.clone()));
        let ty = Type::object(attribute_types.chain(blocks.iter().map(|(name, block)| (name.clone(), block.ty()))));
        let block = Self { attributes, blocks, ty, has_sensitive: false, has_write_only: false };
        let has = |flag: Flag| {
            block.attributes.values().any(flag.set_on) || block.children().any(|(_, _, child)| (flag.within)(child))
        };
        Self { has_sensitive: has(SENSITIVE), has_write_only: has(WRITE_ONLY), ..block }
    }

    pub fn ty(&self) -> &Type {
        &self.ty
    }

    /// The value of a block with nothing written in it.
    pub fn empty_value(&self) -> Value {
        let nulls = self.attributes.iter().map(|(name, attribute)| (name.clone(), Value::null(attribute.ty.clone())));
        Value::object(
            nulls.chain(self.blocks.iter().map(|(name, block)| (name.clone(), block.empty_value()))).collect(),
        )
    }

    /// Where `value` has sensitive attributes, null ones included. A set that holds one is named as a whole.
    pub fn sensitive_paths(&self, value: &Value) -> Vec<Path> {
        self.flagged_paths(&SENSITIVE, value, &Path::default())
    }

    pub fn write_only_paths(&self, value: &Value) -> Vec<Path> {
        self.flagged_paths(&WRITE_ONLY, value, &Path::default())
    }

    fn flagged_paths(&self, flag: &Flag, value: &Value, at: &Path) -> Vec<Path> {
        if !(flag.within)(self) || value.fields().is_none() {
            return Vec::new();
        }
        let path_of = |name: &Str| at.child(PathStep::Attribute(name.clone()));
        let flagged = self.attributes.iter().filter(|(_, attribute)| (flag.set_on)(attribute));
        let mut paths: Vec<Path> = flagged.map(|(name, _)| path_of(name)).collect();
        for (name, nesting, block) in self.children() {
            let searched = (flag.within)(block) && !self.attributes.get(name).is_some_and(flag.set_on);
            let Some(child) = value.get(name).filter(|_| searched) else { continue };
            let (at, elements) = (path_of(name), child.elements().unwrap_or_default());
            match nesting {
                Nesting::Single | Nesting::Group => paths.extend(block.flagged_paths(flag, child, &at)),
                Nesting::List => paths.extend(elements.iter().enumerate().flat_map(|(index, element)| {
                    block.flagged_paths(flag, element, &at.child(PathStep::Index(index)))
                })),
                Nesting::Map => paths.extend(child.fields().into_iter().flatten().flat_map(|(key, element)| {
                    block.flagged_paths(flag, element, &at.child(PathStep::Key(key.clone())))
                })),
                Nesting::Set => {
                    let found = elements.iter().any(|element| !block.flagged_paths(flag, element, &at).is_empty());
                    paths.extend(found.then_some(at));
                }
            }
        }
        paths
    }

    /// Nested attributes and nested blocks alike.
    pub fn children(&self) -> impl Iterator<Item = (&Str, Nesting, &BlockSchema)> {
        let attributes = self.attributes.iter().filter_map(|(name, attribute)| {
            attribute.nested.as_ref().map(|nested| (name, nested.nesting, &*nested.block))
        });
        attributes.chain(self.blocks.iter().map(|(name, nested)| (name, nested.nesting, &*nested.block)))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AttributeSchema {
    /// For a nested attribute too.
    pub ty: Type,
    pub nested: Option<NestedAttribute>,
    pub required: bool,
    pub optional: bool,
    pub computed: bool,
    pub sensitive: bool,
    pub write_only: bool,
    pub deprecated: bool,
}

impl AttributeSchema {
    pub fn optional(ty: Type) -> Self {
        Self {
            ty,
            nested: None,
            required: false,
            optional: true,
            computed: false,
            sensitive: false,
            write_only: false,
            deprecated: false,
        }
    }

    pub fn required(ty: Type) -> Self {
        Self { required: true, optional: false, ..Self::optional(ty) }
    }

    pub fn computed(ty: Type) -> Self {
        Self { computed: true, optional: false, ..Self::optional(ty) }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NestedAttribute {
    pub nesting: Nesting,
    /// Has attributes only.
    pub block: Arc<BlockSchema>,
}

impl NestedAttribute {
    pub fn ty(&self) -> Type {
        self.nesting.of(self.block.ty.clone())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NestedBlock {
    pub nesting: Nesting,
    pub block: Arc<BlockSchema>,
    pub min_items: usize,
    /// Zero means no limit.
    pub max_items: usize,
}

impl NestedBlock {
    /// Blocks that may differ in type make a tuple or an object, whose type only the value can tell.
    pub fn ty(&self) -> Type {
        match self.nesting {
            Nesting::List | Nesting::Map if self.block.ty.has_dynamic() => Type::Dynamic,
            nesting => nesting.of(self.block.ty.clone()),
        }
    }

    /// The value when no such block is written.
    pub fn empty_value(&self) -> Value {
        let element = self.block.ty.clone();
        match self.nesting {
            Nesting::Single => Value::null(element),
            Nesting::Group => self.block.empty_value(),
            Nesting::List if element.has_dynamic() => Value::tuple(Vec::new()),
            Nesting::List => Value::list(element, Vec::new()),
            Nesting::Set => Value::set(element, Vec::new()),
            Nesting::Map if element.has_dynamic() => Value::object(Fields::new()),
            Nesting::Map => Value::map(element, Fields::new()),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Nesting {
    Single,
    /// Like `Single`, but never null.
    Group,
    List,
    Set,
    Map,
}

impl Nesting {
    fn of(self, element: Type) -> Type {
        match self {
            Self::Single | Self::Group => element,
            Self::List => Type::list(element),
            Self::Set => Type::set(element),
            Self::Map => Type::map(element),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct FunctionSchema {
    pub parameters: Vec<Parameter>,
    pub variadic: Option<Parameter>,
    pub returns: Type,
}

impl FunctionSchema {
    /// The parameter that takes the argument at `position`.
    pub fn parameter(&self, position: usize) -> Option<&Parameter> {
        self.parameters.get(position).or(self.variadic.as_ref())
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    pub name: Str,
    pub ty: Type,
    pub allow_null: bool,
    pub allow_unknown: bool,
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::json;

    fn with_secrets_in_every_nesting() -> BlockSchema {
        let secret = AttributeSchema { sensitive: true, ..AttributeSchema::optional(Type::String) };
        let inner = Arc::new(BlockSchema::new([("s".into(), secret.clone())].into(), BTreeMap::new()));
        let nestings =
            [("one", Nesting::Single), ("list", Nesting::List), ("set", Nesting::Set), ("map", Nesting::Map)];
        let blocks = nestings.map(|(name, nesting)| {
            (name.into(), NestedBlock { nesting, block: inner.clone(), min_items: 0, max_items: 0 })
        });
        BlockSchema::new([("top".into(), secret)].into(), blocks.into())
    }

    #[test]
    fn sensitive_paths_follow_the_value_and_stop_at_a_set() {
        let schema = with_secrets_in_every_nesting();
        let paths = |value: &Value| schema.sensitive_paths(value).iter().map(Path::to_string).collect::<Vec<_>>();
        let full = br#"{"one":{},"list":[{},{}],"set":[{"s":"a"},{"s":"b"}],"map":{"k":{}}}"#;
        let full = json::decode(full, schema.ty()).unwrap();
        assert_eq!(paths(&full), ["top", "list[0].s", "list[1].s", "map[\"k\"].s", "one.s", "set"]);
        assert_eq!(paths(&schema.empty_value()), ["top"]);
        assert_eq!(schema.write_only_paths(&full), []);
    }

    #[test]
    fn a_schema_survives_a_saved_plan() {
        let schema = Schema::from(with_secrets_in_every_nesting());
        for bytes in [rmp_serde::to_vec(&schema), rmp_serde::to_vec_named(&schema)] {
            assert_eq!(rmp_serde::from_slice::<Schema>(&bytes.unwrap()).unwrap(), schema);
        }
    }
}

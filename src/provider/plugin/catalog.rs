//! Fetching, caching and decoding a plugin's schemas.

use std::collections::BTreeMap;
use std::fmt;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use prost::Message;

use super::connection::{Connection, Method};
use super::{Protocol, convert, wire};
use crate::address::Mode;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::provider::{
    AttributeSchema, BlockSchema, Capabilities, FunctionSchema, IdentitySchema, NestedAttribute, NestedBlock, Nesting,
    Parameter, Schema, Schemas,
};
use crate::value::Type;

pub struct Catalog {
    pub schemas: Arc<Schemas>,
    /// Some providers set themselves up only when asked for their schemas.
    pub each_process_must_be_asked: bool,
}

impl Catalog {
    pub fn new(replies: wire::Catalog) -> Result<Self> {
        let protocol = Protocol::numbered(replies.protocol).ok_or_else(|| invalid("It names no protocol."))?;
        let (reply, mut identities) = (replies.schemas.unwrap_or_default(), replies.identities.unwrap_or_default());
        let offered = reply.capabilities.unwrap_or_default();
        let block = |bytes: Option<Bytes>| bytes.map(|bytes| Ok(schema(protocol, bytes, None)?.block)).transpose();
        let provider: Result<_> = block(reply.provider);
        let mut schemas = Schemas::new(
            provider?.unwrap_or_default(),
            block(reply.provider_meta)?,
            Capabilities { plan_destroy: offered.plan_destroy, move_resource_state: offered.move_resource_state },
        );
        for (mode, kinds) in [
            (Mode::Managed, reply.resources),
            (Mode::Data, reply.data_sources),
            (Mode::Ephemeral, reply.ephemeral_resources),
        ] {
            for (kind, bytes) in kinds {
                let identity = if mode == Mode::Managed { identities.identities.remove(&kind) } else { None };
                schemas.add_resource(mode, &kind, move || schema(protocol, bytes, identity));
            }
        }
        for (name, function) in reply.functions {
            schemas.add_function(&name, function_schema(function)?);
        }
        Ok(Self { schemas: Arc::new(schemas), each_process_must_be_asked: !offered.get_provider_schema_optional })
    }
}

pub async fn fetch(connection: &Connection, timeout: Duration) -> Result<wire::Catalog> {
    let ask = async {
        let schemas: wire::SchemasReply = connection.call(Method::SCHEMAS, wire::Empty {}).await?;
        convert::diagnostics(&schemas.diagnostics).or(())?;
        let identities: Option<wire::IdentitySchemasReply> =
            connection.call_if_offered(Method::IDENTITY_SCHEMAS, wire::Empty {}).await?;
        identities.iter().try_for_each(|reply| convert::diagnostics(&reply.diagnostics).or(()))?;
        Ok(wire::Catalog { schemas: Some(schemas), identities, protocol: connection.protocol() as u32 })
    };
    tokio::time::timeout(timeout, ask).await.unwrap_or_else(|_| {
        Err(connection.process().failure("does not answer", format!("It gave no schemas within {timeout:?}.")))
    })
}

/// In the cache. Its number must rise whenever `proto/schema.proto` gains a field.
pub const SCHEMA_FOLDER: &str = "schemas-1";

pub fn cache_file(cache_dir: &Path, hash: &str) -> PathBuf {
    cache_dir.join(SCHEMA_FOLDER).join(hash.replace('/', "_").replace(':', "-"))
}

/// A file that cannot be read is only a miss.
pub fn read_cache(file: &Path) -> Option<Catalog> {
    Catalog::new(wire::Catalog::decode(Bytes::from(fs::read(file).ok()?)).ok()?).ok()
}

pub fn write_cache(file: &Path, replies: &wire::Catalog) {
    let write = || -> io::Result<()> {
        let folder = file.parent().unwrap_or(file);
        fs::create_dir_all(folder)?;
        let mut draft = tempfile::NamedTempFile::new_in(folder)?;
        draft.write_all(&replies.encode_to_vec())?;
        Ok(draft.persist(file).map(drop)?)
    };
    if let Err(error) = write() {
        tracing::debug!(%error, file = %file.display(), "cannot cache provider schemas");
    }
}

fn schema(protocol: Protocol, bytes: Bytes, identity: Option<Bytes>) -> Result<Schema> {
    let wire::Schema { version, block } = decode(bytes)?;
    let block = block_schema(protocol, block.unwrap_or_default())?;
    Ok(Schema { version, block, identity: identity.map(identity_schema).transpose()? })
}

fn identity_schema(bytes: Bytes) -> Result<IdentitySchema> {
    let wire::IdentitySchema { version, attributes } = decode(bytes)?;
    let attributes = attributes.into_iter().map(|attribute| Ok((attribute.name.into(), ty(&attribute.r#type)?)));
    Ok(IdentitySchema { version, ty: Type::object(attributes.collect::<Result<Vec<_>>>()?) })
}

fn block_schema(protocol: Protocol, block: wire::Block) -> Result<Arc<BlockSchema>> {
    let (mut attributes, mut blocks) = (BTreeMap::new(), BTreeMap::new());
    for bytes in block.attributes {
        let (name, attribute) = attribute_schema(protocol, bytes)?;
        attributes.insert(name.into(), attribute);
    }
    for nested in block.blocks {
        let schema = NestedBlock {
            nesting: nesting(nested.nesting())?,
            block: block_schema(protocol, nested.block.unwrap_or_default())?,
            min_items: nested.min_items as usize,
            max_items: nested.max_items as usize,
        };
        blocks.insert(nested.name.into(), schema);
    }
    Ok(Arc::new(BlockSchema::new(attributes, blocks)))
}

fn attribute_schema(protocol: Protocol, bytes: Bytes) -> Result<(String, AttributeSchema)> {
    let wire::Attribute { name, r#type, required, optional, computed, sensitive, deprecated } = decode(bytes.clone())?;
    let wire::AttributeV6 { nested, write_only } = match protocol {
        Protocol::V5 => wire::AttributeV6 { nested: None, write_only: decode::<wire::AttributeV5>(bytes)?.write_only },
        Protocol::V6 => decode(bytes)?,
    };
    let nested = nested.map(|nested| nested_attribute(protocol, nested)).transpose()?;
    let ty = nested.as_ref().map_or_else(|| ty(&r#type), |nested| Ok(nested.ty()))?;
    Ok((name, AttributeSchema { ty, nested, required, optional, computed, sensitive, write_only, deprecated }))
}

fn nested_attribute(protocol: Protocol, nested: wire::attribute_v6::Nested) -> Result<NestedAttribute> {
    Ok(NestedAttribute {
        nesting: nesting(nested.nesting())?,
        block: block_schema(protocol, wire::Block { attributes: nested.attributes, blocks: Vec::new() })?,
    })
}

fn function_schema(function: wire::Function) -> Result<FunctionSchema> {
    let parameter = |wire::function::Parameter { name, r#type, allow_null, allow_unknown }| {
        ty(&r#type).map(|ty| Parameter { name: name.into(), ty, allow_null, allow_unknown })
    };
    Ok(FunctionSchema {
        parameters: function.parameters.into_iter().map(parameter).collect::<Result<_>>()?,
        variadic: function.variadic.map(parameter).transpose()?,
        returns: ty(&function.result.unwrap_or_default().r#type)?,
    })
}

fn nesting(nesting: wire::Nesting) -> Result<Nesting> {
    match nesting {
        wire::Nesting::Single => Ok(Nesting::Single),
        wire::Nesting::Group => Ok(Nesting::Group),
        wire::Nesting::List => Ok(Nesting::List),
        wire::Nesting::Set => Ok(Nesting::Set),
        wire::Nesting::Map => Ok(Nesting::Map),
        wire::Nesting::Invalid => Err(invalid("It nests a block in an unknown way.")),
    }
}

fn ty(json: &[u8]) -> Result<Type> {
    Type::from_json(json).map_err(invalid)
}

fn decode<M: Message + Default>(bytes: Bytes) -> Result<M> {
    M::decode(bytes).map_err(invalid)
}

fn invalid(detail: impl fmt::Display) -> Diagnostics {
    Diagnostic::error("The provider's schema is invalid").detail(detail).into()
}

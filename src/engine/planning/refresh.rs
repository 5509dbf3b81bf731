//! From a stored object to what exists now: upgrade it, then read it.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::value::RawValue;

use super::Planner;
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Activity;
use crate::engine::object::{self, Problem};
use crate::engine::walk::{Client, Report};
use crate::plan::{Action, Change, PlanMode};
use crate::provider::{MoveSource, RawState, Remote};
use crate::state::{Attributes, Object};
use crate::value::{Marks, Type};

/// An object that exists, as its provider sees it and as state should hold it.
pub(super) struct Prior {
    pub remote: Remote,
    pub object: Object,
}

impl Planner {
    /// `None` if nothing is stored at the client's address, or the object is gone.
    pub(super) async fn refresh(&self, client: &Client<'_>, report: &mut Report) -> Result<Option<Prior>> {
        let Some(stored) = self.state.objects.get(&client.address) else { return Ok(None) };
        let mut last = self.upgrade(client, stored, report).await?;
        if last.value.is_null() || !last.value.is_wholly_known() {
            return Err(client.fault("an invalid upgrade", Problem::new("it is null or holds unknowns")).into());
        }
        let value = object::normalize_blocks(&client.schema.block, &last.value);
        let value = value.with_marks_at(&stored.sensitive_paths, Marks::SENSITIVE);
        last.value = client.marked_like(&value, &value);
        let current = if self.options.refresh { read(client, &last, report).await? } else { last.clone() };

        let previous_address = self.moved_from.get(&client.address.instance).cloned();
        let action = if current.value.is_null() {
            Action::Delete
        } else if current.value.equals(&last.value) == Some(true) {
            Action::NoOp
        } else {
            Action::Update
        };
        let shown = match self.options.mode {
            PlanMode::Normal => action != Action::NoOp,
            // There is no change to show a move on.
            PlanMode::RefreshOnly => action != Action::NoOp || previous_address.is_some(),
            PlanMode::Destroy => false,
        };
        if shown && client.address.deposed.is_none() {
            report.drift.push(Change { previous_address, ..client.change(action, last.value, current.value.clone()) });
        }
        if current.value.is_null() {
            report.objects.push((client.address.clone(), None));
            return Ok(None);
        }
        let object = object::with_history_of(stored, client.encode(&current)?);
        Ok(Some(Prior { remote: current, object }))
    }

    async fn upgrade(&self, client: &Client<'_>, stored: &Object, report: &mut Report) -> Result<Remote> {
        let (provider, kind, schema) = (client.provider(), client.kind(), &client.schema);
        let raw = || stored.attributes.raw();
        let identity = stored.identity.as_ref().map(|identity| (identity.version, identity.json.get().as_bytes()));
        if let Some(from) = self.moved_from.get(&client.address.instance)
            && (*from.resource.kind != *kind || stored.provider.source != client.connection.address.source)
        {
            let (source, version, private) = (&stored.provider.source, stored.schema_version, &stored.private);
            let from =
                MoveSource { provider: source, kind: &from.resource.kind, version, raw: raw(), private, identity };
            return provider.move_state(kind, from).await.into_result(&mut report.diagnostics);
        }
        check_version("schema", stored.schema_version, schema.version)?;
        let mut upgraded = provider.upgrade(kind, stored.schema_version, raw()).await;
        // Most providers skip attributes that their schema has dropped. The others are asked again without them.
        if let (Attributes::Json(json), true) = (&stored.attributes, stored.schema_version == schema.version)
            && upgraded.diagnostics.has_errors()
            && let Some(trimmed) = without_dropped_attributes(json, schema.block.ty())
        {
            upgraded = provider.upgrade(kind, schema.version, RawState::Json(trimmed.get().as_bytes())).await;
        }
        let value = upgraded.into_result(&mut report.diagnostics)?;
        match schema.identity.as_ref().zip(identity) {
            Some((current, (version, json))) if version != current.version => {
                check_version("identity schema", version, current.version)?;
                let identity =
                    provider.upgrade_identity(kind, version, json).await.into_result(&mut report.diagnostics)?;
                Ok(Remote { value, private: stored.private.clone(), identity: Some(identity) })
            }
            _ => object::decode(schema, stored, value),
        }
    }
}

/// The object as it is now. Its value is null only if the provider says, without error, that it is gone.
pub(super) async fn read(client: &Client<'_>, last: &Remote, report: &mut Report) -> Result<Remote> {
    let read = async {
        let reply = client.provider().read(client.kind(), last, client.meta.as_ref()).await;
        let current = reply.into_result(&mut report.diagnostics)?;
        if current.value.is_null() && !client.connection.settled {
            return Err(Diagnostic::error("Cannot tell whether this object still exists")
                .detail("Its provider says that it is gone, but is configured with values that are not known yet.")
                .hint("Apply in rounds with -allow-deferral, or first apply what the provider needs with -target.")
                .into());
        }
        client.check_write_only(&current.value).map_err(|problem| client.fault("an invalid object", problem))?;
        let value = object::normalize_blocks(&client.schema.block, &current.value.unknown_as_null());
        Ok(Remote { value: client.marked_like(&last.value, &value), ..current })
    };
    client.announce(Activity::Refresh, Some(&last.value), read, |current| Some(&current.value)).await
}

pub(super) fn keep(client: &Client<'_>, object: Object, report: &mut Report) {
    report.objects.push((client.address.clone(), Some(Arc::new(object))));
}

fn check_version(what: &str, stored: u64, current: u64) -> Result<()> {
    if stored <= current {
        return Ok(());
    }
    Err(Diagnostic::error("This object was stored by a newer version of its provider")
        .detail(format!("Its {what} is at version {stored}, and the installed provider knows version {current}."))
        .hint("Use the newer provider.")
        .into())
}

fn without_dropped_attributes(json: &RawValue, ty: &Type) -> Option<Box<RawValue>> {
    let trim = |json: &RawValue, ty| without_dropped_attributes(json, ty).unwrap_or_else(|| json.to_owned());
    let entries = || serde_json::from_str::<BTreeMap<String, &RawValue>>(json.get()).ok();
    let encode = |entries: BTreeMap<String, _>| serde_json::value::to_raw_value(&entries).ok();
    match ty {
        Type::Object(object) => {
            let known = |(name, json): (String, _)| object.attributes.get(&*name).map(|ty| (name, trim(json, ty)));
            encode(entries()?.into_iter().filter_map(known).collect())
        }
        Type::Map(element) => encode(entries()?.into_iter().map(|(key, json)| (key, trim(json, element))).collect()),
        Type::List(element) | Type::Set(element) => {
            let elements: Vec<&RawValue> = serde_json::from_str(json.get()).ok()?;
            serde_json::value::to_raw_value(&elements.into_iter().map(|json| trim(json, element)).collect::<Vec<_>>())
                .ok()
        }
        _ => None,
    }
}

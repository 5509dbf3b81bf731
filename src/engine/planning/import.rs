//! Bringing existing objects into state.

use std::collections::BTreeMap;
use std::sync::Arc;

use petgraph::Direction::Incoming;

use super::Planner;
use super::refresh::{self, Prior};
use crate::address::{InstanceAddress, Key, Mode, ModuleStep};
use crate::config::{Import, ModuleId};
use crate::diagnostic::{Diagnostic, Result};
use crate::engine::Activity;
use crate::engine::object;
use crate::engine::program::{Kind, Node, Program, index_step};
use crate::engine::walk::{Client, Each, Instances, Names, Report, Site, locate};
use crate::plan::{Action, Change, Importing, PlanMode};
use crate::provider::Remote;
use crate::state::State;
use crate::syntax::Expr;
use crate::value::{Type, Value, convert};

type Targets = BTreeMap<InstanceAddress, Importing>;

impl Planner {
    pub(super) async fn import_block(&self, node: Node, import: &Import) -> Report {
        let mut report = Report::default();
        let Some(root) = self.walk.frames(ModuleId::ROOT).first().filter(|_| self.options.mode == PlanMode::Normal)
        else {
            return report;
        };
        let Some(targets) = report.require(targets(self.walk.names(root), import)) else { return report };
        if self.walk.program.import_block(import).is_some() {
            self.imports[node.index()].get_or_init(|| targets);
            return report;
        }
        if targets.is_empty() {
            report.require::<()>(Err(no_block(import, false).into()));
        }
        for (address, importing) in targets {
            let result = self.import_undeclared(self.walk.names(root), import, &address, importing, &mut report).await;
            report.require(result.map_err(|problems| locate(problems, &address, None)));
        }
        report
    }

    /// Plans an import whose resource block is still to be written.
    async fn import_undeclared(
        &self,
        names: Names<'_>,
        import: &Import,
        address: &InstanceAddress,
        importing: Importing,
        report: &mut Report,
    ) -> Result<()> {
        let writable = address.module.is_root() && address.key.is_none();
        if !self.options.generate_config || !writable || self.state.objects.contains_key(&address.current()) {
            return Err(no_block(import, writable).into());
        }
        let connection = names.connection(&self.walk.program.import_provider(import)?)?;
        let client = self.walk.client_for(&address.current(), &connection.address, &connection.key).await?;
        let Prior { remote: Remote { value, .. }, object } = fetch(&client, &importing, &client.null(), report).await?;
        refresh::keep(&client, object, report);
        let importing = Some(Importing { generate_config: true, ..importing });
        report.changes.push(Change { importing, ..client.change(Action::NoOp, value.clone(), value) });
        Ok(())
    }

    pub(super) fn import_for(&self, site: &Site) -> Result<Option<&Importing>> {
        let adopted =
            self.adoption.iter().filter(|(address, _)| *address == site.address).map(|(_, importing)| importing);
        let by_instance = self.imports_by_instance[site.node.index()].get_or_init(|| {
            let mut all: BTreeMap<_, Vec<_>> = BTreeMap::new();
            for (address, importing) in self.imports_into(site.node).flat_map(|(_, targets)| targets) {
                all.entry(address.clone()).or_default().push(importing.clone());
            }
            all
        });
        let mut found = by_instance.get(&site.address).into_iter().flatten().chain(adopted);
        match (found.next(), found.next()) {
            (only, None) => Ok(only),
            _ => Err(duplicate(&site.address).into()),
        }
    }

    /// An import of an instance that its block does not declare would silently do nothing.
    pub(super) fn check_imports_landed(&self, node: Node, instances: &Instances) -> Result<()> {
        self.imports_into(node).try_for_each(|(import, targets)| {
            match targets.keys().find(|address| !instances.declares(address)) {
                Some(address) => Err(no_such_instance(address).at(&import.span).into()),
                None => Ok(()),
            }
        })
    }

    fn imports_into(&self, node: Node) -> impl Iterator<Item = (&Import, &Targets)> {
        let graph = &self.walk.program.graph;
        graph.neighbors_directed(node, Incoming).filter_map(|before| match &graph[before].kind {
            Kind::Import(import) => Some((&**import, self.imports[before.index()].get()?)),
            _ => None,
        })
    }
}

fn targets(names: Names, import: &Import) -> Result<Targets> {
    let instances = match &import.for_each {
        None => vec![Each::default()],
        Some(expr) => names.for_each_import(expr)?.ok_or_else(|| invalid("for_each", expr))?,
    };
    let mut targets = Targets::new();
    for each in &instances {
        let names = names.with(each);
        let plain = |what: &str, expr: &Expr, ty: &Type| -> Result<Value> {
            let value = convert(&names.evaluate(expr)?, ty).ok();
            let usable = |value: &Value| value.is_wholly_known() && !value.is_null() && value.deep_marks().is_empty();
            Ok(value.filter(usable).ok_or_else(|| invalid(what, expr))?)
        };
        let key = |expr: &Option<Arc<Expr>>| -> Result<Key> {
            let Some(expr) = expr else { return Ok(Key::None) };
            Ok(index_step(&plain("key", expr, &Type::Dynamic)?).ok_or_else(|| invalid("key", expr))?.into())
        };
        let steps = import.to.modules.iter().map(|(name, expr)| Ok(ModuleStep { name: name.clone(), key: key(expr)? }));
        let (module, resource) = (steps.collect::<Result<_>>()?, import.to.resource.clone());
        let address = InstanceAddress { module, resource, key: key(&import.to.key)? };
        let id = import.id.as_ref().map(|id| plain("id", id, &Type::String)).transpose()?;
        let identity =
            import.identity.as_ref().map(|identity| plain("identity", identity, &Type::Dynamic)).transpose()?;
        let id = id.as_ref().and_then(Value::as_str).map(str::to_owned);
        if targets.insert(address.clone(), Importing { id, identity, generate_config: false }).is_some() {
            return Err(duplicate(&address).at(&import.span).into());
        }
    }
    Ok(targets)
}

/// Asks the provider for the object, and reads it whole. It is sensitive where `config` is.
pub(super) async fn fetch(
    client: &Client<'_>,
    importing: &Importing,
    config: &Value,
    report: &mut Report,
) -> Result<Prior> {
    let identity = importing.identity.as_ref().map(|given| typed_identity(client, given)).transpose()?;
    let import = async {
        let reply = client.provider().import(client.kind(), importing.id.as_deref(), identity.as_ref()).await;
        match <[_; 1]>::try_from(reply.into_result(&mut report.diagnostics)?) {
            Ok([(kind, stub)]) if kind == client.kind() && !stub.value.is_null() => Ok(stub),
            _ => Err(cannot_import("The provider did not find exactly one object of this type.").into()),
        }
    };
    let stub = client.announce(Activity::Import, None, import, |_| None).await?;
    let stub = Remote { value: object::with_schema_marks(&client.schema.block, &stub.value), ..stub };
    let remote = refresh::read(client, &stub, report).await?;
    if remote.value.is_null() {
        return Err(cannot_import("No such object exists.")
            .hint("Check the id, and the provider's region or endpoint.")
            .into());
    }
    let remote = Remote { value: client.marked_like(config, &remote.value), ..remote };
    Ok(Prior { object: client.encode(&remote)?, remote })
}

/// `given` in the type of the resource's identity, any part of which may be left out.
fn typed_identity(client: &Client<'_>, given: &Value) -> Result<Value> {
    let schema =
        client.schema.identity.as_ref().ok_or_else(|| cannot_import("Its type has no identity. Give an id."))?;
    let mut ty = schema.ty.clone();
    if let Type::Object(object) = &mut ty {
        let object = Arc::make_mut(object);
        object.optional = object.attributes.keys().cloned().collect();
    }
    convert(given, &ty).map_err(|error| cannot_import(&format!("Its identity is wrong: {error}.")).into())
}

pub(super) fn check_adoptable(program: &Program, state: &State, address: &InstanceAddress) -> Result<()> {
    if address.resource.mode != Mode::Managed {
        return Err(Diagnostic::error("Only a managed resource can be imported").into());
    }
    if program.find_block(&address.config()).is_none() {
        return Err(no_such_instance(address).into());
    }
    if state.objects.contains_key(&address.current()) {
        let problem = Diagnostic::error(format!("{address} is already in the state"));
        return Err(problem.hint("To import another object there, first run `loam state rm` on it.").into());
    }
    Ok(())
}

fn cannot_import(detail: &str) -> Diagnostic {
    Diagnostic::error("Cannot import this object").detail(detail)
}

fn no_block(import: &Import, can_be_generated: bool) -> Diagnostic {
    let hint = if can_be_generated { "Write one, or plan with -generate-config-out=FILE." } else { "Write one." };
    Diagnostic::error("The target of this import has no resource block").hint(hint).at(&import.span)
}

pub(super) fn no_such_instance(address: &InstanceAddress) -> Diagnostic {
    Diagnostic::error("The target of this import is not in the configuration")
        .detail(format!("No resource block declares {address}."))
}

fn duplicate(address: &InstanceAddress) -> Diagnostic {
    Diagnostic::error(format!("{address} is imported twice"))
}

fn invalid(what: &str, expr: &Expr) -> Diagnostic {
    Diagnostic::error(format!("Invalid import {what}"))
        .detail("It must be known when planning, of the right type, and neither null, sensitive nor ephemeral.")
        .at(&expr.span)
}

//! `replace_triggered_by`, which reads the planned changes of other resources rather than their values.

use super::Planner;
use crate::address::{InstanceAddress, Key};
use crate::config::Repetition;
use crate::diagnostic::{Diagnostic, PathStep, Result};
use crate::engine::program::{Name, Reference, index_step, path_step};
use crate::engine::walk::Site;
use crate::plan::{Action, Change};
use crate::syntax::{Access, Expr, ExprKind, Traversal};
use crate::value::Value;

impl Planner {
    pub(super) fn is_triggered(&self, site: &Site) -> Result<bool> {
        let mut triggers = site.resource.block.lifecycle.replace_triggered_by.iter();
        triggers.try_fold(false, |fired, trigger| Ok(self.fires(site, trigger)? || fired))
    }

    fn fires(&self, site: &Site, trigger: &Expr) -> Result<bool> {
        let invalid = |detail: &str| Diagnostic::error("Invalid replace_triggered_by").detail(detail).at(&trigger.span);
        let not_a_resource = || invalid("It takes a resource, an instance of one, or an attribute of an instance.");
        let trigger = trigger.as_native()?;
        let (traversal, accesses) = split(&trigger).ok_or_else(not_a_resource)?;
        let (Reference::Declared(name @ Name::Resource(_)), used) = Reference::parse(traversal)? else {
            return Err(not_a_resource().into());
        };
        let node = self.walk.program.lookup(site.frame.module, &name, &traversal.span)?;
        let resource = self.walk.program.resource(node).ok_or_else(not_a_resource)?;

        let mut steps: Vec<Option<PathStep>> = traversal.steps[used..].iter().map(path_step).collect();
        for access in accesses {
            steps.push(match access {
                Access::Step(step) => path_step(step),
                Access::Index { key, .. } => index_step(&site.names().evaluate(key)?),
                Access::Splat { .. } => None,
            });
        }
        let steps: Vec<PathStep> = steps.into_iter().collect::<Option<_>>().ok_or_else(not_a_resource)?;

        let changes = self.changes_of(node);
        let mut address =
            InstanceAddress { resource: resource.block.address.clone(), key: Key::None, ..site.address.clone() };
        let changes = &changes[changes.partition_point(|change| change.address.instance < address)..];
        let path = match (&resource.block.repetition, &steps[..]) {
            (_, []) => {
                return Ok(changes.iter().take_while(|c| c.address.instance.module == address.module).any(alters));
            }
            (Repetition::Single | Repetition::Enabled(_), path) => path,
            (_, [key, path @ ..]) => {
                address.key = Key::from(key.clone());
                path
            }
        };
        let Ok(position) = changes.binary_search_by(|change| change.address.cmp(&address.current())) else {
            let exists = !self.coverage.selection.covers(&resource.address, &address);
            return if exists { Ok(false) } else { Err(invalid(&format!("There is no {address}.")).into()) };
        };
        let change = &changes[position];
        let part = |value: &Value| path.iter().try_fold(value, child_as_written).map(Value::unmarked_deep);
        Ok(alters(change) && (path.is_empty() || part(&change.before) != part(&change.after)))
    }
}

/// As in the stock tools, `.k` finds nothing in a map and `["k"]` nothing in an object, so neither replaces anything.
fn child_as_written<'a>(value: &'a Value, step: &PathStep) -> Option<&'a Value> {
    value.child(step).filter(|_| step.name().is_none_or(|name| value.step_to(name) == *step))
}

fn alters(change: &Change) -> bool {
    change.action == Action::Update || change.action.is_replace()
}

fn split(expr: &Expr) -> Option<(&Traversal, &[Access])> {
    match &expr.kind {
        ExprKind::Traversal(traversal) => Some((traversal, &[])),
        ExprKind::Access { base, accesses } => split(base).map(|(traversal, _)| (traversal, &accesses[..])),
        ExprKind::Wrapped(inner) => split(inner),
        _ => None,
    }
}

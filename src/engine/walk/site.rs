//! One resource instance at work.

use std::sync::Arc;

use super::conditions::Rule;
use super::{Client, Each, Frame, Names, Phase, Report, Walk, as_warnings};
use crate::address::{InstanceAddress, Key, Mode};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::engine::object;
use crate::engine::program::{Leader, Name, Node, ResourceNode};
use crate::plan::{CheckStatus, CheckedObject};
use crate::state::State;
use crate::value::{Marks, Value};

pub struct Site {
    pub walk: Arc<Walk>,
    pub node: Node,
    pub resource: Arc<ResourceNode>,
    pub frame: Arc<Frame>,
    pub each: Each,
    pub address: InstanceAddress,
    pub own_block: OwnBlock,
}

/// What a finished instance can read by its own block's name, while the block's value is not yet in its slot.
pub enum OwnBlock {
    Nothing,
    /// The whole block, which has no other instance in this instance of its module.
    Alone,
    /// Itself, as the block's leader.
    Leads,
    /// The leader, which has finished with this value.
    Follows(Value),
}

impl Site {
    pub fn names(&self) -> Names<'_> {
        self.walk.names(&self.frame).with(&self.each)
    }

    /// For postconditions and provisioners, which see the finished object.
    pub fn names_after<'a>(&'a self, value: &'a Value) -> Names<'a> {
        Names { this: Some(value), site: Some(self), ..self.names() }
    }

    /// Refuses to plan an object whose provisioners would fail for want of another instance, once it is made.
    pub fn check_leader(&self) -> Result<()> {
        let Some(Leader { key, span }) = &self.resource.leader else { return Ok(()) };
        let block = &self.address.resource;
        let problem = match &self.own_block {
            OwnBlock::Nothing if *key == Key::None => Diagnostic::error("A provisioner names its own block")
                .detail(format!("Each instance of {block} would have to wait for the others."))
                .hint("Use self for this instance. One other may be named, by a constant key."),
            OwnBlock::Follows(leader) if !leader.is_known() => {
                Diagnostic::error("A provisioner names an instance that this plan leaves out")
                    .detail(format!("{block}{key} does not exist yet."))
                    .hint("Target it too.")
            }
            _ => return Ok(()),
        };
        Err(problem.at(span).about(&self.resource.address).into())
    }

    pub fn client(&self) -> Result<Client<'_>> {
        let meta = self.resource.meta.as_ref().map(|meta| self.walk.names(&self.frame).decode(meta)).transpose()?;
        let connection = self.names().connection(&self.resource.provider)?;
        Ok(Client {
            walk: &self.walk,
            connection,
            schema: self.resource.schema.clone(),
            address: self.address.current(),
            meta,
        })
    }

    pub fn unknown(&self) -> Value {
        let marks = Marks::EPHEMERAL.when(self.address.resource.mode == Mode::Ephemeral);
        let schema = &self.resource.schema.block;
        Value::unknown(schema.ty().clone()).marked(marks)
    }

    /// The instance as `state` has it, with no provider asked. Unknown if it is not there.
    pub fn stored_value(&self, state: &State) -> Value {
        let stored = state.objects.get(&self.address.current());
        let value = stored.and_then(|stored| object::decode_value(&self.resource.schema, stored));
        value.inspect(|value| self.walk.remember_secrets(value)).unwrap_or_else(|| self.unknown())
    }

    /// The block's arguments, once its preconditions hold.
    pub fn config(&self, report: &mut Report) -> Result<Value> {
        self.preconditions(report)?;
        let config = self.names().decode(&self.resource.body)?;
        if self.address.resource.mode != Mode::Ephemeral && config.deep_marks().contains(Marks::EPHEMERAL) {
            self.refuse_stored_ephemerals(&config)?;
        }
        Ok(config)
    }

    pub fn preconditions(&self, report: &mut Report) -> Result<()> {
        self.names().check(self.node, &self.resource.block.lifecycle.preconditions, Rule::Precondition, report)
    }

    /// Gives `value` back if the postconditions hold for it.
    pub fn finish(&self, value: Value, report: &mut Report) -> Result<Value> {
        let names = self.names_after(&value);
        names.check(self.node, &self.resource.block.lifecycle.postconditions, Rule::Postcondition, report)?;
        Ok(value)
    }

    /// A data source in a `check` block that cannot be read fails only its check.
    pub(super) fn fail_check(&self, problems: Diagnostics, report: &mut Report) -> Result<Value> {
        let name = self.resource.block.check.clone().filter(|_| self.walk.phase != Phase::Validate);
        let Some(check) = name.and_then(|name| self.walk.program.find(self.frame.module, &Name::Check(name))) else {
            return Err(problems);
        };
        let messages = problems.iter().map(|each| self.walk.scrub(&format!("{}: {}", each.summary, each.detail)));
        let (module, key) = (self.frame.address.clone(), Key::None);
        report
            .checks
            .push((check, CheckedObject { module, key, status: CheckStatus::Fail, problems: messages.collect() }));
        report.diagnostics.extend(as_warnings(problems));
        Ok(self.unknown())
    }

    fn refuse_stored_ephemerals(&self, config: &Value) -> Result<()> {
        let allowed = self.resource.schema.block.write_only_paths(config);
        let stored = config.marked_paths(Marks::EPHEMERAL).into_iter();
        let stored = stored.filter(|path| !allowed.iter().any(|write_only| path.0.starts_with(&write_only.0)));
        let problems = stored.map(|path| {
            Diagnostic::error("Ephemeral value in an argument that is stored")
                .detail(format!("{path} is kept in the plan and the state. Only write-only arguments are not."))
                .path(path)
        });
        problems.collect::<Diagnostics>().or(())
    }
}

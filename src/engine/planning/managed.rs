//! Planning one declared instance of a managed resource.

use std::collections::BTreeSet;

use super::Planner;
use super::refresh::{self, Prior};
use crate::diagnostic::Result;
use crate::engine::walk::{Client, Report, Site};
use crate::plan::{Action, Change, PlanMode, Reason};
use crate::provider::Remote;
use crate::state::Object;
use crate::value::{Marks, Value};

impl Planner {
    pub(super) async fn managed(&self, site: &Site, report: &mut Report) -> Result<Value> {
        let is_stored = self.state.objects.contains_key(&site.address.current());
        let importing = self.import_for(site)?.filter(|_| !is_stored);
        if self.options.mode != PlanMode::Normal && !is_stored && importing.is_none() {
            return Ok(site.unknown());
        }
        let client = site.client()?;
        let prior = match importing {
            Some(importing) => {
                // Only its marks matter here. A plan reports its mistakes later, and `loam import` overlooks them.
                let config = site.names().decode(&site.resource.body).unwrap_or_else(|_| client.null());
                Some(super::import::fetch(&client, importing, &config, report).await?)
            }
            None => self.refresh(&client, report).await?,
        };
        if self.options.mode != PlanMode::Normal {
            return self.observe(site, &client, prior, report).await;
        }
        let change = self.decide(site, &client, prior.as_ref(), report).await?;
        if change.action.creates() {
            site.check_leader()?;
        }
        if let Some(Prior { object, .. }) = prior {
            refresh::keep(&client, self.restamp(site, object, change.action == Action::NoOp), report);
        }
        let after = change.after.clone();
        let previous_address = self.moved_from.get(&site.address).cloned();
        report.changes.push(Change { previous_address, importing: importing.cloned(), ..change });
        site.finish(after, report)
    }

    /// Refreshing and destroying leave the configuration's arguments aside.
    async fn observe(
        &self,
        site: &Site,
        client: &Client<'_>,
        prior: Option<Prior>,
        report: &mut Report,
    ) -> Result<Value> {
        let Some(Prior { remote, object }) = prior else { return Ok(site.unknown()) };
        let prior = Prior { remote, object: self.restamp(site, object, false) };
        let value = prior.remote.value.clone();
        if self.coverage.doomed.contains(&site.address) {
            self.plan_removal(Some(site.node), client, prior, report).await?;
        } else {
            refresh::keep(client, prior.object, report);
        }
        if self.options.mode == PlanMode::Destroy {
            return Ok(value);
        }
        site.preconditions(report)?;
        site.finish(value, report)
    }

    /// Until an object matches its block, it may still depend on what it depended on before.
    fn restamp(&self, site: &Site, stored: Object, up_to_date: bool) -> Object {
        let earlier = stored.dependencies.clone();
        let mut object = self.walk.program.stamp(site.node, self.coverage.creates_first(site.node), stored);
        let earlier = if up_to_date || earlier == object.dependencies { &[] } else { &earlier[..] };
        let mut more = earlier.iter().chain(self.coverage.orphans_before(site.node)).peekable();
        if more.peek().is_some() {
            let all: BTreeSet<_> = more.chain(object.dependencies.iter()).cloned().collect();
            object.dependencies = all.into_iter().collect();
        }
        object
    }

    async fn decide(
        &self,
        site: &Site,
        client: &Client<'_>,
        prior: Option<&Prior>,
        report: &mut Report,
    ) -> Result<Change> {
        let triggered = self.is_triggered(site)?;
        let config = site.config(report)?;
        if !self.accepted.holds(site.node, &config) {
            client.validate(&config, report).await?;
        }
        let ignored = &site.resource.block.lifecycle.ignore_changes;
        let nothing = client.nothing();
        let usable = prior.filter(|prior| !prior.object.tainted).map_or(&nothing, |prior| &prior.remote);
        let proposal = client.propose(usable, &config, ignored, report).await?;
        let Some(prior) = prior else {
            let reason = triggered.then_some(Reason::ReplaceByTriggers);
            return Ok(Change { reason, ..client.change(Action::Create, client.null(), proposal.object.value) });
        };

        let (before, mut after) = (prior.remote.value.clone(), proposal.object.value);
        let reasons = [
            (triggered, Reason::ReplaceByTriggers),
            (prior.object.tainted, Reason::ReplaceBecauseTainted),
            (self.options.replace.contains(&site.address), Reason::ReplaceByRequest),
            (!proposal.replace_paths.is_empty(), Reason::ReplaceBecauseCannotUpdate),
        ];
        let Some((_, reason)) = reasons.into_iter().find(|(applies, _)| *applies) else {
            let same = after.equals(&before) == Some(true) && same_sensitivity(&before, &after);
            return Ok(client.change(if same { Action::NoOp } else { Action::Update }, before, after));
        };
        if !prior.object.tainted {
            // Dependents must plan against the new object, which keeps no computed value and ignores no change.
            let fresh = Remote { private: proposal.object.private, ..nothing };
            after = client.marked_like(&after, &client.propose(&fresh, &config, ignored, report).await?.object.value);
        }
        let change = client.change(self.replacement(site), before, after);
        Ok(Change { reason: Some(reason), replace_paths: proposal.replace_paths, ..change })
    }

    fn replacement(&self, site: &Site) -> Action {
        if !site.resource.block.lifecycle.destroy {
            Action::ForgetThenCreate
        } else if self.coverage.creates_first(site.node) {
            Action::CreateThenDelete
        } else {
            Action::DeleteThenCreate
        }
    }
}

/// Whether two values are sensitive in the same places.
fn same_sensitivity(left: &Value, right: &Value) -> bool {
    left.marked_paths(Marks::SENSITIVE) == right.marked_paths(Marks::SENSITIVE)
}

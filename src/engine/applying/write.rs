//! Creating or updating one object.

use super::ledger::{put, settled};
use super::{Applier, changed_since_plan, known};
use crate::address::ObjectAddress;
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result};
use crate::engine::object::{self, Problem};
use crate::engine::walk::{Client, Report, Site, Turn};
use crate::engine::{Activity, provisioner};
use crate::plan::{Action, Change};
use crate::provider::{Applied, Remote};
use crate::state::{Mutation, Object, Record};
use crate::value::Value;

/// A change that has been planned once more, with nothing unknown in its configuration.
struct Final {
    prior: Remote,
    planned: Remote,
    config: Value,
}

/// What a provider made of a change.
struct Answer {
    value: Value,
    /// `None` if it gave no object, which leaves the prior one in place.
    object: Option<Object>,
    problems: Diagnostics,
}

impl Applier {
    pub(super) async fn write(&self, site: &Site, change: &Change, turn: Turn, report: &mut Report) -> Result<Value> {
        let client = site.client()?;
        let last = self.plan_again(site, &client, change, report).await?;
        let value = if last.planned.value.equals(&last.prior.value) == Some(true) {
            // Only its sensitivity changes, or an unknown turned out to be what it was.
            let object = client.encode(&Remote { value: last.planned.value.clone(), ..last.prior })?;
            self.ledger.record(vec![put(&client.address, Some(self.stamp(site, object)))]).await?;
            last.planned.value
        } else {
            let (activity, before) = match change.action {
                Action::Update => (Activity::Update, Some(&change.before)),
                _ => (Activity::Create, None),
            };
            client
                .announce(activity, before, self.mutate(site, &client, last, turn, report), |value| Some(value))
                .await?
        };
        site.finish(value, report)
    }

    /// Everything that the saved plan knew must still hold, and an update may never become a replacement.
    async fn plan_again(
        &self,
        site: &Site,
        client: &Client<'_>,
        change: &Change,
        report: &mut Report,
    ) -> Result<Final> {
        let config = known(site.config(report)?)?;
        client.validate(&config, report).await?;
        let prior = match self.prior_state.objects.get(&client.address) {
            Some(stored) if change.action == Action::Update => {
                object::decode(&client.schema, stored, change.before.clone())?
            }
            _ => client.nothing(),
        };
        let ignored = &site.resource.block.lifecycle.ignore_changes;
        let proposal = client.propose(&prior, &config, ignored, report).await?;
        if let Some(path) = proposal.replace_paths.first() {
            return Err(
                changed_since_plan(format_args!("It was to be updated, and {path} now forces a replacement")).into()
            );
        }
        let (before, now) = (change.after.unmarked_deep(), proposal.object.value.unmarked_deep());
        object::check_compatible(&client.schema.block, &before, &now)
            .map_err(|problem| changed_since_plan(&problem).path(problem.path))?;
        Ok(Final { prior, planned: proposal.object, config })
    }

    async fn mutate(
        &self,
        site: &Site,
        client: &Client<'_>,
        last: Final,
        turn: Turn,
        report: &mut Report,
    ) -> Result<Value> {
        let (address, creating) = (&client.address, last.prior.value.is_null());
        self.ledger.intend(address, if creating { Mutation::Create } else { Mutation::Update }).await?;
        let Answer { value, object, problems } = self.send(site, client, &last).await?;
        let mut result = Outcome::from(problems).into_result(&mut report.diagnostics);

        // Whatever else is wrong, an object that came back is recorded before anything is reported.
        let mut records: Vec<Record> = object.iter().filter_map(|_| self.set_aside(address)).collect();
        let keep = |tainted| object.clone().map(|object| put(address, Some(Object { tainted, ..object })));
        let provisioners: Vec<_> = site.resource.provisioners.iter().filter(|(each, _)| !each.on_destroy).collect();
        if creating && result.is_ok() && !provisioners.is_empty() {
            records.extend(keep(true));
            self.ledger.record(std::mem::take(&mut records)).await?;
            result = provisioner::run(provisioners, site.names_after(&value), client, report).await;
        }
        drop(turn);
        records.extend(keep(creating && result.is_err()).into_iter().chain([settled(address)]));
        let mut problems = Diagnostics::new();
        problems.keep(result);
        problems.keep(self.ledger.record(records).await);
        problems.or(value)
    }

    /// Fails only if the change is left in doubt.
    async fn send(&self, site: &Site, client: &Client<'_>, last: &Final) -> Result<Answer> {
        let Final { prior, planned, config } = last;
        let reply = client.provider().apply(client.kind(), &prior.value, planned, config, client.meta.as_ref()).await;
        let Outcome { value: Some(applied), diagnostics: mut problems } = reply else {
            return Err(in_doubt(reply.diagnostics));
        };
        if !problems.has_errors() {
            let checked = check_result(client, &planned.value, &applied);
            problems.extend(checked.err().map(|problem| client.fault("an inconsistent result", problem)));
        }
        let storable = client.without_write_only(&applied.object.value.unknown_as_null());
        let remote = Remote { value: client.marked_like(&planned.value, &storable), ..applied.object };
        let object = (!remote.value.is_null()).then(|| client.encode(&remote)).transpose().map_err(in_doubt)?;
        Ok(Answer { value: remote.value, object: object.map(|object| self.stamp(site, object)), problems })
    }

    /// Moves the object at `address` out of the way, if it is to be deleted after its replacement is created.
    fn set_aside(&self, address: &ObjectAddress) -> Option<Record> {
        let old = self.prior_state.objects.get(address)?;
        Some(put(self.deposed.get(&address.instance)?, Some(Object::clone(old))))
    }
}

fn check_result(client: &Client<'_>, planned: &Value, applied: &Applied) -> std::result::Result<(), Problem> {
    let value = &applied.object.value;
    if value.is_null() {
        return Err(Problem::new("it returned no object"));
    }
    if !value.is_wholly_known() {
        return Err(Problem::new("it left values unknown"));
    }
    if !applied.legacy {
        object::check_compatible(&client.schema.block, &planned.unmarked_deep(), value)?;
    }
    client.check_write_only(value)
}

/// The intent stays open, so the next plan names this object.
pub(super) fn in_doubt(mut problems: Diagnostics) -> Diagnostics {
    problems.push(
        Diagnostic::error("Nobody knows whether this change happened")
            .detail("The provider was asked to make it, and gave no usable answer.")
            .hint("Look at the real object. If it was created, import it."),
    );
    problems
}

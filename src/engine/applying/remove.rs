//! Deleting or forgetting one object.

use std::sync::Arc;

use super::Applier;
use super::ledger::{put, settled};
use super::write::in_doubt;
use crate::address::ObjectAddress;
use crate::diagnostic::{Outcome, Result};
use crate::engine::object::{self, Problem};
use crate::engine::walk::{Client, Each, Failure, Names, Report, Skipped, Turn, locate};
use crate::engine::{Activity, provisioner};
use crate::plan::Change;
use crate::provider::Remote;
use crate::state::{Mutation, Object};

impl Applier {
    pub(super) async fn remove_all(self: &Arc<Self>, mut changes: Vec<usize>, skipped: Skipped) -> Report {
        changes.retain(|&position| !skipped.covers(&self.changes[position].address.instance));
        let mut report = Report { failure: skipped.into(), ..Report::default() };
        let task = |position: usize, turn| {
            let applier = self.clone();
            async move {
                let (change, mut report) = (&applier.changes[position], Report::default());
                if let Err(problems) = applier.remove(change, turn, &mut report).await {
                    report.diagnostics.extend(problems);
                    report.failure = Failure::of(change.address.instance.clone());
                }
                ((), Report { diagnostics: locate(report.diagnostics, &change.address, None), ..report })
            }
        };
        self.walk.in_turns(changes, task, &mut report).await;
        report
    }

    async fn remove(&self, change: &Change, turn: Turn, report: &mut Report) -> Result<()> {
        let Some(stored) = self.prior_state.objects.get(&change.address) else { return Ok(()) };
        if change.action.forgets() {
            return self.ledger.record(vec![put(&change.address, None)]).await;
        }
        let set_aside = self.deposed.get(&change.address.instance).filter(|_| change.address.deposed.is_none());
        let address: &ObjectAddress = set_aside.unwrap_or(&change.address);
        let client = self.walk.client_for(address, &change.provider, &change.provider_key).await?;
        let delete = async {
            if !stored.tainted && address.deposed.is_none() {
                self.run_destroy_provisioners(&client, change, report).await?;
            }
            self.delete(&client, change, stored, turn, report).await
        };
        client.announce(Activity::Delete, Some(&change.before), delete, |()| None).await
    }

    async fn delete(
        &self,
        client: &Client<'_>,
        change: &Change,
        stored: &Object,
        turn: Turn,
        report: &mut Report,
    ) -> Result<()> {
        let (address, null) = (&client.address, client.null());
        let mut planned = object::decode(&client.schema, stored, null.clone())?;
        if !change.action.is_replace() {
            planned.private = change.private.clone();
        }
        self.ledger.intend(address, Mutation::Delete).await?;
        let reply = client.provider().apply(client.kind(), &change.before, &planned, &null, client.meta.as_ref()).await;
        drop(turn);
        let Outcome { value: Some(applied), diagnostics: mut found } = reply else {
            return Err(in_doubt(reply.diagnostics));
        };
        let left = applied.object.value.unknown_as_null();
        let record = if left.is_null() {
            // With an error, a null says nothing: the object may well be there still.
            (!found.has_errors()).then(|| put(address, None))
        } else {
            if !found.has_errors() {
                found.push(
                    client.fault("an inconsistent result", Problem::new("it returned the object that it deleted")),
                );
            }
            let remote = Remote { value: client.marked_like(&change.before, &left), ..applied.object };
            found.keep(client.encode(&remote)).map(|object| put(address, Some(object::with_history_of(stored, object))))
        };
        found.keep(self.ledger.record(record.into_iter().chain([settled(address)]).collect()).await);
        Outcome::from(found).into_result(&mut report.diagnostics)
    }

    /// They come from the resource's block or else its `removed` block, and can see only `self` and the instance key.
    async fn run_destroy_provisioners(&self, client: &Client<'_>, change: &Change, report: &mut Report) -> Result<()> {
        let (program, address) = (&self.walk.program, &change.address.instance);
        let block = address.config();
        let of_removed;
        let (module, provisioners) = match (program.find_block(&block), program.removal(&block)) {
            (Some(node), _) => {
                (program.graph[node].module, program.resource(node).map_or(&[][..], |r| &r.provisioners))
            }
            (None, Some((module, removed))) => {
                of_removed = provisioner::bind(&removed.provisioners)?;
                (module, &of_removed[..])
            }
            (None, None) => return Ok(()),
        };
        let provisioners: Vec<_> = provisioners.iter().filter(|(each, _)| each.on_destroy).collect();
        if provisioners.is_empty() {
            return Ok(());
        }
        let (frame, each) =
            (self.walk.frame(module, address.module.clone(), Each::default()), Each::keyed(address.key.clone()));
        let names = Names { this: Some(&change.before), ..self.walk.names(&frame).with(&each) };
        provisioner::run(provisioners, names, client, report).await
    }
}

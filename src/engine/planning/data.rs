//! Data sources: read now if nothing can change the answer, and otherwise during the apply.

use petgraph::Direction::Incoming;

use super::Planner;
use crate::address::Mode;
use crate::diagnostic::Result;
use crate::engine::object;
use crate::engine::program::Node;
use crate::engine::walk::{Report, Site};
use crate::plan::{Action, Change, PlanMode, Reason};
use crate::value::Value;

impl Planner {
    pub(super) async fn data_source(&self, site: &Site, report: &mut Report) -> Result<Value> {
        let destroying = self.options.mode == PlanMode::Destroy;
        if destroying && !self.options.refresh {
            return Ok(site.stored_value(&self.state));
        }
        let (config, client) = (site.config(report)?, site.client()?);
        let reason = match () {
            () if !config.is_wholly_known() => Some(Reason::ReadBecauseConfigUnknown),
            () if self.has_pending_dependency(site) => Some(Reason::ReadBecauseDependencyPending),
            () => None,
        };
        let read_later = |reason, after: &Value| Change {
            reason: Some(reason),
            ..client.change(Action::Read, client.null(), after.clone())
        };
        let placeholder =
            || client.marked_like(&config, &object::propose_read(&client.schema.block, &config.unmarked_deep()));
        if let Some(reason) = reason {
            if self.options.mode != PlanMode::Normal {
                return Ok(site.stored_value(&self.state));
            }
            let after = placeholder();
            report.changes.push(read_later(reason, &after));
            report.objects.push((client.address.clone(), None));
            return site.finish(after, report);
        }
        if !self.accepted.holds(site.node, &config) {
            client.validate(&config, report).await?;
        }
        let value = client.read_data(&config, report).await;
        if site.resource.block.check.is_some() && self.options.mode == PlanMode::Normal {
            let after = value.clone().unwrap_or_else(|_| placeholder());
            report.changes.push(read_later(Reason::ReadBecauseCheckNested, &after));
        }
        site.finish(value?, report)
    }

    pub(super) fn has_pending_dependency(&self, site: &Site) -> bool {
        let program = &self.walk.program;
        let here = &site.address.module;
        self.awaited(site).into_iter().any(|node| {
            let changes = self.changes_of(node);
            // A resource of this same module counts only in this same instance of it.
            let changes = if program.graph[node].module == site.frame.module {
                let start = changes.partition_point(|change| change.address.instance.module < *here);
                &changes[start..changes.partition_point(|change| change.address.instance.module <= *here)]
            } else {
                changes
            };
            program.resource(node).is_some_and(|resource| resource.mode() == Mode::Managed)
                && changes.iter().any(|change| change.action != Action::NoOp)
        })
    }

    /// What the data source refers to directly or names in `depends_on`, its own or an enclosing module's.
    fn awaited(&self, site: &Site) -> Vec<Node> {
        let program = &self.walk.program;
        // A condition may check the effect of anything upstream.
        if site.resource.has_conditions() {
            return program.upstream_resources(site.node).to_vec();
        }
        let modules = program.config.ancestors(site.frame.module);
        let waiters = modules.map(|module| program.modules[module.0].expand).chain([site.node]);
        let named = waiters.flat_map(|waiter| &program.graph[waiter].waits_for);
        let inside = named.flat_map(|node| match program.resource(*node) {
            Some(_) => std::slice::from_ref(node),
            None => &**program.upstream_resources(*node),
        });
        inside.copied().chain(program.graph.neighbors_directed(site.node, Incoming)).collect()
    }
}

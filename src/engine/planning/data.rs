//! Data sources and ephemeral resources: read now if nothing can change the answer, and otherwise during the apply.

use petgraph::Direction::Incoming;

use super::Planner;
use crate::address::Mode;
use crate::diagnostic::Result;
use crate::engine::object;
use crate::engine::program::{Kind, Node};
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
        let reason = if config.is_wholly_known() {
            self.has_pending_dependency(site).then_some(Reason::ReadBecauseDependencyPending)
        } else {
            Some(Reason::ReadBecauseConfigUnknown)
        };
        let read_later = |reason, after: &Value| Change {
            reason: Some(reason),
            ..client.change(Action::Read, client.null(), after.clone())
        };
        let placeholder =
            || client.marked_like(&config, &object::propose_read(&client.schema.block, &config.unmarked_deep()));
        if let Some(reason) = reason {
            if destroying {
                return Ok(site.stored_value(&self.state));
            }
            report.objects.push((client.address.clone(), None));
            if self.options.mode == PlanMode::RefreshOnly {
                return Ok(site.unknown());
            }
            let after = placeholder();
            report.changes.push(read_later(reason, &after));
            return site.finish(after, report);
        }
        if !self.accepted.holds(site.node, &config) {
            client.validate(&config, report).await?;
        }
        let value = client.read_data(&config, report).await;
        if site.resource.block.check.is_some() && self.options.mode == PlanMode::Normal {
            let after = value.clone().unwrap_or_else(|_| placeholder());
            if value.is_err() {
                client.keep_data(&config, &after.unknown_as_null(), report)?;
            }
            report.changes.push(read_later(Reason::ReadBecauseCheckNested, &after));
        }
        site.finish(value?, report)
    }

    pub(super) async fn ephemeral(&self, site: &Site, report: &mut Report) -> Result<Value> {
        if self.options.mode != PlanMode::Normal {
            return site.open_ephemeral(report).await;
        }
        let client = site.client()?;
        report.changes.push(client.change(Action::Open, client.null(), client.null()));
        // It may ask for something that this very plan creates.
        if self.has_pending_dependency(site) {
            site.config(report)?;
            return site.finish(site.unknown(), report);
        }
        site.open_ephemeral(report).await
    }

    fn has_pending_dependency(&self, site: &Site) -> bool {
        let program = &self.walk.program;
        let here = &site.address.module;
        self.awaited(site).into_iter().any(|node| {
            if let Kind::Close = program.graph[node].kind {
                return self.coverage.has_orphans_in(&program.config.node(program.graph[node].module).path);
            }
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

    /// The resources whose changes the data source waits for, and the modules that a `depends_on` names.
    fn awaited(&self, site: &Site) -> Vec<Node> {
        let program = &self.walk.program;
        let own = &program.graph[site.node].waits_for;
        let calls = program.config.ancestors(site.frame.module).map(|module| program.modules[module.0].expand);
        let inherited: Vec<Node> = calls.flat_map(|call| &program.graph[call].waits_for).copied().collect();
        // Its own `depends_on` does not look past a resource. A module's does, and a condition may check anything.
        let looked_past = (own.iter().filter(|&&node| program.resource(node).is_none()))
            .chain(&inherited)
            .chain(site.resource.has_conditions().then_some(&site.node));
        let upstream = looked_past.flat_map(|&node| program.upstream_resources(node).iter());
        let direct = program.graph.neighbors_directed(site.node, Incoming).filter(|&n| program.resource(n).is_some());
        upstream.chain(own).chain(&inherited).copied().chain(direct).collect()
    }
}

//! Finding every mistake that needs neither variables nor state, even in blocks that have no instances.

use std::sync::{Arc, OnceLock};

use super::Engine;
use super::program::{Kind, Node};
use super::walk::{Clock, InstanceVisitor, Phase, Report, Site, Skipped, Turn, Walk};
use crate::diagnostic::{Diagnostics, Result};
use crate::value::{Fields, Type, Value};

/// For each node, the configuration that its provider accepted, so that planning need not ask again about the same.
pub(super) struct Accepted(Vec<OnceLock<Value>>);

impl Accepted {
    pub fn holds(&self, node: Node, config: &Value) -> bool {
        self.0[node.index()].get() == Some(config)
    }
}

impl Engine {
    pub async fn validate(&self) -> Diagnostics {
        self.validate_all().await.1
    }

    pub(super) async fn validate_all(&self) -> (Arc<Accepted>, Diagnostics) {
        let walk = Walk::new(self, Phase::Validate, Fields::new(), Clock::Validating);
        let accepted = Arc::new(Accepted(self.program.graph.node_indices().map(|_| OnceLock::new()).collect()));
        let report = walk.run(&self.program.graph, |node, _| visit(walk.clone(), accepted.clone(), node)).await;
        (accepted, report.diagnostics)
    }
}

async fn visit(walk: Arc<Walk>, accepted: Arc<Accepted>, node: Node) -> Report {
    let kind = &walk.program.graph[node].kind;
    let mut report = match kind {
        Kind::Resource(resource) => {
            let mut report = Report::default();
            walk.visit_instances(node, resource, Skipped::default(), &accepted, &mut report).await.publish();
            report
        }
        Kind::Provider(_) if !walk.program.is_used(node) => Report::default(),
        _ => walk.visit(node).await,
    };
    // What failed reads as unknown, so the walk can go on to find the other mistakes.
    if !matches!(kind, Kind::Provider(_)) {
        report.failure = Default::default();
    }
    report
}

impl InstanceVisitor for Accepted {
    async fn instance(&self, site: &Site, _turn: Turn, report: &mut Report) -> Result<Value> {
        let config = site.config(report)?;
        site.client()?.validate(&config, report).await?;
        let this = site.finish(site.unknown(), report)?;
        for (_, body) in &site.resource.provisioners {
            site.names_after(&this).decode(body)?;
        }
        if config.is_wholly_known() {
            self.0[site.node.index()].get_or_init(|| config);
        }
        Ok(Value::unknown(Type::Dynamic))
    }
}

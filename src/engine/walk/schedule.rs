//! Running the steps of a graph, each as soon as all before it have finished.

use std::collections::BTreeSet;

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::DiGraph;
use tokio::task::JoinSet;

use super::{Failure, Report, Walk};
use crate::address::ModuleInstance;
use crate::engine::program::Node;

/// The module instances that a step leaves out, because something that it needs failed there.
pub type Skipped = BTreeSet<ModuleInstance>;

impl Walk {
    /// Visits `graph`, whose first nodes are the program's. A failure skips what depends on it and nothing else.
    ///
    /// When cancelled it starts no more steps, and still waits for those that are running.
    pub async fn schedule<Step, Visit>(
        &self,
        graph: &DiGraph<Step, ()>,
        visit: impl Fn(Node, Skipped) -> Visit,
    ) -> Report
    where
        Visit: Future<Output = Report> + Send + 'static,
    {
        let mut waiting: Vec<usize> =
            graph.node_indices().map(|n| graph.neighbors_directed(n, Incoming).count()).collect();
        let mut inherited = vec![Failure::None; waiting.len()];
        let mut ready: Vec<Node> = graph.externals(Incoming).collect();
        let mut running = JoinSet::new();
        let mut total = Report::default();
        loop {
            for node in ready.drain(..).take_while(|_| !self.settings.cancel.is_cancelled()) {
                let skipped = match std::mem::take(&mut inherited[node.index()]) {
                    Failure::Everywhere => continue,
                    Failure::In(modules) => modules,
                    Failure::None => Skipped::new(),
                };
                let visit = visit(node, skipped);
                running.spawn(async move { (node, visit.await) });
            }
            let (node, mut report) = match running.join_next().await {
                Some(Ok(finished)) => finished,
                Some(Err(crash)) => {
                    total.crashed(&crash);
                    continue;
                }
                None => break,
            };
            let failure = std::mem::take(&mut report.failure);
            total.merge(report);
            for next in graph.neighbors_directed(node, Outgoing) {
                match &failure {
                    Failure::None => {}
                    Failure::In(_) if self.are_sibling_resources(node, next) => {
                        inherited[next.index()].add(failure.clone())
                    }
                    _ => inherited[next.index()] = Failure::Everywhere,
                }
                waiting[next.index()] -= 1;
                if waiting[next.index()] == 0 {
                    ready.push(next);
                }
            }
        }
        total
    }

    /// Between two resources of one module, a failure stays inside the module instance where it happened.
    fn are_sibling_resources(&self, first: Node, second: Node) -> bool {
        let module = |node| self.program.resource(node).map(|_| self.program.graph[node].module);
        module(first).is_some() && module(first) == module(second)
    }
}

//! Running the steps of a graph, each as soon as all before it have finished.

use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::DiGraph;
use tokio::task::JoinSet;

use super::{Failure, Report, Skipped, Walk};
use crate::address::ConfigResource;
use crate::diagnostic::Diagnostic;
use crate::engine::program::{Declaration, Node};

/// A node of a graph that can be walked.
pub trait Scheduled {
    /// For a step that is no declaration, the block whose objects it works on.
    fn block(&self) -> Option<&ConfigResource> {
        None
    }
}

impl Scheduled for Declaration {}

impl Walk {
    /// Visits `graph`, whose first nodes are the program's. A failure skips what depends on it and nothing else.
    ///
    /// When cancelled it starts no more steps, and still waits for those that are running. The report's messages hold
    /// no secret and no repeats.
    pub async fn run<Step: Scheduled, Visit>(
        &self,
        graph: &DiGraph<Step, ()>,
        visit: impl Fn(Node, Skipped) -> Visit,
    ) -> Report
    where
        Visit: Future<Output = Report> + Send + 'static,
    {
        let mut steps = std::pin::pin!(self.schedule(graph, visit));
        let stop = async {
            self.settings.cancel.cancelled().await;
            if self.applying {
                tokio::time::sleep(self.settings.patience).await;
            }
            self.stop.cancel();
            self.pool.stop().await;
        };
        let mut report = tokio::select! {
            report = &mut steps => report,
            () = stop => steps.await,
        };
        self.close_ephemerals(&mut report).await;
        if self.settings.cancel.is_cancelled() {
            report
                .diagnostics
                .push(Diagnostic::error("The run was interrupted").detail("What had started was finished."));
        }
        report.diagnostics = self.presentable(report.diagnostics);
        report
    }

    async fn schedule<Step: Scheduled, Visit>(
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
                    Failure::In(skipped) => skipped,
                    Failure::None => Skipped::default(),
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
                inherited[next.index()].add(self.passed_on(graph, &failure, node, next));
                waiting[next.index()] -= 1;
                if waiting[next.index()] == 0 {
                    ready.push(next);
                }
            }
        }
        total
    }

    /// What a `failure` of the step `first` means for `next`, which comes straight after it.
    fn passed_on(&self, graph: &DiGraph<impl Scheduled, ()>, failure: &Failure, first: Node, next: Node) -> Failure {
        let Failure::In(skipped) = failure else { return failure.clone() };
        if !skipped.covers_any_key(|key| self.program.may_use(next, first, key)) {
            return Failure::None;
        }
        let block = |node| self.program.resource(node).map(|resource| &resource.address).or(graph[node].block());
        match block(first).zip(block(next)) {
            // The two halves of a replacement, which each instance goes through on its own.
            Some((first, next)) if first == next => failure.clone(),
            Some((first, next)) if first.module == next.module => Failure::In(skipped.widened()),
            _ => Failure::Everywhere,
        }
    }
}

//! Looking at a configuration without planning it: the console, and a picture of the graph.

use std::sync::Arc;

use petgraph::Direction::Incoming;
use rustc_hash::{FxHashMap, FxHashSet};

use super::Engine;
use super::program::{Kind, Node};
use super::walk::{Clock, InstanceVisitor, Phase, Report, Site, Skipped, Turn, Walk};
use crate::config::{ModuleId, ProviderName};
use crate::diagnostic::{Diagnostic, Outcome, Result, Str};
use crate::state::State;
use crate::syntax::Expr;
use crate::value::{Fields, Value};

/// Evaluates expressions in the root module, with resources as the state has them.
pub struct Console(Arc<Walk>);

/// Resources, and which depends on which with no other resource between them.
pub struct Picture {
    pub nodes: Vec<String>,
    /// A dependent and its dependency, as positions in `nodes`.
    pub edges: Vec<(usize, usize)>,
}

impl Console {
    pub fn evaluate(&self, expr: &Expr) -> Result<Value> {
        let root =
            self.0.frames(ModuleId::ROOT).first().ok_or_else(|| Diagnostic::error("The console was interrupted"))?;
        self.0.names(root).evaluate(expr).map_err(|problems| self.0.presentable(problems))
    }

    /// Ends the providers that were started for their functions.
    pub async fn close(self) {
        self.0.pool.close().await;
    }
}

impl Engine {
    /// A declaration that fails to evaluate is reported, and reads as unknown.
    pub async fn console(&self, inputs: Fields, state: &State) -> Outcome<Console> {
        let walk = Walk::new(self, Phase::Observe, inputs, Clock::Console);
        let state = Arc::new(state.clone());
        let visit = |node, _| {
            let (walk, state) = (walk.clone(), state.clone());
            async move { walk.observe(node, &state).await }
        };
        let report = walk.run(&self.program.graph, visit).await;
        Outcome { value: Some(Console(walk)), diagnostics: report.diagnostics }
    }

    pub fn picture(&self) -> Picture {
        let program = &self.program;
        let mut resources: Vec<_> =
            program.resources().map(|(node, resource)| (resource.address.to_string(), node)).collect();
        resources.sort();
        let positions: FxHashMap<Node, usize> =
            resources.iter().enumerate().map(|(at, &(_, node))| (node, at)).collect();
        let mut edges = Vec::new();
        for (dependent, &(_, node)) in resources.iter().enumerate() {
            let mut pending: Vec<Node> = program.graph.neighbors_directed(node, Incoming).collect();
            let mut seen = FxHashSet::default();
            while let Some(next) = pending.pop() {
                match positions.get(&next) {
                    _ if !seen.insert(next) => {}
                    Some(&dependency) => edges.push((dependent, dependency)),
                    None => pending.extend(program.graph.neighbors_directed(next, Incoming)),
                }
            }
        }
        edges.sort();
        Picture { nodes: resources.into_iter().map(|(name, _)| name).collect(), edges }
    }

    /// The required arguments that the root module's providers are not given.
    pub fn missing_provider_arguments(&self) -> Result<Vec<(ProviderName, Str)>> {
        let mut missing = Vec::new();
        for (address, &node) in self.program.providers.iter().filter(|(address, _)| address.module.is_root()) {
            if let (Kind::Provider(provider), true) = (&self.program.graph[node].kind, self.program.is_used(node)) {
                missing
                    .extend(self.program.missing_arguments(provider, &self.pool.schemas(&address.source)?.provider()));
            }
        }
        Ok(missing)
    }
}

impl Walk {
    /// Visits a declaration with no provider asked. What fails reads as unknown, and stops nothing.
    pub(super) async fn observe(self: &Arc<Self>, node: Node, state: &Arc<State>) -> Report {
        let report = match &self.program.graph[node].kind {
            Kind::Resource(resource) => {
                let mut report = Report::default();
                self.visit_instances(node, resource, Skipped::default(), state, &mut report).await.publish();
                report
            }
            Kind::Provider(_) | Kind::Check(_) => Report::default(),
            _ => self.visit(node).await,
        };
        Report { failure: Default::default(), ..report }
    }
}

impl InstanceVisitor for State {
    async fn instance(&self, site: &Site, _turn: Turn, _report: &mut Report) -> Result<Value> {
        Ok(site.stored_value(self))
    }
}

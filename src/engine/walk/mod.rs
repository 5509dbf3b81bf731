//! One pass over the graph, which validating, planning and applying share.
//!
//! Steps run as tasks. They read values that were written once before they started, and return what they found in a
//! `Report`; none of them touches the state.

mod client;
mod conditions;
mod connect;
mod decode;
mod ephemeral;
mod expand;
mod failure;
mod frame;
mod function;
mod instances;
mod messages;
mod recall;
mod report;
mod schedule;
mod scope;
mod site;
mod values;

use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Mutex, OnceLock};

use rustc_hash::FxHashMap;
use tokio::sync::Semaphore;
use tokio_util::sync::CancellationToken;

pub use self::client::Client;
use self::conditions::Rule;
pub use self::connect::Connection;
pub use self::expand::repetition_argument;
pub use self::failure::{Failure, Skipped};
pub use self::frame::{Each, Frame};
pub use self::instances::{InstanceVisitor, Instances, Turn};
pub use self::messages::{as_warnings, locate};
pub use self::report::Report;
pub use self::schedule::Scheduled;
pub use self::scope::Names;
pub use self::site::{OwnBlock, Site};
use super::program::{Kind, Node, Program};
use super::{Engine, Pool, Settings};
use crate::config::ModuleId;
use crate::diagnostic::Diagnostic;
use crate::eval::{Environment, Evaluator};
use crate::value::{Fields, Redactor};

#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// Every block has one instance, and every variable and resource is unknown.
    Validate,
    Plan,
    /// Works from what exists, to refresh, destroy or inspect it. Whatever does not exist is unknown.
    Observe,
    Apply,
}

pub struct Walk {
    pub program: Arc<Program>,
    pub pool: Arc<Pool>,
    pub settings: Arc<Settings>,
    pub phase: Phase,
    pub evaluator: Evaluator,
    /// Fires when work in flight should be cut short.
    pub stop: CancellationToken,
    /// True of a destroy too, whose phase is `Observe`.
    applying: bool,
    inputs: Fields,
    frames: Vec<OnceLock<Vec<Arc<Frame>>>>,
    connections: FxHashMap<Node, OnceLock<connect::Connections>>,
    recallable: OnceLock<recall::Recallable>,
    turns: Arc<Semaphore>,
    instances: AtomicUsize,
    keepers: Mutex<Vec<ephemeral::Keeper>>,
    secrets: Mutex<Redactor>,
}

/// What a walk's functions may do.
#[derive(Clone, Copy)]
pub enum Clock {
    Validating,
    /// `timestamp` and `uuid` are unknown.
    Planning(jiff::Timestamp),
    Applying(jiff::Timestamp),
    Console,
}

impl Walk {
    pub fn new(engine: &Engine, phase: Phase, inputs: Fields, clock: Clock) -> Arc<Self> {
        let (pure_only, plan_timestamp) = match clock {
            Clock::Validating => (true, None),
            Clock::Planning(time) => (true, Some(time)),
            Clock::Applying(time) => (false, Some(time)),
            Clock::Console => (false, None),
        };
        let files = engine.files.clone();
        let console = matches!(clock, Clock::Console);
        let program = engine.program.clone();
        Arc::new(Self {
            pool: engine.pool.clone(),
            settings: engine.settings.clone(),
            phase,
            evaluator: Evaluator::new(Environment { files, pure_only, plan_timestamp, console }),
            stop: CancellationToken::new(),
            applying: matches!(clock, Clock::Applying(_)),
            inputs,
            frames: program.modules.iter().map(|_| OnceLock::new()).collect(),
            connections: program.providers.values().map(|&node| (node, OnceLock::new())).collect(),
            recallable: OnceLock::new(),
            turns: Arc::new(Semaphore::new(engine.settings.parallelism.clamp(1, Semaphore::MAX_PERMITS))),
            instances: AtomicUsize::new(0),
            keepers: Mutex::default(),
            secrets: Mutex::default(),
            program,
        })
    }

    /// Visits a declaration that is the same in every phase: anything but a resource or an import.
    pub async fn visit(&self, node: Node) -> Report {
        let declaration = &self.program.graph[node];
        let mut report = Report::default();
        match &declaration.kind {
            Kind::Expand => self.expand_module(declaration.module, &mut report),
            Kind::Provider(provider) => self.connect(node, provider, false, &mut report).await,
            _ => self.frames(declaration.module).iter().for_each(|frame| self.evaluate(node, frame, &mut report)),
        }
        report
    }

    fn evaluate(&self, node: Node, frame: &Frame, report: &mut Report) {
        let (declaration, names) = (&self.program.graph[node], self.names(frame));
        let keep = |value| frame.set(declaration.slot, value);
        let result = match &declaration.kind {
            Kind::Variable(variable) => self.variable(frame, variable, report).map(keep),
            Kind::Local(local) => names.evaluate(&local.expr).map(keep),
            Kind::Output(output) => self.output(node, frame, output, report).map(keep),
            Kind::Validation(variable) => names.check(node, &variable.validations, Rule::Validation, report),
            Kind::Check(check) => names.check(node, &check.asserts, Rule::Assertion, report),
            _ => Ok(()),
        };
        let inside =
            |problem: Diagnostic| if frame.address.is_root() { problem } else { problem.about(&frame.address) };
        report.require(result.map_err(|problems| problems.map(inside)));
    }

    pub fn frames(&self, module: ModuleId) -> &[Arc<Frame>] {
        self.frames[module.0].get().map_or(&[], Vec::as_slice)
    }
}

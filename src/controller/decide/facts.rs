//! What a decision is made from, and what it holds.

use std::path::PathBuf;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::api::{
    Failure, Health, Marks, Phase, Plan, Purpose, Reason, RoomRequest, Stage, Workspace, WorkspaceStatus,
};
use crate::cluster::Holder;
use crate::controller::slots::Load;

/// Everything under one Workspace's name.
pub struct Observed {
    /// `None` if there is no such Workspace, or it is being deleted and destroys nothing.
    pub subject: Option<Subject>,
    pub plans: Vec<Plan>,
    pub runs: Vec<Run>,
    pub now: Timestamp,
}

pub struct Subject {
    pub workspace: Workspace,
    /// The digest of the inputs that a run would get now.
    pub inputs: Result<String, Obstacle>,
    /// Keeps planning from starting, but leaves an open Plan as it is.
    pub unplannable: Option<Obstacle>,
    /// Likewise, and keeps an apply from starting too.
    pub unrunnable: Option<Obstacle>,
    /// A dependency, or once it is deleted a dependent. It holds the controller's Plans but no one-off.
    pub awaited: Option<Obstacle>,
    /// Set once it is deleted.
    pub remains: Option<Remains>,
    /// `None` if the outputs' Secret was left as it is.
    pub published: Option<Published>,
    /// Of a source that can move, once something is known.
    pub latest: Option<Result<Latest, Obstacle>>,
    /// Changes with every credential.
    pub credentials: Option<String>,
    /// Changes with every Secret of the state. Observed only after a failure that the state may explain.
    pub state_mark: Option<String>,
    pub lock: Option<Holder>,
    /// Whether `--max-runs` allows one more.
    pub may_start: bool,
}

/// What a deleted Workspace has left to destroy.
pub enum Remains {
    Resources,
    EmptyState,
    NoState,
    /// Why the state is not its own.
    Another(String),
}

#[derive(Default)]
pub struct Published {
    pub secret: Option<String>,
    pub trouble: Option<Obstacle>,
}

/// The newest revision.
pub struct Latest {
    /// Tells one sighting from the next, which may be of the same revision.
    pub id: String,
    pub revision: String,
}

impl Subject {
    pub fn latest(&self) -> Option<&Latest> {
        self.latest.as_ref()?.as_ref().ok()
    }

    pub fn obstacle_to(&self, stage: Stage) -> Option<&Obstacle> {
        self.unrunnable.as_ref().or(self.unplannable.as_ref().filter(|_| stage == Stage::Plan))
    }

    pub fn known_applies(&self) -> i64 {
        self.workspace.status.as_ref().and_then(|status| status.apply_attempts).unwrap_or(0)
    }
}

/// Why no run can start.
#[derive(Clone, Debug)]
pub struct Obstacle {
    pub reason: Reason,
    pub message: String,
}

impl Obstacle {
    pub fn health(&self) -> Health {
        match self.reason {
            Reason::Planning
            | Reason::DependencyNotReady
            | Reason::DependentsRemain
            | Reason::SourceNotReady
            | Reason::StateLocked => Health::Reconciling,
            _ => Health::Stalled,
        }
    }
}

/// A Job or process, from when its identity is made until that is taken away.
#[derive(Clone, Debug)]
pub struct Run {
    pub name: String,
    pub record: RunRecord,
    pub progress: Progress,
}

impl Run {
    pub fn is_alive(&self) -> bool {
        matches!(self.progress, Progress::Alive { .. })
    }
}

/// All that is needed to look after a run once its Plan and Workspace are gone. A stored format.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RunRecord {
    pub plan: String,
    pub plan_uid: String,
    pub stem: String,
    pub stage: Stage,
    pub terraform_workspace: String,
    pub secret_suffix: String,
    pub input_parts: usize,
    /// What has been granted.
    pub room: RoomRequest,
    /// The folder of a process's ticket. The next controller may have another home.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tickets: Option<PathBuf>,
    /// It takes no lock, and may write nothing but its report.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub preview: bool,
    /// What it may do with the record of what was last applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub last_applied: Option<Use>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Use {
    Read,
    Write,
}

impl RunRecord {
    pub fn is_for(&self, plan: &Plan) -> bool {
        plan.metadata.uid.as_ref() == Some(&self.plan_uid)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    /// There is no Job or process.
    Unstarted,
    /// `delay` says what keeps its container from starting.
    Alive {
        delay: Option<String>,
    },
    Ended {
        cause: String,
    },
}

#[derive(Debug, Default)]
pub struct Decision {
    /// In order. None is done after one has failed.
    pub actions: Vec<Action>,
    /// True once the actions are done.
    pub status: Option<WorkspaceStatus>,
    /// The run that counts against `--max-runs` once the actions are done.
    pub busy: Option<Load>,
    /// When time alone changes the decision.
    pub recheck: Option<Duration>,
    /// Likewise, since a drift check is then due.
    pub next_check: Option<Duration>,
}

/// Every write to a Plan is on the condition that it is still as it was observed.
#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Create {
        purpose: Purpose,
        sequence: u64,
        retries: u32,
        /// The keys of the rounds that were applied before it.
        rounds: Vec<String>,
    },
    /// Gives a Plan its label and owner.
    Adopt {
        plan: String,
    },
    /// Says why a pending Plan has not started.
    Note {
        plan: String,
        message: String,
    },
    Approve {
        plan: String,
    },
    Mark {
        plan: String,
        marks: Marks,
    },
    Launch {
        plan: String,
        stage: Stage,
        prior_applies: i64,
        marks: Marks,
    },
    Close {
        plan: String,
        phase: Phase,
        failure: Option<Failure>,
        message: String,
    },
    Delete {
        plan: String,
    },
    /// Makes the Secrets that a run asked for.
    Widen {
        run: String,
        room: RoomRequest,
    },
    /// Takes over a dead run's lock, and lets go of it.
    FreeLock {
        terraform_workspace: String,
        secret_suffix: String,
    },
    Stop {
        run: String,
    },
    /// Takes the finalizer off a deleted Workspace.
    LetGo {
        why: String,
    },
    /// Takes away the identity and inputs of a run that is over.
    Release {
        run: String,
    },
}

//! A plan as plain data: everything that a reviewer reads and an apply needs.

mod cause;
mod change;
mod check;
mod digest;
mod memory;
mod options;
mod protection;
mod rounds;
mod saved;
mod schemas;
mod summary;

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

pub use self::cause::{Cause, Origin};
pub use self::change::{Action, Change, Importing, OutputChange, Reason};
pub use self::check::{CheckKind, CheckResult, CheckStatus, CheckedObject};
pub use self::memory::{Memory, ProviderConfig};
pub use self::options::{Options, PlanMode};
pub use self::protection::{Blocked, Protection};
pub use self::rounds::{Deferred, Held, Wait};
pub use self::schemas::Schemas;
pub use self::summary::Summary;
use crate::address::{InstanceAddress, ObjectAddress, ProviderSource};
use crate::config::Snapshot;
use crate::diagnostic::{Path, Str};
use crate::state::{InDoubt, State};
use crate::value::{Redactor, Value};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan {
    pub options: Options,
    /// What `plantimestamp()` returns.
    pub timestamp: jiff::Timestamp,
    /// The value of `terraform.workspace`.
    pub workspace: String,
    /// The stored state that this was planned from. It applies to no other.
    pub base: StateVersion,
    /// Root variables as given, or their defaults, with their marks. Never an ephemeral one.
    pub variables: BTreeMap<Str, Value>,
    /// In address order, no-ops included. A data source is here only when its read waits for the apply.
    pub changes: Vec<Change>,
    /// What waits for a later round, in order. No change is planned for it.
    #[serde(default)]
    pub deferred: Vec<Deferred>,
    /// The protected objects that it would destroy. With any, it cannot be applied.
    #[serde(default)]
    pub blocked: Vec<Blocked>,
    /// What the refresh found changed or gone, and what moved.
    pub drift: Vec<Change>,
    pub outputs: BTreeMap<Str, OutputChange>,
    /// The attributes that the changes were computed from. Drift elsewhere has no bearing on them.
    pub relevant_attributes: Vec<(InstanceAddress, Path)>,
    pub checks: Vec<CheckResult>,
    /// The stored state after moves, imports and the refresh, with the data sources that were read.
    #[serde(with = "saved::state_json")]
    pub prior_state: State,
    /// Whether the refresh changed what state records of the order between objects.
    #[serde(default)]
    pub reorders: bool,
    /// Changes that were in flight when an earlier run died.
    pub in_doubt: Vec<InDoubt>,
    /// What the notes beside the state should say once it is applied. `None` leaves them as they are.
    #[serde(default)]
    pub memory: Option<Memory>,
    /// With lasting protection, what was protected when it was planned. It applies only while that holds.
    #[serde(default)]
    pub base_protected: Option<BTreeSet<InstanceAddress>>,
    /// The provider configurations that it needs and the configuration no longer has.
    #[serde(default)]
    pub recalled: Vec<ProviderConfig>,
    pub schemas: Schemas,
    pub providers: BTreeMap<ProviderSource, ProviderBinary>,
    pub configuration: Snapshot,
    /// The working folder after planning, for an apply on another machine. Empty on the command line.
    pub files: BTreeMap<String, File>,
    /// The paths that functions opened, looked for or listed, as the module wrote them.
    #[serde(default)]
    pub files_read: BTreeSet<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct StateVersion {
    /// Empty when there was no state.
    pub lineage: String,
    pub serial: u64,
}

impl From<&State> for StateVersion {
    fn from(state: &State) -> Self {
        Self { lineage: state.lineage.clone(), serial: state.serial }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ProviderBinary {
    pub version: String,
    pub hash: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum File {
    Regular { content: bytes::Bytes, mode: u32 },
    Link { target: String },
    Folder,
}

impl File {
    pub fn size(&self) -> u64 {
        if let Self::Regular { content, .. } = self { content.len() as u64 } else { 0 }
    }
}

impl Plan {
    /// Whether there is anything to approve.
    pub fn has_changes(&self) -> bool {
        self.changes.iter().any(Change::is_visible)
            || self.outputs.values().any(|output| output.action != Action::NoOp)
            || !self.in_doubt.is_empty()
            || (self.options.mode == PlanMode::RefreshOnly
                && self.drift.iter().any(|drift| drift.action != Action::NoOp))
    }

    pub fn change(&self, address: &ObjectAddress) -> Option<&Change> {
        self.changes.binary_search_by(|change| change.address.cmp(address)).ok().map(|position| &self.changes[position])
    }

    /// Knows every sensitive value in the plan, to hide the copies that providers make of them.
    pub fn redactor(&self) -> Redactor {
        let objects = self.changes.iter().chain(&self.drift).flat_map(|change| [&change.before, &change.after]);
        let mut redactor = Redactor::default();
        objects
            .chain(self.variables.values())
            .chain(self.recalled.iter().map(|config| &config.value))
            .for_each(|value| redactor.add(value));
        redactor
    }
}

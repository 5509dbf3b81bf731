//! What a plan does to one object or output.

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::Cause;
use crate::address::{InstanceAddress, Key, ObjectAddress, ProviderAddress};
use crate::diagnostic::Path;
use crate::value::Value;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Action {
    NoOp,
    Create,
    Read,
    Update,
    Delete,
    DeleteThenCreate,
    CreateThenDelete,
    /// Drop the object from state and leave it standing.
    Forget,
    ForgetThenCreate,
    /// An ephemeral resource, which the apply opens again if it needs it.
    Open,
}

impl Action {
    pub fn is_replace(self) -> bool {
        matches!(self, Self::DeleteThenCreate | Self::CreateThenDelete | Self::ForgetThenCreate)
    }

    /// Whether the object leaves the state with none in its place.
    pub fn is_removal(self) -> bool {
        matches!(self, Self::Delete | Self::Forget)
    }

    /// Whether a provider is asked to create or update the object.
    pub fn writes(self) -> bool {
        self == Self::Update || self.creates()
    }

    pub fn creates(self) -> bool {
        self == Self::Create || self.is_replace()
    }

    pub fn deletes(self) -> bool {
        matches!(self, Self::Delete | Self::DeleteThenCreate | Self::CreateThenDelete)
    }

    pub fn forgets(self) -> bool {
        matches!(self, Self::Forget | Self::ForgetThenCreate)
    }
}

/// Why an action was chosen. Serialises as the `action_reason` of the public plan format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Reason {
    ReplaceBecauseTainted,
    ReplaceBecauseCannotUpdate,
    ReplaceByRequest,
    ReplaceByTriggers,
    DeleteBecauseNoResourceConfig,
    DeleteBecauseWrongRepetition,
    DeleteBecauseCountIndex,
    DeleteBecauseEachKey,
    DeleteBecauseEnabledFalse,
    DeleteBecauseNoModule,
    DeleteBecauseNoMoveTarget,
    ReadBecauseConfigUnknown,
    ReadBecauseDependencyPending,
    ReadBecauseCheckNested,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Change {
    pub address: ObjectAddress,
    /// Where the object was stored, if it moved.
    pub previous_address: Option<InstanceAddress>,
    pub provider: ProviderAddress,
    /// Which instance of a provider block with `for_each`.
    pub provider_key: Option<Key>,
    pub action: Action,
    pub reason: Option<Reason>,
    /// Both carry every sensitive mark, the schema's included. Null where there is no object.
    pub before: Value,
    pub after: Value,
    /// The attributes that force a replacement.
    pub replace_paths: Vec<Path>,
    /// The provider's own notes on the planned change.
    pub private: Bytes,
    pub importing: Option<Importing>,
    /// Why it is planned: one for each argument that changes, or one for the whole.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub causes: Vec<Cause>,
}

impl Change {
    /// Whether a reviewer needs to see it.
    pub fn is_visible(&self) -> bool {
        let routine =
            matches!(self.action, Action::NoOp | Action::Open) || self.reason == Some(Reason::ReadBecauseCheckNested);
        !routine || self.previous_address.is_some() || self.importing.is_some()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Importing {
    pub id: Option<String>,
    pub identity: Option<Value>,
    /// The resource has no block yet. `Change::before` is what to write one from.
    pub generate_config: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct OutputChange {
    /// `NoOp`, `Create`, `Update` or `Delete`.
    pub action: Action,
    /// Both are marked as a whole if the output is sensitive, or was.
    pub before: Value,
    pub after: Value,
    /// Whether the output is sensitive from now on.
    pub sensitive: bool,
}

//! What can go wrong with stored objects, and how it is worded.

use std::fmt::Display;

use super::client::status_code;
use super::head::{NOTES, OPEN_JOURNAL};
use super::parts::MAX_PARTS;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::state::ReadError;

pub(super) type Attempt<T> = Result<T, Fault>;

/// Each `object` reads like `Secret team-a/tfstate-default-network`.
#[derive(Debug)]
pub(super) enum Fault {
    Call {
        verb: &'static str,
        object: String,
        cause: Box<kube::Error>,
    },
    /// Something else wrote the object since it was read.
    Moved {
        object: String,
    },
    Damaged {
        object: String,
        cause: String,
    },
    NewerFormat {
        object: String,
        version: u32,
    },
    NotOpaque {
        object: String,
    },
    NoRoom {
        object: String,
    },
    TooLarge {
        object: String,
    },
    LockLost {
        object: String,
    },
    /// Damage that has its own wording.
    Unreadable(Diagnostics),
    Other(Diagnostics),
}

impl Fault {
    pub fn damaged(object: impl Display, cause: impl Display) -> Self {
        Self::Damaged { object: object.to_string(), cause: cause.to_string() }
    }

    pub fn is_damage(&self) -> bool {
        matches!(self, Self::Damaged { .. } | Self::NewerFormat { .. } | Self::NotOpaque { .. } | Self::Unreadable(_))
    }

    /// Whether the same write may succeed later. A token that has been revoked stays so.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Call { .. } | Self::NoRoom { .. }) && !self.has_code(401)
    }

    pub fn is_forbidden(&self) -> bool {
        self.has_code(403)
    }

    fn has_code(&self, code: u16) -> bool {
        matches!(self, Self::Call { cause, .. } if status_code(cause) == Some(code))
    }
}

impl From<Diagnostics> for Fault {
    fn from(diagnostics: Diagnostics) -> Self {
        Self::Other(diagnostics)
    }
}

impl From<Diagnostic> for Fault {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Other(diagnostic.into())
    }
}

impl From<Fault> for ReadError {
    fn from(fault: Fault) -> Self {
        if fault.is_damage() { Self::Damaged(fault.into()) } else { Self::Failed(fault.into()) }
    }
}

impl From<Fault> for Diagnostics {
    fn from(fault: Fault) -> Self {
        match fault {
            Fault::Other(diagnostics) | Fault::Unreadable(diagnostics) => return diagnostics,
            Fault::Call { verb, object, cause } => {
                let error = Diagnostic::error(format!("Cannot {verb} {object}"));
                match *cause {
                    kube::Error::Api(status) => error.detail(status.message),
                    other => error.detail(other).hint("Check that the API server can be reached."),
                }
            }
            Fault::Moved { object } => Diagnostic::error(format!("{object} was changed by another writer"))
                .detail("It is no longer as this run read it, so the run did not write to it.")
                .hint("Plan again once the other run has ended."),
            Fault::Damaged { object, cause } => Diagnostic::error(format!("{object} is damaged"))
                .detail(cause)
                .hint("Restore it from a backup. loam does not take damaged data for empty."),
            Fault::NewerFormat { object, version } => {
                Diagnostic::error(format!("{object} was written by a newer loam"))
                    .detail(format!("Its format has version {version}, which this release does not know."))
                    .hint("Upgrade loam.")
            }
            Fault::NotOpaque { object } => Diagnostic::error(format!("{object} is not of type Opaque"))
                .detail("loam needs this name, but the Secret that has it serves another purpose.")
                .hint("Rename that Secret, or choose another secret suffix."),
            Fault::NoRoom { object } => Diagnostic::error(format!("No room for {object}"))
                .detail("The run asked for more Secrets, and they did not appear in time.")
                .hint("Check that the controller is running, and the namespace's quota of Secrets."),
            Fault::TooLarge { object } => Diagnostic::error(format!("{object} is too large"))
                .detail(format!("It would need more than {MAX_PARTS} further Secrets of 1 MB."))
                .hint("Split the module."),
            Fault::LockLost { object } => Diagnostic::error("The state lock was lost")
                .detail(format!("{object} was taken over or unlocked by force, so this run may write no more."))
                .hint("Plan again. What this run recorded is kept."),
        }
        .into()
    }
}

pub(super) fn unless_damaged<T>(attempt: Attempt<T>) -> Attempt<Option<T>> {
    match attempt {
        Err(fault) if fault.is_damage() => Ok(None),
        other => other.map(Some),
    }
}

pub(super) fn unreadable(object: impl Display, errors: Diagnostics) -> Fault {
    Fault::Unreadable(errors.map(|error| error.about(&object)))
}

pub(super) fn not_read() -> Fault {
    Diagnostic::error("The state must be read before it is written").into()
}

pub(super) fn nothing_to_copy(head: impl Display) -> Fault {
    Diagnostic::error("There is no state to copy").detail(format!("{head} holds none.")).into()
}

pub(super) fn in_the_way(head: impl Display) -> Fault {
    let error = Diagnostic::error(format!("{head} already holds a state"));
    error.hint("Back it up and delete it first, if the copy is to replace it.").into()
}

pub(super) fn in_use(head: &str, holder: impl Display) -> Fault {
    let error = Diagnostic::error(format!("The state {head} is locked by {holder}"));
    error.hint("Try again once that run has ended.").into()
}

pub(super) fn newer_remains(journal: impl Display, annex: impl Display) -> Fault {
    Diagnostic::error("What is left of the state there has changes that the copy lacks")
        .detail(format!("The copy would replace {journal} and {annex}, which hold them."))
        .hint("Bring that state back with `state history` and `state restore`. Or back the two up, and delete them.")
        .into()
}

pub(super) fn past_read_limit(object: impl Display, limit: usize) -> Fault {
    Diagnostic::error(format!("{object} unpacks to {} MiB or more, which only a run reads", limit >> 20)).into()
}

pub(super) fn not_locked(lease: impl Display) -> Fault {
    Diagnostic::error("The state is not locked").detail(format!("{lease} has no holder.")).into()
}

pub(super) fn other_lock(lease: impl Display, held: &str, given: &str) -> Fault {
    Diagnostic::error("The lock has another ID")
        .detail(format!("{lease} is held as {held:?}, not {given:?}."))
        .hint("Make sure that its holder has ended, then give that ID.")
        .into()
}

pub(super) fn state_replaced(head: impl Display, journal: impl Display, expected: &str, found: &str) -> Fault {
    let found = if found.is_empty() { "no state".to_owned() } else { format!("one of lineage {found}") };
    let error = Diagnostic::error("The state has vanished or was replaced")
        .detail(format!("{head} last held resources in a state of lineage {expected}, and now holds {found}."))
        .hint(format!("Restore it from its history or a backup. If this was meant, delete {journal}."));
    Fault::Unreadable(error.into())
}

pub(super) fn journal_lost(head: impl Display, journal: impl Display) -> Fault {
    let error = Diagnostic::error("The journal of an unfinished apply is gone")
        .detail(format!("{journal} held changes that the state lacks, and has been deleted or replaced."))
        .hint(format!(
            "Restore it. Or remove the annotation {OPEN_JOURNAL} from {head}, and import what that apply created."
        ));
    Fault::Unreadable(error.into())
}

pub(super) fn notes_lost(head: impl Display, annex: impl Display) -> Fault {
    let error = Diagnostic::error("The notes beside the state are gone")
        .detail(format!("{annex} held them, and has been deleted or emptied."))
        .hint(format!("Restore it. To go on without them, remove the annotation {NOTES} from {head}."));
    Fault::Unreadable(error.into())
}

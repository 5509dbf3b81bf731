//! Where a state is kept.

use async_trait::async_trait;

use super::{InDoubt, LockError, LockInfo, Record, State, Stored};
use crate::diagnostic::Result;

/// An apply calls `read`; `commit` if a journal was pending or no state exists; `journal` with a `Begin` and then
/// with each change; and `commit`.
#[async_trait]
pub trait Store: Send + Sync {
    /// Makes one attempt.
    async fn lock(&self, info: &LockInfo) -> std::result::Result<(), LockError>;

    async fn unlock(&self) -> Result<()>;

    /// Releases another holder's lock.
    async fn force_unlock(&self, id: &str) -> Result<()>;

    /// The snapshot with the journal replayed. Damage is an error, never an empty state.
    async fn read(&self) -> Result<Stored>;

    /// Appends all of the records or none, durably. Called by one task at a time.
    async fn journal(&self, records: &[Record]) -> Result<()>;

    /// Writes the state as given, unless another writer has since `read`, and clears the journal.
    async fn commit(&self, state: &State, in_doubt: &[InDoubt]) -> Result<()>;
}

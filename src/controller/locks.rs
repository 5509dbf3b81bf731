//! Freeing the lock of a run that has died. The next run would take it over, but none may be due for a long time.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};

use tokio::sync::Semaphore;

use super::context::{Scope, locked};
use super::decide::is_a_runs;
use crate::cluster::{KubernetesStore, StateName};
use crate::diagnostic::Result;
use crate::state::{LockError, LockInfo, Store};

/// Of JSON, for the controller's memory. A larger state's journal is left to the next run, which need not wait.
const LARGEST_FOLDED: usize = 32 << 20;
/// A lost node leaves many locks at once.
static FOLDS: Semaphore = Semaphore::const_new(2);

/// The locks that are being watched for signs of life, by namespace and name.
pub type Freeing = Arc<Mutex<BTreeSet<(String, String)>>>;

/// Returns at once. A holder counts as dead only after its whole term of silence, as it does for a run.
pub fn free(scope: Scope<'_>, state: StateName) {
    let (freeing, lock) = (scope.context.freeing.clone(), (scope.key.namespace.clone(), state.lease()));
    if !locked(&freeing).insert(lock.clone()) {
        return;
    }
    let store = scope.store(&state).with_labels(scope.labels()).with_read_limit(LARGEST_FOLDED);
    tokio::spawn(async move {
        if let Err(errors) = take_and_release(&store).await {
            tracing::warn!(namespace = lock.0, lease = lock.1, "a dead run's lock was not freed: {errors}");
        }
        locked(&freeing).remove(&lock);
    });
}

async fn take_and_release(store: &KubernetesStore) -> Result<()> {
    let Some(dead) = store.holder().await?.filter(is_a_runs) else { return Ok(()) };
    // It stays that run's lock, so the next controller frees it if this one dies.
    match store.lock(&LockInfo { info: dead.info.info, ..LockInfo::new("free-dead-lock") }).await {
        Ok(()) => {
            let _turn = FOLDS.acquire().await;
            store.unlock().await
        }
        Err(LockError::Held(_)) => Ok(()),
        Err(LockError::Failed(errors)) => Err(errors),
    }
}

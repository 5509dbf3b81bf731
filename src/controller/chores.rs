//! Work that is done a namespace at a time, beside the reconciles of Workspaces.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Mutex;
use std::time::Duration;

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::Notify;
use tokio::time::{Instant, sleep, sleep_until};

use super::context::locked;

const AT_ONCE: usize = 4;
/// The least time between two turns of a namespace.
const REST: Duration = Duration::from_millis(500);

#[derive(Default)]
pub struct Chores {
    due: Mutex<BTreeMap<String, Instant>>,
    added: Notify,
}

impl Chores {
    pub fn add(&self, namespace: &str) {
        self.add_after(namespace, Duration::ZERO);
    }

    /// Or sooner, if it is due already.
    pub fn add_after(&self, namespace: &str, wait: Duration) {
        let at = Instant::now() + wait;
        locked(&self.due).entry(namespace.into()).and_modify(|due| *due = at.min(*due)).or_insert(at);
        self.added.notify_one();
    }

    /// Never ends. `work` says when it is due again, and `rest` how long a turn of that length is followed by none.
    pub async fn serve<F: Future<Output = Option<Duration>>>(
        &self,
        rest: impl Fn(Duration) -> Duration,
        work: impl Fn(String) -> F,
    ) {
        let (mut working, mut resting, mut taken) = (FuturesUnordered::new(), FuturesUnordered::new(), BTreeSet::new());
        loop {
            let free = || {
                locked(&self.due)
                    .iter()
                    .filter(|(it, _)| !taken.contains(*it))
                    .min_by_key(|(_, at)| **at)
                    .map(|(it, at)| (it.clone(), *at))
            };
            let next = free().filter(|_| working.len() < AT_ONCE);
            let turn = async {
                let (namespace, at) = next?;
                sleep_until(at).await;
                Some(namespace)
            };
            tokio::select! {
                () = self.added.notified() => {}
                Some(namespace) = turn => {
                    locked(&self.due).remove(&namespace);
                    taken.insert(namespace.clone());
                    let (done, started) = (work(namespace.clone()), Instant::now());
                    working.push(async move { (namespace, done.await, started.elapsed()) });
                }
                Some((namespace, again, took)) = working.next() => {
                    again.into_iter().for_each(|after| self.add_after(&namespace, after));
                    let rest = rest(took).max(REST);
                    resting.push(async move { sleep(rest).await; namespace });
                }
                Some(namespace) = resting.next() => drop(taken.remove(&namespace)),
            }
        }
    }
}

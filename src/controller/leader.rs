//! Leader election on a Lease. Every write is conditional, and no two machines' clocks are compared.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;
use std::time::Duration;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use tokio::time::{Instant, sleep, timeout, timeout_at};

use super::error::{Result, call};

/// Others take over once they have seen no renewal for this long.
const TERM: Duration = Duration::from_secs(15);
/// A leader that cannot renew stops this long after its last renewal began, well within the term.
const STEP_DOWN: Duration = Duration::from_secs(10);
const RENEW_EVERY: Duration = Duration::from_secs(2);
const LOOK_EVERY: Duration = Duration::from_millis(500);

pub struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    /// The version last seen, and since when.
    seen: Option<(Option<String>, Instant)>,
}

impl Election {
    pub fn new(leases: Api<Lease>, name: String) -> Self {
        let host = rustix::system::uname().nodename().to_string_lossy().into_owned();
        Self { leases, name, identity: format!("{host}_{}", uuid::Uuid::new_v4()), seen: None }
    }

    /// Waits to become the leader, and returns when that began.
    pub async fn win(&mut self) -> Instant {
        loop {
            let began = Instant::now();
            match self.try_lead().await {
                Ok(true) => return began,
                Ok(false) => sleep(LOOK_EVERY).await,
                Err(error) => {
                    tracing::warn!("{error}");
                    sleep(RENEW_EVERY).await;
                }
            }
        }
    }

    /// Renews, and returns once it is no longer safe to act.
    pub async fn hold(&mut self, mut renewed: Instant) {
        loop {
            let renew = async {
                sleep(RENEW_EVERY).await;
                (Instant::now(), self.try_lead().await)
            };
            match before(renewed + STEP_DOWN, renew).await {
                Some((began, Ok(true))) => renewed = began,
                Some((_, Err(error))) => tracing::warn!("{error}"),
                Some((_, Ok(false))) | None => return,
            }
        }
    }

    /// Lets another replica lead at once.
    pub async fn resign(&self) {
        let release = async {
            let mut lease = self.leases.get(&self.name).await?;
            if lease.spec.get_or_insert_default().holder_identity.take().as_ref() == Some(&self.identity) {
                self.leases.replace(&self.name, &PostParams::default(), &lease).await?;
            }
            kube::Result::<()>::Ok(())
        };
        if !matches!(timeout(RENEW_EVERY, release).await, Ok(Ok(()))) {
            tracing::warn!("the leader's Lease is left to expire");
        }
    }

    async fn try_lead(&mut self) -> Result<bool> {
        let mut lease = call("read the leader's Lease", self.leases.get_opt(&self.name)).await?.unwrap_or_default();
        let version = lease.resource_version();
        let since = self.seen.take().filter(|(seen, _)| *seen == version).map_or_else(Instant::now, |(_, since)| since);
        self.seen = Some((version.clone(), since));
        lease.metadata.name = Some(self.name.clone());
        let spec = lease.spec.get_or_insert_default();
        if spec.holder_identity.as_ref().is_some_and(|holder| *holder != self.identity) && since.elapsed() < TERM {
            return Ok(false);
        }
        spec.holder_identity = Some(self.identity.clone());
        spec.lease_duration_seconds = TERM.as_secs().try_into().ok();
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        let params = PostParams::default();
        let written = match version {
            Some(_) => call("take the leader's Lease", self.leases.replace(&self.name, &params, &lease)).await,
            None => call("create the leader's Lease", self.leases.create(&params, &lease)).await,
        };
        match written {
            Err(error) if error.is_race() => Ok(false),
            other => other.map(|_| true),
        }
    }
}

/// Reads the clock at every poll, since in a process that was frozen other work can wake before an overdue timer.
async fn before<T>(limit: Instant, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(timeout_at(limit, work));
    poll_fn(
        |task| if Instant::now() < limit { work.as_mut().poll(task).map(|done| done.ok()) } else { Poll::Ready(None) },
    )
    .await
}

#[cfg(test)]
mod tests {
    use futures::FutureExt;

    use super::*;

    #[tokio::test]
    async fn a_leader_that_was_frozen_as_it_won_steps_down_before_anything_else_runs() {
        let client = crate::cluster::client(kube::Config::new("http://127.0.0.1:1".parse().unwrap())).unwrap();
        let mut election = Election::new(Api::namespaced(client, "a"), "leader".into());
        assert_eq!(election.hold(Instant::now()).now_or_never(), None);
        assert_eq!(election.hold(Instant::now() - STEP_DOWN).now_or_never(), Some(()));
    }
}

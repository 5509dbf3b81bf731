//! Leader election on a Lease. Every write is conditional, and no two machines' clocks are compared.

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
            sleep(RENEW_EVERY).await;
            let (began, limit) = (Instant::now(), renewed + STEP_DOWN);
            if began >= limit {
                return;
            }
            match timeout_at(limit, self.try_lead()).await {
                Ok(Ok(true)) => renewed = began,
                Ok(Err(error)) => tracing::warn!("{error}"),
                Ok(Ok(false)) | Err(_) => return,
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

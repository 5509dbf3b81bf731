//! A run's hold on its Plan. Each write is conditional, and is made only while the Plan is in this run's phase.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use futures::StreamExt;
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::api::{Phase, Plan, PlanStatus, RoomRequest, Stage, Ticket};
use crate::cluster::{Room, deadline, status_code};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

/// For a new Role to take effect.
const FIRST_PATIENCE: Duration = Duration::from_secs(30);
/// For an API server to come back.
const PATIENCE: Duration = Duration::from_secs(300);
/// A watch costs the API server more than a short plan that nobody wants any more.
const UNWATCHED: Duration = Duration::from_secs(1);

pub struct Tracker {
    /// As it was when the run started.
    pub plan: Plan,
    plans: Api<Plan>,
    stage: Stage,
    claimed: AtomicBool,
    /// As last read or written. A write is tried on this first, and fails if the Plan has changed since.
    known: Mutex<Option<Plan>>,
}

impl Tracker {
    /// Fails unless the Plan is waiting for this run.
    pub async fn open(client: &Client, ticket: &Ticket) -> Result<Self> {
        let plans = Api::<Plan>::namespaced(client.clone(), &ticket.namespace);
        let mut patience = Patience::new(FIRST_PATIENCE);
        let plan = loop {
            match deadline(plans.get(&ticket.plan)).await {
                Ok(plan) => break plan,
                Err(error) => patience.wait(error).await?,
            }
        };
        let known = Mutex::new(Some(plan.clone()));
        let tracker = Self { plan, plans, stage: ticket.stage, claimed: AtomicBool::new(false), known };
        if tracker.plan.uid().as_ref() != Some(&ticket.plan_uid) || !tracker.is_ours(&tracker.plan) {
            let detail = format!("Plan {} is {}.", ticket.plan, tracker.plan.phase());
            return Err(Diagnostic::error("This run is no longer wanted").detail(detail).into());
        }
        Ok(tracker)
    }

    fn is_ours(&self, plan: &Plan) -> bool {
        plan.uid() == self.plan.uid()
            && match self.stage {
                Stage::Plan => plan.phase() == Phase::Planning,
                Stage::Apply if self.claimed.load(Ordering::SeqCst) => plan.phase() == Phase::Applying,
                Stage::Apply => plan.phase() == Phase::AwaitingApproval && plan.spec.approved == Some(true),
            }
    }

    /// Takes the Plan for applying, which only one run ever can.
    pub async fn claim(&self, digest: &str) -> Result<bool> {
        let as_checked = |plan: &Plan| {
            !plan.spec.cancel && plan.status.as_ref().is_some_and(|status| status.digest.as_deref() == Some(digest))
        };
        let applying = |status: &mut PlanStatus| status.enter(Phase::Applying, "Applying.", Timestamp::now());
        let claimed = self.write(as_checked, applying).await?;
        self.claimed.store(claimed, Ordering::SeqCst);
        Ok(claimed)
    }

    /// Whether the Plan was still this run's to write.
    pub async fn update(&self, edit: impl Fn(&mut PlanStatus)) -> Result<bool> {
        self.write(|_| true, edit).await
    }

    async fn write(&self, allowed: impl Fn(&Plan) -> bool, edit: impl Fn(&mut PlanStatus)) -> Result<bool> {
        let (name, mut patience) = (self.plan.name_any(), Patience::new(PATIENCE));
        // Writes that got no answer, and so may have gone through.
        let mut unanswered = Vec::new();
        let mut known = self.known.lock().await.take().filter(|plan| self.is_ours(plan) && allowed(plan));
        loop {
            let found = match known.take() {
                None => deadline(self.plans.get_opt(&name)).await,
                known => Ok(known),
            };
            let mut plan = match found {
                Ok(Some(plan)) => plan,
                Ok(None) => return Ok(false),
                Err(error) => {
                    patience.wait(error).await?;
                    continue;
                }
            };
            if unanswered.contains(&serde_json::json!(plan.status)) {
                return Ok(true);
            }
            if !self.is_ours(&plan) || !allowed(&plan) {
                return Ok(false);
            }
            edit(plan.status.get_or_insert_default());
            match deadline(self.plans.replace_status(&name, &PostParams::default(), &plan)).await {
                Ok(written) => {
                    *self.known.lock().await = Some(written);
                    return Ok(true);
                }
                // It was deleted, which the next read finds.
                Err(kube::Error::Api(status)) if status.code == 404 => {}
                Err(error) => {
                    unanswered.push(serde_json::json!(plan.status));
                    patience.wait(error).await?;
                }
            }
        }
    }

    /// Ends once the Plan is cancelled or closed. Deleting it ends no apply that has started.
    pub async fn called_off(&self) {
        if self.stage == Stage::Plan {
            tokio::time::sleep(UNWATCHED).await;
        }
        let versions = watcher::watch_object(self.plans.clone(), &self.plan.name_any()).default_backoff();
        let mut versions = std::pin::pin!(versions);
        while let Some(version) = versions.next().await {
            match version.map(|plan| plan.filter(|plan| plan.uid() == self.plan.uid())) {
                Ok(Some(plan)) if plan.spec.cancel || plan.phase().is_final() => return,
                Ok(None) if !self.claimed.load(Ordering::SeqCst) => return,
                Ok(_) => {}
                Err(error) => tracing::debug!(%error, "the watch of the Plan failed"),
            }
        }
        std::future::pending().await
    }

    /// Asks for more Secrets through one field of `status.room`.
    pub fn room(self: &Arc<Self>, field: fn(&mut RoomRequest) -> &mut i32) -> Arc<dyn Room> {
        Arc::new(Asker { tracker: self.clone(), field })
    }
}

struct Asker {
    tracker: Arc<Tracker>,
    field: fn(&mut RoomRequest) -> &mut i32,
}

#[async_trait]
impl Room for Asker {
    async fn request(&self, parts: usize) -> Result<()> {
        let raise = |status: &mut PlanStatus| {
            let asked = (self.field)(status.room.get_or_insert_default());
            *asked = parts.try_into().unwrap_or(i32::MAX).max(*asked);
        };
        let gone = || Diagnostic::error("Cannot ask for more Secrets, since the Plan was closed or deleted").into();
        self.tracker.update(raise).await?.ok_or_else(gone)
    }
}

struct Patience {
    until: Instant,
    pause: Duration,
}

impl Patience {
    fn new(limit: Duration) -> Self {
        Self { until: Instant::now() + limit, pause: Duration::from_millis(10) }
    }

    /// Pauses before another try, or gives up with `error`.
    async fn wait(&mut self, error: kube::Error) -> Result<()> {
        let hopeless = matches!(status_code(&error), Some(400 | 404 | 413 | 422));
        if hopeless || Instant::now() >= self.until {
            return Err(Diagnostics::from(Diagnostic::error("Cannot read or update the Plan").detail(error)));
        }
        tokio::time::sleep(self.pause).await;
        self.pause = (self.pause * 2).min(Duration::from_secs(2));
        Ok(())
    }
}

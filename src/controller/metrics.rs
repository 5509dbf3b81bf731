//! Prometheus metrics. No label holds a name that a user chose, so their number is bounded.

use std::collections::BTreeMap;
use std::sync::Mutex;
use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Registry, Unit};

use super::context::{Key, locked};
use crate::api::Stage;

type By<M> = Family<[(&'static str, String); 1], M>;

pub struct Metrics {
    registry: Registry,
    leader: Gauge,
    reconciles: By<Counter>,
    reconcile_time: Histogram,
    runs_started: By<Counter>,
    runs: By<Gauge>,
    workspaces: By<Gauge>,
    reasons: Mutex<BTreeMap<Key, String>>,
}

impl Metrics {
    pub fn new() -> Self {
        let mut all = Self {
            registry: Registry::with_prefix("loam"),
            leader: Gauge::default(),
            reconciles: By::default(),
            reconcile_time: Histogram::new(exponential_buckets(0.005, 2.0, 12)),
            runs_started: By::default(),
            runs: By::default(),
            workspaces: By::default(),
            reasons: Mutex::default(),
        };
        let registry = &mut all.registry;
        registry.register("leader", "Whether this replica is the leader", all.leader.clone());
        registry.register("reconciles", "Reconciles, by result", all.reconciles.clone());
        registry.register_with_unit(
            "reconcile_duration",
            "How long one takes",
            Unit::Seconds,
            all.reconcile_time.clone(),
        );
        registry.register("runs_started", "Runs started, by stage", all.runs_started.clone());
        registry.register("runs", "Runs that are active, and queued behind --max-runs", all.runs.clone());
        registry.register("workspaces", "Workspaces, by the reason of their Ready condition", all.workspaces.clone());
        all
    }

    pub fn set_leader(&self, leads: bool) {
        self.leader.set(leads.into());
        locked(&self.reasons).clear();
        self.workspaces.clear();
        self.set_runs((0, 0));
    }

    pub fn count_reconcile(&self, result: &str, took: Duration) {
        self.reconciles.get_or_create(&[("result", result.into())]).inc();
        self.reconcile_time.observe(took.as_secs_f64());
    }

    pub fn count_run(&self, stage: Stage) {
        self.runs_started.get_or_create(&[("stage", stage.to_string())]).inc();
    }

    pub fn set_runs(&self, (active, queued): (usize, usize)) {
        for (state, count) in [("active", active), ("queued", queued)] {
            self.runs.get_or_create(&[("state", state.into())]).set(count.try_into().unwrap_or(i64::MAX));
        }
    }

    /// `None` for a Workspace that is gone.
    pub fn set_reason(&self, key: &Key, reason: Option<String>) {
        let mut reasons = locked(&self.reasons);
        if let Some(old) = reasons.remove(key) {
            self.workspaces.get_or_create(&[("reason", old)]).dec();
        }
        if let Some(new) = reason {
            self.workspaces.get_or_create(&[("reason", new.clone())]).inc();
            reasons.insert(key.clone(), new);
        }
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map(|()| text).unwrap_or_default()
    }
}

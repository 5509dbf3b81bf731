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
use crate::api::{Stage, WorkspaceStatus};

type By<M> = Family<[(&'static str, String); 1], M>;

pub struct Metrics {
    registry: Registry,
    leader: Gauge,
    reconciles: By<Counter>,
    reconcile_time: Histogram,
    runs_started: By<Counter>,
    runs: By<Gauge>,
    workspaces: By<Gauge>,
    conditions: By<Gauge>,
    policy_missing: Gauge,
    /// What each Workspace is counted under: its reason, and its conditions.
    counted: Mutex<BTreeMap<Key, (String, Vec<&'static str>)>>,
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
            conditions: By::default(),
            policy_missing: Gauge::default(),
            counted: Mutex::default(),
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
        registry.register(
            "runs",
            "Runs that are active, stuck before their start, or queued behind --max-runs",
            all.runs.clone(),
        );
        registry.register("workspaces", "Workspaces, by the reason of their Ready condition", all.workspaces.clone());
        registry.register("workspace_conditions", "Workspaces for which a condition holds", all.conditions.clone());
        registry.register("approval_policy_missing", "Whether it was when last asked", all.policy_missing.clone());
        all
    }

    pub fn set_leader(&self, leads: bool) {
        self.leader.set(leads.into());
        locked(&self.counted).clear();
        self.workspaces.clear();
        self.conditions.clear();
        self.set_runs((0, 0, 0));
        self.set_policy_missing(false);
    }

    pub fn set_policy_missing(&self, missing: bool) {
        self.policy_missing.set(missing.into());
    }

    pub fn count_reconcile(&self, result: &str, took: Duration) {
        self.reconciles.get_or_create(&[("result", result.into())]).inc();
        self.reconcile_time.observe(took.as_secs_f64());
    }

    pub fn count_run(&self, stage: Stage, is_check: bool) {
        let stage = if is_check && stage == Stage::Plan { "check".into() } else { stage.to_string() };
        self.runs_started.get_or_create(&[("stage", stage)]).inc();
    }

    pub fn set_runs(&self, (running, stuck, queued): (usize, usize, usize)) {
        for (state, count) in [("active", running - stuck), ("stuck", stuck), ("queued", queued)] {
            self.runs.get_or_create(&[("state", state.into())]).set(count.try_into().unwrap_or(i64::MAX));
        }
    }

    /// `None` for a Workspace that is gone, or is another shard's.
    pub fn set_status(&self, key: &Key, status: Option<&WorkspaceStatus>) {
        let new = status.and_then(|status| {
            let holding = ["Stalled", "Drifted"].into_iter().filter(|kind| status.holds(kind));
            Some((status.ready()?.reason.clone(), holding.collect::<Vec<_>>()))
        });
        let mut counted = locked(&self.counted);
        for (entry, step) in [(counted.remove(key).as_ref(), -1), (new.as_ref(), 1)] {
            let Some((reason, conditions)) = entry else { continue };
            self.workspaces.get_or_create(&[("reason", reason.clone())]).inc_by(step);
            for kind in conditions {
                self.conditions.get_or_create(&[("type", (*kind).into())]).inc_by(step);
            }
        }
        counted.extend(new.map(|new| (key.clone(), new)));
    }

    pub fn text(&self) -> String {
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry).map_or_default(|()| text)
    }
}

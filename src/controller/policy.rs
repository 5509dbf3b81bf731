//! Whether the chart's admission policy is in force. Asking for it by name would not show that it is bound to a
//! namespace, so a Plan that it must refuse is offered in a dry run.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use kube::api::PostParams;
use kube::{Api, ResourceExt};

use super::context::{Context, locked};
use super::error::call;
use crate::api::{Plan, PlanSpec};

/// The policy refuses a Plan with this annotation, and names it.
const PROBE: &str = "loam.dev/policy-probe";
const ANSWER_HOLDS: Duration = Duration::from_mins(1);
/// Helm makes the policy after the controller, and it takes effect a moment later.
const TRIES_AT_START: usize = 5;

pub const MISSING: &str = "The admission policy for approvals is not in force, so whoever may patch a Plan may approve \
    it. Install the chart with approvalPolicy: true.";

/// By namespace: when it was last asked, and the answer.
pub type Answers = BTreeMap<String, (Instant, bool)>;

pub async fn is_missing(context: &Context, namespace: &str) -> bool {
    let known = locked(&context.policy).get(namespace).copied();
    if let Some((_, missing)) = known.filter(|(at, _)| at.elapsed() < ANSWER_HOLDS) {
        return missing;
    }
    let missing = probe(context, namespace).await;
    let mut answers = locked(&context.policy);
    answers.retain(|_, (at, _)| at.elapsed() < ANSWER_HOLDS);
    answers.insert(namespace.into(), (Instant::now(), missing));
    missing
}

pub async fn check_at_start(context: &Context) {
    for _ in 0..TRIES_AT_START {
        if !probe(context, context.settings.home()).await {
            return;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    tracing::warn!("{MISSING}");
}

async fn probe(context: &Context, namespace: &str) -> bool {
    let mut plan = Plan::new("loam-policy-probe", PlanSpec::of("loam-policy-probe"));
    plan.annotations_mut().insert(PROBE.into(), "true".into());
    let (api, dry_run) =
        (Api::namespaced(context.client.clone(), namespace), PostParams { dry_run: true, field_manager: None });
    let missing = match call("probe the admission policy", api.create(&dry_run, &plan)).await {
        Ok(_) => true,
        Err(error) if error.to_string().contains(PROBE) => false,
        Err(error) => {
            tracing::debug!("{error}");
            return false;
        }
    };
    context.metrics.set_policy_missing(missing);
    missing
}

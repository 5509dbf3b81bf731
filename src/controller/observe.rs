//! Reading what a decision is made from. All of it comes from the API server, so none of it is behind our own writes.

use std::collections::BTreeSet;

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;

use super::agenda::Version;
use super::context::{Scope, locked};
use super::decide::{Observed, Obstacle, Subject, may_be_the_states_fault, recent_revisions};
use super::dependencies::Upstream;
use super::error::{Result, call};
use super::inputs::{self, Checked, Resolved};
use super::references::{Kind, Reference};
use super::{adopt, claim, deletion, flux, listing, outputs, plans, runs, source};
use crate::api::{Plan, Reason, Workspace, names};
use crate::cluster::{Holder, StateName};

/// `None` also for one that is being deleted, unless it is held for a destroy.
pub async fn workspace(scope: Scope<'_>) -> Result<Option<Workspace>> {
    let found = call("read the Workspace", scope.api::<Workspace>().get_opt(&scope.key.name)).await?;
    Ok(found.filter(Workspace::is_served))
}

/// The Plans and runs that go by the Workspace's name.
pub async fn children(scope: Scope<'_>) -> Result<Observed> {
    // Runs come first: one that is seen to have ended has then made its last write to its Plan.
    let runs = runs::observe(scope).await?;
    let plans = plans::read(scope, runs.iter().map(|run| run.record.plan.clone())).await?;
    Ok(Observed { subject: None, plans, runs, now: Timestamp::now() })
}

/// Whether the Workspace names a Plan that another controller has made just now, and that is not on the roll yet.
pub async fn lags_behind(scope: Scope<'_>, workspace: &Workspace, plans: &[Plan]) -> Result<bool> {
    let current = workspace.status.as_ref().and_then(|status| status.current_plan.as_ref());
    let Some(name) = current.filter(|name| plans.iter().all(|plan| plan.name_any() != **name)) else {
        return Ok(false);
    };
    Ok(plans::get(scope, name).await?.is_some())
}

/// The Workspace with its lock and its inputs.
pub async fn subject(scope: Scope<'_>, workspace: Workspace, plans: &[Plan]) -> Result<(Subject, Option<Resolved>)> {
    let (state, is_deleted) = (claim::state_of(&workspace), workspace.is_being_deleted());
    // Otherwise every record of an apply would wake the Workspace.
    let awaits_repair = may_be_the_states_fault(plans);
    locked(&scope.context.references).set(scope.key, references(&workspace, state.as_ref().ok(), awaits_repair));
    let upstream = Upstream::read(scope, &workspace).await?;
    let (resolved, lock, state_mark) = match &state {
        Ok(state) => {
            let mark = async { if awaits_repair { state_mark(scope, state).await.map(Some) } else { Ok(None) } };
            futures::try_join!(resolve(scope, &workspace, state, &upstream), holder(scope, state), mark)?
        }
        Err(error) => {
            (Err(inputs::invalid(format!("{error} Make the Workspace anew with spec.state.secretSuffix."))), None, None)
        }
    };
    let inputs = resolved.as_ref().map(|resolved| resolved.inputs.digest.clone()).map_err(Obstacle::clone);
    let (remains, awaited) = match is_deleted {
        true => deletion::observe(scope, &workspace, inputs.as_ref().err()).await.map(|(it, wait)| (Some(it), wait))?,
        false => (None, upstream.awaited(&workspace)),
    };
    let published = match state.ok().filter(|_| inputs.is_ok() && !is_deleted) {
        Some(state) => Some(outputs::publish(scope, &workspace, &state).await?),
        None => None,
    };
    let (resolved, planned) = (resolved.ok(), recent_revisions(&workspace, plans));
    let subject = Subject {
        latest: source::latest(scope, &workspace.spec.source, resolved.as_ref().filter(|_| !is_deleted), &planned),
        credentials: resolved.as_ref().map(|it| it.credentials.clone()),
        unplannable: resolved.as_ref().and_then(|it| it.unplannable.clone()),
        unrunnable: resolved.as_ref().and_then(|it| it.unrunnable.clone()),
        awaited,
        remains,
        published,
        state_mark,
        workspace,
        inputs,
        lock,
        may_start: true,
    };
    Ok((subject, resolved))
}

fn references(workspace: &Workspace, state: Option<&StateName>, awaits_repair: bool) -> BTreeSet<Reference> {
    let mut references = inputs::references(workspace);
    references.extend(workspace.spec.source.flux.iter().map(|it| (Kind::Flux(it.kind), it.name.clone())));
    if let Some(state) = state {
        references.extend([(Kind::Secret, state.secret()), (Kind::Secret, claim::name(state))]);
        references.insert((Kind::Lease, state.lease()));
        references.extend(awaits_repair.then(|| (Kind::State, state.secret())));
    }
    references
}

async fn resolve(
    scope: Scope<'_>,
    workspace: &Workspace,
    state: &StateName,
    upstream: &Upstream,
) -> Result<Checked<Resolved>> {
    if workspace.finalizers().iter().any(|finalizer| finalizer == "foregroundDeletion") {
        // It would take each new claim and Plan too.
        let message = "Waiting for the garbage collector to delete what the Workspace owns.".into();
        return Ok(Err(Obstacle { reason: Reason::Planning, message }));
    }
    let artifact = async {
        let Some(source) = &workspace.spec.source.flux else { return Ok(None) };
        flux::artifact(scope, source).await.map(Some)
    };
    let own_state = async {
        let key = claim::take(scope, workspace, state).await?;
        // One that is being deleted must not take over a state in order to destroy it.
        let may_adopt = key.is_ok() && !workspace.is_being_deleted();
        let adopted = if may_adopt { adopt::adopt(scope, workspace, state).await? } else { Ok(()) };
        Ok((key, adopted.and(require_state(scope, workspace, state).await?)))
    };
    let (objects, passed) =
        (inputs::fetch(scope, inputs::references(workspace)), outputs::passed(scope, workspace, upstream));
    let (artifact, (key, present), objects, passed) = futures::try_join!(artifact, own_state, objects, passed)?;
    let usable = scope.context.backend.check(&workspace.spec.runner);
    Ok(key.and_then(|key| inputs::resolve(workspace, &present.and(usable).and(objects)?, &passed, artifact, key)))
}

async fn state_mark(scope: Scope<'_>, state: &StateName) -> Result<String> {
    let versions = listing::versions_of(scope, state).await?;
    Ok(names::derived("state", &format!("{versions:?}")))
}

async fn holder(scope: Scope<'_>, state: &StateName) -> Result<Option<Holder>> {
    let lease = call("read the state's lock", scope.api::<Lease>().get_opt(&state.lease())).await?;
    Ok(lease.as_ref().inspect(|lease| scope.saw(Version::of(*lease))).and_then(Holder::of))
}

/// A run checks this again under the lock, and checks the lineage too.
async fn require_state(scope: Scope<'_>, workspace: &Workspace, state: &StateName) -> Result<Checked<()>> {
    let name = state.secret();
    let message = if workspace.required_lineage().is_some() {
        format!(
            "The state in Secret {name} has vanished, and it held resources. Restore it from a backup, or from the \
             operator's copy with `loam restore`. To start from nothing, delete the Secret {} and the Workspace, and \
             make the Workspace anew.",
            state.journal()
        )
    } else if let Some(old) = &workspace.spec.state.adopt_from {
        format!("Waiting for a state of Workspace {old} to take over, since spec.state.adoptFrom is set.")
    } else if workspace.spec.state.must_exist {
        format!("Waiting for a state in Secret {name}, since spec.state.mustExist is set.")
    } else {
        return Ok(Ok(()));
    };
    let present = claim::has_state(&scope.api(), state).await?;
    Ok(if present { Ok(()) } else { Err(Obstacle { reason: Reason::StateMissing, message }) })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use axum::http::StatusCode;
    use axum::routing::get;
    use axum::{Json, Router};
    use serde_json::{Value, from_value, json};

    use super::*;
    use crate::controller::context::Key;
    use crate::controller::metrics::Metrics;
    use crate::controller::{Runner, Settings, context};

    /// For the Workspace `app`, with an API server in memory that has `stored` as the Plan `p`.
    async fn lags(current: Option<&str>, observed: &[&Value], stored: Option<&Value>) -> bool {
        let reply = match stored {
            Some(plan) => (StatusCode::OK, Json(plan.clone())),
            None => (StatusCode::NOT_FOUND, Json(json!({"status": "Failure", "reason": "NotFound", "code": 404}))),
        };
        let server = Router::new().route("/apis/loam.dev/v1alpha1/namespaces/team/plans/p", get(reply));
        let settings = Settings {
            cluster: kube::Config::new(Default::default()),
            runner: Runner::Job(Box::default()),
            plugin_dirs: Vec::new(),
            downloads: Default::default(),
            limits: Default::default(),
            runner_env: Vec::new(),
            keep_states_in: None,
            max_runs: 1,
            namespace: None,
            selector: None,
            metrics_address: None,
        };
        let (context, _) = context(&kube::Client::new(server, "team"), &settings, &Arc::new(Metrics::new())).unwrap();
        let scope = Scope { context: &context, key: &Key { namespace: "team".into(), name: "app".into() } };
        let workspace = json!({"metadata": {}, "spec": {"source": {}}, "status": {"currentPlan": current}});
        let plans: Vec<Plan> = from_value(json!(observed)).unwrap();
        lags_behind(scope, &from_value(workspace).unwrap(), &plans).await.unwrap()
    }

    #[tokio::test]
    async fn a_current_plan_is_waited_for_only_if_it_exists_and_was_not_observed() {
        let plan = |metadata: Value, workspace: &str| json!({"metadata": metadata, "spec": {"workspace": workspace}});
        let (current, older) = (plan(json!({"name": "p"}), "app"), plan(json!({"name": "older"}), "app"));
        let deleted = plan(json!({"name": "p", "deletionTimestamp": "2030-01-01T00:00:00Z"}), "app");
        let anothers = plan(json!({"name": "p"}), "other");
        assert!(lags(Some("p"), &[], Some(&current)).await);
        assert!(lags(Some("p"), &[&older], Some(&current)).await);
        assert!(!lags(Some("p"), &[&older, &current], Some(&current)).await);
        assert!(!lags(None, &[], Some(&current)).await);
        // None of these would ever be observed, so the wait would not end.
        for stored in [None, Some(&deleted), Some(&anothers)] {
            assert!(!lags(Some("p"), &[], stored).await, "{stored:?}");
        }
    }
}

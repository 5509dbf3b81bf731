//! `replan`, `suspend` and `resume`.

use std::str::FromStr;

use k8s_openapi::jiff::Timestamp;
use kube::ResourceExt;
use kube::api::ObjectMeta;
use serde_json::json;

use super::args::Replan;
use super::cluster::Cluster;
use super::fleet::is_among;
use super::text::Paint;
use super::{diff, follow};
use crate::address::{InstanceAddress, Target};
use crate::api::{Phase, Plan, PlanMode, PlanSpec, Preview, Workspace, names};
use crate::cli::terminal::println;
use crate::cluster::deadline;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

pub async fn replan(cluster: &Cluster, args: &Replan, paint: Paint) -> Result<()> {
    let workspace = cluster.workspace(&args.of.name).await?;
    let whole = PlanSpec::of(workspace.name_any());
    let spec = PlanSpec {
        mode: match (args.destroy, args.refresh_only) {
            (true, _) => PlanMode::Destroy,
            (_, true) => PlanMode::RefreshOnly,
            _ => PlanMode::Normal,
        },
        targets: checked::<Target>(&args.target)?,
        excludes: checked::<Target>(&args.exclude)?,
        replace: checked::<InstanceAddress>(&args.replace)?,
        upgrade: args.upgrade,
        unprotect: checked::<Target>(&args.unprotect)?,
        preview: args.preview.clone().map(|reference| Preview { reference }),
        ..whole.clone()
    };
    // A suspended Workspace makes no Plan of its own.
    let plan = if spec != whole || workspace.is_suspended() {
        one_off(cluster, spec).await?
    } else {
        let request = json!({"metadata": {"annotations": {names::REQUESTED_AT: Timestamp::now().to_string()}}});
        let asked = edit(cluster, &workspace, request, "will be planned again").await?;
        if !args.wait {
            return Ok(());
        }
        next_plan(cluster, &asked).await?
    };
    if args.wait { show_once_planned(cluster, &plan, paint).await } else { Ok(()) }
}

fn checked<T: FromStr<Err = Diagnostics>>(addresses: &[String]) -> Result<Vec<String>> {
    addresses.iter().map(|address| address.parse::<T>().map(|_| address.clone())).collect()
}

async fn one_off(cluster: &Cluster, spec: PlanSpec) -> Result<Plan> {
    let metadata = ObjectMeta { generate_name: Some(format!("{}-", spec.workspace)), ..ObjectMeta::default() };
    let (plans, plan) = (cluster.api::<Plan>(), Plan { metadata, spec, status: None });
    let created = deadline(plans.create(&Default::default(), &plan)).await;
    let plan = created.map_err(|error| cluster.explain::<Plan>("create", error))?;
    println(format_args!("plan.loam.dev/{} created", plan.name_any()));
    Ok(plan)
}

/// Fails if the controller has seen the request and cannot act on it.
async fn next_plan(cluster: &Cluster, asked: &Workspace) -> Result<Plan> {
    let current = |workspace: &Workspace| workspace.status.as_ref()?.current_plan.clone();
    let obstacle = |workspace: &Workspace| {
        let stalled = workspace.status.as_ref()?.holding("Stalled")?;
        (!is_among(&stalled.reason, &follow::OF_A_PLAN)).then(|| stalled.message.clone())
    };
    let moved_on = |workspace: &Workspace| {
        let handled = workspace.status.as_ref().and_then(|status| status.last_handled_reconcile_at.as_ref());
        // Between two Plans there is no current one.
        let has_another = current(workspace).is_some() && current(workspace) != current(asked);
        handled == workspace.requests().max() && (has_another || obstacle(workspace).is_some())
    };
    let wait = follow::until(cluster, asked, moved_on);
    let workspace = follow::telling_why(cluster, &asked.name_any(), false, wait).await?;
    match obstacle(&workspace) {
        Some(why) => Err(Diagnostic::error(format!("Workspace {} cannot plan", asked.name_any())).detail(why).into()),
        None => cluster.require(&current(&workspace).unwrap_or_default()).await,
    }
}

async fn show_once_planned(cluster: &Cluster, plan: &Plan, paint: Paint) -> Result<()> {
    let plan = follow::plan(cluster, plan, |plan| !plan.phase().is_unplanned()).await?;
    let has_diff = plan.status.as_ref().is_some_and(|status| status.diff.is_some());
    if has_diff {
        diff::show(cluster, &plan, paint).await?;
    }
    if has_diff && plan.phase() != Phase::Failed { Ok(()) } else { Err(follow::ended_badly(&plan).into()) }
}

/// By the annotation, since GitOps would put the field back.
pub async fn suspend(cluster: &Cluster, name: &str) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {names::SUSPEND: "true"}}});
    edit(cluster, &cluster.workspace(name).await?, patch, "suspended").await.map(drop)
}

pub async fn resume(cluster: &Cluster, name: &str) -> Result<()> {
    let patch = json!({"metadata": {"annotations": {names::SUSPEND: null}}, "spec": {"suspend": false}});
    edit(cluster, &cluster.workspace(name).await?, patch, "resumed").await.map(drop)
}

async fn edit(cluster: &Cluster, workspace: &Workspace, patch: serde_json::Value, done: &str) -> Result<Workspace> {
    let name = workspace.name_any();
    let edited = cluster.patch(&name, patch).await.map_err(|error| cluster.explain::<Workspace>("patch", error))?;
    println(format_args!("workspace.loam.dev/{name} {done}"));
    Ok(edited)
}

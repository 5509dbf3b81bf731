//! `approve`, `reject` and `cancel`.

use kube::ResourceExt;
use serde_json::json;
use tokio_util::sync::CancellationToken;

use super::args::Approve;
use super::cluster::Cluster;
use super::text::Paint;
use super::{diff, follow};
use crate::api::{Phase, Plan};
use crate::cli::prompt;
use crate::cli::terminal::{print, println};
use crate::diagnostic::{Diagnostic, Result};

/// How often to start over when the controller writes the Plan between two calls.
const RACES: usize = 10;

/// What a person saw. A later Plan of the same name has another.
pub fn identity(plan: &Plan) -> String {
    format!("{}/{}", plan.uid().unwrap_or_default(), digest(plan).unwrap_or_default())
}

fn digest(plan: &Plan) -> Option<&str> {
    plan.status.as_ref()?.digest.as_deref()
}

pub async fn approve(cluster: &Cluster, args: &Approve, paint: Paint) -> Result<()> {
    let plan = follow::planned(cluster, &args.of.name, args.wait).await?;
    let name = plan.name_any();
    check_awaits_answer(&plan)?;
    if args.digest.as_deref().is_some_and(|wanted| digest(&plan) != Some(wanted)) {
        let error = Diagnostic::error(format!("Plan {name} has another digest than --digest gives"));
        return Err(error.hint("Review it with `kubectl loam diff`.").into());
    }
    print(diff::summary(cluster, &plan, paint).await?);
    if args.yes {
        println("");
    } else if !prompt::confirm(format_args!("Approve Plan {name}?"), &CancellationToken::new()).await? {
        return Err(Diagnostic::error("Nothing was approved").hint("Answer yes, or pass --yes.").into());
    }
    send(cluster, &name, &identity(&plan), true).await?;
    println(format_args!("plan.loam.dev/{name} approved"));
    if args.wait { follow::apply(cluster, &plan, paint).await } else { Ok(()) }
}

pub async fn reject(cluster: &Cluster, name: &str) -> Result<()> {
    let plan = cluster.plan(name).await?;
    send(cluster, &plan.name_any(), &identity(&plan), false).await?;
    println(format_args!("plan.loam.dev/{} rejected", plan.name_any()));
    Ok(())
}

pub async fn cancel(cluster: &Cluster, name: &str) -> Result<()> {
    let plan = cluster.plan(name).await?;
    let name = plan.name_any();
    if plan.phase().is_final() {
        return Err(Diagnostic::error(format!("Plan {name} is {}, so there is nothing to cancel", plan.phase())).into());
    }
    let patch = json!({"metadata": {"uid": plan.uid()}, "spec": {"cancel": true}});
    cluster.patch::<Plan>(&name, patch).await.map_err(|error| cluster.explain::<Plan>("patch", error))?;
    println(format_args!("plan.loam.dev/{name} told to stop"));
    Ok(())
}

/// Answers in the user's name, if the Plan is still the one that was `shown`.
pub async fn send(cluster: &Cluster, name: &str, shown: &str, approved: bool) -> Result<()> {
    let (user, mut races) = (cluster.user().await?, 0);
    loop {
        let plan: Plan = cluster.require(name).await?;
        if identity(&plan) != shown {
            let error = Diagnostic::error(format!("Plan {name} is no longer the one that was shown"));
            return Err(error.hint("Review it again.").into());
        }
        check_awaits_answer(&plan)?;
        let metadata = json!({"resourceVersion": plan.resource_version()});
        let patch = json!({"metadata": metadata, "spec": {"approved": approved, "approvedBy": user}});
        match cluster.patch::<Plan>(name, patch).await {
            Err(kube::Error::Api(status)) if status.code == 409 && races < RACES => races += 1,
            written => return written.map(drop).map_err(|error| cluster.explain::<Plan>("patch", error)),
        }
    }
}

fn check_awaits_answer(plan: &Plan) -> Result<()> {
    let state = match (plan.phase(), plan.spec.approved) {
        _ if plan.awaits_answer() => return Ok(()),
        (Phase::AwaitingApproval, Some(true)) => "approved already".into(),
        (Phase::AwaitingApproval, Some(false)) => "rejected already".into(),
        (Phase::AwaitingApproval, None) => "cancelled".into(),
        (phase, _) => phase.to_string(),
    };
    let error = Diagnostic::error(format!("Plan {} does not await approval: it is {state}", plan.name_any()));
    Err(error.detail(plan.message()).into())
}

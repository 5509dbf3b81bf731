//! Waiting on a watch, and an apply's progress as lines.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use futures::{FutureExt, StreamExt};
use kube::ResourceExt;
use kube::runtime::{WatchStreamExt, watcher};

use super::cluster::{Cluster, Kind, Subject};
use super::fleet::{UNSEEN, is_among};
use super::text::{self, Paint, Tone};
use crate::api::review::{Operation, Progress, Step};
use crate::api::{Phase, Plan, Reason, Workspace};
use crate::cli::terminal::{eprint, println};
use crate::cluster::status_code;
use crate::diagnostic::{Diagnostic, Result};

/// A controller that is well has seen a new Workspace by then.
const FIRST_SIGHT: Duration = Duration::from_secs(3);

/// The first version of `object` that `is_done` accepts. It outlasts an API server's restart.
pub async fn until<K: Kind>(cluster: &Cluster, object: &K, mut is_done: impl FnMut(&K) -> bool) -> Result<K> {
    let mut versions = pin!(watcher::watch_object(cluster.api::<K>(), &object.name_any()).default_backoff());
    while let Some(version) = versions.next().await {
        let (verb, error) = match version.map(|found| found.filter(|found| found.uid() == object.uid())) {
            Ok(Some(version)) if is_done(&version) => return Ok(version),
            Ok(None) => break,
            Err(watcher::Error::InitialListFailed(error)) => ("list", error),
            Err(watcher::Error::WatchStartFailed(error)) => ("watch", error),
            Ok(Some(_)) | Err(_) => continue,
        };
        let refused = matches!(status_code(&error), Some(401 | 403 | 404));
        let errors = cluster.explain::<K>(verb, error);
        if refused {
            return Err(errors);
        }
        eprint(format_args!("Still waiting. {}\n", text::line(&errors.to_string())));
    }
    Err(Diagnostic::error(format!("{} {} was deleted", K::kind(&()), object.name_any())).into())
}

/// The reasons of a Workspace that only say how its current Plan stands.
pub const OF_A_PLAN: [Reason; 9] = [
    Reason::UpToDate,
    Reason::Planning,
    Reason::AwaitingApproval,
    Reason::Applying,
    Reason::PlanFailed,
    Reason::ApplyFailed,
    Reason::NoProgress,
    Reason::Rejected,
    Reason::Cancelled,
];

/// Runs `wait`, and says meanwhile what holds the Workspace up.
pub async fn telling_why<T>(cluster: &Cluster, workspace: &str, one_off: bool, wait: impl Future<Output = T>) -> T {
    const NOT_FOR_ONE_OFFS: [Reason; 4] =
        [Reason::Suspended, Reason::DependentsRemain, Reason::DependencyNotReady, Reason::DependencyCycle];
    let delay = |workspace: &Workspace| match workspace.status.as_ref().and_then(|status| status.ready()) {
        None => Some(UNSEEN.into()),
        Some(ready) if is_among(&ready.reason, &OF_A_PLAN) => None,
        Some(ready) if one_off && is_among(&ready.reason, &NOT_FOR_ONE_OFFS) => None,
        Some(ready) => Some(text::line(&format!("{}: {}", ready.reason, ready.message))),
    };
    let mut last = None;
    let tell = |workspace: &Workspace| {
        let before = std::mem::replace(&mut last, delay(workspace));
        if let Some(why) = last.as_ref().filter(|_| last != before) {
            eprint(format_args!("The Workspace is held up. {why}\n"));
        }
        false
    };
    // The wait goes on for someone who may not watch Workspaces.
    let watch = async {
        let workspace: Workspace = cluster.require(workspace).await?;
        if workspace.status.as_ref().and_then(|status| status.ready()).is_none() {
            tokio::time::sleep(FIRST_SIGHT).await;
        }
        until(cluster, &workspace, tell).await
    };
    tokio::select! {
        done = wait => done,
        never = watch.then(|_| std::future::pending()) => never,
    }
}

/// The first version of a Plan that `is_done` accepts.
pub async fn plan(cluster: &Cluster, plan: &Plan, is_done: impl FnMut(&Plan) -> bool) -> Result<Plan> {
    telling_why(cluster, &plan.spec.workspace, plan.sequence().is_none(), until(cluster, plan, is_done)).await
}

/// The Plan that `name` stands for. With `wait`, once the controller has caught up with an edit and has planned it.
pub async fn planned(cluster: &Cluster, name: &str, wait: bool) -> Result<Plan> {
    if !wait {
        return cluster.plan(name).await;
    }
    if let Subject::Workspace(workspace) = cluster.subject(name).await? {
        let name = workspace.name_any();
        let has_one_off = cluster.plans_of(&name).await?.iter().any(|it| it.sequence().is_none() && it.awaits_answer());
        let has_planned = |workspace: &Workspace| {
            let status = workspace.present_status();
            let is_applying = status.and_then(|it| it.ready()).is_some_and(|ready| Reason::Applying.is_of(ready));
            status.is_some_and(|status| has_one_off || is_applying || !status.holds("Reconciling"))
        };
        if !has_planned(&workspace) {
            telling_why(cluster, &name, false, until(cluster, &*workspace, has_planned)).await?;
        }
    }
    let found = cluster.plan(name).await?;
    if found.phase().is_unplanned() { plan(cluster, &found, |it| !it.phase().is_unplanned()).await } else { Ok(found) }
}

/// Fails unless the Plan ends as applied.
pub async fn apply(cluster: &Cluster, plan: &Plan, paint: Paint) -> Result<()> {
    let (mut told, mut applying) = (Told::default(), false);
    let report = |plan: &Plan| {
        if plan.phase() == Phase::Applying && !std::mem::replace(&mut applying, true) {
            println("Applying.");
        }
        let progress = plan.status.iter().flat_map(|status| &status.progress);
        progress.flat_map(|progress| told.news(progress, paint)).for_each(println);
        plan.phase().is_final()
    };
    let plan = self::plan(cluster, plan, report).await?;
    if plan.phase() != Phase::Applied {
        return Err(ended_badly(&plan).into());
    }
    let message = text::plain(plan.message());
    println(paint.safe(Tone::Good, &message));
    Ok(())
}

pub fn ended_badly(plan: &Plan) -> Diagnostic {
    Diagnostic::error(format!("Plan {} ended as {}", plan.name_any(), plan.phase())).detail(plan.message())
}

pub fn describe(step: &Step) -> (String, Tone) {
    let (doing, done) = match step.operation {
        Operation::Create => ("creating", "created"),
        Operation::Update => ("updating", "updated"),
        Operation::Delete => ("destroying", "destroyed"),
    };
    match step.seconds {
        None => (doing.into(), Tone::Busy),
        Some(seconds) if step.failed => (format!("failed after {seconds}s of {doing}"), Tone::Bad),
        Some(seconds) => (format!("{done} after {seconds}s"), Tone::Good),
    }
}

#[derive(Default)]
struct Told {
    started: BTreeSet<(String, Operation)>,
    ended: i64,
}

impl Told {
    fn news(&mut self, progress: &Progress, paint: Paint) -> Vec<String> {
        let line = |step: &Step| {
            let (what, tone) = describe(step);
            format!("{}: {}", text::line(&step.address), paint.line(tone, what))
        };
        let ended = progress.done.saturating_add(progress.failed);
        let fresh = usize::try_from(ended.saturating_sub(std::mem::replace(&mut self.ended, ended))).unwrap_or(0);
        let unlisted = fresh.saturating_sub(progress.recent.len());
        let mut lines: Vec<_> = (unlisted > 0).then(|| format!("({unlisted} others ended)")).into_iter().collect();
        lines.extend(progress.recent.iter().skip(progress.recent.len().saturating_sub(fresh)).map(line));
        let started =
            progress.running.iter().filter(|step| self.started.insert((step.address.clone(), step.operation)));
        lines.extend(started.map(line));
        if fresh > 0 {
            lines.push(paint.line(Tone::Faint, format_args!("{} of {} done", progress.done, progress.total)));
        }
        lines
    }
}

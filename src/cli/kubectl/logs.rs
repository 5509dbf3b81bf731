//! `logs`: those of the plan run, then those of the apply run.

use std::collections::BTreeSet;
use std::pin::pin;
use std::time::Duration;

use futures::{AsyncBufReadExt, StreamExt};
use k8s_openapi::api::core::v1::Pod;
use kube::ResourceExt;
use kube::api::{ListParams, LogParams};

use super::args::Logs;
use super::cluster::Cluster;
use super::text;
use crate::api::{Plan, names};
use crate::cli::terminal::println;
use crate::cluster::deadline;
use crate::diagnostic::{Diagnostic, Result};

/// As `spec.runner.podTemplate` names it.
const CONTAINER: &str = "loam";
/// A reader of logs need not be allowed to watch Pods.
const LOOK_AGAIN: Duration = Duration::from_millis(500);

pub async fn run(cluster: &Cluster, args: &Logs) -> Result<()> {
    let mut plan = cluster.plan(&args.of.name).await?;
    let labels = names::labels(&plan.spec.workspace, &plan.name_any(), &names::stem(&plan));
    let selector = ListParams::default().labels_from(&labels.into_iter().collect());
    let mut printed = BTreeSet::new();
    loop {
        let mut pods: Vec<Pod> = cluster.list(&selector).await?;
        pods.sort_by_key(|pod| {
            (pod.labels().get(names::STAGE_LABEL).is_some_and(|it| it == "apply"), pod.creation_timestamp())
        });
        for pod in pods.iter().filter(|pod| has_started(pod)) {
            if printed.insert(pod.uid()) {
                print_log(cluster, pod, args.follow).await?;
            }
        }
        if !args.follow || plan.phase().is_final() || plan.awaits_answer() {
            return if printed.is_empty() { Err(no_logs(&plan, !pods.is_empty()).into()) } else { Ok(()) };
        }
        tokio::time::sleep(LOOK_AGAIN).await;
        plan = cluster.require(&plan.name_any()).await?;
    }
}

fn has_started(pod: &Pod) -> bool {
    pod.status.as_ref().and_then(|status| status.phase.as_deref()).is_some_and(|phase| phase != "Pending")
}

async fn print_log(cluster: &Cluster, pod: &Pod, follow: bool) -> Result<()> {
    let name = pod.name_any();
    let params = LogParams { container: Some(CONTAINER.into()), follow, ..LogParams::default() };
    let log = deadline(cluster.api::<Pod>().log_stream(&name, &params)).await;
    let mut lines = pin!(log.map_err(|error| cluster.explain::<Pod>("get the logs of", error))?.lines());
    while let Some(line) = lines.next().await {
        let line = line.map_err(|why| Diagnostic::error(format!("The log of Pod {name} broke off")).detail(why))?;
        println(text::plain(&line));
    }
    Ok(())
}

fn no_logs(plan: &Plan, has_pods: bool) -> Diagnostic {
    let error = Diagnostic::error(format!("Plan {} has no logs", plan.name_any()));
    if has_pods {
        error.detail("Its Pod has not started.").hint("Pass -f to wait for it.")
    } else {
        error.detail("It has no Pod. With `--runner process`, runs write to the controller's log.")
    }
}

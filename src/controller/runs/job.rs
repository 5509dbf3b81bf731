//! Runs as Jobs.

use k8s_openapi::ByteString;
use k8s_openapi::api::batch::v1::{Job, JobSpec};
use k8s_openapi::api::core::v1::{Pod, PodTemplateSpec, Secret};
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::api::{ObjectMeta, Patch, PostParams};
use kube::{Resource, ResourceExt};
use serde_json::json;

use super::{CacheVolume, Launch, pod};
use crate::api::{Plan, Stage, names};
use crate::controller::context::Scope;
use crate::controller::decide::Progress;
use crate::controller::error::{Result, call};

/// How long past its grace period a deleted Pod may be reported as running before its node counts as lost.
const LOST_NODE: SignedDuration = SignedDuration::from_secs(30);
/// How long a Job may be without a Pod before that is worth saying.
const SLOW_POD: SignedDuration = SignedDuration::from_secs(5);

#[derive(Clone, Default)]
pub struct Jobs {
    pub image: String,
    pub pull_policy: Option<String>,
    /// Merged over loam's Pods, and under a Workspace's own template.
    pub template: PodTemplateSpec,
    pub cache: Option<CacheVolume>,
}

impl Jobs {
    pub(super) async fn start(&self, scope: Scope<'_>, launch: &Launch<'_>, plan: &Plan) -> Result<()> {
        let metadata = ObjectMeta { name: Some(launch.name.clone()), ..ObjectMeta::default() };
        let data = Some([(names::TICKET_KEY.into(), ByteString(launch.ticket.clone()))].into());
        scope.apply("hand a run its token", Secret { metadata: metadata.clone(), data, ..Secret::default() }).await?;

        let template = pod::build(self, &scope.context.settings.runner_env, launch)?;
        // Deleting a Plan stops its planning, but never an apply.
        let owner = plan.controller_owner_ref(&()).filter(|_| launch.stage == Stage::Plan);
        let job = Job {
            metadata: ObjectMeta {
                labels: Some(launch.labels.clone()),
                owner_references: owner.map(|owner| vec![owner]),
                ..metadata
            },
            spec: Some(JobSpec {
                template,
                // Whether to go on after a failure is decided from a new Plan.
                backoff_limit: Some(0),
                // The run keeps its own time. This is for one that never starts, or hangs.
                active_deadline_seconds: launch.runner.lifetime().as_secs().try_into().ok(),
                ..JobSpec::default()
            }),
            status: None,
        };
        call("create a Job", scope.api::<Job>().create(&PostParams::default(), &job)).await.map(drop)
    }
}

pub async fn delete(scope: Scope<'_>, run: &str) -> Result<()> {
    scope.delete::<Job>("delete a Job", run).await
}

/// A finished Job stays, for its log, as long as its Plan does.
pub async fn hand_over(scope: Scope<'_>, run: &str, plan: Option<&Plan>) -> Result<()> {
    let Some(owner) = plan.and_then(|plan| plan.controller_owner_ref(&())) else { return delete(scope, run).await };
    let patch = Patch::Merge(json!({"metadata": {"ownerReferences": [owner]}}));
    scope.patch_if_there::<Job>("update a Job", run, &patch).await
}

pub async fn progress(scope: Scope<'_>, runs: &[&str]) -> Result<Vec<Progress>> {
    let (jobs, pods) = futures::try_join!(scope.labelled::<Job>("list Jobs"), scope.labelled::<Pod>("list Pods"))?;
    let progress = |run: &&str| {
        let job = jobs.iter().find(|job| job.name_any() == *run);
        let pods =
            pods.iter().filter(|pod| pod.labels().get("batch.kubernetes.io/job-name").is_some_and(|name| name == run));
        judge(job, &pods.collect::<Vec<_>>(), Timestamp::now())
    };
    Ok(runs.iter().map(progress).collect())
}

/// Pods come first: one outlives a deleted Job while it drains, and ends seconds before its Job says so.
pub fn judge(job: Option<&Job>, pods: &[&Pod], now: Timestamp) -> Progress {
    if let Some(pod) = pods.iter().find(|pod| pod_end(pod, now).is_none()) {
        return Progress::Alive { delay: pod_delay(pod) };
    }
    if let Some(cause) = pods.iter().find_map(|pod| pod_end(pod, now)) {
        return Progress::Ended { cause };
    }
    let Some(job) = job else { return Progress::Unstarted };
    let mut conditions = job.status.iter().flat_map(|status| status.conditions.iter().flatten());
    match conditions.find(|it| it.status == "True" && matches!(it.type_.as_str(), "Complete" | "Failed")) {
        Some(end) => {
            let why = end.message.as_deref().unwrap_or(&end.type_);
            Progress::Ended { cause: format!("Job {} has no Pod left ({why})", job.name_any()) }
        }
        None => {
            let slow = job.creation_timestamp().is_some_and(|created| now.duration_since(created.0) > SLOW_POD);
            Progress::Alive {
                delay: slow.then(|| "it has no Pod, as when its ServiceAccount is missing. Its Events say why.".into()),
            }
        }
    }
}

fn pod_end(pod: &Pod, now: Timestamp) -> Option<String> {
    let name = pod.name_any();
    if pod.metadata.deletion_timestamp.as_ref().is_some_and(|due| now.duration_since(due.0) > LOST_NODE) {
        return Some(format!("Pod {name} was deleted, and its node does not answer"));
    }
    let status = pod.status.as_ref()?;
    let container = status.container_statuses.iter().flatten().find(|container| container.name == pod::CONTAINER);
    if let Some(end) = container.and_then(|container| container.state.as_ref()?.terminated.as_ref()) {
        let reason = status.reason.as_ref().or(end.reason.as_ref()).map_or("Unknown", String::as_str);
        return Some(format!("Pod {name} exited with code {} ({reason})", end.exit_code));
    }
    let phase = status.phase.as_deref().filter(|phase| matches!(*phase, "Succeeded" | "Failed"))?;
    Some(format!("Pod {name} ended ({})", status.message.as_deref().unwrap_or(phase)))
}

fn pod_delay(pod: &Pod) -> Option<String> {
    let status = pod.status.as_ref()?;
    let unscheduled =
        status.conditions.iter().flatten().filter(|it| it.type_ == "PodScheduled" && it.status == "False");
    let containers = status.init_container_statuses.iter().chain(&status.container_statuses).flatten();
    let waiting = containers.filter_map(|container| container.state.as_ref()?.waiting.as_ref()?.message.clone());
    unscheduled.filter_map(|condition| condition.message.clone()).chain(waiting).next()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value};

    use super::*;

    fn check(job: Option<Value>, pod: Option<Value>) -> String {
        let job: Option<Job> = job.map(|job| from_value(job).unwrap());
        let pod: Option<Pod> = pod.map(|pod| from_value(pod).unwrap());
        format!("{:?}", judge(job.as_ref(), &pod.iter().collect::<Vec<_>>(), "2030-01-01T01:00:00Z".parse().unwrap()))
    }

    #[test]
    fn a_run_is_judged_by_its_pod_before_its_job() {
        let container = |state| json!({"status": {"containerStatuses": [{"name": "loam", "state": state}]}});
        let deleted = |due| json!({"metadata": {"deletionTimestamp": due}, "status": {"phase": "Running"}});
        let failed = json!({"status": {"conditions": [{"type": "Failed", "status": "True", "message": "too late"}]}});
        for (job, pod, expected) in [
            (None, None, "Unstarted"),
            (Some(json!({})), None, "Alive { delay: None }"),
            (Some(json!({"metadata": {"creationTimestamp": "2030-01-01T00:00:00Z"}})), None, "it has no Pod"),
            (Some(json!({})), Some(container(json!({"waiting": {"message": "no such image"}}))), "no such image"),
            (
                Some(json!({})),
                Some(container(json!({"terminated": {"exitCode": 137, "reason": "OOMKilled"}}))),
                "137 (OOMKilled)",
            ),
            (Some(failed.clone()), None, "no Pod left (too late)"),
            (Some(failed), Some(deleted("2030-01-01T01:05:00Z")), "Alive"),
            (None, Some(deleted("2030-01-01T01:05:00Z")), "Alive"),
            (None, Some(deleted("2030-01-01T00:55:00Z")), "its node does not answer"),
        ] {
            let found = check(job, pod);
            assert!(found.contains(expected), "{expected} is not in {found}");
        }
    }
}

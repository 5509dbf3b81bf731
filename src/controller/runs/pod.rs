//! A run's Pod, which meets the `restricted` Pod Security Standard unless `podTemplate` says otherwise.

use k8s_openapi::DeepMerge;
use k8s_openapi::api::core::v1::PodTemplateSpec;
use serde_json::{Value, json};

use super::{Jobs, Launch};
use crate::api::{Runner, Stage, names};
use crate::controller::inputs::{Checked, invalid};

pub const CONTAINER: &str = "loam";
pub const WORK_DIR: &str = "/workspace";
const TICKET_DIR: &str = "/var/run/loam";
const USER: i64 = 65532;

pub fn build(jobs: &Jobs, launch: &Launch<'_>) -> Checked<PodTemplateSpec> {
    let runner = launch.runner;
    let for_planning = runner.plan_service_account_name.as_ref().filter(|_| launch.stage == Stage::Plan);
    let account = for_planning.or(runner.service_account_name.as_ref());
    let annotations = match launch.stage {
        Stage::Plan => json!({}),
        Stage::Apply => {
            json!({"cluster-autoscaler.kubernetes.io/safe-to-evict": "false", "karpenter.sh/do-not-disrupt": "true"})
        }
    };
    let home = json!({"name": "HOME", "value": "/tmp"});
    let env: Vec<Value> = std::iter::once(home).chain(runner.env.iter().map(|variable| json!(variable))).collect();
    let modest = json!({"requests": {"cpu": "100m", "memory": "128Mi"}});
    let mut pod = parse(&json!({
        "metadata": {"annotations": annotations},
        "spec": {
            "serviceAccountName": account,
            "automountServiceAccountToken": account.is_none().then_some(false),
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": runner.termination_grace_period_seconds,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "fsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [{
                "name": CONTAINER,
                "image": jobs.image,
                "imagePullPolicy": jobs.pull_policy,
                "command": ["/usr/local/bin/loam", "job", format!("{TICKET_DIR}/{}", names::TICKET_KEY)],
                "env": env,
                "envFrom": runner.env_from,
                "resources": runner.resources.as_ref().map_or(modest, |resources| json!(resources)),
                "securityContext": {
                    "allowPrivilegeEscalation": false,
                    "readOnlyRootFilesystem": true,
                    "capabilities": {"drop": ["ALL"]},
                },
                "volumeMounts": [
                    {"name": "loam-work", "mountPath": WORK_DIR},
                    {"name": "loam-tmp", "mountPath": "/tmp"},
                    {"name": "loam-ticket", "mountPath": TICKET_DIR, "readOnly": true},
                ],
            }],
            "volumes": [
                {"name": "loam-work", "emptyDir": {}},
                {"name": "loam-tmp", "emptyDir": {}},
                {"name": "loam-ticket", "secret": {
                    "secretName": launch.name,
                    "items": [{"key": names::TICKET_KEY, "path": names::TICKET_KEY}],
                }},
            ],
        },
    }))?;
    pod.merge_from(template(runner)?);
    // The controller finds the Pod by these, and a restarted container would be a second run.
    pod.merge_from(parse(&json!({"metadata": {"labels": launch.labels}, "spec": {"restartPolicy": "Never"}}))?);
    Ok(pod)
}

/// `runner.podTemplate`, which the API server takes unchecked.
pub fn template(runner: &Runner) -> Checked<PodTemplateSpec> {
    let Some(written) = &runner.pod_template else { return Ok(PodTemplateSpec::default()) };
    let template = parse(written)?;
    match dropped_field(written, &json!(template)) {
        Some(path) => Err(invalid(format!("spec.runner.podTemplate{path} is not a field of a Pod template."))),
        None => Ok(template),
    }
}

fn parse(pod: &Value) -> Checked<PodTemplateSpec> {
    serde::Deserialize::deserialize(pod)
        .map_err(|error| invalid(format!("spec.runner.podTemplate is not valid: {error}.")))
}

/// The path of a field that parsing skipped.
fn dropped_field(written: &Value, kept: &Value) -> Option<String> {
    match written {
        Value::Object(fields) => fields.iter().filter(|(_, value)| !value.is_null()).find_map(|(name, value)| {
            let below = kept.get(name).map_or(Some(String::new()), |kept| dropped_field(value, kept))?;
            Some(format!(".{name}{below}"))
        }),
        Value::Array(items) => items
            .iter()
            .enumerate()
            .find_map(|(index, item)| dropped_field(item, kept.get(index)?).map(|below| format!("[{index}]{below}"))),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pod(runner: Value, stage: Stage) -> Checked<Value> {
        let runner = &serde_json::from_value(runner).unwrap();
        let labels = [("loam.dev/stage".into(), stage.to_string())].into();
        let launch = Launch { name: "run".into(), stage, labels, ticket: Vec::new(), runner, env: &Default::default() };
        Ok(json!(build(&Jobs { image: "loam:1".into(), pull_policy: None }, &launch)?))
    }

    #[test]
    fn planning_can_have_an_account_of_its_own() {
        let runner = json!({"serviceAccountName": "writer", "planServiceAccountName": "reader"});
        assert_eq!(pod(runner.clone(), Stage::Plan).unwrap()["spec"]["serviceAccountName"], "reader");
        assert_eq!(pod(runner, Stage::Apply).unwrap()["spec"]["serviceAccountName"], "writer");
        assert_eq!(pod(json!({}), Stage::Plan).unwrap()["spec"]["automountServiceAccountToken"], false);
    }

    #[test]
    fn a_template_is_merged_by_name_and_cannot_restart_the_run() {
        let spec = json!({"restartPolicy": "OnFailure", "containers": [{"name": "loam", "image": "mine"}]});
        let template = json!({"metadata": {"labels": {"loam.dev/stage": "x", "team": "a"}}, "spec": spec});
        let pod = pod(json!({"podTemplate": template}), Stage::Apply).unwrap();
        assert_eq!(pod["metadata"]["labels"], json!({"loam.dev/stage": "apply", "team": "a"}));
        assert_eq!(pod["spec"]["restartPolicy"], "Never");
        let containers = pod["spec"]["containers"].as_array().unwrap();
        assert_eq!(
            (containers.len(), &containers[0]["image"], &containers[0]["command"][1]),
            (1, &json!("mine"), &json!("job"))
        );
    }

    #[test]
    fn a_misspelt_field_is_refused_by_its_path() {
        let template = json!({"spec": {"containers": [{"name": "loam", "imagee": "mine"}]}});
        let message = pod(json!({"podTemplate": template}), Stage::Plan).unwrap_err().message;
        assert!(message.starts_with("spec.runner.podTemplate.spec.containers[0].imagee is not"), "{message}");
    }
}

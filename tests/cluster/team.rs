//! A namespace as its users see it: Workspaces, Plans and the state.

use std::io::Write;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::events::v1::Event;
use kube::api::{DeleteParams, ListParams, Patch};
use loam::api::{Phase, Plan, PlanStatus, Workspace, WorkspaceStatus, names};
use loam::cluster::{Blob, KubernetesStore, StateName};
use loam::state::{State, Store};
use serde_json::{Value, json};

use crate::support::{Namespace, eventually, kubeconfig};

/// Every test's Workspace has this name, in a namespace of its own.
pub const NAME: &str = "app";
/// The smallest module that makes something.
pub const ONE: &str = r#"resource "terraform_data" "a" {}"#;

pub struct Team(pub Namespace);

impl std::ops::Deref for Team {
    type Target = Namespace;

    fn deref(&self) -> &Namespace {
        &self.0
    }
}

pub fn project(path: &str) -> String {
    format!("{}/{path}", env!("CARGO_MANIFEST_DIR"))
}

pub fn module(main_tf: &str) -> Value {
    json!({"source": {"files": {"main.tf": main_tf}}})
}

pub fn auto(main_tf: &str) -> Value {
    with(module(main_tf), json!({"approval": {"policy": "Auto"}}))
}

/// `spec` with more fields at its top.
pub fn with(mut spec: Value, more: Value) -> Value {
    spec.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    spec
}

pub fn manifest(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "loam.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// What it printed.
#[track_caller]
pub fn succeeded(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    parts.iter().for_each(|part| assert!(text.contains(part), "{part:?} is not in:\n{text}"));
}

pub fn message(status: &WorkspaceStatus) -> &str {
    &status.ready().unwrap().message
}

impl Team {
    pub fn kubectl_apply(&self, manifests: &str) -> Output {
        let mut command = Command::new("kubectl");
        command.env("KUBECONFIG", kubeconfig()).env("KUBECACHEDIR", kubeconfig().with_file_name("kubectl"));
        command.args(["--namespace", &self.name, "apply", "--server-side", "-f", "-"]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        child.stdin.take().unwrap().write_all(manifests.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    }

    pub async fn workspace(&self, spec: Value) {
        self.named(NAME, spec).await;
    }

    pub async fn named(&self, name: &str, spec: Value) {
        self.create::<Workspace>(manifest("Workspace", name, spec)).await;
    }

    /// A Workspace with the label `shard`.
    pub async fn in_shard(&self, shard: &str, name: &str, spec: Value) {
        let mut workspace = manifest("Workspace", name, spec);
        workspace["metadata"]["labels"] = json!({"shard": shard});
        self.create::<Workspace>(workspace).await;
    }

    /// Makes a Plan with these fields.
    pub async fn ask(&self, name: &str, spec: Value) {
        self.create::<Plan>(manifest("Plan", name, with(spec, json!({"workspace": NAME})))).await;
    }

    /// As `ask`, and waits for the phase.
    pub async fn one_off(&self, name: &str, spec: Value, phase: Phase) -> PlanStatus {
        self.ask(name, spec).await;
        self.phase(name, phase).await
    }

    /// Replaces any of that name.
    pub async fn secret(&self, name: &str, keys: Value) {
        self.api::<Secret>().delete_opt(name, &Default::default()).await.unwrap();
        self.create::<Secret>(json!({"metadata": {"name": name}, "stringData": keys})).await;
    }

    pub async fn edit(&self, spec: Value) {
        self.edit_of(NAME, spec).await;
    }

    pub async fn edit_of(&self, name: &str, spec: Value) {
        let patch = Patch::Merge(json!({"spec": spec}));
        self.api::<Workspace>().patch(name, &Default::default(), &patch).await.unwrap();
    }

    /// In the foreground, as Argo CD does. It does not wait.
    pub async fn delete(&self, name: &str) {
        self.api::<Workspace>().delete(name, &DeleteParams::foreground()).await.unwrap();
    }

    pub async fn until_gone(&self, name: &str) {
        let is_gone = async || self.api::<Workspace>().get_opt(name).await.unwrap().is_none().then_some(());
        eventually(&format!("{}/{name} to go", self.name), is_gone).await;
    }

    /// Waits for two more drift checks to start, so that one has been acted on.
    pub async fn after_a_check(&self) -> WorkspaceStatus {
        let mut status = self.status_of(NAME, |_| true).await;
        for _ in 0..2 {
            status = self.status_of(NAME, |now| now.last_drift_check_at > status.last_drift_check_at).await;
        }
        status
    }

    /// The record of what the Workspace last applied, whose strings can be searched.
    pub async fn last_applied(&self) -> String {
        let record = Blob::new(self.client.clone(), &self.name, &names::last_applied(NAME)).read().await;
        String::from_utf8_lossy(&record.unwrap().unwrap()).into_owned()
    }

    /// All that someone who may read no Secret sees.
    pub fn visible(&self) -> String {
        succeeded(self.kubectl(&["get", "workspaces,plans,events,configmaps", "-o", "yaml"]))
    }

    pub async fn annotate(&self, key: &str, value: Value) {
        let patch = Patch::Merge(json!({"metadata": {"annotations": {key: value}}}));
        self.api::<Workspace>().patch(NAME, &Default::default(), &patch).await.unwrap();
    }

    pub async fn answer(&self, plan: &str, spec: Value) -> kube::Result<Plan> {
        self.api::<Plan>().patch(plan, &Default::default(), &Patch::Merge(json!({"spec": spec}))).await
    }

    pub async fn approve(&self, plan: &str) {
        self.answer(plan, json!({"approved": true})).await.unwrap();
    }

    /// Waits for a status of the Workspace's present generation.
    pub async fn status_of(&self, name: &str, wanted: impl Fn(&WorkspaceStatus) -> bool) -> WorkspaceStatus {
        let until = Instant::now() + Duration::from_secs(120);
        loop {
            let workspace = self.api::<Workspace>().get(name).await.unwrap();
            let status = workspace.status.unwrap();
            if Some(status.observed_generation) == workspace.metadata.generation && wanted(&status) {
                return status;
            }
            assert!(Instant::now() < until, "{}/{name} is still {status:#?}", self.name);
            tokio::time::sleep(Duration::from_millis(50)).await;
        }
    }

    pub async fn until_of(&self, name: &str, reason: &str) -> WorkspaceStatus {
        self.status_of(name, |status| status.ready().is_some_and(|ready| ready.reason == reason)).await
    }

    pub async fn until(&self, reason: &str) -> WorkspaceStatus {
        self.until_of(NAME, reason).await
    }

    /// As `until`, once the current Plan is another than `old`.
    pub async fn until_after(&self, old: &str, reason: &str) -> WorkspaceStatus {
        let moved_on = |status: &WorkspaceStatus| status.current_plan.as_deref() != Some(old);
        self.status_of(NAME, |status| moved_on(status) && status.ready().unwrap().reason == reason).await
    }

    /// The Plan that awaits approval.
    pub async fn review(&self) -> (String, PlanStatus) {
        let name = self.until("AwaitingApproval").await.current_plan.unwrap();
        let status = self.phase(&name, Phase::AwaitingApproval).await;
        (name, status)
    }

    /// Waits for the phase, and fails at once if the Plan ends in another.
    pub async fn phase(&self, plan: &str, phase: Phase) -> PlanStatus {
        let reached = async || {
            let status = self.api::<Plan>().get(plan).await.unwrap().status.unwrap();
            assert!(status.phase == phase || !status.phase.is_final(), "{plan} is not {phase}: {status:#?}");
            (status.phase == phase).then_some(status)
        };
        eventually(&format!("{}/{plan} to be {phase}", self.name), reached).await
    }

    pub async fn plans(&self) -> Vec<Plan> {
        self.api::<Plan>().list(&ListParams::default()).await.unwrap().items
    }

    pub fn store(&self, suffix: &str) -> KubernetesStore {
        KubernetesStore::new(self.client.clone(), &self.name, StateName::new("default", suffix).unwrap())
    }

    pub async fn state(&self) -> State {
        self.store(NAME).read().await.unwrap().state
    }

    pub async fn addresses(&self) -> Vec<String> {
        self.state().await.objects.keys().map(ToString::to_string).collect()
    }

    pub async fn until_event(&self, reason: &str) {
        let recorded = async || {
            let events = self.api::<Event>().list(&ListParams::default()).await.unwrap();
            events.iter().any(|event| event.reason.as_deref() == Some(reason)).then_some(())
        };
        eventually(&format!("an Event {reason}"), recorded).await;
    }

    /// Waits until no run has an identity, inputs or a saved plan left.
    pub async fn until_tidy(&self) {
        let of_runs = ListParams::default().labels("loam.dev/stage");
        let tidy = async || {
            let accounts = self.api::<ServiceAccount>().list(&of_runs).await.unwrap();
            let secrets = self.api::<Secret>().list_metadata(&of_runs).await.unwrap();
            (accounts.items.is_empty() && secrets.items.is_empty()).then_some(())
        };
        eventually(&format!("the runs in {} to be cleared", self.name), tidy).await;
    }
}

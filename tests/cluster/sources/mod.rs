//! Workspaces whose modules and providers come from real servers.

mod artifacts;
mod git;
mod runs;
mod saved;
mod versions;

use loam::api::{Failure, Phase};
use serde_json::{Value, json};

use crate::controller::Controller;
use crate::team::{NAME, Team, assert_has, succeeded};

/// A module whose one resource and one output hold `text`.
fn saying(text: &str) -> String {
    format!("resource \"terraform_data\" \"a\" {{ input = {text:?} }}\noutput \"said\" {{ value = {text:?} }}\n")
}

fn auto_from(source: Value) -> Value {
    json!({"source": source, "approval": {"policy": "Auto"}})
}

impl Team {
    /// Waits until the Workspace is ready, with this in its output `said`, and returns the applied revision.
    async fn until_said(&self, text: &str) -> String {
        let said = |status: &loam::api::WorkspaceStatus| {
            status.outputs.get("said") == Some(&json!(text)) && status.ready().unwrap().reason == "UpToDate"
        };
        self.status_of(NAME, said).await.last_applied_revision.unwrap_or_default()
    }

    /// Changes the spec, and waits for a Plan to fail with these words.
    async fn refuses(&self, spec: Value, failure: Failure, parts: &[&str]) {
        self.edit(spec).await;
        let plan = self.until("PlanFailed").await.current_plan.unwrap();
        let failed = self.phase(&plan, Phase::Failed).await;
        assert_has(failed.message(), parts);
        assert_eq!(failed.failure, Some(failure), "{}", failed.message());
    }

    fn assert_shows_none_of(&self, controller: &Controller, secrets: &[&str]) {
        let shown = controller.log() + &succeeded(self.kubectl(&["get", "lws,lplan,events,configmaps", "-o", "yaml"]));
        secrets.iter().for_each(|secret| assert!(!shown.contains(secret), "{secret} is in:\n{shown}"));
    }

    /// The saved plan of a Plan that awaits approval.
    async fn saved(&self, plan: &str) -> loam::plan::Plan {
        let name = loam::api::names::saved_plan(&loam::api::names::stem(&self.api().get(plan).await.unwrap()));
        let bytes = loam::cluster::Blob::new(self.client.clone(), &self.name, &name).read().await.unwrap().unwrap();
        loam::plan::Plan::from_bytes(&bytes).unwrap()
    }
}

//! Deleting the CRDs, which needs a cluster of its own.

use serde_json::json;

use super::gateway::Gateway;
use super::operator::{ControlPlane, Operator};
use crate::support::Namespace;
use crate::team::{Team, auto, with};

#[tokio::test(flavor = "multi_thread")]
async fn deleting_the_crd_destroys_nothing_and_does_not_hang() {
    let plane = std::sync::Arc::new(ControlPlane::start());
    let (team, gateway) = (
        Team(Namespace { name: "default".into(), client: plane.client().await }),
        Gateway::start(plane.clone(), None).await,
    );
    let _operator = Operator::start(&gateway.url, &plane.token, &team.name);
    team.workspace(with(auto(r#"resource "terraform_data" "a" {}"#), json!({"deletionPolicy": "Destroy"}))).await;
    team.until("UpToDate").await;
    plane.kubectl(&["delete", "crd", "workspaces.loam.dev", "--timeout=100s"]);
    assert_eq!(team.addresses().await, ["terraform_data.a"]);
}

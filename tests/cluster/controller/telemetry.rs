//! JSON logs, spans, and the sample alerts.

use std::collections::{BTreeMap, BTreeSet};
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use opentelemetry_proto::tonic::collector::trace::v1::ExportTraceServiceRequest;
use prost::Message;
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{Controller, team};
use crate::support::eventually;
use crate::team::{auto, project, succeeded, with};

const CANARY: &str = "canary-90c1f3aa";

/// An OTLP endpoint, and the requests that it has taken.
async fn collector() -> (String, Arc<Mutex<Vec<Bytes>>>) {
    let (listener, bodies) = (TcpListener::bind("127.0.0.1:0").await.unwrap(), Arc::<Mutex<Vec<Bytes>>>::default());
    let (address, taken) = (format!("http://{}", listener.local_addr().unwrap()), bodies.clone());
    let take = axum::routing::post(async move |body: Bytes| taken.lock().unwrap().push(body));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/v1/traces", take)).into_future());
    (address, bodies)
}

#[tokio::test(flavor = "multi_thread")]
async fn every_line_is_json_and_a_run_is_traced_under_its_reconcile_with_no_secret() {
    let (team, (endpoint, bodies)) = (team("telemetry").await, collector().await);
    let env = [("OTEL_EXPORTER_OTLP_ENDPOINT", &*endpoint), ("OTEL_BSP_SCHEDULE_DELAY", "100")];
    let controller = Controller::start_with(&team, &["--log-format=json"], &env);
    team.secret("api", json!({"token": CANARY})).await;
    let quotes = r#"variable "token" {}
        resource "terraform_data" "a" {
          provisioner "local-exec" { command = "echo ${nonsensitive(var.token)}; exit 1" }
        }"#;
    team.workspace(with(auto(quotes), json!({"variablesFrom": [{"secretRef": {"name": "api"}}]}))).await;
    team.until("ApplyFailed").await;
    team.until_tidy().await;

    let whole_trace = async || {
        let mut traces = BTreeMap::<Vec<u8>, BTreeSet<String>>::new();
        for request in bodies.lock().unwrap().iter().map(|body| ExportTraceServiceRequest::decode(&body[..]).unwrap()) {
            for span in request.resource_spans.into_iter().flat_map(|it| it.scope_spans).flat_map(|it| it.spans) {
                traces.entry(span.trace_id).or_default().insert(span.name);
            }
        }
        let has = |names: &[&str]| traces.values().any(|spans| names.iter().all(|name| spans.contains(*name)));
        (has(&["reconcile", "run", "fetch", "install", "plan"]) && has(&["reconcile", "run", "apply"])).then_some(())
    };
    eventually("the spans of both runs", whole_trace).await;
    let (log, spans) = (controller.log(), bodies.lock().unwrap().concat());
    assert!(!log.contains(CANARY) && !String::from_utf8_lossy(&spans).contains(CANARY));
    let lines: Vec<Value> =
        log.lines().map(|line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"))).collect();
    assert!(lines.iter().any(|line| line["workspace"] == "app" && line["reason"] == "Planning"));
    assert!(lines.iter().any(|line| line["span"]["stage"] == "apply" && line["phase"] == "Failed"));
}

#[test]
fn the_sample_alerts_fire_when_they_should() {
    let cases = project("tests/cluster/controller/alerts.test.yaml");
    succeeded(Command::new("promtool").args(["test", "rules", &cases]).output().unwrap());
}

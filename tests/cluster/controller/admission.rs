//! What the API server refuses: by the CRDs' rules, and by the chart's policy.

use k8s_openapi::api::rbac::v1::RoleBinding;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client};
use loam::api::{Plan, Workspace};
use serde_json::{Value, json};

use super::{install, operated, team};
use crate::support::{client_of, eventually};
use crate::team::{NAME, Team, assert_has, auto, manifest, module, with};

/// Creates from plain JSON, since the types cannot hold every wrong manifest.
async fn create(team: &Team, client: &Client, manifest: Value) -> kube::Result<DynamicObject> {
    let kind =
        if manifest["kind"] == "Plan" { ApiResource::erase::<Plan>(&()) } else { ApiResource::erase::<Workspace>(&()) };
    let api = Api::namespaced_with(client.clone(), &team.name, &kind);
    api.create(&Default::default(), &serde_json::from_value(manifest).unwrap()).await
}

#[track_caller]
fn refused<T: std::fmt::Debug>(result: kube::Result<T>, why: &str) {
    assert_has(&result.unwrap_err().to_string(), &[why]);
}

#[tokio::test]
async fn a_wrong_workspace_is_refused() {
    let team = team("crd").await;
    let key = json!({"name": "a", "key": "b"});
    for (more, why) in [
        (json!({"source": null}), "spec.source: Required"),
        (json!({"source": {}}), "exactly one of files, configMap"),
        (json!({"source": {"files": {"a": ""}, "configMap": {"name": "a"}}}), "exactly one of files, configMap"),
        (json!({"source": {"git": {"url": "https://h/r"}, "oci": {"url": "oci://h/r"}}}), "exactly one of files"),
        (json!({"source": {"git": {"url": "github.com/a/b"}}}), "must be a URL"),
        (json!({"source": {"git": {"url": "https://h/r?ref=v1"}}}), "in ref"),
        (json!({"source": {"git": {"url": "git@h:r", "ref": "--all"}}}), "must be a branch"),
        (json!({"source": {"git": {"url": "git@h:r"}, "interval": "0s"}}), "such as 5m"),
        (json!({"source": {"oci": {"url": "oci://h:5000/r:v1"}}}), "tag or digest in ref"),
        (json!({"source": {"oci": {"url": "oci://h:5000/r", "ref": "sha256:abc"}}}), "a whole digest"),
        (json!({"source": {"flux": {"kind": "HelmChart", "name": "a"}}}), "Unsupported value"),
        (json!({"source": {"module": {"address": "./vpc"}}}), "a local path"),
        (json!({"credentials": [{"host": "https://h", "secretRef": {"name": "a"}}]}), "no scheme or path"),
        (json!({"providers": [{"name": "aws", "alias": "a"}, {"name": "aws", "alias": "a"}]}), "may appear once"),
        (json!({"state": {"adoptFrom": NAME}}), "another Workspace"),
        (json!({"source": {"files": {}}}), "at least 1"),
        (json!({"source": {"files": {"a/../../b.tf": ""}}}), "with no `..`"),
        (json!({"source": {"files": {"/b.tf": ""}}}), "must be relative"),
        (json!({"source": {"files": {"a": ""}, "path": ".."}}), "with no `..`"),
        (json!({"variables": [{"name": "a", "value": 1, "valueFrom": {"secretKeyRef": key}}]}), "must not validate"),
        (json!({"variables": [{"name": "a", "valueFrom": {}}]}), "exactly one of secretKeyRef"),
        (json!({"variables": [{"name": "a", "value": 1}, {"name": "a", "value": null}]}), "Duplicate"),
        (json!({"variablesFrom": [{}]}), "exactly one of secretRef"),
        (json!({"interval": "0s"}), "such as 5m"),
        (json!({"outputs": {"secretName": "tfstate-default-other"}}), "Secrets of states"),
        (json!({"approval": {"policy": "auto"}}), "Unsupported value"),
        (json!({"state": {"secretSuffix": "db-1"}}), "a dash and a number"),
        (json!({"runner": {"timeout": "soon"}}), "such as 90m"),
        (json!({"runner": {"parallelism": 0}}), "spec.runner.parallelism"),
    ] {
        refused(create(&team, &team.client, manifest("Workspace", NAME, with(module(""), more))).await, why);
    }
    refused(create(&team, &team.client, manifest("Workspace", &"a".repeat(64), module(""))).await, "at most 63");

    create(&team, &team.client, manifest("Workspace", NAME, module(""))).await.unwrap();
    for spec in [json!({"terraformWorkspace": "other"}), json!({"state": {"secretSuffix": "other"}})] {
        refused(
            team.api::<Workspace>().patch(NAME, &Default::default(), &Patch::Merge(json!({"spec": spec}))).await,
            "immutable",
        );
    }
}

#[tokio::test]
async fn a_plan_is_answered_once_and_only_while_it_awaits_approval() {
    let team = team("answers").await;
    let plan = |more| manifest("Plan", "p", with(json!({"workspace": NAME}), more));
    refused(create(&team, &team.client, plan(json!({"approved": true}))).await, "only while");
    refused(create(&team, &team.client, plan(json!({"targets": ["a.b"], "excludes": ["a.c"]}))).await, "not both");
    create(&team, &team.client, plan(json!({}))).await.unwrap();
    refused(team.answer("p", json!({"approved": true})).await, "only while");

    let awaiting = Patch::Merge(json!({"status": {"phase": "AwaitingApproval"}}));
    team.api::<Plan>().patch_status("p", &Default::default(), &awaiting).await.unwrap();
    let preview = manifest("Plan", "look", json!({"workspace": NAME, "preview": {"ref": "a"}}));
    create(&team, &team.client, preview).await.unwrap();
    team.api::<Plan>().patch_status("look", &Default::default(), &awaiting).await.unwrap();
    refused(team.answer("look", json!({"approved": true})).await, "a preview cannot be approved");
    refused(team.answer("look", json!({"preview": null})).await, "preview is immutable");
    refused(team.answer("look", json!({"preview": {"ref": "b"}})).await, "immutable");
    refused(team.answer("p", json!({"approvedBy": "alice"})).await, "together with");
    team.answer("p", json!({"approved": false, "approvedBy": "alice", "cancel": true})).await.unwrap();
    for (spec, why) in [
        (json!({"approved": true}), "set once"),
        (json!({"approved": null, "approvedBy": null}), "set once"),
        (json!({"approvedBy": "bob"}), "set once"),
        (json!({"cancel": null}), "taken back"),
        (json!({"workspace": "other"}), "immutable"),
        (json!({"mode": "Destroy"}), "immutable"),
        (json!({"targets": ["a.b"]}), "immutable"),
        (json!({"refresh": false}), "immutable"),
        (json!({"upgrade": true}), "immutable"),
        (json!({"unprotect": ["a.b"]}), "immutable"),
        (json!({"preview": {"ref": "other"}}), "preview is immutable"),
    ] {
        refused(team.answer("p", spec).await, why);
    }
}

#[tokio::test]
async fn approving_is_a_verb_that_editing_does_not_give() {
    let (team, _controller) = operated("verb").await;
    install(&team, &["user-roles.yaml", "approval-policy.yaml"]);
    for (user, role) in [("alice", "loam-approver"), ("bob", "loam-editor")] {
        let (subjects, role) = (json!([{"kind": "User", "name": user}]), json!({"kind": "ClusterRole", "name": role}));
        team.create::<RoleBinding>(json!({"metadata": {"name": user}, "subjects": subjects, "roleRef": role})).await;
    }
    let (alice, bob) = (client_of("alice").await, client_of("bob").await);
    let main = r#"resource "terraform_data" "a" {}"#;
    eventually("bob's role", async || create(&team, &bob, manifest("Workspace", NAME, module(main))).await.ok()).await;
    let (plan, _) = team.review().await;

    let (workspaces, dry) = (Api::<Workspace>::namespaced(bob.clone(), &team.name), PatchParams::default().dry_run());
    let answer = async |client: &Client, params: &PatchParams, spec: Value| {
        Api::<Plan>::namespaced(client.clone(), &team.name)
            .patch(&plan, params, &Patch::Merge(json!({"spec": spec})))
            .await
    };
    let to_auto = Patch::Merge(json!({"spec": auto(main)}));
    let denials = async || {
        answer(&bob, &dry, json!({"approved": true}))
            .await
            .err()
            .zip(workspaces.patch(NAME, &dry, &to_auto).await.err())
    };
    let (approving, setting_auto) = eventually("the policies to take effect", denials).await;
    assert_has(&approving.to_string(), &["approving or rejecting a Plan needs the verb"]);
    assert_has(&setting_auto.to_string(), &["to Auto needs the verb"]);
    refused(create(&team, &bob, manifest("Workspace", "new", auto(main))).await, "to Auto needs the verb");
    let set = async |spec: Value| workspaces.patch(NAME, &dry, &Patch::Merge(json!({"spec": spec}))).await;
    for (spec, what) in [
        (json!({"approval": {"digest": "any"}}), "approval.digest"),
        (json!({"approval": {"autoWhen": "true"}}), "approval.autoWhen"),
        (json!({"allowPreviews": true}), "allowPreviews"),
        (json!({"driftPolicy": "Correct"}), "driftPolicy to Correct"),
        (json!({"deletionPolicy": "Destroy"}), "deletionPolicy to Destroy"),
    ] {
        let why = format!("{what} needs the verb");
        refused(set(spec.clone()).await, &why);
        refused(create(&team, &bob, manifest("Workspace", "new", with(module(main), spec))).await, &why);
    }
    let taking_over = with(module(main), json!({"state": {"adoptFrom": NAME}}));
    refused(create(&team, &bob, manifest("Workspace", "new", taking_over)).await, "taking over a state needs the verb");
    refused(answer(&alice, &dry, json!({"approved": true, "approvedBy": "bob"})).await, "your own user name, alice");

    answer(&alice, &Default::default(), json!({"approved": true, "approvedBy": "alice"})).await.unwrap();
    team.until("UpToDate").await;
    // Once Auto is set, an editor may edit, and the controller may approve.
    let approval = json!({"policy": "Auto", "autoWhen": "summary.destroy == 0"});
    team.edit(json!({"approval": approval, "driftPolicy": "Correct", "deletionPolicy": "Destroy"})).await;
    for rule in [json!(null), json!("true")] {
        refused(set(json!({"approval": {"autoWhen": rule}})).await, "approval.autoWhen needs the verb");
    }
    let approval = json!({"policy": "Manual", "autoWhen": null});
    set(json!({"approval": approval, "driftPolicy": "Report", "deletionPolicy": "Retain"})).await.unwrap();
    let edit = Patch::Merge(json!({"spec": module(&format!("{main}\noutput \"x\" {{ value = 1 }}"))}));
    workspaces.patch(NAME, &Default::default(), &edit).await.unwrap();
    assert_eq!(team.until("UpToDate").await.outputs["x"], 1);
}

//! What a saved plan holds of a monorepo, and what its digest covers.

use loam::api::Phase;
use serde_json::json;

use crate::controller::operated;
use crate::servers::packages::GitServer;
use crate::team::assert_has;

#[tokio::test]
async fn a_plan_applies_from_its_own_files_and_its_digest_covers_those_it_uses() {
    let ((team, _controller), git) = (operated("monorepo").await, GitServer::start());
    let (infra, outside) = (git.repository("infra"), tempfile::tempdir().unwrap());
    git.repository("parts").commit(&[
        ("main.tf", "resource \"terraform_data\" \"b\" {\nprovisioner \"local-exec\" { command = \"sh ${path.module}/b.sh\" }\n}"),
        ("b.sh", &format!("echo module > {}/b", outside.path().display())),
    ]);
    let main = format!(
        r#"module "part" {{ source = "git::{}" }}
        locals {{ ignored = file(join("", ["../da", "ta"])) }}
        resource "terraform_data" "a" {{
          provisioner "local-exec" {{ command = "sh ../scripts/a.sh > {}/a" }}
        }}"#,
        git.http("parts"),
        outside.path().display()
    );
    let files = [("prod/main.tf", &*main), ("scripts/a.sh", "cat ../lib/word"), ("lib/word", "planned"), ("data", "1")];
    infra.commit(&files);
    team.workspace(json!({"source": {"git": {"url": git.http("infra")}, "path": "prod"}, "suspend": true})).await;
    let digest = async |name: &str| team.one_off(name, json!({}), Phase::AwaitingApproval).await.digest.unwrap();
    let first = digest("first").await;

    infra.commit(&[("prod/workspace.yaml", &first), ("lib/word", "moved"), ("other/large", &"x".repeat(20 << 20))]);
    let large = team.one_off("large", json!({}), Phase::AwaitingApproval).await;
    assert_eq!(large.digest.as_ref(), Some(&first));
    assert_has(large.message(), &["leaves out 2 files"]);
    let names: Vec<_> = team.saved("large").await.files.into_keys().collect();
    assert_has(&names.join(" "), &["scripts/a.sh", "prod/workspace.yaml", "prod/.terraform/modules/part/b.sh"]);
    assert!(!names.iter().any(|name| name.starts_with("other") || name.contains("providers") || name.contains("HEAD")));

    infra.commit(&[("scripts/a.sh", "echo changed")]);
    let named = digest("named").await;
    infra.commit(&[("data", "2")]);
    assert!(named != first && ![&first, &named].contains(&&digest("read").await));

    infra.git(&["rm", "-r", "--quiet", "other"]);
    infra.commit(&files);
    assert_eq!(digest("last").await, first);
    // A commit here would supersede the Plan, if it was noticed before the approval.
    drop(git);
    team.approve("last").await;
    team.phase("last", Phase::Applied).await;
    let written = ["a", "b"].map(|name| std::fs::read_to_string(outside.path().join(name)).unwrap());
    assert_eq!(written, ["planned", "module\n"]);
}

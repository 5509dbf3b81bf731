//! The chart on a real node, with runs in real Pods.

use std::process::Command;
use std::sync::Once;
use std::time::Instant;

use k8s_openapi::api::authorization::v1::SelfSubjectAccessReview;
use k8s_openapi::api::batch::v1::Job;
use k8s_openapi::api::core::v1::{Pod, Secret, ServiceAccount};
use kube::api::ListParams;
use kube::config::Kubeconfig;
use kube::{Api, Config, ResourceExt};
use loam::api::{Failure, Phase, Ticket};
use serde_json::{Value, json};
use tokio::net::{TcpListener, TcpStream};

use crate::servers::packages::{GitServer, SshServer};
use crate::servers::registry::Registry;
use crate::support::{Namespace, eventually, kubeconfig};
use crate::team::{NAME, ONE, Team, assert_has, auto, message, module, project, succeeded, with};

fn install_chart(release: &str, values: Value) {
    let image = std::env::var("LOAM_TEST_IMAGE").expect("use scripts/test node");
    let (repository, tag) = image.rsplit_once(':').unwrap();
    let values = with(json!({"image": {"repository": repository, "tag": tag, "pullPolicy": "Never"}}), values);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, values.to_string()).unwrap();
    let mut helm = Command::new("helm");
    helm.env("KUBECONFIG", kubeconfig()).args(["upgrade", "--install", release, &project("charts/loam")]);
    helm.args(["--namespace=loam-system", "--create-namespace", "--wait", "--values"]).arg(file.path());
    succeeded(helm.output().unwrap());
}

/// A namespace that admits only `restricted` Pods, in a cluster with the chart. That serves all Workspaces but those
/// with the label `shard`.
async fn team(label: &str) -> Team {
    static CHART: Once = Once::new();
    CHART.call_once(|| {
        let runner = json!({"pluginDir": std::env::var("LOAM_TEST_IMAGE_PLUGIN_DIR").unwrap()});
        install_chart("loam", json!({"runner": runner, "controller": {"replicas": 2, "selector": "!shard"}}));
    });
    let team = Team(Namespace::new(label).await);
    succeeded(team.kubectl(&["label", "namespace", &team.name, "pod-security.kubernetes.io/enforce=restricted"]));
    eventually("the default account", async || team.api::<ServiceAccount>().get_opt("default").await.unwrap()).await;
    team
}

/// The apply's Pod, once its provisioner has started.
async fn applying(team: &Team) -> String {
    let provisioning = async || {
        let pods = team.api::<Pod>();
        let name =
            pods.list(&ListParams::default().labels("loam.dev/stage=apply")).await.unwrap().items.pop()?.name_any();
        pods.logs(&name, &Default::default()).await.ok()?.contains(": working").then_some(name)
    };
    eventually("the provisioner to start", provisioning).await
}

fn slow(seconds: u32) -> String {
    format!(
        r#"resource "terraform_data" "slow" {{
          provisioner "local-exec" {{ command = "echo working; sleep {seconds}" }}
        }}
        resource "terraform_data" "then" {{ depends_on = [terraform_data.slow] }}"#
    )
}

#[tokio::test]
async fn the_examples_go_from_manifest_to_ready() {
    let team = team("examples").await;
    for (example, workspace, resources) in
        [("small", "small", 10), ("quickstart", "quickstart", 6), ("inputs", "service", 1)]
    {
        succeeded(team.kubectl(&["apply", "-f", &project(&format!("examples/{example}"))]));
        if example != "small" {
            let applied = Instant::now();
            let plan = team.until_of(workspace, "AwaitingApproval").await.current_plan.unwrap();
            eprintln!("{example}: a Plan to review after {:.2?}", applied.elapsed());
            team.approve(&plan).await;
        }
        assert_eq!(team.until_of(workspace, "UpToDate").await.resource_count, Some(resources));
    }
    team.until_tidy().await;
    succeeded(team.kubectl(&["wait", "pods", "--all", "--for=jsonpath={.status.phase}=Succeeded"]));
    let jobs = team.api::<Job>().list(&ListParams::default().labels("loam.dev/workspace=small")).await.unwrap();
    assert_eq!(jobs.iter().map(|job| &*job.owner_references()[0].kind).collect::<Vec<_>>(), ["Plan", "Plan"]);
    let logs = succeeded(team.kubectl(&["logs", "-l", "loam.dev/stage", "--tail=-1"]));
    assert_has(&logs, &["random_pet.name: Create finished"]);
    let visible = logs + &succeeded(team.kubectl(&["get", "jobs,pods,plans,events", "-o", "yaml"]));
    assert!(!visible.contains("not-a-real-token"));
    let followed = succeeded(crate::review::plugin(&team, "admin", &["logs", "-f", "quickstart"]));
    assert_has(&followed, &["random_pet.cluster: Create finished"]);

    succeeded(team.kubectl(&["delete", "workspaces", "--all"]));
    eventually("the Jobs to go", async || {
        team.api::<Job>().list(&Default::default()).await.unwrap().items.is_empty().then_some(())
    })
    .await;
    assert!(team.secret_names().await.contains(&"tfstate-default-small".into()));
}

#[tokio::test]
async fn a_run_reaches_only_its_own_objects_and_drains_when_its_pod_is_deleted() {
    let team = team("token").await;
    team.workspace(auto(&slow(10))).await;
    let pod = applying(&team).await;
    let plan = team.until("Applying").await.current_plan.unwrap();
    let run = pod.rsplit_once('-').unwrap().0;
    let ticket = &team.api::<Secret>().get(run).await.unwrap().data.unwrap()["ticket"].0;
    let mut config = Config::from_custom_kubeconfig(Kubeconfig::read_from(kubeconfig()).unwrap(), &Default::default())
        .await
        .unwrap();
    config.auth_info.token = Some(Ticket::from_bytes(ticket).unwrap().token.into());
    let reviews = Api::<SelfSubjectAccessReview>::all(loam::cluster::client(config).unwrap());
    succeeded(team.kubectl(&["delete", "pod", &pod, "--wait=false"]));
    for (verb, group, resource, name, allowed) in [
        ("update", "", "secrets", "tfstate-default-app", true),
        ("get", "", "secrets", "tfstate-default-other", false),
        ("get", "", "secrets", "loam-claim-tfstate-default-app", false),
        ("list", "", "secrets", "", false),
        ("create", "", "secrets", "tfstate-default-app", false),
        ("delete", "", "secrets", "tfstate-default-app", false),
        ("update", "coordination.k8s.io", "leases", "lock-tfstate-default-other", false),
        ("patch", "loam.dev", "plans", &plan, false),
        ("approve", "loam.dev", "workspaces", NAME, false),
    ] {
        let asked = json!({"namespace": team.name, "verb": verb, "group": group, "resource": resource, "name": name});
        let review = serde_json::from_value(json!({"spec": {"resourceAttributes": asked}})).unwrap();
        assert_eq!(
            reviews.create(&Default::default(), &review).await.unwrap().status.unwrap().allowed,
            allowed,
            "{asked}"
        );
    }

    let cut = team.phase(&plan, Phase::Failed).await;
    assert_eq!((cut.failure, cut.state.as_ref().unwrap().resource_count), (Some(Failure::Interrupted), 1));
    let ready = team.until("UpToDate").await;
    let rest = team.phase(&ready.last_applied_plan.unwrap(), Phase::Applied).await;
    assert_eq!(rest.summary.unwrap().to_string(), "1 to add, 0 to change, 0 to destroy");
}

/// The servers listen on loopback, which a Pod cannot reach. Returns `host` as Pods name it.
async fn for_pods(host: String) -> String {
    let listener = TcpListener::bind("10.244.0.1:0").await.unwrap();
    let address = listener.local_addr().unwrap().to_string();
    tokio::spawn(async move {
        while let Ok((mut pod, _)) = listener.accept().await {
            let mut server = TcpStream::connect(&host).await.unwrap();
            tokio::spawn(async move { tokio::io::copy_bidirectional(&mut pod, &mut server).await });
        }
    });
    address
}

#[tokio::test]
async fn pods_fetch_over_ssh_and_http_and_notice_a_commit() {
    let (team, git) = (team("git").await, GitServer::start());
    let (ssh, infra) = (SshServer::start(&git), git.repository("infra"));
    let (ssh_host, http_host) = (for_pods(ssh.host()).await, for_pods(git.plain_host()).await);
    git.repository("parts").commit(&[("main.tf", r#"resource "random_pet" "a" {}"#)]);
    let first = infra.commit(&[("main.tf", &format!("module \"a\" {{ source = \"git::http://{http_host}/parts\" }}"))]);
    let known_hosts = format!("* {}", ssh.known_hosts().split_once(' ').unwrap().1);
    let keys = json!({"identity": ssh.new_key(""), "known_hosts": known_hosts});
    team.secret("git", keys).await;
    let git_source = json!({"url": ssh.url(&infra).replace(&ssh.host(), &ssh_host), "secretRef": {"name": "git"}});
    team.workspace(with(auto(""), json!({"source": {"git": git_source, "interval": "2s"}}))).await;
    let ready = team.until("UpToDate").await;
    assert_eq!((ready.resource_count, ready.last_applied_revision), (Some(1), Some(format!("main@sha1:{first}"))));
    infra.commit(&[("more.tf", ONE)]);
    team.status_of(NAME, |status| status.resource_count == Some(2)).await;
}

#[tokio::test]
async fn pods_download_a_provider_once_into_their_namespaces_volume() {
    let (team, registry, disk) = (team("cache").await, Registry::start(), tempfile::tempdir().unwrap());
    registry.publish_real_provider("hashicorp/null", "3.0.0");
    let any_node = json!([{"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}]);
    let (class, size) = (json!({"storageClassName": team.name, "accessModes": ["ReadWriteOnce"]}), "1Gi");
    let volume = json!({
        "capacity": {"storage": size},
        "local": {"path": disk.path()},
        "nodeAffinity": {"required": {"nodeSelectorTerms": any_node}},
    });
    let volume = json!({"metadata": {"name": team.name}, "spec": with(class.clone(), volume)});
    succeeded(team.kubectl_apply(&with(json!({"apiVersion": "v1", "kind": "PersistentVolume"}), volume).to_string()));
    let runner = json!({
        "providerMirror": registry.mirror_url().replace(&registry.host(), &for_pods(registry.host()).await),
        "caCertificates": registry.ca(),
        "cache": {"claimSpec": with(class, json!({"resources": {"requests": {"storage": size}}}))},
    });
    let controller = json!({"watchNamespace": team.name, "selector": "shard=cache"});
    let shared = json!({"userRoles": false, "approvalPolicy": false});
    install_chart("cache", with(shared, json!({"runner": runner, "controller": controller})));

    team.in_shard("cache", NAME, auto(r#"resource "null_resource" "a" {}"#)).await;
    assert_eq!(team.until("UpToDate").await.resource_count, Some(1));
    assert_eq!(registry.count(".zip"), 1);
}

#[tokio::test]
async fn an_apply_outlives_its_workspace_and_plan() {
    let team = team("outlive").await;
    team.workspace(auto(&slow(4))).await;
    applying(&team).await;
    succeeded(team.kubectl(&["delete", "workspaces,plans", "--all", "--cascade=foreground"]));
    team.until_tidy().await;
    assert_eq!(team.addresses().await, ["terraform_data.slow", "terraform_data.then"]);
    assert_eq!(team.store(NAME).holder().await.unwrap(), None);
    // A Job that its Plan owned goes when the garbage collector gets to it.
    let no_jobs = async || team.api::<Job>().list(&Default::default()).await.unwrap().items.is_empty().then_some(());
    eventually("the Jobs to be deleted", no_jobs).await;
}

#[tokio::test]
async fn a_pod_that_cannot_start_or_dies_is_explained() {
    let team = team("pods").await;
    let container =
        |fields| json!({"runner": {"podTemplate": {"spec": {"containers": [with(json!({"name": "loam"}), fields)]}}}});
    team.workspace(with(module(ONE), container(json!({"image": "localhost/absent:1"})))).await;
    team.status_of(NAME, |status| message(status).contains("localhost/absent:1")).await;

    team.edit(container(json!({"command": ["/bin/sh", "-c", "exit 3"]}))).await;
    assert_has(message(&team.until("PlanFailed").await), &["without a report", "code 3"]);

    team.edit(container(json!({"imag": "x"}))).await;
    assert_has(message(&team.until("InvalidSpec").await), &["containers[0].imag"]);

    team.edit(json!({"runner": null})).await;
    team.review().await;
}

#[tokio::test]
async fn an_upgrade_and_an_uninstall_end_no_apply_and_lose_no_state() {
    let team = team("helm").await;
    let controller =
        |replicas: u32| json!({"watchNamespace": team.name, "selector": "shard=helm", "replicas": replicas});
    let install = |replicas| install_chart("passing", json!({"userRoles": false, "controller": controller(replicas)}));
    let gate = "until [ -e /tmp/open ]; do sleep 0.1; done";
    let spec = with(auto(&slow(0).replace("sleep 0", gate)), json!({"deletionPolicy": "Destroy"}));
    install(1);
    team.in_shard("helm", NAME, spec).await;
    let pod = applying(&team).await;
    let plan = team.until("Applying").await.current_plan.unwrap();

    install(2);
    let mut helm = Command::new("helm");
    helm.env("KUBECONFIG", kubeconfig()).args(["uninstall", "passing", "--namespace=loam-system", "--wait"]);
    succeeded(helm.output().unwrap());
    succeeded(team.kubectl(&["exec", &pod, "--", "/bin/sh", "-c", ": > /tmp/open"]));
    team.phase(&plan, Phase::Applied).await;
    assert_eq!(team.addresses().await, ["terraform_data.slow", "terraform_data.then"]);

    install(1);
    assert_eq!(team.until("UpToDate").await.last_applied_plan, Some(plan));
    team.delete(NAME).await;
    team.until_gone(NAME).await;
    assert!(team.addresses().await.is_empty());
}

#[tokio::test]
async fn a_destroy_whose_account_is_gone_says_so_and_keeps_no_other_namespace_waiting() {
    let (team, other) = (team("account").await, team("neighbour").await);
    let values = json!({"runner": {"maxRuns": 1}, "controller": {"selector": "shard=narrow"}});
    install_chart("narrow", with(values, json!({"userRoles": false, "approvalPolicy": false})));
    let create = async |team: &Team, more: Value| {
        team.in_shard("narrow", NAME, with(auto(ONE), more)).await;
        team.until("UpToDate").await;
    };
    succeeded(team.kubectl(&["create", "serviceaccount", "deployer"]));
    create(&team, json!({"deletionPolicy": "Destroy", "runner": {"serviceAccountName": "deployer"}})).await;
    succeeded(team.kubectl(&["delete", "serviceaccount", "deployer"]));
    team.delete(NAME).await;
    let stuck = team.status_of(NAME, |status| message(status).contains("ServiceAccount is missing")).await;
    assert_has(message(&stuck), &["set spec.deletionPolicy to Retain"]);
    create(&other, json!({})).await;

    team.edit(json!({"runner": null})).await;
    team.until_gone(NAME).await;
    assert!(team.addresses().await.is_empty());
}

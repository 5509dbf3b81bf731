//! States outlast their namespace, a rename, damage and a dead run.

use std::process::{Command, Output};

use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::api::{ListParams, Patch};
use kube::{Api, ResourceExt};
use loam::api::Phase;
use loam::cluster::{KubernetesStore, StateName};
use loam::state::{LockInfo, Store};
use rustix::process::Signal;
use serde_json::json;

use super::{Controller, Gate, chart, operated, team};
use crate::store::{LARGE, begin, created, intent, note, start_apply, state};
use crate::support::{eventually, kubeconfig};
use crate::team::{NAME, ONE, Team, assert_has, auto, message, succeeded, with};

const STATE: &str = "tfstate-default-app";

/// The operator's namespace, and one that it serves: with rights in that one alone, or in all.
async fn served(label: &str, everywhere: bool) -> (Team, Team, Controller) {
    let (home, tenant) = (team("home").await, team(label).await);
    let scope = if everywhere { "" } else { &tenant.name };
    let rbac = chart(&home, &[&format!("--set=controller.watchNamespace={scope}"), "--show-only=templates/rbac.yaml"]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, rbac).unwrap();
    succeeded(home.kubectl(&["--namespace=", "apply", "-f", file.path().to_str().unwrap()]));
    let controller = Controller::serve(&home, &tenant, &[], &[]);
    (home, tenant, controller)
}

/// Waits until the operator has this many copies, and returns their heads.
async fn copies(home: &Team, count: usize) -> Vec<Secret> {
    let heads = async || {
        let all = home.api::<Secret>().list(&ListParams::default().labels("loam.dev/kept-from")).await.unwrap();
        let heads: Vec<_> = all.into_iter().filter(|it| it.name_any().starts_with("tfstate-kept-")).collect();
        (heads.len() == count).then_some(heads)
    };
    eventually(&format!("{count} copies"), heads).await
}

/// Waits until the one copy is of the state as the apply has left it.
async fn copied(home: &Team, tenant: &Team) -> String {
    let caught_up = async || {
        let (copy, state) = (copies(home, 1).await.remove(0), tenant.api::<Secret>().get(STATE).await.unwrap());
        (copy.data == state.data && state.finalizers().is_empty()).then(|| copy.name_any())
    };
    eventually("the copy to catch up", caught_up).await
}

/// The one copy, once there is one, and its name.
async fn opened(home: &Team) -> (KubernetesStore, String) {
    let name = copies(home, 1).await[0].name_any();
    let state = StateName::new("kept", name.strip_prefix("tfstate-kept-").unwrap()).unwrap();
    (KubernetesStore::new(home.client.clone(), &home.name, state), name)
}

/// A state that the controller takes for a Workspace's.
fn labelled(team: &Team, name: &str) -> KubernetesStore {
    team.store(name).with_labels([("loam.dev/workspace".into(), name.into())].into())
}

async fn gone(tenant: &Team) {
    let namespaces = Api::<Namespace>::all(tenant.client.clone());
    eventually("the namespace to go", async || namespaces.get_opt(&tenant.name).await.unwrap().is_none().then_some(()))
        .await;
}

fn restore(home: &Team, copy: &str, into: &Team) -> Output {
    let mut loam = Command::new(env!("CARGO_BIN_EXE_loam"));
    loam.env("KUBECONFIG", kubeconfig())
        .args(["restore", copy, "-n", &home.name, "--into", &into.name])
        .output()
        .unwrap()
}

#[tokio::test]
async fn a_namespace_goes_with_no_controller_and_its_state_is_restored() {
    let (home, tenant, controller) = served("doomed", false).await;
    // The state is then on the second page of a listing.
    for number in 0..110 {
        tenant.create::<Secret>(json!({"metadata": {"name": format!("a{number}")}})).await;
    }
    tenant.workspace(auto(ONE)).await;
    tenant.named("empty", auto("output \"a\" { value = 1 }")).await;
    tenant.until("UpToDate").await;
    tenant.until_of("empty", "UpToDate").await;
    succeeded(tenant.kubectl(&["delete", "workspace", NAME]));
    let (copy, state) = (copied(&home, &tenant).await, tenant.state().await);
    drop(controller);
    succeeded(tenant.kubectl(&["delete", "namespace", &tenant.name, "--wait=false"]));
    gone(&tenant).await;

    let (anew, _controller) = operated("anew").await;
    anew.workspace(with(auto(ONE), json!({"state": {"mustExist": true}}))).await;
    assert_has(&succeeded(restore(&home, &copy, &anew)), &[STATE]);
    assert_eq!((anew.until("UpToDate").await.last_applied_plan, anew.state().await.objects), (None, state.objects));
    assert_has(&String::from_utf8_lossy(&restore(&home, &copy, &anew).stderr), &["already holds a state"]);
    assert_has(&String::from_utf8_lossy(&restore(&home, "other", &anew).stderr), &["not a copy"]);
}

#[tokio::test]
async fn a_namespace_that_is_made_again_waits_for_a_word_on_each_copy() {
    let (home, tenant, controller) = served("reborn", true).await;
    let make = async || {
        tenant.workspace(auto(ONE)).await;
        tenant.named("other", auto(ONE)).await;
    };
    make().await;
    tenant.until("UpToDate").await;
    tenant.until_of("other", "UpToDate").await;
    tenant.until_tidy().await;
    let (before, kept) = (tenant.state().await, copies(&home, 2).await);
    let [copy, other] = [0, 1].map(|at| kept[at].name_any());
    let released = async || {
        let all = tenant.api::<Secret>().list_metadata(&Default::default()).await.unwrap();
        all.iter().all(|it| it.finalizers().is_empty()).then_some(())
    };
    eventually("the states to be copied", released).await;
    drop(controller);
    succeeded(tenant.kubectl(&["delete", "namespace", &tenant.name, "--wait=false"]));
    gone(&tenant).await;
    succeeded(tenant.kubectl(&["create", "namespace", &tenant.name]));
    make().await;
    tenant.named("new", auto(ONE)).await;

    let _controller = Controller::serve(&home, &tenant, &[], &[]);
    let ignoring = |copy: &str| format!("loam.dev/ignore-copy={copy}");
    let stopped = tenant.until("StateMissing").await;
    assert_has(message(&stopped), &[&format!("loam restore -n {} {copy}", home.name), &ignoring(&copy)]);
    tenant.until_of("other", "StateMissing").await;
    tenant.until_of("new", "UpToDate").await;
    assert!(tenant.plans().await.len() == 1 && !tenant.state().await.exists());

    succeeded(tenant.kubectl(&["annotate", "workspace", NAME, "other", &ignoring(&other)]));
    assert!(tenant.until_of("other", "UpToDate").await.last_applied_plan.is_some());
    succeeded(restore(&home, &copy, &tenant));
    assert_eq!(
        (tenant.until("UpToDate").await.last_applied_plan, tenant.state().await.objects),
        (None, before.objects)
    );
}

#[tokio::test]
async fn a_copy_outlasts_the_deletion_of_every_secret() {
    let (home, tenant, controller) = served("swept", false).await;
    tenant.workspace(auto(ONE)).await;
    tenant.until("UpToDate").await;
    let (copy, before) = (copied(&home, &tenant).await, tenant.state().await);
    drop(controller);
    succeeded(tenant.kubectl(&["delete", "secrets", "--all"]));
    // The Workspace is another shard's, so its claim is not made again.
    let _controller = Controller::serve(&home, &tenant, &["--selector=shard=none"], &[]);
    // A turn takes the states in order, so the copy of this one shows that the first has had its turn.
    let later = labelled(&tenant, "later");
    later.read().await.unwrap();
    later.commit(&state(1, &[10]), &[]).await.unwrap();
    copies(&home, 2).await;
    succeeded(restore(&home, &copy, &tenant));
    assert!(tenant.state().await == before);
}

#[tokio::test]
async fn a_state_in_parts_is_copied_restored_and_renamed_with_all_beside_it() {
    let (home, tenant, _controller) = served("in-parts", false).await;
    let writer = labelled(&tenant, NAME);
    let (first, second) = (state(1, &[LARGE]), state(2, &[LARGE, LARGE]));
    start_apply(&writer, &first).await;
    writer.commit(&second, &[]).await.unwrap();
    writer.journal(&[begin(&second)]).await.unwrap();
    writer.write_notes(&note("a", json!(1))).await.unwrap();
    writer.journal(&[&created(2, 100_000)[..], &[intent(3)]].concat()).await.unwrap();
    writer.unlock_as_it_is().await.unwrap();
    let stored = writer.read().await.unwrap();
    let (copy, name) = opened(&home).await;
    eventually("the copy to catch up", async || copy.read().await.ok().filter(|it| *it == stored)).await;

    let (anew, _controller) = operated("renamed").await;
    succeeded(restore(&home, &name, &anew));
    let spec = with(auto(ONE), json!({"suspend": true, "state": {"adoptFrom": NAME}}));
    anew.named("next", spec).await;
    let is_old = |name: &String| name.ends_with(STATE) && !name.starts_with("loam-claim-");
    eventually("the old state to go", async || (!anew.secret_names().await.iter().any(is_old)).then_some(())).await;
    let moved = anew.store("next");
    assert!(moved.read().await.unwrap() == stored && stored.pending_journal && stored.in_doubt.len() == 1);
    assert!(moved.recall(&moved.history().await.unwrap()[1]).await.unwrap() == first);
    assert!(moved.holder().await.unwrap().is_some(), "stock tools would miss the journal");
}

#[tokio::test]
async fn a_copy_follows_a_journal_that_never_rests() {
    let (home, tenant, _controller) = served("restless", false).await;
    let writer = labelled(&tenant, NAME);
    start_apply(&writer, &state(1, &[10])).await;
    let (copy, _) = opened(&home).await;
    let apply = async {
        for number in 1..u64::MAX {
            writer.journal(&created(number, 10)).await.unwrap();
        }
    };
    let followed = async || copy.read().await.ok().filter(|it| it.state.objects.len() > 5);
    tokio::select! {
        () = apply => unreachable!(),
        _ = eventually("the copy to follow", followed) => {}
    }
}

#[tokio::test]
async fn an_apply_in_flight_holds_its_namespace_until_the_journal_is_copied() {
    let ((home, tenant, controller), gate) = (served("in-flight", true).await, Gate::new());
    tenant.workspace(auto(&gate.module())).await;
    gate.reached().await;
    controller.signal_apply(Signal::KILL).await;
    drop(controller);
    succeeded(tenant.kubectl(&["delete", "namespace", &tenant.name, "--wait=false"]));
    let held = async || tenant.api::<Secret>().get(STATE).await.unwrap().metadata.deletion_timestamp;
    eventually("the state to be held", held).await;

    let _controller = Controller::serve(&home, &tenant, &[], &[]);
    gone(&tenant).await;
    let anew = team("anew").await;
    succeeded(restore(&home, &copies(&home, 1).await[0].name_any(), &anew));
    assert_eq!(anew.addresses().await[0], "terraform_data.first");
    assert_eq!(anew.store(NAME).read().await.unwrap().in_doubt.len(), 1);
}

#[tokio::test]
async fn a_person_can_delete_a_state_and_its_copy_goes_with_the_workspace() {
    let ((home, tenant, _controller), gate) = (served("on-purpose", true).await, Gate::new());
    tenant.workspace(auto(ONE)).await;
    let ready = tenant.until("UpToDate").await;
    succeeded(home.kubectl(&["delete", "secret", &copied(&home, &tenant).await]));
    // This controller watches only the tenant, where any change to a state's Secrets brings on a turn.
    succeeded(tenant.kubectl(&["annotate", "secret", &format!("loam-claim-{STATE}"), "touched=now"]));
    let copy = copied(&home, &tenant).await;
    succeeded(tenant.kubectl(&["delete", "secret", STATE]));
    tenant.until("StateMissing").await;
    succeeded(restore(&home, &copy, &tenant));
    assert_eq!(tenant.until("UpToDate").await.last_applied_plan, ready.last_applied_plan);

    tenant.edit(auto(&gate.module())).await;
    gate.reached().await;
    assert_eq!(tenant.api::<Secret>().get(STATE).await.unwrap().finalizers(), ["loam.dev/keep-state"]);
    succeeded(tenant.kubectl(&["delete", "--timeout=60s", &format!("secret/{STATE}"), "workspace/app"]));
    gate.open();
    copies(&home, 0).await;
}

#[tokio::test]
async fn a_rename_moves_the_state_and_stops_the_old_workspace() {
    let ((team, _controller), gate) = (operated("rename").await, Gate::new());
    let adopting = |old: &str| with(auto(&gate.module()), json!({"state": {"adoptFrom": old}}));
    team.named("last", adopting("next")).await;
    assert_has(message(&team.until_of("last", "StateMissing").await), &["Workspace next", "adoptFrom"]);
    succeeded(team.kubectl(&["delete", "workspace", "last"]));

    team.workspace(with(auto(&gate.module()), json!({"state": {"secretSuffix": "odd"}}))).await;
    gate.reached().await;
    team.named("next", adopting(NAME)).await;
    team.until_of("next", "StateLocked").await;
    gate.open();
    let moved = team.until_of("next", "UpToDate").await;
    assert_eq!((moved.resource_count, moved.last_applied_plan), (Some(3), None));
    assert_has(message(&team.until("StateConflict").await), &["Workspace next has taken over"]);

    succeeded(team.kubectl(&["delete", "workspace", NAME, "next"]));
    team.named("last", adopting("next")).await;
    assert_eq!((team.until_of("last", "UpToDate").await.resource_count, gate.passes()), (Some(3), 1));
    let names = team.secret_names().await;
    assert_eq!(names.iter().filter(|name| name.starts_with("tfstate-")).collect::<Vec<_>>(), ["tfstate-default-last"]);
    team.tofu("last", &gate.module()).succeeds(&["plan", "-detailed-exitcode"]);
}

#[tokio::test]
async fn a_rename_replaces_no_state() {
    let (team, _controller) = operated("two-states").await;
    team.named("old", auto(ONE)).await;
    team.workspace(auto(ONE)).await;
    team.until("UpToDate").await;
    team.until_of("old", "UpToDate").await;
    let state = team.state().await;
    team.edit(json!({"state": {"adoptFrom": "old"}})).await;
    assert_has(message(&team.until("StateConflict").await), &["tfstate-default-old", STATE]);
    assert!(team.state().await == state && team.until_of("old", "UpToDate").await.holds("Ready"));
}

#[tokio::test]
async fn damage_stops_the_workspace_until_it_is_repaired() {
    let (team, _controller) = operated("damage").await;
    team.workspace(auto(ONE)).await;
    let ready = team.until("UpToDate").await;
    let whole = team.api::<Secret>().get(STATE).await.unwrap().data;
    let write =
        async |patch| team.api::<Secret>().patch(STATE, &Default::default(), &Patch::Merge(patch)).await.unwrap();
    write(json!({"stringData": {"tfstate": "cut short"}})).await;
    team.annotate("loam.dev/requestedAt", json!("now")).await;
    let stopped = team.until("StateDamaged").await;
    assert!(stopped.holds("Stalled") && stopped.resource_count == Some(1));
    assert_has(message(&stopped), &[STATE, "damaged"]);

    write(json!({"data": whole})).await;
    let repaired = team.until("UpToDate").await;
    assert_eq!(repaired.last_applied_plan, ready.last_applied_plan);
    assert!(
        team.plans().await.iter().any(|plan| Some(plan.name_any()) == repaired.current_plan && plan.retries() == 0)
    );
}

#[tokio::test]
async fn a_dead_runs_lock_is_freed_although_no_run_follows() {
    let ((team, controller), gate) = (operated("dead-lock").await, Gate::new());
    team.workspace(auto(&gate.module())).await;
    gate.reached().await;
    team.edit(json!({"suspend": true})).await;
    let plan = team.until("Applying").await.current_plan.unwrap();
    controller.signal_apply(Signal::KILL).await;
    team.phase(&plan, Phase::Failed).await;
    let store = team.store(NAME);
    eventually("the lock to be free", async || store.holder().await.unwrap().is_none().then_some(())).await;
    let stored = store.read().await.unwrap();
    assert_eq!((stored.pending_journal, stored.in_doubt.len(), team.plans().await.len()), (false, 1, 1));
}

#[tokio::test]
async fn a_dead_runs_lock_on_a_state_in_parts_is_freed() {
    let (team, _controller) = operated("dead-large").await;
    let (dead, large) = (team.store(NAME).with_lease_seconds(1), state(1, &[LARGE]));
    dead.lock(&LockInfo { info: "loam, run app-apply".into(), ..LockInfo::new("OperationTypeApply") }).await.unwrap();
    dead.read().await.unwrap();
    dead.commit(&large, &[]).await.unwrap();
    dead.journal(&[&[begin(&large)], &created(1, 10)[..]].concat()).await.unwrap();
    drop(dead);
    team.workspace(with(auto(ONE), json!({"suspend": true}))).await;
    let store = team.store(NAME);
    eventually("the lock to be free", async || store.holder().await.unwrap().is_none().then_some(())).await;
    let stored = store.read().await.unwrap();
    assert!(!stored.pending_journal && stored.state == state(2, &[LARGE, 10]));
}

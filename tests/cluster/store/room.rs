//! A run that may only get and update the objects that were reserved for it.

use async_trait::async_trait;
use k8s_openapi::api::rbac::v1::{Role, RoleBinding};
use loam::cluster::{Reserved, Room};
use loam::diagnostic::Diagnostic;
use tokio::sync::watch;

use super::*;
use crate::support::{client_of, eventually};

struct Requests(watch::Sender<usize>);

#[async_trait]
impl Room for Requests {
    async fn request(&self, parts: usize) -> loam::diagnostic::Result<()> {
        self.0.send(parts).map_err(|_| Diagnostic::error("Nobody listens").into())
    }
}

/// Does the controller's part for a run that is alice.
async fn grant(namespace: &Namespace, parts: usize) {
    let Reserved { secrets, leases } = store(namespace).reserve(parts).await.unwrap();
    let (metadata, verbs) = (json!({"name": format!("run-{parts}")}), ["get", "update"]);
    let rules = json!([
        {"apiGroups": [""], "resources": ["secrets"], "resourceNames": secrets, "verbs": verbs},
        {"apiGroups": ["coordination.k8s.io"], "resources": ["leases"], "resourceNames": leases, "verbs": verbs},
    ]);
    namespace.create::<Role>(json!({"metadata": metadata, "rules": rules})).await;
    let role = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "Role", "name": metadata["name"]});
    let subjects = json!([{"kind": "User", "name": "alice"}]);
    namespace.create::<RoleBinding>(json!({"metadata": metadata, "roleRef": role, "subjects": subjects})).await;
}

async fn restricted_run(namespace: &Namespace) -> (KubernetesStore, watch::Receiver<usize>) {
    grant(namespace, 0).await;
    let (requests, requested) = watch::channel(0);
    let run = store_through(&client_of("alice").await, namespace).with_room(Arc::new(Requests(requests)));
    eventually("the role", async || run.holder().await.ok()).await;
    (run, requested)
}

#[tokio::test]
async fn a_run_records_on_while_nobody_gives_it_room() {
    let namespace = Namespace::new("room").await;
    let (run, requested) = restricted_run(&namespace).await;
    start_apply(&run, &state(1, &[])).await;
    for number in 0..2 {
        run.journal(&created(number, 20_000)).await.unwrap();
    }
    assert!(*requested.borrow() > 0);
    drop(requested);
    for number in 2..5 {
        run.journal(&created(number, 20_000)).await.unwrap();
    }
    assert!(store(&namespace).read().await.unwrap().state == state(2, &[20_000; 5]));
    run.unlock().await.unwrap();
    assert_eq!(namespace.secret_names().await, [ANNEX, JOURNAL, HEAD]);
}

#[tokio::test]
async fn a_state_that_outgrows_its_room_waits_for_more() {
    let namespace = Namespace::new("room").await;
    let (run, mut requested) = restricted_run(&namespace).await;
    let large = state(1, &[LARGE]);
    lock_and_read(&run).await;
    let controller = async {
        let parts = *requested.wait_for(|&parts| parts > 0).await.unwrap();
        grant(&namespace, parts).await;
    };
    tokio::join!(run.commit(&large, &[]), controller).0.unwrap();
    run.unlock().await.unwrap();
    assert!(run.read().await.unwrap().state == large);

    // Unasked, the next run gets two parts for this state, two for the next, and more for a journal.
    let reserved = store(&namespace).reserve(0).await.unwrap().secrets;
    assert!(reserved.iter().filter(|name| name.starts_with("loam-part-")).count() > 4);
}

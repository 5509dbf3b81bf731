//! One writer at a time, whatever becomes of the lock.

use k8s_openapi::api::coordination::v1::Lease;
use tokio_util::sync::CancellationToken;

use super::*;
use crate::support::{Proxy, Verdict};

#[tokio::test]
async fn a_live_holder_keeps_its_lock_whatever_the_clocks_say() {
    let namespace = Namespace::new("fence").await;
    let (holder, info) = (store(&namespace).with_lease_seconds(10), LockInfo::new("apply"));
    holder.lock(&info).await.unwrap();
    let long_ago = Patch::Merge(json!({"spec": {"renewTime": "2001-01-01T00:00:00.000000Z"}}));
    namespace.api::<Lease>().patch(LEASE, &Default::default(), &long_ago).await.unwrap();

    let other = store(&namespace);
    assert!(matches!(other.lock(&LockInfo::new("plan")).await, Err(LockError::Held(held)) if *held == info));
    holder.unlock().await.unwrap();
    other.lock(&LockInfo::new("plan")).await.unwrap();
}

#[tokio::test]
async fn of_many_that_race_for_the_lock_one_gets_it() {
    let namespace = Namespace::new("fence").await;
    let stores: Vec<_> = (0..8).map(|_| store(&namespace).with_lease_seconds(10)).collect();
    let attempts = stores.iter().map(async |store| store.lock(&LockInfo::new("apply")).await);
    let results = futures::future::join_all(attempts).await;
    assert_eq!(results.iter().filter(|result| result.is_ok()).count(), 1);
    assert_eq!(results.iter().filter(|result| matches!(result, Err(LockError::Held(_)))).count(), 7);
}

#[tokio::test]
async fn a_holder_that_was_taken_over_can_write_nothing() {
    let namespace = Namespace::new("fence").await;
    let proxy = Proxy::new(namespace.client.clone()).await;
    let stale = store_through(&proxy.client, &namespace).with_lease_seconds(1);
    start_apply(&stale, &state(1, &[])).await;
    stale.journal(&created(0, 10)).await.unwrap();

    // It hears nothing of the Lease, so only the seal can stop it.
    let woken = CancellationToken::new();
    let asleep = Verdict::Delay(woken.clone());
    proxy.judge(move |call| if call.name == LEASE { asleep.clone() } else { Verdict::Pass });
    let next = store(&namespace);
    let before = lock_and_read(&next).await;

    assert_fails(stale.journal(&[intent(1)]).await, "changed by another writer");
    assert_fails(stale.commit(&state(9, &[]), &[]).await, "changed by another writer");
    assert_fails(stale.commit(&state(9, &[LARGE]), &[]).await, "changed by another writer");
    woken.cancel();
    stale.read().await.unwrap();
    assert_fails(stale.commit(&state(9, &[]), &[]).await, "lock was lost");
    stale.unlock().await.unwrap();

    assert_eq!(store(&namespace).read().await.unwrap(), before);
    assert_eq!(namespace.secret_names().await, [ANNEX, JOURNAL, HEAD]);
    let lease = namespace.api::<Lease>().get(LEASE).await.unwrap().spec.unwrap();
    assert_eq!((lease.holder_identity.is_some(), lease.lease_transitions), (true, Some(1)));
    next.commit(&before.state, &[]).await.unwrap();
}

#[tokio::test]
async fn deleting_the_lease_makes_no_second_writer() {
    let namespace = Namespace::new("fence").await;
    let first = store(&namespace).with_lease_seconds(3600);
    start_apply(&first, &state(1, &[])).await;
    namespace.api::<Lease>().delete(LEASE, &Default::default()).await.unwrap();
    lock_and_read(&store(&namespace)).await;
    assert_fails(first.journal(&[intent(0)]).await, "changed by another writer");
}

#[tokio::test]
async fn force_unlock_needs_the_id_and_keeps_what_was_recorded() {
    let namespace = Namespace::new("fence").await;
    let (holder, person) = (store(&namespace).with_lease_seconds(3600), store(&namespace));
    assert_fails(person.force_unlock("any").await, "not locked");
    start_apply(&holder, &state(1, &[])).await;
    holder.journal(&created(0, 10)).await.unwrap();

    assert_fails(person.force_unlock("wrong").await, "another ID");
    person.force_unlock(&person.holder().await.unwrap().unwrap().info.id).await.unwrap();
    assert_fails(holder.journal(&[intent(1)]).await, "changed by another writer");
    assert_eq!(person.holder().await.unwrap(), None);
    assert_eq!(person.read().await.unwrap(), Stored { state: state(2, &[10]), ..Stored::default() });
}

#[tokio::test]
async fn a_new_label_is_no_conflict_but_a_recreated_secret_is() {
    let namespace = Namespace::new("fence").await;
    let (holder, api) = (store(&namespace), namespace.api::<Secret>());
    start_apply(&holder, &state(1, &[])).await;
    patch_secret(&namespace, HEAD, json!({"metadata": {"labels": {"backup": "daily"}}})).await;
    holder.commit(&state(2, &[10]), &[]).await.unwrap();
    let mut head = api.get(HEAD).await.unwrap();
    assert_eq!(head.labels()["backup"], "daily");

    api.delete(HEAD, &Default::default()).await.unwrap();
    (head.metadata.uid, head.metadata.resource_version) = (None, None);
    api.create(&Default::default(), &head).await.unwrap();
    assert_fails(holder.commit(&state(3, &[]), &[]).await, "changed by another writer");
}

#[tokio::test]
async fn a_write_whose_reply_is_lost_happens_once() {
    for loss in [Verdict::LoseReply, Verdict::FailReply] {
        let namespace = Namespace::new("fence").await;
        let proxy = Proxy::new(namespace.client.clone()).await;
        let mut repeats = std::collections::BTreeSet::new();
        proxy.judge(move |call| {
            if call.method == "GET" || repeats.remove(&call.size) {
                return Verdict::Pass;
            }
            repeats.insert(call.size);
            loss.clone()
        });
        let writer = store_through(&proxy.client, &namespace);
        start_apply(&writer, &state(1, &[])).await;
        writer.journal(&created(0, 10)).await.unwrap();

        let journal = namespace.api::<Secret>().get(JOURNAL).await.unwrap().data.unwrap();
        let records = std::io::read_to_string(flate2::read::MultiGzDecoder::new(&*journal["records"].0)).unwrap();
        assert_eq!((records.matches("\"begin\"").count(), records.matches("\"settled\"").count()), (1, 1));
        writer.commit(&state(2, &[10]), &[]).await.unwrap();
        writer.unlock().await.unwrap();
        assert_eq!(writer.holder().await.unwrap(), None);
        assert_eq!(writer.read().await.unwrap(), Stored { state: state(2, &[10]), ..Stored::default() });
    }
}

#[tokio::test]
async fn an_abandoned_write_is_seen_through_before_the_lock_is_released() {
    let namespace = Namespace::new("fence").await;
    let proxy = Proxy::new(namespace.client.clone()).await;
    let first = store_through(&proxy.client, &namespace);
    save(&namespace, &state(1, &[])).await;
    lock_and_read(&first).await;

    let sent = CancellationToken::new();
    let send = sent.clone();
    proxy.judge(move |call| {
        if call.name != HEAD || send.is_cancelled() {
            return Verdict::Pass;
        }
        send.cancel();
        Verdict::Delay(CancellationToken::new())
    });
    assert!(sent.run_until_cancelled(first.commit(&state(2, &[10]), &[])).await.is_none());
    first.unlock().await.unwrap();

    assert_eq!(lock_and_read(&store(&namespace)).await.state, state(2, &[10]));
}

#[tokio::test]
async fn waiting_for_a_silent_holder_ends_with_a_cancellation() {
    let namespace = Namespace::new("patience").await;
    store(&namespace).with_lease_seconds(3600).lock(&LockInfo::new("dead")).await.unwrap();
    for timeout in [std::time::Duration::ZERO, std::time::Duration::MAX] {
        let (next, cancel) = (store(&namespace), CancellationToken::new());
        let mut wait = std::pin::pin!(loam::run::lock(&next, "test", timeout, &cancel));
        assert!(tokio::time::timeout(std::time::Duration::from_millis(300), &mut wait).await.is_err());
        cancel.cancel();
        assert!(wait.await.is_err());
    }
}

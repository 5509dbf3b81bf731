//! Recording changes as they happen.

use loam::state::{HISTORY, InDoubt};

use super::*;
use crate::support::{Proxy, Verdict};

#[tokio::test]
async fn a_killed_apply_leaves_its_finished_changes_and_its_doubts() {
    let namespace = Namespace::new("journal").await;
    let killed = store(&namespace).with_lease_seconds(1);
    start_apply(&killed, &state(1, &[])).await;
    killed.journal(&[intent(0), intent(1)]).await.unwrap();
    killed.journal(&created(0, 10)).await.unwrap();
    drop(killed);

    let in_doubt = vec![InDoubt { address: address(1), action: Mutation::Create }];
    let mut expected = Stored { state: state(2, &[10]), in_doubt, pending_journal: true, ..Stored::default() };
    assert_eq!(store(&namespace).read().await.unwrap(), expected);

    let next = store(&namespace);
    assert_eq!(lock_and_read(&next).await, expected);
    next.unlock().await.unwrap();
    expected.pending_journal = false;
    assert_eq!(store(&namespace).read().await.unwrap(), expected);
    assert_eq!(next.holder().await.unwrap(), None);
}

#[tokio::test]
async fn a_small_apply_takes_few_objects_and_calls() {
    let namespace = Namespace::new("journal").await;
    let reserved = store(&namespace).reserve(0).await.unwrap();
    assert_eq!(
        (reserved.secrets, reserved.leases),
        (vec![HEAD.into(), JOURNAL.into(), ANNEX.into()], vec![LEASE.into()])
    );
    save(&namespace, &state(1, &[])).await;

    let proxy = Proxy::new(namespace.client.clone()).await;
    let store = store_through(&proxy.client, &namespace).with_lease_seconds(3600);
    let stored = lock_and_read(&store).await;
    store.journal(&[begin(&stored.state), intent(0)]).await.unwrap();
    store.journal(&created(0, 10)).await.unwrap();
    store.commit(&state(2, &[10]), &[]).await.unwrap();
    store.unlock().await.unwrap();

    let calls = proxy.take_calls();
    let mut calls: Vec<(&str, &str)> = calls.iter().map(|call| (call.method.as_str(), call.name.as_str())).collect();
    // These two are made at once.
    calls[3..5].sort();
    let lock_and_read = [("GET", LEASE), ("PUT", LEASE), ("GET", JOURNAL), ("GET", ANNEX), ("GET", HEAD)];
    let record = [("GET", LEASE), ("PUT", JOURNAL), ("PUT", HEAD), ("PUT", JOURNAL)];
    let commit_and_unlock = [("PUT", HEAD), ("PUT", JOURNAL), ("PUT", ANNEX), ("PUT", LEASE)];
    assert_eq!(calls, [&lock_and_read[..], &record, &commit_and_unlock].concat());
    assert_eq!(namespace.secret_names().await, [ANNEX, JOURNAL, HEAD]);
}

#[tokio::test]
async fn a_record_costs_the_same_however_large_the_state_and_the_journal() {
    let namespace = Namespace::new("journal").await;
    let proxy = Proxy::new(namespace.client.clone()).await;
    let writer = store_through(&proxy.client, &namespace);
    let mut sizes = vec![LARGE];
    start_apply(&writer, &state(1, &sizes)).await;
    proxy.take_calls();

    for size in [[20_000; 6].as_slice(), &[LARGE], &[20_000; 3]].concat() {
        writer.journal(&created(sizes.len() as u64, size)).await.unwrap();
        sizes.push(size);
    }
    let calls = proxy.take_calls();
    assert!(calls.iter().all(|call| call.name != HEAD));
    assert!(calls.iter().all(|call| call.name != JOURNAL || call.size < 48_000), "{calls:?}");
    assert!(store(&namespace).read().await.unwrap().state == state(2, &sizes));

    // The large state takes up room until it has left the history.
    for serial in (2..).take(HISTORY) {
        writer.commit(&state(serial, &[10]), &[]).await.unwrap();
    }
    assert!(bytes_in_secrets(&namespace).await < 5000);
}

#[tokio::test]
async fn a_journal_that_a_commit_failed_to_empty_is_not_replayed() {
    let namespace = Namespace::new("journal").await;
    let proxy = Proxy::new(namespace.client.clone()).await;
    let killed = store_through(&proxy.client, &namespace).with_lease_seconds(1);
    start_apply(&killed, &state(1, &[])).await;
    killed.journal(&created(0, 10)).await.unwrap();

    proxy.judge(|call| if call.name == JOURNAL { Verdict::LoseRequest } else { Verdict::Pass });
    let (committed, reader) = (state(2, &[10]), store(&namespace));
    let switched = async || (!reader.read().await.unwrap().pending_journal).then_some(());
    tokio::select! {
        _ = killed.commit(&committed, &[]) => panic!("the journal was emptied"),
        () = crate::support::eventually("the head to switch", switched) => drop(killed),
    }

    let next = store(&namespace);
    assert_eq!(lock_and_read(&next).await, Stored { state: committed.clone(), ..Stored::default() });
    next.journal(&[begin(&committed)]).await.unwrap();
    next.journal(&created(1, 10)).await.unwrap();
    assert_eq!(reader.read().await.unwrap().state, state(3, &[10, 10]));
}

#[tokio::test]
async fn a_spoiled_journal_is_an_error_and_keeps_stock_tools_out() {
    let namespace = Namespace::new("journal").await;
    let killed = store(&namespace).with_lease_seconds(1);
    start_apply(&killed, &state(1, &[])).await;
    drop(killed);
    let tofu = namespace.tofu("app", "");
    patch_secret(&namespace, JOURNAL, json!({"data": {"records": null}})).await;

    for _ in 0..2 {
        let next = store(&namespace).with_lease_seconds(3600);
        next.lock(&LockInfo::new("test")).await.unwrap();
        assert_fails(next.read().await, "do not match their checksum");
        assert_fails(next.unlock().await, "do not match their checksum");
    }
    assert!(tofu.fails(&["plan"]).contains("loam has recorded changes"));
}

#[tokio::test]
async fn the_refusals_of_a_server_that_has_just_restarted_are_outwaited() {
    let namespace = Namespace::new("restart").await;
    let proxy = Proxy::new(namespace.client.clone()).await;
    let run = store_through(&proxy.client, &namespace);
    start_apply(&run, &state(1, &[])).await;
    let script = |verdicts: Vec<Verdict>| {
        let mut verdicts = verdicts.into_iter();
        proxy.judge(move |call| if call.name == JOURNAL { verdicts.next() } else { None }.unwrap_or(Verdict::Pass));
    };
    script(vec![Verdict::Forbid; 3]);
    run.journal(&created(0, 10)).await.unwrap();
    script(vec![Verdict::LoseRequest, Verdict::Forbid, Verdict::Forbid]);
    assert!(run.read().await.unwrap().state == state(2, &[10]));
    run.unlock().await.unwrap();
}

#[tokio::test]
async fn a_persistent_run_records_a_change_once_the_server_takes_it() {
    let namespace = Namespace::new("persistent").await;
    let proxy = Proxy::new(namespace.client.clone()).await;
    let run = store_through(&proxy.client, &namespace).persistent();
    start_apply(&run, &state(1, &[])).await;
    // A refusal to create is believed at once, and a large record needs a part.
    let mut refusals = vec![Verdict::Forbid; 2];
    proxy.judge(move |call| if call.method == "POST" { refusals.pop() } else { None }.unwrap_or(Verdict::Pass));
    run.journal(&created(0, 50_000)).await.unwrap();
    assert!(store(&namespace).read().await.unwrap().state == state(2, &[50_000]));
}

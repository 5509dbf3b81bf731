//! Earlier states, and whole copies.

use loam::state::{HISTORY, InDoubt, ReadError};

use super::*;

async fn serials(store: &KubernetesStore) -> Vec<u64> {
    store.history().await.unwrap().iter().map(|version| version.serial).collect()
}

#[tokio::test]
async fn the_last_states_are_kept_whatever_their_size() {
    let namespace = Namespace::new("history").await;
    let writer = store(&namespace);
    lock_and_read(&writer).await;
    let sizes = [LARGE, 10, 200_000, LARGE, 10, 200_000, 10];
    let states: Vec<State> = (1..).zip(sizes).map(|(serial, size)| state(serial, &[size, serial as usize])).collect();
    for each in &states {
        writer.commit(each, &[]).await.unwrap();
    }
    let history = writer.history().await.unwrap();
    assert_eq!(history.len(), HISTORY);
    for (version, expected) in history.iter().zip(states.iter().rev()) {
        assert!(version.resources == 2 && writer.recall(version).await.unwrap() == *expected);
    }
    assert!(bytes_in_secrets(&namespace).await < LARGE + 500_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_stock_tools_state_enters_the_history_before_it_is_replaced() {
    let namespace = Namespace::new("history").await;
    namespace.tofu("app", r#"resource "terraform_data" "a" {}"#).succeeds(&["apply", "-auto-approve"]);
    let loam = store(&namespace);
    let theirs = loam.read().await.unwrap().state;
    loam.commit(&state(9, &[]), &[]).await.unwrap();
    assert_eq!(serials(&loam).await, [9, theirs.serial]);
    assert_eq!(loam.recall(&loam.history().await.unwrap()[1]).await.unwrap(), theirs);
}

#[tokio::test]
async fn a_vanished_state_comes_back_from_the_history_with_its_journal() {
    let namespace = Namespace::new("history").await;
    let killed = store(&namespace).with_lease_seconds(1);
    start_apply(&killed, &state(1, &[LARGE])).await;
    killed.write_notes(&note("a", json!(1))).await.unwrap();
    killed.journal(&created(1, 10)).await.unwrap();
    drop(killed);
    namespace.api::<Secret>().delete(HEAD, &Default::default()).await.unwrap();

    let person = store(&namespace);
    assert!(matches!(person.try_read().await, Err(ReadError::Damaged(_))));
    let kept = person.recall(&person.history().await.unwrap()[0]).await.unwrap();
    let salvaged = person.salvage(kept).await.unwrap();
    person.commit(&salvaged.state, &salvaged.in_doubt).await.unwrap();
    let expected = Stored { state: state(2, &[LARGE, 10]), notes: note("a", json!(1)), ..Stored::default() };
    assert!(person.read().await.unwrap() == expected);
}

#[tokio::test]
async fn a_state_is_copied_whole_to_another_namespace_and_back() {
    let (home, refuge) = (Namespace::new("home").await, Namespace::new("refuge").await);
    let (original, copy) = (store(&home), store(&refuge));
    assert_fails(original.copy_to(&copy).await, "no state to copy");
    start_apply(&original, &state(1, &[LARGE])).await;
    original.write_notes(&note("a", json!(1))).await.unwrap();
    original.journal(&[&created(1, 10)[..], &[intent(2)]].concat()).await.unwrap();
    original.unlock_as_it_is().await.unwrap();

    let in_doubt = vec![InDoubt { address: address(2), action: Mutation::Create }];
    let expected = original.read().await.unwrap();
    assert!(
        expected.state.objects.len() == 2 && expected.in_doubt == in_doubt && expected.notes == note("a", json!(1))
    );
    original.copy_to(&copy).await.unwrap();
    assert!(copy.read().await.unwrap() == expected);
    assert_eq!(serials(&copy).await, [1]);
    assert_fails(original.copy_to(&copy).await, "already holds a state");

    original.delete().await.unwrap();
    assert_eq!(home.secret_names().await, [""; 0]);
    copy.copy_to(&original).await.unwrap();
    assert!(store(&home).read().await.unwrap() == expected);
}

#[tokio::test]
async fn an_older_copy_replaces_no_journal_and_no_history() {
    for finishes in [false, true] {
        let (home, refuge) = (Namespace::new("home").await, Namespace::new("refuge").await);
        let (original, copy) = (store(&home), store(&refuge));
        save(&home, &state(1, &[10])).await;
        original.copy_to(&copy).await.unwrap();
        start_apply(&original, &state(1, &[10])).await;
        original.journal(&created(1, 10)).await.unwrap();
        if finishes {
            original.commit(&state(2, &[10, 10]), &[]).await.unwrap();
        }
        original.unlock_as_it_is().await.unwrap();
        home.api::<Secret>().delete(HEAD, &Default::default()).await.unwrap();

        assert_fails(copy.copy_to(&original).await, "changes that the copy lacks");
        let kept = original.recall(&original.history().await.unwrap()[0]).await.unwrap();
        assert_eq!(original.salvage(kept).await.unwrap().state.objects.len(), 2);
    }
}

#[tokio::test]
async fn a_state_past_the_read_limit_keeps_its_journal_for_the_next_run() {
    let namespace = Namespace::new("limit").await;
    let killed = store(&namespace).with_lease_seconds(1);
    start_apply(&killed, &state(1, &[LARGE])).await;
    killed.journal(&created(1, 10)).await.unwrap();
    drop(killed);
    let limited = store(&namespace).with_read_limit(1 << 20);
    while limited.lock(&LockInfo::new("test")).await.is_err_and(|error| matches!(error, LockError::Held(_))) {}
    assert_fails(limited.unlock().await, "1 MiB or more");

    let next = store(&namespace);
    assert!(next.holder().await.unwrap().is_some());
    next.try_lock(&LockInfo::new("test")).await.unwrap();
    assert_eq!(next.read().await.unwrap().state.objects.len(), 2);
}

#[tokio::test]
async fn a_damaged_state_is_copied_as_it_is() {
    let (home, refuge) = (Namespace::new("home").await, Namespace::new("refuge").await);
    save(&home, &state(1, &[LARGE])).await;
    let part = home.api::<Secret>().get(FIRST_PART).await.unwrap();
    home.api::<Secret>().delete(FIRST_PART, &Default::default()).await.unwrap();
    store(&home).copy_to(&store(&refuge)).await.unwrap();
    assert_fails(store(&refuge).read().await, "is damaged");
    refuge.create::<Secret>(json!({"metadata": {"name": FIRST_PART}, "data": part.data})).await;
    assert!(store(&refuge).read().await.unwrap().state == state(1, &[LARGE]));
}

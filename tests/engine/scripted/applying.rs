//! What an apply does, in which order, and what it keeps when things go wrong.

use loam::diagnostic::Path;
use loam::plan::{Action, PlanMode};
use loam::state::{Mutation, Record};
use loam::value::{Type, Value};

use super::cloud::{fail, with};
use super::{Bench, actions, attribute, thing};

const CREATE_FIRST: &str = "lifecycle { create_before_destroy = true }";

fn child_of(parent: &str) -> String {
    format!("parents = [cloud_thing.{parent}.id]")
}

#[tokio::test]
async fn only_what_the_plan_changes_reaches_a_provider() {
    let mut bench = Bench::after(&(thing("a", "size = 1") + &thing("b", ""))).await;
    bench.converge(&(thing("a", "size = 2") + &thing("b", ""))).await;
    assert_eq!(bench.calls(&[""]), ["configure ", "validate a", "plan a", "update a"]);
    bench.converge(&(thing("a", "size = sensitive(2)") + &thing("b", ""))).await;
    assert!(bench.mutations().is_empty());
    assert_eq!(bench.object("a").unwrap().sensitive_paths, [Path::attribute("size")]);
}

#[tokio::test]
async fn an_update_never_turns_into_a_replacement() {
    let mut bench = Bench::after(&thing("a", "size = 1")).await;
    let main = thing("a", "size = 2");
    let plan = bench.plan(&main).await.unwrap();
    bench.cloud.world().on_plan = Some(Box::new(|_, reply| {
        reply.value.as_mut().unwrap().requires_replace = vec![Path::attribute("size")];
    }));
    assert!(bench.apply(&main, &plan).await.contains("size now forces a replacement"));
    assert!(bench.mutations().is_empty());
}

#[tokio::test]
async fn a_value_that_the_plan_knew_must_not_change_even_for_an_old_provider() {
    let (mut bench, main) = (Bench::default(), thing("a", "size = 1"));
    let plan = bench.plan(&main).await.unwrap();
    bench.cloud.world().on_plan = Some(Box::new(|_, reply| {
        let planned = reply.value.as_mut().unwrap();
        (planned.object.value, planned.legacy) = (with(&planned.object.value, "size", Value::string("9")), true);
    }));
    assert!(bench.apply(&main, &plan).await.contains("no longer matches the plan"));
    assert!(bench.mutations().is_empty());
}

#[tokio::test]
async fn a_wrong_result_is_saved_before_it_is_reported() {
    for (size, legacy, complaint) in [
        (Value::string("9"), false, "size: the value differs"),
        (Value::string("9"), true, ""),
        (Value::unknown(Type::String), true, "it left values unknown"),
    ] {
        let mut bench = Bench::default();
        let returned = size.clone();
        bench.cloud.world().on_apply = Some(Box::new(move |_, reply| {
            let applied = reply.value.as_mut().unwrap();
            (applied.object.value, applied.legacy) = (with(&applied.object.value, "size", returned.clone()), legacy);
        }));
        let errors = bench.attempt(&thing("a", "size = 1")).await;
        assert!(errors.contains(complaint) && errors.is_empty() == complaint.is_empty(), "{errors}");
        let object = bench.object("a").unwrap();
        assert_eq!((attribute(object, "size").as_str(), object.tainted), (size.as_str(), !complaint.is_empty()));
    }
}

#[tokio::test]
async fn unknown_blocks_of_a_set_may_merge() {
    let rule = |name| format!("rule {{ port = length(cloud_thing.{name}.id) }}");
    let bench =
        Bench::after(&(thing("a", "") + &thing("b", "") + &thing("c", &format!("{};{}", rule("a"), rule("b"))))).await;
    assert_eq!(attribute(bench.object("c").unwrap(), "rule").members().count(), 1);
}

#[tokio::test]
async fn only_a_failed_create_taints() {
    let mut bench = Bench::after(&thing("a", "size = 1")).await;
    bench.cloud.world().on_apply = Some(Box::new(|_, reply| fail(reply, "half done")));
    assert!(bench.attempt(&(thing("a", "size = 2") + &thing("b", ""))).await.contains("half done"));
    assert_eq!(attribute(bench.object("a").unwrap(), "size"), Value::string("2"));
    assert_eq!(["a", "b"].map(|name| bench.object(name).unwrap().tainted), [false, true]);
}

#[tokio::test]
async fn an_error_with_no_object_keeps_the_prior_one() {
    let mut bench = Bench::after(&(thing("a", "") + &thing("b", &child_of("a")))).await;
    let before = bench.object("b").cloned().unwrap();
    bench.cloud.world().refused = vec!["b".into()];
    for main in [thing("a", "") + &thing("b", "size = 2"), "locals {}".into()] {
        assert!(bench.attempt(&main).await.contains("refused"));
        let object = bench.object("b").unwrap();
        assert_eq!((&object.attributes, &object.dependencies), (&before.attributes, &before.dependencies));
        assert!(bench.object("a").is_some() && bench.stored.in_doubt.is_empty());
    }
}

#[tokio::test]
async fn a_failed_replacement_that_creates_first_leaves_the_old_object_in_place() {
    let mut bench = Bench::after(&thing("a", &format!("zone = 1; {CREATE_FIRST}"))).await;
    bench.cloud.world().refused = vec!["a".into()];
    assert!(bench.attempt(&thing("a", &format!("zone = 2; {CREATE_FIRST}"))).await.contains("refused"));
    assert_eq!((bench.mutations(), bench.stored.state.objects.len()), (vec!["create a".to_owned()], 1));
    assert_eq!(attribute(bench.object("a").unwrap(), "zone"), Value::string("1"));
}

#[tokio::test]
async fn a_failure_skips_its_dependents_and_the_deletion_of_the_old_object() {
    let main = |zone| {
        thing("a", &format!("zone = {zone}; {CREATE_FIRST}"))
            + &thing("b", &child_of("a"))
            + &thing("c", &format!("size = {zone}"))
    };
    let mut bench = Bench::after(&main(1)).await;
    bench.cloud.world().refused = vec!["b".into()];
    assert!(bench.attempt(&main(2)).await.contains("refused"));
    let mut done = bench.mutations();
    done.sort();
    assert_eq!(done, ["create a", "update b", "update c"]);

    bench.cloud.world().refused.clear();
    assert_eq!(
        actions(&bench.plan(&main(2)).await.unwrap()),
        [Action::NoOp, Action::Delete, Action::Update, Action::NoOp]
    );
    bench.converge(&main(2)).await;
    assert_eq!(bench.mutations(), ["update b", "delete a"]);
}

#[tokio::test]
async fn deletions_are_ordered_around_writes() {
    let pair = |a: &str, b: &str| thing("a", a) + &thing("b", &format!("{}; {b}", child_of("a")));
    let (first, first_2) = (format!("zone = 1; {CREATE_FIRST}"), format!("zone = 2; {CREATE_FIRST}"));
    for (before, after, expected) in [
        (pair("", ""), pair("zone = 2", "zone = 2"), "delete b, delete a, create a, create b"),
        (pair("", ""), pair("zone = 2", ""), "delete a, create a, update b"),
        (pair("", ""), thing("a", "size = 2"), "delete b, update a"),
        (pair("", ""), thing("b", "size = 2"), "delete a, update b"),
        (pair("", &first), pair("zone = 2", &first_2), "create a, create b, delete b, delete a"),
        (pair(&first, ""), pair(&first_2, "zone = 2"), "delete b, create a, create b, delete a"),
        (pair(&first, ""), thing("b", "size = 2"), "update b, delete a"),
        // The dependency is turned round: the old order serves the deletions and the new one the creations.
        (
            pair("", ""),
            thing("a", &format!("zone = 2; {}", child_of("b"))) + &thing("b", "zone = 2"),
            "delete b, delete a, create b, create a",
        ),
    ] {
        let mut bench = Bench::after(&before).await;
        bench.converge(&after).await;
        assert_eq!(bench.mutations().join(", "), expected, "{after}");
    }
}

#[tokio::test]
async fn order_passes_through_untaken_branches_and_unchanged_resources() {
    let main = |size| {
        thing("z", &format!("size = {size}"))
            + &thing("m", "size = true ? 1 : cloud_thing.z.size")
            + &thing("a", &format!("size = {size}; zone = try(1, cloud_thing.m.id)"))
    };
    let mut bench = Bench::after(&main(1)).await;
    bench.converge(&main(2)).await;
    assert_eq!(bench.mutations(), ["update z", "update a"]);
}

#[tokio::test]
async fn what_configures_a_provider_outlives_its_objects() {
    let provider = "provider \"cloud\" {\nalias = \"inner\"\ntoken = cloud_thing.host.id\n}\n";
    let main = provider.to_owned() + &thing("host", "") + &thing("guest", "provider = cloud.inner");
    let mut bench = Bench::after(&main).await;
    bench.options.mode = PlanMode::Destroy;
    bench.converge(&main).await;
    assert_eq!(bench.calls(&["configure id", "delete"]), ["configure id1", "delete guest", "delete host"]);
}

#[tokio::test]
async fn a_plan_with_no_changes_still_stores_new_dependencies() {
    let mut bench = Bench::after(&(thing("a", "") + &thing("b", ""))).await;
    bench.converge(&(thing("a", "") + &thing("b", "depends_on = [cloud_thing.a]"))).await;
    assert_eq!(bench.object("b").unwrap().dependencies.len(), 1);
    assert!(bench.calls(&[""]).is_empty());
}

#[tokio::test]
async fn a_change_with_no_reply_stays_in_doubt() {
    let mut bench = Bench::default();
    bench.cloud.world().on_apply = Some(Box::new(|_, reply| {
        reply.value = None;
        fail(reply, "the provider crashed");
    }));
    assert!(bench.attempt(&thing("a", "")).await.contains("Nobody knows"));
    let doubts: Vec<_> = bench.stored.in_doubt.iter().map(|doubt| (doubt.address.to_string(), doubt.action)).collect();
    assert_eq!(doubts, [("cloud_thing.a".to_owned(), Mutation::Create)]);
    assert_eq!(bench.plan(&thing("a", "")).await.unwrap().in_doubt, bench.stored.in_doubt);
}

#[tokio::test]
async fn no_change_starts_once_the_journal_fails_and_none_that_finished_is_lost() {
    let mut bench = Bench::default();
    *bench.journal.capacity.lock().unwrap() = Some(1);
    assert!(bench.attempt(&(thing("a", "") + &thing("b", &child_of("a")))).await.contains("the journal is full"));
    assert_eq!(bench.mutations(), ["create a"]);
    assert!(bench.object("a").is_some_and(|object| !object.tainted) && bench.stored.in_doubt.is_empty());
}

#[tokio::test]
async fn a_create_is_tainted_on_record_until_its_provisioners_finish() {
    let bench = Bench::after(&thing("a", "provisioner \"local-exec\" { command = \"true\" }")).await;
    let writes = bench.journal.writes.lock().unwrap();
    let story = writes.iter().flat_map(|(_, records)| records).map(|record| match record {
        Record::Object { object: Some(object), .. } if object.tainted => "tainted",
        Record::Object { .. } => "ready",
        Record::Intent { .. } => "intent",
        Record::Settled { .. } | Record::Begin { .. } => "settled",
    });
    assert_eq!(story.collect::<Vec<_>>(), ["intent", "tainted", "ready", "settled"]);
}

#[tokio::test]
async fn a_provisioner_is_not_run_without_a_value_that_it_needs() {
    let provisioner = "provisioner \"local-exec\" {; command = \"true\"; environment = { ID = cloud_thing.a[2].id }; }";
    let errors = Bench::default().attempt(&thing("a", &format!("count = 2; {provisioner}"))).await;
    assert!(errors.contains("a value that is not known"), "{errors}");
}

#[tokio::test]
async fn cancelling_keeps_the_change_in_flight_and_starts_no_other() {
    let mut bench = Bench::default();
    let cancel = bench.cancel.clone();
    bench.cloud.world().on_apply = Some(Box::new(move |_, _| cancel.cancel()));
    assert!(bench.attempt(&(thing("a", "") + &thing("b", &child_of("a")))).await.contains("interrupted"));
    assert_eq!(bench.mutations(), ["create a"]);
    assert!(bench.object("a").is_some_and(|object| !object.tainted));
}

#[tokio::test]
async fn an_object_that_a_partial_plan_leaves_out_is_stored_as_it_was() {
    let main = |size| thing("a", size) + &thing("b", size);
    let mut bench = Bench::after(&main("size = 1")).await;
    bench.edit("b", |object| object.attributes = loam::state::Attributes::Flat([("id".into(), "old".into())].into()));
    let before = bench.object("b").cloned();
    bench.options.targets = vec!["cloud_thing.a".parse().unwrap()];
    bench.converge(&main("size = 2")).await;
    assert_eq!((bench.mutations(), bench.object("b")), (vec!["update a".to_owned()], before.as_ref()));
}

#[tokio::test]
async fn a_cancelled_apply_tells_a_slow_provider_to_stop_and_records_its_reply() {
    let mut bench = Bench { patience: std::time::Duration::from_millis(20), ..Bench::default() };
    let cancel = bench.cancel.clone();
    bench.cloud.world().endless = vec!["a".into()];
    bench.cloud.world().on_apply = Some(Box::new(move |_, _| cancel.cancel()));
    assert!(bench.attempt(&(thing("a", "") + &thing("b", ""))).await.contains("interrupted"));
    assert_eq!(bench.calls(&["stop"]), ["stop"]);
    assert!(bench.object("a").is_some() && bench.object("b").is_some() && bench.stored.in_doubt.is_empty());
}

#[tokio::test]
async fn a_failed_delete_stores_what_is_left_and_keeps_its_dependencies() {
    let mut bench = Bench::after(&(thing("a", "") + &thing("b", &child_of("a")))).await;
    let left = with(&bench.cloud.world().objects["id2"], "size", Value::string("half"));
    bench.cloud.world().on_apply = Some(Box::new(move |_, reply| {
        reply.value.as_mut().unwrap().object.value = left.clone();
        fail(reply, "half gone");
    }));
    assert!(bench.attempt("locals {}").await.contains("half gone"));
    let object = bench.object("b").unwrap();
    assert_eq!((attribute(object, "size"), object.dependencies.len()), (Value::string("half"), 1));
    assert_eq!(bench.mutations(), ["delete b"]);
}

#[tokio::test]
async fn an_object_keeps_its_old_dependencies_until_its_change_is_made() {
    let others = thing("a", "") + &thing("b", "");
    let mut bench = Bench::after(&(others.clone() + &thing("c", &child_of("a")))).await;
    let main = others + &thing("c", &child_of("b"));
    for (refused, expected) in [(vec!["c".into()], &["a", "b"][..]), (vec![], &["b"])] {
        bench.cloud.world().refused = refused;
        bench.attempt(&main).await;
        let dependencies = bench.object("c").unwrap().dependencies.iter().map(|block| &*block.resource.name);
        assert_eq!(dependencies.collect::<Vec<_>>(), expected);
    }
}

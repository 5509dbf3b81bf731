//! Each kind of deferred reply, and what a round leaves alone.

use loam::plan::Plan;
use loam::provider::deferral;

use super::{Bench, thing};

fn held(plan: &Plan) -> Vec<String> {
    plan.deferred.iter().map(|each| format!("{}: {}", each.held, each.wait).replace("cloud_thing.", "")).collect()
}

fn defer_reads_of(bench: &mut Bench, deferred: &'static str) {
    bench.options.allow_deferral = true;
    bench.cloud.world().on_read = Some(Box::new(move |name, reply| {
        reply.diagnostics.extend((name == deferred).then(deferral));
    }));
}

#[tokio::test]
async fn one_deferred_instance_lets_the_others_of_its_block_go_ahead() {
    let main = "resource \"cloud_thing\" \"all\" {\nfor_each = toset([\"kind\", \"object\"])\nname = each.key\n}\n"
        .to_owned()
        + &thing("after", "depends_on = [cloud_thing.all]");
    let mut bench = Bench::default();
    bench.cloud.world().on_plan =
        Some(Box::new(|name, reply| reply.diagnostics.extend((name == "object").then(deferral))));
    assert!(bench.refusal(&main).await.contains("deferred its answer"));

    bench.options.allow_deferral = true;
    let plan = bench.plan(&main).await.unwrap();
    assert_eq!(
        held(&plan),
        ["after: it waits for all[\"object\"]", "all[\"object\"]: its provider cannot plan it yet"]
    );
    assert_eq!((bench.apply(&main, &plan).await, bench.mutations()), (String::new(), vec!["create kind".to_owned()]));
    assert!(bench.plan(&main).await.unwrap().check_progress(&[]).is_err());
}

#[tokio::test]
async fn an_orphan_that_cannot_be_read_yet_keeps_what_it_depends_on() {
    let mut bench =
        Bench::after(&(thing("a", "") + &thing("b", "parents = [cloud_thing.a.id]") + &thing("c", ""))).await;
    defer_reads_of(&mut bench, "b");
    let plan = bench.plan("locals {}").await.unwrap();
    assert_eq!(held(&plan), ["a: it is not destroyed while b depends on it", "b: its provider cannot plan it yet"]);
    bench.apply("locals {}", &plan).await;
    assert_eq!((bench.mutations(), bench.stored.state.objects.len()), (vec!["delete c".to_owned()], 2));
}

#[tokio::test]
async fn a_deferred_import_stores_nothing() {
    let mut bench = Bench::after(&thing("a", "")).await;
    bench.stored = Default::default();
    defer_reads_of(&mut bench, "");
    let plan =
        bench.plan(&format!("import {{\nto = cloud_thing.a\nid = \"id1\"\n}}\n{}", thing("a", ""))).await.unwrap();
    assert!(held(&plan).len() == 1 && plan.changes.is_empty() && plan.prior_state.objects.is_empty());
}

#[tokio::test]
async fn a_provider_with_an_unknown_configuration_is_not_started_and_its_orphans_wait() {
    let main = |zone, guest: &str| {
        let host = thing("host", &format!("zone = {zone}; lifecycle {{ create_before_destroy = true }}"));
        format!("provider \"cloud\" {{\nalias = \"inner\"\ntoken = cloud_thing.host.id\n}}\n{host}{guest}")
    };
    let mut bench = Bench::after(&main(1, &thing("guest", "provider = cloud.inner"))).await;
    bench.options.allow_deferral = true;
    bench.cloud.world().calls.clear();
    let plan = bench.plan(&main(2, "")).await.unwrap();
    assert_eq!(bench.calls(&["configure", "read"]), ["configure ", "read host"]);
    bench.apply(&main(2, ""), &plan).await;
    assert_eq!(bench.mutations(), ["create host"]);
    bench.converge(&main(2, "")).await;
    assert_eq!(bench.mutations(), ["delete guest", "delete host"]);
}

#[tokio::test]
async fn what_a_held_object_depends_on_is_kept_under_its_new_name() {
    let mut bench = Bench::after(&(thing("old", "") + &thing("user", "parents = [cloud_thing.old.id]"))).await;
    defer_reads_of(&mut bench, "user");
    let moved = "moved {\nfrom = cloud_thing.old\nto = cloud_thing.new\n}\n";
    bench.converge(&(thing("new", "") + &thing("user", "") + moved)).await;
    assert!(bench.object("new").is_some());
    let plan = bench.plan(&thing("user", "")).await.unwrap();
    assert!(plan.changes.is_empty(), "{:?}", held(&plan));
}

#[tokio::test]
async fn an_unknown_that_no_round_would_settle_holds_nothing_back() {
    let mut bench = Bench::default();
    bench.options.allow_deferral = true;
    let plan = bench.plan(&format!("provider \"cloud\" {{ token = uuid() }}\n{}", thing("a", ""))).await.unwrap();
    assert!(plan.deferred.is_empty() && plan.has_changes());
}

//! What is sent to a provider while planning, and what is believed of its answers.

use loam::diagnostic::{Outcome, Path};
use loam::plan::Action::{Create, Delete, DeleteThenCreate, Forget, ForgetThenCreate, NoOp, Update};
use loam::state::Attributes;
use loam::value::{Type, Value};

use super::cloud::{SCHEMA_VERSION, fail, text, with};
use super::{Bench, actions, attribute, thing};

#[tokio::test]
async fn an_object_is_upgraded_then_read_then_validated_then_planned() {
    let main = thing("a", "count = 1; size = count.index");
    let bench = Bench::after(&main).await;
    bench.cloud.world().calls.clear();
    assert_eq!(actions(&bench.plan(&main).await.unwrap()), [NoOp]);
    assert_eq!(bench.calls(&[""]), ["validate a", "configure ", "upgrade 2", "read a", "validate a", "plan a"]);
}

#[tokio::test]
async fn computed_attributes_keep_their_value_and_others_follow_the_configuration() {
    let bench = Bench::after(&thing("a", "size = 1")).await;
    assert_eq!(actions(&bench.plan(&thing("a", "")).await.unwrap()), [Update]);
    let proposed = bench.cloud.world().proposed.clone().unwrap();
    assert_eq!(text(&proposed, "id"), "id1");
    assert!(proposed.get("size").unwrap().is_null());
}

#[tokio::test]
async fn a_computed_nested_attribute_is_dropped_only_if_a_person_had_set_it() {
    for (tuning, action) in [("tuning = { mode = \"fast\" }", Update), ("tuning = {}", NoOp)] {
        let bench = Bench::after(&thing("a", tuning)).await;
        assert_eq!(actions(&bench.plan(&thing("a", "")).await.unwrap()), [action], "{tuning}");
    }
}

#[tokio::test]
async fn blocks_in_a_set_keep_their_own_computed_values() {
    let bench = Bench::after(&thing("a", "rule { port = 1 }; rule { port = 2 }")).await;
    let plan = bench.plan(&thing("a", "rule { port = 3 }; rule { port = 2 }")).await.unwrap();
    let rules = |value: &Value| value.get("rule").unwrap().members().cloned().collect::<Vec<_>>();
    let (before, after) = (rules(&plan.changes[0].before), rules(&plan.changes[0].after));
    let kept: Vec<_> =
        after.iter().filter(|rule| before.contains(rule)).map(|rule| rule.get("port").unwrap().as_i64()).collect();
    assert_eq!(kept, [Some(2)]);
    assert_eq!(after.iter().filter(|rule| !rule.is_wholly_known()).count(), 1);
}

#[tokio::test]
async fn absent_blocks_are_empty_and_an_absent_attribute_written_as_blocks_is_null() {
    let bench = Bench::default();
    let planned =
        async |body, name| bench.plan(&thing("a", body)).await.unwrap().changes[0].after.get(name).unwrap().clone();
    assert_eq!(planned("", "rule").await.elements(), Some(&[][..]));
    assert!(planned("", "routes").await.is_null());
    assert_eq!(planned("routes = []", "routes").await.elements(), Some(&[][..]));
    let routes = planned("routes { to = \"x\" }", "routes").await;
    assert!(
        text(&routes.elements().unwrap()[0], "to") == "x"
            && routes.elements().unwrap()[0].get("via").unwrap().is_null()
    );
    let unknown = "dynamic \"rule\" {; for_each = split(\",\", uuid()); content { port = 1 }; }";
    assert!(!planned(unknown, "rule").await.is_known());
}

#[tokio::test]
async fn a_plan_that_strays_from_the_configuration_is_refused_unless_the_provider_is_old() {
    for legacy in [false, true] {
        let bench = Bench::default();
        bench.cloud.world().on_plan = Some(Box::new(move |_, reply| {
            let planned = reply.value.as_mut().unwrap();
            (planned.object.value, planned.legacy) = (with(&planned.object.value, "size", Value::string("9")), legacy);
        }));
        let refusal = bench.plan(&thing("a", "size = 1")).await.err().map(|problems| problems.to_string());
        assert_eq!(refusal.is_some_and(|text| text.contains("invalid plan") && text.contains("size")), !legacy);
    }
}

#[tokio::test]
async fn ignored_attributes_are_restored_in_an_old_providers_plan() {
    let main = thing("a", "size = 1; lifecycle { ignore_changes = [size] }");
    let bench = Bench::after(&main).await;
    bench.cloud.world().on_plan = Some(Box::new(|_, reply| {
        let planned = reply.value.as_mut().unwrap();
        (planned.object.value, planned.legacy) = (with(&planned.object.value, "size", Value::string("9")), true);
    }));
    assert_eq!(actions(&bench.plan(&main).await.unwrap()), [NoOp]);
}

#[tokio::test]
async fn null_blocks_in_a_read_are_no_change() {
    let bench = Bench::after(&thing("a", "")).await;
    bench.cloud.world().on_read = Some(Box::new(|_, reply| {
        let value = &mut reply.value.as_mut().unwrap().value;
        *value = with(value, "rule", Value::null(value.get("rule").unwrap().ty()));
    }));
    let plan = bench.plan(&thing("a", "")).await.unwrap();
    assert!(!plan.has_changes() && plan.drift.is_empty());
}

#[tokio::test]
async fn only_a_listed_attribute_that_changes_forces_replacement() {
    let bench = Bench::after(&thing("a", "zone = 1")).await;
    for (body, action) in
        [("zone = 1; size = 2", Update), ("zone = 2", DeleteThenCreate), ("zone = uuid()", DeleteThenCreate)]
    {
        assert_eq!(actions(&bench.plan(&thing("a", body)).await.unwrap()), [action], "{body}");
    }
    for (listed, expected) in [("password", "a write-only one always does"), ("nothing", "names no attribute")] {
        bench.cloud.world().on_plan = Some(Box::new(move |_, reply| {
            reply.value.as_mut().unwrap().requires_replace = vec![Path::attribute(listed)];
        }));
        match bench.plan(&thing("a", "zone = 1; password = \"x\"")).await {
            Ok(plan) => assert_eq!((listed, actions(&plan)), ("password", vec![DeleteThenCreate]), "{expected}"),
            Err(problems) => assert!(problems.to_string().contains(expected), "{problems}"),
        }
    }
}

#[tokio::test]
async fn private_bytes_and_identity_travel_from_call_to_call() {
    let mut bench = Bench::after(&thing("a", "zone = 1")).await;
    let carried = |bench: &Bench| -> Vec<String> {
        let calls = std::mem::take(&mut bench.cloud.world().carried).into_iter();
        calls
            .map(|(call, private, identity)| {
                format!("{call} {} {}", String::from_utf8_lossy(&private), identity.is_some())
            })
            .collect()
    };
    carried(&bench);
    bench.plan(&thing("a", "zone = 2")).await.unwrap();
    assert_eq!(carried(&bench), ["read applied true", "plan read true", "plan planned false"]);
    bench.converge(&thing("a", "zone = 1; size = 2")).await;
    assert_eq!(carried(&bench)[2..], ["plan read true", "apply planned true"]);
    bench.converge("locals {}").await;
    assert_eq!(carried(&bench), ["read applied true", "plan read true", "apply planned true"]);
}

#[tokio::test]
async fn older_objects_are_upgraded_and_newer_ones_refused() {
    let main = thing("a", "");
    let mut bench = Bench::after(&main).await;
    bench.edit("a", |object| (object.schema_version, object.identity.as_mut().unwrap().version) = (0, 0));
    bench.converge(&main).await;
    let object = bench.object("a").unwrap();
    assert_eq!(
        (object.schema_version, object.identity.as_ref().unwrap().json.get()),
        (SCHEMA_VERSION, "\"upgraded from 0\"")
    );

    bench.edit("a", |object| object.identity.as_mut().unwrap().version = 9);
    assert!(bench.refusal(&main).await.contains("newer version"));
    bench.edit("a", |object| (object.schema_version, object.identity) = (9, None));
    assert!(bench.refusal(&main).await.contains("newer version"));
}

#[tokio::test]
async fn an_attribute_that_the_schema_dropped_is_left_out() {
    let mut bench = Bench::after(&thing("a", "")).await;
    let json = serde_json::value::RawValue::from_string(r#"{"id":"id1","name":"a","rule":[],"dropped":1}"#.into());
    bench.edit("a", |object| object.attributes = Attributes::Json(json.unwrap().into()));
    assert_eq!(actions(&bench.plan(&thing("a", "")).await.unwrap()), [NoOp]);
}

#[tokio::test]
async fn only_a_clean_null_means_that_an_object_is_gone() {
    let main = thing("a", "");
    let bench = Bench::after(&main).await;
    bench.cloud.world().objects.clear();
    assert_eq!(actions(&bench.plan(&main).await.unwrap()), [Create]);
    bench.cloud.world().on_read = Some(Box::new(|_, reply| fail(reply, "throttled")));
    assert!(bench.refusal(&main).await.contains("throttled"));
    bench.cloud.world().on_read =
        Some(Box::new(|_, reply| *reply = Outcome { value: None, diagnostics: Default::default() }));
    assert!(bench.plan(&main).await.is_err());
}

#[tokio::test]
async fn a_provider_configured_with_unknowns_is_not_believed_that_an_object_is_gone() {
    let main = format!("provider \"cloud\" {{ token = uuid() }}\n{}", thing("a", ""));
    let bench = Bench::after(&main).await;
    assert_eq!(actions(&bench.plan(&main).await.unwrap()), [NoOp]);
    bench.cloud.world().objects.clear();
    assert!(bench.refusal(&main).await.contains("Cannot tell whether this object still exists"));
}

#[tokio::test]
async fn an_import_must_find_exactly_one_object() {
    let mut bench = Bench::after(&thing("a", "")).await;
    bench.stored = Default::default();
    let importing = |how: &str| format!("import {{\nto = cloud_thing.a\n{how}\n}}\n{}", thing("a", ""));
    for (id, expected) in [("", "exactly one"), ("id1,id1", "exactly one"), ("id9", "No such object")] {
        let refusal = bench.refusal(&importing(&format!("id = \"{id}\""))).await;
        assert!(refusal.contains(expected), "{id}: {refusal}");
    }
    bench.converge(&importing("identity = \"id1\"")).await;
    assert!(bench.mutations().is_empty());
    assert_eq!(attribute(bench.object("a").unwrap(), "id"), Value::string("id1"));
}

#[tokio::test]
async fn each_instance_takes_its_own_import_and_no_second_one() {
    let main = thing("a", "count = 2");
    let mut bench = Bench::after(&main).await;
    bench.stored = Default::default();
    let import = |index, id| format!("import {{\nto = cloud_thing.a[{index}]\nid = \"{id}\"\n}}\n");
    let main = main + &import("0", "id2") + &import("1", "id1");
    let plan = bench.plan(&main).await.unwrap();
    assert_eq!(plan.changes.iter().map(|change| text(&change.after, "id")).collect::<Vec<_>>(), ["id2", "id1"]);
    assert!(bench.refusal(&(main + &import("0 + 1", "id2"))).await.contains("cloud_thing.a[1] is imported twice"));
}

#[tokio::test]
async fn the_move_of_one_instance_goes_before_that_of_its_block() {
    let bench = Bench::after(&thing("a", "count = 3")).await;
    let moved = |(from, to)| format!("moved {{\nfrom = cloud_thing.{from}\nto = cloud_thing.{to}\n}}\n");
    let moves = [("a[1]", "c"), ("a", "b"), ("c", "d[\"x\"]"), ("b[2]", "d[\"y\"]")].map(moved).concat();
    let plan = bench.plan(&moves).await.unwrap();
    let moves = plan.changes.iter().map(|each| format!("{} {}", each.previous_address.as_ref().unwrap(), each.address));
    assert_eq!(
        moves.collect::<Vec<_>>().join(", ").replace("cloud_thing.", ""),
        r#"a[0] b[0], a[1] d["x"], a[2] d["y"]"#
    );
}

#[tokio::test]
async fn a_move_onto_an_occupied_address_is_refused() {
    let bench = Bench::after(&(thing("a", "") + &thing("b", ""))).await;
    let moved = "moved {\nfrom = cloud_thing.a\nto = cloud_thing.b\n}\n";
    assert!(bench.refusal(&(thing("b", "") + moved)).await.contains("Cannot move an object to cloud_thing.b"));
}

#[tokio::test]
async fn an_object_that_must_not_be_destroyed_is_forgotten_even_after_its_block_is_gone() {
    let mut bench = Bench::after(&thing("a", "zone = 1; lifecycle { destroy = false }")).await;
    let replaced = thing("a", "zone = 2; lifecycle { destroy = false }");
    assert_eq!(actions(&bench.plan(&replaced).await.unwrap()), [ForgetThenCreate]);
    bench.converge(&replaced).await;
    assert_eq!(actions(&bench.plan("locals {}").await.unwrap()), [Forget]);
    let removed = "removed {\nfrom = cloud_thing.a\nlifecycle { destroy = true }\n}";
    assert_eq!(actions(&bench.plan(removed).await.unwrap()), [Delete]);
    bench.converge("locals {}").await;
    assert_eq!((bench.cloud.ids().len(), bench.stored.state.objects.len()), (2, 0));
}

#[tokio::test]
async fn of_two_removed_blocks_the_one_that_forgets_wins() {
    let bench = Bench::after(&thing("a", "")).await;
    let removed = |destroy| format!("removed {{\nfrom = cloud_thing.a\nlifecycle {{ destroy = {destroy} }}\n}}\n");
    for order in [[true, false], [false, true]] {
        assert_eq!(actions(&bench.plan(&order.map(removed).concat()).await.unwrap()), [Forget]);
    }
}

#[tokio::test]
async fn a_modules_provider_meta_reaches_the_provider() {
    let bench = Bench::default();
    let main = format!("terraform {{\nprovider_meta \"cloud\" {{ agent = \"/v1\" }}\n}}\n{}", thing("a", ""));
    bench.plan(&main).await.unwrap();
    assert_eq!(bench.calls(&["plan"]), ["plan a/v1"]);
}

#[tokio::test]
async fn a_state_keeps_the_registry_host_that_it_came_with() {
    let mut bench = Bench::after(&thing("a", "")).await;
    bench.edit("a", |object| object.provider.source.host = "registry.terraform.io".into());
    bench.converge(&(thing("a", "") + &thing("b", ""))).await;
    assert!(
        ["a", "b"].iter().all(|name| &*bench.object(name).unwrap().provider.source.host == "registry.terraform.io")
    );
}

#[tokio::test]
async fn too_many_instances_are_refused_before_any_is_made() {
    let refusal = Bench::default().refusal(&thing("a", "count = 1e12")).await;
    assert!(refusal.contains("Too many instances"), "{refusal}");
}

#[tokio::test]
async fn an_unknown_in_a_read_never_reaches_state() {
    let main = thing("a", "");
    let bench = Bench::after(&main).await;
    bench.cloud.world().on_read = Some(Box::new(|_, reply| {
        let value = &mut reply.value.as_mut().unwrap().value;
        *value = with(value, "size", Value::unknown(Type::String));
    }));
    assert_eq!(actions(&bench.plan(&main).await.unwrap()), [NoOp]);
}

#[tokio::test]
async fn unknown_blocks_in_a_read_are_no_change() {
    let bench = Bench::after(&thing("a", "")).await;
    bench.cloud.world().on_read = Some(Box::new(|_, reply| {
        let value = &mut reply.value.as_mut().unwrap().value;
        *value = with(value, "rule", Value::unknown(value.get("rule").unwrap().ty()));
    }));
    assert!(!bench.plan(&thing("a", "")).await.unwrap().has_changes());
}

#[tokio::test]
async fn an_orphan_is_read_first_and_its_deletion_planned_only_by_a_provider_that_offers_it() {
    let bench = Bench::after(&thing("a", "")).await;
    for (cannot, expected) in [(false, &["read a", "plan a"][..]), (true, &["read a"])] {
        bench.cloud.world().cannot_plan_deletes = cannot;
        bench.cloud.world().calls.clear();
        assert_eq!(actions(&bench.plan("locals {}").await.unwrap()), [Delete]);
        assert_eq!(bench.calls(&["read", "plan"]), expected);
    }
    bench.cloud.world().objects.clear();
    assert_eq!(actions(&bench.plan("locals {}").await.unwrap()), []);
}

#[tokio::test]
async fn a_replacement_takes_the_configured_value_of_an_ignored_attribute() {
    let main = |n| thing("a", &format!("size = {n}; zone = {n}; lifecycle {{ ignore_changes = [size] }}"));
    let plan = Bench::after(&main(1)).await.plan(&main(2)).await.unwrap();
    assert_eq!((actions(&plan), text(&plan.changes[0].after, "size")), (vec![DeleteThenCreate], "2"));
}

#[tokio::test]
async fn ignoring_everything_proposes_the_prior_object() {
    let bench = Bench::after(&thing("a", "size = 1; rule { port = 1 }")).await;
    let main = thing("a", "size = 2; zone = 2; lifecycle { ignore_changes = all }");
    assert_eq!(actions(&bench.plan(&main).await.unwrap()), [NoOp]);
    let world = bench.cloud.world();
    assert_eq!(world.proposed.as_ref(), world.objects.values().next());
}

#[tokio::test]
async fn flat_attributes_go_to_the_provider_as_they_are() {
    let mut bench = Bench::after(&thing("a", "")).await;
    bench.edit("a", |object| object.attributes = Attributes::Flat([("id".into(), "id1".into())].into()));
    bench.converge(&thing("a", "")).await;
    assert!(bench.mutations().is_empty());
    assert_eq!(attribute(bench.object("a").unwrap(), "name"), Value::string("a"));
}

#[tokio::test]
async fn a_required_provider_argument_that_is_not_written_can_be_answered() {
    for main in [thing("a", ""), "provider \"cloud\" {}\n".to_owned() + &thing("a", "")] {
        let mut bench = Bench::default();
        bench.cloud.world().needs_token = true;
        assert!(bench.refusal(&main).await.contains("\"token\""));
        let missing = bench.engine(&main).await.unwrap().missing_provider_arguments().unwrap();
        bench.answers = missing.into_iter().map(|question| (question, "typed".into())).collect();
        bench.converge(&main).await;
        assert_eq!(bench.calls(&["configure"]), ["configure typed"]);
    }
}

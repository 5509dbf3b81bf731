//! Sensitive, ephemeral and write-only values stay out of messages, plans and state.

use super::cloud::{fail, with};
use super::{Bench, thing};

const TOKEN: &str = "ephemeral \"cloud_token\" \"t\" {}\n";

#[tokio::test]
async fn a_write_only_value_reaches_the_provider_and_nothing_stored() {
    let mut bench = Bench::default();
    let main = TOKEN.to_owned() + &thing("a", "password = ephemeral.cloud_token.t.value");
    let plan = bench.plan(&main).await.unwrap();
    assert!(plan.changes.iter().all(|change| change.after.get("password").is_none_or(|password| password.is_null())));
    assert_eq!(bench.apply(&main, &plan).await, "");
    assert_eq!(bench.cloud.world().password.as_deref(), Some("CANARY-2"), "the apply opens its own token");
    assert!(!String::from_utf8(bench.stored.state.to_json()).unwrap().contains("CANARY"));
    assert!(!bench.plan(&main).await.unwrap().has_changes());
}

#[tokio::test]
async fn a_write_only_value_that_comes_back_is_not_stored() {
    let mut bench = Bench::default();
    bench.cloud.world().on_apply = Some(Box::new(|_, reply| {
        let value = &mut reply.value.as_mut().unwrap().object.value;
        *value = with(value, "password", loam::value::Value::string("CANARY"));
    }));
    assert!(bench.attempt(&thing("a", "password = \"CANARY\"")).await.contains("inconsistent result"));
    assert!(
        bench.object("a").is_some() && !String::from_utf8(bench.stored.state.to_json()).unwrap().contains("CANARY")
    );
}

#[tokio::test]
async fn an_ephemeral_resource_is_renewed_and_closed_after_its_users_even_when_they_fail() {
    let mut bench = Bench::default();
    bench.cloud.world().refused = vec!["a".into()];
    let slow = thing(
        "slow",
        "depends_on = [ephemeral.cloud_token.t]; provisioner \"local-exec\" { command = \"sleep 0.05\" }",
    );
    let main = TOKEN.to_owned()
        + &slow
        + &thing("a", "password = ephemeral.cloud_token.t.value; depends_on = [cloud_thing.slow]");
    assert!(bench.attempt(&main).await.contains("refused"));
    assert_eq!(bench.calls(&["open", "create a", "close"]), ["open", "create a", "close renewed"]);
}

#[tokio::test]
async fn an_ephemeral_resource_that_no_change_needs_is_not_opened_in_the_apply() {
    let main = |size| TOKEN.to_owned() + &thing("a", "password = ephemeral.cloud_token.t.value") + &thing("b", size);
    let mut bench = Bench::after(&main("size = 1")).await;
    bench.converge(&main("size = 2")).await;
    assert_eq!(bench.calls(&["open", "update"]), ["update b"]);
}

#[tokio::test]
async fn an_ephemeral_value_cannot_decide_which_instances_exist() {
    let main = TOKEN.to_owned() + &thing("a", "count = length(ephemeral.cloud_token.t.value)");
    assert!(Bench::default().refusal(&main).await.contains("must not be ephemeral"));
}

#[tokio::test]
async fn a_secret_that_a_provider_quotes_is_hidden() {
    let mut bench = Bench::default();
    bench.cloud.world().on_apply = Some(Box::new(|_, reply| fail(reply, "bad size \"CANARY-size\"")));
    let errors = bench
        .attempt(&format!("locals {{ size = sensitive(\"CANARY-size\") }}\n{}", thing("a", "size = local.size")))
        .await;
    assert!(errors.contains("bad size") && !errors.contains("CANARY"), "{errors}");
}

#[tokio::test]
async fn an_output_made_from_an_unmarked_copy_of_a_secret_is_sensitive_in_a_job() {
    let main = thing("a", "size = sensitive(\"CANARY-size\")")
        + "output \"copy\" { value = \"x-${nonsensitive(cloud_thing.a.size)}\" }\noutput \"id\" { value = cloud_thing.a.id }";
    let outputs = Bench::after(&main).await.stored.state.outputs;
    assert_eq!(["copy", "id"].map(|name| outputs[name].sensitive), [true, false]);
}

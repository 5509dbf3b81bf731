//! OpenTofu and Terraform on the same state.

use std::process::Stdio;

use loam::state::InDoubt;

use super::*;
use crate::support::eventually;

const MODULE: &str = r#"
resource "terraform_data" "name" { input = "grün" }
output "name" { value = terraform_data.name.output }
"#;

#[tokio::test(flavor = "multi_thread")]
async fn each_tool_reads_what_the_other_wrote() {
    for open in [Namespace::tofu, Namespace::terraform] {
        let namespace = Namespace::new("stock").await;
        let loam = store(&namespace);
        loam.reserve(1).await.unwrap();
        let stock = open(&namespace, "app", MODULE);
        stock.succeeds(&["apply", "-auto-approve"]);

        let mut state = lock_and_read(&loam).await.state;
        assert_eq!(state.outputs["name"].value.as_str(), Some("grün"));
        state.serial += 1;
        let in_doubt = [InDoubt { address: address(7), action: Mutation::Delete }];
        loam.commit(&state, &in_doubt).await.unwrap();
        loam.unlock().await.unwrap();

        stock.succeeds(&["plan", "-detailed-exitcode"]);
        stock.succeeds(&["destroy", "-auto-approve"]);
        let stored = loam.read().await.unwrap();
        assert_eq!((stored.state.objects.len(), stored.in_doubt.as_slice()), (0, in_doubt.as_slice()));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn tofu_honours_loams_lock_and_what_it_writes_past_it_is_not_overwritten() {
    let namespace = Namespace::new("stock").await;
    let (tofu, loam) = (namespace.tofu("app", MODULE), store(&namespace));
    let state = lock_and_read(&loam).await.state;
    loam.commit(&state, &[]).await.unwrap();
    loam.journal(&[begin(&state)]).await.unwrap();
    loam.journal(&created(0, 10)).await.unwrap();
    assert!(tofu.fails(&["plan"]).contains(&loam.holder().await.unwrap().unwrap().info.id));

    tofu.succeeds(&["apply", "-auto-approve", "-lock=false"]);
    assert_fails(loam.commit(&state, &[]).await, "changed by another writer");
    assert_fails(loam.read().await, "does not belong to this state");
}

#[tokio::test(flavor = "multi_thread")]
async fn the_lock_of_a_dead_tofu_is_never_taken_over() {
    let namespace = Namespace::new("stock").await;
    let tofu = namespace.tofu("app", MODULE);
    // tofu leaves this holder's one second on the Lease.
    let dead = store(&namespace).with_lease_seconds(1);
    let info = LockInfo::new("plan");
    dead.lock(&info).await.unwrap();
    drop(dead);
    tofu.succeeds(&["force-unlock", "-force", &info.id]);

    let loam = store(&namespace);
    let mut asking = tofu.command(&["apply"]).stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
    let holder = eventually("tofu's lock", async || loam.holder().await.unwrap()).await;
    asking.kill().unwrap();
    asking.wait().unwrap();
    assert_eq!((holder.is_loam, holder.info.operation.as_str()), (false, "OperationTypeApply"));
    assert!(matches!(loam.lock(&info).await, Err(LockError::Held(held)) if *held == holder.info));

    loam.force_unlock(&holder.info.id).await.unwrap();
    tofu.succeeds(&["plan"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn stock_tools_fail_on_a_state_in_parts_and_read_it_again_when_it_shrinks() {
    let namespace = Namespace::new("stock").await;
    let tools = [namespace.tofu("app", ""), namespace.terraform("app", "")];
    let large = state(1, &[LARGE]);
    save(&namespace, &large).await;
    for tool in &tools {
        assert!(tool.fails(&["apply", "-auto-approve"]).contains("gzip: invalid header"));
    }
    assert!(store(&namespace).read().await.unwrap().state == large);

    save(&namespace, &state(2, &[10])).await;
    for tool in &tools {
        assert!(tool.succeeds(&["plan"]).contains("1 to destroy"));
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn terraforms_split_state_is_read_and_replaced() {
    let namespace = Namespace::new("stock").await;
    let terraform = namespace.terraform("app", r#"output "noise" { value = file("noise") }"#);
    let text = BASE64_STANDARD.encode(noise(1, 2 * LARGE));
    std::fs::write(terraform.dir.path().join("noise"), &text).unwrap();
    terraform.succeeds(&["apply", "-auto-approve"]);

    let loam = store(&namespace);
    assert!(loam.reserve(0).await.unwrap().secrets.contains(&format!("{HEAD}-part-2")));
    assert!(loam.read().await.unwrap().state.outputs["noise"].value.as_str() == Some(&text));

    lock_and_read(&loam).await;
    loam.commit(&state(2, &[10]), &[InDoubt { address: address(7), action: Mutation::Create }]).await.unwrap();
    loam.unlock().await.unwrap();
    assert!(terraform.succeeds(&["plan"]).contains("1 to destroy"));
    terraform.succeeds(&["apply", "-auto-approve"]);
    assert!(loam.read().await.unwrap().state.outputs["noise"].value.as_str() == Some(&text));

    namespace.api::<Secret>().delete(&format!("{HEAD}-part-2"), &Default::default()).await.unwrap();
    assert_fails(loam.read().await, "cannot be unpacked");
}

//! Bytes of any size in Secrets.

use loam::cluster::Blob;

use super::*;
use crate::support::{Proxy, Verdict};

#[tokio::test]
async fn a_blob_grows_shrinks_and_goes_without_a_trace() {
    let namespace = Namespace::new("blob").await;
    let blob = Blob::new(namespace.client.clone(), &namespace.name, "plan");
    assert_eq!(blob.read().await.unwrap(), None);
    assert_eq!(blob.names(0), ["plan"]);
    // The controller makes the head ahead.
    namespace.create::<Secret>(json!({"metadata": {"name": "plan"}})).await;
    assert_eq!(blob.read().await.unwrap(), None);
    patch_secret(&namespace, "plan", json!({"stringData": {"other": "x".repeat(1000)}})).await;

    // The second would fit, but for the other key.
    for size in [0, (1 << 20) - 800, 2_100_000, 10] {
        blob.write(&noise(1, size)).await.unwrap();
        assert!(blob.read().await.unwrap() == Some(noise(1, size)), "{size} bytes");
    }
    assert!((1000..1100).contains(&bytes_in_secrets(&namespace).await));
    assert!(secrets(&namespace).await.iter().all(|secret| secret.owner_references().is_empty()));

    blob.delete().await.unwrap();
    assert_eq!(namespace.secret_names().await, [""; 0]);
}

#[tokio::test]
async fn a_write_that_dies_before_its_head_leaves_the_old_bytes() {
    let namespace = Namespace::new("blob").await;
    let proxy = Proxy::new(namespace.client.clone()).await;
    let blob = Blob::new(proxy.client.clone(), &namespace.name, "plan");
    blob.write(&noise(1, LARGE)).await.unwrap();

    let (died, new) = (tokio_util::sync::CancellationToken::new(), noise(2, LARGE));
    let die = died.clone();
    proxy.judge(move |call| match (call.method.as_str(), call.name.as_str()) {
        ("PUT", "plan") => {
            die.cancel();
            Verdict::LoseRequest
        }
        _ => Verdict::Pass,
    });
    assert!(died.run_until_cancelled(blob.write(&new)).await.is_none());
    assert!(blob.read().await.unwrap() == Some(noise(1, LARGE)));
}

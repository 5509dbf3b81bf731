//! Keeps the committed CRDs equal to the types. `LOAM_UPDATE=1 cargo test --lib crds` rewrites them.

use std::fs;
use std::path::Path;

use kube::CustomResourceExt;

use super::{Plan, Workspace};

#[test]
fn the_committed_crds_match_the_types() {
    for (name, crd) in [(Workspace::crd_name(), Workspace::crd()), (Plan::crd_name(), Plan::crd())] {
        let yaml = serde_saphyr::to_string(&crd).unwrap();
        let expected = format!("# Generated from src/api by `LOAM_UPDATE=1 cargo test --lib crds`.\n{yaml}");
        for folder in ["crds", "charts/loam/crds"] {
            let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(format!("{name}.yaml"));
            if std::env::var_os("LOAM_UPDATE").is_some() {
                fs::write(&path, &expected).unwrap();
            }
            let committed = fs::read_to_string(&path).unwrap();
            assert!(committed == expected, "{path:?} is stale: run `LOAM_UPDATE=1 cargo test --lib crds`");
        }
    }
}

//! The CustomResourceDefinitions of the types.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::CustomResourceExt;

use super::{Plan, Workspace};

pub const INSTALL_CRDS: &str = "Install loam's chart, or run `loam crds | kubectl apply --server-side -f -`.";

pub fn crds() -> [CustomResourceDefinition; 2] {
    [Plan::crd(), Workspace::crd()]
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;

    use kube::ResourceExt;

    /// Helm reads CRDs only from inside the chart, so they are written twice.
    #[test]
    fn the_committed_crds_match_the_types() {
        for crd in super::crds() {
            let yaml = serde_saphyr::to_string(&crd).unwrap();
            let expected = format!("# Generated from src/api by `LOAM_UPDATE=1 cargo test --lib crds`.\n{yaml}");
            for folder in ["crds", "charts/loam/crds"] {
                let path = Path::new(env!("CARGO_MANIFEST_DIR")).join(folder).join(format!("{}.yaml", crd.name_any()));
                if std::env::var_os("LOAM_UPDATE").is_some() {
                    fs::write(&path, &expected).unwrap();
                }
                let committed = fs::read_to_string(&path).unwrap();
                assert!(committed == expected, "{path:?} is stale: run `LOAM_UPDATE=1 cargo test --lib crds`");
            }
        }
    }
}

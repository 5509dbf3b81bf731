//! What keeping needs to know of a Secret. A turn holds this for every state of a namespace.

use kube::ResourceExt;

use super::FINALIZER;
use super::copy::VERSION;
use crate::api::names;
use crate::cluster::StateName;
use crate::controller::claim;
use crate::controller::listing::SecretMeta;

pub struct Listed {
    pub name: String,
    pub version: Option<String>,
    pub finalizers: Vec<String>,
    pub is_deleted: bool,
    /// As opposed to a state that only a command line uses.
    pub is_workspaces: bool,
    /// Of a copy: the version of its original.
    pub copied: Option<String>,
}

impl Listed {
    pub fn of(secret: &SecretMeta) -> Self {
        Self {
            name: secret.name_any(),
            version: secret.resource_version(),
            finalizers: secret.finalizers().to_vec(),
            is_deleted: secret.metadata.deletion_timestamp.is_some(),
            is_workspaces: secret.labels().contains_key(names::WORKSPACE_LABEL),
            copied: secret.annotations().get(VERSION).cloned(),
        }
    }

    pub fn is_held(&self) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == FINALIZER)
    }

    /// The head of the state that it is part of, or is the claim on.
    pub fn head(&self) -> Option<String> {
        StateName::of_secret(self.name.trim_prefix(claim::PREFIX))
    }
}

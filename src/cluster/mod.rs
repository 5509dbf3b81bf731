//! Secrets as blobs, Leases, and the Kubernetes `Store`. The stored formats are in `docs/state.md`.

mod annex;
mod blob;
mod client;
mod fault;
mod head;
mod journal;
mod lease;
mod names;
mod packed;
mod parts;
mod slot;
mod store;
mod view;
mod whole;

pub use blob::Blob;
pub use client::{client, deadline, infer_config, status_code};
pub use lease::Holder;
pub use names::{Reserved, STOCK_WORKSPACE_LABEL, StateName};
pub use parts::{MAX_PARTS, Room};
pub use store::KubernetesStore;

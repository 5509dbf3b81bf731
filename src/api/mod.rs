//! The Workspace and Plan types, and what the controller hands to a run.
//!
//! Doc comments on the custom resources become the descriptions in `crds/`.

#![allow(clippy::duplicated_attributes, reason = "printer columns repeat their type")]

mod condition;
mod crds;
mod inputs;
mod links;
pub mod look;
pub mod names;
mod plan;
pub mod review;
mod runner;
mod schema;
mod source;
mod status;
mod workspace;

pub use self::condition::{Health, Reason, shorten};
pub use self::crds::{INSTALL_CRDS, crds};
pub use self::inputs::{
    Artifact, Downloads, HostSecret, Limits, ProviderArgument, ProviderInput, RemoteSource, RunInputs, SecretData,
    Stage, Ticket, VariableInput, VariableSource, is_inside,
};
pub use self::links::Links;
pub use self::plan::{
    AutoWhen, ChangeAction, ChangeEntry, Drift, Failure, Hold, Marks, Phase, Plan, PlanMode, PlanSpec, PlanStatus,
    Preview, Purpose, RoomRequest, Round, StateReport, Summary,
};
pub use self::runner::Runner;
pub use self::source::{FluxKind, FluxSource, HostCredentials, ProviderSettings, Source};
pub use self::status::{Baseline, WorkspaceStatus};
pub use self::workspace::{
    ApprovalPolicy, DeletionPolicy, DriftPolicy, NameRef, ValueFrom, Variable, VariablesFrom, Workspace, WorkspaceSpec,
};

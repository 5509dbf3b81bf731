//! A run's identity, and the objects that it may reach.
//!
//! Each run has a ServiceAccount of its own, whatever account its Pod has. Nothing here has an owner but the saved
//! plan: a run must be able to save and unlock after its Plan and Workspace are deleted.

use std::collections::BTreeMap;
use std::time::Duration;

use k8s_openapi::api::authentication::v1::{TokenRequest, TokenRequestSpec};
use k8s_openapi::api::core::v1::{Secret, ServiceAccount};
use k8s_openapi::api::rbac::v1::{PolicyRule, Role, RoleBinding, RoleRef, Subject};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ObjectMeta, PostParams};
use kube::{Resource, ResourceExt};

use crate::api::{Plan, RoomRequest, Stage, Workspace, names};
use crate::cluster::{Blob, MAX_PARTS, StateName};
use crate::controller::context::Scope;
use crate::controller::decide::{Run, RunRecord, Use};
use crate::controller::error::{Result, call};
use crate::controller::keep;
use crate::diagnostic::{Diagnostic, Diagnostics};

/// On the ServiceAccount, which is made first and deleted last.
const RECORD: &str = "loam.dev/run.v1";
/// Covers the wait for a node.
const TOKEN_MARGIN: Duration = Duration::from_hours(1);

pub fn record(account: &ServiceAccount) -> Option<RunRecord> {
    let record: RunRecord = serde_json::from_str(account.annotations().get(RECORD)?).ok()?;
    (names::run(&record.stem, record.stage) == account.name_any()).then_some(record)
}

/// The most parts that a blob of `size` bytes can take.
pub fn parts_for(size: usize) -> usize {
    if size < 900_000 { 0 } else { size.div_ceil(900_000) }
}

pub fn labels(scope: Scope<'_>, record: &RunRecord) -> BTreeMap<String, String> {
    let mut labels = names::labels(&scope.key.name, &record.plan, &record.stem);
    labels.insert(names::STAGE_LABEL.into(), record.stage.to_string());
    labels
}

/// Makes all that a run needs, and returns its token.
pub async fn grant(
    scope: Scope<'_>,
    record: &RunRecord,
    workspace: &Workspace,
    plan: &Plan,
    inputs: &[u8],
) -> Result<String> {
    let (name, lifetime) = (names::run(&record.stem, record.stage), workspace.spec.runner.lifetime());
    write_account(scope, record).await?;
    let bind = async {
        if record.last_applied == Some(Use::Write) {
            let owner = workspace.owner_ref(&()).filter(|_| !workspace.is_held());
            reserve(scope, &names::last_applied(&scope.key.name), scope.labels(), owner).await?;
        }
        write_role(scope, record, plan).await?;
        scope.apply("create a run's RoleBinding", binding(scope, metadata(scope, record))).await
    };
    let hand_over = async { Ok(blob(scope, &name).with_labels(labels(scope, record)).write(inputs).await?) };
    Ok(futures::try_join!(token(scope, &name, lifetime + TOKEN_MARGIN), bind, hand_over)?.0)
}

pub async fn widen(scope: Scope<'_>, run: &Run, plan: Option<&Plan>, room: RoomRequest) -> Result<()> {
    let Some(plan) = plan else { return Ok(()) };
    let record = RunRecord { room, ..run.record.clone() };
    write_role(scope, &record, plan).await?;
    write_account(scope, &record).await
}

/// Deleting the ServiceAccount voids its token.
pub async fn revoke(scope: Scope<'_>, Run { name: run, record, .. }: &Run) -> Result<()> {
    let inputs = async {
        match record.input_parts {
            0 => scope.delete::<Secret>("delete a run's inputs", run).await,
            _ => Ok(blob(scope, run).delete().await?),
        }
    };
    futures::try_join!(
        inputs,
        scope.delete::<RoleBinding>("delete a run's RoleBinding", run),
        scope.delete::<Role>("delete a run's Role", run),
    )?;
    scope.delete::<ServiceAccount>("delete a run's ServiceAccount", run).await
}

pub async fn discard_saved_plan(scope: Scope<'_>, stem: &str) -> Result<()> {
    Ok(blob(scope, &names::saved_plan(stem)).delete().await?)
}

fn blob(scope: Scope<'_>, name: &str) -> Blob {
    Blob::new(scope.context.client.clone(), &scope.key.namespace, name)
}

fn metadata(scope: Scope<'_>, record: &RunRecord) -> ObjectMeta {
    let name = Some(names::run(&record.stem, record.stage));
    ObjectMeta { name, labels: Some(labels(scope, record)), ..ObjectMeta::default() }
}

async fn write_account(scope: Scope<'_>, record: &RunRecord) -> Result<()> {
    let json = serde_json::to_string(record)
        .map_err(|error| Diagnostics::from(Diagnostic::error("Cannot encode a run's record").detail(error)))?;
    let metadata = ObjectMeta { annotations: Some([(RECORD.into(), json)].into()), ..metadata(scope, record) };
    let account =
        ServiceAccount { metadata, automount_service_account_token: Some(false), ..ServiceAccount::default() };
    scope.apply("create a run's ServiceAccount", account).await.map(drop)
}

async fn token(scope: Scope<'_>, account: &str, lifetime: Duration) -> Result<String> {
    let spec =
        TokenRequestSpec { expiration_seconds: lifetime.as_secs().try_into().ok(), ..TokenRequestSpec::default() };
    let (api, request) = (scope.api::<ServiceAccount>(), TokenRequest { spec, ..TokenRequest::default() });
    let granted =
        call("make a run's token", api.create_token_request(account, &PostParams::default(), &request)).await?;
    let none = || Diagnostics::from(Diagnostic::error("The API server gave no token for a run"));
    Ok(granted.status.ok_or_else(none)?.token)
}

/// Creates the Secrets that the run will fill. It may not itself: with `create`, it could mint any account's token.
async fn write_role(scope: Scope<'_>, record: &RunRecord, plan: &Plan) -> Result<()> {
    let parts = |count: i32| usize::try_from(count).unwrap_or(0);
    let state = StateName::new(&record.terraform_workspace, &record.secret_suffix)?;
    let store = scope.store(&state).with_labels(scope.labels());
    let saved = match record.preview {
        true => Vec::new(),
        false => blob(scope, &names::saved_plan(&record.stem)).names(parts(record.room.saved_plan)),
    };
    let reserve_saved = async {
        for name in saved.iter().filter(|_| record.stage == Stage::Plan) {
            reserve(scope, name, labels(scope, record), plan.owner_ref(&())).await?;
        }
        Result::Ok(())
    };
    let (state, ()) = futures::try_join!(async { Ok(store.reserve(parts(record.room.state)).await?) }, reserve_saved)?;
    if record.stage == Stage::Apply {
        keep::hold(scope, &names::run(&record.stem, record.stage), &state.secrets).await?;
    }

    let inputs = blob(scope, &names::run(&record.stem, record.stage)).names(record.input_parts);
    let on_state: &[&str] = if record.preview { &["get"] } else { &["get", "update"] };
    let mut rules = vec![
        rule("loam.dev", "plans", &["get", "list", "watch"], vec![record.plan.clone()]),
        rule("loam.dev", "plans/status", &["update"], vec![record.plan.clone()]),
        rule("", "secrets", &["get"], inputs),
        rule("", "secrets", on_state, state.secrets),
        rule("coordination.k8s.io", "leases", on_state, state.leases),
    ];
    rules.extend(match record.stage {
        Stage::Plan => vec![
            rule("", "secrets", &["get", "update"], saved),
            rule("", "configmaps", &["create", "patch"], names::review_parts(&record.stem).collect()),
        ],
        Stage::Apply => vec![rule("", "secrets", &["get"], saved)],
    });
    rules.extend(last_applied(scope, record).await?);
    // A rule with no names would be for all.
    rules.retain(|rule| rule.resource_names.as_ref().is_some_and(|names| !names.is_empty()));
    scope.apply("create a run's Role", Role { metadata: metadata(scope, record), rules: Some(rules) }).await.map(drop)
}

async fn reserve(
    scope: Scope<'_>,
    name: &str,
    labels: BTreeMap<String, String>,
    owner: Option<OwnerReference>,
) -> Result<()> {
    let (name, labels, owner_references) = (Some(name.into()), Some(labels), owner.map(|owner| vec![owner]));
    let metadata = ObjectMeta { name, labels, owner_references, ..ObjectMeta::default() };
    scope
        .apply("create a Secret for a run", Secret { metadata, type_: Some("Opaque".into()), ..Secret::default() })
        .await
        .map(drop)
}

/// Its parts belong to its head, which alone changes its owner with the `deletionPolicy`.
async fn last_applied(scope: Scope<'_>, record: &RunRecord) -> Result<Option<PolicyRule>> {
    let name = names::last_applied(&scope.key.name);
    let (verbs, parts): (&[&str], _) = match record.last_applied {
        None => return Ok(None),
        Some(Use::Read) => (&["get"], MAX_PARTS),
        Some(Use::Write) => (&["get", "update"], record.room.last_applied.try_into().unwrap_or(0)),
    };
    let secrets = blob(scope, &name).names(parts);
    if record.last_applied == Some(Use::Write) && parts > 0 {
        let head = call("read a Secret", scope.api::<Secret>().get_metadata(&name)).await?;
        for part in &secrets[1..] {
            reserve(scope, part, scope.labels(), head.owner_ref(&())).await?;
        }
    }
    Ok(Some(rule("", "secrets", verbs, secrets)))
}

/// Of the Role to the ServiceAccount that have its name.
pub fn binding(scope: Scope<'_>, metadata: ObjectMeta) -> RoleBinding {
    let (name, namespace) = (metadata.name.clone().unwrap_or_default(), Some(scope.key.namespace.clone()));
    RoleBinding {
        metadata,
        role_ref: RoleRef { api_group: "rbac.authorization.k8s.io".into(), kind: "Role".into(), name: name.clone() },
        subjects: Some(vec![Subject { kind: "ServiceAccount".into(), name, namespace, api_group: None }]),
    }
}

pub fn rule(group: &str, resource: &str, verbs: &[&str], names: Vec<String>) -> PolicyRule {
    PolicyRule {
        api_groups: Some(vec![group.into()]),
        resources: Some(vec![resource.into()]),
        verbs: verbs.iter().map(ToString::to_string).collect(),
        resource_names: Some(names),
        non_resource_urls: None,
    }
}

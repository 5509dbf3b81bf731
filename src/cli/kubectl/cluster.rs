//! The user's cluster: finding a Workspace or Plan by name, and saying why a request failed.

use std::fmt::Debug;

use k8s_openapi::NamespaceResourceScope as Namespaced;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use kube::api::{ListParams, Patch};
use kube::config::{KubeConfigOptions, Kubeconfig};
use kube::core::Status;
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::de::DeserializeOwned;

use super::args::Connection;
use super::fleet::UNSEEN;
use crate::api::{INSTALL_CRDS, Phase, Plan, Workspace, names};
use crate::cluster::{self, deadline};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};

pub trait Kind:
    Resource<DynamicType = (), Scope = Namespaced> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Kind for K where
    K: Resource<DynamicType = (), Scope = Namespaced> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

#[derive(Clone)]
pub struct Cluster {
    pub client: Client,
    pub namespace: String,
    pub server: String,
    /// Whether lists cover every namespace.
    pub everywhere: bool,
}

pub enum Subject {
    Workspace(Box<Workspace>),
    Plan(Box<Plan>),
}

impl Cluster {
    pub async fn connect(connection: &Connection) -> Result<Self> {
        let unusable = |why| Diagnostic::error("Cannot use the kubeconfig").detail(why);
        let options = KubeConfigOptions { context: connection.context.clone(), ..KubeConfigOptions::default() };
        let mut config = match (&connection.kubeconfig, &connection.context) {
            (None, None) => cluster::infer_config().await?,
            (file, _) => {
                let file = file.as_ref().map_or_else(Kubeconfig::read, Kubeconfig::read_from).map_err(unusable)?;
                Config::from_custom_kubeconfig(file, &options).await.map_err(unusable)?
            }
        };
        config.auth_info.impersonate = connection.impersonate.clone().or(config.auth_info.impersonate);
        let namespace = connection.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let server = config.cluster_url.authority().map_or_default(ToString::to_string);
        let namespace = valid(&namespace)?.into();
        Ok(Self { client: cluster::client(config)?, namespace, server, everywhere: false })
    }

    pub fn within(&self, namespace: &str) -> Result<Self> {
        Ok(Self { namespace: valid(namespace)?.into(), everywhere: false, ..self.clone() })
    }

    pub fn across(&self, everywhere: bool) -> Self {
        Self { everywhere, ..self.clone() }
    }

    pub fn api<K: Kind>(&self) -> Api<K> {
        let client = self.client.clone();
        if self.everywhere { Api::all(client) } else { Api::namespaced(client, &self.namespace) }
    }

    pub fn scope(&self) -> String {
        if self.everywhere { "all namespaces".into() } else { format!("namespace {}", self.namespace) }
    }

    pub async fn get<K: Kind>(&self, name: &str) -> Result<Option<K>> {
        match deadline(self.api::<K>().get(valid(name)?)).await {
            Ok(object) => Ok(Some(object)),
            Err(kube::Error::Api(status)) if status.code == 404 && names_an_object(&status) => Ok(None),
            Err(error) => Err(self.explain::<K>("get", error)),
        }
    }

    pub async fn require<K: Kind>(&self, name: &str) -> Result<K> {
        Ok(self.get(name).await?.ok_or_else(|| self.missing(&K::kind(&()), name))?)
    }

    pub async fn list<K: Kind>(&self, params: &ListParams) -> Result<Vec<K>> {
        let listed = deadline(self.api::<K>().list(params)).await;
        Ok(listed.map_err(|error| self.explain::<K>("list", error))?.items)
    }

    pub async fn patch<K: Kind>(&self, name: &str, patch: serde_json::Value) -> kube::Result<K> {
        deadline(self.api::<K>().patch(name, &Default::default(), &Patch::Merge(patch))).await
    }

    pub async fn user(&self) -> Result<String> {
        let (reviews, empty) = (Api::<SelfSubjectReview>::all(self.client.clone()), SelfSubjectReview::default());
        let review = deadline(reviews.create(&Default::default(), &empty)).await;
        let review = review.map_err(|error| self.explain::<SelfSubjectReview>("create", error))?;
        let name = review.status.and_then(|status| status.user_info?.username);
        Ok(name.ok_or_else(|| Diagnostic::error("The API server did not say who you are"))?)
    }

    pub async fn subject(&self, name: &str) -> Result<Subject> {
        let unknown_kind = || Diagnostic::error(format!("{name} is neither workspace/NAME nor plan/NAME"));
        if let Some((kind, name)) = name.split_once('/') {
            return match kind.trim_end_matches(".loam.dev") {
                "workspace" | "workspaces" | "lws" => Ok(Subject::Workspace(Box::new(self.require(name).await?))),
                "plan" | "plans" | "lplan" => Ok(Subject::Plan(Box::new(self.require(name).await?))),
                _ => Err(unknown_kind().into()),
            };
        }
        match futures::join!(self.get(name), self.get(name)) {
            (Ok(Some(_)), Ok(Some(_))) => {
                Err(Diagnostic::error(format!("Both a Workspace and a Plan are named {name}"))
                    .hint(format!("Say workspace/{name} or plan/{name}."))
                    .into())
            }
            (Ok(Some(workspace)), _) => Ok(Subject::Workspace(Box::new(workspace))),
            (_, Ok(Some(plan))) => Ok(Subject::Plan(Box::new(plan))),
            (Err(errors), _) | (_, Err(errors)) => Err(errors),
            (Ok(None), Ok(None)) => Err(self.missing("Workspace or Plan", name).into()),
        }
    }

    pub async fn workspace(&self, name: &str) -> Result<Workspace> {
        match self.subject(name).await? {
            Subject::Workspace(workspace) => Ok(*workspace),
            Subject::Plan(plan) => self.require(&plan.spec.workspace).await,
        }
    }

    /// A Workspace stands for its one open Plan, or with none open for its newest. Never for a preview, or a drift
    /// check with nothing to show.
    pub async fn plan(&self, name: &str) -> Result<Plan> {
        let workspace = match self.subject(name).await? {
            Subject::Plan(plan) => return Ok(*plan),
            Subject::Workspace(workspace) => workspace,
        };
        let plans = self
            .plans_of(&workspace.name_any())
            .await?
            .into_iter()
            .filter(|plan| !plan.is_preview() && !plan.is_quiet_check());
        let (open, mut finished): (Vec<_>, Vec<_>) = plans.partition(|plan| !plan.phase().is_final());
        if open.len() > 1 {
            let each: Vec<_> = open.iter().map(|plan| format!("{} is {}", plan.name_any(), plan.phase())).collect();
            let error = Diagnostic::error(format!("Workspace {} has {} open Plans", workspace.name_any(), open.len()));
            return Err(error.detail(each.join("\n")).hint("Name the one that you mean.").into());
        }
        let none = || {
            let why = workspace.status.as_ref().and_then(|status| Some(status.ready()?.message.clone()));
            Diagnostic::error(format!("Workspace {} has no Plan", workspace.name_any()))
                .detail(why.unwrap_or_else(|| UNSEEN.into()))
        };
        // A newer Plan that only repeats an open one is superseded by it.
        finished.sort_by_key(|plan| plan.phase() == Phase::Superseded);
        Ok(open.into_iter().chain(finished).next().ok_or_else(none)?)
    }

    /// Newest first.
    pub async fn plans_of(&self, workspace: &str) -> Result<Vec<Plan>> {
        let mut plans: Vec<Plan> = self.list(&ListParams::default().fields(&of_workspace(workspace)?)).await?;
        plans.sort_by_cached_key(newest_first);
        Ok(plans)
    }

    fn missing(&self, kind: &str, name: &str) -> Diagnostic {
        Diagnostic::error(format!("There is no {kind} named {name} in {}", self.scope()))
            .hint("`kubectl loam status -A` lists the Workspaces of all namespaces.")
    }

    pub fn explain<K: Resource<DynamicType = ()>>(&self, verb: &str, error: kube::Error) -> Diagnostics {
        let (plural, scope) = (K::plural(&()), self.scope());
        let kube::Error::Api(status) = error else {
            let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |each| each.source());
            let summary = match error {
                kube::Error::SerdeError(_) => format!("Cannot read the {plural} in {scope}"),
                _ => format!("Cannot reach the cluster at {}", self.server),
            };
            let hint = "Check that `kubectl version` works with the same kubeconfig and context.";
            return Diagnostic::error(summary).detail(causes.last().unwrap_or(&error)).hint(hint).into();
        };
        let error = match status.code {
            401 => Diagnostic::error(format!("The cluster at {} does not accept your credentials", self.server)),
            403 if status.message.contains("ValidatingAdmissionPolicy") => {
                Diagnostic::error(format!("The cluster's admission policy refuses this {verb} of {plural}"))
            }
            403 => Diagnostic::error(format!("You may not {verb} {plural} in {scope}"))
                .hint("loam's chart has the roles loam-viewer, loam-editor and loam-approver."),
            404 if !names_an_object(&status) && K::group(&()) == Plan::group(&()) => {
                Diagnostic::error(format!("The cluster has no CRD {plural}.loam.dev")).hint(INSTALL_CRDS)
            }
            400 if status.message.contains("field label not supported") => {
                Diagnostic::error(format!("The cluster's CRD {plural}.loam.dev is older than this plugin"))
                    .hint(INSTALL_CRDS)
            }
            _ => Diagnostic::error(format!("Cannot {verb} {plural} in {scope}")),
        };
        error.detail(status.message.trim()).into()
    }
}

/// The answer for an unknown kind does not.
fn names_an_object(status: &Status) -> bool {
    status.details.as_ref().is_some_and(|details| !details.name.is_empty())
}

/// A field selector for Plans.
pub fn of_workspace(workspace: &str) -> Result<String> {
    Ok(format!("spec.workspace={}", valid(workspace)?))
}

pub fn newest_first(plan: &Plan) -> impl Ord + use<> {
    std::cmp::Reverse((plan.creation_timestamp(), plan.sequence(), plan.name_any()))
}

fn valid(name: &str) -> Result<&str> {
    let invalid = || {
        Diagnostic::error(format!("{name:?} is not a name")).hint("Names have lower-case letters, digits, `-` and `.`.")
    };
    Ok(Some(name).filter(|name| names::is_valid(name)).ok_or_else(invalid)?)
}

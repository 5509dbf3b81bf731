//! Carrying out a decision's actions.

use k8s_openapi::jiff::Timestamp;
use kube::api::{Patch, PatchParams, PostParams};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::agenda::Version;
use super::context::{MANAGER, Scope, locked};
use super::decide::{Action, Observed, Progress, Run, Subject};
use super::error::{Result, call};
use super::inputs::Resolved;
use super::{deletion, events, locks, runs};
use crate::api::{Failure, Marks, Phase, Plan, PlanStatus, Purpose, Stage, Workspace, names};
use crate::cluster::StateName;
use crate::diagnostic::{Diagnostic, Diagnostics};

/// It keeps the Plans and runs that were observed in step with what it does.
pub struct Actor<'a> {
    scope: Scope<'a>,
    subject: Option<&'a Subject>,
    resolved: Option<&'a Resolved>,
    plans: &'a mut Vec<Plan>,
    runs: &'a mut Vec<Run>,
    pub created: Option<String>,
    pub written: Vec<Version>,
}

impl<'a> Actor<'a> {
    pub fn new(scope: Scope<'a>, observed: &'a mut Observed, resolved: Option<&'a Resolved>) -> Self {
        let Observed { subject, plans, runs, .. } = observed;
        Self { scope, subject: subject.as_ref(), resolved, plans, runs, created: None, written: Vec::new() }
    }

    pub async fn perform(&mut self, actions: &[Action]) -> Result<()> {
        for action in actions {
            tracing::debug!(?action);
            match action {
                Action::Create { purpose, sequence, retries, rounds } => {
                    self.create(*purpose, *sequence, *retries, rounds).await
                }
                Action::LetGo { why } => deletion::let_go(self.scope, self.workspace()?, why).await,
                Action::Adopt { plan } => self.adopt(plan).await,
                Action::Note { plan, message } => {
                    self.write_status(plan, |status| status.enter(Phase::Pending, message, Timestamp::now())).await
                }
                Action::Approve { plan } => self.patch(plan, json!({"spec": {"approved": true}})).await,
                Action::Mark { plan, marks } => self.write_status(plan, |status| status.marks = marks.clone()).await,
                Action::Launch { plan, stage, prior_applies, marks } => {
                    self.launch(plan, *stage, *prior_applies, marks).await
                }
                Action::Close { plan, phase, failure, message } => self.close(plan, *phase, *failure, message).await,
                Action::Delete { plan } => self.delete(plan).await,
                Action::Widen { run, room } => runs::widen(self.scope, self.run(run)?, self.plan_of(run), *room).await,
                Action::FreeLock { terraform_workspace, secret_suffix } => {
                    locks::free(self.scope, StateName::new(terraform_workspace, secret_suffix)?);
                    Ok(())
                }
                Action::Stop { run } => self.scope.context.backend.stop(self.scope, run).await,
                Action::Release { run } => self.release(run).await,
            }?;
        }
        Ok(())
    }

    async fn create(&mut self, purpose: Purpose, sequence: u64, retries: u32, rounds: &[String]) -> Result<()> {
        let (workspace, resolved) = self.subject()?;
        // Two attempts at the same step choose the same name, so only one succeeds.
        let previous = workspace.status.as_ref().and_then(|status| status.current_plan.as_deref()).unwrap_or_default();
        let name = names::derived(&self.scope.key.name, &format!("{sequence} {previous} {}", resolved.inputs.digest));
        let mut plan = Plan::new(&name, purpose.spec(&self.scope.key.name));
        self.mark(&mut plan)?;
        plan.annotations_mut().insert(names::SEQUENCE.into(), sequence.to_string());
        plan.annotations_mut().extend((retries > 0).then(|| (names::RETRIES.into(), retries.to_string())));
        plan.annotations_mut().extend((!rounds.is_empty()).then(|| (names::ROUNDS.into(), rounds.join(" "))));
        plan.annotations_mut().extend(purpose.annotation().map(|purpose| (names::PURPOSE.into(), purpose.into())));
        let plan = call("create a Plan", self.scope.api::<Plan>().create(&PostParams::default(), &plan)).await?;
        locked(&self.scope.context.plans).add(self.scope.key, &plan);
        self.wrote(plan);
        self.created = (purpose != Purpose::DriftCheck).then_some(name);
        Ok(())
    }

    async fn delete(&mut self, name: &str) -> Result<()> {
        self.scope.delete::<Plan>("delete an old Plan", name).await?;
        self.plans.retain(|plan| plan.name_any() != name);
        Ok(())
    }

    async fn release(&mut self, name: &str) -> Result<()> {
        runs::release(self.scope, self.run(name)?, self.plan_of(name)).await?;
        self.runs.retain(|run| run.name != name);
        Ok(())
    }

    async fn adopt(&mut self, name: &str) -> Result<()> {
        let mut plan = self.plan(name)?.clone();
        self.mark(&mut plan)?;
        let (labels, annotations, owners) = (plan.labels(), plan.annotations(), plan.owner_references());
        self.patch(name, json!({"metadata": {"labels": labels, "annotations": annotations, "ownerReferences": owners}}))
            .await
    }

    fn mark(&self, plan: &mut Plan) -> Result<()> {
        let workspace = self.workspace()?;
        plan.labels_mut().extend(self.scope.labels());
        plan.annotations_mut().insert(names::WORKSPACE_UID.into(), workspace.uid().unwrap_or_default());
        plan.metadata.owner_references = Some(workspace.controller_owner_ref(&()).into_iter().collect());
        Ok(())
    }

    async fn launch(&mut self, name: &str, stage: Stage, prior_applies: i64, marks: &Marks) -> Result<()> {
        let (workspace, resolved) = self.subject()?;
        let (launch, record) = runs::prepare(self.scope, workspace, resolved, self.plan(name)?, stage).await?;
        match stage {
            Stage::Plan => {
                let planning = |status: &mut PlanStatus| {
                    status.enter(Phase::Planning, &format!("Planning in {}.", launch.name), Timestamp::now());
                    status.inputs_digest = Some(resolved.inputs.digest.clone());
                    status.prior_applies = Some(prior_applies);
                    status.marks = marks.clone();
                };
                self.write_status(name, planning).await?;
            }
            // The run claims the Plan itself, once it holds the lock.
            Stage::Apply => {
                // A credential may have been rotated since planning, and a failure is then that of the new one.
                if self.plan(name)?.status.as_ref().is_none_or(|it| it.marks.credentials != marks.credentials) {
                    self.write_status(name, |status| status.marks.credentials = marks.credentials.clone()).await?;
                }
                self.patch(name, json!({"metadata": {"ownerReferences": null}})).await?;
            }
        }
        self.scope.context.metrics.count_run(stage, self.plan(name)?.is_check());
        let Err(error) = self.scope.context.backend.start(self.scope, &launch, self.plan(name)?).await else {
            self.runs.push(Run { name: launch.name, record, progress: Progress::Alive { delay: None } });
            return Ok(());
        };
        let refused = error.code().is_some_and(|code| matches!(code, 400 | 403 | 422));
        let failure = if refused { Failure::Error } else { Failure::Interrupted };
        self.close(name, Phase::Failed, Some(failure), &error.to_string()).await
    }

    async fn close(&mut self, name: &str, phase: Phase, failure: Option<Failure>, message: &str) -> Result<()> {
        self.write_status(name, |status| {
            status.enter(phase, message, Timestamp::now());
            status.failure = failure;
        })
        .await?;
        let plan = self.plan(name)?;
        // A check that gives way, or repeats the open Plan, is no news.
        let current = self.workspace().ok().and_then(|it| it.status.as_ref()?.current_plan.as_deref());
        if let (Phase::Superseded, Ok(workspace)) = (phase, self.workspace())
            && (!plan.is_check() || current == Some(name))
        {
            events::superseded(self.scope, workspace, plan).await;
        }
        runs::discard_saved_plan(self.scope, &names::stem(plan)).await
    }

    async fn write_status(&mut self, name: &str, edit: impl FnOnce(&mut PlanStatus)) -> Result<()> {
        let mut plan = self.plan(name)?.clone();
        edit(plan.status.get_or_insert_default());
        let (api, params) = (self.scope.api(), PostParams::default());
        self.wrote(call("update a Plan", api.replace_status(name, &params, &plan)).await?);
        Ok(())
    }

    async fn patch(&mut self, name: &str, mut patch: Value) -> Result<()> {
        patch["metadata"]["resourceVersion"] = json!(self.plan(name)?.resource_version());
        let (api, params) =
            (self.scope.api(), PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() });
        self.wrote(call("update a Plan", api.patch(name, &params, &Patch::Merge(patch))).await?);
        Ok(())
    }

    fn wrote(&mut self, plan: Plan) {
        self.written.push(Version::of(&plan));
        self.plans.retain(|other| other.metadata.name != plan.metadata.name);
        self.plans.push(plan);
    }

    fn workspace(&self) -> Result<&'a Workspace> {
        known(self.subject.map(|subject| &subject.workspace))
    }

    fn subject(&self) -> Result<(&'a Workspace, &'a Resolved)> {
        Ok((self.workspace()?, known(self.resolved)?))
    }

    fn plan(&self, name: &str) -> Result<&Plan> {
        known(self.plans.iter().find(|plan| plan.name_any() == name))
    }

    fn run(&self, name: &str) -> Result<&Run> {
        known(self.runs.iter().find(|run| run.name == name))
    }

    fn plan_of(&self, run: &str) -> Option<&Plan> {
        let record = &self.run(run).ok()?.record;
        self.plans.iter().find(|plan| record.is_for(plan))
    }
}

fn known<T>(found: Option<T>) -> Result<T> {
    found.ok_or_else(|| Diagnostics::from(Diagnostic::error("A decision names something that was not observed")).into())
}

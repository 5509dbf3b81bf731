//! Which Plans the controller approves, and why it leaves the others to a person.

use kube::ResourceExt;

use super::{Subject, Turn, is_open, status_of};
use crate::api::{ApprovalPolicy, AutoWhen, DriftPolicy, Plan, PlanMode};

/// What keeps coming back is being fought over, or is a provider's endless diff.
const MAX_CORRECTIONS: i32 = 3;

impl Turn<'_> {
    pub(super) fn approves_itself(&self, plan: &Plan, subject: &Subject) -> bool {
        plan.awaits_answer() && may_go_unattended(plan, subject) && self.needs_person(plan, subject).is_none()
    }

    /// Why no policy approves the Plan.
    pub(super) fn needs_person(&self, plan: &Plan, subject: &Subject) -> Option<String> {
        let status = status_of(plan);
        let destroyed =
            self.last_attempt().filter(|last| last.spec.mode == PlanMode::Destroy && plan.spec.mode != last.spec.mode);
        let why = if !status.in_doubt.is_empty() {
            "An earlier run died with changes in flight: check what status.inDoubt lists."
        } else if destroyed.is_some_and(|last| status_of(last).inputs_digest == status.inputs_digest) {
            "It would undo a one-off destroy."
        } else if status.from_present_source {
            "What was last applied is not on record, so it is planned from the present source."
        } else {
            let by_rule = || self.against_rule(plan, subject).filter(|_| may_go_unattended(plan, subject));
            return self.against_drift_policy(plan, subject).or_else(by_rule);
        };
        Some(why.into())
    }

    fn against_drift_policy(&self, plan: &Plan, subject: &Subject) -> Option<String> {
        let (spec, drift) = (&subject.workspace.spec, status_of(plan).drift.clone().unwrap_or_default());
        let Some(baseline) = subject.baseline_of(plan) else {
            let undoes = drift.count > 0 && spec.drift_policy == DriftPolicy::Report;
            return undoes.then(|| "It also undoes drift, which needs a person under driftPolicy Report.".into());
        };
        if spec.drift_policy != DriftPolicy::Correct {
            return Some(format!("It undoes drift, which needs a person under driftPolicy {:?}.", spec.drift_policy));
        }
        if drift.other_causes && spec.approval.policy == ApprovalPolicy::Manual {
            return Some("Not all of it undoes a change made outside loam.".into());
        }
        if drift.other_causes && !baseline.confirmed {
            return Some(
                "No check has found the module without changes since it was applied, so it may never converge.".into(),
            );
        }
        if baseline.corrections >= MAX_CORRECTIONS {
            return Some(format!("The drift has come back after each of {} corrections.", baseline.corrections));
        }
        let one_off = self.real_plans().find(|other| other.sequence().is_none() && is_open(other))?;
        Some(format!("It would supersede the one-off Plan {}.", one_off.name_any()))
    }

    fn against_rule(&self, plan: &Plan, subject: &Subject) -> Option<String> {
        subject.workspace.spec.approval.auto_when.as_ref()?;
        match self.verdict_on(plan, subject) {
            Some(AutoWhen { holds: true, .. }) => None,
            Some(AutoWhen { error: Some(error), .. }) => {
                Some(format!("approval.autoWhen cannot be evaluated: {error}"))
            }
            Some(_) => Some("approval.autoWhen is false for it.".into()),
            None => Some("approval.autoWhen has yet to be evaluated for it.".into()),
        }
    }

    /// Of the expression as it is now.
    fn verdict_on<'a>(&'a self, plan: &'a Plan, subject: &Subject) -> Option<&'a AutoWhen> {
        let verdict = status_of(self.last_word_on(plan)).auto_when.as_ref();
        verdict.filter(|it| Some(&it.expression) == subject.workspace.spec.approval.auto_when.as_ref())
    }

    /// Whether `autoWhen` has changed since a run evaluated it, and could now approve the Plan.
    pub(super) fn lacks_verdict(&self, plan: &Plan, subject: &Subject) -> bool {
        subject.workspace.spec.approval.auto_when.is_some()
            && plan.awaits_answer()
            && may_go_unattended(plan, subject)
            && self.verdict_on(plan, subject).is_none()
    }
}

fn may_go_unattended(plan: &Plan, subject: &Subject) -> bool {
    let spec = &subject.workspace.spec;
    spec.approval.policy == ApprovalPolicy::Auto
        || (spec.drift_policy == DriftPolicy::Correct && subject.baseline_of(plan).is_some())
}

pub(super) fn is_approved_by_digest(plan: &Plan, subject: &Subject) -> bool {
    let digest = &subject.workspace.spec.approval.digest;
    plan.awaits_answer() && digest.is_some() && status_of(plan).digest == *digest
}

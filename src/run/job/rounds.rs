//! What a Plan holds back or may not destroy, and whether it can go ahead.

use super::{Failed, Job, failed};
use crate::api::{Failure, Hold, PlanStatus, Round, names};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::{Plan, Wait};

/// For each of `status.blocked` and `status.deferred`.
const MAX_LISTED: usize = 100;
/// Stops a module that holds back something new each time.
const MAX_ROUNDS: usize = 32;
const UNPROTECT: &str = "A deleted Workspace is destroyed as it was last applied, so an edit does not lift this. \
    Name it in spec.unprotect of a one-off Plan with the mode Destroy.";

pub struct Holds {
    blocked: Vec<Hold>,
    deferred: Vec<Hold>,
    round: Option<Round>,
}

impl Holds {
    pub fn write(&self, status: &mut PlanStatus) {
        status.blocked = self.blocked.clone();
        status.deferred = self.deferred.clone();
        status.round = self.round.clone();
    }
}

impl Job {
    /// With why the plan is only for reading, if it is.
    pub(super) fn holds(&self, plan: &Plan, revision: Option<&str>) -> (Holds, Option<Failed>) {
        // The source may have moved since the controller looked, and then the earlier rounds do not count.
        let basis = names::derived("of", &format!("{} {revision:?}", self.inputs.digest));
        let earlier = self.tracker.plan.earlier_rounds().filter_map(|key| key.split_once('/'));
        let earlier: Vec<String> = earlier.filter(|(of, _)| *of == basis).map(|(_, key)| key.into()).collect();

        let advise = |problem: Diagnostic| if self.recalled().is_some() { problem.hint(UNPROTECT) } else { problem };
        let protected = plan.check_unblocked().err().map(|problems| problems.map(advise)).map(failed(Failure::Invalid));
        // What a provider waits for may come from elsewhere, so planning again can help.
        let may_pass = plan.deferred.iter().any(|each| each.wait == Wait::Provider);
        let stuck = check_progress(plan, &earlier).err().filter(|_| protected.is_none());
        let stuck = stuck.map(failed(if may_pass { Failure::Error } else { Failure::Invalid }));
        let key = (!plan.deferred.is_empty()).then(|| format!("{basis}/{}", plan.round_key()));
        let number = i64::try_from(earlier.len() + 1).unwrap_or(i64::MAX);
        let round = (key.is_some() || number > 1).then_some(Round { number, key, stuck: stuck.is_some() });

        let redactor = plan.redactor();
        let hide = |text: String| self.secrets.scrub(&redactor.scrub(&text));
        let hold = |address, reason| Hold { address: hide(address), reason: hide(reason) };
        let blocked = plan.blocked.iter().map(|each| hold(each.address.to_string(), each.explanation()));
        let deferred = plan.deferred.iter().map(|each| hold(each.held.to_string(), each.wait.to_string()));
        let holds =
            Holds { blocked: blocked.take(MAX_LISTED).collect(), deferred: deferred.take(MAX_LISTED).collect(), round };
        (holds, protected.or(stuck))
    }

    /// The blocks that were last applied cannot be edited, so `unprotect` lifts their `prevent_destroy` too.
    pub(super) fn lift_recalled_protection(&self, plan: &mut Plan) {
        if self.recalled().is_some() {
            plan.blocked.retain(|each| !plan.options.unprotect.iter().any(|target| target.contains(&each.address)));
        }
    }

    /// What becomes of the rest. A one-off has no next round of its own.
    pub(super) fn outlook(&self, plan: &Plan) -> Option<String> {
        let next = plan.next_round().filter(|_| !self.tracker.plan.is_preview())?;
        let mut text = "What is held back is left to the Workspace's next Plan.".to_owned();
        if !next.replace.is_empty() {
            let names: Vec<_> = next.replace.iter().map(ToString::to_string).collect();
            text += &format!(" Neither Plan replaces {}: ask again after the last round.", names.join(", "));
        }
        Some(text)
    }
}

fn check_progress(plan: &Plan, earlier: &[String]) -> Result<()> {
    plan.check_progress(earlier)?;
    if earlier.len() >= MAX_ROUNDS && !plan.deferred.is_empty() {
        let problem = Diagnostic::error(format!("Something is still held back after {MAX_ROUNDS} rounds"));
        return Err(Diagnostics::from(
            problem.hint("Check that what status.deferred lists does not change in every plan."),
        ));
    }
    Ok(())
}

//! Drift checks. A check is a Plan like any other, which stays in the background unless it finds something new.
//!
//! Whether a Plan is only drift follows from the status, not from its annotations, which an editor could forge.

use std::time::Duration;

use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kube::ResourceExt;
use sha2::{Digest, Sha256};

use super::{Subject, Turn, status_of};
use crate::api::{Baseline, Failure, Phase, Plan, Purpose, Reason, Stage, WorkspaceStatus};

const MAX_NAMED: usize = 20;

impl Subject {
    /// The baseline, if the Plan was made from just that.
    pub(super) fn baseline_of(&self, plan: &Plan) -> Option<&Baseline> {
        self.baseline_at(plan, status_of(plan).prior_applies)
    }

    fn baseline_at(&self, plan: &Plan, applies: Option<i64>) -> Option<&Baseline> {
        self.workspace.status.as_ref()?.baseline.as_ref().filter(|it| it.digest == self.fingerprint(plan, applies))
    }

    fn fingerprint(&self, plan: &Plan, applies: Option<i64>) -> String {
        let status = status_of(plan);
        // An artifact can change under the same revision.
        let artifact = status.marks.source.as_ref().filter(|_| self.workspace.spec.source.flux.is_some());
        hex::encode(Sha256::digest(
            serde_json::json!([status.inputs_digest, status.revision, artifact, applies]).to_string(),
        ))
    }
}

impl Turn<'_> {
    /// Under `Ignore`, what a check has found is dropped too.
    pub(super) fn is_quiet(&self, plan: &Plan) -> bool {
        plan.is_quiet_check() || (self.ignores_drift && plan.is_check() && plan.spec.approved != Some(true))
    }

    /// Whether the Workspace is at rest, or waits only for a person.
    fn may_check(&self, subject: &Subject) -> bool {
        let Some(current) = self.current() else { return false };
        let (status, is_drift) = (status_of(current), subject.baseline_of(current).is_some());
        let rests = match status.phase {
            // A CRD of an earlier release keeps no baseline, and `Auto` would then apply whatever a check finds.
            Phase::Applied | Phase::NoChanges => subject.baseline_at(current, status.applies()).is_some(),
            Phase::AwaitingApproval => current.awaits_answer() && !self.approves_itself(current, subject),
            Phase::Rejected | Phase::Cancelled => is_drift,
            Phase::Failed => is_drift && status.failure == Some(Failure::Invalid),
            _ => false,
        };
        let is_held = subject.workspace.is_suspended() || subject.obstacle_to(Stage::Plan).is_some();
        rests && !is_held && !self.ignores_drift && subject.remains.is_none() && !self.is_in_question(current, subject)
    }

    /// Why a check gives way.
    pub(super) fn displaced(&self, plan: &Plan, subject: &Subject) -> Option<&'static str> {
        match plan.phase() {
            _ if !self.is_quiet(plan) => None,
            Phase::AwaitingApproval => Some("The Workspace ignores drift."),
            Phase::Pending | Phase::Planning if !self.may_check(subject) => Some("The Workspace is no longer at rest."),
            _ => None,
        }
    }

    /// Whether a later check has found nothing to do, where the Plan did.
    pub(super) fn is_disproved(&self, plan: &Plan) -> bool {
        let is_later = |check: &&Plan| check.is_check() && check.sequence() > self.last_word_on(plan).sequence();
        plan.sequence().is_some()
            && !plan.phase().is_settled()
            && self.plans.iter().filter(is_later).any(|check| check.phase() == Phase::NoChanges)
    }

    /// Starts a check, makes one, or says when the next is due.
    pub(super) fn tend_checks(&mut self, subject: &Subject) {
        if self.decision.busy.is_some() || !self.may_check(subject) {
            return;
        }
        if let Some(check) = self.plans.iter().find(|plan| plan.is_check() && plan.phase() == Phase::Pending) {
            self.launch(check.name_any(), Stage::Plan, subject);
            return;
        }
        let own = self.plans.iter().filter(|plan| plan.sequence().is_some()).map(status_of);
        let times = own.flat_map(|status| [&status.started_at, &status.finished_at]).flatten();
        let Some(last) = times.map(|time| time.0).max() else { return };
        let due = next_turn(last, subject.workspace.spec.interval.into(), &subject.workspace.uid().unwrap_or_default());
        match Duration::try_from(due.duration_since(self.now)) {
            Ok(wait) if !wait.is_zero() => self.decision.next_check = Some(wait),
            _ => self.create(Purpose::DriftCheck, 0, subject),
        }
    }

    /// To the current Plan, once that is applied in full or needs no change.
    pub(super) fn move_baseline(&self, subject: &Subject, status: &mut WorkspaceStatus) {
        let is_settled = |plan: &&Plan| {
            plan.phase().is_settled() && status_of(plan).held_back() == 0 && self.voided(plan, subject).is_none()
        };
        let Some(settled) = self.current().filter(is_settled) else { return };
        let digest = subject.fingerprint(settled, status_of(settled).applies());
        let mut baseline = status.baseline.take().filter(|old| old.digest == digest).unwrap_or_else(|| {
            let corrections = subject.baseline_of(settled).map_or(0, |old| old.corrections.saturating_add(1));
            Baseline { digest, confirmed: false, corrections }
        });
        let mut clean = self.plans.iter().filter(|plan| plan.sequence().is_some() && plan.phase() == Phase::NoChanges);
        if clean.any(|plan| subject.fingerprint(plan, status_of(plan).prior_applies) == baseline.digest) {
            (baseline.confirmed, baseline.corrections) = (true, 0);
        }
        status.baseline = Some(baseline);
    }

    pub(super) fn tell_of_drift(&self, subject: &Subject, status: &mut WorkspaceStatus) {
        let checks = || self.plans.iter().filter(|plan| plan.is_check());
        let started = checks().filter_map(|check| status_of(check).started_at.clone());
        status.last_drift_check_at = started.chain(status.last_drift_check_at.take()).max();
        if self.ignores_drift || subject.remains.is_some() {
            return status.say_of_drift(None, self.now);
        }
        let current = self.current().filter(|plan| self.outdated(plan, subject).is_none());
        let Some(current) = current.filter(|plan| status_of(plan).summary.is_some()) else {
            // Until the next Plan tells, drift that was found is taken to last.
            let found = status.holding("Drifted").map(|found| found.message.clone());
            return found.into_iter().for_each(|it| status.say_of_drift(Some((Reason::DriftAndChange, it)), self.now));
        };
        let ended = checks().filter(|check| matches!(check.phase(), Phase::NoChanges | Phase::Failed));
        let last_check = ended
            .max_by_key(|check| check.sequence())
            .filter(|it| it.sequence() > self.last_word_on(current).sequence());
        let news = match (found_by(current, subject), last_check.filter(|check| check.phase() == Phase::Failed)) {
            (Some(found), _) => found,
            (None, Some(check)) => {
                (Reason::CheckFailed, format!("The last drift check failed. {}", status_of(check).message()))
            }
            (None, None) => {
                (Reason::NoDrift, "The last Plan found nothing changed outside loam, or has undone it.".into())
            }
        };
        status.say_of_drift(Some(news), self.now);
    }
}

fn found_by(plan: &Plan, subject: &Subject) -> Option<(Reason, String)> {
    let (status, is_drift) = (status_of(plan), subject.baseline_of(plan).is_some());
    let drift = status.drift.as_ref().filter(|_| !status.phase.is_settled())?;
    let list = |names: Vec<String>, count: i64| match count.saturating_sub(names.len().try_into().unwrap_or(0)) {
        ..=0 => names.join(", "),
        more => format!("{}, and {more} more", names.join(", ")),
    };
    let what = if drift.count > 0 {
        format!("Changed outside loam: {}.", list(drift.addresses.clone(), drift.count))
    } else if is_drift {
        let changes = status.changes.iter().take(MAX_NAMED).map(|change| change.address.clone());
        let names = list(changes.collect(), status.changes.len().try_into().unwrap_or(0));
        format!("No longer as it was applied: {}.", if names.is_empty() { "the outputs" } else { &names })
    } else {
        return None;
    };
    let reason = if is_drift { Reason::DriftFound } else { Reason::DriftAndChange };
    Some((reason, format!("{what} Plan {} has {}.", plan.name_any(), status.summary.unwrap_or_default())))
}

/// Each Workspace has its own moment in every interval, so that those made together are not checked together. One
/// that comes soon after the `last` Plan is left out.
fn next_turn(last: Timestamp, interval: Duration, uid: &str) -> Timestamp {
    let period = i64::try_from(interval.as_millis()).unwrap_or(i64::MAX).max(1000);
    let moment = Sha256::digest(uid).iter().take(7).fold(0, |sum, byte| sum << 8 | i64::from(*byte)) % period;
    // A status keeps whole seconds.
    let rest = (period / 2).max(1000);
    let wait = rest.saturating_add((moment - last.as_millisecond() - rest).rem_euclid(period));
    last.checked_add(SignedDuration::from_millis(wait)).unwrap_or(Timestamp::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn checks_keep_their_interval_and_are_spread_over_it() {
        let (start, hour): (Timestamp, _) = ("2030-01-01T00:00:00Z".parse().unwrap(), Duration::from_hours(1));
        let mut tenths = [0; 10];
        for uid in (0..2000).map(|number| number.to_string()) {
            let first = next_turn(start, hour, &uid);
            assert_eq!(next_turn(first + Duration::from_mins(5), hour, &uid), first + hour);
            tenths[usize::try_from((first.duration_since(start).as_secs() - 1800) / 360).unwrap()] += 1;
        }
        assert!(tenths.iter().all(|count| (150..250).contains(count)), "{tenths:?}");
    }
}

use super::*;

/// It has been applied.
fn resting(policy: &str, drift_policy: &str) -> Case {
    let spec = json!({"approval": {"policy": policy}, "driftPolicy": drift_policy});
    workspace(json!({"spec": spec})).plan("Applied").set(json!({"status": {"summary": {}}})).reported()
}

fn reporting() -> Case {
    resting("Auto", "Report")
}

impl Case {
    fn later(mut self) -> Self {
        self.0.now += Duration::from_hours(2);
        self
    }

    fn checked(self, phase: &str) -> Self {
        let summary = matches!(phase, AWAITING | "NoChanges" | "Applied" | "Rejected").then(|| json!({}));
        self.plan(phase)
            .set(json!({"metadata": {"annotations": {names::PURPOSE: "drift-check"}}, "status": {"summary": summary}}))
    }

    fn finds(self, digest: &str, count: i64, other_causes: bool) -> Self {
        let drift = json!({"count": count, "otherCauses": other_causes});
        self.set(json!({"status": {"digest": digest, "summary": {}, "drift": drift, "startedAt": NOW}}))
    }

    fn drifted(self) -> Self {
        self.checked(AWAITING).finds("d", 1, false)
    }
}

#[test]
fn a_check_leaves_ready_alone_and_gives_way() {
    let suspend = |subject: &mut Subject| subject.workspace.spec.suspend = true;
    let often = (0..4).fold(reporting(), |case, _| case.checked("NoChanges"));
    check(vec![
        (reporting(), "=> UpToDate Ready"),
        (reporting().later(), "check p2 => UpToDate Ready"),
        (auto().plan("Applied").later(), "=> UpToDate Ready"),
        (resting("Auto", "Ignore").later(), "=> UpToDate Ready"),
        (reporting().later().subject(suspend), "=> Suspended"),
        (manual().plan("Rejected").later(), "=> Rejected Stalled"),
        (reporting().checked("Pending"), "plan p2 => UpToDate Ready"),
        (reporting().checked("Pending").locked(false, ""), "note p2 => UpToDate Ready in 5s"),
        (reporting().checked("Pending").subject(|it| it.may_start = false), "note p2 => UpToDate Ready"),
        (reporting().checked("Pending").one_off("Pending"), "plan mine => UpToDate Ready"),
        (reporting().checked("Pending").edited(), "Superseded p2, create p3 => Planning Reconciling"),
        (reporting().checked("Planning").live(PLAN), "=> UpToDate Ready"),
        (reporting().checked("Planning").dead(PLAN), "Failed p2, release p2-plan => UpToDate Ready"),
        (reporting().one_off(AWAITING).checked("NoChanges"), "=> UpToDate Ready"),
        (often, "delete p4, delete p3, delete p2 => UpToDate Ready"),
    ]);
    let status = decide(&reporting().checked("Failed").0).status.unwrap();
    assert_eq!((&*status.drifted().unwrap().status, status.current_plan.as_deref()), ("Unknown", Some("p1")));
}

#[test]
fn drift_is_undone_as_its_policy_says() {
    let corrected = |case: Case| case.checked("Applied").reported();
    let thrice = || (0..3).fold(resting("Auto", "Correct"), |case, _| corrected(case));
    let restless = |case: Case| case.checked(AWAITING).finds("d", 0, true);
    let with_an_edit = |case: Case, count| {
        case.edited().plan(AWAITING).finds("d", count, true).set(json!({"status": {"inputsDigest": "other"}}))
    };
    check(vec![
        (reporting().drifted(), "=> AwaitingApproval Drifted"),
        (resting("Auto", "Ignore").drifted(), "Superseded p2 => UpToDate Ready"),
        (resting("Manual", "Correct").drifted(), "approve p2 => Applying Reconciling Drifted"),
        (resting("Auto", "Correct").one_off(AWAITING).drifted(), "=> AwaitingApproval Drifted"),
        (thrice().drifted(), "=> AwaitingApproval Drifted"),
        (thrice().checked("NoChanges").reported().drifted(), "approve p6 => Applying Reconciling Drifted"),
        (restless(resting("Auto", "Correct")), "=> AwaitingApproval Drifted"),
        (
            restless(resting("Auto", "Correct").checked("NoChanges").reported()),
            "approve p3 => Applying Reconciling Drifted",
        ),
        (restless(resting("Manual", "Correct").checked("NoChanges").reported()), "=> AwaitingApproval Drifted"),
        (with_an_edit(reporting(), 0), "approve p2 => Applying Reconciling"),
        (with_an_edit(reporting(), 1), "=> AwaitingApproval Drifted"),
        (with_an_edit(resting("Auto", "Ignore"), 1), "approve p2 => Applying Reconciling"),
        (with_an_edit(resting("Manual", "Correct"), 1), "=> AwaitingApproval Drifted"),
        // The branch has moved since the last look, so this is no correction.
        (
            resting("Manual", "Correct").drifted().set(json!({"status": {"revision": "new"}})),
            "=> AwaitingApproval Drifted",
        ),
    ]);
}

#[test]
fn a_check_replaces_only_a_plan_that_it_does_not_repeat() {
    let rejected = || reporting().checked("Rejected").finds("d", 1, false);
    check(vec![
        (reporting().drifted().later(), "check p3 => AwaitingApproval Drifted"),
        (reporting().drifted().drifted(), "Superseded p3 => AwaitingApproval Drifted"),
        (reporting().drifted().checked(AWAITING).finds("more", 2, false), "Superseded p2 => AwaitingApproval Drifted"),
        (reporting().drifted().checked("NoChanges"), "create p4 => Planning Reconciling"),
        (
            reporting().drifted().approved().checked("Planning").live(PLAN),
            "Superseded p3, stop p3-plan, apply p2 => Applying Reconciling Drifted",
        ),
        (rejected().later(), "check p3 => Rejected Stalled Drifted"),
        (rejected().drifted(), "Superseded p3 => Rejected Stalled Drifted"),
        (rejected().checked("NoChanges").plan("NoChanges").drifted(), "=> AwaitingApproval Drifted"),
    ]);
}

use super::*;

impl Case {
    fn going(self, remains: Remains) -> Self {
        self.subject(|subject| subject.remains = Some(remains))
    }

    fn destroy(self, phase: &str) -> Self {
        self.plan(phase)
            .set(json!({"metadata": {"annotations": {names::PURPOSE: "deletion"}}, "spec": {"mode": "Destroy"}}))
    }
}

#[test]
fn a_deleted_workspace_is_destroyed_under_its_approval_policy() {
    let going = |case: Case| case.plan("Applied").going(Remains::Resources);
    let left = |count: i64| json!({"status": {"state": {"lineage": "l", "serial": 1, "resourceCount": count}}});
    check(vec![
        (going(auto()), "destroy p2 => Planning Reconciling"),
        (going(auto()).plan(AWAITING).approved(), "Superseded p2, destroy p3 => Planning Reconciling"),
        (going(auto()).plan("Applying").live(APPLY), "=> Applying Reconciling"),
        (going(suspended()), "=> Suspended"),
        (going(manual()).destroy(AWAITING), "=> AwaitingApproval"),
        (going(auto()).destroy(AWAITING), "approve p2 => Applying Reconciling"),
        (going(auto()).destroy(AWAITING).set(json!({"status": {"fromPresentSource": true}})), "=> AwaitingApproval"),
        (going(auto()).one_off("Applied").destroy(AWAITING), "approve p2 => Applying Reconciling"),
        (going(manual()).destroy("Rejected"), "=> Rejected Stalled"),
        (going(auto()).destroy("Applied").set(left(0)), "let go =>"),
        (auto().plan("Applied").destroy(AWAITING), "Superseded p2, create p3 => Planning Reconciling"),
    ]);
    assert!(going(manual()).blocked().message().ends_with("set spec.deletionPolicy to Retain."));
}

#[test]
fn with_nothing_to_destroy_it_goes_without_a_run_but_after_its_dependents() {
    let needed = |subject: &mut Subject| subject.awaited = Some(obstacle(Reason::DependentsRemain));
    check(vec![
        (auto().going(Remains::NoState).blocked().subject(needed), "let go =>"),
        (auto().plan("Applying").live(APPLY).going(Remains::NoState), "=> Applying Reconciling"),
        (auto().going(Remains::EmptyState), "let go =>"),
        (auto().going(Remains::EmptyState).subject(needed), "=> DependentsRemain Reconciling in 30s"),
        (auto().going(Remains::Resources).subject(needed), "=> DependentsRemain Reconciling in 30s"),
        (
            auto().destroy(AWAITING).approved().going(Remains::Resources).subject(needed),
            "=> DependentsRemain Reconciling in 30s",
        ),
        (auto().destroy(AWAITING).approved().going(Remains::Another("heir".into())), "let go =>"),
    ]);
}

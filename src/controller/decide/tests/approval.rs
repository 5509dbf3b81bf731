use super::*;

fn ruled(policy: &str) -> Case {
    workspace(json!({"spec": {"approval": {"policy": policy, "autoWhen": "now"}}}))
}

fn judged(case: Case, expression: &str, holds: bool) -> Case {
    let verdict = json!({"expression": expression, "holds": holds});
    case.plan(AWAITING).set(json!({"status": {"digest": "d", "autoWhen": verdict}}))
}

#[test]
fn auto_when_narrows_auto_and_a_new_expression_is_evaluated_beside_the_open_plan() {
    let stale = || judged(ruled("Auto"), "before", true);
    check(vec![
        (judged(ruled("Auto"), "now", true), "approve p1 => Applying Reconciling"),
        (judged(ruled("Auto"), "now", false), "=> AwaitingApproval"),
        (judged(ruled("Manual"), "now", true), "=> AwaitingApproval"),
        (judged(ruled("Manual"), "before", true), "=> AwaitingApproval"),
        (judged(auto(), "before", false), "approve p1 => Applying Reconciling"),
        (ruled("Auto").plan(AWAITING), "create p2 => Planning Reconciling"),
        (stale(), "create p2 => Planning Reconciling"),
        (stale().approved(), "apply p1 => Applying Reconciling"),
        (judged(stale(), "now", false), "Superseded p2 => AwaitingApproval"),
        (judged(stale(), "now", true), "Superseded p2, approve p1 => Applying Reconciling"),
    ]);
}

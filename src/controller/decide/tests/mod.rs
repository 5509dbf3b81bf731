//! The decision as a table: what was observed, the actions, and what the Workspace then says.

mod approval;
mod deletion;
mod drift;

use std::time::Duration;

use serde_json::{Value, from_value, json};

use super::*;
use crate::api::{Purpose, Reason, RoomRequest, Stage, Workspace};
use crate::cluster::Holder;
use crate::state::LockInfo;

const NOW: &str = "2030-01-01T01:00:00Z";

struct Case(Observed);

fn merge(into: &mut Value, from: Value) {
    match (into, from) {
        (Value::Object(into), Value::Object(from)) => {
            from.into_iter().for_each(|(key, value)| merge(into.entry(key).or_insert(Value::Null), value));
        }
        (into, from) => *into = from,
    }
}

fn workspace(extra: Value) -> Case {
    let mut manifest = json!({"metadata": {"name": "net", "uid": "w1", "generation": 2}, "spec": {"source": {}}});
    merge(&mut manifest, extra);
    let workspace: Workspace = from_value(manifest).unwrap();
    let subject = Subject {
        workspace,
        inputs: Ok("same".into()),
        unplannable: None,
        unrunnable: None,
        awaited: None,
        remains: None,
        published: None,
        latest: None,
        credentials: Some("first".into()),
        state_mark: None,
        lock: None,
        may_start: true,
    };
    Case(Observed { subject: Some(subject), plans: Vec::new(), runs: Vec::new(), now: NOW.parse().unwrap() })
}

fn manual() -> Case {
    workspace(json!({}))
}

fn auto() -> Case {
    workspace(json!({"spec": {"approval": {"policy": "Auto"}}}))
}

fn suspended() -> Case {
    workspace(json!({"spec": {"suspend": true, "approval": {"policy": "Auto"}}}))
}

impl Case {
    /// A Plan of the controller's, named `p1`, `p2`...
    fn plan(self, phase: &str) -> Self {
        let number = self.0.plans.iter().filter(|plan| plan.sequence().is_some()).count() + 1;
        self.add(&format!("p{number}"), phase)
            .set(json!({"metadata": {"annotations": {names::SEQUENCE: number.to_string()}}}))
    }

    fn one_off(self, phase: &str) -> Self {
        self.add("mine", phase).set(json!({"spec": {"mode": "Destroy"}}))
    }

    fn add(mut self, name: &str, phase: &str) -> Self {
        let owner = json!({"apiVersion": "loam.dev/v1alpha1", "kind": "Workspace", "name": "net", "uid": "w1"});
        let metadata =
            json!({"name": name, "uid": name, "annotations": {names::WORKSPACE_UID: "w1"}, "ownerReferences": [owner]});
        let applies = self.0.plans.iter().filter_map(|plan| status_of(plan).applies()).max().unwrap_or(0);
        let mut plan: Plan =
            from_value(json!({"metadata": metadata, "spec": {"workspace": "net"}, "status": {"phase": phase}}))
                .unwrap();
        let status = plan.status.as_mut().unwrap();
        if status.phase != Phase::Pending {
            (status.inputs_digest, status.prior_applies) = (Some("same".into()), Some(applies));
        }
        status.finished_at = from_value(json!(status.phase.is_final().then_some(NOW))).unwrap();
        if matches!(status.phase, Phase::Applying | Phase::Applied) {
            (status.apply_started_at, plan.spec.approved) = (from_value(json!(NOW)).unwrap(), Some(true));
        }
        self.0.plans.push(plan);
        self
    }

    /// Edits the last Plan.
    fn set(mut self, extra: Value) -> Self {
        let mut plan = json!(self.0.plans.pop().unwrap());
        merge(&mut plan, extra);
        self.0.plans.push(from_value(plan).unwrap());
        self
    }

    fn approved(self) -> Self {
        self.set(json!({"spec": {"approved": true}}))
    }

    fn failed(self, failure: &str, seconds_ago: i64, retries: u32) -> Self {
        let at = self.0.now - k8s_openapi::jiff::SignedDuration::from_secs(seconds_ago);
        let metadata = json!({"annotations": {names::RETRIES: retries.to_string()}});
        self.plan("Failed")
            .set(json!({"metadata": metadata, "status": {"failure": failure, "finishedAt": at.to_string()}}))
    }

    /// Gives the last Plan a run.
    fn run(mut self, stage: Stage, progress: Progress) -> Self {
        let plan = self.0.plans.last().unwrap().name_any();
        let record = RunRecord {
            plan: plan.clone(),
            plan_uid: plan.clone(),
            stem: plan.clone(),
            stage,
            terraform_workspace: "default".into(),
            secret_suffix: "net".into(),
            input_parts: 0,
            tickets: None,
            last_applied: None,
            preview: self.0.plans.last().unwrap().is_preview(),
            room: RoomRequest::default(),
        };
        self.0.runs.push(Run { name: names::run(&plan, stage), record, progress });
        self
    }

    fn live(self, stage: Stage) -> Self {
        self.run(stage, Progress::Alive { delay: None })
    }

    fn dead(self, stage: Stage) -> Self {
        self.run(stage, Progress::Ended { cause: "killed".into() })
    }

    fn subject(mut self, edit: impl FnOnce(&mut Subject)) -> Self {
        edit(self.0.subject.as_mut().unwrap());
        self
    }

    /// The controller has written its status.
    fn reported(self) -> Self {
        let status = decide(&self.0).status;
        self.subject(|subject| subject.workspace.status = status)
    }

    fn message(&self) -> String {
        decide(&self.0).status.unwrap().ready().unwrap().message.clone()
    }

    fn edited(self) -> Self {
        self.subject(|subject| subject.inputs = Ok("other".into()))
    }

    fn blocked(self) -> Self {
        self.subject(|subject| subject.inputs = Err(Obstacle { reason: Reason::InputMissing, message: "gone".into() }))
    }

    fn locked(self, is_loam: bool, info: &str) -> Self {
        let info = LockInfo { info: info.into(), ..LockInfo::new("OperationTypeApply") };
        self.subject(|subject| subject.lock = Some(Holder { info, is_loam }))
    }

    fn deleted(mut self) -> Self {
        self.0.subject = None;
        self
    }

    fn without_plans(mut self) -> Self {
        self.0.plans.clear();
        self
    }

    /// The actions, then the reason and the conditions that are true.
    fn outcome(&self) -> String {
        let decision = decide(&self.0);
        let actions = decision.actions.iter().map(|action| match action {
            Action::Create { purpose: Purpose::DriftCheck, sequence, .. } => format!("check p{sequence}"),
            Action::Create { purpose: Purpose::Deletion, sequence, .. } => format!("destroy p{sequence}"),
            Action::LetGo { .. } => "let go".into(),
            Action::Create { sequence, rounds, .. } if !rounds.is_empty() => {
                format!("create p{sequence} after {rounds:?}")
            }
            Action::Create { sequence, retries: 0, .. } => format!("create p{sequence}"),
            Action::Create { sequence, retries, .. } => format!("create p{sequence} as retry {retries}"),
            Action::Adopt { plan } => format!("adopt {plan}"),
            Action::Note { plan, .. } => format!("note {plan}"),
            Action::Approve { plan } => format!("approve {plan}"),
            Action::Mark { plan, .. } => format!("mark {plan}"),
            Action::Launch { plan, stage, .. } => format!("{stage} {plan}"),
            Action::Close { plan, phase, .. } => format!("{phase} {plan}"),
            Action::Delete { plan } => format!("delete {plan}"),
            Action::Widen { run, .. } => format!("widen {run}"),
            Action::FreeLock { .. } => "unlock".into(),
            Action::Stop { run } => format!("stop {run}"),
            Action::Release { run } => format!("release {run}"),
        });
        let conditions = decision.status.iter().flat_map(|status| &status.conditions);
        let holding = conditions.clone().filter(|condition| condition.status == "True").map(|it| it.type_.clone());
        let says: Vec<_> = conditions.take(1).map(|ready| ready.reason.clone()).chain(holding).collect();
        let recheck = decision.recheck.map_or_default(|after| format!(" in {after:?}"));
        format!("{} => {}{recheck}", actions.collect::<Vec<_>>().join(", "), says.join(" ")).trim().into()
    }
}

#[track_caller]
fn check(table: Vec<(Case, &str)>) {
    for (row, (case, expected)) in table.iter().enumerate() {
        assert_eq!(case.outcome(), *expected, "row {row}");
    }
}

const AWAITING: &str = "AwaitingApproval";
const PLAN: Stage = Stage::Plan;
const APPLY: Stage = Stage::Apply;

#[test]
fn a_workspace_is_planned_approved_and_applied() {
    let detached = json!({"metadata": {"ownerReferences": null}});
    check(vec![
        (manual(), "create p1 => Planning Reconciling"),
        (manual().plan("Pending"), "plan p1 => Planning Reconciling"),
        (manual().plan("Pending").run(PLAN, Progress::Unstarted), "release p1-plan, plan p1 => Planning Reconciling"),
        (manual().plan("Planning").live(PLAN), "=> Planning Reconciling"),
        (manual().plan(AWAITING).dead(PLAN), "release p1-plan => AwaitingApproval"),
        (manual().plan(AWAITING).approved().live(PLAN), "apply p1 => Applying Reconciling"),
        (manual().plan(AWAITING).approved().set(detached.clone()).live(APPLY), "=> Applying Reconciling"),
        (manual().plan("Applying").set(detached.clone()).live(APPLY), "=> Applying Reconciling"),
        (manual().plan("Applied").set(detached).live(APPLY), "adopt p1 => UpToDate Ready"),
        (manual().plan("Applied").dead(APPLY), "release p1-apply => UpToDate Ready"),
        (manual().plan("NoChanges"), "=> UpToDate Ready"),
    ]);
}

#[test]
fn a_round_is_followed_by_the_next_until_they_are_stuck() {
    let round = |case: Case, stuck: bool| {
        let status = json!({"summary": {"deferred": 1}, "round": {"key": "b", "stuck": stuck}});
        case.set(json!({"metadata": {"annotations": {names::ROUNDS: "a"}}, "status": status}))
    };
    let applied = || round(auto().plan("Applied"), false);
    let waits = |subject: &mut Subject| subject.awaited = Some(obstacle(Reason::DependencyNotReady));
    check(vec![
        (applied(), r#"create p2 after ["a", "b"] => Planning Reconciling"#),
        (applied().edited(), "create p2 => Planning Reconciling"),
        (applied().one_off("Applied"), "create p2 => Planning Reconciling"),
        (applied().one_off("Pending").subject(waits), "plan mine => Planning Reconciling"),
        (round(auto().failed("Invalid", 9999, 0), true), "=> NoProgress Stalled"),
        (round(auto().failed("Error", 9999, 0), true), r#"create p2 after ["a"] => Planning Reconciling"#),
    ]);
}

#[test]
fn a_preview_comes_last_and_counts_for_nothing() {
    let allowing = || workspace(json!({"spec": {"allowPreviews": true, "source": {"git": {"url": "https://h/r"}}}}));
    let preview = |case: Case, phase| case.add("look", phase).set(json!({"spec": {"preview": {"ref": "x"}}}));
    let settled = || allowing().plan("NoChanges");
    let as_process = |mut case: Case| {
        case.0.runs.iter_mut().for_each(|run| run.record.tickets = Some("tickets".into()));
        case
    };
    check(vec![
        (preview(settled(), "Pending"), "plan look => UpToDate Ready"),
        (preview(allowing(), "Pending").plan("Pending"), "plan p1 => Planning Reconciling"),
        (preview(settled(), "Planning").live(PLAN).edited(), "create p2 => Planning Reconciling"),
        (preview(settled(), "Applied"), "=> UpToDate Ready"),
        (preview(settled(), AWAITING).approved(), "=> UpToDate Ready"),
        (preview(manual().plan("NoChanges"), "Pending"), "Failed look => UpToDate Ready"),
        (as_process(preview(settled().live(PLAN), "Pending")), "=> UpToDate Ready"),
        (as_process(preview(allowing().plan("Pending"), "Previewed").live(PLAN)), "=> Planning Reconciling"),
    ]);
}

#[test]
fn auto_approves_only_what_needs_no_person() {
    let forged = json!({"metadata": {"annotations": {names::SEQUENCE: "9"}}});
    check(vec![
        (auto().plan(AWAITING), "approve p1 => Applying Reconciling"),
        (auto().plan(AWAITING).set(json!({"status": {"inDoubt": ["a.b"]}})), "=> AwaitingApproval"),
        (auto().plan(AWAITING).edited(), "Superseded p1, create p2 => Planning Reconciling"),
        (auto().plan("NoChanges").one_off(AWAITING), "=> UpToDate Ready"),
        (auto().plan("NoChanges").one_off(AWAITING).set(forged), "=> UpToDate Ready"),
        (auto().plan("Applied").one_off("Applied").plan(AWAITING), "=> AwaitingApproval"),
    ]);
}

#[test]
fn a_change_supersedes_the_open_plan_but_never_an_apply() {
    check(vec![
        (manual().plan("Pending").edited(), "plan p1 => Planning Reconciling"),
        (
            manual().plan("Planning").live(PLAN).edited(),
            "Superseded p1, stop p1-plan, create p2 => Planning Reconciling",
        ),
        (manual().plan(AWAITING).approved().edited(), "Superseded p1, create p2 => Planning Reconciling"),
        (
            manual().plan(AWAITING).approved().live(APPLY).edited(),
            "Superseded p1, stop p1-apply, create p2 => Planning Reconciling",
        ),
        (manual().plan("Applying").live(APPLY).edited(), "=> Applying Reconciling"),
        (manual().plan("Applied").edited(), "create p2 => Planning Reconciling"),
        (manual().plan("Superseded"), "create p2 => Planning Reconciling"),
        (manual().plan(AWAITING).approved().blocked(), "Superseded p1 => InputMissing Stalled"),
        (manual().plan("Pending").blocked(), "note p1 => InputMissing Stalled"),
        (manual().plan("Applying").live(APPLY).blocked(), "=> Applying Reconciling"),
    ]);
}

#[test]
fn a_refused_plan_is_not_proposed_again_until_something_changes() {
    let cancel = || json!({"spec": {"cancel": true}});
    check(vec![
        (manual().plan(AWAITING).set(json!({"spec": {"approved": false}})), "Rejected p1 => Rejected Stalled"),
        (auto().plan("Rejected"), "=> Rejected Stalled"),
        (manual().plan("Rejected").edited(), "create p2 => Planning Reconciling"),
        (manual().plan("Planning").set(cancel()).live(PLAN), "Cancelled p1, stop p1-plan => Cancelled Stalled"),
        (manual().plan(AWAITING).approved().set(cancel()), "Cancelled p1 => Cancelled Stalled"),
        (manual().plan("Applying").set(cancel()).live(APPLY), "=> Applying Reconciling"),
        (auto().plan("Applying").set(cancel()).dead(APPLY), "Cancelled p1, release p1-apply => Cancelled Stalled"),
    ]);
}

#[test]
fn failures_back_off_by_their_kind() {
    check(vec![
        (manual().failed("Invalid", 99_999, 0), "=> PlanFailed Stalled"),
        (manual().failed("Invalid", 0, 3).edited(), "create p2 => Planning Reconciling"),
        (manual().failed("Error", 10, 0), "=> PlanFailed Stalled in 20s"),
        (manual().failed("Error", 10, 2).approved(), "=> ApplyFailed Stalled in 110s"),
        (manual().failed("Error", 0, u32::MAX), "=> PlanFailed Stalled in 3600s"),
        (manual().failed("Error", 30, 0), "create p2 as retry 1 => Planning Reconciling"),
        (manual().failed("Interrupted", 20, 2), "create p2 as retry 3 => Planning Reconciling"),
        (manual().plan("Planning").dead(PLAN), "Failed p1, release p1-plan => PlanFailed Reconciling in 5s"),
        (manual().plan("Planning"), "Failed p1 => PlanFailed Reconciling in 5s"),
        (
            manual().plan(AWAITING).approved().dead(APPLY),
            "Failed p1, release p1-apply => ApplyFailed Reconciling in 5s",
        ),
        (
            manual().plan("Applying").run(APPLY, Progress::Unstarted),
            "Failed p1, release p1-apply => ApplyFailed Reconciling in 5s",
        ),
    ]);
}

#[test]
fn runs_wait_for_the_lock_a_slot_and_the_end_of_a_suspension() {
    check(vec![
        (manual().plan("Pending").locked(false, ""), "note p1 => StateLocked Reconciling in 5s"),
        (manual().plan(AWAITING).approved().locked(false, ""), "=> StateLocked Reconciling in 5s"),
        (manual().plan("Applied").locked(false, ""), "=> UpToDate Ready"),
        (manual().plan("Pending").locked(true, "another"), "plan p1 => Planning Reconciling"),
        (manual().plan("Planning").live(PLAN).locked(true, "another"), "=> StateLocked Reconciling"),
        (manual().plan("Planning").live(PLAN).locked(true, "run p1-plan"), "=> Planning Reconciling"),
        (manual().plan("Pending").subject(|subject| subject.may_start = false), "note p1 => Queued Reconciling"),
        (suspended(), "=> Suspended"),
        (suspended().plan(AWAITING), "=> Suspended"),
        (suspended().plan(AWAITING).approved(), "=> Suspended"),
        (suspended().plan("Applying").live(APPLY), "=> Applying Reconciling"),
        (suspended().one_off("Pending"), "plan mine => Suspended"),
        (workspace(json!({"metadata": {"annotations": {names::SUSPEND: "true"}}})), "=> Suspended"),
    ]);
}

#[test]
fn one_offs_take_turns_with_the_controllers_plans() {
    let new = json!({"metadata": {"annotations": null, "ownerReferences": null}});
    check(vec![
        (manual().plan("Applied").one_off("Pending").set(new), "adopt mine, plan mine => UpToDate Ready"),
        (manual().plan("Planning").live(PLAN).one_off("Pending"), "=> Planning Reconciling"),
        (manual().plan("Applied").one_off(AWAITING).approved(), "apply mine => Applying Reconciling"),
        (manual().plan(AWAITING).approved().one_off("Applying").live(APPLY), "Superseded p1 => Applying Reconciling"),
        (manual().plan("Applied").one_off("Applied"), "create p2 => Planning Reconciling"),
        (manual().plan("Applied").one_off("Failed"), "=> UpToDate Ready"),
    ]);
}

#[test]
fn deletion_ends_no_apply() {
    let recreated = || workspace(json!({"metadata": {"uid": "w2"}}));
    check(vec![
        (manual().plan("Applying").live(APPLY).deleted(), "=>"),
        (manual().plan("Applying").live(APPLY).without_plans().deleted(), "=>"),
        (manual().plan("Applying").live(APPLY).without_plans(), "=> Applying Reconciling"),
        (manual().plan("Applied").dead(APPLY).deleted(), "release p1-apply, unlock, delete p1 =>"),
        (manual().plan("Planning").live(PLAN).deleted(), "Superseded p1, stop p1-plan =>"),
        (manual().one_off("Pending").set(json!({"metadata": {"annotations": null}})).deleted(), "note mine =>"),
        (recreated().plan("Applying").live(APPLY), "=> Applying Reconciling"),
        (recreated().plan(AWAITING).approved(), "Superseded p1, delete p1, create p1 => Planning Reconciling"),
    ]);
}

#[test]
fn old_plans_are_collected_and_runs_get_room() {
    let long = (0..7).fold(manual().plan("Applied"), |case, _| case.plan("NoChanges"));
    check(vec![
        (long, "delete p3, delete p2 => UpToDate Ready"),
        (
            manual().plan("Applying").set(json!({"status": {"room": {"state": 4}}})).live(APPLY),
            "widen p1-apply => Applying Reconciling",
        ),
    ]);
}

#[test]
fn the_status_follows_the_newest_report_and_then_stands_still() {
    let report = |count: i64| json!({"status": {"state": {"lineage": "l", "serial": count, "resourceCount": count, "outputs": {"n": count}}}});
    let case = manual().plan("Applied").set(report(1)).plan("Applied").set(report(2));
    let status = decide(&case.0).status.unwrap();
    assert_eq!((status.resource_count, &status.outputs["n"], status.observed_generation), (Some(2), &json!(2), 2));
    assert_eq!((status.last_applied_plan.as_deref(), status.current_plan.as_deref()), (Some("p2"), Some("p2")));

    let mut case = case.subject(|subject| subject.workspace.status = Some(status.clone()));
    case.0.now += Duration::from_hours(1);
    assert_eq!(decide(&case.0).status.unwrap(), status);

    case.0.plans.pop();
    let after = decide(&case.0).status.unwrap();
    assert_eq!((after.outputs, after.last_applied_plan), (status.outputs, status.last_applied_plan));
}

impl Case {
    fn sees(self, id: &str, revision: &str) -> Self {
        self.subject(|subject| subject.latest = Some(Ok(Latest { id: id.into(), revision: revision.into() })))
    }

    /// The last Plan fetched `revision`, and was started on the sighting `one`.
    fn fetched(self, revision: Option<&str>) -> Self {
        self.set(json!({"status": {"revision": revision, "marks": {"source": "one", "credentials": "first"}}}))
    }
}

fn obstacle(reason: Reason) -> Obstacle {
    Obstacle { reason, message: "why".into() }
}

#[test]
fn a_new_revision_brings_on_one_plan() {
    let git = |phase| workspace(json!({"spec": {"source": {"git": {"url": "u"}}}})).plan(phase).fetched(Some("a"));
    let flux = json!({"spec": {"source": {"flux": {"kind": "Bucket", "name": "b"}}}});
    let failing = |subject: &mut Subject| subject.latest = Some(Err(obstacle(Reason::LookFailed)));
    check(vec![
        (git("Applied"), "=> UpToDate Ready"),
        (git("Applied").sees("two", "a"), "=> UpToDate Ready SourceReady"),
        (git("Applied").sees("one", "b"), "=> UpToDate Ready SourceReady"),
        (git("Applied").sees("two", "b"), "create p2 => Planning Reconciling SourceReady"),
        (git("Applied").subject(failing), "=> UpToDate Ready"),
        (git("Rejected").sees("two", "b"), "create p2 => Planning Reconciling SourceReady"),
        (git(AWAITING).sees("two", "b"), "create p2 => Planning Reconciling SourceReady"),
        (git("Planning").live(PLAN).sees("two", "b"), "=> Planning Reconciling SourceReady"),
        (git("Applying").live(APPLY).sees("two", "b"), "=> Applying Reconciling SourceReady"),
        (manual().failed("Error", 0, 0).fetched(None).sees("one", "a"), "=> PlanFailed Stalled SourceReady in 30s"),
        (
            manual().failed("Error", 0, 0).fetched(None).sees("two", "a"),
            "create p2 => Planning Reconciling SourceReady",
        ),
        (
            workspace(flux).plan("Applied").fetched(Some("a")).sees("two", "a"),
            "create p2 => Planning Reconciling SourceReady",
        ),
    ]);
    let status = decide(&git("Applied").plan(AWAITING).fetched(Some("b")).0).status.unwrap();
    assert_eq!(
        (status.last_applied_revision.unwrap(), status.last_attempted_revision.unwrap()),
        ("a".into(), "b".into())
    );
}

#[test]
fn of_plans_that_started_in_one_second_any_may_be_the_newest() {
    let one_off = |case: Case, revision: &str, at: &str| {
        case.one_off("AwaitingApproval").set(json!({"status": {"revision": revision, "startedAt": at}}))
    };
    let Case(observed) = one_off(one_off(one_off(manual(), "a", "2030-01-01T00:59:59Z"), "c", NOW), "b", NOW);
    assert_eq!(recent_revisions(&observed.subject.unwrap().workspace, &observed.plans), ["b", "c"].into());
}

#[test]
fn a_revision_with_the_same_digest_leaves_the_plan_open() {
    let found = |case: Case, revision: &str, digest: &str| {
        case.set(json!({"status": {"revision": revision, "digest": digest, "marks": {"source": revision}}}))
    };
    let first = |phase| found(workspace(json!({"spec": {"source": {"git": {"url": "u"}}}})).plan(phase), "a", "x");
    let then = |case: Case, phase, digest| found(case.plan(phase), "b", digest).sees("two", "b");
    let approved = || first(AWAITING).approved();
    check(vec![
        (approved().sees("two", "b"), "create p2 => Planning Reconciling SourceReady"),
        (approved().plan("Pending").sees("two", "a"), "plan p2 => Planning Reconciling SourceReady"),
        (then(first(AWAITING), AWAITING, "x"), "Superseded p2 => AwaitingApproval SourceReady"),
        (then(first(AWAITING), "Superseded", "x"), "=> AwaitingApproval SourceReady"),
        (then(approved(), AWAITING, "x"), "Superseded p2, apply p1 => Applying Reconciling SourceReady"),
        (then(approved(), AWAITING, "y"), "Superseded p1 => AwaitingApproval SourceReady"),
        (
            then(first(AWAITING), AWAITING, "x").approved(),
            "Superseded p1, apply p2 => Applying Reconciling SourceReady",
        ),
        (approved().failed("Invalid", 0, 0), "Superseded p1 => PlanFailed Stalled"),
        (then(first(AWAITING), "Superseded", "x").sees("three", "c"), "create p3 => Planning Reconciling SourceReady"),
        (then(first("Rejected"), "Superseded", "x"), "=> Rejected Stalled SourceReady"),
        (then(first("Applied"), "Superseded", "x"), "create p3 => Planning Reconciling SourceReady"),
    ]);
}

#[test]
fn a_missing_source_or_credential_holds_runs_and_voids_no_plan() {
    let no_source = |subject: &mut Subject| subject.unplannable = Some(obstacle(Reason::SourceNotReady));
    let no_secret = |subject: &mut Subject| subject.unrunnable = Some(obstacle(Reason::InputMissing));
    check(vec![
        (manual().subject(no_source), "=> SourceNotReady Reconciling"),
        (manual().plan("Pending").subject(no_source), "note p1 => SourceNotReady Reconciling"),
        (manual().plan("Applied").subject(no_source), "=> UpToDate Ready"),
        (manual().plan("Applied").edited().subject(no_source), "=> SourceNotReady Reconciling"),
        (manual().plan(AWAITING).approved().subject(no_source), "apply p1 => Applying Reconciling"),
        (manual().plan(AWAITING).subject(no_secret), "=> AwaitingApproval"),
        (manual().plan(AWAITING).approved().subject(no_secret), "=> InputMissing Stalled"),
    ]);
}

#[test]
fn a_failure_is_tried_again_once_a_credential_or_the_state_has_changed() {
    let rotated = |subject: &mut Subject| subject.credentials = Some("second".into());
    let state = |mark: &'static str| move |subject: &mut Subject| subject.state_mark = Some(mark.into());
    let damaged = || manual().failed("StateDamaged", 0, 0).set(json!({"status": {"marks": {"state": "broken"}}}));
    check(vec![
        (manual().plan(AWAITING).fetched(None).subject(rotated), "=> AwaitingApproval"),
        (manual().plan("Rejected").fetched(None).subject(rotated), "=> Rejected Stalled"),
        (manual().failed("Invalid", 0, 0).fetched(None).subject(rotated), "create p2 => Planning Reconciling"),
        (manual().failed("Invalid", 0, 0).subject(rotated), "=> PlanFailed Stalled"),
        (manual().failed("Invalid", 0, 0).subject(state("empty")), "mark p1 => PlanFailed Stalled"),
        (damaged().subject(state("broken")), "=> StateDamaged Stalled in 30s"),
        (damaged().subject(state("mended")), "create p2 => Planning Reconciling"),
    ]);
}

#[test]
fn only_the_lock_of_a_run_that_is_gone_is_freed() {
    let ours = "loam 1, run p1-apply";
    check(vec![
        (
            suspended().plan("Applying").dead(APPLY).locked(true, ours),
            "Failed p1, release p1-apply, unlock => Suspended",
        ),
        (manual().plan("Cancelled").locked(true, ours), "unlock => Cancelled Stalled"),
        (manual().plan("Applying").live(APPLY).locked(true, ours), "=> Applying Reconciling"),
        (manual().plan("Applied").locked(true, "loam 1"), "=> UpToDate Ready"),
        (manual().plan("Applied").locked(false, ours), "=> UpToDate Ready"),
    ]);
}

#[test]
fn a_dependency_holds_all_but_one_offs() {
    let waits = |subject: &mut Subject| subject.awaited = Some(obstacle(Reason::DependencyNotReady));
    let cycles = |subject: &mut Subject| subject.awaited = Some(obstacle(Reason::DependencyCycle));
    check(vec![
        (manual().subject(waits), "=> DependencyNotReady Reconciling in 30s"),
        (manual().plan("Pending").subject(waits), "=> DependencyNotReady Reconciling in 30s"),
        (manual().plan(AWAITING).subject(waits), "=> AwaitingApproval"),
        (manual().plan(AWAITING).approved().subject(waits), "=> DependencyNotReady Reconciling in 30s"),
        (manual().plan("Applied").subject(waits), "=> UpToDate Ready"),
        (manual().plan("Applied").one_off("Pending").subject(waits), "plan mine => UpToDate Ready"),
        (manual().plan("Applied").subject(cycles), "=> DependencyCycle Stalled"),
    ]);
}

#[test]
fn a_digest_approves_only_the_open_plan_that_has_it() {
    let with = |digest: &str| {
        workspace(json!({"spec": {"approval": {"digest": "d"}}}))
            .plan(AWAITING)
            .set(json!({"status": {"digest": digest}}))
    };
    check(vec![
        (with("d"), "approve p1 => AwaitingApproval"),
        (with("other"), "=> AwaitingApproval"),
        (with("d").edited(), "Superseded p1, create p2 => Planning Reconciling"),
        (with("d").set(json!({"spec": {"approved": false}})), "Rejected p1 => Rejected Stalled"),
    ]);
}

//! A Workspace's place under `--max-runs`. Whoever leaves a slot wakes the next in line.

use crate::controller::agenda::Version;
use crate::controller::context::{Scope, locked};
use crate::controller::decide::{Action, Decision, Observed, decide};

pub fn launches(decision: &Decision) -> bool {
    decision.actions.iter().any(|action| matches!(action, Action::Launch { .. }))
}

/// The decision, or if it would start more than `--max-runs` allows, one that waits.
pub fn within_limit(scope: Scope<'_>, observed: &mut Observed, mut decision: Decision) -> Decision {
    let mut slots = locked(&scope.context.slots);
    match decision.busy {
        None => slots.leave(scope.key),
        Some(load) if !launches(&decision) => slots.occupy(scope.key, load),
        Some(load) if slots.ask(scope.key, load.work) => scope.saw(Version::turn()),
        Some(_) => {
            observed.subject.iter_mut().for_each(|subject| subject.may_start = false);
            decision = decide(observed);
        }
    }
    drop(slots);
    pass_turn(scope);
    decision
}

pub fn leave_slot(scope: Scope<'_>) {
    locked(&scope.context.slots).leave(scope.key);
    pass_turn(scope);
}

pub fn stop_waiting(scope: Scope<'_>) {
    locked(&scope.context.slots).stop_waiting(scope.key);
    pass_turn(scope);
}

fn pass_turn(scope: Scope<'_>) {
    let slots = locked(&scope.context.slots);
    scope.context.metrics.set_runs(slots.counts());
    slots.due().into_iter().for_each(|key| scope.context.tell(key, Version::turn().into()));
}

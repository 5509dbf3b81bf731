//! What a plan's text says about each change.

use crate::address::{Key, Mode, Resource};
use crate::plan::{Action, Change, PlanMode, Reason, Summary};
use crate::state::{InDoubt, Mutation};

/// In the order that the legend lists them.
pub const LEGEND: [(Action, &str); 8] = [
    (Action::Create, "create"),
    (Action::Update, "update in-place"),
    (Action::Delete, "destroy"),
    (Action::DeleteThenCreate, "destroy and then create replacement"),
    (Action::CreateThenDelete, "create replacement and then destroy"),
    (Action::Read, "read (data resources)"),
    (Action::Forget, "forget"),
    (Action::ForgetThenCreate, "forget and then create replacement"),
];

pub const IN_DOUBT: &str = "An earlier run stopped before it learned how these calls ended. The state may not match \
                            these\nobjects, so check them by hand before you apply:";

pub const REFRESH_ONLY: &str = "This is a refresh-only plan. Applying it records these values in the state, and \
                                changes no\nremote object.";

pub fn symbol(action: Action) -> &'static str {
    match action {
        Action::Create => "+",
        Action::Read => "<=",
        Action::Update => "~",
        Action::Delete => "-",
        Action::DeleteThenCreate => "-/+",
        Action::CreateThenDelete => "+/-",
        Action::Forget => ".",
        Action::ForgetThenCreate => "./+",
        Action::NoOp | Action::Open => "",
    }
}

/// The first line of a resource block, such as `resource "aws_vpc" "main" {`.
pub fn block_header(Resource { mode, kind, name }: &Resource) -> String {
    let keyword = match mode {
        Mode::Managed => "resource",
        Mode::Data => "data",
        Mode::Ephemeral => "ephemeral",
    };
    format!("{keyword} \"{kind}\" \"{name}\" {{")
}

pub fn no_changes(mode: PlanMode) -> &'static str {
    match mode {
        PlanMode::Normal => "Your infrastructure matches the configuration.",
        PlanMode::Destroy => "No objects need to be destroyed.",
        PlanMode::RefreshOnly => "Your infrastructure still matches the state.",
    }
}

/// What follows the address.
pub fn fate(change: &Change) -> &'static str {
    match (change.action, change.reason) {
        (Action::Create, _) => "will be created",
        (Action::Read, _) => "will be read during apply",
        (Action::Update, _) => "will be updated in-place",
        (Action::Delete, _) => "will be destroyed",
        (Action::Forget, _) => "will be removed from the state but will not be destroyed",
        (_, Some(Reason::ReplaceBecauseTainted)) => "is tainted, so it must be replaced",
        (_, Some(Reason::ReplaceByRequest)) => "will be replaced, as requested",
        (_, Some(Reason::ReplaceByTriggers)) => "will be replaced due to changes in replace_triggered_by",
        (action, _) if action.is_replace() => "must be replaced",
        _ => "will be imported",
    }
}

/// The lines under the address.
pub fn remarks(change: &Change) -> Vec<String> {
    let mut remarks: Vec<String> = reason(change).filter(|_| change.action != Action::Forget).into_iter().collect();
    if change.address.deposed.is_some() {
        remarks.push("left over from a replacement that did not finish".into());
    }
    if change.action == Action::ForgetThenCreate {
        remarks.push("the old object will be forgotten, not destroyed".into());
    }
    if let Some(previous) = change.previous_address.as_ref().filter(|_| change.action != Action::NoOp) {
        remarks.push(format!("moved from {previous}"));
    }
    if let Some(importing) = &change.importing {
        if change.action != Action::NoOp {
            remarks.push(
                importing.id.as_ref().map_or("imported by identity".into(), |id| format!("imported from {id:?}")),
            );
        }
        if importing.generate_config {
            remarks.push("config will be generated".into());
        }
    }
    remarks
}

fn reason(change: &Change) -> Option<String> {
    let instance = &change.address.instance;
    let key = &instance.key;
    Some(match change.reason? {
        Reason::DeleteBecauseNoResourceConfig => format!("because {} is not in configuration", instance.resource),
        Reason::DeleteBecauseNoModule => format!("because {} is not in configuration", instance.module),
        Reason::DeleteBecauseNoMoveTarget => {
            format!("because it was moved to {instance}, which is not in configuration")
        }
        Reason::DeleteBecauseWrongRepetition => match key {
            Key::None => "because resource uses count or for_each".into(),
            Key::Index(_) => "because resource does not use count".into(),
            Key::Name(_) => "because resource does not use for_each".into(),
        },
        Reason::DeleteBecauseCountIndex => format!("because index {key} is out of range for count"),
        Reason::DeleteBecauseEachKey => format!("because key {key} is not in for_each map"),
        Reason::DeleteBecauseEnabledFalse => "because enabled is false".into(),
        Reason::ReadBecauseConfigUnknown => "config refers to values not yet known".into(),
        Reason::ReadBecauseDependencyPending => "depends on a resource or a module with changes pending".into(),
        Reason::ReadBecauseCheckNested => "config will be reloaded to verify a check block".into(),
        Reason::ReplaceBecauseTainted
        | Reason::ReplaceBecauseCannotUpdate
        | Reason::ReplaceByRequest
        | Reason::ReplaceByTriggers => return None,
    })
}

pub fn doubt(doubt: &InDoubt) -> &'static str {
    match doubt.action {
        Mutation::Create => "was being created, and may exist without being in the state",
        Mutation::Update => "was being updated",
        Mutation::Delete => "was being destroyed",
    }
}

/// Scripts read this line, so it keeps the stock form.
pub fn counts(summary: Summary) -> String {
    let Summary { add, change, destroy, import, forget, .. } = summary;
    let import = if import > 0 { format!("{import} to import, ") } else { String::new() };
    let forget = if forget > 0 { format!(", {forget} to forget") } else { String::new() };
    format!("{import}{add} to add, {change} to change, {destroy} to destroy{forget}.")
}

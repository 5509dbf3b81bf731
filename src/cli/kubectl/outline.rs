//! A Plan's diff, taken apart into its changes. The text is published once, and Plans of every release have it.

use std::cmp::Reverse;
use std::collections::HashMap;

use kube::ResourceExt;

use super::text::Tone;
use crate::api::{ChangeAction, ChangeEntry, Plan, PlanMode};

const ACTIONS: &str = "loam will perform the following actions:\n\n";
const LEGEND: &str = "Resource actions are indicated with the following symbols:";
/// Every other line of a resource is indented further.
const END_OF_RESOURCE: &str = "\n    }\n";
const TRACES: &str = "\nWhy:\n\n";
const BLOCKED: &str = "\nThis plan cannot be applied:\n";
const HELD_BACK: &str = "\nHeld back for a later round:\n";
const REMARK: &str = "  # ";
pub const FORCES: &str = " # forces replacement";

pub struct Outline<'a> {
    /// What is held back or forbids the apply, objects in doubt, and drift.
    pub before: String,
    /// The most dangerous first.
    pub changes: Vec<Section<'a>>,
    /// The count and outputs.
    pub after: String,
}

pub struct Section<'a> {
    pub entry: &'a ChangeEntry,
    pub causes: Vec<String>,
    /// From an attribute back to the variable, edit or drift that started its change.
    pub traces: Vec<String>,
    pub body: &'a str,
}

impl<'a> Outline<'a> {
    /// Whatever does not fit the entries stays in `after`, so no text is lost.
    pub fn new(diff: &'a str, entries: &'a [ChangeEntry]) -> Self {
        let start = diff.find(&format!("\n{ACTIONS}")).map(|at| at + 1).or(diff.starts_with(ACTIONS).then_some(0));
        let (before, mut rest) = start.map_or(("", diff), |at| (&diff[..at], &diff[at + ACTIONS.len()..]));
        let legend = before.rfind(LEGEND).filter(|&at| at == 0 || before[..at].ends_with('\n'));
        let mut changes = Vec::new();
        for entry in entries {
            let end = rest.find(END_OF_RESOURCE).filter(|_| start.is_some() && rest.starts_with(REMARK));
            let text;
            (text, rest) = rest.split_at(end.map_or(0, |at| at + END_OF_RESOURCE.len()));
            rest = rest.trim_start_matches('\n');
            let remarks: Vec<_> = text.lines().map_while(|line| line.strip_prefix(REMARK)).collect();
            let body = text.splitn(remarks.len() + 1, '\n').last().unwrap_or_default();
            let causes = causes(entry, remarks.get(1..).unwrap_or_default());
            changes.push(Section { entry, causes, traces: Vec::new(), body });
        }
        let (rest, holds) = rest.split_at(rest.find(HELD_BACK).or(rest.find(BLOCKED)).unwrap_or(rest.len()));
        let after = format!("{}\n", without_rule(&hand_out_traces(rest, &mut changes)));
        changes.sort_by_key(|section| Reverse(danger(section.entry.action)));
        let before = format!("{holds}\n{}", without_rule(&before[..legend.unwrap_or(before.len())]));
        Self { before: before.trim_matches('\n').into(), changes, after }
    }
}

fn without_rule(text: &str) -> &str {
    text.trim_end_matches(['\n', '─'])
}

/// Gives each line of the list of causes to its change, and returns the text without that list.
fn hand_out_traces(text: &str, changes: &mut [Section]) -> String {
    let Some((before, list)) = text.split_once(TRACES) else { return text.into() };
    let (list, after) = list.split_at(list.find("\n\n").map_or(list.len(), |at| at + 1));
    let positions: HashMap<&str, usize> =
        changes.iter().map(|section| section.entry.address.as_str()).zip(0..).collect();
    let mut unclaimed = String::new();
    for line in list.lines() {
        let body = line.trim_prefix(REMARK);
        // A key in the address may hold the separator too.
        match body.match_indices(": ").find_map(|(at, _)| Some((*positions.get(&body[..at])?, &body[at + 2..]))) {
            Some((position, trace)) => changes[position].traces.push(trace.replace(" <- ", " ← ")),
            None => unclaimed += &format!("{line}\n"),
        }
    }
    if unclaimed.is_empty() {
        format!("{}\n{after}", without_rule(before))
    } else {
        format!("{before}{TRACES}{unclaimed}{after}")
    }
}

fn causes(entry: &ChangeEntry, remarks: &[&str]) -> Vec<String> {
    let reason = entry.reason.as_ref().filter(|_| entry.action == ChangeAction::Replace || remarks.is_empty());
    let reason = reason.map(|reason| match reason.as_str() {
        "replace because tainted" => "it is tainted".into(),
        "replace by request" => "as requested".into(),
        "replace by triggers" => "forced by replace_triggered_by".into(),
        "replace because cannot update" => "it cannot be updated".into(),
        _ if entry.action == ChangeAction::Replace => format!("forced by {reason}"),
        _ => reason.clone(),
    });
    let bare = |remark: &&str| remark.strip_circumfix('(', ')').unwrap_or(remark).to_owned();
    reason.into_iter().chain(remarks.iter().map(bare)).collect()
}

pub fn danger(action: ChangeAction) -> u8 {
    match action {
        ChangeAction::Delete => 5,
        ChangeAction::Replace => 4,
        ChangeAction::Forget => 3,
        ChangeAction::Update => 2,
        ChangeAction::Create => 1,
        ChangeAction::Import | ChangeAction::Move | ChangeAction::Read => 0,
    }
}

pub fn destroys(action: ChangeAction) -> bool {
    matches!(action, ChangeAction::Delete | ChangeAction::Replace)
}

pub fn verb(action: ChangeAction) -> (&'static str, Tone) {
    match action {
        ChangeAction::Delete => ("destroy", Tone::Bad),
        ChangeAction::Replace => ("replace", Tone::Bad),
        ChangeAction::Forget => ("forget", Tone::Notice),
        ChangeAction::Update => ("update", Tone::Notice),
        ChangeAction::Create => ("create", Tone::Good),
        ChangeAction::Import => ("import", Tone::Busy),
        ChangeAction::Move => ("move", Tone::Busy),
        ChangeAction::Read => ("read", Tone::Busy),
    }
}

/// What sets a Plan apart from a whole, normal one.
pub fn options(Plan { spec, status, .. }: &Plan) -> Vec<String> {
    let round = status.iter().flat_map(|status| &status.round).map(|round| format!("round {}", round.number));
    let flags = [
        (spec.mode == PlanMode::Destroy, "destroy"),
        (spec.mode == PlanMode::RefreshOnly, "refresh only"),
        (!spec.refresh, "no refresh"),
        (spec.upgrade, "upgrade"),
    ];
    let lists = [
        ("unprotect", &spec.unprotect),
        ("target", &spec.targets),
        ("exclude", &spec.excludes),
        ("replace", &spec.replace),
    ];
    let preview = spec.preview.iter().map(|preview| format!("preview of {}", preview.reference));
    let listed = lists.into_iter().flat_map(|(word, all)| all.iter().map(move |each| format!("{word} {each}")));
    preview
        .chain(flags.into_iter().filter(|(set, _)| *set).map(|(_, word)| word.to_owned()))
        .chain(listed)
        .chain(round)
        .collect()
}

pub fn title(plan: &Plan) -> String {
    let options = options(plan);
    let options = if options.is_empty() { String::new() } else { format!(" ({})", options.join(", ")) };
    let namespace = plan.namespace().unwrap_or_default();
    format!("Plan {} of {namespace}/{}{options}", plan.name_any(), plan.spec.workspace)
}

/// What only the Plan's message tells: other versions of providers and modules, warnings, and why it ended.
pub fn notes(plan: &Plan) -> Vec<&str> {
    let Some(status) = &plan.status else { return Vec::new() };
    let count = format!("{}.", status.summary.unwrap_or_default());
    status.message().lines().filter(|line| *line != count && *line != "No changes.").collect()
}

/// Each line of a diff, with the tone of the symbol in its margin.
pub fn toned(diff: &str) -> impl Iterator<Item = (Tone, &str)> {
    // The lines of a heredoc may start with anything, so there only one column is the margin.
    let mut heredoc: Option<usize> = None;
    diff.lines().map(move |line| {
        let text = line.trim_start_matches(' ');
        let indent = line.len() - text.len();
        heredoc = heredoc.filter(|&margin| indent >= margin || text.is_empty());
        let symbol = text.split_once(' ').filter(|_| heredoc.is_none_or(|margin| margin == indent));
        let tone = match symbol.map_or("", |(symbol, _)| symbol) {
            "+" => Tone::Good,
            "-" | "-/+" | "+/-" => Tone::Bad,
            _ if line == BLOCKED.trim() => Tone::Bad,
            _ if line == HELD_BACK.trim() => Tone::Notice,
            "~" | "." | "./+" | "?" | "Warning:" => Tone::Notice,
            "<=" => Tone::Busy,
            "#" if indent == 2 => Tone::Strong,
            "#" => Tone::Faint,
            _ if indent == 0 && !text.is_empty() => Tone::Strong,
            _ => Tone::Plain,
        };
        if heredoc.is_none() && line.trim_end_matches(FORCES).ends_with("<<-EOT") {
            heredoc = Some(if tone == Tone::Plain { indent + 2 } else { indent + 4 });
        }
        (tone, line)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const DIFF: &str = "\
Resource actions are indicated with the following symbols:
  + create

loam will perform the following actions:

  # a.new will be created
  + resource \"a\" \"new\" {
      + text = <<-EOT
            - a list
            }
        EOT
    }

  # a.old will be destroyed
  # (because a.old is not in configuration)
  - resource \"a\" \"old\" {
    }

Plan: 1 to add, 0 to change, 1 to destroy.

───

Why:

  # a.new: text <- var.text

───

This plan cannot be applied:

  # a.old: it is protected
";

    fn entry(address: &str, action: ChangeAction) -> ChangeEntry {
        ChangeEntry { address: address.into(), kind: "a".into(), action, reason: None }
    }

    #[test]
    fn destroys_come_first_with_their_cause() {
        let entries = [entry("a.new", ChangeAction::Create), entry("a.old", ChangeAction::Delete)];
        let Outline { before, changes, after } = Outline::new(DIFF, &entries);
        assert_eq!(changes[1].traces, ["text ← var.text"]);
        assert_eq!(before, "This plan cannot be applied:\n\n  # a.old: it is protected");
        assert_eq!(after, "Plan: 1 to add, 0 to change, 1 to destroy.\n");
        assert_eq!(changes[0].causes, ["because a.old is not in configuration"]);
        assert_eq!(changes[0].body, "  - resource \"a\" \"old\" {\n    }\n");
        assert!(changes[1].body.ends_with("EOT\n    }\n"));
    }

    #[test]
    fn text_that_no_entry_claims_is_still_shown() {
        let entries = [entry("a.new", ChangeAction::Create)];
        assert!(Outline::new(DIFF, &entries).after.starts_with("  # a.old will be destroyed"));
        assert_eq!(Outline::new("No changes.\n", &entries).after, "No changes.\n");
    }

    #[test]
    fn a_dash_in_a_heredoc_is_no_removal() {
        let removed: Vec<_> = toned(DIFF).filter(|(tone, _)| *tone == Tone::Bad).map(|(_, line)| line).collect();
        assert_eq!(removed, ["  - resource \"a\" \"old\" {", "This plan cannot be applied:"]);
    }
}

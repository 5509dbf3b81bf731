//! A plan as a reviewer reads it: doubts, drift, changes, the count, and outputs.

use std::collections::{HashMap, HashSet};
use std::fmt::Display;

use anstyle::AnsiColor;

use super::diff::{Forced, Pair, Writer};
use super::{Style, wording};
use crate::diagnostic::{Path, PathStep};
use crate::plan::{Action, Change, Plan, PlanMode};
use crate::value::{Redactor, Value};

pub fn plan_text(plan: &Plan, style: Style) -> String {
    plan_text_hiding(plan, style, &plan.redactor())
}

/// For a caller that has added secrets of its own to the plan's redactor.
pub fn plan_text_hiding(plan: &Plan, style: Style, redactor: &Redactor) -> String {
    let mut text = PlanText { plan, redactor, out: Writer::for_changes(style, redactor) };
    text.doubts();
    if plan.has_changes() {
        text.drift();
        text.changes();
        text.outputs();
    } else if plan.deferred.is_empty() {
        text.section(format_args!("{} {}", style.success("No changes."), wording::no_changes(plan.options.mode)));
    }
    text.causes();
    text.deferred();
    text.blocked();
    text.out.text
}

struct PlanText<'a> {
    plan: &'a Plan,
    redactor: &'a Redactor,
    out: Writer<'a>,
}

impl PlanText<'_> {
    fn section(&mut self, heading: impl Display) {
        if !self.out.text.is_empty() {
            self.out.put('\n');
        }
        self.out.line(heading);
    }

    fn doubts(&mut self) {
        if self.plan.in_doubt.is_empty() {
            return;
        }
        self.section(self.out.style.tint(AnsiColor::Yellow, "Warning: Some objects are in doubt"));
        self.section(format_args!("{}\n", wording::IN_DOUBT));
        for doubt in &self.plan.in_doubt {
            self.out.line(format_args!("  ? {} {}", self.out.style.bold(&doubt.address), wording::doubt(doubt)));
        }
    }

    fn drift(&mut self) {
        let drift = notable_drift(self.plan);
        if drift.is_empty() {
            return;
        }
        self.section(self.out.style.bold("Note: Objects have changed outside of loam"));
        for change in drift {
            self.out.put('\n');
            match change.action {
                Action::NoOp => self.moved(change),
                Action::Delete => self.headline(&change.address, "has been deleted"),
                _ => self.headline(&change.address, "has changed"),
            }
            self.resource(change);
        }
        if self.plan.options.mode == PlanMode::RefreshOnly {
            self.section(wording::REFRESH_ONLY);
        } else {
            self.rule();
        }
    }

    fn rule(&mut self) {
        if !self.out.text.is_empty() {
            self.section(self.out.style.faint("─".repeat(77)));
        }
    }

    /// A list that a stock plan does not have. It stands under a rule, apart from the text that scripts know.
    fn appendix(&mut self, heading: &str, entries: impl Iterator<Item = (impl Display, impl Display)>) {
        for (position, (address, text)) in entries.enumerate() {
            if position == 0 {
                self.rule();
                self.section(format_args!("{}\n", self.out.style.bold(heading)));
            }
            self.out.line(format_args!("  # {}: {text}", self.out.style.bold(address)));
        }
    }

    fn causes(&mut self) {
        let changes = self.plan.changes.iter().filter(|change| change.is_visible());
        let causes = changes.flat_map(|change| change.causes.iter().map(|cause| (&change.address, cause)));
        let redactor = self.redactor;
        let lines = causes.filter(|(_, cause)| !cause.is_evident());
        self.appendix("Why:", lines.map(|(address, cause)| (address, redactor.scrub(&cause.to_string()))));
    }

    fn deferred(&mut self) {
        self.appendix("Held back for a later round:", self.plan.deferred.iter().map(|each| (&each.held, &each.wait)));
    }

    fn blocked(&mut self) {
        let entries = self.plan.blocked.iter().map(|each| (&each.address, each.explanation()));
        self.appendix("This plan cannot be applied:", entries);
    }

    fn changes(&mut self) {
        let changes: Vec<&Change> = self.plan.changes.iter().filter(|change| change.is_visible()).collect();
        if changes.is_empty() {
            return;
        }
        let actions: HashSet<Action> = changes.iter().map(|change| change.action).collect();
        if actions.iter().any(|&action| action != Action::NoOp) {
            self.section("Resource actions are indicated with the following symbols:");
        }
        for (action, meaning) in wording::LEGEND.into_iter().filter(|(action, _)| actions.contains(action)) {
            self.out.symbol(wording::symbol(action));
            self.out.line(meaning);
        }
        self.section("loam will perform the following actions:");
        for change in changes {
            self.out.put('\n');
            if change.action == Action::NoOp && change.importing.is_none() {
                self.moved(change);
            } else if change.action == Action::Delete || change.action.is_replace() {
                self.headline(&change.address, self.out.style.tint(AnsiColor::Red, wording::fate(change)));
            } else {
                self.headline(&change.address, wording::fate(change));
            }
            for remark in wording::remarks(change) {
                self.out.line(format_args!("  # ({})", self.redactor.scrub(&remark)));
            }
            if change.importing.is_some() && change.action.deletes() {
                self.out.line(
                    self.out.style.tint(AnsiColor::Yellow, "  # Warning: this will destroy the imported resource"),
                );
            }
            self.resource(change);
        }
        self.section(format_args!("{} {}", self.out.style.bold("Plan:"), wording::counts(self.plan.summary())));
    }

    fn moved(&mut self, change: &Change) {
        let from = change.previous_address.as_ref().unwrap_or(&change.address.instance);
        self.headline(from, format_args!("has moved to {}", change.address));
    }

    fn headline(&mut self, address: impl Display, fate: impl Display) {
        self.out.line(format_args!("  {} {fate}", self.out.style.bold(format_args!("# {address}"))));
    }

    fn resource(&mut self, change: &Change) {
        let resource = &change.address.instance.resource;
        let schema = self.plan.schemas.resource(&change.provider.source, resource);
        let mut paths = change.replace_paths.clone();
        let after = if change.action == Action::Forget { &change.before } else { &change.after };
        let pair = Pair { before: Some(&change.before), after: Some(after), forced: Forced::new(&mut paths) };
        self.out.symbol(wording::symbol(change.action));
        self.out.line(wording::block_header(resource));
        self.out.brief = change.importing.is_none();
        self.out.resource_body(pair, schema.map(|schema| &*schema.block));
        self.out.brief = true;
    }

    fn outputs(&mut self) {
        let changed = self.plan.outputs.iter().filter(|(_, output)| output.action != Action::NoOp);
        let mut pairs = changed
            .map(|(name, output)| {
                let pair = Pair::new(Some(&output.before), Some(&output.after)).without(Value::is_null);
                (&**name, if pair.sides().next().is_some() { pair } else { Pair::new(None, Some(&output.after)) })
            })
            .peekable();
        if pairs.peek().is_some() {
            self.section(self.out.style.bold("Changes to Outputs:"));
            self.out.named(pairs);
        }
    }
}

/// Providers report much drift that means nothing. What counts is drift in an object that the plan changes, or in an
/// attribute that a change was computed from.
fn notable_drift(plan: &Plan) -> Vec<&Change> {
    if plan.options.mode == PlanMode::RefreshOnly {
        return plan.drift.iter().collect();
    }
    let changing = plan.changes.iter().filter(|change| change.action.writes());
    let changing: HashSet<_> = changing.map(|change| &change.address).collect();
    let mut relevant: HashMap<_, Vec<&Path>> = HashMap::new();
    for (address, path) in &plan.relevant_attributes {
        relevant.entry(address).or_default().push(path);
    }
    let matters = |drift: &&Change| {
        let differs = |path: &&Path| match path.0.first().and_then(PathStep::name) {
            Some(name) => drift.before.get(name) != drift.after.get(name),
            None => true,
        };
        changing.contains(&drift.address)
            || relevant.get(&drift.address.instance).is_some_and(|paths| paths.iter().any(differs))
    };
    plan.drift.iter().filter(|drift| drift.action != Action::NoOp).filter(matters).collect()
}

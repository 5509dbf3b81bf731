//! A deleted Workspace goes once it has nothing left to destroy.

use super::{Remains, Subject, Turn, status_of};
use crate::api::{Plan, Purpose};

pub(super) const WAY_OUT: &str = "To let the Workspace go and keep what is left, set spec.deletionPolicy to Retain.";

impl Subject {
    /// Of the next Plan that is no check.
    pub(super) fn purpose(&self) -> Purpose {
        if self.remains.is_some() { Purpose::Deletion } else { Purpose::Change }
    }

    /// Whether it is a Plan of the controller's from before the deletion, or a destroy with no deletion.
    pub(super) fn is_at_odds_with(&self, plan: &Plan) -> bool {
        plan.purpose().is_some_and(|purpose| (purpose == Purpose::Deletion) != self.remains.is_some())
    }
}

impl Turn<'_> {
    pub(super) fn why_let_go(&self, subject: &Subject) -> Option<String> {
        let destroy = self.current().filter(|plan| !subject.is_at_odds_with(plan)).map(status_of);
        let is_destroyed = destroy.is_some_and(|status| {
            status.phase.is_settled()
                && status.applies() == Some(self.applies(subject))
                && status.state.as_ref().is_some_and(|state| state.resource_count == 0)
        });
        match subject.remains.as_ref()? {
            Remains::Another(why) => Some(format!("Nothing is destroyed. {why}")),
            _ if self.working().is_some() => None,
            _ if is_destroyed => Some("Everything is destroyed.".into()),
            Remains::NoState => Some("It never made anything.".into()),
            // What it depends on must still outlast those that depend on it.
            Remains::EmptyState if subject.awaited.is_none() => Some("Its state holds no resources.".into()),
            Remains::EmptyState | Remains::Resources => None,
        }
    }
}

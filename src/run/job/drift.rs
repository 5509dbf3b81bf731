//! How much of a plan undoes what was changed outside loam.

use std::collections::BTreeSet;
use std::path::Path;

use super::Job;
use crate::address::InstanceAddress;
use crate::plan::{Action, Change, Origin, Plan};

pub struct Causes<'a> {
    /// The objects whose drift is the cause of a change.
    pub drifted: BTreeSet<&'a InstanceAddress>,
    /// Whether anything else is.
    pub others: bool,
    /// Whether files that went with an earlier run's folder are.
    scratch: bool,
}

impl Causes<'_> {
    /// Whether the plan only writes those files again, as every plan of its module does.
    pub fn are_routine(&self) -> bool {
        self.scratch && self.drifted.is_empty() && !self.others
    }
}

impl Job {
    /// `dir` is the root module's folder.
    pub(super) fn causes<'a>(&self, plan: &'a Plan, dir: &Path) -> Causes<'a> {
        let scratch: BTreeSet<_> =
            plan.drift.iter().filter(|it| self.went_with_its_run(it, dir)).map(|it| &it.address.instance).collect();
        let mut causes = Causes { drifted: BTreeSet::new(), others: !plan.in_doubt.is_empty(), scratch: false };
        for change in plan.changes.iter().filter(|change| change.is_visible() && change.action != Action::Read) {
            causes.others |= change.causes.is_empty();
            for cause in &change.causes {
                match &cause.origin {
                    Origin::Drift(address) if scratch.contains(address) => causes.scratch = true,
                    Origin::Drift(address) => drop(causes.drifted.insert(address)),
                    _ => causes.others = true,
                }
            }
        }
        // Outputs have no causes. With no drift at all, something else has changed them.
        causes.others |= plan.drift.is_empty();
        causes
    }

    /// Each run has a fresh copy of the source, and each Pod a `/tmp` of its own.
    fn went_with_its_run(&self, drift: &Change, dir: &Path) -> bool {
        let is_file = matches!(&*drift.address.instance.resource.kind, "local_file" | "local_sensitive_file");
        let name = drift.before.get("filename").and_then(|name| name.as_str()).filter(|_| is_file);
        name.map(|name| dir.join(name)).is_some_and(|path| {
            path.starts_with(self.source_dir()) || (self.ticket.server.is_none() && path.starts_with("/tmp"))
        })
    }
}

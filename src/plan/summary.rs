//! A plan's changes, counted.

use super::Plan;

/// A replacement counts as one added and one destroyed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary {
    pub add: usize,
    pub change: usize,
    pub destroy: usize,
    pub import: usize,
    pub moved: usize,
    pub forget: usize,
}

impl Plan {
    pub fn summary(&self) -> Summary {
        let count = |counts: fn(&super::Change) -> bool| self.changes.iter().filter(|change| counts(change)).count();
        Summary {
            add: count(|change| change.action.creates()),
            change: count(|change| change.action == super::Action::Update),
            destroy: count(|change| change.action.deletes()),
            import: count(|change| change.importing.is_some()),
            moved: count(|change| change.previous_address.is_some()),
            forget: count(|change| change.action.forgets()),
        }
    }
}

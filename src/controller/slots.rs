//! `--max-runs`: Workspaces take turns in the order that they asked.

use std::collections::{BTreeSet, VecDeque};

use super::context::Key;

pub struct Slots {
    limit: usize,
    running: BTreeSet<Key>,
    waiting: VecDeque<Key>,
}

impl Slots {
    pub fn new(limit: usize) -> Self {
        Self { limit, running: BTreeSet::new(), waiting: VecDeque::new() }
    }

    /// Takes a slot, or a place in the line. A Workspace whose run has just ended joins at the back.
    pub fn ask(&mut self, key: &Key) -> bool {
        self.running.remove(key);
        if !self.waiting.contains(key) {
            self.waiting.push_back(key.clone());
        }
        let granted = self.due().contains(key);
        if granted {
            self.occupy(key);
        }
        granted
    }

    /// Counts a run that is under way, whatever the limit.
    pub fn occupy(&mut self, key: &Key) {
        self.stop_waiting(key);
        self.running.insert(key.clone());
    }

    pub fn leave(&mut self, key: &Key) {
        self.stop_waiting(key);
        self.running.remove(key);
    }

    pub fn stop_waiting(&mut self, key: &Key) {
        self.waiting.retain(|waiting| waiting != key);
    }

    /// Those whose turn it is.
    pub fn due(&self) -> Vec<Key> {
        self.waiting.iter().take(self.limit.saturating_sub(self.running.len())).cloned().collect()
    }

    /// How many run, and how many wait.
    pub fn counts(&self) -> (usize, usize) {
        (self.running.len(), self.waiting.len())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_free_slot_goes_to_the_longest_waiter() {
        let [a, b, c] = ["a", "b", "c"].map(|name| Key { namespace: "team".into(), name: name.into() });
        let mut slots = Slots::new(1);
        assert_eq!([slots.ask(&a), slots.ask(&b), slots.ask(&c)], [true, false, false]);
        assert!(!slots.ask(&a), "a second run queues behind the others");
        assert_eq!(slots.due(), std::slice::from_ref(&b));
        assert!(!slots.ask(&c));
        slots.leave(&b);
        assert!(slots.ask(&c));
        assert_eq!(slots.counts(), (1, 1));
    }
}

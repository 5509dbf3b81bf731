//! `--max-runs`: namespaces take turns, so that a crowded one keeps no other waiting. Drift checks come last.

use std::collections::{BTreeMap, BTreeSet};

use super::context::Key;

/// Most urgent first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Work {
    Apply,
    Plan,
    Check,
}

/// A run that is under way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Load {
    pub work: Work,
    /// Its Pod cannot start. It then holds up only its own namespace.
    pub stuck: bool,
}

/// In a namespace's line: the work, then the order of asking.
type Place = (Work, u64);

#[derive(Default)]
struct Line {
    waiting: BTreeMap<Place, String>,
    places: BTreeMap<String, Place>,
    /// When one of them last got a slot.
    served: u64,
}

pub struct Slots {
    limit: usize,
    running: BTreeMap<Key, Load>,
    /// By namespace.
    lines: BTreeMap<String, Line>,
    clock: u64,
}

impl Slots {
    pub fn new(limit: usize) -> Self {
        Self { limit, running: BTreeMap::new(), lines: BTreeMap::new(), clock: 0 }
    }

    /// Takes a slot, or a place in the line.
    pub fn ask(&mut self, key: &Key, work: Work) -> bool {
        self.running.remove(key);
        self.clock += 1;
        let line = self.lines.entry(key.namespace.clone()).or_default();
        if line.places.get(&key.name).is_none_or(|(asked, _)| *asked != work) {
            let earlier = line.places.insert(key.name.clone(), (work, self.clock));
            earlier.and_then(|place| line.waiting.remove(&place));
            line.waiting.insert((work, self.clock), key.name.clone());
        }
        let granted = self.due().contains(key);
        if granted {
            self.lines.entry(key.namespace.clone()).or_default().served = self.clock;
            self.occupy(key, Load { work, stuck: false });
        }
        granted
    }

    /// Counts a run that is under way, whatever the limit.
    pub fn occupy(&mut self, key: &Key, load: Load) {
        self.stop_waiting(key);
        self.running.insert(key.clone(), load);
    }

    pub fn is_running(&self, key: &Key) -> bool {
        self.running.contains_key(key)
    }

    pub fn leave(&mut self, key: &Key) {
        self.stop_waiting(key);
        self.running.remove(key);
    }

    pub fn stop_waiting(&mut self, key: &Key) {
        let Some(line) = self.lines.get_mut(&key.namespace) else { return };
        line.places.remove(&key.name).and_then(|place| line.waiting.remove(&place));
        if line.waiting.is_empty() {
            self.lines.remove(&key.namespace);
        }
    }

    /// Those whose turn it is. Checks get half of the slots at most, so that an approval seldom waits for one.
    pub fn due(&self) -> BTreeSet<Key> {
        let active = || self.running.values().filter(|load| !load.stuck);
        let mut checks = active().filter(|load| load.work == Work::Check).count();
        let mut busy = BTreeMap::<&str, usize>::new();
        self.running.keys().for_each(|key| *busy.entry(&key.namespace).or_default() += 1);
        let mut lines: Vec<_> = (self.lines.iter())
            .map(|(name, line)| {
                (busy.get(&**name).copied().unwrap_or(0), line.served, name, line.waiting.iter().peekable())
            })
            .collect();
        let mut due = BTreeSet::new();
        for _ in active().count()..self.limit {
            let firsts = lines.iter_mut().enumerate().filter_map(|(index, (busy, served, _, waiting))| {
                let place = *waiting.peek().filter(|_| *busy < self.limit)?.0;
                let is_check = place.0 == Work::Check;
                (!is_check || checks < self.limit.div_ceil(2)).then_some((is_check, *busy, *served, place, index))
            });
            let Some((is_check, .., index)) = firsts.min() else { break };
            let (busy, _, namespace, waiting) = &mut lines[index];
            due.extend(waiting.next().map(|(_, name)| Key { namespace: (*namespace).clone(), name: name.clone() }));
            *busy += 1;
            checks += usize::from(is_check);
        }
        due
    }

    /// How many run, how many of those are stuck, and how many wait.
    pub fn counts(&self) -> (usize, usize, usize) {
        let stuck = self.running.values().filter(|load| load.stuck).count();
        (self.running.len(), stuck, self.lines.values().map(|line| line.waiting.len()).sum())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The first letter is the namespace.
    fn key(name: &str) -> Key {
        Key { namespace: name[..1].into(), name: name.into() }
    }

    /// The order in which those that wait get the one slot.
    fn order(asking: &[(&str, Work)]) -> Vec<String> {
        let (mut slots, mut order) = (Slots::new(1), Vec::new());
        assert!(slots.ask(&key("z"), Work::Plan));
        assert!(asking.iter().all(|(name, work)| !slots.ask(&key(name), *work)));
        slots.leave(&key("z"));
        while let Some(next) = slots.due().pop_first() {
            let (_, work) = asking.iter().rfind(|(name, _)| *name == next.name).unwrap();
            assert!(slots.ask(&next, *work) && slots.due().is_empty());
            slots.leave(&next);
            order.push(next.name);
        }
        order
    }

    #[test]
    fn namespaces_take_turns_and_within_one_applies_come_first() {
        use Work::{Apply, Check, Plan};
        assert_eq!(
            order(&[("a1", Plan), ("a2", Plan), ("a3", Plan), ("b1", Plan), ("b2", Plan)]),
            ["a1", "b1", "a2", "b2", "a3"]
        );
        assert_eq!(order(&[("b1", Check), ("a1", Check), ("a2", Plan), ("a3", Apply)]), ["a3", "a2", "b1", "a1"]);
        assert_eq!(order(&[("a1", Plan), ("a2", Check), ("a1", Plan), ("a2", Apply)]), ["a2", "a1"]);
    }

    #[test]
    fn checks_leave_room_for_an_approval() {
        let mut slots = Slots::new(4);
        assert_eq!(["a1", "b1", "c1"].map(|name| slots.ask(&key(name), Work::Check)), [true, true, false]);
        assert!(slots.ask(&key("a2"), Work::Apply));
        assert_eq!(slots.counts(), (3, 0, 1));
    }

    #[test]
    fn a_pod_that_cannot_start_holds_up_only_its_own_namespace() {
        let mut slots = Slots::new(1);
        slots.occupy(&key("a1"), Load { work: Work::Plan, stuck: true });
        assert!(!slots.ask(&key("a2"), Work::Apply) && slots.ask(&key("b1"), Work::Plan));
        assert_eq!(slots.counts(), (2, 1, 1));
    }
}

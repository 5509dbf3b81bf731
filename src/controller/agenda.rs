//! When each Workspace is due. Watches also tell of what its last reconcile read or wrote, which needs no other.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};
use std::time::Duration;

use kube::Resource;
use tokio::time::Instant;

use super::context::Key;

/// How long news that can wait does. A short run ends sooner, and its end then takes it in.
const LEISURE: Duration = Duration::from_secs(1);

/// One state of one thing.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Version(u64);

impl Version {
    pub fn of(object: &impl Resource) -> Self {
        Self::named((&object.meta().uid, &object.meta().resource_version))
    }

    pub fn end_of(run: &str) -> Self {
        Self::named(("end", run))
    }

    /// That it may take a slot.
    pub fn turn() -> Self {
        Self::named("turn")
    }

    fn named(name: impl Hash) -> Self {
        Self(BuildHasherDefault::<DefaultHasher>::default().hash_one(name))
    }
}

/// A reason to reconcile.
#[derive(Clone, Copy, Debug, Default)]
pub struct News {
    /// Without one, it counts whatever was seen.
    pub version: Option<Version>,
    pub can_wait: bool,
}

impl From<Version> for News {
    fn from(version: Version) -> Self {
        Self { version: Some(version), can_wait: false }
    }
}

#[derive(Default)]
pub struct Agenda(BTreeMap<Key, Entry>);

struct Entry {
    /// `None` while it is reconciled.
    due: Option<Instant>,
    /// Since its last reconcile began, each with when it is due.
    news: Vec<(Option<Version>, Instant)>,
    /// What its last reconcile took into account.
    seen: Vec<Version>,
}

impl Agenda {
    /// One that has yet to be reconciled is due anyway.
    pub fn tell(&mut self, key: &Key, News { version, can_wait }: News) {
        let due = Instant::now() + if can_wait { LEISURE } else { Duration::ZERO };
        self.0.get_mut(key).into_iter().for_each(|entry| entry.news.push((version, due)));
    }

    /// Begins a reconcile, or says how long it can wait.
    pub fn begin(&mut self, key: &Key) -> Result<(), Duration> {
        if let Some(Entry { due, news, seen }) = self.0.get_mut(key) {
            news.retain(|(version, _)| version.is_none_or(|version| !seen.contains(&version)));
            let first = due.map(|due| news.iter().map(|(_, at)| *at).fold(due, Instant::min));
            if let Some(wait) = first.map(|first| first - Instant::now()).filter(|wait| !wait.is_zero()) {
                return Err(wait);
            }
        }
        self.0.insert(key.clone(), Entry { due: None, news: Vec::new(), seen: Vec::new() });
        Ok(())
    }

    pub fn saw(&mut self, key: &Key, version: Version) {
        self.0.get_mut(key).into_iter().for_each(|entry| entry.seen.push(version));
    }

    /// Ends a reconcile. Without news, the next is due `after` this long.
    pub fn end(&mut self, key: &Key, after: Duration) {
        self.0.get_mut(key).into_iter().for_each(|entry| entry.due = Some(Instant::now() + after));
    }

    /// Whether a reconcile has begun since it was last forgotten.
    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    pub fn forget(&mut self, key: &Key) {
        self.0.remove(key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const REST: Duration = Duration::from_hours(1);

    /// The wait in whole minutes, or else seconds, after a reconcile that saw `a` and during which `news` came.
    fn wait_after(news: &[News]) -> String {
        let (mut agenda, key) = (Agenda::default(), Key { namespace: "n".into(), name: "w".into() });
        agenda.begin(&key).unwrap();
        news.iter().for_each(|news| agenda.tell(&key, *news));
        agenda.saw(&key, Version::named("a"));
        agenda.end(&key, REST);
        let wait = agenda.begin(&key).err().unwrap_or_default().as_secs_f64();
        if wait > 60.0 { format!("{:.0}m", wait / 60.0) } else { format!("{}s", wait.ceil()) }
    }

    #[test]
    fn only_what_was_not_seen_brings_on_a_reconcile() {
        let [seen, other] = ["a", "b"].map(|name| News::from(Version::named(name)));
        let later = News { can_wait: true, ..other };
        assert_eq!(wait_after(&[]), "60m");
        assert_eq!(wait_after(&[seen, seen]), "60m");
        assert_eq!(wait_after(&[seen, other]), "0s");
        assert_eq!(wait_after(&[seen, later]), "1s");
        assert_eq!(wait_after(&[later, News::default()]), "0s");
    }
}

//! The `Store` on the stock `kubernetes` backend's Secret and Lease.
//!
//! A Lease alone fences nothing. A holder reads the Secrets, then confirms the Lease, and writes only on the condition
//! that they are as it read them. A successor seals them before it reads, so a stale holder's writes all fail.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use async_trait::async_trait;
use k8s_openapi::api::coordination::v1::Lease;
use kube::Client;
use tokio::sync::Mutex;

use super::annex::Annex;
use super::fault::{self, Attempt, Fault};
use super::head::Head;
use super::journal::Journal;
use super::lease::{Handover, Holder, Lock, Watch};
use super::names::{Labels, Reserved, StateName};
use super::parts::{Parts, Room};
use super::slot::{Place, Slot};
use super::view::View;
use crate::diagnostic::{Diagnostics, Result};
use crate::state::{InDoubt, LockError, LockInfo, Notes, ReadError, Record, State, Store, Stored, Version};

const LEASE_DURATION: Duration = Duration::from_secs(30);
/// How often to start over when another writer gets in between two calls.
const RACES: usize = 100;
const RETRY_PAUSE: Duration = Duration::from_secs(1);

pub struct KubernetesStore {
    pub(super) name: StateName,
    /// For the head and the Lease, which carry the stock labels.
    pub(super) stock: Place,
    pub(super) parts: Parts,
    lease_duration: Duration,
    wants_notes: bool,
    persistent: AtomicBool,
    watch: Mutex<Watch>,
    session: Mutex<Session>,
}

#[derive(Default)]
struct Session {
    lock: Option<Lock>,
    view: Option<View>,
    /// The Lease was still held after the view was read.
    confirmed: bool,
    /// There may be records that the snapshot lacks, or a write under way.
    pending: bool,
}

impl Session {
    async fn writable(&mut self) -> Attempt<&mut View> {
        match &self.lock {
            Some(lock) if self.confirmed => lock.check().await?,
            Some(lock) => lock.confirm().await?,
            None => {}
        }
        self.confirmed = true;
        self.view.as_mut().ok_or_else(fault::not_read)
    }
}

impl KubernetesStore {
    pub fn new(client: Client, namespace: &str, name: StateName) -> Self {
        let place = Place::new(client, namespace);
        let mut stock = place.clone();
        stock.labels = name.stock_labels();
        let parts = Parts::new(place, &name.secret());
        Self {
            name,
            stock,
            parts,
            lease_duration: LEASE_DURATION,
            wants_notes: true,
            persistent: false.into(),
            watch: Mutex::default(),
            session: Mutex::default(),
        }
    }

    /// The backend's `labels`. As there, they override the stock ones, by which Terraform finds the state.
    pub fn with_labels(mut self, labels: Labels) -> Self {
        self.stock.labels.extend(labels.clone());
        self.parts.place.labels.extend(labels);
        self
    }

    /// Asks `room` for more parts rather than creating them.
    pub fn with_room(mut self, room: Arc<dyn Room>) -> Self {
        self.parts.room = Some(room);
        self
    }

    /// How long others must see no heartbeat before they take this store's lock over.
    pub fn with_lease_seconds(self, seconds: u16) -> Self {
        Self { lease_duration: Duration::from_secs(seconds.max(1).into()), ..self }
    }

    /// Refuses a state, journal or notes of more JSON than this. For a process that others depend on.
    pub fn with_read_limit(mut self, bytes: usize) -> Self {
        (self.stock.read_limit, self.parts.place.read_limit) = (Some(bytes), Some(bytes));
        self
    }

    /// Keeps trying a record or a commit that the server does not take, until `unlock` is called. For a run whose
    /// finished changes would die with it.
    pub fn persistent(self) -> Self {
        Self { persistent: true.into(), ..self }
    }

    /// Reads the state alone, which needs no right to the annex.
    pub async fn into_state(self) -> Result<State> {
        Ok(Self { wants_notes: false, ..self }.read().await?.state)
    }

    /// The lineage and outputs of the last snapshot, and nothing else. It takes no lock.
    pub async fn outputs(&self) -> std::result::Result<State, ReadError> {
        let head = Head::load(self.stock.clone(), &self.name.secret()).await?;
        match head.read_outputs(&self.parts).await {
            // Trying again would not make them smaller.
            Err(Fault::Other(too_large)) => Err(ReadError::Damaged(too_large)),
            other => Ok(other?),
        }
    }

    /// Creates what a run needs and is missing, with at least `parts` parts, and names all that the run may touch.
    pub async fn reserve(&self, parts: usize) -> Result<Reserved> {
        let (view, lease) = futures::try_join!(self.load(), self.lease())?;
        let parts = view.parts_to_reserve().max(parts);
        futures::try_join!(
            view.head.slot.ensure(),
            view.journal.slot.ensure(),
            view.annex.slot.ensure(),
            lease.ensure(),
            self.parts.reserve(parts)
        )?;
        let mut secrets = vec![self.name.secret(), self.name.journal(), self.name.annex()];
        secrets.extend(view.head.piece_names().chain(self.parts.names(parts)));
        Ok(Reserved { secrets, leases: vec![self.name.lease()] })
    }

    /// As `unlock`, but a pending journal is not folded, and the lock then stands against stock tools.
    pub async fn unlock_as_it_is(&self) -> Result<()> {
        let Some(lock) = std::mem::take(&mut *self.session.lock().await).lock else { return Ok(()) };
        Ok(if self.load().await?.is_pending() { lock.leave_standing().await } else { lock.release().await }?)
    }

    pub async fn holder(&self) -> Result<Option<Holder>> {
        Ok(self.lease().await?.object().and_then(Holder::of))
    }

    async fn lease(&self) -> Attempt<Slot<Lease>> {
        self.stock.load(&self.name.lease()).await
    }

    /// The journal comes first. The other way round, a commit in between would give an old head and no records.
    pub(super) async fn load(&self) -> Attempt<View> {
        let journal = Journal { slot: self.parts.place.load(&self.name.journal()).await? };
        let name = self.name.secret();
        let (head, annex) = futures::try_join!(Head::load(self.stock.clone(), &name), self.annex())?;
        let mut view = View::new(head, journal, annex, self.parts.clone());
        view.wants_notes = self.wants_notes;
        Ok(view)
    }

    async fn annex(&self) -> Attempt<Annex> {
        let (place, name) = (&self.parts.place, self.name.annex());
        Ok(Annex { slot: if self.wants_notes { place.load(&name).await? } else { place.slot(&name) } })
    }

    /// Takes the lock, or returns who has it.
    async fn attempt(&self, info: &LockInfo, watch: &mut Watch) -> Result<Option<Holder>> {
        let mut session = self.session.lock().await;
        if session.lock.as_ref().is_some_and(|lock| lock.info.id == info.id) {
            return Ok(None);
        }
        match Lock::acquire(&self.stock, &self.name.lease(), info, self.lease_duration, watch).await? {
            Ok(lock) => *session = self.begin(lock).await?,
            Err(holder) => return Ok(Some(holder)),
        }
        Ok(None)
    }

    /// Pauses first. Records that end up in the journal twice in a row replay as they do once.
    async fn should_retry(&self, written: Attempt<()>) -> Attempt<bool> {
        match written {
            Err(fault) if fault.may_pass() && self.persistent.load(Ordering::Relaxed) => {
                tracing::warn!("trying again: {}", Diagnostics::from(fault));
                tokio::time::sleep(RETRY_PAUSE).await;
                Ok(true)
            }
            other => other.map(|()| false),
        }
    }

    /// Shuts out the earlier holder, if it may still be running. On failure the lock is left to expire.
    async fn begin(&self, lock: Lock) -> Attempt<Session> {
        let mut races = 0;
        let pending = loop {
            if lock.handover == Handover::Released {
                break false;
            }
            let mut view = self.load().await?;
            if lock.handover == Handover::Unknown && !view.was_written_by_loam() {
                break false;
            }
            lock.confirm().await?;
            match view.seal(lock.epoch).await {
                Ok(()) => break view.is_pending(),
                Err(Fault::Moved { .. }) if races < RACES => races += 1,
                Err(fault) => return Err(fault),
            }
        };
        Ok(Session { lock: Some(lock), pending, ..Session::default() })
    }

    /// Folds a pending journal into the snapshot, which is all that stock tools read. Failing that, they stay locked out.
    async fn end(&self, mut session: Session) -> Attempt<()> {
        let folded = if session.pending && session.lock.is_some() { self.fold(&mut session).await } else { Ok(()) };
        match (session.lock, folded) {
            (None, _) | (_, Err(Fault::LockLost { .. })) => Ok(()),
            (Some(lock), Ok(())) => lock.release().await,
            (Some(lock), Err(fault)) => lock.leave_standing().await.and(Err(fault)),
        }
    }

    async fn fold(&self, session: &mut Session) -> Attempt<()> {
        let stored = self.refresh(session).await?;
        if stored.pending_journal {
            session.writable().await?.commit(&stored.state, &stored.in_doubt).await?;
        }
        Ok(())
    }

    async fn refresh(&self, session: &mut Session) -> Attempt<Stored> {
        // A write that is still under way must not land after the lock has passed to another.
        if let Some(view) = &mut session.view {
            match view.settle().await {
                Ok(()) | Err(Fault::Moved { .. }) => {}
                Err(fault) => return Err(fault),
            }
        }
        (session.view, session.confirmed) = (None, false);
        let (mut view, mut races) = (self.load().await?, 0);
        loop {
            session.pending = view.is_pending();
            match view.read().await {
                Ok(stored) => {
                    (session.view, session.pending) = (Some(view), stored.pending_journal);
                    return Ok(stored);
                }
                // A reader without the lock may have been overtaken. It is damage only if nothing has moved.
                Err(fault) => {
                    let again = self.load().await?;
                    if again.versions() == view.versions() || races == RACES {
                        return Err(fault);
                    }
                    (view, races) = (again, races + 1);
                }
            }
        }
    }
}

#[async_trait]
impl Store for KubernetesStore {
    /// Watches a loam holder until it renews, lets go, or has been silent for its whole duration.
    async fn lock(&self, info: &LockInfo) -> std::result::Result<(), LockError> {
        let (mut watch, mut first_seen) = (self.watch.lock().await, None);
        while let Some(holder) = self.attempt(info, &mut watch).await? {
            if !holder.is_loam || *first_seen.get_or_insert_with(|| watch.version.clone()) != watch.version {
                return Err(LockError::Held(Box::new(holder.info)));
            }
            tokio::time::sleep(watch.pause()).await;
        }
        Ok(())
    }

    async fn try_lock(&self, info: &LockInfo) -> std::result::Result<(), LockError> {
        let holder = self.attempt(info, &mut *self.watch.lock().await).await?;
        holder.map_or(Ok(()), |holder| Err(LockError::Held(Box::new(holder.info))))
    }

    async fn unlock(&self) -> Result<()> {
        self.persistent.store(false, Ordering::Relaxed);
        let mut session = self.session.lock().await;
        Ok(self.end(std::mem::take(&mut *session)).await?)
    }

    async fn force_unlock(&self, id: &str) -> Result<()> {
        let lock = loop {
            let lease = self.lease().await?;
            let holder = lease.object().and_then(Holder::of).ok_or_else(|| fault::not_locked(&lease))?;
            if holder.info.id != id {
                return Err(fault::other_lock(&lease, &holder.info.id, id).into());
            }
            match Lock::take(lease, &LockInfo::new("force-unlock"), self.lease_duration).await {
                Err(Fault::Moved { .. }) => {}
                other => break other?,
            }
        };
        Ok(self.end(self.begin(lock).await?).await?)
    }

    async fn try_read(&self) -> std::result::Result<Stored, ReadError> {
        Ok(self.refresh(&mut *self.session.lock().await).await?)
    }

    async fn salvage(&self, state: State) -> Result<Stored> {
        let mut session = self.session.lock().await;
        let mut view = self.load().await?;
        let stored = view.salvage(state).await?;
        (session.view, session.confirmed) = (Some(view), false);
        Ok(stored)
    }

    async fn journal(&self, records: &[Record]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let mut session = self.session.lock().await;
        session.pending = true;
        while self.should_retry(async { session.writable().await?.append(records).await }.await).await? {}
        Ok(())
    }

    async fn commit(&self, state: &State, in_doubt: &[InDoubt]) -> Result<()> {
        let mut session = self.session.lock().await;
        session.pending = true;
        while self.should_retry(async { session.writable().await?.commit(state, in_doubt).await }.await).await? {}
        session.pending = false;
        Ok(())
    }

    async fn write_notes(&self, changes: &Notes) -> Result<()> {
        let mut session = self.session.lock().await;
        let pending = std::mem::replace(&mut session.pending, true);
        session.writable().await?.write_notes(changes).await?;
        session.pending = pending;
        Ok(())
    }

    async fn history(&self) -> Result<Vec<Version>> {
        Ok(self.annex().await?.history()?)
    }

    async fn recall(&self, version: &Version) -> Result<State> {
        Ok(self.annex().await?.recall(&self.parts, version).await?)
    }
}

//! Numbered Secrets that hold what does not fit in a head Secret.
//!
//! A part means nothing until a head lists it, so writing free parts and then the head is atomic.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Secret;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tokio::time::Instant;

use super::fault::{Attempt, Fault};
use super::names;
use super::slot::{Place, Slot, set_key};
use crate::diagnostic::Result;

/// The most parts that one state or blob can have.
pub const MAX_PARTS: usize = 512;
/// A little under the 1 MiB that a Secret holds.
pub(super) const PART_SIZE: usize = 1_000_000;
const KEY: &str = "part";
const CALLS_AT_ONCE: usize = 4;
const FIRST_PAUSE: Duration = Duration::from_millis(50);
const ROOM_PATIENCE: Duration = Duration::from_secs(600);

/// How a run that may not create Secrets gets more of them.
#[async_trait]
pub trait Room: Send + Sync {
    /// Asks that the first `parts` parts be made, and this run be given access to them. Returns without waiting.
    async fn request(&self, parts: usize) -> Result<()>;
}

/// The first `size` bytes of a numbered Secret. A journal's last part grows, so there may be more.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Part {
    pub number: usize,
    pub size: usize,
    sha256: String,
}

pub(super) fn checksum(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

#[derive(Clone)]
pub(super) struct Parts {
    pub place: Place,
    /// Without it, missing parts are created.
    pub room: Option<Arc<dyn Room>>,
    head: String,
}

impl Parts {
    pub fn new(place: Place, head: &str) -> Self {
        Self { place, room: None, head: head.to_owned() }
    }

    pub fn names(&self, count: usize) -> Vec<String> {
        (1..=count.min(MAX_PARTS)).map(|number| names::part(&self.head, number)).collect()
    }

    pub async fn reserve(&self, count: usize) -> Attempt<()> {
        let slots: Vec<Slot<Secret>> = self.names(count).iter().map(|name| self.place.slot(name)).collect();
        together(slots.iter().map(Slot::ensure).collect()).await.map(drop)
    }

    /// Highest first, so that what an interruption leaves is found again.
    pub async fn delete(&self) -> Attempt<()> {
        for name in self.names(count(&self.place, &self.head, names::part, 0).await?).iter().rev() {
            self.place.slot::<Secret>(name).delete().await?;
        }
        Ok(())
    }

    /// The `parts` that `head` lists.
    pub async fn read(&self, head: &Slot<Secret>, parts: &[Part]) -> Attempt<Vec<u8>> {
        if parts.len() > head.read_limit().div_ceil(PART_SIZE) {
            return Err(head.past_read_limit());
        }
        let slots = self.load(parts.iter().map(|part| part.number).collect()).await?;
        let contents: Attempt<Vec<&[u8]>> = slots.iter().zip(parts).map(|(slot, part)| content(slot, part)).collect();
        Ok(contents?.concat())
    }

    /// Puts `bytes` in parts that are not `busy`, for `head` to list next. Waits for room if it must.
    pub async fn write(&self, head: &Slot<Secret>, busy: &[Part], bytes: &[u8]) -> Attempt<Vec<Part>> {
        let numbers = free_numbers(head, busy, bytes)?;
        let (until, mut pause) = (Instant::now() + ROOM_PATIENCE, FIRST_PAUSE);
        loop {
            match self.load_if_reserved(&numbers).await? {
                Some(slots) => return fill(head, slots, numbers, bytes).await,
                None if Instant::now() >= until => return Err(Fault::NoRoom { object: head.to_string() }),
                None if pause == FIRST_PAUSE => self.ask(&numbers).await?,
                None => {}
            }
            tokio::time::sleep(pause).await;
            pause = (pause * 2).min(Duration::from_secs(2));
        }
    }

    /// As `write`, but where there is no room it only asks for some. The caller can do without, so it needs no answer.
    pub async fn write_if_room(&self, head: &Slot<Secret>, busy: &[Part], bytes: &[u8]) -> Attempt<Option<Vec<Part>>> {
        let numbers = free_numbers(head, busy, bytes)?;
        if let Some(slots) = self.load_if_reserved(&numbers).await? {
            return fill(head, slots, numbers, bytes).await.map(Some);
        }
        if let Err(errors) = self.ask(&numbers).await {
            tracing::debug!("{errors}");
        }
        Ok(None)
    }

    /// Adds `bytes` to a part that `head` lists. What it lists stays intact.
    pub async fn extend(&self, head: &Slot<Secret>, part: &Part, bytes: &[u8]) -> Attempt<Vec<Part>> {
        let slot = self.place.load(&names::part(&self.head, part.number)).await?;
        let whole = [content(&slot, part)?, bytes].concat();
        fill(head, vec![slot], vec![part.number], &whole).await
    }

    /// Empties parts that `head` has stopped listing. One that is missed only takes up space until it is reused.
    pub async fn wipe(&self, head: &Slot<Secret>, parts: &[Part]) {
        let wiped = async {
            let slots = self.load(parts.iter().map(|part| part.number).collect()).await?;
            put(head, slots.into_iter().filter(|slot| slot.key(KEY).is_some()).map(|slot| (slot, Vec::new())).collect())
                .await
        };
        if let Err(fault) = wiped.await {
            tracing::debug!(?fault, "unused parts were not emptied");
        }
    }

    async fn load(&self, numbers: Vec<usize>) -> Attempt<Vec<Slot<Secret>>> {
        let names: Vec<String> = numbers.into_iter().map(|number| names::part(&self.head, number)).collect();
        together(names.iter().map(|name| self.place.load(name)).collect()).await
    }

    /// For twice as many, so that growth takes few requests.
    async fn ask(&self, numbers: &[usize]) -> Result<()> {
        match (&self.room, numbers.last()) {
            (Some(room), Some(highest)) => room.request((highest * 2).min(MAX_PARTS)).await,
            _ => Ok(()),
        }
    }

    async fn load_if_reserved(&self, numbers: &[usize]) -> Attempt<Option<Vec<Slot<Secret>>>> {
        match self.load(numbers.to_vec()).await {
            Ok(slots) if self.room.is_some() && slots.iter().any(|slot| slot.object().is_none()) => Ok(None),
            Err(fault) if self.room.is_some() && fault.is_forbidden() => Ok(None),
            other => other.map(Some),
        }
    }
}

/// Gives the name of a head's part, or of its piece, by number.
pub(super) type Numbered = fn(&str, usize) -> String;

/// Up to the first number past `at_least` that has no Secret.
pub(super) async fn count(place: &Place, head: &str, name: Numbered, at_least: usize) -> Attempt<usize> {
    let mut count = at_least.min(MAX_PARTS);
    while count < MAX_PARTS && place.load::<Secret>(&name(head, count + 1)).await?.object().is_some() {
        count += 1;
    }
    Ok(count)
}

fn free_numbers(head: &Slot<Secret>, busy: &[Part], bytes: &[u8]) -> Attempt<Vec<usize>> {
    let busy: BTreeSet<usize> = busy.iter().map(|part| part.number).collect();
    let count = bytes.len().div_ceil(PART_SIZE);
    let numbers: Vec<usize> = (1..=MAX_PARTS).filter(|number| !busy.contains(number)).take(count).collect();
    if numbers.len() == count { Ok(numbers) } else { Err(Fault::TooLarge { object: head.to_string() }) }
}

fn content<'a>(slot: &'a Slot<Secret>, part: &Part) -> Attempt<&'a [u8]> {
    match slot.key(KEY).and_then(|bytes| bytes.get(..part.size)) {
        Some(bytes) if checksum(bytes) == part.sha256 => Ok(bytes),
        Some(_) => Err(Fault::damaged(slot, "Its content does not match the checksum on record.")),
        None => Err(Fault::damaged(slot, "It is missing, or shorter than is on record.")),
    }
}

async fn fill(head: &Slot<Secret>, slots: Vec<Slot<Secret>>, numbers: Vec<usize>, bytes: &[u8]) -> Attempt<Vec<Part>> {
    let writes = slots.into_iter().zip(bytes.chunks(PART_SIZE).map(<[u8]>::to_vec)).collect();
    put(head, writes).await?;
    let describe = |(number, chunk): (usize, &[u8])| Part { number, size: chunk.len(), sha256: checksum(chunk) };
    Ok(numbers.into_iter().zip(bytes.chunks(PART_SIZE)).map(describe).collect())
}

/// The head is confirmed after the parts were read and before they are written. A successor seals the head before it
/// touches a part, so a stale writer either fails here or meets a part whose version has moved.
async fn put(head: &Slot<Secret>, writes: Vec<(Slot<Secret>, Vec<u8>)>) -> Attempt<()> {
    if writes.is_empty() {
        return Ok(());
    }
    head.confirm().await?;
    let write = |(mut slot, bytes): (Slot<Secret>, Vec<u8>)| async move {
        slot.write(move |secret| set_key(secret, KEY, &bytes)).await
    };
    together(writes.into_iter().map(write).collect()).await.map(drop)
}

async fn together<T>(calls: Vec<impl Future<Output = Attempt<T>>>) -> Attempt<Vec<T>> {
    futures::stream::iter(calls).buffered(CALLS_AT_ONCE).try_collect().await
}

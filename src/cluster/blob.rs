//! Bytes of any size under one name, replaced atomically: saved plans and the inputs of a run.

use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kube::Client;

use super::fault::Attempt;
use super::names::Labels;
use super::packed;
use super::parts::{Parts, Room};
use super::slot::{Place, Slot, set_key};
use crate::diagnostic::Result;

const KEY: &str = "content";

/// A head Secret, and parts once the gzip outgrows it. It has one writer at a time.
#[derive(Clone)]
pub struct Blob {
    name: String,
    parts: Parts,
}

impl Blob {
    pub fn new(client: Client, namespace: &str, name: &str) -> Self {
        Self { name: name.to_owned(), parts: Parts::new(Place::new(client, namespace), name) }
    }

    /// Labels for the Secrets that this creates.
    pub fn with_labels(mut self, labels: Labels) -> Self {
        self.parts.place.labels.extend(labels);
        self
    }

    /// Asks `room` for more parts rather than creating them.
    pub fn with_room(mut self, room: Arc<dyn Room>) -> Self {
        self.parts.room = Some(room);
        self
    }

    /// The names of the head and of the first `parts` parts.
    pub fn names(&self, parts: usize) -> Vec<String> {
        [vec![self.name.clone()], self.parts.names(parts)].concat()
    }

    /// `None` if nothing has been written.
    pub async fn read(&self) -> Result<Option<Vec<u8>>> {
        Ok(packed::unpack(&self.parts, &self.head().await?, KEY).await?)
    }

    /// Replaces the bytes, all or nothing. Other keys of the head stay.
    pub async fn write(&self, bytes: &[u8]) -> Result<()> {
        let mut head = self.head().await?;
        let old = packed::listed(&head, KEY)?;
        let value = packed::pack(&self.parts, &head, KEY, &old, bytes).await?;
        head.write(move |secret| set_key(secret, KEY, &value)).await?;
        self.parts.wipe(&head, &old).await;
        Ok(())
    }

    pub async fn delete(&self) -> Result<()> {
        self.parts.delete().await?;
        self.parts.place.slot::<Secret>(&self.name).delete().await?;
        Ok(())
    }

    async fn head(&self) -> Attempt<Slot<Secret>> {
        self.parts.place.load(&self.name).await
    }
}

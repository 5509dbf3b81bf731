//! The stock backend's Secret: a snapshot of the state, and the changes in doubt beside it.

use std::io::Read;

use flate2::read::MultiGzDecoder;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use serde::{Deserialize, Serialize};

use super::annex::Zipped;
use super::fault::{self, Attempt, Fault};
use super::names;
use super::packed::{self, FORMAT};
use super::parts::{Part, Parts};
use super::slot::{Kind, Place, Slot, set_key};
use crate::diagnostic::Diagnostic;
use crate::state::{InDoubt, State, Stored};

/// A list of parts stands under this key too. Stock tools then fail on it, where a missing key would read as no state.
const STATE: &str = "tfstate";
/// An annotation, since Terraform fills the data to the last byte when it splits a state.
const IN_DOUBT: &str = "loam.dev/in-doubt";
/// The lineage that loam last wrote here.
const LINEAGE: &str = "loam.dev/lineage";
/// The journal that the snapshot includes. Emptying it is a second write, which a crash may prevent.
const FOLDED_JOURNAL: &str = "loam.dev/folded-journal";
/// The journal that extends the snapshot, from before its first change until it is folded.
pub(super) const OPEN_JOURNAL: &str = "loam.dev/open-journal";
/// Present if the annex holds this state's notes.
pub(super) const NOTES: &str = "loam.dev/notes";
/// Terraform cuts its gzip stream into pieces of this size.
const PIECE_SIZE: usize = 1 << 20;
/// How much of a state is searched for its outputs: at first, at most, and in parts.
const FIRST_STEP: usize = 16 << 10;
const MAX_FRONT: usize = 8 << 20;
const FRONT_PARTS: usize = 2;

#[derive(Serialize, Deserialize)]
struct Doubts {
    version: u32,
    changes: Vec<InDoubt>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct OpenJournal {
    version: u32,
    pub id: String,
    pub lineage: String,
    pub serial: u64,
}

impl OpenJournal {
    pub fn new(id: String, lineage: String, serial: u64) -> Self {
        Self { version: FORMAT, id, lineage, serial }
    }
}

pub(super) struct Head {
    pub slot: Slot<Secret>,
    place: Place,
    /// Terraform's further pieces.
    pieces: Vec<Slot<Secret>>,
}

impl Head {
    pub async fn load(place: Place, name: &str) -> Attempt<Self> {
        let mut head = Self { slot: place.load(name).await?, place, pieces: Vec::new() };
        while head.pieces.last().unwrap_or(&head.slot).key(STATE).is_some_and(|piece| piece.len() == PIECE_SIZE) {
            head.pieces.push(head.place.load(&names::terraform_piece(name, head.pieces.len() + 1)).await?);
        }
        Ok(head)
    }

    pub fn piece_names(&self) -> impl Iterator<Item = String> {
        self.pieces.iter().map(|piece| piece.name().to_owned())
    }

    /// False for a head that was only made ahead.
    pub fn holds_state(&self) -> bool {
        self.slot.key(STATE).is_some()
    }

    pub fn parts(&self) -> Attempt<Vec<Part>> {
        packed::listed(&self.slot, STATE)
    }

    /// Of the gzip, wherever it lies.
    pub fn stored_size(&self) -> usize {
        self.stream().map(<[u8]>::len).chain(self.parts().into_iter().flatten().map(|part| part.size)).sum()
    }

    pub fn zipped(&self) -> Zipped {
        match self.parts() {
            Ok(parts) if !parts.is_empty() => Zipped::Parts(parts),
            _ => Zipped::Bytes(self.stream().collect::<Vec<_>>().concat()),
        }
    }

    pub fn open_journal(&self) -> Attempt<Option<OpenJournal>> {
        self.slot.annotation(OPEN_JOURNAL).map(|json| packed::decode(&self.slot, json.as_bytes())).transpose()
    }

    pub async fn mark_open(&mut self, journal: &OpenJournal) -> Attempt<()> {
        let json = packed::encode(journal)?;
        self.slot.write(move |secret| secret.annotate(OPEN_JOURNAL, &json)).await
    }

    pub fn has_notes(&self) -> bool {
        self.slot.annotation(NOTES).is_some()
    }

    pub async fn mark_notes(&mut self) -> Attempt<()> {
        self.slot.write(|secret| secret.annotate(NOTES, true)).await
    }

    pub fn in_doubt(&self) -> Attempt<Vec<InDoubt>> {
        match self.slot.annotation(IN_DOUBT) {
            Some(json) => Ok(packed::decode::<Doubts>(&self.slot, json.as_bytes())?.changes),
            None => Ok(Vec::new()),
        }
    }

    pub fn written_lineage(&self) -> Option<&str> {
        self.slot.annotation(LINEAGE)
    }

    pub fn folded_journal(&self) -> Option<&str> {
        self.slot.annotation(FOLDED_JOURNAL)
    }

    pub async fn read(&self, parts: &Parts) -> Attempt<Stored> {
        let json = match self.pieces.as_slice() {
            [] => packed::unpack(parts, &self.slot, STATE).await?,
            _ => Some(packed::gunzip(&self.slot, &self.stream().collect::<Vec<_>>().concat())?),
        };
        let state = match json {
            Some(json) => packed::state(&self.slot, &json)?,
            None if self.written_lineage().is_some() => {
                return Err(Fault::damaged(&self.slot, format!("It held a state, but has lost the key {STATE}.")));
            }
            None => State::default(),
        };
        Ok(Stored { state, in_doubt: self.in_doubt()?, ..Stored::default() })
    }

    /// The lineage and the outputs, which come first. The work does not grow with the rest of the state.
    pub async fn read_outputs(&self, parts: &Parts) -> Attempt<State> {
        let zipped = match self.zipped() {
            Zipped::Bytes(bytes) if bytes.is_empty() => return Ok(State::default()),
            Zipped::Bytes(bytes) => bytes,
            Zipped::Parts(listed) => parts.read(&self.slot, &listed[..listed.len().min(FRONT_PARTS)]).await?,
        };
        let (mut json, mut stream) = (Vec::new(), MultiGzDecoder::new(&zipped[..]));
        loop {
            let step = json.len().max(FIRST_STEP);
            // A stream that is cut short fails at its end, and what came before is kept.
            let has_more = stream.by_ref().take(step as u64).read_to_end(&mut json).is_ok_and(|read| read == step);
            match State::outputs_from_json(&json) {
                Err(_) if has_more && json.len() < MAX_FRONT => {}
                Err(_) if has_more || self.stored_size() > zipped.len() => {
                    let error = Diagnostic::error(format!("The outputs in {} are too large to pass on", self.slot));
                    return Err(error.detail("They may take 8 MiB of JSON, and 2 MB when gzipped.").into());
                }
                found => return found.map_err(|errors| fault::unreadable(&self.slot, errors)),
            }
        }
    }

    /// Switches to `state` in one write, which also retires `journal`.
    pub async fn write(
        &mut self,
        parts: &Parts,
        busy: &[Part],
        state: &State,
        in_doubt: &[InDoubt],
        journal: Option<String>,
        has_notes: bool,
    ) -> Attempt<()> {
        let doubts = match in_doubt {
            [] => None,
            _ => Some(packed::encode(&Doubts { version: FORMAT, changes: in_doubt.to_vec() })?),
        };
        let value = packed::pack(parts, &self.slot, STATE, busy, &state.to_json()).await?;
        let (lineage, labels) = (state.lineage.clone(), self.place.labels.clone());
        let edit = move |secret: &mut Secret| {
            set_key(secret, STATE, &value);
            secret.annotations_mut().retain(|key, _| ![IN_DOUBT, OPEN_JOURNAL, NOTES].contains(&key.as_str()));
            if has_notes {
                secret.annotate(NOTES, true);
            }
            doubts.iter().for_each(|json| secret.annotate(IN_DOUBT, json));
            secret.annotate("encoding", "gzip");
            secret.annotate(LINEAGE, &lineage);
            journal.iter().for_each(|id| secret.annotate(FOLDED_JOURNAL, id));
            // Terraform finds a state by its labels, and one that was restored by hand may have none.
            for (key, value) in &labels {
                secret.labels_mut().entry(key.clone()).or_insert_with(|| value.clone());
            }
        };
        self.slot.write(edit).await?;
        self.empty_pieces().await;
        Ok(())
    }

    /// Terraform would join them to the new head. Their key stays, since it takes a piece without one for no state.
    async fn empty_pieces(&mut self) {
        for mut piece in self.pieces.drain(..).filter(|piece| piece.object().is_some()) {
            let emptied = piece.write(|secret| secret.data = Some([(STATE.to_owned(), ByteString::default())].into()));
            if let Err(fault) = emptied.await {
                tracing::warn!(?fault, "Terraform cannot read the state until {piece} is deleted");
            }
        }
    }

    fn stream(&self) -> impl Iterator<Item = &[u8]> {
        std::iter::once(&self.slot).chain(&self.pieces).filter_map(|slot| slot.key(STATE))
    }
}

//! What `init`, loam's or a stock tool's, remembered in the data folder.
//!
//! A block that no longer names the remembered backend would lead to an empty state and a plan that creates
//! everything again. That is refused until someone runs `init` with `-migrate-state` or `-reconfigure`.

use std::io::{ErrorKind, Write};
use std::path::Path;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Backend, DEFAULT_STATE, Settings};
use crate::diagnostic::{Diagnostic, Result, cannot};
use crate::state::{LocalStore, Store};

const OWN_FILE: &str = "loam-backend.json";

#[derive(Serialize, Deserialize)]
struct Remembered {
    version: u32,
    declared: Backend,
    /// With the values of `-backend-config`.
    effective: Backend,
    /// What a stock tool had remembered at the time. If that changes, it has the last word.
    stock: Option<Backend>,
}

/// `TF_WORKSPACE`, or else the workspace that a stock tool selected.
pub fn selected_workspace(data_dir: &Path) -> Result<String> {
    let name = match std::env::var("TF_WORKSPACE").ok().filter(|name| !name.is_empty()) {
        Some(name) => name,
        None => String::from_utf8_lossy(&read(&data_dir.join("environment"))?.unwrap_or_default()).trim().to_owned(),
    };
    Ok(if name.is_empty() { "default".into() } else { name })
}

impl Backend {
    /// The backend to use, given the declared one.
    pub async fn in_effect(&self, dir: &Path, data_dir: &Path) -> Result<Self> {
        match self.remembered(data_dir)? {
            Some(effective) => Ok(effective),
            None => self.check_nothing_is_left(dir).await.map(|()| self.clone()),
        }
    }

    /// Remembers the declared backend, with `overrides` over its arguments.
    pub async fn init(&self, dir: &Path, data_dir: &Path, overrides: Settings, reconfigure: bool) -> Result<Self> {
        let earlier = if reconfigure { None } else { self.remembered(data_dir)? };
        let mut effective = earlier.clone().unwrap_or_else(|| self.clone());
        effective.settings.0.extend(overrides.0);
        effective.check()?;
        match earlier {
            // By their text: a stock tool remembers `-backend-config=insecure=true` as a bool.
            Some(earlier) if !effective.is_part_of(&earlier) => return Err(changed().into()),
            None if !reconfigure => effective.check_nothing_is_left(dir).await?,
            _ => {}
        }
        self.remember(data_dir, &effective).map(|()| effective)
    }

    /// The backend that has been in effect, and the one that takes its place.
    pub(super) fn change(&self, data_dir: &Path, overrides: Settings) -> Result<(Self, Self)> {
        let (agrees, old) = self.last_effective(data_dir)?.unwrap_or_else(|| (false, Self::implied()));
        let mut new = if agrees { old.clone() } else { self.clone() };
        new.settings.0.extend(overrides.0);
        new.check().map(|()| (old, new))
    }

    pub(super) fn remember(&self, data_dir: &Path, effective: &Self) -> Result<()> {
        let (path, stock) = (data_dir.join(OWN_FILE), stock(data_dir)?);
        let written = if *effective == Self::implied() && stock.is_none() {
            std::fs::remove_file(&path)
                .or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
        } else {
            write(data_dir, &Remembered { version: 1, declared: self.clone(), effective: effective.clone(), stock })
        };
        Ok(written.map_err(|error| cannot("write", &path, error))?)
    }

    fn remembered(&self, data_dir: &Path) -> Result<Option<Self>> {
        match self.last_effective(data_dir)? {
            Some((false, _)) => Err(changed().into()),
            last => Ok(last.map(|(_, effective)| effective)),
        }
    }

    /// With whether this declaration still leads to it.
    fn last_effective(&self, data_dir: &Path) -> Result<Option<(bool, Self)>> {
        let stock = stock(data_dir)?;
        let own = read_json::<Remembered>(&data_dir.join(OWN_FILE))?.filter(|own| own.stock == stock);
        Ok(match own {
            Some(own) => Some((own.declared == *self, own.effective)),
            None => stock.map(|stock| (self.is_part_of(&stock), stock)),
        })
    }

    fn is_part_of(&self, whole: &Self) -> bool {
        let same = |name: &String| self.settings.text(name) == whole.settings.text(name);
        // Only a block can be completed with `-backend-config`.
        self.kind == whole.kind && if self.implied { whole } else { self }.settings.0.keys().all(same)
    }

    /// A block may have been added to a module that was applied without one.
    async fn check_nothing_is_left(&self, dir: &Path) -> Result<()> {
        let implied = Self::implied();
        for workspace in std::iter::once("default".into()).chain(implied.workspaces(dir).await?) {
            let path = implied.local_path(dir, &workspace);
            let stays = self.is_local() && self.local_path(dir, &workspace) == path;
            // Through the store, since the objects of a killed apply are only in the journal.
            if stays || LocalStore::new(path.clone()).read().await?.state.objects.is_empty() {
                continue;
            }
            let name = path.strip_prefix(dir).unwrap_or(&path).display();
            return Err(Diagnostic::error(format!("{name} holds objects, but the backend keeps its state elsewhere"))
                .hint("Run `loam init -migrate-state` to take them along, or `loam init -reconfigure` to leave them.")
                .into());
        }
        Ok(())
    }
}

fn changed() -> Diagnostic {
    Diagnostic::error("The backend has changed since this folder was initialized")
        .detail("The state may still be in the old one, and a plan without it would create everything again.")
        .hint("Run `loam init -migrate-state` to take the state along, or `loam init -reconfigure` to leave it.")
}

fn stock(data_dir: &Path) -> Result<Option<Backend>> {
    #[derive(Deserialize)]
    struct File {
        backend: Option<Backend>,
    }

    let backend = read_json::<File>(&data_dir.join(DEFAULT_STATE))?.and_then(|file| file.backend);
    Ok(backend.map(|mut backend| {
        // Unset arguments are stored as null, and absent blocks as empty lists.
        backend.settings.0.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|list| !list.is_empty()));
        backend
    }))
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match std::fs::read(path) {
        Ok(bytes) => Ok(Some(bytes)),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(cannot("read", path, error).into()),
    }
}

fn read_json<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    // The decoder's own message may quote a credential.
    let damaged =
        |_| Diagnostic::error(format!("{} is damaged", path.display())).hint("Remove it, and run init again.");
    Ok(read(path)?.map(|bytes| serde_json::from_slice(&bytes)).transpose().map_err(damaged)?)
}

/// Only its owner can read the file, as it may hold credentials.
fn write(data_dir: &Path, remembered: &Remembered) -> std::io::Result<()> {
    std::fs::create_dir_all(data_dir)?;
    let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
    file.write_all(&serde_json::to_vec_pretty(remembered)?)?;
    file.persist(data_dir.join(OWN_FILE))?;
    Ok(())
}

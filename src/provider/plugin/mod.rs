//! Providers that run as plugin processes and speak protocol 5 or 6.

mod catalog;
mod client;
mod connection;
mod convert;
mod output;
mod process;

mod wire {
    include!(concat!(env!("OUT_DIR"), "/provider.rs"));
}

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio::sync::{Mutex, OnceCell};

use self::catalog::Catalog;
pub use self::catalog::SCHEMA_FOLDER;
use self::client::Client;
use self::connection::Connection;
use self::process::Program;
use super::{Factory, Provider, Schemas};
use crate::address::ProviderSource;
use crate::diagnostic::Result;

const SILENCE_LIMIT: Duration = Duration::from_secs(60);

#[derive(Clone, Copy, Debug, PartialEq)]
enum Protocol {
    V5 = 5,
    V6 = 6,
}

impl Protocol {
    fn numbered(number: u32) -> Option<Self> {
        [Self::V5, Self::V6].into_iter().find(|protocol| *protocol as u32 == number)
    }
}

pub struct Plugin {
    program: Program,
    cache_file: Option<PathBuf>,
    catalog: OnceCell<Result<Catalog>>,
    /// The process that was started to give the schemas. It becomes the first instance.
    spare: Mutex<Option<Connection>>,
}

impl Plugin {
    /// `hash` identifies the executable, and is the key of its schemas under `cache_dir`.
    pub fn new(
        source: ProviderSource,
        executable: PathBuf,
        hash: String,
        working_dir: PathBuf,
        cache_dir: Option<PathBuf>,
    ) -> Self {
        Self {
            program: Program { source, executable, working_dir, silence_limit: SILENCE_LIMIT },
            cache_file: cache_dir.map(|dir| catalog::cache_file(&dir, &hash)),
            catalog: OnceCell::new(),
            spare: Mutex::default(),
        }
    }

    /// How long a process may take to start, to give its schemas, and to answer a health check.
    pub fn with_silence_limit(mut self, timeout: Duration) -> Self {
        self.program.silence_limit = timeout;
        self
    }

    async fn catalog(&self) -> Result<&Catalog> {
        self.catalog.get_or_init(|| self.load_catalog()).await.as_ref().map_err(Clone::clone)
    }

    async fn load_catalog(&self) -> Result<Catalog> {
        if let Some(cached) = self.cache_file.as_deref().and_then(catalog::read_cache) {
            return Ok(cached);
        }
        let connection = Connection::open(&self.program).await?;
        let replies = catalog::fetch(&connection, self.program.silence_limit).await?;
        if let Some(file) = &self.cache_file {
            catalog::write_cache(file, &replies);
        }
        *self.spare.lock().await = Some(connection);
        Catalog::new(replies)
    }
}

#[async_trait]
impl Factory for Plugin {
    async fn schemas(&self) -> Result<Arc<Schemas>> {
        Ok(self.catalog().await?.schemas.clone())
    }

    async fn start(&self) -> Result<Arc<dyn Provider>> {
        let catalog = self.catalog().await?;
        let spare = self.spare.lock().await.take();
        let is_new = spare.is_none();
        let connection = match spare {
            Some(connection) => connection,
            None => Connection::open(&self.program).await?,
        };
        if is_new && catalog.each_process_must_be_asked {
            catalog::fetch(&connection, self.program.silence_limit).await?;
        }
        Ok(Arc::new(Client::new(connection, catalog.schemas.clone())))
    }
}

//! The providers of one run: their schemas and their processes.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use futures::future::{join_all, try_join_all};
use tokio::sync::OnceCell;

use crate::address::{ProviderSource, Resource};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan;
use crate::provider::{Factory, Provider, Schema, Schemas};
use crate::state::State;

pub struct Pool {
    sources: BTreeMap<ProviderSource, Source>,
    started: Mutex<Vec<Arc<dyn Provider>>>,
}

struct Source {
    factory: Arc<dyn Factory>,
    schemas: Arc<Schemas>,
    /// Validates and runs functions, and then serves the first configuration too.
    first: OnceCell<Result<Arc<dyn Provider>>>,
    first_taken: AtomicBool,
}

impl Pool {
    pub async fn new(factories: BTreeMap<ProviderSource, Arc<dyn Factory>>) -> Result<Self> {
        let sources = try_join_all(factories.into_iter().map(|(name, factory)| async move {
            let schemas = factory.schemas().await?;
            Ok::<_, Diagnostics>((name, Source { factory, schemas, first: OnceCell::new(), first_taken: false.into() }))
        }));
        Ok(Self { sources: sources.await?.into_iter().collect(), started: Mutex::default() })
    }

    pub fn schemas(&self, source: &ProviderSource) -> Result<&Arc<Schemas>> {
        Ok(&self.source(source)?.schemas)
    }

    pub fn schema(&self, source: &ProviderSource, resource: &Resource) -> Result<Arc<Schema>> {
        let schemas = self.schemas(source)?;
        schemas.resource(resource.mode, &resource.kind)?.ok_or_else(|| {
            Diagnostic::error("Unknown resource type")
                .detail(format!("The provider {} has no type for {resource}.", source.short()))
                .suggest(&resource.kind, schemas.type_names(resource.mode))
                .into()
        })
    }

    /// Adds the schema of each type in `state` that a provider has.
    pub fn add_stored_schemas(&self, state: &State, schemas: &mut plan::Schemas) {
        for (address, object) in &state.objects {
            let (source, resource) = (&object.provider.source, &address.instance.resource);
            if schemas.resource(source, resource).is_none()
                && let Ok(schema) = self.schema(source, resource)
            {
                schemas.add_resource(source, resource, schema);
            }
        }
    }

    /// A process for calls that need no configuration.
    pub(super) async fn shared(&self, source: &ProviderSource) -> Result<Arc<dyn Provider>> {
        let source = self.source(source)?;
        source.first.get_or_init(|| self.start(source)).await.clone()
    }

    /// A process that nobody else will configure.
    pub(super) async fn dedicated(&self, name: &ProviderSource) -> Result<Arc<dyn Provider>> {
        let source = self.source(name)?;
        if source.first_taken.swap(true, Ordering::Relaxed) {
            self.start(source).await
        } else {
            self.shared(name).await
        }
    }

    /// Asks every provider to cut short its calls in flight. Their replies still come.
    pub(super) async fn stop(&self) {
        join_all(self.running().iter().map(|provider| provider.stop())).await;
    }

    pub async fn close(&self) {
        join_all(self.running().iter().map(|provider| provider.close())).await;
    }

    async fn start(&self, source: &Source) -> Result<Arc<dyn Provider>> {
        let provider = source.factory.start().await?;
        self.started.lock().unwrap_or_else(PoisonError::into_inner).push(provider.clone());
        Ok(provider)
    }

    fn running(&self) -> Vec<Arc<dyn Provider>> {
        self.started.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn source(&self, source: &ProviderSource) -> Result<&Source> {
        self.sources.get(source).ok_or_else(|| {
            Diagnostic::error(format!("The provider {} is not installed", source.short()))
                .hint("Run `loam init`.")
                .into()
        })
    }
}

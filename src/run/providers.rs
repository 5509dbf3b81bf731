//! From what a configuration and a state need to provider binaries that are ready to start.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::task::block_in_place;

use super::Run;
use super::backend::BackendStates;
use crate::address::{Mode, ProviderSource};
use crate::config::{Config, Constraints};
use crate::diagnostic::{Outcome, Result};
use crate::engine::Pool;
use crate::install::{HeadStart, InitOptions, Installed, Installer};
use crate::plan::{Plan, ProviderBinary};
use crate::provider::{Builtin, Factory, Plugin};
use crate::state::State;

pub(super) struct Providers {
    installed: BTreeMap<ProviderSource, Installed>,
    pub pool: Arc<Pool>,
}

impl Providers {
    pub fn binaries(&self) -> BTreeMap<ProviderSource, ProviderBinary> {
        self.installed.iter().map(|(source, installed)| (source.clone(), binary(installed))).collect()
    }
}

impl Run {
    /// Installs the providers of `config`, and those that only `state` needs, and writes the lock file.
    pub async fn install_providers(
        &self,
        config: &Config,
        state: &State,
        options: &InitOptions,
        head_start: HeadStart,
    ) -> Outcome<BTreeMap<ProviderSource, Installed>> {
        self.installer().init(&required(config, state), options, head_start).await
    }

    /// For [`Self::install_providers`]. Call it before installing modules, so that both download at once.
    pub fn head_start(&self, options: &InitOptions) -> HeadStart {
        self.installer().head_start(options)
    }

    /// Installs the very binaries that made `plan`, for an apply in a fresh folder.
    pub async fn install_planned(&self, plan: &Plan) -> Result<()> {
        self.installer().install_planned(&plan.providers).await
    }

    pub(super) async fn providers(&self, config: &Config, state: &State) -> Result<Providers> {
        // Hashing a large binary takes a while, during which a lock must still be renewed.
        self.ready(block_in_place(|| self.installer().find(&required(config, state)))?).await
    }

    pub(super) async fn providers_of(&self, plan: &Plan) -> Result<Providers> {
        self.ready(block_in_place(|| self.installer().find_planned(&plan.providers))?).await
    }

    async fn ready(&self, installed: BTreeMap<ProviderSource, Installed>) -> Result<Providers> {
        let plugin = |(source, Installed { executable, hash, .. }): (&ProviderSource, &Installed)| {
            let plugin = Plugin::new(
                source.clone(),
                executable.clone(),
                hash.clone(),
                self.dir.clone(),
                self.install.cache.root().map(Into::into),
            );
            (source.clone(), Arc::new(plugin) as Arc<dyn Factory>)
        };
        let mut factories: BTreeMap<_, _> = installed.iter().map(plugin).collect();
        let other_states = Arc::new(BackendStates { dir: self.dir.clone() });
        factories.insert(ProviderSource::builtin(), Arc::new(Builtin::new(other_states)));
        Ok(Providers { pool: Arc::new(Pool::new(factories).await?), installed })
    }

    fn installer(&self) -> Installer {
        Installer {
            dir: self.dir.clone(),
            data_dir: self.data_dir.clone(),
            plugin_dirs: self.plugin_dirs.clone(),
            settings: self.install.clone(),
        }
    }
}

/// The providers of `config`, and those that only `state` needs.
pub(super) fn required(config: &Config, state: &State) -> BTreeMap<ProviderSource, Constraints> {
    let mut required = config.provider_requirements();
    for (address, object) in &state.objects {
        let source = &object.provider.source;
        if address.instance.resource.mode == Mode::Managed && !source.is_builtin() && !required.contains_key(source) {
            // As in OpenTofu, a state that Terraform wrote does not send anyone to its registry.
            let host = if source.is_public() { ProviderSource::PUBLIC_HOSTS[0].into() } else { source.host.clone() };
            required.insert(ProviderSource { host, ..source.clone() }, Constraints::default());
        }
    }
    required
}

fn binary(installed: &Installed) -> ProviderBinary {
    ProviderBinary { version: installed.version.to_string(), hash: installed.hash.clone() }
}

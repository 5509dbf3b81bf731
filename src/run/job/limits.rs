//! The operator's limits on what a module may run.

use super::Job;
use crate::address::ProviderSource;
use crate::config::Config;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::run::Run;

const WHO: &str = "The operator's administrator sets this limit";

impl Job {
    /// Call it before any provider is installed.
    pub(super) fn check_limits<'a>(
        &self,
        run: &Run,
        config: &Config,
        providers: impl IntoIterator<Item = &'a ProviderSource>,
    ) -> Result<()> {
        let (limits, mut problems) = (&self.ticket.limits, Diagnostics::new());
        if !limits.providers.is_empty() {
            let hint = format!("{WHO}, with --allow-provider. It allows {}.", limits.providers.join(", "));
            let is_allowed = |source: &&ProviderSource| limits.providers.iter().any(|pattern| source.matches(pattern));
            for source in providers.into_iter().filter(|source| !source.is_builtin() && !is_allowed(source)) {
                problems.push(Diagnostic::error(format!("The provider {} is not allowed", source.short())).hint(&hint));
            }
            // Any program could be there, under an allowed name.
            if run.dir.join("terraform.d/plugins").exists() {
                problems
                    .push(Diagnostic::error("The source may not bring providers in terraform.d/plugins").hint(hint));
            }
        }
        let of_modules = config.modules.iter().filter(|_| limits.forbid_provisioners).flat_map(|node| {
            let of_removed = node.module.removed.iter().flat_map(|removed| &removed.provisioners);
            node.module.resources.values().flat_map(|resource| &resource.provisioners).chain(of_removed)
        });
        // One is enough, and a module may be called thousands of times.
        problems.extend(of_modules.take(1).map(|provisioner| {
            let error = Diagnostic::error("Provisioners are not allowed").at(&provisioner.span);
            error.hint(format!("{WHO}, with --forbid-provisioners."))
        }));
        problems.or(())
    }
}

//! The name by which a plan is approved.

use hmac::{Hmac, KeyInit, Mac};
use serde::Serialize;
use sha2::Sha256;

use super::{Change, Options, Plan, saved};
use crate::diagnostic::{Diagnostic, Result};

impl Plan {
    /// Equal for two plans that do the same thing from the same inputs, whenever they were made.
    ///
    /// It is keyed, so that nobody can test a guess at a secret against it. `context` is whatever else the
    /// caller binds an approval to.
    pub fn digest(&self, key: &[u8], context: &[u8]) -> Result<String> {
        // An approval outlasts an upgrade, so these keep the shape that they had in version 1 of the saved form.
        let Options { mode, refresh, targets, excludes, replace, generate_config, .. } = &self.options;
        let options = (mode, refresh, targets, excludes, replace, generate_config);
        let changes: Vec<_> = self.changes.iter().map(effect).collect();
        let inputs = (options, &self.workspace, &self.base, &self.variables, &self.providers);
        let sources = (&self.configuration, &self.files);
        let effects = (changes, &self.outputs, &self.in_doubt);
        let covered = rmp_serde::to_vec(&(context, inputs, sources, effects)).map_err(saved::cannot_encode)?;
        let mut mac = Hmac::<Sha256>::new_from_slice(key)
            .map_err(|error| Diagnostic::error("Cannot use the key of the plan's digest").detail(error))?;
        mac.update(&covered);
        if self.needs_version_2() {
            let protected = (&self.blocked, &self.base_protected, self.memory.as_ref().map(|memory| &memory.protected));
            mac.update(
                &rmp_serde::to_vec(&(&self.options, &self.deferred, protected, &self.recalled))
                    .map_err(saved::cannot_encode)?,
            );
        }
        Ok(hex::encode(mac.finalize().into_bytes()))
    }
}

fn effect(change: &Change) -> impl Serialize {
    let Change {
        address,
        previous_address,
        provider,
        provider_key,
        action,
        reason,
        before,
        after,
        replace_paths,
        private,
        importing,
        causes: _,
    } = change;
    (
        address,
        previous_address,
        provider,
        provider_key,
        action,
        reason,
        before,
        after,
        replace_paths,
        private,
        importing,
    )
}

//! The name by which a plan is approved.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

use super::{Plan, saved};
use crate::diagnostic::{Diagnostic, Result};

impl Plan {
    /// Equal for two plans that do the same thing from the same inputs, whenever they were made.
    ///
    /// It is keyed, so that nobody can test a guess at a secret against it. `context` is whatever else the
    /// caller binds an approval to.
    pub fn digest(&self, key: &[u8], context: &[u8]) -> Result<String> {
        let inputs = (&self.options, &self.workspace, &self.base, &self.variables, &self.providers);
        let sources = (&self.configuration, &self.files);
        let effects = (&self.changes, &self.outputs, &self.in_doubt);
        let covered = rmp_serde::to_vec(&(context, inputs, sources, effects)).map_err(saved::cannot_encode)?;
        let mut mac = Hmac::<Sha256>::new_from_slice(key)
            .map_err(|error| Diagnostic::error("Cannot use the key of the plan's digest").detail(error))?;
        mac.update(&covered);
        Ok(hex::encode(mac.finalize().into_bytes()))
    }
}

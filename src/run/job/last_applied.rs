//! The source and variables that a Workspace last applied, from which it is destroyed when it is deleted.
//!
//! By then its source may have moved on, and GitOps may have pruned what it names. Credentials are never kept here.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::Job;
use crate::api::{PlanMode, PlanSpec, ProviderArgument, ProviderInput, RunInputs, VariableInput, VariableSource};
use crate::cluster::Blob;
use crate::config::{self, Snapshot};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::{File, Plan};

const HEADER: &[u8] = b"loam applied 1\n";
/// Under `deletionPolicy: Retain` it is kept only in case that changes, so only if it is this small.
const SMALL_BYTES: usize = 512 << 10;

/// A stored format.
#[derive(Serialize, Deserialize)]
pub struct LastApplied {
    /// With `secret_suffix`, the state that it was applied to.
    terraform_workspace: String,
    secret_suffix: String,
    /// The root module's, among the files.
    pub folder: PathBuf,
    pub configuration: Snapshot,
    pub files: BTreeMap<String, File>,
    var_files: Vec<String>,
    /// Never an ephemeral one.
    variables: Vec<VariableInput>,
    /// Without the arguments from Secrets.
    providers: Vec<ProviderInput>,
}

/// For the destroy of a deleted Workspace: reads what was last applied, and fills the gaps in `inputs` from it.
pub async fn recall(blob: &Blob, spec: &PlanSpec, inputs: &mut RunInputs) -> Result<Option<LastApplied>> {
    let Some(pruned) = inputs.pruned.clone() else { return Ok(None) };
    let stored = if spec.mode == PlanMode::Destroy && spec.preview.is_none() { blob.read().await? } else { None };
    let last = stored.filter(|bytes| !bytes.is_empty()).map(|bytes| LastApplied::from_bytes(&bytes)).transpose()?;
    match last.filter(|last| last.is_of(inputs)) {
        Some(last) => last.complete(inputs).map(|()| Some(last)),
        None if pruned.is_empty() => Ok(None),
        None => Err(Diagnostic::error("This Plan needs what the Workspace names, and some of that is gone")
            .detail(pruned.join("\n"))
            .hint("Bring it back. Only a destroy can do without, and only if the last apply is on record.")
            .into()),
    }
}

impl LastApplied {
    /// The decoder's own message may quote a secret.
    fn from_bytes(bytes: &[u8]) -> Result<Self> {
        let decoded = bytes.strip_prefix(HEADER).and_then(|body| rmp_serde::from_slice(body).ok());
        Ok(decoded.ok_or_else(|| {
            Diagnostic::error("The record of what was last applied cannot be read")
                .hint("If a later release of loam wrote it, upgrade. Otherwise delete the Secret loam-applied-NAME.")
        })?)
    }

    fn is_of(&self, inputs: &RunInputs) -> bool {
        (&self.terraform_workspace, &self.secret_suffix) == (&inputs.terraform_workspace, &inputs.secret_suffix)
    }

    fn complete(&self, inputs: &mut RunInputs) -> Result<()> {
        let declared = config::load_root(&self.configuration).into_result(&mut Diagnostics::new())?.variables;
        inputs.variables = self.under(&inputs.variables);
        inputs.variables.retain(|variable| declared.contains_key(variable.name.as_str()));
        inputs.providers.splice(..0, self.providers.iter().cloned());
        inputs.var_files.clone_from(&self.var_files);
        Ok(())
    }

    /// What is pruned comes back in its own place, so that it still wins over what it did.
    fn under(&self, live: &[VariableInput]) -> Vec<VariableInput> {
        let mut all = self.variables.clone();
        for variable in live {
            let is_meant = |last: &&VariableInput| match &variable.offered_by {
                Some(_) => last.offered_by == variable.offered_by,
                None => last.name == variable.name,
            };
            match variable.source {
                VariableSource::Pruned => all.extend(self.variables.iter().filter(is_meant).cloned()),
                _ => all.push(variable.clone()),
            }
        }
        all
    }
}

impl Job {
    /// What this Plan is made from, if it is the destroy of a deleted Workspace.
    pub(super) fn recalled(&self) -> Option<&LastApplied> {
        self.recalled.as_ref().ok()?.as_ref()
    }

    /// Whether a source of this many bytes would be kept.
    pub(super) fn would_keep(&self, bytes: u64) -> bool {
        self.inputs.destroys_on_deletion || bytes <= SMALL_BYTES as u64
    }

    /// `None` for `files` puts on record that nothing is kept.
    pub(super) async fn keep_applied(
        &self,
        plan: &Plan,
        folder: &Path,
        files: Option<BTreeMap<String, File>>,
    ) -> Result<()> {
        let (inputs, mut bytes) = (&self.inputs, Vec::new());
        if inputs.pruned.is_some() && self.tracker.plan.spec.mode == PlanMode::Destroy {
            return Ok(());
        }
        if let Some(files) = files {
            let mut providers = inputs.providers.clone();
            for provider in &mut providers {
                provider.arguments.retain(|_, argument| !matches!(argument, ProviderArgument::Secret(_)));
            }
            let in_plan = |variable: &&VariableInput| plan.variables.contains_key(variable.name.as_str());
            let last = LastApplied {
                terraform_workspace: inputs.terraform_workspace.clone(),
                secret_suffix: inputs.secret_suffix.clone(),
                folder: folder.into(),
                configuration: plan.configuration.clone(),
                files,
                var_files: inputs.var_files.clone(),
                variables: inputs.variables.iter().filter(in_plan).cloned().collect(),
                providers,
            };
            bytes.extend(HEADER);
            rmp_serde::encode::write_named(&mut bytes, &last)
                .map_err(|error| Diagnostic::error("Cannot encode what is applied").detail(error))?;
        }
        let kept = if self.would_keep(bytes.len() as u64) { &bytes[..] } else { &[] };
        match self.last_applied.write(kept).await {
            // It has gone with its Workspace, which ends no apply. Only an older record would be wrong.
            Err(_) if self.last_applied.read().await.is_ok_and(|older| older.is_none()) => Ok(()),
            written => written,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn variable(name: &str, text: &str, source: VariableSource, offered_by: Option<&str>) -> VariableInput {
        let offered_by = offered_by.map(String::from);
        VariableInput { name: name.into(), text: text.into(), source, sensitive: false, offered_by }
    }

    #[test]
    fn a_record_of_version_1_opens_and_what_is_pruned_keeps_its_rank() {
        use VariableSource::{Named, Offered, Pruned};
        let last = LastApplied::from_bytes(include_bytes!("formats/last-applied-1")).unwrap();
        assert_eq!((last.folder.to_str(), &last.var_files[..]), (Some("env"), &["prod.tfvars".to_owned()][..]));
        assert!(last.files.contains_key("env/prod.tfvars") && last.providers[0].arguments.contains_key("region"));
        assert!(config::load_root(&last.configuration).value.unwrap().variables.contains_key("size"));

        let live = [
            variable("size", "shadowed", Offered, Some("ConfigMap \"defaults\"")),
            variable("token", "shadowed", Offered, Some("ConfigMap \"defaults\"")),
            variable("", "", Pruned, Some("ConfigMap \"sizes\"")),
            variable("token", "", Pruned, None),
            variable("zone", "live", Named, None),
        ];
        let winners: BTreeMap<_, _> = last.under(&live).into_iter().map(|it| (it.name, it.text)).collect();
        let winners: Vec<_> = winners.iter().map(|(name, text)| format!("{name}={text}")).collect();
        assert_eq!(winners, ["size=large", "token=made-up", "zone=live"]);
    }
}

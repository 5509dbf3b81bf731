//! The apply stage. Under the lock: check the saved plan, claim it, and apply exactly that.

use std::collections::BTreeMap;
use std::path::Path;

use tokio::task::block_in_place;

use super::advice::advise;
use super::review::{follow, state_report};
use super::{Attempt, Job, Report, failed};
use crate::api::{Failure, Limits, Phase};
use crate::config::Inputs;
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::File;
use crate::run::Run;
use crate::run::folder::unpack_folder;
use crate::state::Stored;

impl Job {
    #[tracing::instrument(level = "debug", skip_all)]
    pub(super) async fn apply(&self, stored: Stored) -> Attempt<Report> {
        let status = self.tracker.plan.status.clone().unwrap_or_default();
        if status.inputs_digest.as_ref() != Some(&self.inputs.digest) {
            return Ok(Report::new(Phase::Superseded, "The Workspace, or something that it refers to, has changed."));
        }
        let (mut plan, context) = self.reviewed_plan(&status).await.map_err(failed(Failure::Error))?;
        let folder = context.as_ref().map_or(Path::new(&self.inputs.path), |context| &context.folder);
        let files = std::mem::take(&mut plan.files);
        let (mut run, inputs) = self.unpack(&files, folder).map_err(failed(Failure::Error))?;
        let files = self.would_keep(files.values().map(File::size).sum()).then_some(files);
        if let Err(stale) = run.check_applicable(&plan, &stored) {
            return Ok(Report::new(Phase::Superseded, stale.to_string()));
        }
        // They may have been tightened since it was planned.
        if self.ticket.limits != Limits::default() {
            let config = Run::configuration_of(&plan).map_err(failed(Failure::Error))?;
            self.check_limits(&run, &config, plan.providers.keys()).map_err(failed(Failure::Invalid))?;
        }
        let install = self.unless_stopped(run.install_planned(&plan));
        install.await.map_err(|problems| failed(Failure::Error)(advise(problems)))?;
        let digest = status.digest.unwrap_or_default();
        if self.stop.cause().is_some() || !self.tracker.claim(&digest).await.map_err(failed(Failure::Interrupted))? {
            return Err(failed(Failure::Interrupted)(Diagnostic::error("Nothing was applied")));
        }
        // First, since an older provider may not read what even half an apply leaves.
        if let Some(context) = &context {
            context.versions.keep(&*self.store).await.map_err(failed(Failure::Error))?;
        }
        // Likewise, since what half an apply leaves must be destroyed too.
        self.keep_applied(&plan, folder, files).await.map_err(failed(Failure::Error))?;

        let progress = follow(self, &mut run, &plan);
        let outcome = run.apply_to(stored, &plan, &inputs, &self.store).await;
        let state = outcome.value.as_ref().map(|state| state_report(self, state, &plan));
        let mut warnings = Diagnostics::new();
        let report = match outcome.into_result(&mut warnings) {
            Ok(_) => {
                let applied = format!("Applied: {}.", status.summary.unwrap_or_default());
                let lines: Vec<_> = [applied].into_iter().chain(self.outlook(&plan)).collect();
                Report::new(Phase::Applied, lines.join("\n"))
            }
            Err(errors) => self.report_of(failed(Failure::Error)(errors)),
        };
        Ok(report.warn(&warnings).with(move |status| {
            status.state = state.clone();
            progress.write(status);
        }))
    }

    /// The live inputs serve only what no plan holds: ephemeral variables, and `spec.providers`.
    fn unpack(&self, files: &BTreeMap<String, File>, folder: &Path) -> Result<(Run, Inputs)> {
        self.fresh_folder()?;
        block_in_place(|| unpack_folder(files, &self.source_dir()))?;
        let run = self.run_in(folder)?;
        let inputs = self.module_inputs(&run.dir)?;
        Ok((run, inputs))
    }
}

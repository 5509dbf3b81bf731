//! The plan stage: plan, save, and publish what a reviewer reads.

use std::str::FromStr;
use std::sync::Arc;

use tokio::task::block_in_place;

use super::advice::advise;
use super::luggage::Luggage;
use super::review::{Review, state_report};
use super::saved::Context;
use super::source::Source;
use super::versions::Versions;
use super::{Attempt, Failed, Job, Report, by_origin, failed};
use crate::address::Mode;
use crate::api::{self, Failure, Phase, PlanSpec, Purpose};
use crate::config::{self, Config, Inputs};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::install::InitOptions;
use crate::install::packages::InstallOptions;
use crate::plan::{Options, PlanMode, Protection};
use crate::run::folder::Listing;
use crate::run::{Run, providers};
use crate::state::{InDoubt, Mutation, Stored};

/// More than these are only in the diff.
const MAX_DOUBTS_IN_MESSAGE: usize = 10;

/// A root module with all that it calls in place.
struct Installed {
    run: Run,
    inputs: Inputs,
    config: Arc<Config>,
    context: Context,
    revision: Option<String>,
}

impl Job {
    pub(super) async fn plan(&self, stored: &Stored) -> Attempt<Report> {
        self.fresh_folder().map_err(failed(Failure::Error))?;
        let kept = Versions::kept(stored).map_err(failed(Failure::StateDamaged))?;
        let pins = if self.tracker.plan.spec.upgrade { Versions::default() } else { kept.clone() };
        let source = self.unless_stopped(self.fetch(&pins.modules)).await.map_err(advise).map_err(by_origin)?;
        let (revision, mut warnings) = (source.revision.clone(), Diagnostics::new());
        let report = async {
            let installed = self.unless_stopped(self.install(source, pins, stored, &mut warnings)).await;
            let installed = installed.map_err(advise).map_err(by_origin)?;
            self.plan_installed(installed, stored, &kept, warnings).await
        };
        let report = report.await.unwrap_or_else(|failed| self.report_of(failed));
        Ok(report.with(move |status| status.revision = revision.clone()))
    }

    #[tracing::instrument(level = "debug", skip_all)]
    async fn install(
        &self,
        source: Source,
        pins: Versions,
        stored: &Stored,
        warnings: &mut Diagnostics,
    ) -> Result<Installed> {
        let recalled = self.recalled();
        let folder = recalled.map_or_else(|| self.root_folder(&source.subdir), |last| Ok(last.folder.clone()))?;
        let run = self.run_in(&folder)?;
        let inputs = self.module_inputs(&run.dir)?;
        let for_providers = InitOptions { preferred: pins.preferred_providers(), ..InitOptions::default() };
        // The lock file may name one that is not allowed.
        let head_start = self.ticket.limits.providers.is_empty().then(|| run.head_start(&for_providers));
        let report = Arc::new(|line: &str| tracing::info!("installed the module {}", line.trim_start_matches("- ")));
        let for_modules = InstallOptions { pins: pins.modules, report, ..InstallOptions::default() };
        let loaded = match recalled {
            Some(last) => {
                config::load(&last.configuration, &inputs, &run.workspace).map(|it| (it.into(), for_modules.pins))
            }
            None => run.install_modules(&inputs, for_modules).await,
        };
        let (config, mut modules) = loaded.into_result(warnings)?;
        modules.extend(source.pins);
        self.check_backend(config.root().backend.as_ref(), &stored.state)?;
        self.check_limits(&run, &config, providers::required(&config, &stored.state).keys())?;
        let providers =
            run.install_providers(&config, &stored.state, &for_providers, head_start.unwrap_or_default()).await;
        let providers =
            providers.into_result(warnings)?.into_iter().map(|(source, it)| (source, it.version.to_string())).collect();
        let context = Context { folder, versions: Versions { providers, modules } };
        Ok(Installed { run, inputs, config, context, revision: source.revision })
    }

    #[tracing::instrument(level = "debug", name = "plan", skip_all)]
    async fn plan_installed(
        &self,
        Installed { run, inputs, config, context, revision }: Installed,
        stored: &Stored,
        kept: &Versions,
        mut warnings: Diagnostics,
    ) -> Attempt<Report> {
        let options = options(&self.tracker.plan.spec).map_err(failed(Failure::Invalid))?;
        let list = || block_in_place(|| Listing::of(&self.source_dir())).map_err(failed(Failure::Error));
        let before = list()?;
        let mut plan = match run.plan(&config, &inputs, stored, &options).await.into_result(&mut warnings) {
            Ok(plan) => plan,
            Err(diagnostics) => {
                return Err(Failed { failure: blame(&run, &config, &inputs, &diagnostics).await, diagnostics });
            }
        };
        self.lift_recalled_protection(&mut plan);
        let (holds, refusal) = self.holds(&plan, revision.as_deref());
        let purpose = self.tracker.plan.purpose();
        let is_routine = purpose == Some(Purpose::DriftCheck) && self.causes(&plan, &run.dir).are_routine();
        // A newer provider may write what the older cannot read, so even an upgrade alone is a change.
        let upgrades = self.tracker.plan.spec.upgrade && context.versions != *kept;
        let needs_approval = (plan.has_changes() && !is_routine) || upgrades;

        let phase = match needs_approval {
            _ if refusal.is_some() => Phase::Failed,
            _ if self.tracker.plan.is_preview() => Phase::Previewed,
            true => Phase::AwaitingApproval,
            false => Phase::NoChanges,
        };

        let mut state = stored.state.clone();
        let mut digests = None;
        plan.files_read.extend(self.inputs.var_files.iter().cloned());
        if phase == Phase::AwaitingApproval {
            let after = list()?;
            let luggage = block_in_place(|| Luggage::choose(&before, &after, &run.dir, &config, &plan));
            let luggage = luggage.map_err(failed(Failure::Invalid))?;
            warnings.extend(luggage.warning());
            digests = Some(self.save(&mut plan, &after, &luggage, &context).await.map_err(failed(Failure::Error))?);
        } else if phase == Phase::NoChanges && purpose != Some(Purpose::DriftCheck) {
            // A check writes nothing: a new serial would make every open one-off stale.
            context.versions.keep(&*self.store).await.map_err(failed(Failure::Error))?;
            if purpose.is_some() {
                let after = list()?;
                let pack = || {
                    Luggage::choose(&before, &after, &run.dir, &config, &plan)?.pack(&after, |it| self.would_keep(it))
                };
                // A source that no saved plan could hold fails no Plan that needs none.
                let files = block_in_place(pack).unwrap_or_default();
                self.keep_applied(&plan, &context.folder, files).await.map_err(failed(Failure::Error))?;
                // This changes no object, but the state must keep up: a later destroy is ordered by its dependencies.
                let applied = run.apply(&plan, &inputs, &self.store).await;
                state = applied.into_result(&mut warnings).map_err(failed(Failure::Error))?;
            }
        }
        let review = Review::of(self, &run, &config, &plan).await.map_err(failed(Failure::Error))?;
        let summary = if needs_approval { format!("{}.", review.summary) } else { "No changes.".into() };
        let doubts = plan.in_doubt.iter().take(MAX_DOUBTS_IN_MESSAGE).map(what_to_check);
        let lines = [summary].into_iter().chain(self.outlook(&plan)).chain(doubts);
        let lines: Vec<_> = lines.chain(context.versions.moves_from(kept)).collect();
        let mut report = refusal.map_or_else(|| Report::new(phase, lines.join("\n")), |why| self.report_of(why));
        if phase == Phase::Failed {
            report.message = plan.redactor().scrub(&report.message);
        }
        let state = (!self.tracker.plan.is_preview()).then(|| state_report(self, &state, &plan));
        let from_present_source = purpose == Some(Purpose::Deletion) && matches!(self.recalled, Ok(None));
        warnings.extend(review.warning());
        Ok(report.warn(&warnings).with(move |status| {
            status.from_present_source = from_present_source;
            review.write(status);
            holds.write(status);
            (status.digest, status.saved_digest) = digests.clone().map(|it| (it.plan, it.saved)).unzip();
            status.state = state.clone();
        }))
    }
}

fn what_to_check(InDoubt { address, action }: &InDoubt) -> String {
    let advice = match action {
        Mutation::Create => {
            "created. If the object exists and the state lacks it, delete it or add an import block for it"
        }
        Mutation::Update => "updated. Check that the object is sound",
        Mutation::Delete => "destroyed. Check that nothing of it is left half removed",
    };
    format!("In doubt: {address} was being {advice}.")
}

/// Whether the errors are the module's own, or came from outside and so may pass by themselves.
async fn blame(run: &Run, config: &Arc<Config>, inputs: &Inputs, problems: &Diagnostics) -> Failure {
    let mut resources = config.modules.iter().flat_map(|node| node.module.resources.keys());
    let reads_nothing = resources.all(|resource| resource.mode == Mode::Managed);
    let in_expressions = problems.errors().all(|error| error.span.is_some() && !error.external);
    let in_module = (reads_nothing && in_expressions)
        || problems.errors().any(|error| rejects_a_variable(config, error))
        || config.is_empty()
        || inputs.resolve(config.root()).diagnostics.has_errors()
        || (!run.cancel.is_cancelled() && run.validate(config).await.errors().any(|error| error.span.is_some()));
    if in_module { Failure::Invalid } else { Failure::Error }
}

/// Whether a root variable has the wrong type, or fails its validation.
fn rejects_a_variable(config: &Config, error: &Diagnostic) -> bool {
    config.root().variables.values().any(|variable| {
        let conditions = variable.validations.iter().map(|validation| &validation.condition.span);
        conditions.chain([&variable.span]).any(|span| error.span.as_ref() == Some(span))
    })
}

fn options(spec: &PlanSpec) -> Result<Options> {
    Ok(Options {
        mode: match spec.mode {
            api::PlanMode::Normal => PlanMode::Normal,
            api::PlanMode::Destroy => PlanMode::Destroy,
            api::PlanMode::RefreshOnly => PlanMode::RefreshOnly,
        },
        refresh: spec.refresh,
        targets: addresses("spec.targets", &spec.targets)?,
        excludes: addresses("spec.excludes", &spec.excludes)?,
        replace: addresses("spec.replace", &spec.replace)?,
        unprotect: addresses("spec.unprotect", &spec.unprotect)?,
        protection: Protection::Lasting,
        allow_deferral: true,
        recall_providers: true,
        generate_config: false,
    })
}

fn addresses<T: FromStr<Err = Diagnostics>>(field: &str, texts: &[String]) -> Result<Vec<T>> {
    texts
        .iter()
        .map(|text| text.parse())
        .collect::<Result<_>>()
        .map_err(|errors| errors.map(|error| error.about(field)))
}

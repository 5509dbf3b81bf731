//! Applying a saved plan, and committing what comes of it.

use std::sync::Arc;

use super::files::write_secret;
use super::{Providers, Run};
use crate::address::InstanceAddress;
use crate::config::{Config, Inputs};
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result};
use crate::engine::Engine;
use crate::plan::{Action, Memory, Plan, StateVersion};
use crate::state::{InDoubt, Journal, Record, State, Store, Stored};
use crate::value::Fields;

const RESCUE_FILE: &str = "errored.tfstate";

impl Run {
    /// Applies exactly `plan`, or refuses it untouched. `inputs` give its ephemeral variables.
    ///
    /// Once the first change may have started, the outcome holds the saved state beside any errors.
    /// Do not drop the future: use `cancel`.
    pub async fn apply(&self, plan: &Plan, inputs: &Inputs, store: &Arc<dyn Store>) -> Outcome<State> {
        match store.read().await {
            Ok(stored) => self.apply_to(stored, plan, inputs, store).await,
            Err(problems) => Outcome::failed(problems),
        }
    }

    /// As `apply`, where `stored` is what `store` has just read under its lock.
    pub(super) async fn apply_to(
        &self,
        stored: Stored,
        plan: &Plan,
        inputs: &Inputs,
        store: &Arc<dyn Store>,
    ) -> Outcome<State> {
        let mut found = Diagnostics::new();
        let applied = async {
            self.check_applicable(plan, &stored)?;
            let config = Arc::new(Self::configuration_of(plan)?.with_providers(inputs));
            let inputs = variables(plan, &config, inputs)?;
            let providers = self.providers_of(plan).await?;
            let applied = async {
                // Planning has shown the configuration's warnings.
                let engine = self.engine(&config, &providers, &plan.prior_state).into_result(&mut Diagnostics::new())?;
                self.carry_out(&engine, plan, inputs, stored, store, &mut found).await
            };
            let applied = applied.await;
            providers.pool.close().await;
            applied
        };
        Outcome::new(applied.await, found)
    }

    pub async fn import(
        &self,
        config: &Arc<Config>,
        inputs: &Inputs,
        store: &Arc<dyn Store>,
        address: &InstanceAddress,
        id: &str,
    ) -> Diagnostics {
        let mut warnings = Diagnostics::new();
        let imported = async {
            let inputs = inputs.resolve(config.root()).into_result(&mut warnings)?;
            let stored = store.read().await?;
            let import = async |engine: &Engine, _: &Providers| engine.import(inputs, &stored, address, id).await;
            let state = self.with_engine(config, &stored.state, import).await.into_result(&mut warnings)?;
            save(&**store, &stored, state, &stored.in_doubt).await
        };
        Outcome::new(imported.await, warnings).diagnostics
    }

    async fn carry_out(
        &self,
        engine: &Engine,
        plan: &Plan,
        inputs: Fields,
        mut stored: Stored,
        store: &Arc<dyn Store>,
        found: &mut Diagnostics,
    ) -> Result<State> {
        let earlier = Memory::read(&stored.notes)?;
        if let Some(memory) = &plan.memory {
            store.write_notes(&memory.on_the_way_from(earlier.clone()).to_notes()?).await?;
        }
        if plan.changes.iter().any(|change| !matches!(change.action, Action::NoOp | Action::Read | Action::Open)) {
            // The journal speaks of objects at their new addresses, so it must extend the moved and refreshed state.
            stored.state = save(&**store, &stored, plan.prior_state.clone(), &stored.in_doubt).await?;
            store
                .journal(&[Record::Begin { lineage: stored.state.lineage.clone(), serial: stored.state.serial }])
                .await?;
            stored.pending_journal = true;
        }
        let Outcome { value, diagnostics } = engine.apply(plan, inputs, Journal::new(store.clone())).await;
        found.extend(diagnostics);
        let result = value.ok_or_else(|| Diagnostic::error("The apply did not run"))?;
        // The doubts of earlier runs end here: the plan listed them, and was approved.
        let state = successor(&stored.state, result.state);
        let saved = save(&**store, &stored, state.clone(), &result.in_doubt).await;
        let state = saved.map_err(|problems| self.rescue(&state, problems))?;
        if plan.memory.is_some() {
            let mut memory = Memory::read(&result.notes)?;
            // What a failed apply left undone is still explained by what has changed since the last whole one.
            if found.has_errors() {
                memory.sources = earlier.sources;
            }
            found.keep(store.write_notes(&memory.to_notes()?).await);
        }
        Ok(state)
    }

    pub(super) fn check_applicable(&self, plan: &Plan, stored: &Stored) -> Result<()> {
        let refuse = |summary: &str, hint: &str| Err(Diagnostic::error(summary).hint(hint).into());
        if plan.base != StateVersion::from(&stored.state) {
            return refuse("Saved plan is stale", "The state has changed since the plan was made. Plan again.");
        }
        if stored.in_doubt != plan.in_doubt {
            let hint = "A run has died with changes in flight since the plan was made. Plan again.";
            return refuse("Saved plan is stale", hint);
        }
        if let Some(protected) = &plan.base_protected
            && *protected != Memory::read(&stored.notes)?.protected
        {
            return refuse("Saved plan is stale", "What is protected has changed since the plan was made. Plan again.");
        }
        plan.check_unblocked()?;
        if plan.workspace != self.workspace {
            return refuse("This plan is for another workspace", "Select that workspace.");
        }
        if plan.changes.iter().filter_map(|change| change.importing.as_ref()).any(|import| import.generate_config) {
            let hint = "Review the generated configuration, and plan again.";
            return refuse("This plan imports resources that had no block", hint);
        }
        Ok(())
    }

    /// Keeps a state that could not be committed, in case the journal is short of it too.
    fn rescue(&self, state: &State, mut problems: Diagnostics) -> Diagnostics {
        let problem = Diagnostic::error("The state could not be saved");
        let Some(path) = self.rescue_dir.as_ref().map(|dir| dir.join(RESCUE_FILE)) else {
            problems.push(problem.detail("The next run reads the journal."));
            return problems;
        };
        problems.push(match write_secret(&path, &state.to_json()) {
            Ok(()) => problem
                .detail(format!("The next run reads the journal. The whole state is also in {}.", path.display())),
            Err(error) => {
                problem.detail(format!("The next run reads the journal. Writing {RESCUE_FILE} failed too: {error}."))
            }
        });
        problems
    }
}

/// `next` as the version that follows `last`: the serial rises only if something differs.
fn successor(last: &State, next: State) -> State {
    let same_version = State { lineage: last.lineage.clone(), serial: last.serial, ..next };
    if last.lineage.is_empty() {
        let lineage =
            Some(next.lineage).filter(|given| !given.is_empty()).unwrap_or_else(|| uuid::Uuid::new_v4().to_string());
        State { lineage, serial: last.serial + 1, ..same_version }
    } else if same_version == *last {
        same_version
    } else {
        State { serial: last.serial.saturating_add(1), ..same_version }
    }
}

/// Commits `next`, unless the store holds just that already.
async fn save(store: &dyn Store, stored: &Stored, next: State, in_doubt: &[InDoubt]) -> Result<State> {
    let next = successor(&stored.state, next);
    if stored.pending_journal || next.serial != stored.state.serial || in_doubt != stored.in_doubt {
        store.commit(&next, in_doubt).await?;
    }
    Ok(next)
}

/// The plan's own variables, and the ephemeral ones, which no plan holds.
fn variables(plan: &Plan, config: &Config, inputs: &Inputs) -> Result<Fields> {
    let mut values = plan.variables.clone();
    for variable in config.root().variables.values().filter(|variable| variable.ephemeral) {
        match inputs.given(variable) {
            Some(value) => drop(values.insert(variable.name.clone(), value?)),
            None if variable.default.is_some() => {}
            None => {
                return Err(Diagnostic::error(format!("No value for the ephemeral variable \"{}\"", variable.name))
                    .hint("A plan does not hold ephemeral values. Give it again for the apply.")
                    .at(&variable.span)
                    .into());
            }
        }
    }
    Ok(values)
}

#[cfg(test)]
mod tests {
    use std::fs::{self, Permissions};
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn a_rescued_state_is_private_also_over_an_earlier_file() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join(RESCUE_FILE);
        fs::write(&path, "").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o644)).unwrap();
        Run::new(dir.path().into()).rescue(&State::default(), Diagnostics::new());
        assert_eq!(fs::read(&path).unwrap(), State::default().to_json());
        assert_eq!(path.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

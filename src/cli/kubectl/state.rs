//! `state` and `unlock`, on the state of a Workspace.

use std::sync::Arc;
use std::time::Duration;

use kube::ResourceExt;
use tokio_util::sync::CancellationToken;

use super::args::{Edit, Named, StateCommand, Unlock};
use super::cluster::Cluster;
use super::text;
use crate::address::{InstanceAddress, Mode};
use crate::api::{Reason, names};
use crate::cli::session::parse_all;
use crate::cli::state::edit;
use crate::cli::terminal::{eprint, print, println};
use crate::cli::{interrupt, prompt};
use crate::cluster::{KubernetesStore, StateName};
use crate::diagnostic::{Diagnostic, Path, PathStep, Result};
use crate::plan::Schemas;
use crate::render::{Style, object_text};
use crate::state::{LockError, LockInfo, State, Store};

pub async fn run(cluster: &Cluster, command: &StateCommand) -> Result<()> {
    let report = match command {
        StateCommand::List { of, addresses } => {
            let stored = open(cluster, of).await?.read().await?;
            eprint(edit::doubts(&stored).map(text::plain_diagnostic).report(false));
            edit::list(&stored.state, &parse_all(addresses)?, None)?
        }
        StateCommand::Show { of, address } => show(open(cluster, of).await?.read().await?.state, &address.parse()?)?,
        // A file pushed with CRLF keeps it between tokens, where a spelled-out return would not be JSON.
        StateCommand::Pull(of) => edit::pull(&open(cluster, of).await?.read().await?.state).replace('\r', ""),
        StateCommand::History(of) => edit::history(&open(cluster, of).await?).await?,
        StateCommand::Push { edit, file, force } => {
            let pushed = edit::read_file(file)?;
            locked(cluster, edit, async |store| edit::push(store, pushed, *force).await).await?
        }
        StateCommand::Move { edit, source, destination, dry_run } => {
            let (from, to) = (source.parse()?, destination.parse()?);
            locked(cluster, edit, async |store| edit::rename(store, &from, &to, *dry_run).await).await?
        }
        StateCommand::Remove { edit, addresses, dry_run } => {
            let targets = parse_all(addresses)?;
            locked(cluster, edit, async |store| edit::remove(store, &targets, *dry_run).await).await?
        }
        StateCommand::Restore { edit, serial, lineage, force } => {
            locked(cluster, edit, async |store| edit::restore(store, *serial, lineage.as_deref(), *force).await).await?
        }
    };
    print(text::plain(&report));
    Ok(())
}

async fn open(cluster: &Cluster, of: &Named) -> Result<KubernetesStore> {
    let workspace = cluster.workspace(&of.name).await?;
    let ready = workspace.status.as_ref().and_then(|status| status.ready());
    if let Some(conflict) = ready.filter(|ready| Reason::StateConflict.is_of(ready)) {
        let error = Diagnostic::error(format!("The state is not Workspace {}'s own", workspace.name_any()));
        return Err(error.detail(&conflict.message).into());
    }
    let name = StateName::new(&workspace.spec.terraform_workspace, &workspace.secret_suffix())?;
    let labels = [(names::WORKSPACE_LABEL.into(), workspace.name_any())];
    Ok(KubernetesStore::new(cluster.client.clone(), &cluster.namespace, name).with_labels(labels.into()))
}

/// No provider runs here, so only what the state itself marks can be hidden.
fn show(mut state: State, address: &InstanceAddress) -> Result<String> {
    edit::require_instance(&state, address)?;
    if address.resource.mode == Mode::Data {
        let error = Diagnostic::error(format!("Cannot show {address} safely"))
            .detail("A state does not record which attributes of a data source are sensitive.");
        return Err(error.hint("`kubectl loam state pull` prints everything, secrets included.").into());
    }
    for object in state.objects.values_mut() {
        let wrapped: Vec<_> = object.sensitive_paths.iter().flat_map(through_a_wrapper).collect();
        Arc::make_mut(object).sensitive_paths.extend(wrapped);
    }
    object_text(&state, address, &Schemas::default(), Style { color: false })
}

/// An attribute of any type is stored as `{type, value}`, and a path into it skips `value`. Only a schema says where.
fn through_a_wrapper(Path(steps): &Path) -> impl Iterator<Item = Path> {
    (1..steps.len()).map(|at| Path([&steps[..at], &[PathStep::Attribute("value".into())], &steps[at..]].concat()))
}

async fn locked(
    cluster: &Cluster,
    edit: &Edit,
    work: impl AsyncFnOnce(&dyn Store) -> Result<String>,
) -> Result<String> {
    let (store, cancel) = (open(cluster, &edit.of).await?, CancellationToken::new());
    interrupt::cancel_on_signal(cancel.clone())?;
    let timeout = Duration::try_from(edit.lock_timeout).unwrap_or_default();
    crate::run::lock(&store, "state", timeout, &cancel).await.map_err(|error| match error {
        LockError::Held(holder) => Diagnostic::error("The state is locked")
            .detail(format!("It is held by {holder}."))
            .hint("Pass --lock-timeout to wait. If its holder has died, run `kubectl loam unlock`.")
            .into(),
        LockError::Failed(errors) => errors,
    })?;
    // The advice is worded for `loam`, whose options take one dash.
    let respell = |error: Diagnostic| Diagnostic { hint: error.hint.map(|hint| hint.replace(" -", " --")), ..error };
    let report = work(&store).await.map_err(|errors| errors.map(respell));
    let unlocked = store.unlock().await;
    report.and_then(|report| unlocked.map(|()| report))
}

pub async fn unlock(cluster: &Cluster, args: &Unlock) -> Result<()> {
    let store = open(cluster, &args.of).await?;
    let Some(holder) = store.holder().await? else {
        println("The state is not locked.");
        return Ok(());
    };
    println(text::line(&format!("The lock is held by {}. {}", holder.info, holder.info.info)).trim_end());
    if holder.is_loam {
        println("Watching for its heartbeat, for up to 30 seconds.");
        if let Err(error) = store.lock(&LockInfo::new("unlock")).await {
            let LockError::Held(_) = error else { return Err(error.into()) };
            let alive = Diagnostic::error("The lock's holder is alive, so the lock stays");
            return Err(alive.hint("Wait for it, or stop its Plan with `kubectl loam cancel`.").into());
        }
        store.unlock().await?;
    } else {
        let question = "It is another tool's, which has no heartbeat. If that is still running, two runs could change \
                        the same objects.\nRelease the lock?";
        if !args.yes && !prompt::confirm(question, &CancellationToken::new()).await? {
            return Err(Diagnostic::error("The lock stays").hint("Answer yes, or pass --yes.").into());
        }
        store.force_unlock(&holder.info.id).await?;
    }
    println("The state is unlocked.");
    Ok(())
}

//! `state`, `import` and `force-unlock`.

pub mod edit;
mod moves;

use super::args::{ForceUnlock, Import, Location, Locking, StateCommand};
use super::session::{Session, parse_all};
use super::terminal::{print, println};
use super::{Exit, interrupt, prompt};
use crate::address::InstanceAddress;
use crate::diagnostic::Result;
use crate::render;
use crate::state::Store;

pub async fn run(session: Session<'_>, command: &StateCommand) -> Result<Exit> {
    let backend = &Location::default();
    print(match command {
        StateCommand::List(args) => {
            let stored = session.read_state(&args.reading.location).await?;
            edit::doubts(stored).into_iter().for_each(|doubt| session.terminal.warn(doubt));
            edit::list(&stored.state, &parse_all(&args.addresses)?, args.id.as_deref())?
        }
        StateCommand::Show(args) => {
            let address: InstanceAddress = args.address.parse()?;
            let state = &session.read_state(&args.reading.location).await?.state;
            edit::require_instance(state, &address)?;
            let schemas = session.run.schemas(session.load()?, state).await?;
            render::object_text(state, &address, &schemas, session.terminal.style)?
        }
        StateCommand::Move(args) => {
            let (from, to) = (args.source.parse()?, args.destination.parse()?);
            let rename = async |store: &dyn Store| edit::rename(store, &from, &to, args.dry_run).await;
            locked(&session, &args.editing.location, &args.editing.locking, rename).await?
        }
        StateCommand::Remove(args) => {
            let targets = parse_all(&args.addresses)?;
            let remove = async |store: &dyn Store| edit::remove(store, &targets, args.dry_run).await;
            locked(&session, &args.editing.location, &args.editing.locking, remove).await?
        }
        StateCommand::Pull(_) => edit::pull(&session.read_state(backend).await?.state),
        StateCommand::Push(args) => {
            let pushed = edit::read_file(&args.file)?;
            locked(&session, backend, &args.locking, async |store| edit::push(store, pushed, args.force).await).await?
        }
        StateCommand::History(args) => edit::history(&*session.store_alone(&args.location).await?).await?,
        StateCommand::Restore(args) => {
            let restore =
                async |store: &dyn Store| edit::restore(store, args.serial, args.lineage.as_deref(), args.force).await;
            locked(&session, &args.editing.location, &args.editing.locking, restore).await?
        }
    });
    Ok(Exit::Success)
}

async fn locked(
    session: &Session<'_>,
    location: &Location,
    locking: &Locking,
    work: impl AsyncFnOnce(&dyn Store) -> Result<String>,
) -> Result<String> {
    let store = session.store_alone(location).await?;
    interrupt::cancel_on_signal(session.run.cancel.clone())?;
    session.locked(&store, locking, "state", work(&*store)).await
}

pub async fn import(mut session: Session<'_>, args: &Import) -> Result<Exit> {
    let address: InstanceAddress = args.address.parse()?;
    let (config, store) = session.prepare(&args.working).await?;
    let work = async {
        session.terminal.accept(session.run.import(config, &session.inputs, &store, &address, &args.id).await.into())
    };
    session.locked(&store, &args.working.locking, "import", work).await?;
    println(format_args!("\n{} {address} is now in the state.", session.terminal.style.success("Import successful!")));
    Ok(Exit::Success)
}

pub async fn force_unlock(session: Session<'_>, args: &ForceUnlock) -> Result<Exit> {
    let store = session.store_alone(&Location::default()).await?;
    let style = session.terminal.style;
    let question =
        style.bold("Release the lock? If its holder is still running, two runs could change the same objects.");
    if !args.force && !prompt::confirm(question, &session.run.cancel).await? {
        println("force-unlock cancelled.");
        return Ok(Exit::Failure);
    }
    store.force_unlock(&args.id).await?;
    println(style.success("The state has been unlocked."));
    Ok(Exit::Success)
}

//! `state`, `import` and `force-unlock`.

use std::collections::BTreeSet;
use std::io::Read;

use super::args::{ForceUnlock, Import, Location, Locking, StateCommand};
use super::args::{StateList, StateMove, StatePush, StateRemove, StateShow};
use super::session::{Session, parse_all, read_file};
use super::terminal::{print, println};
use super::{Exit, interrupt, prompt, state_move};
use crate::address::{InstanceAddress, Target};
use crate::diagnostic::{Diagnostic, Result};
use crate::render;
use crate::state::{Attributes, Object, State, Stored};

pub async fn run(session: Session<'_>, command: &StateCommand) -> Result<Exit> {
    match command {
        StateCommand::List(args) => list(&session, args).await,
        StateCommand::Show(args) => show(&session, args).await,
        StateCommand::Move(args) => rename(&session, args).await,
        StateCommand::Remove(args) => remove(&session, args).await,
        StateCommand::Pull(_) => pull(&session).await,
        StateCommand::Push(args) => push(&session, args).await,
    }?;
    Ok(Exit::Success)
}

async fn list(session: &Session<'_>, args: &StateList) -> Result<()> {
    let Stored { state, in_doubt, .. } = session.read_state(&args.location).await?;
    require(state)?;
    let chosen = select(state, &parse_all(&args.addresses)?)?;
    let has_id = |address: &&InstanceAddress| {
        args.id.is_none() || state.objects.get(&address.current()).and_then(|object| id_of(object)) == args.id
    };
    print(chosen.iter().filter(has_id).map(|address| format!("{address}\n")).collect::<String>());
    for doubt in in_doubt {
        let warning = Diagnostic::warning(format!("{} is in doubt", doubt.address));
        session.terminal.warn(warning.detail("A run stopped while it was changing this object."));
    }
    Ok(())
}

fn id_of(object: &Object) -> Option<String> {
    #[derive(serde::Deserialize)]
    struct Identified {
        id: String,
    }
    match &object.attributes {
        Attributes::Json(json) => serde_json::from_str(json.get()).ok().map(|Identified { id }| id),
        Attributes::Flat(flat) => flat.get("id").cloned(),
    }
}

async fn show(session: &Session<'_>, args: &StateShow) -> Result<()> {
    let address: InstanceAddress = args.address.parse()?;
    let state = &session.read_state(&args.location).await?.state;
    require(state)?;
    if !state.objects.keys().any(|each| each.instance == address) {
        return Err(not_found(state, &address).into());
    }
    let schemas = session.run.schemas(session.load()?, state).await?;
    print(render::object_text(state, &address, &schemas, session.terminal.style)?);
    Ok(())
}

async fn rename(session: &Session<'_>, args: &StateMove) -> Result<()> {
    let (from, to) = (args.source.parse()?, args.destination.parse()?);
    edit(session, &args.location, &args.locking, args.dry_run, |stored| {
        require(&stored.state)?;
        let moves = state_move::apply(stored, &from, &to)?;
        let verb = if args.dry_run { "Would move" } else { "Moved" };
        Ok(moves.iter().map(|(from, to)| format!("{verb} {from} to {to}\n")).collect())
    })
    .await
}

async fn remove(session: &Session<'_>, args: &StateRemove) -> Result<()> {
    let targets = parse_all(&args.addresses)?;
    edit(session, &args.location, &args.locking, args.dry_run, |stored| {
        require(&stored.state)?;
        let chosen = select(&stored.state, &targets)?;
        stored.state.objects.retain(|address, _| !chosen.contains(&address.instance));
        stored.in_doubt.retain(|doubt| !chosen.contains(&doubt.address.instance));
        let verb = if args.dry_run { "Would remove" } else { "Removed" };
        Ok(chosen.iter().map(|address| format!("{verb} {address}\n")).collect())
    })
    .await
}

async fn pull(session: &Session<'_>) -> Result<()> {
    let state = &session.read_state(&Location::default()).await?.state;
    if exists(state) {
        println(String::from_utf8_lossy(&state.to_json()).trim_end());
    }
    Ok(())
}

async fn push(session: &Session<'_>, args: &StatePush) -> Result<()> {
    let mut bytes = Vec::new();
    if args.file.as_os_str() == "-" {
        std::io::stdin()
            .read_to_end(&mut bytes)
            .map_err(|e| Diagnostic::error("Cannot read standard input").detail(e))?;
    } else {
        bytes = read_file(&args.file)?;
    }
    let pushed = State::from_json(&bytes)?;
    if !exists(&pushed) {
        return Err(Diagnostic::error(format!("{} holds no state", args.file.display())).into());
    }
    edit(session, &Location::default(), &args.locking, false, |stored| {
        let current = &stored.state;
        let in_use = !current.objects.is_empty() || !current.outputs.is_empty();
        let objection = if pushed.lineage != current.lineage {
            Some("It has another lineage, so it describes other infrastructure.")
        } else {
            let older = pushed.serial < current.serial || (pushed.serial == current.serial && pushed != *current);
            older.then_some("Its serial is not higher, so changes made since would be lost.")
        };
        if let Some(objection) = objection.filter(|_| in_use && !args.force) {
            let refusal = Diagnostic::error("The file cannot replace the current state").detail(objection);
            return Err(refusal.hint("Pass -force to replace it anyway.").into());
        }
        stored.state = State { serial: pushed.serial.saturating_sub(1).max(current.serial), ..pushed };
        Ok(String::new())
    })
    .await
}

/// Changes the state under its lock, and prints what `change` returns once that is stored.
async fn edit(
    session: &Session<'_>,
    location: &Location,
    locking: &Locking,
    dry_run: bool,
    change: impl FnOnce(&mut Stored) -> Result<String>,
) -> Result<()> {
    let store = session.store_alone(location).await?;
    interrupt::cancel_on_signal(session.run.cancel.clone())?;
    let work = async {
        let mut stored = store.read().await?;
        let report = change(&mut stored)?;
        if !dry_run {
            stored.state.serial = stored.state.serial.saturating_add(1);
            store.commit(&stored.state, &stored.in_doubt).await?;
        }
        print(report);
        Ok(())
    };
    session.locked(&store, locking, "state", work).await
}

pub async fn import(mut session: Session<'_>, args: &Import) -> Result<Exit> {
    let address: InstanceAddress = args.address.parse()?;
    session.start_working(&args.working)?;
    let config = session.load()?;
    if args.working.may_ask() {
        session.ask_for_missing(config).await?;
    }
    let store = session.store(config.root(), &args.working.location).await?;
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

fn exists(state: &State) -> bool {
    *state != State::default()
}

fn require(state: &State) -> Result<()> {
    let missing =
        || Diagnostic::error("No state was found").hint("Run this where `loam apply` has run, or pass -state.");
    if exists(state) { Ok(()) } else { Err(missing().into()) }
}

/// The instances that the targets name, or with no target all. Each target must name some.
fn select(state: &State, targets: &[Target]) -> Result<BTreeSet<InstanceAddress>> {
    let instances = || state.objects.keys().map(|address| &address.instance);
    if let Some(target) = targets.iter().find(|target| !instances().any(|address| target.contains(address))) {
        return Err(not_found(state, target).into());
    }
    let named =
        |address: &&InstanceAddress| targets.is_empty() || targets.iter().any(|target| target.contains(address));
    Ok(instances().filter(named).cloned().collect())
}

pub fn not_found(state: &State, address: &impl ToString) -> Diagnostic {
    let address = address.to_string();
    Diagnostic::error(format!("The state has nothing at {address}"))
        .hint("`loam state list` shows what it has.")
        .suggest(&address, state.objects.keys().map(|each| each.instance.to_string()))
}

//! What `loam state` and `kubectl loam state` do, on any store. The caller holds the lock, and prints what is returned.

use std::collections::BTreeSet;
use std::io::Read;
use std::path::Path;

use super::moves;
use crate::address::{InstanceAddress, Target};
use crate::cli::{session, terminal};
use crate::diagnostic::{Diagnostic, Diagnostics, Result};
use crate::plan::Memory;
use crate::state::{Attributes, Object, ReadError, State, Store, Stored, Version};

pub fn list(state: &State, targets: &[Target], id: Option<&str>) -> Result<String> {
    let has_id = |address: &&InstanceAddress| {
        id.is_none() || state.objects.get(&address.current()).and_then(|object| id_of(object)).as_deref() == id
    };
    Ok(select(state, targets)?.iter().filter(has_id).map(|address| format!("{address}\n")).collect())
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

/// A warning for each change in doubt.
pub fn doubts(stored: &Stored) -> Diagnostics {
    let warn = |address| {
        Diagnostic::warning(format!("{address} is in doubt")).detail("A run stopped while it was changing this object.")
    };
    stored.in_doubt.iter().map(|doubt| warn(&doubt.address)).collect()
}

pub fn require_instance(state: &State, address: &InstanceAddress) -> Result<()> {
    require(state)?;
    let found = state.objects.keys().any(|each| each.instance == *address);
    if found { Ok(()) } else { Err(not_found(state, address).into()) }
}

/// Nothing, if there is no state.
pub fn pull(state: &State) -> String {
    if state.exists() { format!("{}\n", String::from_utf8_lossy(&state.to_json()).trim_end()) } else { String::new() }
}

pub async fn rename(store: &dyn Store, from: &Target, to: &Target, dry_run: bool) -> Result<String> {
    let mut stored = store.read().await?;
    require(&stored.state)?;
    let moves = moves::apply(&mut stored, from, to)?;
    if !dry_run {
        // Both addresses are protected until the next apply, so that a failure in between unprotects nothing.
        let mut memory = Memory::read(&stored.notes)?;
        let protected = moves.iter().filter(|(from, _)| memory.protected.contains(*from)).map(|(_, to)| to.clone());
        memory.protected.extend(protected.collect::<Vec<_>>());
        store.write_notes(&memory.to_notes()?).await?;
        save(store, stored).await?;
    }
    let verb = if dry_run { "Would move" } else { "Moved" };
    Ok(moves.iter().map(|(from, to)| format!("{verb} {from} to {to}\n")).collect())
}

pub async fn remove(store: &dyn Store, targets: &[Target], dry_run: bool) -> Result<String> {
    let mut stored = store.read().await?;
    let chosen = select(&stored.state, targets)?;
    stored.state.objects.retain(|address, _| !chosen.contains(&address.instance));
    stored.in_doubt.retain(|doubt| !chosen.contains(&doubt.address.instance));
    let verb = if dry_run { "Would remove" } else { save(store, stored).await.map(|_| "Removed")? };
    Ok(chosen.iter().map(|address| format!("{verb} {address}\n")).collect())
}

/// The state in a file, or on standard input for `-`.
pub fn read_file(path: &Path) -> Result<State> {
    let mut bytes = Vec::new();
    if path.as_os_str() == "-" {
        let unreadable = |error| Diagnostic::error("Cannot read standard input").detail(error);
        std::io::stdin().read_to_end(&mut bytes).map_err(unreadable)?;
    } else {
        bytes = session::read_file(path)?;
    }
    let state = State::from_json(&bytes)?;
    if state.exists() { Ok(state) } else { Err(Diagnostic::error(format!("{} holds no state", path.display())).into()) }
}

pub async fn push(store: &dyn Store, pushed: State, force: bool) -> Result<String> {
    let objection = |current: &State| {
        if force || current.is_empty() {
            None
        } else if pushed.lineage != current.lineage {
            Some("It has another lineage, so it describes other infrastructure.")
        } else {
            let older = pushed.serial < current.serial || (pushed.serial == current.serial && pushed != *current);
            older.then_some("Its serial is not higher, so changes made since would be lost.")
        }
    };
    let current = read_unless_forced(store, force).await?;
    if let Some(objection) = current.as_ref().and_then(|current| objection(&current.state)) {
        let refusal = Diagnostic::error("The file cannot replace the current state").detail(objection);
        return Err(refusal.hint("Pass -force to replace it anyway.").into());
    }
    replace(store, current, pushed).await.map(|_| String::new())
}

pub async fn history(store: &dyn Store) -> Result<String> {
    let history = store.history().await?;
    if history.is_empty() {
        return Ok("No state is kept yet.\n".into());
    }
    let header = ["SERIAL", "RESOURCES", "KEPT", "LINEAGE"].map(String::from).into();
    let row = |Version { lineage, serial, resources, kept }| {
        vec![serial.to_string(), resources.to_string(), format!("{kept:.0}"), lineage]
    };
    Ok(terminal::table([header].into_iter().chain(history.into_iter().map(row))))
}

/// Makes a state of the history the current one, under a new serial.
pub async fn restore(store: &dyn Store, serial: u64, lineage: Option<&str>, force: bool) -> Result<String> {
    let mut history = store.history().await?;
    history.retain(|each| each.serial == serial && lineage.is_none_or(|lineage| lineage == each.lineage));
    let refuse = |summary: String, hint: &str| Err(Diagnostic::error(summary).hint(hint).into());
    let state = match history.as_slice() {
        [version] => store.recall(version).await?,
        [] => return refuse(format!("The history has no serial {serial}"), "`state history` shows what it has."),
        _ => return refuse(format!("States of several lineages have serial {serial}"), "Choose one with -lineage."),
    };
    let current = read_unless_forced(store, force).await?;
    let held = current.iter().flat_map(|current| current.state.objects.keys());
    let dropped: String = held
        .filter(|each| !state.objects.contains_key(each))
        .map(|each| format!("No longer tracked: {each}\n"))
        .collect();
    let saved = replace(store, current, state).await?;
    Ok(format!("Restored serial {serial} as serial {saved}.\n{dropped}"))
}

/// `None` if the state is damaged, and is to be replaced all the same.
async fn read_unless_forced(store: &dyn Store, force: bool) -> Result<Option<Stored>> {
    match store.try_read().await {
        Err(ReadError::Damaged(_)) if force => Ok(None),
        Err(ReadError::Damaged(errors)) => {
            Err(errors.map(|error| error.hint("Pass -force to replace what is stored, and lose what cannot be read.")))
        }
        other => Ok(Some(other?)),
    }
}

/// Returns the serial that `state` is given, which no earlier state of its lineage has had.
async fn replace(store: &dyn Store, current: Option<Stored>, state: State) -> Result<u64> {
    let history = store.history().await.unwrap_or_default();
    let mut last = history.iter().filter(|each| each.lineage == state.lineage).map(|each| each.serial).max();
    let mut next = match current {
        None => store.salvage(state).await?,
        Some(current) => {
            // What the journal recorded enters the history before it is replaced.
            if current.pending_journal {
                store.commit(&current.state, &current.in_doubt).await?;
                store.read().await?;
            }
            last = last.max(Some(current.state.serial));
            Stored { state, ..current }
        }
    };
    next.state.serial = next.state.serial.saturating_sub(1).max(last.unwrap_or(0));
    save(store, next).await
}

async fn save(store: &dyn Store, mut stored: Stored) -> Result<u64> {
    stored.state.serial = stored.state.serial.saturating_add(1);
    store.commit(&stored.state, &stored.in_doubt).await.map(|()| stored.state.serial)
}

fn require(state: &State) -> Result<()> {
    let missing = || Diagnostic::error("No state was found").hint("Nothing has been applied or pushed here yet.");
    if state.exists() { Ok(()) } else { Err(missing().into()) }
}

/// The instances that the targets name, or with no target all. Each target must name some.
fn select(state: &State, targets: &[Target]) -> Result<BTreeSet<InstanceAddress>> {
    require(state)?;
    let instances: Vec<_> = state.objects.keys().map(|address| &address.instance).collect();
    if targets.is_empty() {
        return Ok(instances.into_iter().cloned().collect());
    }
    let mut chosen = BTreeSet::new();
    for target in targets {
        // A missing resource or key sorts first, so all that a target names follows it directly.
        let start = (&target.module, target.resource.as_ref().map(|(resource, key)| (resource, key)));
        let first = instances.partition_point(|each| (&each.module, Some((&each.resource, &each.key))) < start);
        let mut named = instances[first..].iter().copied().take_while(|each| target.contains(each)).peekable();
        named.peek().ok_or_else(|| not_found(state, target))?;
        chosen.extend(named.cloned());
    }
    Ok(chosen)
}

pub fn not_found(state: &State, address: &impl ToString) -> Diagnostic {
    let address = address.to_string();
    Diagnostic::error(format!("The state has nothing at {address}"))
        .hint("`state list` shows what it has.")
        .suggest(&address, state.objects.keys().map(|each| each.instance.to_string()))
}

//! Looking for new git and OCI revisions. The controller contacts no host itself: it writes a namespace's questions
//! to a Secret, and reads the answers of that namespace's looker from another. Neither writes while nothing changes.

mod job;

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use kube::api::ListParams;
use tokio::process::{Child, Command};

use super::context::{Context, Key, Scope, locked};
use super::error::{Error, Result};
use super::runs::{self, Backend};
use crate::api::look::{Answer, Answers, Question, Questions, answers_of};
use crate::api::names;
use crate::cluster::Blob;

/// On a looker's objects. It holds the look's name.
pub const LABEL: &str = "loam.dev/look";
const CHECK_ON_LOOKER: Duration = Duration::from_secs(15);

/// By namespace.
#[derive(Default)]
pub struct Looks(BTreeMap<String, Board>);

#[derive(Default)]
struct Board {
    /// `None` takes a stored question back. One that is not named here stands until its Workspace is reconciled.
    asked: BTreeMap<String, Option<Question>>,
    answers: Answers,
    /// Why nothing looks.
    trouble: Option<String>,
    process: Option<Child>,
}

/// Each shard has its own.
pub fn name(context: &Context) -> String {
    context.settings.selector.as_ref().map_or("loam-look".into(), |shard| names::derived("loam-look", shard))
}

/// Sets or takes back a Workspace's question, and returns the answer to it if there is one yet.
pub fn ask(scope: Scope<'_>, question: Option<Question>) -> Option<Answer> {
    let (Key { namespace, name }, mut looks) = (scope.key, locked(&scope.context.looks));
    if question.is_none() && !looks.0.contains_key(namespace) {
        return None;
    }
    let (board, id) = (looks.0.entry(namespace.clone()).or_default(), question.as_ref().map(|it| it.id.clone()));
    if board.asked.get(name) != Some(&question) {
        board.asked.insert(name.clone(), question);
        scope.context.look_chores.add(namespace);
    }
    let question = id?;
    match &board.trouble {
        Some(trouble) => Some(Answer { question, id: String::new(), revision: Err(trouble.clone()) }),
        None => board.answers.by_workspace.get(name).filter(|answer| answer.question == question).cloned(),
    }
}

fn selector(context: &Context) -> ListParams {
    ListParams::default().labels(&format!("{LABEL}={}", name(context)))
}

/// Brings a namespace's questions and looker up to date, and wakes the Workspaces that have news.
pub async fn tend(context: &Context, namespace: &str) -> Option<Duration> {
    locked(&context.looks).0.entry(namespace.into()).or_default();
    let key = Key { namespace: namespace.into(), name: name(context) };
    let found = exchange(Scope { context, key: &key }).await;
    let mut looks = locked(&context.looks);
    let board = looks.0.get_mut(namespace)?;
    let (answers, trouble) = match found {
        Ok(Some(found)) => found,
        Ok(None) if board.asked.values().all(Option::is_none) => return looks.0.remove(namespace).and(None),
        Ok(None) => return Some(Duration::ZERO),
        Err(error) => {
            tracing::warn!(namespace, "{error}");
            (board.answers.clone(), Some(error.to_string()))
        }
    };
    for name in board.asked.keys() {
        if trouble != board.trouble || answers.by_workspace.get(name) != board.answers.by_workspace.get(name) {
            context.wake(Key { namespace: namespace.into(), name: name.clone() });
        }
    }
    (board.answers, board.trouble) = (answers, trouble);
    Some(CHECK_ON_LOOKER)
}

/// The answers, and what ails the looker. `None` once nothing is asked and nothing is left. `scope` names the look.
async fn exchange(scope: Scope<'_>) -> Result<Option<(Answers, Option<String>)>> {
    let (Scope { context, key }, labels) = (scope, BTreeMap::from([(LABEL.to_owned(), scope.key.name.clone())]));
    let blob = |name: &str| Blob::new(context.client.clone(), &key.namespace, name).with_labels(labels.clone());
    let (questions, answers) = (blob(&key.name), blob(&answers_of(&key.name)));
    let stored = Questions::from_bytes(questions.read().await?);
    let wanted = overlay(scope, &stored);
    if wanted.by_workspace.is_empty() {
        if matches!(context.backend, Backend::Jobs(_)) {
            job::remove(scope).await?;
        }
        answers.delete().await?;
        return Ok(questions.delete().await.map(|()| None)?);
    }
    let bytes = wanted.to_bytes()?;
    if wanted != stored {
        questions.write(&bytes).await?;
    }
    let found = answers.read().await?;
    if found.is_none() {
        answers.write(&Answers::default().to_bytes()?).await?;
    }
    let trouble = match &context.backend {
        Backend::Jobs(jobs) => job::keep(scope, jobs, labels, questions.names(runs::parts_for(bytes.len()))).await?,
        Backend::Processes(processes) => keep_process(scope, &processes.executable)?,
    };
    Ok(Some((Answers::from_bytes(found), trouble)))
}

fn overlay(Scope { context, key }: Scope<'_>, stored: &Questions) -> Questions {
    let mut looks = locked(&context.looks);
    let asked = &mut looks.0.entry(key.namespace.clone()).or_default().asked;
    asked.retain(|name, question| question.is_some() || stored.by_workspace.contains_key(name));
    let mut by_workspace: BTreeMap<_, _> =
        asked.iter().filter_map(|(name, question)| Some((name.clone(), question.clone()?))).collect();
    for (name, question) in stored.by_workspace.iter().filter(|(name, _)| !asked.contains_key(*name)) {
        by_workspace.insert(name.clone(), question.clone());
        context.wake(Key { namespace: key.namespace.clone(), name: name.clone() });
    }
    Questions { downloads: context.settings.downloads.clone(), by_workspace }
}

fn arguments(key: &Key) -> [&str; 3] {
    ["look", &key.namespace, &key.name]
}

/// Unlike a run, it ends with the controller, whose end closes its standard input.
fn keep_process(Scope { context, key }: Scope<'_>, executable: &std::path::Path) -> Result<Option<String>> {
    let mut looks = locked(&context.looks);
    let process = &mut looks.0.entry(key.namespace.clone()).or_default().process;
    if process.as_mut().is_none_or(|child| !matches!(child.try_wait(), Ok(None))) {
        let mut command = Command::new(executable);
        command.args(arguments(key)).arg("--attached").envs(context.settings.runner_env.iter().cloned());
        let child = command.stdin(Stdio::piped()).spawn();
        *process = Some(child.map_err(|cause| Error::Io { what: "start a look".into(), cause })?);
    }
    Ok(None)
}

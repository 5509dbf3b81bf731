//! Looking for new revisions on behalf of one namespace, until told to stop.
//!
//! Each subject has a task of its own, so a host that hangs holds up only those who ask about that host.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use k8s_openapi::api::core::v1::Secret;
use kube::api::PartialObjectMeta;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::{AbortHandle, JoinSet};
use tokio::time::{MissedTickBehavior, timeout};

use super::job;
use crate::api::look::{Answer, Answers, Question, Questions, Subject, answers_of};
use crate::api::{Downloads, shorten};
use crate::cluster::Blob;
use crate::diagnostic::Result;

const PATIENCE: Duration = Duration::from_secs(30);
const AT_ONCE_PER_HOST: usize = 8;
const MAX_ERROR_BYTES: usize = 1024;

/// The Workspaces that ask about one subject.
#[derive(Clone, PartialEq)]
struct Group {
    subject: Subject,
    downloads: Downloads,
    interval: Duration,
    /// Each with the ID of its question.
    workspaces: Vec<(String, String)>,
}

struct Found {
    workspaces: Vec<(String, String)>,
    revision: std::result::Result<String, String>,
}

/// Answers the questions in the Secret `name`. Ends only with an error.
pub async fn run(client: Client, namespace: &str, name: &str) -> Result<()> {
    let blob = |name: &str| Blob::new(client.clone(), namespace, name);
    let (asking, answering) = (blob(name), blob(&answers_of(name)));
    let secrets = Api::<PartialObjectMeta<Secret>>::namespaced(client.clone(), namespace);
    let only_ours = watcher::Config::default().fields(&format!("metadata.name={name}"));
    let mut changes = watcher(secrets, only_ours).default_backoff().applied_objects().chain(stream::pending()).boxed();
    let (report, mut reports) = mpsc::unbounded_channel();
    let mut tasks = Tasks { report, set: JoinSet::new(), running: Vec::new(), hosts: HashMap::new() };
    let (mut questions, mut answers) = (Questions::default(), Answers::from_bytes(answering.read().await?));
    loop {
        let mut found = Vec::new();
        tokio::select! {
            _ = changes.next() => {
                questions = Questions::from_bytes(asking.read().await?);
                tasks.follow(&questions);
            }
            _ = reports.recv_many(&mut found, usize::MAX) => {
                if record(&mut answers, &questions.by_workspace, found) {
                    answering.write(&answers.to_bytes()?).await?;
                }
            }
        }
    }
}

/// Whether anything is new.
fn record(answers: &mut Answers, questions: &BTreeMap<String, Question>, found: Vec<Found>) -> bool {
    let mut is_new = false;
    for Found { workspaces, revision } in found {
        for (workspace, question) in workspaces {
            let known = answers.by_workspace.get(&workspace);
            if questions.get(&workspace).is_some_and(|asked| asked.id == question)
                && known.is_none_or(|known| known.question != question || known.revision != revision)
            {
                tracing::info!(workspace, ?revision, "looked");
                let id = uuid::Uuid::new_v4().to_string();
                answers.by_workspace.insert(workspace, Answer { question, id, revision: revision.clone() });
                is_new = true;
            }
        }
    }
    answers.by_workspace.retain(|workspace, _| questions.contains_key(workspace));
    is_new
}

struct Tasks {
    report: mpsc::UnboundedSender<Found>,
    set: JoinSet<()>,
    running: Vec<(Group, AbortHandle)>,
    hosts: HashMap<String, Arc<Semaphore>>,
}

impl Tasks {
    /// Leaves alone the tasks whose group is as it was.
    fn follow(&mut self, questions: &Questions) {
        let mut groups: Vec<Group> = Vec::new();
        for (workspace, Question { id, subject, interval }) in questions.by_workspace.clone() {
            match groups.iter_mut().find(|group| group.subject == subject) {
                Some(group) => {
                    group.interval = group.interval.min(interval);
                    group.workspaces.push((workspace, id));
                }
                None => {
                    let downloads = questions.downloads.clone();
                    groups.push(Group { subject, downloads, interval, workspaces: vec![(workspace, id)] });
                }
            }
        }
        self.running.extract_if(.., |(group, _)| !groups.contains(group)).for_each(|(_, task)| task.abort());
        while self.set.try_join_next().is_some() {}
        groups.retain(|group| self.running.iter().all(|(running, _)| running != group));
        for group in groups {
            let host = self.hosts.entry(job::host(&group.subject.source));
            let turns = host.or_insert_with(|| Arc::new(Semaphore::new(AT_ONCE_PER_HOST))).clone();
            self.running.push((group.clone(), self.set.spawn(keep_looking(group, turns, self.report.clone()))));
        }
    }
}

async fn keep_looking(group: Group, turns: Arc<Semaphore>, report: mpsc::UnboundedSender<Found>) {
    let mut ticks = tokio::time::interval(group.interval.max(Duration::from_secs(1)));
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    loop {
        ticks.tick().await;
        let _turn = turns.acquire().await;
        let Subject { source, credentials } = &group.subject;
        let revision = match timeout(PATIENCE, job::resolve(source, credentials, &group.downloads)).await {
            Ok(found) => found.map_err(|errors| shorten(&errors.to_string(), MAX_ERROR_BYTES)),
            Err(_) => Err(format!("the host gave no answer within {PATIENCE:?}.")),
        };
        if report.send(Found { workspaces: group.workspaces.clone(), revision }).is_err() {
            return;
        }
    }
}

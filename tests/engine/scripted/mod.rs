//! The engine on a scripted provider, for faults and call orders that no real provider shows on demand.

mod applying;
mod cloud;
mod planning;
mod random;
mod rounds;
mod secrets;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use loam::address::ProviderSource;
use loam::config::{self, Folder, Inputs, ProviderName};
use loam::diagnostic::{Diagnostic, Diagnostics, Outcome, Result, Str};
use loam::engine::{Engine, Pool, Settings};
use loam::plan::{Action, Options, Plan};
use loam::provider::Factory;
use loam::state::{
    InDoubt, Journal, LockError, LockInfo, Notes, Object, ReadError, Record, State, Store, Stored, Version,
};
use loam::value::{Fields, Value, json};
use tokio_util::sync::CancellationToken;

use self::cloud::Cloud;

#[derive(Default)]
struct Bench {
    cloud: Cloud,
    stored: Stored,
    journal: Arc<MemoryJournal>,
    options: Options,
    answers: BTreeMap<(ProviderName, Str), String>,
    cancel: CancellationToken,
    patience: std::time::Duration,
}

impl Bench {
    /// A bench on which `main` has been applied.
    async fn after(main: &str) -> Self {
        let mut bench = Self::default();
        bench.converge(main).await;
        bench
    }

    async fn engine(&self, main: &str) -> Result<Engine> {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("main.tf"), main).unwrap();
        let config = config::load(&Folder::new(dir.path().into()), &Inputs::default(), "default");
        let config = Arc::new(config.into_result(&mut Diagnostics::new())?);
        let factory: Arc<dyn Factory> = Arc::new(self.cloud.clone());
        let pool = Pool::new([(ProviderSource::implied("cloud"), factory)].into()).await?;
        let settings = Settings {
            dir: "/".into(),
            original_dir: "/".into(),
            workspace: "default".into(),
            parallelism: 10,
            cancel: self.cancel.clone(),
            patience: self.patience,
            observer: Arc::new(drop),
            outputs_inherit_sensitivity: true,
            provider_answers: self.answers.clone(),
        };
        Engine::new(&config, Arc::new(pool), &self.stored.state, settings).into_result(&mut Diagnostics::new())
    }

    /// The plan as it is after saving and loading.
    async fn plan(&self, main: &str) -> Result<Plan> {
        let planned = self.engine(main).await?.plan(Fields::new(), &self.stored, &self.options).await;
        Plan::from_bytes(&planned.into_result(&mut Diagnostics::new())?.to_bytes()?)
    }

    /// Why planning fails.
    async fn refusal(&self, main: &str) -> String {
        self.plan(main).await.map(drop).expect_err("planning should fail").to_string()
    }

    /// The errors of the apply, or nothing. The cloud's log then holds only the apply's calls.
    async fn apply(&mut self, main: &str, plan: &Plan) -> String {
        self.cloud.world().calls.clear();
        self.journal.writes.lock().unwrap().clear();
        *self.journal.cloud.lock().unwrap() = self.cloud.clone();
        let engine = self.engine(main).await.unwrap();
        let Outcome { value, diagnostics } =
            engine.apply(plan, Fields::new(), Journal::new(self.journal.clone())).await;
        let result = value.unwrap();
        self.stored = Stored { state: State::from_json(&result.state.to_json()).unwrap(), ..result };
        diagnostics.errors().map(|error| format!("{error}\n")).collect()
    }

    async fn attempt(&mut self, main: &str) -> String {
        let plan = self.plan(main).await.unwrap();
        self.apply(main, &plan).await
    }

    async fn converge(&mut self, main: &str) {
        assert_eq!(self.attempt(main).await, "");
    }

    fn object(&self, name: &str) -> Option<&Object> {
        let address: loam::address::InstanceAddress = format!("cloud_thing.{name}").parse().unwrap();
        self.stored.state.objects.get(&address.current()).map(|object| &**object)
    }

    fn edit(&mut self, name: &str, change: impl FnOnce(&mut Object)) {
        let mut objects = self.stored.state.objects.iter_mut();
        change(Arc::make_mut(objects.find(|(address, _)| &*address.instance.resource.name == name).unwrap().1));
    }

    /// The calls whose names start with one of `verbs`, in order.
    fn calls(&self, verbs: &[&str]) -> Vec<String> {
        self.cloud
            .world()
            .calls
            .iter()
            .filter(|call| verbs.iter().any(|verb| call.starts_with(verb)))
            .cloned()
            .collect()
    }

    fn mutations(&self) -> Vec<String> {
        self.calls(&["create", "update", "delete"])
    }
}

/// A `cloud_thing` block. In `body`, a semicolon ends a line.
fn thing(name: &str, body: &str) -> String {
    format!("resource \"cloud_thing\" \"{name}\" {{\nname = \"{name}\"\n{}\n}}\n", body.replace(';', "\n"))
}

fn actions(plan: &Plan) -> Vec<Action> {
    plan.changes.iter().map(|change| change.action).collect()
}

fn attribute(object: &Object, name: &str) -> Value {
    let loam::state::Attributes::Json(raw) = &object.attributes else { panic!("flat attributes") };
    json::decode_implied(raw.get().as_bytes()).unwrap().get(name).unwrap().clone()
}

/// A store that is only a journal.
#[derive(Default)]
struct MemoryJournal {
    cloud: Mutex<Cloud>,
    /// Each write, with the ids that existed just before it.
    writes: Mutex<Vec<(Vec<String>, Vec<Record>)>>,
    /// It fails once it has taken this many writes.
    capacity: Mutex<Option<usize>>,
}

#[async_trait]
impl Store for MemoryJournal {
    async fn journal(&self, records: &[Record]) -> Result<()> {
        let mut writes = self.writes.lock().unwrap();
        if self.capacity.lock().unwrap().is_some_and(|capacity| writes.len() >= capacity) {
            return Err(Diagnostic::error("the journal is full").into());
        }
        writes.push((self.cloud.lock().unwrap().ids(), records.to_vec()));
        Ok(())
    }

    async fn lock(&self, _: &LockInfo) -> std::result::Result<(), LockError> {
        unreachable!("the engine takes no lock")
    }

    async fn unlock(&self) -> Result<()> {
        unreachable!("the engine takes no lock")
    }

    async fn force_unlock(&self, _: &str) -> Result<()> {
        unreachable!("the engine takes no lock")
    }

    async fn try_read(&self) -> std::result::Result<Stored, ReadError> {
        unreachable!("the engine is given its state")
    }

    async fn salvage(&self, _: State) -> Result<Stored> {
        unreachable!("the engine is given its state")
    }

    async fn history(&self) -> Result<Vec<Version>> {
        unreachable!("the engine is given its state")
    }

    async fn recall(&self, _: &Version) -> Result<State> {
        unreachable!("the engine is given its state")
    }

    async fn write_notes(&self, _: &Notes) -> Result<()> {
        unreachable!("the engine returns its notes")
    }

    async fn commit(&self, _: &State, _: &[InDoubt]) -> Result<()> {
        unreachable!("the engine returns its state")
    }
}

//! A line when work on an object starts, when it ends, and every ten seconds between.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use super::terminal::println;
use crate::address::ObjectAddress;
use crate::engine::{Activity, Event};
use crate::render::Style;

const REMIND_EVERY: Duration = Duration::from_secs(10);

struct Progress {
    style: Style,
    running: Mutex<BTreeMap<ObjectAddress, Running>>,
}

struct Running {
    activity: Activity,
    since: Instant,
    reminders: u32,
}

pub fn observer(style: Style) -> Arc<dyn Fn(Event) + Send + Sync> {
    let progress = Arc::new(Progress { style, running: Mutex::default() });
    let clock = progress.clone();
    tokio::spawn(async move {
        loop {
            tokio::time::sleep(Duration::from_secs(1)).await;
            clock.remind();
        }
    });
    Arc::new(move |event| progress.report(event))
}

impl Progress {
    fn running(&self) -> MutexGuard<'_, BTreeMap<ObjectAddress, Running>> {
        self.running.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn report(&self, event: Event) {
        let label = |id: Option<String>| id.map_or_default(|id| format!(" [id={}]", id.escape_debug()));
        match event {
            Event::Started { address, activity, id } => {
                println(self.style.bold(format_args!("{address}: {}...{}", words(activity).0, label(id))));
                // Provisioning is part of creating or destroying, which has its own clock.
                self.running().entry(address).or_insert(Running { activity, since: Instant::now(), reminders: 0 });
            }
            Event::Finished { address, activity, id, elapsed, failed } => {
                let mut running = self.running();
                if running.get(&address).is_some_and(|running| running.activity == activity) {
                    running.remove(&address);
                }
                if let Some(done) = words(activity).1.filter(|_| !failed) {
                    let id = label(id.filter(|_| activity != Activity::Delete));
                    println(self.style.bold(format_args!("{address}: {done} complete after {}{id}", clock(elapsed))));
                }
            }
            Event::Output { address, line } => {
                println(format_args!("{} {line}", self.style.bold(format_args!("{address} (local-exec):"))));
            }
        }
    }

    fn remind(&self) {
        for (address, running) in self.running().iter_mut() {
            let due = REMIND_EVERY * (running.reminders + 1);
            if running.since.elapsed() >= due {
                running.reminders += 1;
                let doing = words(running.activity).0.to_lowercase();
                println(self.style.bold(format_args!("{address}: Still {doing}... [{} elapsed]", clock(due))));
            }
        }
    }
}

/// What is being done, and what is then complete, if that is worth a line.
fn words(activity: Activity) -> (&'static str, Option<&'static str>) {
    match activity {
        Activity::Refresh => ("Refreshing state", None),
        Activity::Read => ("Reading", Some("Read")),
        Activity::Import => ("Importing", Some("Import")),
        Activity::Open => ("Opening", Some("Open")),
        Activity::Close => ("Closing", Some("Close")),
        Activity::Create => ("Creating", Some("Creation")),
        Activity::Update => ("Modifying", Some("Modifications")),
        Activity::Delete => ("Destroying", Some("Destruction")),
        Activity::Provision => ("Provisioning with 'local-exec'", None),
    }
}

fn clock(elapsed: Duration) -> String {
    match elapsed.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds => format!("{}m{}s", seconds / 60, seconds % 60),
    }
}

//! Providers that crash, hang or are not providers.

use std::fs;
use std::time::Duration;

use loam::address::Mode;
use loam::provider::{Factory, Plugin};
use loam::value::Value;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;

use crate::plugins::{Running, plugin};
use crate::support::{Project, is_running, provider_executable, succeed, until};

/// A shell script in a provider's place.
struct Script(Project);

impl Script {
    fn new(body: &str) -> Self {
        let project = Project::new("");
        project.write("source", &format!("#!/bin/sh\ncd {:?}\necho $$ >pid\n{body}\n", project.path()));
        // A file written by this process may be held open by another test's fork, and then cannot be run.
        succeed(std::process::Command::new("install").args(["source", "provider"]).current_dir(project.path()));
        Self(project)
    }

    fn around(name: &str, before: &str) -> Self {
        Self::new(&format!("{before}\nexec {:?}", provider_executable(name)))
    }

    fn plugin(&self) -> Plugin {
        plugin("scripted", self.0.path().join("provider"), None)
    }

    fn pid(&self) -> i32 {
        self.0.read("pid").trim().parse().unwrap()
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_raw(self.pid()).unwrap(), signal).unwrap();
    }
}

#[tokio::test]
async fn a_program_that_is_no_provider_fails_with_what_it_said() {
    for (body, expected) in [
        ("echo 'no licence' >&2; exit 3", ["exit status: 3", "no licence"]),
        ("echo 'Usage: x'; exec sleep 600", ["not a provider's handshake", "Usage: x"]),
        ("echo '1|4|unix|/x|grpc'; exec sleep 600", ["protocol 4", "5 and 6"]),
        ("echo \"1|5|unix|$PWD/none|grpc\"; exec sleep 600", ["cannot be reached", "No such file"]),
    ] {
        let script = Script::new(body);
        let message = script.plugin().schemas().await.unwrap_err().to_string();
        assert!(expected.iter().all(|part| message.contains(part)), "{message}");
        until("the program has ended", || !is_running(script.pid())).await;
    }
}

#[tokio::test]
async fn a_provider_that_hangs_at_start_is_killed_with_its_children() {
    let script = Script::new("sleep 600 & echo $! >child; echo 'warming up' >&2; wait");
    let error = script.plugin().with_silence_limit(Duration::from_secs(1)).schemas().await.unwrap_err().to_string();
    assert!(error.contains("no handshake within 1s") && error.contains("warming up"), "{error}");
    let child = script.0.read("child").trim().parse().unwrap();
    until("both have ended", || !is_running(script.pid()) && !is_running(child)).await;
}

#[tokio::test]
async fn a_crash_during_apply_leaves_the_result_in_doubt_and_shows_the_cause() {
    let (script, kind) = (Script::around("time", ""), "time_sleep");
    let time = Running::of(&script.plugin()).await;
    let config = time.config(Mode::Managed, kind, json!({"create_duration": "10m"}));
    let (planned, null) = (time.plan_create(kind, &config).await, Value::null(config.ty()));
    let (applied, ()) =
        tokio::join!(time.provider.apply(kind, &null, &planned, &config, None), async { script.signal(Signal::ABORT) });
    let message = applied.diagnostics.to_string();
    assert!(applied.value.is_none() && message.contains("stopped unexpectedly"), "{message}");
    assert!(message.contains("SIGABRT"), "{message}");
    let unsent = time.provider.apply(kind, &null, &planned, &config, None).await;
    assert!(unsent.diagnostics.has_errors() && unsent.value.unwrap().object.value.is_null());
    let later = time.provider.read(kind, &planned, None).await;
    assert!(later.value.is_none() && later.diagnostics.to_string().contains("stopped unexpectedly"));
}

#[tokio::test]
async fn stopping_ends_a_call_in_flight_with_a_reply() {
    let (script, kind) = (Script::around("time", ""), "time_sleep");
    let time = Running::of(&script.plugin()).await;
    let config = time.config(Mode::Managed, kind, json!({"create_duration": "10m"}));
    let (planned, null) = (time.plan_create(kind, &config).await, Value::null(config.ty()));
    let keep_stopping = async {
        loop {
            time.provider.stop().await;
        }
    };
    let applied = tokio::select! {
        applied = time.provider.apply(kind, &null, &planned, &config, None) => applied,
        never = keep_stopping => never,
    };
    assert!(applied.diagnostics.has_errors() && applied.value.unwrap().object.value.is_null());
}

#[tokio::test]
async fn a_provider_that_stops_answering_is_killed_and_one_that_is_only_slow_is_not() {
    let (script, kind) = (Script::around("time", "echo 'last words' >&2"), "time_sleep");
    let time = Running::of(&script.plugin().with_silence_limit(Duration::from_secs(4))).await;
    assert!(time.provider.configure(&time.schemas.provider().empty_value()).await.is_empty());
    let config = time.config(Mode::Managed, kind, json!({"create_duration": "5s"}));
    let (planned, null) = (time.plan_create(kind, &config).await, Value::null(config.ty()));
    assert_eq!(time.provider.apply(kind, &null, &planned, &config, None).await.diagnostics.to_string(), "");

    script.signal(Signal::STOP);
    let applied = time.provider.apply(kind, &null, &planned, &config, None).await;
    let message = applied.diagnostics.to_string();
    assert!(message.contains("answered no health check") && message.contains("last words"), "{message}");
    assert!(applied.value.is_none() && !is_running(script.pid()));
}

#[tokio::test]
async fn with_cached_schemas_a_new_process_is_asked_for_them_only_if_it_needs_that() {
    // Appended to the cached reply, this sets `schemas.capabilities.get_provider_schema_optional` to false.
    const NOT_OPTIONAL: [u8; 6] = [0x0a, 4, 0x32, 2, 0x10, 0];
    let (script, cache) =
        (Script::around("null", "export TF_LOG_SDK=trace TF_LOG_SDK_PROTO=trace; exec 2>log"), Project::new(""));
    let is_asked = async || {
        let plugin = plugin("scripted", script.0.path().join("provider"), Some(cache.path().join("cache")));
        let null = Running::of(&plugin).await;
        assert!(null.provider.configure(&null.schemas.provider().empty_value()).await.is_empty());
        until("the provider has logged", || script.0.read("log").contains("Configure")).await;
        script.0.read("log").contains("GetProviderSchema")
    };
    assert_eq!([is_asked().await, is_asked().await], [true, false]);
    let file = walkdir::WalkDir::new(cache.path().join("cache")).into_iter().last().unwrap().unwrap().into_path();
    fs::write(&file, [fs::read(&file).unwrap(), NOT_OPTIONAL.into()].concat()).unwrap();
    assert!(is_asked().await);
}

#[tokio::test]
async fn closing_kills_a_provider_that_hangs_and_fails_its_calls() {
    let script = Script::around("null", "");
    let null = Running::of(&script.plugin()).await;
    script.signal(Signal::STOP);
    let config = null.schemas.provider().empty_value();
    let (configured, ()) = tokio::join!(null.provider.configure(&config), null.provider.close());
    assert!(configured.has_errors() && !is_running(script.pid()));
}

#[tokio::test]
async fn a_provider_has_its_own_group_a_private_socket_and_room_to_talk() {
    let noise = "head -c 300000 /dev/zero | tr '\\0' x >&2";
    let record = "stat -c '%a %n' \"$PLUGIN_UNIX_SOCKET_DIR\" >socket";
    let script = Script::around("null", &format!("{record}; {noise}"));
    let null = Running::of(&script.plugin()).await;
    let socket = script.0.read("socket");
    assert!(!fs::exists(socket.trim().strip_prefix("700 ").unwrap()).unwrap());
    let pid = Pid::from_raw(script.pid());
    assert_eq!(rustix::process::getpgid(pid).ok(), pid);
    drop(null);
    until("the dropped provider has ended", || !is_running(script.pid())).await;
}

#[tokio::test]
async fn a_provider_outlasts_the_thread_that_asked_for_it() {
    let (script, runtime) = (Script::around("null", ""), tokio::runtime::Handle::current());
    let plugin = script.plugin();
    let thread = std::thread::spawn(move || runtime.block_on(Running::of(&plugin)));
    until("the thread has ended", || thread.is_finished()).await;
    let null = thread.join().unwrap();
    assert_eq!(null.provider.configure(&null.schemas.provider().empty_value()).await.to_string(), "");
}

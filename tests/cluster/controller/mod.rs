//! `loam controller --runner process` on the real API server, with no more rights than the chart gives it.

mod admission;
mod approval;
mod deletion;
mod drift;
mod failures;
mod inputs;
mod jobs;
mod keeping;
mod lifecycle;
mod limits;
mod operations;
mod ordering;
mod outputs;
mod previews;
mod revisions;
mod rounds;
mod state;
mod telemetry;

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::sync::Once;

use kube::config::Kubeconfig;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::json;
use tempfile::TempDir;

use crate::support::{Namespace, eventually, kubeconfig, plugin_dir};
use crate::team::{Team, project, succeeded};

/// A namespace with the CRDs, and no controller yet.
pub async fn team(label: &str) -> Team {
    static CRDS: Once = Once::new();
    let team = Team(Namespace::new(label).await);
    CRDS.call_once(|| {
        succeeded(team.kubectl(&["apply", "--server-side", "--force-conflicts", "-f", &project("crds")]));
        succeeded(team.kubectl(&["wait", "--for=condition=Established", "-f", &project("crds")]));
    });
    team
}

/// The chart's manifests for a release in this namespace.
fn chart(team: &Team, arguments: &[&str]) -> String {
    let mut helm = Command::new("helm");
    helm.args(["template", &team.name, &project("charts/loam"), "--namespace", &team.name]);
    succeeded(helm.args(arguments).output().unwrap())
}

pub fn install(team: &Team, templates: &[&str]) {
    let templates: Vec<_> = templates.iter().map(|name| format!("templates/{name}")).collect();
    let scope = format!("--set=controller.watchNamespace={}", team.name);
    let arguments: Vec<&str> = templates.iter().flat_map(|name| ["--show-only", name]).chain([&*scope]).collect();
    succeeded(team.kubectl_apply(&chart(team, &arguments)));
}

/// Writes one for a ServiceAccount, as its Pod would be set up.
fn kubeconfig_of(team: &Team, account: &str, dir: &Path) -> PathBuf {
    let token = succeeded(team.kubectl(&["create", "token", account]));
    let mut config = json!(Kubeconfig::read_from(kubeconfig()).unwrap());
    config["users"][0]["user"] = json!({"token": token.trim()});
    config["contexts"][0]["context"]["namespace"] = json!(team.name);
    fs::write(dir.join("kubeconfig"), config.to_string()).unwrap();
    dir.join("kubeconfig")
}

pub async fn operated(label: &str) -> (Team, Controller) {
    let team = team(label).await;
    let controller = Controller::start(&team, &[]);
    (team, controller)
}

pub struct Controller {
    process: Child,
    dir: TempDir,
}

impl Controller {
    pub fn start(team: &Team, arguments: &[&str]) -> Self {
        Self::start_with(team, arguments, &[])
    }

    pub fn start_with(team: &Team, arguments: &[&str], env: &[(&str, &str)]) -> Self {
        install(team, &["rbac.yaml"]);
        Self::serve(team, team, arguments, env)
    }

    /// With no `--plugin-dir`, so that runs use registries and mirrors.
    pub fn start_downloading(team: &Team, arguments: &[&str]) -> Self {
        install(team, &["rbac.yaml"]);
        let usual = ["--runner=process", "--namespace", &team.name];
        Self::with_arguments(team, usual.iter().chain(arguments).map(ToString::to_string).collect(), &[])
    }

    /// For every namespace, with the chart's ClusterRole. It serves only Workspaces whose label `shard` names `home`.
    pub fn start_everywhere(home: &Team) -> Self {
        succeeded(home.kubectl_apply(&chart(home, &["--show-only", "templates/rbac.yaml"])));
        let (plugins, shard) = (plugin_dir().display().to_string(), format!("--selector=shard={}", home.name));
        Self::with_arguments(
            home,
            ["--runner=process", "--no-state-copies", "--plugin-dir", &plugins, &shard].map(String::from).into(),
            &[],
        )
    }

    /// As the account of a release in `home`.
    fn serve(home: &Team, team: &Team, arguments: &[&str], env: &[(&str, &str)]) -> Self {
        let plugins = plugin_dir().display().to_string();
        let usual =
            ["--runner=process", "--metrics-address=127.0.0.1:0", "--namespace", &team.name, "--plugin-dir", &plugins];
        Self::with_arguments(home, usual.iter().chain(arguments).map(ToString::to_string).collect(), env)
    }

    fn with_arguments(home: &Team, arguments: Vec<String>, env: &[(&str, &str)]) -> Self {
        let dir = TempDir::new().unwrap();
        let cache = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("controller-cache");
        let process = Command::new(env!("CARGO_BIN_EXE_loam"))
            .arg("controller")
            .args(arguments)
            .env("KUBECONFIG", kubeconfig_of(home, &format!("{}-loam", home.name), dir.path()))
            .env("XDG_CACHE_HOME", &cache)
            .envs(env.iter().copied())
            .stderr(File::create(dir.path().join("log")).unwrap())
            .spawn()
            .unwrap();
        Self { process, dir }
    }

    /// Its own, and that of its runs.
    pub fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }

    /// The rest of the first line that holds `marker`.
    pub async fn logged(&self, marker: &str) -> String {
        let find = async || self.log().lines().find_map(|line| Some(line.split_once(marker)?.1.to_owned()));
        eventually(marker, find).await
    }

    pub async fn signal_apply(&self, signal: Signal) {
        let pid = self.logged("-apply\" pid=").await.parse().unwrap();
        kill_process(Pid::from_raw(pid).unwrap(), signal).unwrap();
    }

    pub fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.process), signal).unwrap();
    }
}

impl Drop for Controller {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
        if std::thread::panicking() {
            eprintln!("{}", self.log());
        }
    }
}

/// A module whose second of three resources stays in flight until the test lets it go, or ends.
pub struct Gate(TempDir);

impl Gate {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn module(&self) -> String {
        let dir = self.0.path().display();
        format!(
            r#"resource "terraform_data" "first" {{}}
            resource "terraform_data" "second" {{
              depends_on = [terraform_data.first]
              provisioner "local-exec" {{
                command = "echo x >> {dir}/reached; while [ -d {dir} ] && [ ! -e {dir}/open ]; do sleep 0.05; done"
              }}
            }}
            resource "terraform_data" "third" {{ depends_on = [terraform_data.second] }}"#
        )
    }

    pub async fn reached(&self) {
        eventually("the apply to reach the gate", async || (self.passes() > 0).then_some(())).await;
    }

    pub fn passes(&self) -> usize {
        fs::read_to_string(self.0.path().join("reached")).map_or(0, |lines| lines.lines().count())
    }

    pub fn open(&self) {
        fs::write(self.0.path().join("open"), "").unwrap();
    }
}

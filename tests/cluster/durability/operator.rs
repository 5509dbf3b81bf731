//! A control plane that a test may restart, and a controller that it may kill.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};

use kube::config::Kubeconfig;
use kube::{Client, Config};
use rustix::process::Pid;
use serde_json::json;
use tempfile::TempDir;

use crate::support::plugin_dir;
use crate::team::{project, succeeded};

/// With loam's CRDs, and no controller manager.
pub struct ControlPlane {
    pub server: String,
    /// The administrator's.
    pub token: String,
    dir: TempDir,
    restarting: tokio::sync::Mutex<()>,
}

fn script(verb: &str, dir: &Path) -> Command {
    let mut command = Command::new(project("scripts/lib/control-plane"));
    command.arg(verb).arg(dir).env("CONTROLLERS", "none");
    command
}

impl ControlPlane {
    pub fn start() -> Self {
        let dir = TempDir::new().unwrap();
        succeeded(script("up", dir.path()).output().unwrap());
        let file = dir.path().join("admin.kubeconfig");
        let config = json!(Kubeconfig::read_from(&file).unwrap());
        let [server, token] = [&config["clusters"][0]["cluster"]["server"], &config["users"][0]["user"]["token"]]
            .map(|text| text.as_str().unwrap().to_owned());
        let plane = Self { server, token, dir, restarting: Default::default() };
        for verb in [["apply", "--server-side"], ["wait", "--for=condition=Established"]] {
            plane.kubectl(&[&verb[..], &["-f", &project("crds")]].concat());
        }
        plane
    }

    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let (mut kubectl, dir) = (Command::new("kubectl"), self.dir.path());
        kubectl.env("KUBECONFIG", dir.join("admin.kubeconfig")).env("KUBECACHEDIR", dir.join("kubectl"));
        succeeded(kubectl.args(arguments).output().unwrap())
    }

    pub async fn client(&self) -> Client {
        let file = Kubeconfig::read_from(self.dir.path().join("admin.kubeconfig")).unwrap();
        loam::cluster::client(Config::from_custom_kubeconfig(file, &Default::default()).await.unwrap()).unwrap()
    }

    pub fn authority(&self) -> Vec<u8> {
        fs::read(self.dir.path().join("ca.crt")).unwrap()
    }

    pub async fn restart(&self) {
        let _alone = self.restarting.lock().await;
        succeeded(tokio::process::Command::from(script("restart", self.dir.path())).output().await.unwrap());
    }
}

impl Drop for ControlPlane {
    fn drop(&mut self) {
        let _ = script("down", self.dir.path()).status();
    }
}

/// `loam controller --runner process`, for one namespace.
pub struct Operator {
    command: Command,
    process: Child,
    dir: TempDir,
}

impl Operator {
    pub fn start(server: &str, token: &str, namespace: &str) -> Self {
        let dir = TempDir::new().unwrap();
        let config = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "c", "namespace": namespace}}],
            "clusters": [{"name": "c", "cluster": {"server": server}}],
            "users": [{"name": "c", "user": {"token": token}}],
        });
        fs::write(dir.path().join("kubeconfig"), config.to_string()).unwrap();
        let mut command = Command::new(env!("CARGO_BIN_EXE_loam"));
        command.args(["controller", "--runner", "process", "--namespace", namespace, "--plugin-dir"]).arg(plugin_dir());
        command.env("KUBECONFIG", dir.path().join("kubeconfig"));
        command.env("XDG_CACHE_HOME", PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("controller-cache"));
        command.stderr(File::options().create(true).append(true).open(dir.path().join("log")).unwrap());
        Self { process: command.spawn().unwrap(), command, dir }
    }

    pub fn kill(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }

    /// Does the kubelet's part for a controller that was killed, or that ended on losing its leadership.
    pub fn keep_running(&mut self) {
        if self.process.try_wait().unwrap().is_some() {
            self.process = self.command.spawn().unwrap();
        }
    }

    /// The process of the newest apply.
    pub fn apply(&self) -> Option<Pid> {
        Pid::from_raw(self.log().rsplit_once("-apply\" pid=")?.1.split_whitespace().next()?.parse().ok()?)
    }

    fn log(&self) -> String {
        fs::read_to_string(self.dir.path().join("log")).unwrap()
    }
}

impl Drop for Operator {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            let log = self.log();
            let lines: Vec<&str> = log.lines().collect();
            eprintln!("{}", lines[lines.len().saturating_sub(60)..].join("\n"));
        }
    }
}

/// A process that nobody has waited for yet has ended too.
pub fn has_ended(process: Pid) -> bool {
    fs::read_to_string(format!("/proc/{}/stat", process.as_raw_nonzero())).map_or(true, |stat| stat.contains(") Z "))
}

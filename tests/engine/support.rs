//! A folder to run the tools in, and the real providers.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};
use std::{env, fs};

use loam::address::ProviderSource;

pub const LOAM: &str = env!("CARGO_BIN_EXE_loam");

pub fn plugin_dir() -> PathBuf {
    env::var_os("LOAM_PLUGIN_DIR").expect("scripts/test sets LOAM_PLUGIN_DIR").into()
}

pub fn kubeconfig() -> String {
    std::env::var("LOAM_TEST_KUBECONFIG").expect("scripts/test sets LOAM_TEST_KUBECONFIG")
}

pub fn provider_executable(name: &str) -> PathBuf {
    let folder = plugin_dir().join(ProviderSource::implied(name).to_string());
    let mut files = walkdir::WalkDir::new(folder).into_iter().map(|entry| entry.unwrap().into_path());
    files.find(|path| path.is_file()).unwrap()
}

pub struct Project(tempfile::TempDir);

impl Project {
    pub fn new(main: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        project.write("main.tf", main);
        project
    }

    pub fn path(&self) -> &Path {
        self.0.path()
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path().join(name).parent().unwrap()).unwrap();
        fs::write(self.path().join(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path().join(name)).unwrap()
    }

    /// `arguments` is split at spaces.
    pub fn command(&self, program: &str, arguments: &str) -> Command {
        let mut command = Command::new(program);
        command.args(arguments.split(' ')).arg("-no-color").current_dir(self.path()).stdin(Stdio::null());
        command.env("CHECKPOINT_DISABLE", "1").env("TF_CLI_CONFIG_FILE", "/dev/null");
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command
    }

    pub fn init(&self, program: &str) {
        succeed(self.command(program, "init").arg("-plugin-dir").arg(plugin_dir()));
    }

    pub fn run(&self, program: &str, arguments: &str) -> String {
        succeed(&mut self.command(program, arguments))
    }

    /// What a command that must fail said.
    pub fn fail(&self, program: &str, arguments: &str) -> String {
        let output = self.command(program, arguments).output().unwrap();
        assert_eq!(output.status.code(), Some(1), "{program} {arguments}");
        String::from_utf8(output.stderr).unwrap()
    }
}

pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap();
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?}: {}\n{stdout}\n{stderr}", output.status);
    stdout.into()
}

pub async fn until(what: &str, condition: impl Fn() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        tokio::time::sleep(Duration::from_millis(10)).await;
    }
}

/// A process that has ended but was not yet reaped has no executable.
pub fn is_running(pid: i32) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}

//! OpenTofu or Terraform on a state in the test cluster.

use std::process::{Command, Output, Stdio};

use tempfile::TempDir;

use super::{kubeconfig, plugin_dir};

pub struct Stock {
    program: &'static str,
    pub dir: TempDir,
}

impl Stock {
    pub(super) fn new(program: &'static str, namespace: &str, suffix: &str, main_tf: &str) -> Self {
        let stock = Self { program, dir: TempDir::new().unwrap() };
        let backend = serde_json::json!({"terraform": {"backend": {"kubernetes": {
            "namespace": namespace, "secret_suffix": suffix, "config_path": kubeconfig(),
        }}}});
        std::fs::write(stock.dir.path().join("backend.tf.json"), backend.to_string()).unwrap();
        std::fs::write(stock.dir.path().join("main.tf"), main_tf).unwrap();
        stock.succeeds(&["init", &format!("-plugin-dir={}", plugin_dir().display())]);
        stock
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(self.program);
        command.args(arguments).current_dir(&self.dir).env("TF_CLI_ARGS", "-no-color").stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// Returns what it printed.
    pub fn succeeds(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        let (printed, errors) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
        assert!(output.status.success(), "{} {arguments:?}: {printed}{errors}", self.program);
        printed.into_owned()
    }

    /// Returns its errors.
    pub fn fails(&self, arguments: &[&str]) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(1), "{} {arguments:?} did not fail", self.program);
        String::from_utf8_lossy_owned(output.stderr)
    }
}

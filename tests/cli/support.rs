//! A folder to run commands in.

use std::fs;
use std::io::Write;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

pub struct Folder {
    dir: tempfile::TempDir,
    /// `NAME=VALUE` words that come before every command's own.
    pub environment: String,
}

pub struct Done {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Folder {
    pub fn new(main: &str) -> Self {
        let folder = Self { dir: tempfile::tempdir().unwrap(), environment: String::new() };
        folder.write("main.tf", main);
        folder
    }

    pub fn applied(main: &str) -> Self {
        let folder = Self::new(main);
        folder.ok("init -plugin-dir=PLUGINS");
        folder.ok("apply -auto-approve");
        folder
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.path().join(name)
    }

    pub fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn wait_for(&self, name: &str) {
        let start = Instant::now();
        while !self.path(name).exists() {
            assert!(start.elapsed() < Duration::from_secs(120), "{name} never appeared");
            std::thread::sleep(Duration::from_millis(10));
        }
    }

    /// `line` is split as a shell would, and may begin with `NAME=VALUE` words. The environment has little else.
    pub fn command(&self, program: &str, line: &str) -> Command {
        let line = format!("{} {line}", self.environment);
        let words = shlex::split(&line.replace("PLUGINS", &std::env::var("LOAM_PLUGIN_DIR").unwrap())).unwrap();
        let settings = words.iter().take_while(|word| word.starts_with(char::is_uppercase)).count();
        let mut command = Command::new(program);
        command
            .current_dir(self.dir.path())
            .env_clear()
            .env("PATH", std::env::var("PATH").unwrap())
            .env("HOME", self.dir.path())
            .env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"))
            // Nothing listens there, so no test can reach a public host. The stock tools ignore `ALL_PROXY`.
            .env(if program.ends_with("loam") { "ALL_PROXY" } else { "HTTPS_PROXY" }, "http://127.0.0.1:1")
            .env("NO_PROXY", "127.0.0.1,localhost,::1")
            .envs(words[..settings].iter().filter_map(|word| word.split_once('=')))
            .args(&words[settings..])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        command
    }

    pub fn loam(&self, line: &str) -> Command {
        self.command(env!("CARGO_BIN_EXE_loam"), line)
    }

    pub fn tofu(&self, line: &str) -> Command {
        self.command("tofu", line)
    }

    pub fn run(&self, line: &str) -> Done {
        self.typing(line, "")
    }

    pub fn typing(&self, line: &str, input: &str) -> Done {
        feed(self.loam(line), input)
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub fn ok(&self, line: &str) -> String {
        self.run(line).exits(0).out
    }

    #[track_caller]
    pub fn tofu_ok(&self, line: &str) -> String {
        feed(self.tofu(line), "").exits(0).out
    }

    /// The standard error of a command that must fail with `message`.
    #[track_caller]
    pub fn fails(&self, line: &str, message: &str) -> String {
        let error = self.run(line).exits(1).err;
        assert_has(&error, message);
        error
    }
}

pub fn feed(mut command: Command, input: &str) -> Done {
    let mut child = command.spawn().unwrap();
    // The command may end without reading.
    let _ = child.stdin.take().unwrap().write_all(input.as_bytes());
    finish(child)
}

pub fn finish(child: Child) -> Done {
    let output = child.wait_with_output().unwrap();
    let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    Done { code: output.status.code(), out, err }
}

impl Done {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}\n{}", self.out, self.err);
        self
    }
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "this is missing:\n{part}\nfrom:\n{text}");
}

pub fn json(text: &str) -> serde_json::Value {
    serde_json::from_str(text).unwrap()
}

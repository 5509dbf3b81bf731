//! Questions, on a pipe and on a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::process::Child;

use nix::sys::termios::{LocalFlags, tcgetattr};
use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, assert_has};

const ONE: &str = "resource \"terraform_data\" \"one\" {}";
const SECRET: &str = r#"
variable "name" { description = "Who you are." }
variable "token" { sensitive = true }
output "both" { value = "${var.name} ${nonsensitive(length(var.token))}" }
"#;

struct Terminal {
    keyboard: File,
    child: Child,
    screen: String,
    /// How much of the screen earlier waits have used up.
    seen: usize,
}

impl Terminal {
    fn start(folder: &Folder, line: &str) -> Self {
        let pair = nix::pty::openpty(None, None).unwrap();
        let side = || pair.slave.try_clone().unwrap();
        let child = folder.loam(line).env("TERM", "xterm").stdin(side()).stdout(side()).stderr(side()).spawn().unwrap();
        Self { keyboard: pair.master.into(), child, screen: String::new(), seen: 0 }
    }

    fn wait_for(&mut self, text: &str) {
        while !self.screen[self.seen..].contains(text) {
            let mut byte = [0];
            let read = self.keyboard.read_exact(&mut byte);
            assert!(read.is_ok(), "{text:?} never appeared in:\n{}", self.screen);
            self.screen.push(byte[0].into());
        }
        self.seen = self.screen.len();
    }

    fn answer(&mut self, prompt: &str, keys: &str) {
        self.wait_for(prompt);
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }
}

#[test]
fn only_yes_approves() {
    let folder = Folder::new(ONE);
    for answer in ["", "y\n", "no\n", "YES\n"] {
        assert_has(&folder.typing("apply", answer).exits(1).out, "Apply cancelled.");
    }
    for line in ["apply -input=false", "TF_INPUT=0 apply"] {
        assert_has(&folder.typing(line, "yes\n").exits(1).err, "input is disabled");
    }
    folder.fails("state list", "No state");
    assert_has(&folder.typing("apply", "yes\r\n").exits(0).out, "1 added");
    assert_has(&folder.ok("apply"), "0 added");
    assert_has(&folder.run("destroy").exits(1).out, "Destroy cancelled.");
}

#[test]
fn a_missing_variable_is_an_error_when_nobody_can_answer() {
    let folder = Folder::new(SECRET);
    folder.fails("plan", "No value for required variable \"name\"");
    assert_has(&folder.typing("plan -input=false", "a\nb\n").exits(1).err, "No value for required variable");
}

#[test]
fn a_sensitive_variable_is_typed_unseen() {
    let folder = Folder::new(SECRET);
    let mut terminal = Terminal::start(&folder, "plan -no-color");
    terminal.wait_for("Who you are.");
    terminal.answer("Enter a value: ", "ada\n");
    terminal.answer("Enter a value: ", "CANARY\n");
    terminal.wait_for("both = \"ada 6\"");
    assert!(terminal.child.wait().unwrap().success());
    assert!(terminal.screen.contains("value: ada") && !terminal.screen.contains("CANARY"), "{}", terminal.screen);
}

#[test]
fn an_interrupted_question_gives_the_echo_back() {
    let folder = Folder::new(SECRET);
    let mut terminal = Terminal::start(&folder, "plan -var=name=ada");
    terminal.wait_for("Enter a value: ");
    kill_process(Pid::from_child(&terminal.child), Signal::INT).unwrap();
    assert_eq!(terminal.child.wait().unwrap().code(), Some(1));
    assert!(tcgetattr(&terminal.keyboard).unwrap().local_flags.contains(LocalFlags::ECHO));
}

#[test]
fn the_console_edits_lines_and_outlives_errors() {
    let folder = Folder::new("");
    let mut terminal = Terminal::start(&folder, "console -no-color");
    terminal.answer("> ", "nothing\r");
    terminal.wait_for("Error");
    terminal.wait_for("\x1b[?2004h");
    // Ctrl-A goes to the start of the line.
    terminal.answer("> ", "* 111\x017 \r");
    terminal.wait_for("777");
    terminal.answer("> ", "exit\r");
    assert!(terminal.child.wait().unwrap().success());
}

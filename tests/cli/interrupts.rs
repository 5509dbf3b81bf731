//! Signals and locks during an apply.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command};

use rustix::process::{Pid, Signal, kill_process};

use crate::support::{Folder, assert_has, feed, finish};

/// `slow` stays in flight until the file `go` exists, or its folder is gone.
const CHAIN: &str = r#"
resource "terraform_data" "first" { count = 3 }
resource "terraform_data" "slow" {
  depends_on = [terraform_data.first]
  provisioner "local-exec" { command = "touch started; while [ -e started ] && [ ! -e go ]; do sleep 0.05; done" }
}
resource "terraform_data" "last" { depends_on = [terraform_data.slow] }
"#;
const FINISHED: &str =
    "terraform_data.first[0]\nterraform_data.first[1]\nterraform_data.first[2]\nterraform_data.slow\n";

fn in_flight(folder: &Folder, mut command: Command) -> Child {
    let child = command.spawn().unwrap();
    folder.wait_for("started");
    child
}

/// Returns once loam has taken note of the signal.
fn interrupt(child: &mut Child, signal: Signal) {
    kill_process(Pid::from_child(child), signal).unwrap();
    let mut lines = BufReader::new(child.stderr.as_mut().unwrap()).lines();
    assert!(lines.any(|line| line.unwrap().starts_with("Interrupted")));
}

#[test]
fn the_first_interrupt_finishes_what_is_in_flight_and_saves() {
    for signal in [Signal::INT, Signal::TERM] {
        let folder = Folder::new(CHAIN);
        let mut child = in_flight(&folder, folder.loam("apply -auto-approve"));
        interrupt(&mut child, signal);
        folder.write("go", "");
        finish(child).exits(1);
        assert_eq!(folder.tofu_ok("state list"), FINISHED);
        assert!(!folder.ok("plan").contains("in doubt"));
    }
}

#[test]
fn a_second_interrupt_or_a_kill_loses_no_finished_change() {
    for signal in [Signal::INT, Signal::KILL] {
        let folder = Folder::new(CHAIN);
        let mut child = in_flight(&folder, folder.loam("apply -auto-approve"));
        if signal == Signal::INT {
            interrupt(&mut child, signal);
        }
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert!(!child.wait().unwrap().success());
        folder.write("go", "");
        assert_eq!(folder.ok("state list"), FINISHED);
        let resumed = folder.ok("apply -auto-approve");
        assert_has(&resumed, "terraform_data.slow is tainted, so it must be replaced");
        assert_has(&resumed, "2 added, 0 changed, 1 destroyed");
        folder.tofu_ok("plan -detailed-exitcode");
    }
}

#[test]
fn loam_honours_opentofus_lock() {
    let folder = Folder::new(CHAIN);
    let holder = in_flight(&folder, folder.tofu("apply -auto-approve"));
    for line in ["plan", "apply -auto-approve", "state rm terraform_data.first", "plan -lock-timeout=100ms"] {
        folder.fails(line, "The state is locked");
    }
    folder.fails("force-unlock -force 1", "A running process holds the lock");
    folder.ok("plan -lock=false");
    let patient = folder.loam("plan -lock-timeout=2m -detailed-exitcode").spawn().unwrap();
    folder.write("go", "");
    finish(holder).exits(0);
    finish(patient).exits(0);
}

#[test]
fn opentofu_honours_loams_lock() {
    let folder = Folder::new(CHAIN);
    let holder = in_flight(&folder, folder.loam("apply -auto-approve"));
    assert_has(&feed(folder.tofu("plan -no-color"), "").exits(1).err, "Error acquiring the state lock");
    folder.write("go", "");
    finish(holder).exits(0);
}

#[test]
fn a_create_that_was_in_flight_at_a_kill_is_in_doubt() {
    // Opening a pipe blocks until someone opens its other end, which holds the provider inside its call.
    let folder = Folder::new("resource \"local_file\" \"f\" {\n  filename = \"copy\"\n  source   = \"pipe\"\n}");
    assert!(Command::new("mkfifo").arg(folder.path("pipe")).status().unwrap().success());
    folder.ok("init -plugin-dir=PLUGINS");
    let mut child = folder.loam("apply -auto-approve").spawn().unwrap();
    let _writer = std::fs::File::options().write(true).open(folder.path("pipe")).unwrap();
    child.kill().unwrap();
    child.wait().unwrap();
    assert_has(&folder.ok("plan"), "? local_file.f was being created, and may exist without being in the state");
}

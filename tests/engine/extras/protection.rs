//! `prevent_destroy`, and how it outlives its block.

use super::{applied, assert_has, project};
use crate::support::LOAM;

const PROTECTED: &str = include_str!("../../../examples/protection/main.tf");
const APPLY: &str = "apply -auto-approve -keep-protection";
const NOTHING: &str = "locals {}";

#[test]
fn protection_outlives_its_block_until_it_is_lifted() {
    let project = applied(PROTECTED);
    project.init("tofu");
    project.run("tofu", "apply -auto-approve");
    project.write("main.tf", NOTHING);
    assert_has(&project.run(LOAM, "plan"), &["1 to destroy", "A protected object will be destroyed"]);
    for command in [APPLY, "destroy -auto-approve -keep-protection", "apply -auto-approve -unprotect=random_id.other"] {
        assert_has(&project.fail(LOAM, command), &["random_id.database", "last applied with", "-unprotect"]);
    }
    assert_has(&project.run(LOAM, "apply -auto-approve -unprotect=random_id.database"), &["1 destroyed"]);
}

#[test]
fn a_blocked_plan_is_saved_for_reading_and_names_what_forces_it() {
    let project = applied(PROTECTED);
    project.write("main.tf", &PROTECTED.replace("= 8", "= 9"));
    let cause = "A change to byte_length would replace this object";
    assert_has(&project.fail(LOAM, "plan -out=saved"), &[cause, "main.tf"]);
    assert_has(&project.run(LOAM, "show saved"), &["must be replaced", "This plan cannot be applied", cause]);
    assert_has(&project.run(LOAM, "show -json saved"), &["\"errored\":true"]);
    let before = project.read("terraform.tfstate");
    for command in ["apply saved", "apply -auto-approve -unprotect=random_id.database"] {
        assert_has(&project.fail(LOAM, command), &[cause]);
    }
    assert_eq!(project.read("terraform.tfstate"), before);
}

#[test]
fn an_apply_with_no_changes_sets_and_lifts_it() {
    let unprotected = [PROTECTED.replace("= true", "= false"), PROTECTED.replace("prevent_destroy = true", "")];
    for unprotected in unprotected {
        let project = applied(&unprotected);
        for (main, is_protected) in [(PROTECTED, true), (&unprotected, false)] {
            project.write("main.tf", main);
            assert_has(&project.run(LOAM, APPLY), &["No changes"]);
            project.write("main.tf", NOTHING);
            assert_eq!(
                project.command(LOAM, "plan -keep-protection").output().unwrap().status.success(),
                !is_protected
            );
        }
    }
}

#[test]
fn it_follows_a_move_and_lets_an_object_be_forgotten() {
    let project = applied(PROTECTED);
    let moved = "moved {\nfrom = random_id.database\nto = module.m.random_id.database\n}\n";
    project.write("main.tf", moved);
    assert_has(&project.fail(LOAM, APPLY), &["module.m.random_id.database", "last applied with"]);

    // A refresh makes the move, and reads no block's arguments.
    project.run(LOAM, "apply -auto-approve -refresh-only");
    project.write("main.tf", NOTHING);
    assert_has(&project.fail(LOAM, APPLY), &["module.m.random_id.database", "last applied with"]);
    project.write("main.tf", "removed {\nfrom = module.m\nlifecycle { destroy = false }\n}");
    assert_has(&project.run(LOAM, APPLY), &["0 destroyed, 1 forgotten"]);
}

#[test]
fn a_plan_made_before_an_object_was_protected_is_stale() {
    let project = applied(&PROTECTED.replace("= true", "= false"));
    project.run(LOAM, "plan -destroy -keep-protection -out=saved");
    project.write("main.tf", PROTECTED);
    project.run(LOAM, APPLY);
    assert_has(&project.fail(LOAM, "apply saved"), &["What is protected has changed"]);
}

#[test]
fn it_is_on_record_before_the_object_is_made() {
    let killer = "provisioner \"local-exec\" { command = \"kill -KILL $PPID\" }\nlifecycle {";
    let project = project(&PROTECTED.replace("lifecycle {", killer));
    assert_eq!(project.command(LOAM, APPLY).output().unwrap().status.code(), None);
    project.write("main.tf", NOTHING);
    assert_has(&project.fail(LOAM, APPLY), &["last applied with"]);
}

//! Flags and the environment.

use crate::support::{Folder, assert_has, json};

const ECHO: &str = "variable \"v\" { default = \"default\" }\noutput \"v\" { value = var.v }\n";

#[test]
fn the_last_source_of_a_variable_wins() {
    let folder = Folder::new(ECHO);
    folder.write("late.tfvars", "\u{feff}v = \"file\"\r\n");
    for (line, value) in [
        ("plan", "default"),
        ("TF_VAR_v=environment plan", "environment"),
        ("TF_VAR_v=environment plan -var v=flag", "flag"),
        ("plan -var=v=flag --var-file late.tfvars", "file"),
        ("plan -var-file=late.tfvars --var v=a=-b", "a=-b"),
        ("TF_CLI_ARGS_plan=\"-var 'v=two words'\" plan", "two words"),
        ("TF_CLI_ARGS=-var=v=all TF_CLI_ARGS_apply=-var=v=other plan", "all"),
        ("TF_CLI_ARGS_plan=-var=v=early plan -var=v=late", "late"),
    ] {
        assert_has(&folder.ok(line), &format!("+ v = \"{value}\""));
    }
    folder.write("a.auto.tfvars", "v = \"auto\"");
    assert_has(&folder.ok("TF_VAR_v=environment plan"), "\"auto\"");
}

#[test]
fn switches_take_one_dash_or_two_and_a_value() {
    let folder = Folder::new(ECHO);
    folder.run("plan -detailed-exitcode -no-color -no-color -lock-timeout=1m30s -parallelism 3").exits(2);
    folder.run("plan --detailed-exitcode=true --lock=false -input=0 -refresh=false -compact-warnings").exits(2);
    folder.run("plan -detailed-exitcode -detailed-exitcode=false").exits(0);
}

#[test]
fn a_mistake_exits_with_one_and_names_itself() {
    let folder = Folder::new(ECHO);
    for (line, message) in [
        ("plan -detailed-exitcode -bogus", "bogus"),
        ("plan -json", "does not implement `-json`"),
        ("apply -state-out=x", "does not implement `-state-out`"),
        ("workspace list", "does not implement `workspace`"),
        ("state replace-provider a b", "does not implement `replace-provider`"),
        ("plan -parallelism=0", "parallelism"),
        ("plan -lock-timeout=soon", "such as 30s"),
        ("plan -destroy -refresh-only", "cannot be used together"),
        ("plan -target=a.b -exclude=a.c", "cannot be used with"),
        ("plan -target=a.b[x]", "Invalid address"),
        ("plan -var-file=absent.tfvars", "absent.tfvars"),
        ("-chdir=absent plan", "Cannot change to absent"),
        ("\"TF_CLI_ARGS='\" plan", "TF_CLI_ARGS has an unclosed quote"),
    ] {
        folder.fails(line, message);
    }
}

#[test]
fn chdir_and_the_data_folder_move_the_work() {
    let folder = Folder::new("");
    folder.write("sub/main.tf", "resource \"null_resource\" \"n\" {}\noutput \"cwd\" { value = path.cwd }");
    folder.ok("TF_DATA_DIR=data -chdir=sub init -plugin-dir PLUGINS");
    folder.ok("TF_DATA_DIR=data -chdir=sub apply -auto-approve");
    assert!(folder.path("sub/data").is_dir() && !folder.path("sub/.terraform").exists());
    assert_eq!(folder.ok("-chdir sub state list"), "null_resource.n\n");
    assert_eq!(std::path::Path::new(&folder.ok("-chdir=sub output -raw cwd")), folder.path("").canonicalize().unwrap());
}

#[test]
fn help_version_and_completions_succeed() {
    let folder = Folder::new("");
    assert_has(&folder.ok("-help"), "force-unlock");
    assert_has(&folder.ok("import -help"), "<ADDRESS> <ID>");
    assert_has(&folder.ok("-chdir=. -version"), concat!("loam v", env!("CARGO_PKG_VERSION")));
    assert_eq!(json(&folder.ok("version -json"))["loam_version"], env!("CARGO_PKG_VERSION"));
    assert_has(&folder.ok("completions bash"), "--detailed-exitcode");
}

#[test]
fn crds_prints_the_committed_definitions() {
    let committed =
        [include_str!("../../crds/plans.loam.dev.yaml"), include_str!("../../crds/workspaces.loam.dev.yaml")];
    let printed: Vec<serde_json::Value> = serde_saphyr::from_multiple(&Folder::new("").ok("crds")).unwrap();
    assert_eq!(printed, committed.map(|yaml| serde_saphyr::from_str::<serde_json::Value>(yaml).unwrap()));
}

#[test]
fn colour_needs_a_terminal_or_force_and_yields_to_the_flag() {
    let folder = Folder::new(ECHO);
    let colored = |line| folder.ok(line).contains('\x1b');
    assert_eq!(["plan", "CLICOLOR_FORCE=1 plan", "CLICOLOR_FORCE=1 plan -no-color"].map(colored), [false, true, false]);
}

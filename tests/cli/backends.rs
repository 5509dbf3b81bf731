//! Finding the right state, or refusing to go on.

use crate::support::{Folder, assert_has};

const ONE: &str = "resource \"terraform_data\" \"one\" {}\noutput \"o\" { value = terraform.workspace }";

fn set_backend(folder: &Folder, block: &str) {
    folder.write("backend.tf", &format!("terraform {{\n  {block}\n}}\n"));
}

#[test]
fn another_backend_is_refused_by_name() {
    let folder = Folder::new(ONE);
    for (block, name) in [("backend \"s3\" {}", "\"s3\" backend"), ("cloud {}", "\"cloud\" backend")] {
        set_backend(&folder, block);
        for line in ["init", "plan", "plan -state=x", "apply -auto-approve", "output", "show", "state list", "console"]
        {
            folder.fails(line, name);
        }
        folder.ok("init -backend=false");
        folder.ok("validate");
    }
    assert!(!folder.path("terraform.tfstate").exists());
}

#[test]
fn the_workspace_that_opentofu_selected_is_used() {
    let folder = Folder::new(ONE);
    folder.tofu_ok("workspace new prod");
    folder.tofu_ok("apply -auto-approve");
    folder.ok("plan -detailed-exitcode");
    assert_eq!(folder.ok("output -raw o"), "prod");
    folder.ok("TF_WORKSPACE=test apply -auto-approve");
    assert_eq!(folder.tofu_ok("TF_WORKSPACE=test output -raw o"), "test");
    folder.fails("TF_WORKSPACE=../up plan", "Invalid workspace name");
}

#[test]
fn what_opentofus_init_was_told_is_used() {
    let folder = Folder::new(ONE);
    set_backend(&folder, "backend \"local\" {}");
    folder.tofu_ok("init -backend-config=path=elsewhere.tfstate");
    folder.tofu_ok("apply -auto-approve");
    folder.ok("plan -detailed-exitcode");
    folder.ok("init");
    folder.ok("plan -detailed-exitcode");
    folder.tofu_ok("init -reconfigure -backend-config=path=third.tfstate");
    folder.run("plan -detailed-exitcode").exits(2);
    set_backend(&folder, "");
    folder.fails("plan", "The backend has changed");
}

#[test]
fn a_flag_that_opentofu_remembered_as_a_bool_is_no_change() {
    let folder = Folder::new(ONE);
    set_backend(&folder, "backend \"kubernetes\" { secret_suffix = \"s\" }");
    let stock = serde_json::json!({"type": "kubernetes", "config": {"secret_suffix": "s", "insecure": false}});
    folder.write(".terraform/terraform.tfstate", &serde_json::json!({"backend": stock}).to_string());
    folder.fails("init -backend-config=insecure=true", "The backend has changed");
    folder.fails("init -backend-config=insecure=false", "names no cluster");
}

#[test]
fn a_changed_backend_waits_for_reconfigure() {
    let folder = Folder::applied(ONE);
    folder.write("name.tf", "variable \"name\" { default = \"a\" }\nlocals { file = \"${var.name}.tfstate\" }");
    set_backend(&folder, "backend \"local\" { path = local.file }");
    for line in ["plan", "init"] {
        folder.fails(line, "terraform.tfstate holds objects");
    }
    folder.ok("init -reconfigure");
    folder.ok("state push terraform.tfstate");
    folder.ok("plan -detailed-exitcode");
    assert_has(&folder.read("a.tfstate"), "terraform_data");
    for line in ["plan -var=name=b", "init -backend-config=path=b.tfstate"] {
        folder.fails(line, "The backend has changed");
    }
    folder.write("b.hcl", "path = \"b.tfstate\"");
    folder.ok("init -reconfigure -backend-config=b.hcl");
    folder.run("plan -detailed-exitcode").exits(2);
}

#[test]
fn a_new_block_leaves_no_other_workspace_behind() {
    let folder = Folder::new(ONE);
    folder.ok("TF_WORKSPACE=prod apply -auto-approve");
    set_backend(&folder, "backend \"local\" { path = \"only-the-default.tfstate\" }");
    folder.ok("TF_WORKSPACE=prod plan -detailed-exitcode");
    set_backend(&folder, "backend \"local\" { workspace_dir = \"elsewhere\" }");
    for line in ["TF_WORKSPACE=prod plan", "init"] {
        folder.fails(line, "terraform.tfstate.d/prod/terraform.tfstate holds objects");
    }
    folder.ok("init -migrate-state");
    std::fs::remove_dir_all(folder.path(".terraform")).unwrap();
    folder.ok("TF_WORKSPACE=prod plan -detailed-exitcode");
}

#[test]
fn a_new_block_leaves_no_journal_behind() {
    let folder = Folder::new(
        "resource \"terraform_data\" \"cut\" {\n provisioner \"local-exec\" { command = \"kill -9 $PPID\" }\n}",
    );
    assert_eq!(folder.run("apply -auto-approve").code, None);
    set_backend(&folder, "backend \"local\" { path = \"new.tfstate\" }");
    folder.fails("plan", "terraform.tfstate holds objects");
}

#[test]
fn the_kubernetes_backend_takes_no_cluster_from_its_surroundings() {
    let folder = Folder::new(ONE);
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    server.set_nonblocking(true).unwrap();
    let config = serde_json::json!({
        "current-context": "c",
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "clusters": [{"name": "c", "cluster": {"server": format!("http://{}", server.local_addr().unwrap())}}],
    });
    folder.write(".kube/config", &config.to_string());
    set_backend(&folder, "backend \"kubernetes\" { secret_suffix = \"s\" }");
    folder.fails("KUBECONFIG=.kube/config plan", "names no cluster");
    folder.fails("KUBE_CONFIG_PATH=~/.kube/config KUBE_CTX=other plan", "no context named \"other\"");
    assert!(server.accept().is_err());
    set_backend(&folder, "backend \"kubernetes\" { secret_sufix = \"s\" }");
    folder.fails("plan", "Did you mean \"secret_suffix\"?");
}

#[test]
fn remote_state_reads_another_folders_outputs() {
    let source = Folder::applied(ONE);
    let reader = |path: &str| {
        let path = source.path(path);
        Folder::new(&format!(
            "data \"terraform_remote_state\" \"r\" {{\n backend = \"local\"\n config = {{ path = {path:?} }}\n}}\n\
             output \"copy\" {{ value = data.terraform_remote_state.r.outputs.o }}"
        ))
    };
    assert_has(&reader("terraform.tfstate").ok("plan"), "+ copy = \"default\"");
    reader("absent.tfstate").fails("plan", "has no state");
}

#[test]
fn migrating_replaces_another_state_only_when_told_to() {
    let folder = Folder::applied(ONE);
    let (ours, theirs) = (folder.ok("state pull"), Folder::applied(ONE).read("terraform.tfstate"));
    folder.write("new.tfstate", &theirs);
    set_backend(&folder, "backend \"local\" { path = \"new.tfstate\" }");
    folder.fails("plan", "-migrate-state");
    for (line, answer) in [("init -migrate-state -input=false", "yes\n"), ("init -migrate-state", "no\n")] {
        assert_has(&folder.typing(line, answer).exits(1).err, "already has another state");
        assert_eq!(folder.read("new.tfstate"), theirs);
        folder.fails("plan", "terraform.tfstate holds objects");
    }
    folder.typing("init -migrate-state", "yes\n").exits(0);
    assert_eq!((folder.ok("state pull"), folder.read("new.tfstate.backup")), (ours.clone(), theirs.clone()));
    assert!(
        !folder.path("terraform.tfstate").exists() && folder.read("terraform.tfstate.backup").trim() == ours.trim()
    );

    folder.write("third.tfstate", &theirs);
    folder.ok("init -force-copy -backend-config=path=third.tfstate");
    assert_eq!(folder.read("third.tfstate").trim(), ours.trim());
    folder.ok("plan -detailed-exitcode");
}

#[test]
fn migrating_to_the_same_file_or_from_nothing_changes_no_state() {
    let folder = Folder::applied(ONE);
    let state = folder.read("terraform.tfstate");
    set_backend(&folder, "backend \"local\" { path = \"./terraform.tfstate\" }");
    folder.ok("init -force-copy -lock=false");
    folder.ok("init -reconfigure -backend-config=path=absent.tfstate");
    folder.ok("init -force-copy -backend-config=path=terraform.tfstate");
    assert_eq!(folder.read("terraform.tfstate"), state);
}

#[tokio::test]
async fn migrating_needs_both_locks() {
    use loam::state::{LocalStore, LockInfo, Store};
    let folder = Folder::applied(ONE);
    set_backend(&folder, "backend \"local\" { path = \"new.tfstate\" }");
    for file in ["terraform.tfstate", "new.tfstate"] {
        let holder = LocalStore::new(folder.path(file));
        holder.lock(&LockInfo::new("apply")).await.unwrap();
        folder.fails("init -migrate-state -lock-timeout=100ms", "The state is locked");
    }
    folder.ok("init -migrate-state");
    folder.ok("plan -detailed-exitcode");
}

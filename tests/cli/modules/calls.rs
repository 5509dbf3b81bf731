//! `init` and `plan` on the command line, beside OpenTofu on the same servers.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use serde_json::Value;

use super::{call, versioned};
use crate::servers::packages::{Access, GitServer, OciRegistry, SshServer, digest, tar_gz};
use crate::servers::registry::Registry;
use crate::support::{Folder, assert_has, json};

const LEAF: &str = "output \"path\" { value = path.module }\n";

/// A module that calls `source`, and gives both paths.
fn caller(source: &str) -> String {
    call("inner", source) + "output \"path\" { value = [path.module, module.inner.path] }\n"
}

/// A root module with a cache of its own, whose git cannot use the protocols of public hosts.
fn root(main: &str) -> Folder {
    let mut root = Folder::new(main);
    root.environment = format!("XDG_CACHE_HOME={} GIT_ALLOW_PROTOCOL=http:file", root.path("cache").display());
    root
}

fn trust(root: &mut Folder, certificates: &[String]) {
    root.write("ca.pem", &certificates.concat());
    root.environment += &format!(" SSL_CERT_FILE={}", root.path("ca.pem").display());
}

/// Each tool installs, and the other plans. The manifests and the outputs must be the same.
fn agree(root: &Folder, data_dir: &str) {
    let records = || -> Vec<Value> {
        let manifest = json(&root.read(&format!("{data_dir}/modules/modules.json")));
        let mut records = manifest["Modules"].as_array().unwrap().clone();
        records.sort_by_key(|record| record["Key"].to_string());
        records
    };
    root.tofu_ok("init");
    let stock = records();
    root.ok("plan -out=ours");
    fs::remove_dir_all(root.path(data_dir)).unwrap();
    root.ok("init");
    assert_eq!(records(), stock);
    root.tofu_ok("plan -out=theirs");
    let [ours, theirs] = [root.ok("show -json ours"), root.tofu_ok("show -json theirs")].map(|text| json(&text));
    assert_eq!(ours["output_changes"], theirs["output_changes"]);
}

#[test]
fn either_tool_plans_after_the_others_init() {
    let (git, registry, oci) = (GitServer::start(), Registry::start(), OciRegistry::start(Access::Password));
    let (url, beside) = (git.http("acme/r.git"), caller("../leaf"));
    let nested = caller(&format!("git::{url}//leaf"));
    let files = [("main.tf", LEAF), ("leaf/main.tf", LEAF), ("beside/main.tf", &beside), ("nested/main.tf", &nested)];
    let repository = git.repository("acme/r.git");
    let commit = repository.commit(&files);
    repository.git(&["tag", "release/1"]);
    let (checksum, path) = (digest(&tar_gz(&files)), repository.path.display());
    git.publish("m.tar.gz", tar_gz(&files));
    git.publish_with("page", &[("x-terraform-get", &format!("git::{url}//leaf"))], "");
    registry.publish_module("acme/net/aws", "1.2.0", &files);
    registry.publish_module_at("acme/git/aws", "2.0.0", &format!("git::{url}//beside?ref={commit}"));
    let manifest = oci.push_module("acme/m", "latest", &files);
    let sources = [
        "./local/../local/".into(),
        format!("{path}//beside"),
        format!("git::{path}"),
        format!("git::{url}//./beside/?ref=release/1&depth=1"),
        format!("git::{url}//nest*?ref={}", &commit[..7]),
        "github.com/acme/r/beside?ref=release/1".into(),
        "git@github.com:acme/r.git//leaf?ref=release/1&depth=1".into(),
        git.http(&format!("m.tar.gz//beside?checksum={checksum}")),
        git.http("page"),
        "acme/net/aws//nested".into(),
        format!("{}/acme/git/aws", registry.host()),
        oci.url("acme/m"),
        oci.url(&format!("acme/m//beside?digest={manifest}")),
    ];
    let block = |(index, source): (usize, &String)| {
        call(&format!("m{index}"), source) + &format!("output \"o{index}\" {{ value = module.m{index}.path }}\n")
    };
    let mut root = root(&sources.iter().enumerate().map(block).collect::<String>());
    root.write("local/main.tf", &nested);
    root.write(".terraformrc", &registry.host_blocks());
    root.write(".docker/config.json", &oci.docker_config());
    let instead = "insteadOf = https://github.com/\ninsteadOf = ssh://git@github.com/";
    root.write(".gitconfig", &format!("[url \"{}\"]\n{instead}\n", git.http("")));
    root.environment += &format!(" TF_CLI_CONFIG_FILE={}", root.path(".terraformrc").display());
    trust(&mut root, &[registry.ca(), oci.ca()]);
    agree(&root, ".terraform");

    let requests = || git.requests().len() + registry.requests().len() + oci.requests().len();
    let before = requests();
    root.ok("init");
    assert_eq!(requests(), before);
}

#[test]
fn paths_agree_with_another_data_folder() {
    let git = GitServer::start();
    git.publish("m.tgz", tar_gz(&[("main.tf", &caller("./leaf")), ("leaf/main.tf", LEAF)]));
    let elsewhere = tempfile::tempdir().unwrap();
    for data_dir in ["data/here", elsewhere.path().to_str().unwrap()] {
        let mut root = root(&caller(&git.http("m.tgz")));
        root.environment += &format!(" TF_DATA_DIR={data_dir}");
        agree(&root, data_dir);
    }
}

#[test]
fn a_changed_source_or_version_needs_another_init() {
    let registry = Registry::start();
    let publish = |version| registry.publish_module("acme/net/aws", version, &[("v", version)]);
    let source = format!("{}/acme/net/aws", registry.host());
    let mut root = root(&versioned("m", &source, "~> 1.0"));
    trust(&mut root, &[registry.ca()]);
    let installed = || root.read(".terraform/modules/m/v");
    publish("1.0.0");
    root.fails("plan", "module.m is not installed");
    root.ok("init");
    ["1.1.0", "2.0.0"].into_iter().for_each(publish);
    root.ok("init");
    assert_eq!(installed(), "1.0.0");
    root.ok("init -upgrade");
    assert_eq!(installed(), "1.1.0");
    root.ok("validate");

    for (main, message) in [
        (versioned("m", &source, "2.0.0"), "installed at version 1.1.0"),
        (call("m", &registry.url("/files/acme/net/aws/2.0.0.zip")), "has another source"),
    ] {
        root.write("main.tf", &main);
        assert_has(&root.fails("plan", message), "loam init");
        root.ok("init");
        assert_eq!(installed(), "2.0.0");
    }
}

#[test]
fn a_module_that_writes_into_its_folder_changes_no_other_copy() {
    let git = GitServer::start();
    let writer = r#"
variable "writes" { default = 0 }
resource "terraform_data" "a" {
  count = var.writes
  provisioner "local-exec" { command = "echo changed >> ${path.module}/data" }
}"#;
    let commit = git.repository("r").commit(&[("main.tf", writer), ("data", "")]);
    let source = format!("git::{}?ref={commit}", git.http("r"));
    let root = root(&(call("a", &source).replace("\n}", "\n  writes = 1\n}") + &call("b", &source)));
    let data = || ["a", "b"].map(|key| root.read(&format!(".terraform/modules/{key}/data")));
    root.ok("init");
    root.ok("apply -auto-approve");
    assert_eq!(data(), ["changed\n", ""]);
    let requests = git.requests().len();
    fs::remove_dir_all(root.path(".terraform")).unwrap();
    root.ok("init");
    assert_eq!((data(), git.requests().len()), (["", ""].map(String::from), requests));
}

#[test]
fn the_users_own_git_ssh_docker_and_netrc_settings_work() {
    let (git, oci) = (GitServer::start(), OciRegistry::start(Access::Token));
    let (ssh, repository) = (SshServer::start(&git), git.repository("r"));
    repository.commit(&[("main.tf", "")]);
    git.require_login("reader", "hunter2");
    oci.push_module("m", "latest", &[("main.tf", "")]);
    let sources = [format!("git::{}", git.http("r")), format!("git::{}", ssh.url(&repository)), oci.url("m")];
    let mut root = root(
        &(call("a", &sources[0]) + &call("b", &sources[1]) + &call("c", &sources[2]) + &call("d", &git.http("m.tgz"))),
    );
    git.publish("m.tgz", tar_gz(&[("main.tf", "")]));
    trust(&mut root, &[oci.ca()]);
    let home = root.path("").display().to_string();
    root.environment += &format!(" GIT_ALLOW_PROTOCOL=http:ssh PATH={home}bin:{}", std::env::var("PATH").unwrap());
    root.write("hosts", &ssh.known_hosts());
    let command = format!("ssh -F /dev/null -i {home}key -o IdentitiesOnly=yes -o UserKnownHostsFile={home}hosts");
    root.write(".gitconfig", &format!("[credential]\nhelper = store\n[core]\nsshCommand = {command}\n"));
    let install = |name: &str, text: &str| {
        root.write(name, text);
        fs::set_permissions(root.path(name), fs::Permissions::from_mode(0o700)).unwrap();
    };
    install("key", &ssh.new_key(""));
    let key = ssh.new_key("");
    assert_eq!(root.run("init").exits(1).err.matches("Check the credentials").count(), 4);

    let answer = format!(r#"{{"Username": "{}", "Secret": "{}"}}"#, OciRegistry::USER, OciRegistry::PASSWORD);
    install(".git-credentials", &format!("http://reader:hunter2@{}\n", git.plain_host()));
    install("key", &key);
    install(".netrc", "machine other login a password default\r\nmachine 127.0.0.1\r\n login reader password hunter2");
    install(".docker/config.json", r#"{"credsStore": "test"}"#);
    install("bin/docker-credential-test", &format!("#!/bin/sh\necho '{answer}'\n"));
    root.ok("init");
}

#[test]
fn mistakes_in_calls_are_named() {
    let git = GitServer::start();
    let endless = call("a", &git.http("self.tgz")) + &call("b", &git.http("self.tgz"));
    git.publish("self.tgz", tar_gz(&[("main.tf", &endless)]));
    git.publish("up.tgz", tar_gz(&[("main.tf", &call("a", "../../../local"))]));
    for (main, message) in [
        (call("m", &git.http("self.tgz")), "includes itself"),
        (call("m", &git.http("up.tgz")), "leads out of its package"),
        (call("m", "local"), "write \"./local\""),
        (call("m", "/no/such/folder"), "Cannot read /no/such/folder"),
        (call("m", &format!("s3::{}?aws_access_key_secret=hunter2", git.http("m.zip"))), "\"s3\" is not supported"),
        (call("m", &format!("http://me:hunter2@{}/none.zip", git.plain_host())), "404"),
        (versioned("m", &git.http("up.tgz"), "1.0.0"), "Only a module from a registry has a version"),
    ] {
        let root = root(&main);
        root.write("local/main.tf", "");
        let error = root.fails("init", message);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

#[test]
fn versions_are_chosen_and_kept_as_opentofu_does() {
    for is_stock in [true, false] {
        let registry = Registry::start();
        let [inner, outer] = ["inner", "outer"].map(|name| format!("{}/acme/{name}/aws", registry.host()));
        let publish = |version| registry.publish_module("acme/inner/aws", version, &[("v", version)]);
        for version in ["1.0.0", "2.0.0"] {
            registry.publish_module("acme/outer/aws", version, &[("main.tf", &versioned("inner", &inner, "~> 1"))]);
            publish(version);
        }
        let mut root = root("");
        trust(&mut root, &[registry.ca()]);
        let inner_under = |version| {
            root.write("main.tf", &versioned("m", &outer, version));
            if is_stock {
                root.tofu_ok("init")
            } else {
                root.ok("init")
            };
            root.read(".terraform/modules/m.inner/v")
        };
        assert_eq!(inner_under("1.0.0"), "2.0.0");
        publish("3.0.0");
        if !is_stock {
            let manifest = ".terraform/modules/modules.json";
            root.write(manifest, &format!("\u{feff}{}\r\n", root.read(manifest)));
        }
        assert_eq!(inner_under("1.0.0"), "2.0.0");
        assert_eq!(inner_under("2.0.0"), "3.0.0");
    }
}

#[test]
fn a_dot_for_the_folder_is_recorded_as_opentofu_does() {
    let (git, registry) = (GitServer::start(), Registry::start());
    git.repository("r").commit(&[("main.tf", LEAF)]);
    registry.publish_module("acme/net/aws", "1.0.0", &[("main.tf", LEAF)]);
    let main = caller(&format!("git::{}//.?ref=main", git.http("r")));
    let mut root = root(&(main + &call("m", &format!("{}/acme/net/aws//./", registry.host()))));
    trust(&mut root, &[registry.ca()]);
    agree(&root, ".terraform");
}

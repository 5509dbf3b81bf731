//! `loam init`: providers from registries and mirrors, the lock file, and the cache.

mod cache;
mod faults;
mod methods;
mod stock;

use std::fs;
use std::ops::Deref;

use crate::servers::registry::Registry;
use crate::support::{Done, Folder, assert_has, feed};

const LOCK: &str = ".terraform.lock.hcl";

/// A folder with a cache of its own, whose CLI configuration sends the public registries' names to a local one.
struct Client {
    folder: Folder,
    host_blocks: String,
}

/// It has `acme/a` 1.0.0, which cannot run.
fn registry() -> Registry {
    let registry = Registry::start();
    registry.publish_provider("acme/a", "1.0.0", b"one");
    registry
}

fn requiring(sources: &[&str]) -> String {
    let entry = |source: &&str| format!("{} = {{ source = {source:?} }}\n", source.rsplit('/').next().unwrap());
    format!("terraform {{\nrequired_providers {{\n{}}}\n}}\n", String::from_iter(sources.iter().map(entry)))
}

impl Client {
    /// It needs `acme/a`.
    fn new(registry: &Registry) -> Self {
        Self::of(registry, &requiring(&["acme/a"]))
    }

    fn of(registry: &Registry, main: &str) -> Self {
        let mut folder = Folder::new(main);
        let (ca, cache) = (registry.ca_file(), folder.path("cache"));
        folder.environment = format!("SSL_CERT_FILE={} XDG_CACHE_HOME={}", ca.display(), cache.display());
        let client = Self { folder, host_blocks: registry.host_blocks() };
        client.configure("");
        client
    }

    fn sharing_cache_of(mut self, other: &Self) -> Self {
        self.folder.environment.clone_from(&other.environment);
        self
    }

    fn configure(&self, text: &str) {
        self.write(".tofurc", &format!("{}{text}", self.host_blocks));
    }

    fn tofu(&self, line: &str) -> Done {
        feed(self.folder.tofu(&format!("{line} -no-color")), "")
    }

    /// Leaves what version control holds.
    fn clean(&self) {
        fs::remove_dir_all(self.path(".terraform")).unwrap();
    }

    /// Also forgets the lock file and the cache.
    fn reset(&self) {
        let _ = [".terraform", "cache"].map(|name| fs::remove_dir_all(self.path(name)));
        let _ = fs::remove_file(self.path(LOCK));
    }

    /// Where `init` put the executable of an `acme/a`.
    fn executable(version: &str) -> String {
        let platform = loam::install::platform();
        format!(
            ".terraform/providers/registry.opentofu.org/acme/a/{version}/{platform}/terraform-provider-a_v{version}"
        )
    }

    fn lock(&self) -> hcl::Body {
        hcl::parse(&self.read(LOCK)).unwrap()
    }
}

impl Deref for Client {
    type Target = Folder;

    fn deref(&self) -> &Folder {
        &self.folder
    }
}

#[test]
fn an_empty_folder_gets_a_plain_message_and_no_files() {
    let folder = Folder::new("");
    fs::remove_file(folder.path("main.tf")).unwrap();
    assert_has(&folder.ok("init"), "empty directory");
    assert_eq!(fs::read_dir(folder.path("")).unwrap().count(), 0);
}

#[test]
fn a_version_is_kept_until_an_upgrade() {
    let registry = registry();
    let client = Client::new(&registry);
    assert_has(&client.ok("init"), "acme/a v1.0.0");
    for version in ["1.10.0", "1.9.0", "2.0.0-rc1"] {
        registry.publish_provider("acme/a", version, version.as_bytes());
    }
    assert_has(&client.ok("init"), "acme/a v1.0.0");
    assert_has(&client.ok("init -upgrade"), "acme/a v1.10.0");
    assert_eq!(client.read(&Client::executable("1.10.0")), "1.10.0");
}

#[test]
fn a_read_only_lock_file_is_checked_before_anything_is_downloaded() {
    let registry = registry();
    Client::new(&registry).fails("init -lockfile=readonly", "out of date");
    assert_eq!(registry.requests().len(), 0);
}

#[test]
fn a_provider_that_only_the_state_needs_is_installed() {
    let registry = registry();
    let client = Client::of(&registry, "locals {}");
    let resource = serde_json::json!({
        "mode": "managed", "type": "a_thing", "name": "x", "provider": "provider[\"registry.terraform.io/acme/a\"]",
        "instances": [{"schema_version": 0, "attributes": {"id": "1"}}],
    });
    let state = serde_json::json!({"version": 4, "serial": 1, "lineage": "l", "resources": [resource]});
    client.write("terraform.tfstate", &state.to_string());
    assert!(!client.ok("init -backend=false").contains("acme/a"));
    client.ok("init");
    assert_eq!(client.read(&Client::executable("1.0.0")), "one");
}

#[test]
fn modules_are_fetched_and_upgraded_unless_get_is_false() {
    let registry = registry();
    registry.publish_module("acme/net/a", "1.0.0", &[("main.tf", &requiring(&["acme/a"]))]);
    let client = Client::of(&registry, "module \"m\" { source = \"acme/net/a\" }");
    client.fails("init -get=false", "loam init");
    assert_has(&client.ok("init"), "acme/a v1.0.0");
    registry.publish_module("acme/net/a", "2.0.0", &[("main.tf", "# newer")]);
    for (line, is_newer) in [("init", false), ("init -upgrade -get=false", false), ("init -upgrade", true)] {
        client.ok(line);
        assert_eq!(client.read(".terraform/modules/m/main.tf") == "# newer", is_newer, "{line}");
    }
}

#[test]
fn from_module_fills_only_an_empty_folder() {
    let registry = registry();
    let main = requiring(&["acme/a"]);
    registry.publish_module("acme/net/a", "1.0.0", &[("README", ""), ("sub/main.tf", &main), ("sub/files/x", "x")]);
    let client = Client::new(&registry);
    client.fails("init -from-module=acme/net/a", "is not empty");
    for (folder, source) in [("remote", "acme/net/a//sub"), ("local", "../remote")] {
        fs::create_dir(client.path(folder)).unwrap();
        client.fails(&format!("-chdir={folder} init -from-module=acme/missing/a"), "acme/missing/a");
        assert_has(&client.ok(&format!("-chdir={folder} init -from-module={source}")), "acme/a v1.0.0");
        assert_eq!(["main.tf", "files/x"].map(|name| client.read(&format!("{folder}/{name}"))), [&main, "x"]);
        assert_eq!(fs::read_dir(client.path(folder)).unwrap().count(), 4);
    }
}

#[test]
fn from_module_refuses_a_module_that_would_call_the_users_other_folders() {
    let folder = Folder::new("");
    folder.write("package/example/main.tf", "module \"m\" { source = \"../\" }");
    fs::create_dir(folder.path("new")).unwrap();
    folder.fails("-chdir=new init -from-module=../package//example", "outside its own folder");
    assert_eq!(fs::read_dir(folder.path("new")).unwrap().count(), 0);
}

#[test]
fn an_entry_that_nothing_needs_leaves_the_lock_file() {
    let registry = registry();
    registry.publish_provider("acme/b", "1.0.0", b"bee");
    let client = Client::of(&registry, &requiring(&["acme/a", "acme/b"]));
    client.ok("init");
    let both = client.read(LOCK);
    fs::remove_file(client.path("main.tf")).unwrap();
    client.ok("init");
    client.write("main.tf", &requiring(&["acme/a"]));
    assert!(!client.ok("init -lockfile=readonly").contains("Warning"));
    assert_eq!(client.read(LOCK), both);
    client.tofu("init").exits(0);
    let stock = client.lock();
    client.write(LOCK, &both);
    client.ok("init");
    assert_eq!((client.lock(), stock.blocks().count()), (stock.clone(), 1));
}

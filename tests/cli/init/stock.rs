//! OpenTofu installs from the test registry as loam does, and each can use what the other installed.

use std::fs;

use super::{Client, LOCK, registry, requiring};
use crate::servers::registry::{Registry, Signing};
use crate::support::{assert_has, feed};

const NULL: &str = "resource \"null_resource\" \"x\" {}\n";

fn real_registry() -> Registry {
    let registry = Registry::start();
    registry.publish_real_provider("hashicorp/null", "3.0.0");
    registry
}

#[test]
fn either_tool_plans_after_the_others_init() {
    let registry = real_registry();
    let (ours, theirs) = (Client::of(&registry, NULL), Client::of(&registry, NULL));
    ours.ok("init");
    assert_has(&theirs.tofu("init").exits(0).out, "(signed");
    assert_eq!(ours.lock(), theirs.lock());
    assert_eq!(["h1:", "zh:"].map(|scheme| ours.read(LOCK).matches(scheme).count()), [1, 2]);

    assert_has(&ours.tofu("plan").exits(0).out, "1 to add");
    assert_has(&theirs.ok("plan"), "1 to add");
    theirs.ok("init -lockfile=readonly");
    assert_eq!(registry.count(".zip"), 2);

    ours.clean();
    assert!(!ours.tofu("init -lockfile=readonly").exits(0).out.contains("Warning"));
    ours.ok("init");
    assert_has(&ours.ok("plan"), "1 to add");
}

#[test]
fn a_lock_file_from_terraform_is_served_by_the_registry_that_it_names() {
    let (terraforms, others) = (real_registry(), Registry::start());
    others.publish_provider("hashicorp/null", "3.0.0", b"another build");
    let client = Client::of(&terraforms, NULL);
    let line = "TF_CLI_CONFIG_FILE=.tofurc CHECKPOINT_DISABLE=1";
    let terraform = |command| feed(client.command("terraform", &format!("{line} {command}")), "").exits(0);
    terraform("init");
    let lock = client.read(LOCK);
    client.clean();
    let service = others.url("/v1/providers/");
    let other_host = format!("host \"registry.opentofu.org\" {{ services = {{ \"providers.v1\" = {service:?} }} }}");
    client.write(".tofurc", &(terraforms.host_blocks().replace("registry.opentofu.org", "unused.test") + &other_host));
    client.ok("init -lockfile=readonly");
    assert_has(&client.ok("plan"), "1 to add");
    assert_has(&terraform("plan").out, "1 to add");
    assert_eq!((client.read(LOCK), others.requests().len()), (lock, 0));
}

#[test]
fn opentofu_installs_modules_and_providers_by_discovery_with_a_token() {
    let registry = registry();
    let host = registry.host();
    registry.require_token("letmein");
    registry.publish_module("acme/net/a", "1.0.0", &[("main.tf", &requiring(&[&format!("{host}/acme/a")]))]);
    let client = Client::of(&registry, &format!("module \"m\" {{ source = \"{host}/acme/net/a\" }}"));
    client.tofu("init").exits(1);
    client.configure(&format!("credentials {host:?} {{ token = \"letmein\" }}"));
    client.tofu("init").exits(0);
    assert_has(&client.read(LOCK), &format!("{host}/acme/a"));
}

#[test]
fn signatures_are_judged_as_opentofu_judges_them() {
    let registry = registry();
    let private = format!("{}/acme/a", registry.host());
    for (signing, source, environment, code, message) in [
        (Signing::BySubkey, "acme/a", "", 0, "initialized"),
        (Signing::ByStranger, "acme/a", "", 1, "not signed by a valid key"),
        (Signing::Revoked, "acme/a", "", 1, "not signed by a valid key"),
        (Signing::Expired, "acme/a", "", 0, "has expired"),
        (Signing::Expired, &private, "", 0, "has expired"),
        (Signing::Expired, "acme/a", "OPENTOFU_ENFORCE_GPG_EXPIRATION=true", 1, "has expired"),
        (Signing::NoKey, "acme/a", "", 0, "is not signed"),
        (Signing::NoKey, "acme/a", "OPENTOFU_ENFORCE_GPG_VALIDATION=true", 1, "no signing key"),
        (Signing::NoKey, &private, "", 1, "no signing key"),
    ] {
        registry.sign(signing);
        let [ours, theirs] = [(); 2].map(|()| Client::of(&registry, &requiring(&[source])));
        let line = format!("{environment} init");
        let (done, stock) = (ours.run(&line), theirs.tofu(&line));
        assert_eq!([done.code, stock.code], [Some(code); 2], "{signing:?} {source} {line}: {}{}", done.err, stock.err);
        assert_has(&(done.out + &done.err), message);
        if code == 0 {
            assert_eq!(ours.lock(), theirs.lock(), "{signing:?}");
        }
    }
}

#[test]
fn a_mirrors_lock_file_is_the_one_that_opentofu_writes() {
    let registry = registry();
    let packed = Client::new(&registry);
    packed.tofu("providers mirror packed").exits(0);
    let network = format!("network_mirror {{ url = {:?} }}", registry.mirror_url());
    for method in [network, format!("filesystem_mirror {{ path = {:?} }}", packed.path("packed"))] {
        let [ours, theirs] = [(); 2].map(|()| Client::new(&registry));
        [&ours, &theirs].iter().for_each(|client| client.configure(&format!("provider_installation {{\n{method}\n}}")));
        ours.ok("init");
        theirs.tofu("init").exits(0);
        assert_eq!(ours.lock(), theirs.lock(), "{method}");
        assert_eq!(ours.read(&Client::executable("1.0.0")), "one");
    }
}

#[test]
fn a_lock_file_from_another_platform_gains_this_ones_hash_if_it_lists_the_archives() {
    let registry = registry();
    let [ours, theirs] = [(); 2].map(|()| Client::new(&registry));
    theirs.tofu("init").exits(0);
    let lock = theirs.read(LOCK);
    let own = lock.split('"').find(|text| text.starts_with("h1:")).unwrap();
    let foreign = lock.replace(own, &format!("h1:{}=", "A".repeat(43)));
    theirs.clean();
    let without_archives: String = foreign.split_inclusive('\n').filter(|line| !line.contains("zh:")).collect();
    for (text, code) in [(without_archives, 1), (foreign, 0)] {
        [&ours, &theirs].iter().for_each(|client| client.write(LOCK, &text));
        assert_eq!([ours.run("init").code, theirs.tofu("init").code], [Some(code); 2], "{text}");
        assert_eq!(ours.lock(), theirs.lock());
    }
    assert_has(&ours.read(LOCK), own);
}

#[test]
fn a_plugin_cache_folder_serves_both_tools() {
    let registry = registry();
    registry.publish_provider("acme/b", "1.0.0", b"bee");
    let client = Client::new(&registry);
    fs::create_dir(client.path("plugins")).unwrap();
    client.configure("plugin_cache_dir = \"$HOME/plugins\"");
    client.tofu("init").exits(0);
    client.write("main.tf", &requiring(&["acme/a", "acme/b"]));
    for _ in 0..2 {
        client.clean();
        client.ok("init");
        assert_eq!(registry.count(".zip"), 2);
    }
    assert!(!client.path("cache").exists());
    client.clean();
    client.tofu("init").exits(0);
}

//! Addresses as people write them.

use rand::prelude::*;

use super::*;

#[test]
fn an_address_is_recorded_in_full_and_shown_without_secrets() {
    for (source, recorded, shown) in [
        ("a/b/c//d/./e/", "registry.opentofu.org/a/b/c//d/e", "registry.opentofu.org/a/b/c"),
        ("Example.com:443/A/b/c", "example.com/A/b/c", "example.com/A/b/c"),
        ("github.com/o/r/x", "git::https://github.com/o/r.git//x", "git::https://github.com/o/r.git"),
        ("bitbucket.org/o/r.git//x", "git::https://bitbucket.org/o/r.git//x", "git::https://bitbucket.org/o/r.git"),
        ("git::me@h:r?ref=a/b&depth=1", "git::ssh://me@h/r?depth=1&ref=a%2Fb", "git::ssh://me@h/r?ref=a/b"),
        ("git::https://token@h/r?ref=", "git::https://token@h/r?ref=", "git::https://h/r"),
        ("https://u:p@h/a.zip//x?key=k", "https://u:p@h/a.zip//x?key=k", "https://h/a.zip"),
        ("oci://h:5000/a/b//x", "oci://h:5000/a/b//x", "oci://h:5000/a/b?tag=latest"),
        ("/a b//c", "file:///a%20b//c", "/a b"),
    ] {
        let address = Address::module(source, None).unwrap();
        assert_eq!((&*address.recorded, &*address.to_string()), (recorded, shown));
    }
}

#[test]
fn what_is_not_implemented_or_not_safe_is_refused() {
    for (source, message) in [
        ("s3::https://h/a.zip", "\"s3\" is not supported"),
        ("bucket.s3.amazonaws.com/a.zip", "\"s3\" is not supported"),
        ("gcs::https://h/a", "\"gcs\" is not supported"),
        ("www.googleapis.com/storage/v1/bucket/a.zip", "\"gcs\" is not supported"),
        ("hg::h/a", "\"hg\" is not supported"),
        ("ftp://h/a.zip", "\"ftp\" is not supported"),
        ("https://h/a.tar.zst", "\"tar.zst\" is not supported"),
        ("https://h/a.zip?checksum=file:https://h/sums", "in a file is not supported"),
        ("https://h/a.zip?checksum=sha256:12", "Invalid checksum"),
        ("git::ext::true", "Invalid source address"),
        ("git::ext://true", "not the URL of a git repository"),
        ("git::--upload-pack=true", "Invalid source address"),
        ("git::ssh://-oOption=x/r", "not the URL of a git repository"),
        ("git::ssh://%2doOption=x@h/r", "not the URL of a git repository"),
        ("git::https://h/r?ref=--all", "Invalid ref"),
        ("git::https://h/r?ref=a:b", "Invalid ref"),
        ("git::https://h/r?ref=v1//folder", "before ?ref="),
        ("git::https://h/r?rev=v1", "unknown argument \"rev\""),
        ("git::https://h/r//a/../..", "leads out"),
        ("oci://h/r:v1", "oci://HOST/REPOSITORY"),
        ("oci://h/r?tag=../x", "Invalid ref"),
        ("a/b", "Start a local path"),
        ("", "Start a local path"),
    ] {
        let error = Address::module(source, None).err().map_or_default(|errors| errors.to_string());
        assert!(error.contains(message), "{source}: {error}");
    }
    for url in ["-h:r", "me@-h:r", "h:-r", "ext::true", "/a/path", "me:password@h/r"] {
        assert!(Address::git(url, None).is_err(), "{url}");
    }
}

#[test]
fn no_address_panics_shows_its_password_or_gives_git_an_option() {
    let starts = ["", "git::", "git::https://", "git::ssh://", "https://", "oci://", "github.com/", "git::git@"];
    let parts = ["h", "-x", "/", "//", "..", ":", "::", "@", "?", "ref=", "&", "%", "é", "*", "[", ".zip", "a.b"];
    let mut random = StdRng::seed_from_u64(5);
    for _ in 0..20_000 {
        let start = *starts.choose(&mut random).unwrap();
        let login = if start.ends_with("://") && random.random() { "me:hunter2@" } else { "" };
        let rest: String = (0..random.random_range(0..8)).map(|_| *parts.choose(&mut random).unwrap()).collect();
        let source = format!("{start}{login}{rest}");
        let said = Address::module(&source, None).map_or_else(|errors| errors.to_string(), |it| it.pin_name());
        assert!(["hunter2", "git::-", "?ref=-"].iter().all(|text| !said.contains(text)), "{source}: {said}");
    }
}

#[test]
fn a_module_cannot_have_git_send_credentials_in_clear() {
    let is_private =
        |address: Result<Address>| matches!(address.unwrap().package, Package::Git(it) if it.repository.is_private);
    assert!(!is_private(Address::module("git::http://example.com/r", None)));
    assert!(is_private(Address::git("http://example.com/r", None)));
    for source in ["git::https://example.com/r", "git::http://127.0.0.1/r", "git@example.com:r"] {
        assert!(is_private(Address::module(source, None)), "{source}");
    }
    let outer = Repository::parse("https://example.com/r").unwrap();
    assert!(!outer.submodule("http://example.com/s").unwrap().is_private);
}

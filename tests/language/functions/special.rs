//! Functions that OpenTofu's console cannot check on its own.

use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use loam::eval::{Environment, Evaluator, NoFiles, NoScope};
use loam::value::{Type, Value, json, quote};
use rsa::pkcs1::EncodeRsaPrivateKey;
use rsa::pkcs8::{EncodePrivateKey, LineEnding};
use rsa::traits::{PrivateKeyParts, PublicKeyParts};

use crate::{oracle, world};

fn at_plan(text: &str) -> loam::diagnostic::Result<Value> {
    let plan_timestamp = "2030-01-02T03:04:05.9Z".parse().ok();
    let environment = Environment { files: Arc::new(NoFiles), pure_only: true, plan_timestamp, console: false };
    Evaluator::new(environment).evaluate(&world::parse(text)?, &NoScope)
}

#[test]
fn a_plan_knows_its_own_time_and_nothing_random() {
    assert_eq!(at_plan("plantimestamp()").expect("a time"), Value::string("2030-01-02T03:04:05Z"));
    for text in ["timestamp()", "uuid()", "bcrypt(\"a\")"] {
        let value = at_plan(text).expect(text);
        assert!(!value.is_known() && value.ty() == Type::String, "{text}");
    }
    assert!(at_plan("type(1)").is_err());
}

/// Rust's tables grow with each release. The console prints each result, so this also checks which characters it escapes.
#[test]
fn each_character_of_the_first_two_planes_changes_case_as_in_opentofu() {
    let escapes = Vec::from_iter(('\u{80}'..='\u{1ffff}').map(|character| format!("\\U{:08x}", u32::from(character))));
    let texts = escapes.chunks(256).map(|chunk| chunk.join(" "));
    let calls = texts.flat_map(|text| ["lower", "upper", "title"].map(|function| format!("{function}(\"{text}\")")));
    oracle::compare(&calls.collect::<Vec<_>>());
}

#[test]
fn a_bcrypt_hash_verifies() {
    let hash = world::evaluate(r#"bcrypt("é")"#).expect("a hash");
    let hash = hash.as_str().expect("a string");
    assert!(hash.starts_with("$2a$10$") && bcrypt::verify("é", hash).expect("a valid hash"));
}

#[test]
fn rsadecrypt_reads_each_form_of_key() {
    let key = rsa::PrivateKey::new(&mut rand::rng(), 1024).expect("a key");
    let ciphertext = BASE64_STANDARD.encode(key.to_public_key().pkcs1v15_encrypt("é".as_bytes()).expect("it fits"));
    let pkcs1 = key.to_pkcs1_pem(LineEnding::LF).expect("PEM").to_string();
    let pkcs8 = key.to_pkcs8_pem(LineEnding::CRLF).expect("PEM").to_string();
    let forms = [format!("text\n{pkcs1}\n"), pkcs1.replace("RSA", "EC"), pkcs1, pkcs8, openssh(&key), "a".to_owned()];
    let calls =
        forms.iter().flat_map(|pem| [&ciphertext, "YQ=="].map(|text| format!("rsadecrypt({text:?}, {})", quote(pem))));
    oracle::compare(&calls.collect::<Vec<_>>());
}

fn openssh(key: &rsa::PrivateKey) -> String {
    let field = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let number = |number: &rsa::BoxedUint| field(&[&[0], &*number.to_be_bytes_trimmed_vartime()].concat());
    let numbers = [key.n(), key.e(), key.d(), key.d(), &key.primes()[0], &key.primes()[1]].map(number).concat();
    let private = [vec![0; 8], field(b"ssh-rsa"), numbers, field(b"comment")].concat();
    let header = [b"openssh-key-v1\0".to_vec(), field(b"none"), field(b"none"), field(b""), vec![0, 0, 0, 1]].concat();
    let body = BASE64_STANDARD.encode([header, field(b""), field(&private)].concat());
    format!("-----BEGIN {0}-----\n{body}\n-----END {0}-----\n", "OPENSSH PRIVATE KEY")
}

/// The console starts no provider, so these go through an apply.
#[test]
fn the_terraform_providers_functions() {
    let calls = super::lines(include_str!("cases/terraform-provider.exprs"));
    let calls: Vec<String> = calls.map(|call| format!("try([provider::terraform::{call}], \"fails\")")).collect();
    let folder = tempfile::tempdir().expect("a scratch folder");
    let module = format!(
        "terraform {{\nrequired_providers {{\nterraform = {{ source = \"terraform.io/builtin/terraform\" }}\n}}\n}}\n\
         output \"all\" {{\nvalue = [{}]\n}}\n",
        calls.join(",\n")
    );
    std::fs::write(folder.path().join("main.tf"), module).expect("the folder is writable");
    let run = |arguments: &[&str]| {
        let output = oracle::tofu(folder.path()).args(arguments).output().expect("tofu runs");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        output.stdout
    };
    run(&["apply", "-auto-approve", "-no-color"]);
    let theirs = json::decode_implied(&run(&["output", "-json", "all"])).expect("JSON");
    let ours = calls.iter().map(|call| world::evaluate(call).expect(call));
    let differences: Vec<_> = calls.iter().zip(ours.zip(theirs.members())).filter(|(_, (a, b))| a != *b).collect();
    assert!(differences.is_empty() && theirs.members().count() == calls.len(), "{differences:#?}");
}

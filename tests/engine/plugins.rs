//! Each call of the plugin protocol, on real providers of both versions.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use loam::address::{Mode, ProviderSource};
use loam::diagnostic::{Outcome, Path};
use loam::provider::{BlockSchema, Factory, MoveSource, Nesting, Plugin, Provider, RawState, Remote, Schemas};
use loam::value::{Type, Value, json};
use serde_json::json;

use crate::support::provider_executable;

pub fn plugin(name: &str, executable: PathBuf, cache: Option<PathBuf>) -> Plugin {
    Plugin::new(ProviderSource::implied(name), executable, format!("h1:/{name}"), std::env::temp_dir(), cache)
}

pub struct Running {
    pub schemas: Arc<Schemas>,
    pub provider: Arc<dyn Provider>,
}

impl Running {
    pub async fn of(plugin: &Plugin) -> Self {
        Self { schemas: plugin.schemas().await.unwrap(), provider: plugin.start().await.unwrap() }
    }

    async fn start(name: &str) -> Self {
        Self::of(&plugin(name, provider_executable(name), None)).await
    }

    async fn configured(name: &str, config: serde_json::Value) -> Self {
        let running = Self::start(name).await;
        let config = fill(&running.schemas.provider(), config);
        assert_eq!(running.provider.validate_config(&config).await.to_string(), "");
        assert_eq!(running.provider.configure(&config).await.to_string(), "");
        running
    }

    pub fn config(&self, mode: Mode, kind: &str, written: serde_json::Value) -> Value {
        fill(&self.schemas.resource(mode, kind).unwrap().unwrap().block, written)
    }

    pub async fn plan_create(&self, kind: &str, config: &Value) -> Remote {
        clean(self.provider.plan(kind, &Value::null(config.ty()).into(), config, config, None).await).object
    }

    async fn create(&self, kind: &str, config: &Value) -> Remote {
        assert_eq!(self.provider.validate(Mode::Managed, kind, config).await.to_string(), "");
        let planned = self.plan_create(kind, config).await;
        assert!(!planned.value.is_wholly_known());
        clean(self.provider.apply(kind, &Value::null(config.ty()), &planned, config, None).await).object
    }
}

fn fill(block: &BlockSchema, written: serde_json::Value) -> Value {
    let decoded = json::decode(written.to_string().as_bytes(), block.ty()).unwrap();
    block
        .empty_value()
        .map_children(|step, empty| decoded.child(&step).filter(|value| !value.is_null()).unwrap_or(empty).clone())
}

fn clean<T>(outcome: Outcome<T>) -> T {
    assert_eq!(outcome.diagnostics.to_string(), "");
    outcome.value.unwrap()
}

fn text<'a>(value: &'a Value, name: &str) -> &'a str {
    value.get(name).unwrap().as_str().unwrap()
}

#[tokio::test]
async fn a_file_is_created_stored_read_and_deleted() {
    let (local, folder, kind) =
        (Running::configured("local", json!({})).await, tempfile::tempdir().unwrap(), "local_file");
    let path = folder.path().join("a");
    let config = local.config(Mode::Managed, kind, json!({"filename": path, "content": "é"}));
    let created = local.create(kind, &config).await;

    let stored = json::encode(&created.value, &config.ty()).unwrap();
    assert_eq!(clean(local.provider.upgrade(kind, 0, RawState::Json(stored.as_bytes())).await), created.value);
    assert_eq!(clean(local.provider.read(kind, &created, None).await), created);
    let lookup = local.config(Mode::Data, kind, json!({"filename": path}));
    assert_eq!(text(&clean(local.provider.read_data(kind, &lookup, None).await), "content"), "é");

    let edited = local.config(Mode::Managed, kind, json!({"filename": path, "content": "b"}));
    let planned = clean(local.provider.plan(kind, &created, &edited, &edited, None).await);
    assert_eq!((planned.requires_replace, planned.legacy), (vec![Path::attribute("content")], false));

    let null = Value::null(config.ty());
    let deleted = clean(local.provider.apply(kind, &created.value, &null.clone().into(), &null, None).await);
    assert!(deleted.object.value.is_null() && !path.exists());
    assert!(clean(local.provider.read(kind, &created, None).await).value.is_null());
}

#[tokio::test]
async fn an_imported_object_is_read_and_an_old_schema_is_upgraded() {
    let random = Running::start("random").await;
    let imported = clean(random.provider.import("random_integer", Some("4,1,9"), None).await);
    assert_eq!((&*imported[0].0, imported[0].1.value.get("result")), ("random_integer", Some(&Value::int(4))));
    let old = RawState::Json(br#"{"id":"abc","result":"abc","length":3,"number":false}"#);
    let upgraded = clean(random.provider.upgrade("random_string", 1, old).await);
    assert_eq!(upgraded.get("numeric"), Some(&Value::bool(false)));
}

#[tokio::test]
async fn a_providers_error_keeps_its_attribute_and_gives_no_value() {
    let random = Running::start("random").await;
    let config = random.config(Mode::Managed, "random_string", json!({"length": 0}));
    let errors = random.provider.validate(Mode::Managed, "random_string", &config).await;
    assert_eq!(errors.errors().map(|error| &error.path).collect::<Vec<_>>(), [&Path::attribute("length")]);
    let refused = random.provider.import("random_integer", Some("x"), None).await;
    assert!(refused.value.is_none() && refused.diagnostics.has_errors());

    let (provider, raw) = (&ProviderSource::implied("null"), RawState::Json(b"{}"));
    let from = MoveSource { provider, kind: "null_resource", version: 0, raw, private: &Bytes::new(), identity: None };
    let message = random.provider.move_state("random_pet", from).await.diagnostics.to_string();
    assert!(message.contains("null_resource") && message.contains("hashicorp/null"), "{message}");
}

#[tokio::test]
async fn an_ephemeral_resource_opens_and_closes() {
    let (tls, kind) = (Running::configured("tls", json!({})).await, "tls_private_key");
    let config = tls.config(Mode::Ephemeral, kind, json!({"algorithm": "ED25519"}));
    assert_eq!(tls.provider.validate(Mode::Ephemeral, kind, &config).await.to_string(), "");
    let opened = clean(tls.provider.open(kind, &config).await);
    assert!(text(&opened.value, "public_key_openssh").starts_with("ssh-ed25519"));
    assert_eq!(opened.renew_at, None);
    assert!(tls.provider.renew(kind, &opened.private).await.diagnostics.to_string().contains("Renew Not Implemented"));
    assert_eq!(tls.provider.close_ephemeral(kind, &opened.private).await.to_string(), "");
}

#[tokio::test]
async fn a_function_gives_its_result_or_names_the_bad_argument() {
    let time = Running::start("time").await;
    let parsed = time.provider.call("rfc3339_parse", &[Value::string("2020-02-03T04:05:06Z")]).await.unwrap();
    assert_eq!(parsed.get("day"), Some(&Value::int(3)));
    let error = time.provider.call("rfc3339_parse", &[Value::string("soon")]).await.unwrap_err();
    assert!(error.to_string().contains("\"timestamp\""), "{error}");
}

#[tokio::test]
async fn protocol_6_carries_nested_attributes() {
    let (restapi, kind) =
        (Running::configured("restapi", json!({"uri": "http://127.0.0.1:1"})).await, "restapi_object");
    let schema = restapi.schemas.resource(Mode::Managed, kind).unwrap().unwrap();
    let nested = schema.block.attributes["read_search"].nested.as_ref().unwrap();
    assert_eq!((nested.nesting, &nested.block.attributes["search_key"].ty), (Nesting::Single, &Type::String));
    let search = json!({"search_key": "k", "search_value": "v"});
    let config = restapi.config(Mode::Managed, kind, json!({"path": "/a", "data": "{}", "read_search": search}));
    assert_eq!(restapi.provider.validate(Mode::Managed, kind, &config).await.to_string(), "");
    assert_eq!(restapi.plan_create(kind, &config).await.value.get("read_search"), config.get("read_search"));
}

#[tokio::test]
async fn protocol_6_carries_identity_and_write_only_attributes() {
    let (kubernetes, kind) = (Running::start("kubernetes").await, "kubernetes_secret_v1");
    for mode in [Mode::Managed, Mode::Data, Mode::Ephemeral] {
        assert!(kubernetes.schemas.type_names(mode).all(|kind| kubernetes.schemas.resource(mode, kind).is_ok()));
    }
    let schema = kubernetes.schemas.resource(Mode::Managed, kind).unwrap().unwrap();
    let written = json!({"metadata": [{"name": "a"}], "data_wo": {"k": "v"}, "data_wo_revision": 1});
    let config = kubernetes.config(Mode::Managed, kind, written);
    assert_eq!(schema.block.write_only_paths(&config), ["binary_data_wo", "data_wo"].map(Path::attribute));
    assert_eq!(kubernetes.provider.validate(Mode::Managed, kind, &config).await.to_string(), "");

    let stored = br#"{"api_version":"v1","kind":"Secret","name":"a","namespace":"b"}"#;
    let version = schema.identity.as_ref().unwrap().version;
    assert_eq!(text(&clean(kubernetes.provider.upgrade_identity(kind, version, stored).await), "namespace"), "b");
}

#[tokio::test]
async fn cached_schemas_need_no_process_and_a_damaged_cache_is_only_a_miss() {
    let cache = tempfile::tempdir().unwrap();
    let null = |executable| plugin("null", executable, Some(cache.path().into()));
    let schema = async |plugin: Plugin| plugin.schemas().await?.resource(Mode::Managed, "null_resource");
    let fetched = schema(null(provider_executable("null"))).await;
    assert!(matches!(fetched, Ok(Some(_))));
    assert_eq!(schema(null("/missing".into())).await, fetched);

    let cached = Running::of(&null(provider_executable("null"))).await;
    let created = cached.create("null_resource", &cached.config(Mode::Managed, "null_resource", json!({}))).await;
    assert!(created.value.is_wholly_known());

    let file = walkdir::WalkDir::new(&cache).into_iter().last().unwrap().unwrap().into_path();
    let bytes = std::fs::read(&file).unwrap();
    std::fs::write(&file, &bytes[..bytes.len() - 2]).unwrap();
    assert!(schema(null("/missing".into())).await.is_err());
    assert_eq!(schema(null(provider_executable("null"))).await, fetched);
    assert_eq!(schema(plugin("null", provider_executable("null"), Some("/dev/null/cache".into()))).await, fetched);
}

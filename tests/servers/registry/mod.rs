//! A registry of modules and providers, and a network mirror, over TLS. Stock `tofu init` installs from it.

mod routes;
mod signing;
pub(super) mod tls;

use std::collections::BTreeMap;
use std::io::{Cursor, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard};

use bytes::Bytes;
use sha2::{Digest, Sha256};
use tokio_util::sync::{CancellationToken, DropGuard};
use zip::write::SimpleFileOptions;

pub use self::signing::Signing;

/// It serves from a thread of its own, for tests with a runtime or without, until it is dropped.
pub struct Registry {
    port: u16,
    folder: tempfile::TempDir,
    content: Arc<Mutex<Content>>,
    _stop: DropGuard,
}

#[derive(Clone, Debug)]
pub struct Logged {
    pub path: String,
    pub authorization: Option<String>,
}

#[derive(Clone)]
pub enum Fault {
    Status(u16),
    /// 429, with this many seconds in `Retry-After`.
    Busy(u32),
    /// To the same path under this origin.
    Redirect(String),
    /// This in place of the real body.
    Body(Vec<u8>),
    /// Half of the body, and then the connection ends.
    CutShort,
    /// Half of the body, and then nothing.
    Stall,
}

#[derive(Default)]
struct Content {
    /// By `NAMESPACE/NAME`, then by version.
    providers: BTreeMap<String, BTreeMap<String, Archive>>,
    /// By `NAMESPACE/NAME/SYSTEM`, then by version: what `X-Terraform-Get` says.
    modules: BTreeMap<String, BTreeMap<String, String>>,
    files: BTreeMap<String, Bytes>,
    token: Option<String>,
    signing: Signing,
    faults: Vec<(String, Fault, usize)>,
    log: Vec<Logged>,
}

struct Archive {
    name: String,
    sha256: String,
}

impl Registry {
    pub fn start() -> Self {
        let socket = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, folder) = (socket.local_addr().unwrap().port(), tempfile::tempdir().unwrap());
        let (ca, acceptor) = tls::authority();
        std::fs::write(folder.path().join("ca.pem"), ca).unwrap();
        let (content, stop) = (Arc::<Mutex<Content>>::default(), CancellationToken::new());
        let (router, stopped) = (routes::router(content.clone()), stop.clone());
        std::thread::spawn(move || {
            let serve = async { axum::serve(tls::Listener::new(socket, acceptor), router).await };
            let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
            runtime.block_on(stopped.run_until_cancelled(serve));
        });
        Self { port, folder, content, _stop: stop.drop_guard() }
    }

    /// For addresses such as `HOST/acme/network/aws`.
    pub fn host(&self) -> String {
        format!("127.0.0.1:{}", self.port)
    }

    pub fn url(&self, path: &str) -> String {
        format!("https://{}{path}", self.host())
    }

    /// It mirrors each provider under every host.
    pub fn mirror_url(&self) -> String {
        self.url("/mirror/")
    }

    /// For `SSL_CERT_FILE`.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.pem")
    }

    pub fn ca(&self) -> String {
        std::fs::read_to_string(self.ca_file()).unwrap()
    }

    /// CLI configuration that makes this both public registries.
    pub fn host_blocks(&self) -> String {
        let (modules, providers) = (self.url("/v1/modules/"), self.url("/v1/providers/"));
        let services = format!("services = {{\n\"modules.v1\" = {modules:?}\n\"providers.v1\" = {providers:?}\n}}");
        ["registry.opentofu.org", "registry.terraform.io"]
            .map(|it| format!("host {it:?} {{\n{services}\n}}\n"))
            .concat()
    }

    /// `address` is `NAMESPACE/NAME`, and NAME one of the providers in `LOAM_PLUGIN_DIR`. Any version will do.
    pub fn publish_real_provider(&self, address: &str, version: &str) {
        let real = Path::new(&std::env::var("LOAM_PLUGIN_DIR").unwrap()).join("registry.opentofu.org/hashicorp");
        let files = walkdir::WalkDir::new(real.join(address.rsplit('/').next().unwrap())).follow_links(true);
        let binary = files.into_iter().flatten().find(|entry| entry.file_type().is_file()).unwrap();
        self.publish_provider(address, version, &std::fs::read(binary.path()).unwrap());
    }

    /// The executable need not be one, if nothing runs it.
    pub fn publish_provider(&self, address: &str, version: &str, executable: &[u8]) {
        let name = format!("terraform-provider-{}_v{version}", address.rsplit('/').next().unwrap());
        self.publish_archive(address, version, zip(&[(&name, executable), ("LICENSE", b"Public domain.\n")]));
    }

    pub fn publish_archive(&self, address: &str, version: &str, archive: Vec<u8>) {
        let (provider, platform) = (address.rsplit('/').next().unwrap(), loam::install::platform());
        let name = format!("terraform-provider-{provider}_{version}_{platform}.zip");
        let sha256 = hex::encode(Sha256::digest(&archive));
        self.publish_file(&format!("{address}/{name}"), archive);
        self.content().providers.entry(address.into()).or_default().insert(version.into(), Archive { name, sha256 });
    }

    /// `address` is `NAMESPACE/NAME/SYSTEM`.
    pub fn publish_module(&self, address: &str, version: &str, files: &[(&str, &str)]) {
        let name = format!("{address}/{version}.zip");
        self.publish_file(&name, zip(&files.iter().map(|(name, text)| (*name, text.as_bytes())).collect::<Vec<_>>()));
        self.publish_module_at(address, version, &format!("/files/{name}"));
    }

    /// A module whose package is at any module address, such as a `git::` one.
    pub fn publish_module_at(&self, address: &str, version: &str, location: &str) {
        self.content().modules.entry(address.into()).or_default().insert(version.into(), location.into());
    }

    /// At `/files/NAME`.
    pub fn publish_file(&self, name: &str, bytes: Vec<u8>) {
        self.content().files.insert(name.into(), bytes.into());
    }

    /// For the protocols' documents. Files stay public, as a registry's signed URLs are.
    pub fn require_token(&self, token: &str) {
        self.content().token = Some(token.into());
    }

    pub fn sign(&self, signing: Signing) {
        self.content().signing = signing;
    }

    /// For the next `times` requests whose paths end in `suffix`.
    pub fn inject(&self, suffix: &str, fault: Fault, times: usize) {
        self.content().faults.push((suffix.into(), fault, times));
    }

    pub fn requests(&self) -> Vec<Logged> {
        self.content().log.clone()
    }

    /// How many requests had a path that ends in `suffix`.
    pub fn count(&self, suffix: &str) -> usize {
        self.content().log.iter().filter(|request| request.path.ends_with(suffix)).count()
    }

    fn content(&self) -> MutexGuard<'_, Content> {
        self.content.lock().unwrap()
    }
}

/// Equal files give equal bytes.
pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in files {
        let options = SimpleFileOptions::default().last_modified_time(zip::DateTime::default());
        archive.start_file(*name, options.unix_permissions(0o755).compression_level(Some(2))).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

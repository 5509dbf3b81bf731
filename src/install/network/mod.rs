//! HTTP for installing things: retries, proxies, custom CAs, credentials, size limits and service discovery.

mod discovery;
mod failure;
mod request;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use reqwest::{Certificate, Client, redirect};
use tokio::sync::{OnceCell, Semaphore};
use url::Url;

pub use self::discovery::Services;
pub use self::failure::{Failure, shown};
pub use self::request::{Reply, Request, is_private};
use super::credentials::{Credentials, host_of, normal_host};

const CONNECT_LIMIT: Duration = Duration::from_secs(15);
const SILENCE_LIMIT: Duration = Duration::from_secs(30);
const REQUESTS_AT_ONCE: usize = 16;

/// How far a download has come.
pub struct Progress<'a> {
    pub label: &'a str,
    pub received: u64,
    pub total: Option<u64>,
    /// It has ended, well or badly.
    pub ended: bool,
}

/// Cheap to clone. Proxies come from `HTTPS_PROXY`, `HTTP_PROXY` and `NO_PROXY`, and CAs from the system,
/// `SSL_CERT_FILE` and `SSL_CERT_DIR`.
#[derive(Clone)]
pub struct Network {
    pub on_progress: Arc<dyn Fn(Progress) + Send + Sync>,
    /// How long a server may send nothing before the request is made again.
    pub silence_limit: Duration,
    shared: Arc<Shared>,
}

type Discovery = OnceCell<Result<Services, Failure>>;

struct Shared {
    credentials: Credentials,
    /// By extra CA. Made on first use, since reading the system's CAs takes a while.
    clients: Mutex<BTreeMap<Option<String>, Client>>,
    services: Mutex<BTreeMap<String, Arc<Discovery>>>,
    slots: Semaphore,
}

impl Default for Network {
    fn default() -> Self {
        Self::new(Credentials::default(), BTreeMap::new())
    }
}

impl Network {
    /// The hosts in `known` are never asked for their services.
    pub fn new(credentials: Credentials, known: BTreeMap<String, Services>) -> Self {
        let known = known.into_iter().map(|(host, services)| (normal_host(&host), Arc::new(Ok(services).into())));
        let shared = Shared {
            credentials,
            clients: Mutex::default(),
            services: Mutex::new(known.collect()),
            slots: Semaphore::new(REQUESTS_AT_ONCE),
        };
        Self { on_progress: Arc::new(|_| ()), silence_limit: SILENCE_LIMIT, shared: Arc::new(shared) }
    }

    pub fn credentials(&self) -> &Credentials {
        &self.shared.credentials
    }

    /// A GET with the credentials of the URL's host, which travel only over HTTPS or loopback.
    pub fn get(&self, url: &Url) -> Request<'_> {
        Request::new(self, url)
    }

    fn client(&self, url: &Url) -> reqwest::Result<Client> {
        let ca = self.credentials().ca_for(&host_of(url));
        let mut clients = self.shared.clients.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(client) = clients.get(&ca) {
            return Ok(client.clone());
        }
        let client = Client::builder()
            .user_agent(concat!("loam/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(CONNECT_LIMIT)
            .read_timeout(self.silence_limit)
            .http2_adaptive_window(true)
            .tls_certs_merge(Certificate::from_pem_bundle(ca.as_deref().unwrap_or_default().as_bytes())?)
            .build()?;
        Ok(clients.entry(ca).or_insert(client).clone())
    }
}

//! Getting modules and providers: the network, the cache, and the lock file.

mod cache;
mod cli_config;
mod cli_syntax;
mod credentials;
mod files;
mod network;
pub mod packages;
mod providers;
mod settings;

pub use cache::{Cache, Draft, Entry};
pub use cli_config::cache_dir;
pub use credentials::{Credentials, HostCredentials, Login};
pub use network::{Failure, Network, Progress, Reply, Request, Services, shown};
pub use providers::{HeadStart, InitOptions, Installed, Installer, platform};
pub use settings::{Method, Origin, Settings};

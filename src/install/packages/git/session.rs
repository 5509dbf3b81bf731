//! Running git for one repository, with that host's credentials and no way to ask a person for more.
//!
//! Secrets reach git through its environment and a private folder that goes with the session.

use std::ffi::OsString;
use std::fs::{OpenOptions, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::{Duration, Instant};

use backon::{ExponentialBuilder, Retryable};
use tempfile::TempDir;
use tokio::process::Command;

use super::{Repository, limits};
use crate::diagnostic::{Diagnostics, Result};
use crate::install::HostCredentials;
use crate::install::packages::{Fetcher, Limits, messages};

const COMMAND_LIMIT: Duration = Duration::from_secs(15 * 60);
const RETRY_WITHIN: Duration = Duration::from_secs(3 * 60);
const RETRIES: usize = 3;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
const MAX_MESSAGE_CHARS: usize = 1000;
const SYSTEM_CAS: &str = "/etc/ssl/certs/ca-certificates.crt";

/// What git says of a failure that may pass by itself.
const PASSING: [&str; 12] = [
    "error: 429",
    "error: 5",
    "HTTP 429",
    "HTTP 5",
    "timed out",
    "too slow",
    "Connection reset",
    "Connection closed",
    "Empty reply",
    "early EOF",
    "unexpected disconnect",
    "Temporary failure",
];

/// Set when loam itself runs in a git hook, and about another repository.
const INHERITED: [&str; 7] = [
    "GIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_NAMESPACE",
    "GIT_SHALLOW_FILE",
];

/// Git asks a helper only about the host that it is set for, also after a redirect.
const LOGIN_HELPER: &str =
    r#"!f() { test "$1" != get || printf 'username=%s\npassword=%s\n' "$LOAM_GIT_USER" "$LOAM_GIT_PASSWORD"; }; f"#;
const PASSPHRASE_SCRIPT: &str = "#!/bin/sh\nprintf '%s\\n' \"$LOAM_GIT_PASSPHRASE\"\n";

pub struct Session<'a> {
    pub repository: &'a Repository,
    fetcher: &'a Fetcher,
    folder: TempDir,
    environment: Vec<(String, OsString)>,
    config_count: usize,
    secrets: Vec<String>,
}

impl<'a> Session<'a> {
    pub fn new(fetcher: &'a Fetcher, repository: &'a Repository) -> Result<Self> {
        let start = || {
            let folder =
                tempfile::Builder::new().prefix("loam-git-").permissions(Permissions::from_mode(0o700)).tempdir()?;
            // The user's own settings from the environment come first, and stay.
            let config_count = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|it| it.parse().ok()).unwrap_or(0);
            let mut session =
                Self { repository, fetcher, folder, environment: Vec::new(), config_count, secrets: Vec::new() };
            session.prepare()?;
            Ok(session)
        };
        start().map_err(|error: io::Error| messages::cannot("make a folder for git", error))
    }

    /// Git's standard output. What may pass is tried again.
    pub async fn run(&self, arguments: &[&str]) -> Result<String> {
        self.run_in(self.folder.path(), arguments).await
    }

    pub async fn run_in(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        let start = Instant::now();
        (|| self.attempt(folder, arguments))
            .retry(ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).with_max_times(RETRIES).with_jitter())
            .when(|errors| mentions(errors, &PASSING) && start.elapsed() < RETRY_WITHIN)
            .await
    }

    async fn attempt(&self, folder: &Path, arguments: &[&str]) -> Result<String> {
        let _slot = self.fetcher.git_slots.acquire().await;
        let mut command = Command::new("git");
        for name in INHERITED {
            command.env_remove(name);
        }
        command.args(arguments).current_dir(folder).envs(self.environment.iter().cloned());
        let limit = if arguments.first() == Some(&"ls-remote") { 2 * self.silence_limit() } else { COMMAND_LIMIT };
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
        let child = command.spawn().map_err(|error| messages::cannot("run git, which this source needs", error))?;
        let output = tokio::time::timeout(limit, limits::output(child, self.folder.path(), Limits::SOURCE.bytes));
        let output = output.await.map_err(|_| self.failed(&format!("git timed out after {limit:?}")))?;
        let output = output.map_err(|error| messages::cannot(format!("fetch {}", self.repository), error))?;
        if !output.status.success() {
            return Err(self.failed(&String::from_utf8_lossy(&output.stderr)));
        }
        Ok(String::from_utf8_lossy_owned(output.stdout))
    }

    fn silence_limit(&self) -> Duration {
        self.fetcher.settings.network.silence_limit
    }

    fn failed(&self, said: &str) -> Diagnostics {
        let said: String = said.split_inclusive('\n').filter(|line| !line.contains("askpass response")).collect();
        let secrets = self.secrets.iter().filter(|secret| !secret.is_empty());
        let said = secrets.fold(said.trim().to_owned(), |said, secret| said.replace(secret, "(hidden)"));
        let said: String = said.chars().filter(|c| *c == '\n' || !c.is_control()).take(MAX_MESSAGE_CHARS).collect();
        messages::git_failed(self.repository, &self.repository.host, &said)
    }

    fn prepare(&mut self) -> io::Result<()> {
        self.set("GIT_DIR", self.folder.path().join("repository"));
        self.set("LC_ALL", "C");
        self.set("GIT_TERMINAL_PROMPT", "0");
        self.set("GCM_INTERACTIVE", "never");
        self.set("SSH_ASKPASS", "false");
        self.set("SSH_ASKPASS_REQUIRE", "force");
        if self.fetcher.is_confined() {
            self.set("GIT_ALLOW_PROTOCOL", "https:http:ssh:git");
        }
        self.configure("protocol.ext.allow", "never");
        self.configure("core.hooksPath", "/dev/null");
        self.configure("core.fsmonitor", "false");
        self.configure("maintenance.auto", "false");
        self.configure("http.lowSpeedLimit", "1");
        self.configure("http.lowSpeedTime", &self.silence_limit().as_secs().max(1).to_string());
        // Git LFS looks for its server here.
        self.configure("remote.origin.url", &self.repository.url);

        let Repository { scheme, host, is_private, login, key, .. } = self.repository;
        let mut given = if *is_private { self.fetcher.credentials(host) } else { HostCredentials::default() };
        if scheme == "ssh" {
            if let (None, Some((name, _port))) = (&given.ssh_key, host.rsplit_once(':')) {
                given = self.fetcher.credentials(name);
            }
            return self.prepare_ssh(HostCredentials { ssh_key: key.clone().or(given.ssh_key.clone()), ..given });
        }
        match login {
            // A user with no password names an account, whose password is elsewhere. Or it is a token.
            Some(own) if !own.password.is_empty() || (given.login.is_none() && given.token.is_none()) => {
                self.prepare_http(HostCredentials { login: login.clone(), token: None, ..given })
            }
            _ => self.prepare_http(given),
        }
    }

    fn prepare_http(&mut self, given: HostCredentials) -> io::Result<()> {
        let origin = format!("{}://{}", self.repository.scheme, self.repository.host);
        if let Some(ca) = self.fetcher.settings.network.credentials().ca_for(&self.repository.host) {
            // Git trusts this file in place of its usual one.
            let usual = std::env::var_os("GIT_SSL_CAINFO").unwrap_or(SYSTEM_CAS.into());
            let both = format!("{ca}\n{}", std::fs::read_to_string(usual).unwrap_or_default());
            let file = self.write("ca.pem", &both, 0o600)?;
            self.set("GIT_SSL_CAINFO", file);
        }
        if let Some(token) = given.token {
            self.configure(&format!("http.{origin}.extraHeader"), &format!("Authorization: Bearer {}", token.trim()));
            // Git would send the header to wherever it was redirected.
            self.configure(&format!("http.{origin}.followRedirects"), "false");
            self.secrets.push(token.trim().into());
        } else if let Some(login) = given.login {
            let [user, password] = [login.user, login.password].map(|it| it.lines().next().unwrap_or("").to_owned());
            if password.is_empty() {
                self.configure(&format!("credential.{origin}.username"), &user);
            } else {
                // This drops the user's helpers, which would store the password.
                self.configure(&format!("credential.{origin}.helper"), "");
            }
            self.configure(&format!("credential.{origin}.helper"), LOGIN_HELPER);
            self.set("LOAM_GIT_USER", &user);
            self.set("LOAM_GIT_PASSWORD", &password);
            self.secrets.push(if password.is_empty() { user } else { password });
        }
        Ok(())
    }

    /// With nothing given, on the command line, ssh runs as the user has set it up.
    fn prepare_ssh(&mut self, given: HostCredentials) -> io::Result<()> {
        if given.ssh_key.is_none() && given.known_hosts.is_none() && !self.fetcher.is_confined() {
            return Ok(());
        }
        let mut command = "ssh -o ConnectTimeout=15 -o ServerAliveInterval=20 -o StrictHostKeyChecking=yes \
            -o PreferredAuthentications=publickey -o NumberOfPasswordPrompts=1 -o ControlPath=none"
            .to_owned();
        if let Some(hosts) = &given.known_hosts {
            let file = self.write("known_hosts", hosts, 0o600)?;
            self.set("LOAM_GIT_HOSTS", file);
            command += r#" -F /dev/null -o GlobalKnownHostsFile=/dev/null -o "UserKnownHostsFile=\"$LOAM_GIT_HOSTS\"""#;
        }
        if let Some(key) = &given.ssh_key {
            let file = self.write("identity", key, 0o600)?;
            self.set("LOAM_GIT_KEY", file);
            command += r#" -o IdentitiesOnly=yes -o IdentityAgent=none -i "$LOAM_GIT_KEY""#;
        }
        if let Some(passphrase) = given.ssh_passphrase {
            let file = self.write("passphrase", PASSPHRASE_SCRIPT, 0o700)?;
            self.set("SSH_ASKPASS", file);
            self.set("LOAM_GIT_PASSPHRASE", &passphrase);
            self.secrets.push(passphrase);
        }
        self.set("GIT_SSH_COMMAND", command);
        self.set("GIT_SSH_VARIANT", "ssh");
        Ok(())
    }

    /// Tidies the lines, since ssh reads no key with a BOM, CRLF or no last newline.
    fn write(&self, name: &str, text: &str, mode: u32) -> io::Result<PathBuf> {
        let path = self.folder.path().join(name);
        let text: String = text.trim_start_matches('\u{feff}').trim().lines().flat_map(|line| [line, "\n"]).collect();
        OpenOptions::new().write(true).create_new(true).mode(mode).open(&path)?.write_all(text.as_bytes())?;
        Ok(path)
    }

    fn set(&mut self, name: &str, value: impl Into<OsString>) {
        self.environment.push((name.into(), value.into()));
    }

    fn configure(&mut self, key: &str, value: &str) {
        self.set(&format!("GIT_CONFIG_KEY_{}", self.config_count), key);
        self.set(&format!("GIT_CONFIG_VALUE_{}", self.config_count), value);
        self.config_count += 1;
        self.set("GIT_CONFIG_COUNT", self.config_count.to_string());
    }
}

/// Whether git said any of `words`.
pub fn mentions(errors: &Diagnostics, words: &[&str]) -> bool {
    errors.iter().any(|error| words.iter().any(|word| error.detail.contains(word)))
}

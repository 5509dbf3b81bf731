//! A repository's URL, parted from any credential written in it.

use std::fmt;

use base64::prelude::*;
use percent_encoding::percent_decode_str;

use crate::diagnostic::Result;
use crate::install::Login;
use crate::install::credentials::host_of;
use crate::install::network::is_private;
use crate::install::packages::address::parse_url;
use crate::install::packages::messages;

#[derive(Clone)]
pub struct Repository {
    /// Holds no password, and cannot be taken for an option or a remote helper.
    pub url: String,
    pub scheme: String,
    /// With its port, if it has one.
    pub host: String,
    /// Whether the host's credentials may be sent to it.
    pub is_private: bool,
    pub login: Option<Login>,
    pub key: Option<String>,
}

impl Repository {
    /// A URL, or `USER@HOST:PATH`.
    pub fn parse(text: &str) -> Result<Self> {
        let invalid = || {
            let hint = "Write https://HOST/PATH, ssh://USER@HOST/PATH or USER@HOST:PATH.";
            messages::invalid_address("It is not the URL of a git repository.", hint)
        };
        if text.contains(char::is_control) {
            return Err(invalid());
        }
        if let Some((server, _)) = scp_parts(text) {
            let host = server.rsplit('@').next().unwrap_or(server).to_lowercase();
            return Ok(Self { url: text.into(), scheme: "ssh".into(), host, is_private: true, login: None, key: None });
        }
        let mut url = parse_url(text).map_err(|_| invalid())?;
        let scheme = url.scheme().to_owned();
        let is_server = ["https", "http", "ssh", "git"].contains(&&*scheme) && url.has_host();
        let is_option = |part: &str| decoded(part).starts_with('-');
        let has_option = is_option(url.host_str().unwrap_or_default()) || scheme == "ssh" && is_option(url.username());
        if !(is_server || scheme == "file") || has_option || url.query().is_some() {
            return Err(invalid());
        }
        let (user, password) = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
        let is_http = scheme.starts_with("http");
        let login = (is_http && url.authority().contains('@')).then_some(Login { user, password });
        // Neither can fail but for a file, which has no user.
        let _ = url.set_password(None);
        if is_http {
            let _ = url.set_username("");
        }
        let is_private = !is_http || is_private(&url);
        Ok(Self { host: host_of(&url).to_lowercase(), url: url.into(), scheme, is_private, login, key: None })
    }

    /// Takes the `sshkey` argument of an address.
    pub fn use_key(&mut self, encoded: &str) -> Result<()> {
        // An unescaped + in a query reads as a space.
        let key = BASE64_STANDARD.decode(encoded.replace(' ', "+")).ok().and_then(|key| String::from_utf8(key).ok());
        let invalid = || messages::invalid_address("Its sshkey is not Base64.", "Encode the whole key file.");
        self.key = Some(key.ok_or_else(invalid)?);
        Ok(())
    }

    /// A submodule's repository. Its URL may be relative to this one, whose credentials serve on the same host.
    pub fn submodule(&self, text: &str) -> Result<Self> {
        let (mut base, mut rest) = (format!("{}/", self.url.trim_end_matches('/')), text);
        while let Some((step @ ("." | ".."), after)) = rest.split_once('/') {
            if step == ".." {
                base.truncate(base.trim_end_matches('/').rfind(['/', ':']).map_or(0, |at| at + 1));
            }
            rest = after;
        }
        let mut inner = Self::parse(&if rest == text { text.into() } else { base + rest })?;
        if (&inner.scheme, &inner.host) == (&self.scheme, &self.host) {
            (inner.login, inner.key) = (inner.login.or(self.login.clone()), self.key.clone());
            inner.is_private = self.is_private;
        }
        Ok(inner)
    }

    pub fn is_local(&self) -> bool {
        self.scheme == "file"
    }
}

impl fmt::Display for Repository {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.url)
    }
}

/// The two sides of `[USER@]HOST:PATH`.
pub fn scp_parts(text: &str) -> Option<(&str, &str)> {
    let (server, path) = text.split_once(':')?;
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '.' | '-' | '_'))
    };
    // With an @ in the path, this is more likely USER:PASSWORD@HOST.
    let is_path = !path.is_empty() && !path.starts_with([':', '-']) && !path.starts_with("//") && !path.contains('@');
    (server.splitn(2, '@').all(is_name) && server != "file" && is_path).then_some((server, path))
}

fn decoded(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

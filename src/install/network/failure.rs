//! Why a request failed, in words that hold no credential.

use std::error::Error;
use std::fmt;

use reqwest::StatusCode;
use url::Url;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::install::credentials::host_of;

#[derive(Clone, Debug)]
pub struct Failure {
    /// What the server answered, if it did.
    pub status: Option<StatusCode>,
    /// The `WWW-Authenticate` header, unless it came from another origin than the one asked.
    pub challenge: Option<Box<str>>,
    pub(super) may_pass: bool,
    pub(super) retry_after: Option<std::time::Duration>,
    url: Box<str>,
    host: Box<str>,
    reason: String,
}

/// Without the user, the password and the query, any of which can be a secret.
pub fn shown(url: &Url) -> String {
    format!("{}://{}{}", url.scheme(), host_of(url), url.path())
}

impl Failure {
    /// One that asking again would not cure.
    pub fn new(url: &Url, reason: impl fmt::Display) -> Self {
        let (host, reason) = (host_of(url).into(), reason.to_string());
        Self { status: None, challenge: None, may_pass: false, retry_after: None, url: shown(url).into(), host, reason }
    }

    pub fn is_not_found(&self) -> bool {
        self.status == Some(StatusCode::NOT_FOUND)
    }

    pub(super) fn answered(url: &Url, status: StatusCode) -> Self {
        let may_pass =
            status.is_server_error() || matches!(status, StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT);
        Self { status: Some(status), may_pass, ..Self::new(url, format!("the server answered {status}")) }
    }

    pub(super) fn transport(url: &Url, error: reqwest::Error) -> Self {
        let error = error.without_url();
        let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
        let reason = causes.last().map_or_default(ToString::to_string);
        Self { may_pass: !error.is_builder(), ..Self::new(url, reason) }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.url, self.reason)
    }
}

impl From<Failure> for Diagnostic {
    fn from(failure: Failure) -> Self {
        let error = Diagnostic { external: true, ..Diagnostic::error(format!("Cannot fetch {failure}")) };
        match failure.status {
            Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => {
                error.hint(format!("Check the credentials for {}.", failure.host))
            }
            None if failure.reason.contains("certificate") => error.hint(format!(
                "To trust a private CA for {}, name it in SSL_CERT_FILE, or add ca.crt to a Workspace's credentials.",
                failure.host
            )),
            _ => error,
        }
    }
}

impl From<Failure> for Diagnostics {
    fn from(failure: Failure) -> Self {
        Diagnostic::from(failure).into()
    }
}

//! Why a reconcile did not get through.

use super::decide::Obstacle;
use crate::cluster::{deadline, status_code};
use crate::diagnostic::{Diagnostic, Diagnostics};

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("Cannot {what}: {}", describe(cause))]
    Call { what: &'static str, cause: Box<kube::Error> },
    #[error("Cannot {what}: {cause}")]
    Io { what: String, cause: std::io::Error },
    #[error(transparent)]
    Other(#[from] Diagnostics),
}

impl From<Obstacle> for Error {
    fn from(obstacle: Obstacle) -> Self {
        Self::Other(Diagnostic::error(obstacle.message).into())
    }
}

impl From<Error> for Diagnostics {
    fn from(error: Error) -> Self {
        match error {
            Error::Other(diagnostics) => diagnostics,
            other => Diagnostic::error(other.to_string()).into(),
        }
    }
}

impl Error {
    pub fn code(&self) -> Option<u16> {
        let Self::Call { cause, .. } = self else { return None };
        status_code(cause)
    }

    pub fn is_unreadable(&self) -> bool {
        matches!(self, Self::Call { cause, .. } if matches!(**cause, kube::Error::SerdeError(_)))
    }

    /// Whether something changed between observing and acting, so that observing again is all it takes.
    pub fn is_race(&self) -> bool {
        self.code() == Some(409)
    }
}

fn describe(cause: &kube::Error) -> String {
    match cause {
        kube::Error::Api(status) => status.message.clone(),
        other => other.to_string(),
    }
}

/// One request to the API server, with a deadline. `what` completes "Cannot ...".
pub async fn call<T>(what: &'static str, request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    deadline(request).await.map_err(|cause| Error::Call { what, cause: Box::new(cause) })
}

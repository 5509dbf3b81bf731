//! What a run reports while it works.

use std::time::Duration;

use crate::address::ObjectAddress;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Activity {
    Refresh,
    Read,
    Import,
    Open,
    Close,
    Create,
    Update,
    Delete,
    Provision,
}

/// Holds no sensitive value.
#[derive(Clone, Debug)]
pub enum Event {
    Started {
        address: ObjectAddress,
        activity: Activity,
        id: Option<String>,
    },
    Finished {
        address: ObjectAddress,
        activity: Activity,
        id: Option<String>,
        elapsed: Duration,
        failed: bool,
    },
    /// A line that a provisioner printed.
    Output {
        address: ObjectAddress,
        line: String,
    },
}

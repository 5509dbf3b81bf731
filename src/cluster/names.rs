//! The names and labels of the objects that hold one state.

use std::collections::BTreeMap;

use crate::diagnostic::{Diagnostic, Result};

const MAX_LABEL: usize = 63;

/// On a head: the value of `terraform.workspace`.
pub const STOCK_WORKSPACE_LABEL: &str = "tfstateWorkspace";

pub(super) type Labels = BTreeMap<String, String>;

/// The `workspace` and `secret_suffix` of the stock `kubernetes` backend.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct StateName {
    workspace: String,
    suffix: String,
}

impl StateName {
    pub fn new(workspace: &str, suffix: &str) -> Result<Self> {
        for (what, name) in [("workspace name", workspace), ("secret suffix", suffix_label(suffix))] {
            if !fits_name_and_label(name) {
                return Err(Diagnostic::error(format!("Invalid {what} {name:?}"))
                    .detail("It becomes a label, and part of a Secret's name.")
                    .hint("Use at most 63 lower-case letters, digits, `-` and `.`, with a letter or digit at each end.")
                    .into());
            }
        }
        Ok(Self { workspace: workspace.to_owned(), suffix: suffix.to_owned() })
    }

    pub fn secret(&self) -> String {
        format!("tfstate-{}-{}", self.workspace, self.suffix)
    }

    pub fn lease(&self) -> String {
        format!("lock-{}", self.secret())
    }

    /// loam's own names differ at the front, where no choice of suffix can make another state's name equal them.
    pub fn journal(&self) -> String {
        format!("loam-journal-{}", self.secret())
    }

    pub fn annex(&self) -> String {
        format!("loam-annex-{}", self.secret())
    }

    /// Whether a Secret is one of this state's.
    pub fn owns(&self, secret: &str) -> bool {
        secret == self.secret() || Self::of_secret(secret).is_some_and(|head| head == self.secret())
    }

    /// The name of the head, for any Secret of a state.
    pub fn of_secret(secret: &str) -> Option<String> {
        let is_number = |text: &str| text.parse::<usize>().is_ok();
        let of_part = || secret.strip_prefix("loam-part-")?.split_once('-').filter(|(number, _)| is_number(number));
        let of_piece = || secret.rsplit_once("-part-").filter(|(_, number)| is_number(number));
        let head = (secret.strip_prefix("loam-journal-").or_else(|| secret.strip_prefix("loam-annex-")))
            .or_else(|| of_part().map(|(_, head)| head))
            .or_else(|| of_piece().map(|(head, _)| head))
            .unwrap_or(secret);
        head.starts_with("tfstate-").then(|| head.to_owned())
    }

    pub(super) fn workspace_selector(&self) -> String {
        format!("tfstate=true,tfstateSecretSuffix={}", suffix_label(&self.suffix))
    }

    /// Terraform takes every Secret with these labels for a piece of the state, so only the head may carry them.
    pub(super) fn stock_labels(&self) -> Labels {
        [
            ("tfstate", "true"),
            ("tfstateSecretSuffix", suffix_label(&self.suffix)),
            (STOCK_WORKSPACE_LABEL, &self.workspace),
            ("app.kubernetes.io/managed-by", "terraform"),
        ]
        .map(|(key, value)| (key.to_owned(), value.to_owned()))
        .into()
    }
}

pub(super) fn part(head: &str, number: usize) -> String {
    format!("loam-part-{number}-{head}")
}

pub(super) fn terraform_piece(head: &str, number: usize) -> String {
    format!("{head}-part-{number}")
}

/// A Workspace's default suffix may be its name, which fits a label, and `-state`, which then does not.
fn suffix_label(suffix: &str) -> &str {
    suffix.strip_suffix("-state").filter(|_| suffix.len() > MAX_LABEL).unwrap_or(suffix)
}

fn fits_name_and_label(name: &str) -> bool {
    let plain = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_word =
        |word: &str| word.starts_with(plain) && word.ends_with(plain) && word.chars().all(|c| plain(c) || c == '-');
    name.len() <= MAX_LABEL && name.split('.').all(is_word)
}

/// Objects that a run must be allowed to `get` and `update`: the `resourceNames` of its Role.
#[derive(Debug)]
pub struct Reserved {
    pub secrets: Vec<String>,
    pub leases: Vec<String>,
}

#[cfg(test)]
mod tests {
    use super::StateName;

    #[test]
    fn every_secret_of_a_state_leads_to_its_head() {
        let name = StateName::new("default", "app").unwrap();
        let head = name.secret();
        for own in [name.journal(), name.annex(), super::part(&head, 12), super::terraform_piece(&head, 1), head] {
            assert!(name.owns(&own), "{own}");
        }
        assert!(!name.owns("loam-journal-tfstate-default-app-part-1") && !name.owns("tfstate-default-app2"));
        assert_eq!(StateName::of_secret("loam-part-1-app-plan"), None);
    }

    #[test]
    fn names_that_kubernetes_would_refuse_are_refused_first() {
        assert_eq!(StateName::new("default", "db.eu-1").unwrap().lease(), "lock-tfstate-default-db.eu-1");
        for bad in ["", "Upper", "a_b", "-a", "a-", "a..b", "a/b", "é", &"a".repeat(64)] {
            assert!(StateName::new("default", bad).is_err(), "{bad}");
            assert!(StateName::new(bad, "app").is_err(), "{bad}");
        }
    }
}

//! Making a walk's messages fit to show: saying what they are about, and hiding the secrets that it has seen.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::{MutexGuard, PoisonError};

use rustc_hash::FxHashSet;

use super::Walk;
use crate::diagnostic::{Diagnostic, Diagnostics, Severity};
use crate::engine::program::Bound;
use crate::value::{Redactor, Value};

impl Walk {
    /// Notes the sensitive strings in `value`, since a provider may quote or copy them.
    pub fn remember_secrets(&self, value: &Value) {
        if !value.deep_marks().is_empty() {
            self.secrets().add(value);
        }
    }

    pub fn scrub(&self, text: &str) -> String {
        self.secrets().scrub(text)
    }

    pub(super) fn secrets(&self) -> MutexGuard<'_, Redactor> {
        self.secrets.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Scrubbed, in source order, and with one message for a problem that many instances share.
    pub fn presentable(&self, diagnostics: Diagnostics) -> Diagnostics {
        let mut sorted = BTreeMap::new();
        let mut seen = FxHashSet::default();
        for mut each in diagnostics {
            for text in [&mut each.summary, &mut each.detail].into_iter().chain(&mut each.hint).chain(&mut each.notes) {
                *text = self.scrub(text);
            }
            let place = each.span.as_ref().map(|span| (span.file().name.clone(), span.range().start));
            let subject = each.subject.clone().filter(|_| each.is_error());
            if seen.insert((place.clone(), subject.clone(), each.summary.clone(), each.detail.clone())) {
                sorted.insert((each.severity, place, subject, sorted.len()), each);
            }
        }
        sorted.into_values().collect()
    }
}

/// Says which object a provider's messages are about, and where in `body` their paths lead.
pub fn locate(diagnostics: Diagnostics, subject: &dyn Display, body: Option<&Bound>) -> Diagnostics {
    diagnostics.map(|mut each| {
        each.subject.get_or_insert_with(|| subject.to_string());
        each.external |= each.span.is_none();
        each.span = each.span.or_else(|| Some(body?.locate(&each.path).clone()));
        each
    })
}

/// For what must not fail a run: a `check` block, or a provisioner with `on_failure = continue`.
pub fn as_warnings(diagnostics: Diagnostics) -> Diagnostics {
    diagnostics.map(|each| Diagnostic { severity: Severity::Warning, ..each })
}

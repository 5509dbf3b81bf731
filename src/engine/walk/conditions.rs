//! Preconditions, postconditions, variable validations and assertions.

use super::{Names, Phase, Report};
use crate::config::Condition;
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result, Severity};
use crate::engine::program::Node;
use crate::plan::{CheckStatus, CheckedObject};
use crate::value::{Type, Value, convert};

const UNKNOWN_MESSAGE: &str = "The error message is not known yet.";

#[derive(Clone, Copy, PartialEq)]
pub enum Rule {
    Precondition,
    Postcondition,
    OutputPrecondition,
    Validation,
    Assertion,
}

impl Rule {
    fn summary(self) -> &'static str {
        match self {
            Self::Precondition => "Resource precondition failed",
            Self::Postcondition => "Resource postcondition failed",
            Self::OutputPrecondition => "Module output value precondition failed",
            Self::Validation => "Invalid value for variable",
            Self::Assertion => "Check block assertion failed",
        }
    }

    /// A condition must not stand in the way of refreshing or destroying what it describes.
    fn severity(self, phase: Phase) -> Severity {
        match (self, phase) {
            (Self::Validation, _) => Severity::Error,
            (Self::Assertion, _) | (_, Phase::Observe) => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

impl Names<'_> {
    /// Checks every condition of `node`, records the result, and fails if one is false and that matters.
    pub fn check(&self, node: Node, conditions: &[Condition], rule: Rule, report: &mut Report) -> Result<()> {
        if conditions.is_empty() {
            return Ok(());
        }
        let (module, key) = (self.frame.address.clone(), self.each.map_or_default(|each| each.key.clone()));
        let mut object = CheckedObject { module, key, status: CheckStatus::Pass, problems: Vec::new() };
        let mut found = Diagnostics::new();
        for condition in conditions {
            let status = match found.keep(self.holds(condition)) {
                None => CheckStatus::Error,
                Some(None) => CheckStatus::Unknown,
                Some(Some(true)) => CheckStatus::Pass,
                // Validation sees a block as if it had an instance, which it may not.
                Some(Some(false)) if self.walk.phase == Phase::Validate => CheckStatus::Unknown,
                Some(Some(false)) => {
                    let message = found.keep(self.message(condition)).flatten();
                    let failed = Diagnostic::new(rule.severity(self.walk.phase), rule.summary())
                        .detail(message.as_deref().unwrap_or(UNKNOWN_MESSAGE));
                    let notes = self.walk.evaluator.notes(&condition.condition, self);
                    found.push(Diagnostic { notes, ..failed.at(&condition.condition.span) });
                    object.problems.extend(message.map(|message| self.walk.scrub(&message)));
                    CheckStatus::Fail
                }
            };
            object.status = object.status.max(status);
        }
        report.checks.push((node, object));
        Outcome::from(found).into_result(&mut report.diagnostics)
    }

    fn holds(&self, Condition { condition, error_message }: &Condition) -> Result<Option<bool>> {
        if self.walk.phase == Phase::Validate {
            self.evaluate(error_message)?;
        }
        let result = convert(&self.evaluate(condition)?, &Type::Bool).ok().filter(|result| !result.is_null());
        result.as_ref().map(Value::as_bool).ok_or_else(|| {
            Diagnostic::error("Invalid condition result").detail("It must be true or false.").at(&condition.span).into()
        })
    }

    fn message(&self, Condition { error_message, .. }: &Condition) -> Result<Option<String>> {
        let text = convert(&self.evaluate(error_message)?, &Type::String).ok().filter(|text| !text.is_null());
        let text = text.ok_or_else(|| Diagnostic::error("error_message must be a string").at(&error_message.span))?;
        Ok(match text.as_str() {
            _ if !text.marks().is_empty() => {
                "The error message holds a sensitive value, so it is not shown.".to_owned().into()
            }
            text => text.map(|text| text.trim().into()),
        })
    }
}

//! `approval.autoWhen`. The run evaluates it: only it has every change, and a costly expression stalls nobody else.

use std::sync::Arc;
use std::time::Duration;

use cel::{Context, Deadline, Env, Value};
use serde::Serialize;

use crate::api::{AutoWhen, ChangeAction, ChangeEntry, Summary, shorten};

const TIME_LIMIT: Duration = Duration::from_secs(10);
/// For the deepest expression that the parser takes.
const STACK_BYTES: usize = 64 << 20;
const MAX_ERROR_BYTES: usize = 512;

/// With every field, so that an expression need not ask whether there is a reason.
#[derive(Serialize)]
struct Change<'a> {
    address: &'a str,
    #[serde(rename = "type")]
    kind: &'a str,
    action: ChangeAction,
    reason: &'a str,
}

/// `exact` decides. An error quotes values, so it is taken from `shown`, in which secrets are hidden.
pub fn judge(expression: &str, summary: Summary, exact: &[ChangeEntry], shown: &[ChangeEntry]) -> AutoWhen {
    let result = evaluate(expression, summary, exact);
    let error = result.is_err().then(|| {
        let told = if exact == shown { result.clone() } else { evaluate(expression, summary, shown) };
        shorten(&told.err().unwrap_or_else(|| "it fails on an address that holds a secret".into()), MAX_ERROR_BYTES)
    });
    AutoWhen { expression: expression.into(), holds: result == Ok(true), error }
}

fn evaluate(expression: &str, summary: Summary, changes: &[ChangeEntry]) -> Result<bool, String> {
    let work = || {
        let (env, deadline) = (Arc::new(Env::stdlib()), Deadline::after(TIME_LIMIT));
        let program = env.compile(expression).map_err(|errors| errors.to_string())?;
        let changes = changes.iter().map(|ChangeEntry { address, kind, action, reason }| Change {
            address,
            kind,
            action: *action,
            reason: reason.as_deref().unwrap_or_default(),
        });
        let mut context = Context::with_env(env);
        context.add_variable("summary", summary).map_err(|error| error.to_string())?;
        context.add_variable("changes", changes.collect::<Vec<_>>()).map_err(|error| error.to_string())?;
        context.set_interrupt(&deadline);
        match program.execute(&context) {
            Ok(Value::Bool(holds)) => Ok(holds),
            Ok(_) => Err("it must give true or false".into()),
            Err(cel::ExecutionError::Interrupted) => Err(format!("it takes longer than {TIME_LIMIT:?}")),
            Err(error) => Err(error.to_string()),
        }
    };
    std::thread::scope(|threads| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(threads, work);
        thread.map_err(|error| error.to_string())?.join().unwrap_or_else(|_| Err("its evaluator failed".into()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entry(address: &str, action: ChangeAction) -> ChangeEntry {
        let kind = address.split('.').next().unwrap().into();
        ChangeEntry { address: address.into(), kind, action, reason: None }
    }

    #[test]
    fn only_true_approves() {
        let changes = [entry("aws_vpc.a", ChangeAction::Create), entry("aws_iam_role.b", ChangeAction::Replace)];
        let summary = Summary { add: 2, destroy: 1, ..Summary::default() };
        for (expression, expected) in [
            ("summary.add == 2 && summary.move == 0 && size(changes) == 2", Ok(true)),
            ("summary.destroy == 0", Ok(false)),
            ("changes.all(c, c.type != 'aws_iam_role')", Ok(false)),
            ("changes.all(c, c.action in ['Create', 'Replace'] && c.reason == '')", Ok(true)),
            ("changes.all(c, c.address.matches('^aws_'))", Ok(true)),
            ("summary.destory == 0", Err("No such key: destory")),
            ("chagnes.all(c, true)", Err("chagnes")),
            ("summary.add", Err("true or false")),
            ("summary.add ==", Err("Syntax error")),
            (&"(".repeat(4096), Err("")),
            (&format!("{}1 == 0", "1+".repeat(2000)), Err("Recursion limit")),
        ] {
            let found = judge(expression, summary, &changes, &changes);
            assert_eq!(found.holds, expected == Ok(true), "{expression}");
            match expected {
                Ok(_) => assert_eq!(found.error, None, "{expression}"),
                Err(part) => assert!(found.error.as_ref().unwrap().contains(part), "{found:?}"),
            }
        }
    }

    #[test]
    fn a_hidden_key_is_judged_and_never_quoted() {
        let [exact, shown] = [r#"a.b["hunter2"]"#, r#"a.b["(hidden)"]"#].map(|it| [entry(it, ChangeAction::Delete)]);
        let judge = |expression| judge(expression, Summary::default(), &exact, &shown);
        assert!(!judge("!changes[0].address.contains('hunter')").holds);
        let error = judge("changes[0].address + 1 == 2").error.unwrap();
        assert!(!error.contains("hunter2"), "{error}");
    }
}

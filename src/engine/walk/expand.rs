//! `count`, `for_each` and `enabled`: from a block to its instances, and from their values to the block's.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering;

use super::{Each, Names, Phase};
use crate::address::Key;
use crate::config::Repetition;
use crate::diagnostic::{Diagnostic, Result, Str};
use crate::syntax::Expr;
use crate::value::{Kind, Marks, Type, Value, convert};

/// The most instances of modules and resources that one run may have.
const MAX_INSTANCES: usize = 1_000_000;

impl Names<'_> {
    /// The instances in key order. `None` when they cannot be known and the phase can do without.
    pub fn expand(&self, repetition: &Repetition) -> Result<Option<Vec<Each>>> {
        let (expr, instances) = match repetition {
            Repetition::Single => return self.admit(1, None).map(|()| Some(vec![Each::default()])),
            Repetition::Count(expr) => (expr, self.count(expr)?),
            Repetition::ForEach(expr) => (expr, self.for_each(expr)?),
            Repetition::Enabled(expr) => (expr, self.enabled(expr)?),
        };
        if instances.is_none() && matches!(self.walk.phase, Phase::Plan | Phase::Apply) {
            return Err(invalid(
                repetition_argument(repetition),
                expr,
                "It depends on a value that is known only after apply.",
            )
            .hint("Build it from values that are known now, or apply in rounds with -allow-deferral.")
            .into());
        }
        Ok(instances)
    }

    /// Whether `expr` cannot say yet which instances exist. Its mistakes are left for `expand` to report.
    pub fn is_undecided(&self, expr: &Expr) -> bool {
        self.evaluate(expr).is_ok_and(|value| match value.kind() {
            Kind::Set(_) => !value.is_wholly_known(),
            _ => !value.is_known(),
        })
    }

    /// A value that decides which instances exist. It is stored in their addresses, so it cannot be ephemeral.
    fn decider(&self, argument: &str, expr: &Expr, ty: &Type) -> Result<Value> {
        let value =
            convert(&self.evaluate(expr)?, ty).map_err(|error| invalid(argument, expr, &format!("{error}.")))?;
        if value.marks().contains(Marks::EPHEMERAL) {
            return Err(invalid(argument, expr, "It must not be ephemeral.").into());
        }
        if value.is_null() {
            return Err(invalid(argument, expr, "It must not be null.").into());
        }
        Ok(value)
    }

    fn count(&self, expr: &Expr) -> Result<Option<Vec<Each>>> {
        let value = self.decider("count", expr, &Type::Number)?;
        if !value.is_known() {
            return Ok(None);
        }
        let count = value.as_i64().and_then(|count| usize::try_from(count).ok());
        let count = count.ok_or_else(|| invalid("count", expr, "It must be a whole number, zero or more."))?;
        self.admit(count, Some(expr))?;
        Ok(Some((0..count).map(|index| Each::keyed(Key::Index(index))).collect()))
    }

    fn enabled(&self, expr: &Expr) -> Result<Option<Vec<Each>>> {
        let value = self.decider("enabled", expr, &Type::Bool)?;
        if value.marks().contains(Marks::SENSITIVE) {
            return Err(invalid("enabled", expr, "It must not be sensitive: the plan would show it.").into());
        }
        self.admit(1, Some(expr))?;
        Ok(value.as_bool().map(|enabled| enabled.then(Each::default).into_iter().collect()))
    }

    pub fn for_each(&self, expr: &Expr) -> Result<Option<Vec<Each>>> {
        let value = self.collection(expr)?;
        self.named_instances(expr, &value)
    }

    /// An import's `for_each` may also be a list.
    pub fn for_each_import(&self, expr: &Expr) -> Result<Option<Vec<Each>>> {
        let value = self.collection(expr)?;
        match value.kind() {
            Kind::List(elements) | Kind::Tuple(elements) => {
                let each =
                    |(index, value): (usize, &Value)| Each { key: Key::Index(index), value: Some(value.clone()) };
                Ok(Some(elements.iter().enumerate().map(each).collect()))
            }
            Kind::Unknown(_) => Ok(None),
            _ => self.named_instances(expr, &value),
        }
    }

    /// The value of a `for_each`.
    fn collection(&self, expr: &Expr) -> Result<Value> {
        let value = self.decider("for_each", expr, &Type::Dynamic)?;
        if value.marks().contains(Marks::SENSITIVE) {
            return Err(invalid("for_each", expr, "It must not be sensitive: its keys would show in addresses.")
                .hint("If the keys are no secret, wrap it in nonsensitive().")
                .into());
        }
        Ok(value)
    }

    fn named_instances(&self, expr: &Expr, value: &Value) -> Result<Option<Vec<Each>>> {
        let wrong_type = || {
            let detail = format!("It must be a map or a set of strings, and it is {}.", value.type_ref());
            invalid("for_each", expr, &detail).hint("toset() turns a list of strings into a set.")
        };
        let named = |name: &Str, value: &Value| Each { key: Key::Name(name.clone()), value: Some(value.clone()) };
        let instances: Vec<Each> = match (value.kind(), value.type_ref()) {
            (Kind::Map(entries) | Kind::Object(entries), _) => {
                entries.iter().map(|(name, value)| named(name, value)).collect()
            }
            (Kind::Unknown(_), Type::Dynamic | Type::Map(_) | Type::Object(_) | Type::Set(_)) => return Ok(None),
            (Kind::Set(_), _) if !value.is_wholly_known() => return Ok(None),
            (Kind::Set(elements), _) if elements.iter().any(Value::is_null) => {
                return Err(invalid("for_each", expr, "The set must not hold a null.").into());
            }
            (Kind::Set(elements), _) => {
                let strings = elements.iter().map(|element| Some(named(element.as_shared_str()?, element)));
                strings.collect::<Option<_>>().ok_or_else(wrong_type)?
            }
            _ => return Err(wrong_type().into()),
        };
        self.admit(instances.len(), Some(expr))?;
        Ok(Some(instances))
    }

    fn admit(&self, count: usize, expr: Option<&Expr>) -> Result<()> {
        let count = count.min(MAX_INSTANCES + 1);
        if self.walk.instances.fetch_add(count, Ordering::Relaxed) + count <= MAX_INSTANCES {
            return Ok(());
        }
        let problem = Diagnostic::error("Too many instances")
            .detail(format!("One configuration may have {MAX_INSTANCES} instances of modules and resources."))
            .hint("Check count and for_each, or split the configuration.");
        Err(Diagnostic { span: expr.map(|expr| expr.span.clone()), ..problem }.into())
    }
}

pub fn repetition_argument(repetition: &Repetition) -> &'static str {
    match repetition {
        Repetition::Count(_) => "count",
        Repetition::ForEach(_) => "for_each",
        Repetition::Single | Repetition::Enabled(_) => "enabled",
    }
}

/// The value of a whole block, from those of its instances in key order.
pub fn gather(repetition: &Repetition, mut instances: impl Iterator<Item = (Key, Value)>) -> Value {
    match repetition {
        Repetition::Single => instances.next().map_or_else(|| Value::unknown(Type::Dynamic), |(_, value)| value),
        Repetition::Enabled(_) => instances.next().map_or_else(|| Value::null(Type::Dynamic), |(_, value)| value),
        Repetition::Count(_) => Value::tuple(instances.map(|(_, value)| value).collect()),
        Repetition::ForEach(_) => {
            let named = |(key, value)| if let Key::Name(name) = key { Some((name, value)) } else { None };
            Value::object(instances.filter_map(named).collect())
        }
    }
}

/// The same from whichever instances exist. `missing` fills the gaps in a list.
pub fn gather_existing(repetition: &Repetition, mut instances: BTreeMap<Key, Value>, missing: &Value) -> Value {
    match repetition {
        Repetition::Single | Repetition::Enabled(_) => {
            gather(repetition, instances.remove_entry(&Key::None).into_iter())
        }
        Repetition::ForEach(_) => gather(repetition, instances.into_iter()),
        Repetition::Count(_) => {
            let index = |key: &Key| if let Key::Index(index @ ..MAX_INSTANCES) = key { Some(*index) } else { None };
            let length = instances.keys().filter_map(index).max().map_or(0, |last| last + 1);
            let element = |index| instances.remove(&Key::Index(index)).unwrap_or_else(|| missing.clone());
            Value::tuple((0..length).map(element).collect())
        }
    }
}

fn invalid(argument: &str, expr: &Expr, detail: &str) -> Diagnostic {
    Diagnostic::error(format!("Invalid {argument} argument")).detail(detail).at(&expr.span)
}

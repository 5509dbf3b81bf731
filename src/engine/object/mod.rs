//! The rules for one object's values: what to propose to a provider, and what to believe of its answers.
//!
//! All of it is pure. `Problem`s name a position, never a value.

mod compatible;
mod ignore;
mod normalize;
mod propose;
mod replace;
mod stored;
mod valid;

pub use self::compatible::check_compatible;
pub use self::ignore::{ignore_changes, ignore_changes_in_plan};
pub use self::normalize::normalize_blocks;
pub use self::propose::{propose, propose_read};
pub use self::replace::changed_paths;
pub use self::stored::{decode, decode_value, encode, with_history_of, with_schema_marks};
pub use self::valid::check_plan;
use crate::diagnostic::{PathStep, Str};
use crate::provider::Nesting;
use crate::value::{Type, Value, ValueError};

pub type Problem = ValueError;
type Checked = Result<(), Problem>;

/// An object's attribute. Every attribute of an unknown object is unknown, and of a null one null.
fn member(object: &Value, name: &str, ty: &Type) -> Value {
    match object.get(name) {
        Some(value) => value.clone(),
        None if object.is_known() => Value::null(ty.clone()),
        None => Value::unknown(ty.clone()),
    }
}

fn at_attribute(name: &Str) -> impl Fn(Problem) -> Problem {
    |problem| problem.under(PathStep::Attribute(name.clone()))
}

/// Changes each object of a nested block or attribute: the value itself, or its elements.
fn map_nested(nesting: Nesting, value: &Value, change: impl Fn(&Value) -> Value) -> Value {
    match nesting {
        Nesting::Single | Nesting::Group => change(value),
        Nesting::List | Nesting::Set | Nesting::Map => value.map_children(|_, element| change(element)),
    }
}

/// Equal, where a null is a null whatever its type.
fn same(left: &Value, right: &Value) -> bool {
    left == right || (left.is_null() && right.is_null())
}

/// Checks two collections element by element, after checking that they have the same keys.
fn check_pairs(left: &Value, right: &Value, check: impl Fn(PathStep, &Value, &Value) -> Checked) -> Checked {
    if left.members().count() != right.members().count() {
        return Err(Problem::new("the number of elements differs"));
    }
    left.children().try_for_each(|(step, element)| {
        let other = right.child(&step).ok_or_else(|| Problem::new("the keys differ"))?;
        check(step.clone(), element, other).map_err(|problem| problem.inside(left, step))
    })
}

//! The order of a set's elements, which decides `tolist` and so the indexes of instances.

use std::cmp::Ordering;

use rustc_hash::FxHashSet;

use super::{Kind, Marks, Sequence, Type, Value, go_quote};

pub(super) fn build(ty: Type, mut members: Vec<Value>) -> Value {
    let marks: Marks = members.iter().map(Value::deep_marks).collect();
    if !marks.is_empty() {
        members = members.iter().map(Value::unmarked_deep).collect();
    }
    if members.len() > 1 {
        // Two unknowns may turn out different, so both stay.
        let mut seen = FxHashSet::default();
        members.retain(|member| !member.is_wholly_known() || seen.insert(member.clone()));
        if ty.element().is_some_and(Type::is_primitive) {
            members.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| compare_primitives(a, b)));
        } else {
            members.sort_by_cached_key(|member| (rank(member), sort_text(member)));
        }
    }
    Value::new(Kind::Set(Sequence::new(members, Some(ty)))).marked(marks)
}

/// Known values come first, then unknowns, then null.
fn rank(value: &Value) -> (bool, bool) {
    (value.is_null(), !value.is_known())
}

fn compare_primitives(a: &Value, b: &Value) -> Ordering {
    match (a.kind(), b.kind()) {
        (Kind::Number(a), Kind::Number(b)) => a.compare(b),
        _ => {
            (a.as_number().is_some(), a.as_bool(), a.as_str()).cmp(&(b.as_number().is_some(), b.as_bool(), b.as_str()))
        }
    }
}

/// OpenTofu orders compound elements by this text, so `{a = 10}` comes before `{a = 2}`.
fn sort_text(value: &Value) -> String {
    let mut text = String::new();
    write_sort_text(&mut text, value);
    text
}

fn write_sort_text(out: &mut String, value: &Value) {
    let (open, close) = match value.kind() {
        Kind::Unknown(_) => return out.push('?'),
        Kind::Null(_) => return out.push('~'),
        Kind::Bool(value) => return out.push(if *value { 'T' } else { 'F' }),
        Kind::Number(number) => return out.push_str(&number.format('g', Some(10))),
        Kind::String(text) => return out.push_str(&go_quote(text)),
        Kind::List(_) | Kind::Set(_) => ('[', ']'),
        Kind::Tuple(_) | Kind::Object(_) => ('<', '>'),
        Kind::Map(_) => ('{', '}'),
    };
    out.push(open);
    let mut keys = value.fields().filter(|_| open == '{').into_iter().flat_map(|fields| fields.keys());
    for member in value.members() {
        if let Some(key) = keys.next() {
            out.push_str(&go_quote(key));
            out.push(':');
        }
        write_sort_text(out, member);
        out.push(';');
    }
    out.push(close);
}

impl Value {
    /// Whether this set has a member identical to the unmarked `wanted`, found in logarithmic time.
    pub fn set_contains(&self, wanted: &Value) -> bool {
        let Kind::Set(members) = self.kind() else { return false };
        let by_text = !members.ty().element().is_some_and(Type::is_primitive);
        let text = if by_text { sort_text(wanted) } else { String::new() };
        let order = |member: &Value| {
            let within_rank =
                || if by_text { sort_text(member).cmp(&text) } else { compare_primitives(member, wanted) };
            rank(member).cmp(&rank(wanted)).then_with(within_rank)
        };
        // Equal numbers of different precision lie next to each other without comparing equal.
        let start = members.partition_point(|member| order(member).is_lt()).saturating_sub(1);
        let end = members.partition_point(|member| order(member).is_le());
        members.iter().take(end + 1).skip(start).any(|member| member == wanted)
    }
}

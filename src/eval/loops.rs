//! `for` expressions.

use std::collections::BTreeMap;

use super::evaluation::{Evaluation, Loops, anything};
use super::{limits, messages};
use crate::diagnostic::{PathStep, Span, Str};
use crate::syntax::{Expr, For};
use crate::value::{Fields, Kind, Marks, Type, Value};

/// What the rounds have produced so far.
#[derive(Default)]
struct Output {
    elements: Vec<Value>,
    fields: Fields,
    groups: BTreeMap<Str, Vec<Value>>,
    /// Of the collection, the keys and the conditions, which show in the result's shape.
    marks: Marks,
    /// A key or a condition is unknown, and so the shape is too.
    is_unknown: bool,
    /// An object is being built, for which even an unknown condition must be of the right type.
    is_keyed: bool,
    size: usize,
}

impl Evaluation<'_> {
    pub fn for_each(&mut self, each: &For, span: &Span) -> Value {
        let collection = self.value(&each.collection);
        let is_primitive = collection.members().next().is_none() && collection.type_ref().is_primitive();
        if collection.is_null() || is_primitive {
            return self.fail(&each.collection, || messages::not_iterable(&collection));
        }
        if collection.is_untyped() {
            return anything();
        }
        let (outer, outer_variables) = (self.loops, self.variables.len());
        let names = each.key_name.iter().chain([&each.value_name]);
        let placeholder = anything();
        self.variables.extend(names.map(|name| (name.clone(), placeholder.clone())));
        let rounds = collection.length_range().1.filter(|_| collection.is_known()).unwrap_or(0);
        self.loops = Loops { marks: outer.marks | collection.marks(), rounds: outer.rounds.saturating_mul(rounds) };
        let is_affordable = self.within(limits::spend_rounds(rounds, self.loops.rounds), span).is_some();
        let result = if is_affordable { self.rounds(each, &collection, span) } else { anything() };
        self.variables.truncate(outer_variables);
        self.loops = outer;
        result
    }

    fn rounds(&mut self, each: &For, collection: &Value, span: &Span) -> Value {
        // While the variables are unknown, this finds a condition that is wrong even for no elements.
        let start = self.checkpoint();
        let trial = each.filter.as_ref().map(|filter| self.required(filter, &Type::Bool, "condition"));
        if self.failed_since(start) {
            return anything();
        }
        if !collection.is_known() {
            return anything().marked(collection.marks() | trial.map_or(Marks::NONE, |trial| trial.marks()));
        }
        let mut output = Output { marks: collection.marks(), is_keyed: each.key.is_some(), ..Output::default() };
        for (step, member) in collection.children() {
            self.bind(each, collection, step, member);
            self.round(each, &mut output);
            if self.within(limits::check_size(output.size), span).is_none() {
                return anything();
            }
        }
        output.into_value(each)
    }

    fn bind(&mut self, each: &For, collection: &Value, step: PathStep, member: &Value) {
        let mut variables = self.variables.iter_mut().rev().map(|(_, value)| value);
        variables.next().into_iter().for_each(|value| *value = member.clone());
        if let Some(key) = variables.next().filter(|_| each.key_name.is_some()) {
            *key = match step {
                _ if matches!(collection.kind(), Kind::Set(_)) => member.clone(),
                PathStep::Index(position) => Value::count(position),
                PathStep::Attribute(name) | PathStep::Key(name) => Value::key(&name),
            };
        }
    }

    /// Evaluates a key or a condition. As in OpenTofu, its type is not held against it once the shape is unknown.
    fn shaping(&mut self, expr: &Expr, ty: &Type, role: &str, output: &mut Output) -> Value {
        let strict = output.is_keyed && *ty == Type::Bool;
        let value = self.value(expr);
        output.marks |= value.marks();
        let value = match value.is_known() || strict {
            false => value,
            true if output.is_unknown => self.silently(|this| this.require(value, expr, ty, role)).0,
            true => self.require(value, expr, ty, role),
        };
        output.is_unknown |= !value.is_known();
        value
    }

    fn round(&mut self, each: &For, output: &mut Output) {
        if let Some(filter) = &each.filter
            && self.shaping(filter, &Type::Bool, "condition", output).as_bool() != Some(true)
        {
            return;
        }
        let key = each.key.as_ref().map(|expr| (expr, self.shaping(expr, &Type::String, "key", output)));
        if key.as_ref().is_some_and(|(_, key)| !key.is_known()) {
            return;
        }
        let value = self.value(&each.value);
        output.size = output.size.saturating_add(value.size() + key.as_ref().map_or(0, |(_, key)| key.size()));
        match key.as_ref().and_then(|(expr, key)| Some((expr, key.as_shared_str()?))) {
            None => output.elements.push(value),
            Some((_, name)) if each.group => output.groups.entry(name.clone()).or_default().push(value),
            Some((expr, name)) => {
                if output.fields.insert(name.clone(), value).is_some() {
                    let secret = !(output.marks | self.loops.marks).is_empty();
                    self.fail(expr, || messages::duplicate_key(name, secret));
                }
            }
        }
    }
}

impl Output {
    fn into_value(self, each: &For) -> Value {
        let value = match each.key {
            _ if self.is_unknown => anything(),
            None => Value::tuple(self.elements),
            Some(_) if each.group => {
                Value::object(self.groups.into_iter().map(|(key, group)| (key, Value::tuple(group))).collect())
            }
            Some(_) => Value::object(self.fields),
        };
        value.marked(self.marks)
    }
}

//! A block's body as a value of its schema's type.

use super::Names;
use crate::diagnostic::{Diagnostic, Diagnostics, Path, Result, Span, Str};
use crate::engine::program::{BlockGroup, Bound, Member};
use crate::eval::{Evaluator, Scope};
use crate::provider::{NestedBlock, Nesting};
use crate::syntax::{FunctionName, Traversal};
use crate::value::{Fields, Kind, Marks, Type, Value, convert};

impl Names<'_> {
    pub fn decode(&self, body: &Bound) -> Result<Value> {
        let value = Decoder { evaluator: &self.walk.evaluator, scope: self, marks: Marks::NONE }.object(body)?;
        self.walk.remember_secrets(&value);
        Ok(value)
    }
}

#[derive(Clone, Copy)]
struct Decoder<'a> {
    evaluator: &'a Evaluator,
    scope: &'a dyn Scope,
    /// Those of the collections that enclosing `dynamic` blocks run over.
    marks: Marks,
}

/// A nested block's label and value.
type Decoded = (Option<Str>, Value);

impl Decoder<'_> {
    fn object(&self, body: &Bound) -> Result<Value> {
        let mut problems = Diagnostics::new();
        let mut fields = body.schema.empty_value().fields().cloned().unwrap_or_default();
        for (name, (attribute, ty)) in &body.attributes {
            let value = self.evaluator.evaluate(&attribute.expr, self.scope).and_then(|value| {
                convert(&value, ty).map_err(|error| {
                    let problem = Diagnostic::error(format!("Wrong type for \"{name}\"")).detail(format!("{error}."));
                    problem.at(&attribute.expr.span).path(Path::attribute(name.clone())).into()
                })
            });
            fields.extend(problems.keep(value).map(|value| (name.clone(), value.marked(self.marks))));
        }
        for (name, group) in &body.blocks {
            fields.extend(problems.keep(self.group(name, group, body)).map(|value| (name.clone(), value)));
        }
        for (name, absent) in body.schema.blocks.iter().filter(|(name, _)| !body.blocks.contains_key(*name)) {
            problems.keep(check_count(name, absent, 0, &body.span));
        }
        problems.or(Value::object(fields))
    }

    fn group(&self, name: &str, BlockGroup { schema, members }: &BlockGroup, parent: &Bound) -> Result<Value> {
        let span = &parent.span;
        let (mut blocks, mut known, mut problems) = (Vec::new(), true, Diagnostics::new());
        for member in members {
            known &= problems.keep(self.member(member, &mut blocks)).unwrap_or(true);
        }
        problems.or(())?;
        if !known {
            return Ok(Value::unknown(schema.ty().clone()));
        }
        check_count(name, schema, blocks.len(), span)?;
        let (element, count) = (schema.block.ty().clone(), blocks.len());
        let mut values = blocks.iter().map(|(_, value)| value.clone());
        Ok(match schema.nesting {
            // For an attribute written as blocks, none means "leave alone". Only `= []` removes what is there.
            _ if count == 0 && parent.schema.attributes.contains_key(name) => Value::null(schema.ty()),
            _ if count == 0 => schema.empty_value(),
            Nesting::Single | Nesting::Group => values.next().unwrap_or_else(|| schema.empty_value()),
            // Blocks that hold values of any type may differ in type.
            Nesting::List if element.has_dynamic() => Value::tuple(values.collect()),
            Nesting::List => Value::list(element, values.collect()),
            Nesting::Set => Value::set(element, values.collect()),
            Nesting::Map => {
                let entries: Fields = blocks.into_iter().filter_map(|(label, value)| Some((label?, value))).collect();
                if entries.len() < count {
                    return Err(Diagnostic::error(format!("Two \"{name}\" blocks have the same label"))
                        .at(span)
                        .into());
                }
                if element.has_dynamic() { Value::object(entries) } else { Value::map(element, entries) }
            }
        })
    }

    /// Adds the blocks that `member` stands for. False if how many there are is unknown.
    fn member(&self, member: &Member, blocks: &mut Vec<Decoded>) -> Result<bool> {
        let Some(dynamic) = &member.dynamic else {
            blocks.push((member.label.clone(), self.object(&member.body)?));
            return Ok(true);
        };
        let collection = self.evaluator.evaluate(&dynamic.for_each, self.scope)?;
        let invalid = |detail: String, span| Diagnostic::error("Invalid dynamic block").detail(detail).at(span);
        let any = || Value::unknown(Type::Dynamic);
        let pairs: Vec<(Value, Value)> = match collection.kind() {
            Kind::Map(entries) | Kind::Object(entries) => {
                entries.iter().map(|(k, v)| (Value::key(k), v.clone())).collect()
            }
            Kind::List(all) | Kind::Tuple(all) => {
                all.iter().enumerate().map(|(i, v)| (Value::count(i), v.clone())).collect()
            }
            Kind::Set(all) => all.iter().map(|element| (element.clone(), element.clone())).collect(),
            // The content is still evaluated once, for its mistakes.
            Kind::Unknown(unknown) if !unknown.ty().is_primitive() => vec![(any(), any())],
            _ => {
                let found = if collection.is_null() { "null".to_owned() } else { collection.type_ref().to_string() };
                return Err(invalid(
                    format!("for_each must be a collection, and it is {found}."),
                    &dynamic.for_each.span,
                )
                .into());
            }
        };
        for (key, value) in pairs {
            let value =
                Value::object(Fields::from([("key".into(), key), ("value".into(), value)])).marked(collection.marks());
            let scope = WithIterator { name: &dynamic.iterator, value, outer: self.scope };
            let label = dynamic.labels.as_ref().filter(|_| collection.is_known()).map(|labels| {
                let list = convert(&self.evaluator.evaluate(labels, &scope)?, &Type::list(Type::String)).ok();
                let only = list.as_ref().filter(|list| list.deep_marks().is_empty()).and_then(Value::elements);
                let label = only.filter(|all| all.len() == 1).and_then(|all| all[0].as_shared_str().cloned());
                label.ok_or_else(|| {
                    Diagnostics::from(invalid("labels must hold one known, plain string.".into(), &labels.span))
                })
            });
            let inner = Decoder { scope: &scope, marks: self.marks | collection.marks(), ..*self };
            blocks.push((label.transpose()?, inner.object(&member.body)?));
        }
        Ok(collection.is_known())
    }
}

fn check_count(name: &str, schema: &NestedBlock, count: usize, span: &Span) -> Result<()> {
    let most = match schema.nesting {
        Nesting::Single | Nesting::Group => 1,
        _ if schema.max_items == 0 => usize::MAX,
        _ => schema.max_items,
    };
    let (summary, rule) = match count {
        _ if count < schema.min_items => ("Too few", format!("at least {}", schema.min_items)),
        _ if count > most => ("Too many", format!("at most {most}")),
        _ => return Ok(()),
    };
    let detail = format!("There must be {rule}, and there are {count}.");
    Err(Diagnostic::error(format!("{summary} \"{name}\" blocks")).detail(detail).at(span).into())
}

struct WithIterator<'a> {
    name: &'a str,
    value: Value,
    outer: &'a dyn Scope,
}

impl Scope for WithIterator<'_> {
    fn resolve(&self, traversal: &Traversal) -> Result<(Value, usize)> {
        if *traversal.root == *self.name { Ok((self.value.clone(), 0)) } else { self.outer.resolve(traversal) }
    }

    fn call_provider(&self, name: &FunctionName, arguments: Vec<Value>, span: &Span) -> Result<Value> {
        self.outer.call_provider(name, arguments, span)
    }
}

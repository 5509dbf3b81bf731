//! Attributes, indexes and splats.

use super::evaluation::{Checkpoint, Evaluation, anything};
use super::limits::Level;
use super::{functions, messages};
use crate::diagnostic::Span;
use crate::syntax::{Access, Expr, Step, StepKind};
use crate::value::{Kind, Refinements, Type, Value, ValueError, convert, normalize};

/// Why a value has no member of that name or position.
pub(super) enum Miss {
    Null,
    NullKey,
    KeyType(ValueError),
    NoSuchMember,
    NotIndexable,
}

impl Evaluation<'_> {
    /// `whole` is the expression that the accesses are part of.
    pub fn access(&mut self, base: &Expr, accesses: &[Access], whole: &Expr) -> Value {
        let start = self.checkpoint();
        let base = self.value(base);
        self.accesses_since(start, base, accesses, whole)
    }

    fn accesses(&mut self, value: Value, accesses: &[Access], whole: &Expr) -> Value {
        self.accesses_since(self.checkpoint(), value, accesses, whole)
    }

    fn accesses_since(&mut self, start: Checkpoint, mut value: Value, accesses: &[Access], whole: &Expr) -> Value {
        for access in accesses {
            value = match access {
                Access::Step(step) => self.steps(value, std::slice::from_ref(step), whole),
                Access::Index { key, span } => {
                    let key = self.value(key);
                    self.index(&value, &key, span, whole)
                }
                Access::Splat { .. } if self.failed_since(start) => anything(),
                Access::Splat { each, span } => self.splat(&value, each, span, whole),
            };
        }
        value
    }

    pub fn steps(&mut self, start: Value, steps: &[Step], whole: &Expr) -> Value {
        steps.iter().fold(start, |value, step| match &step.kind {
            StepKind::Index(key) => self.index(&value, key, &step.span, whole),
            StepKind::Attribute(name) => dotted(&value, name).unwrap_or_else(|miss| {
                let secret = self.is_secret(&value);
                self.fail_at(&step.span, whole, || messages::attribute(&miss, &value, name, secret))
            }),
        })
    }

    fn index(&mut self, collection: &Value, key: &Value, span: &Span, whole: &Expr) -> Value {
        index(collection, key).unwrap_or_else(|miss| {
            let secret = self.is_secret(collection) || self.is_secret(key);
            self.fail_at(span, whole, || messages::index(&miss, collection, key, secret))
        })
    }

    fn splat(&mut self, source: &Value, each: &[Access], span: &Span, whole: &Expr) -> Value {
        let Some(_level) = self.within(Level::descend(), span) else { return anything() };
        let is_sequence = functions::is_sequence(source);
        let outer = self.loops;
        self.loops.marks |= source.marks();
        let result = match source.kind() {
            Kind::Null(_) if is_sequence => self.fail_at(span, whole, messages::null_splat),
            Kind::Null(_) => Value::tuple(Vec::new()),
            Kind::Unknown(_) if source.is_untyped() => anything(),
            Kind::Unknown(_) if is_sequence => self.splat_unknown(source, each, whole),
            _ if is_sequence => self.splat_known(source, each, whole),
            _ => {
                let only = self.splat_known(&Value::tuple(vec![source.clone()]), each, whole);
                if source.is_never_null() { only } else { anything() }
            }
        };
        self.loops = outer;
        result.marked(source.marks())
    }

    fn splat_known(&mut self, source: &Value, each: &[Access], whole: &Expr) -> Value {
        let start = self.checkpoint();
        let members: Vec<Value> = source.members().map(|member| self.accesses(member.clone(), each, whole)).collect();
        match source.kind() {
            _ if self.failed_since(start) => Value::unknown(self.splat_type(source, each, whole)),
            Kind::Tuple(_) => Value::tuple(members),
            _ if members.is_empty() => {
                Value::list(self.splat_type(source, each, whole).element().cloned().unwrap_or(Type::Dynamic), members)
            }
            _ => Value::list(Type::Dynamic, members),
        }
    }

    fn splat_unknown(&mut self, source: &Value, each: &[Access], whole: &Expr) -> Value {
        let (min_length, max_length) = source.length_range();
        let refinements = Refinements { min_length, max_length, ..Refinements::not_null() };
        Value::refined(self.splat_type(source, each, whole), refinements)
    }

    fn splat_type(&mut self, source: &Value, each: &[Access], whole: &Expr) -> Type {
        let mut result_type = |member: &Type| self.accesses(Value::unknown(member.clone()), each, whole).ty();
        match source.type_ref().element() {
            Some(element) => Type::list(result_type(element)),
            None => Type::tuple(source.type_ref().children().map(result_type)),
        }
    }
}

/// Keys are in normal form, and a name after a dot is as it was typed.
fn dotted(value: &Value, name: &str) -> Result<Value, Miss> {
    attribute(value, name).or_else(|miss| if name.is_ascii() { Err(miss) } else { attribute(value, &normalize(name)) })
}

fn attribute(value: &Value, name: &str) -> Result<Value, Miss> {
    let member = match value.kind() {
        Kind::Null(_) => return Err(Miss::Null),
        Kind::Map(fields) | Kind::Object(fields) => fields.get(name).cloned(),
        _ => match value.type_ref() {
            Type::Dynamic => Some(anything()),
            Type::Map(element) => Some(Value::unknown((**element).clone())),
            Type::Object(object) => object.attributes.get(name).cloned().map(Value::unknown),
            _ => return Err(Miss::NotIndexable),
        },
    };
    Ok(member.ok_or(Miss::NoSuchMember)?.marked(value.marks()))
}

fn index(collection: &Value, key: &Value) -> Result<Value, Miss> {
    // A known object or tuple is indexed without working out its type, which would take a pass over it.
    let ty = match collection.kind() {
        Kind::Null(_) => return Err(Miss::Null),
        _ if key.is_null() => return Err(Miss::NullKey),
        _ if collection.is_untyped() || key.is_untyped() => return Ok(anything().marked(collection.marks())),
        Kind::Object(_) | Kind::Tuple(_) => None,
        _ => Some(collection.type_ref()),
    };
    let key_type = match (collection.kind(), ty) {
        (Kind::Object(_), _) | (_, Some(Type::Object(_) | Type::Map(_))) => Type::String,
        (Kind::Tuple(_), _) | (_, Some(Type::Tuple(_) | Type::List(_))) => Type::Number,
        _ => return Err(Miss::NotIndexable),
    };
    let key = convert(key, &key_type).map_err(Miss::KeyType)?;
    let position = key.as_i64().and_then(|position| usize::try_from(position).ok());
    let member = match (collection.kind(), ty) {
        (Kind::Unknown(_), Some(Type::Tuple(types))) if key.is_known() => {
            position.and_then(|position| types.get(position)).cloned().map(Value::unknown)
        }
        _ if !collection.is_known() || !key.is_known() => {
            let element = ty.and_then(Type::element).cloned().unwrap_or(Type::Dynamic);
            return Ok(Value::unknown(element).marked(collection.marks()));
        }
        // As in OpenTofu, an object's attribute does not take the marks of the key that chose it.
        (Kind::Object(_), _) => return attribute(collection, key.as_str().unwrap_or_default()),
        (Kind::Map(fields), _) => key.as_str().and_then(|name| fields.get(name)).cloned(),
        _ => collection.elements().zip(position).and_then(|(elements, position)| elements.get(position)).cloned(),
    };
    Ok(member.ok_or(Miss::NoSuchMember)?.marked(collection.marks() | key.marks()))
}

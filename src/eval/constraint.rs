//! Type expressions, such as `list(object({ port = optional(number, 80) }))`.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::{Evaluator, NoScope};
use crate::diagnostic::{Diagnostic, Diagnostics, PathStep, Result, Str};
use crate::syntax::{Call, Expr, ExprKind, ObjectItem};
use crate::value::{Fields, Kind, ObjectType, Type, Value, ValueError, convert, unify};

const KEYWORDS: [&str; 4] = ["string", "number", "bool", "any"];
const CONSTRUCTORS: [&str; 5] = ["list", "set", "map", "object", "tuple"];

#[derive(Clone, Debug)]
pub struct TypeConstraint {
    pub ty: Type,
    /// `None` when no attribute inside has a default.
    defaults: Option<Arc<Defaults>>,
}

#[derive(Debug)]
enum Defaults {
    Elements(TypeConstraint),
    Tuple(Vec<TypeConstraint>),
    Object { attributes: BTreeMap<Str, TypeConstraint>, values: Fields },
}

impl From<Type> for TypeConstraint {
    fn from(ty: Type) -> Self {
        Self { ty, defaults: None }
    }
}

impl TypeConstraint {
    pub fn any() -> Self {
        Type::Dynamic.into()
    }

    pub fn parse(expr: &Expr) -> Result<Self> {
        // An old shorthand, which works only on its own.
        match expr.as_keyword() {
            Some("list") => Ok(Type::list(Type::Dynamic).into()),
            Some("map") => Ok(Type::map(Type::Dynamic).into()),
            _ => parse(expr),
        }
    }

    /// Fills in the defaults of optional attributes, then converts.
    pub fn apply(&self, value: &Value) -> std::result::Result<Value, ValueError> {
        convert(&self.with_defaults(value), &self.ty)
    }

    fn with_defaults(&self, value: &Value) -> Value {
        let Some(defaults) = self.defaults.as_deref() else { return value.clone() };
        let members = value.children().map(|(step, member)| match defaults.of_member(&step) {
            Some(constraint) => constraint.with_defaults(member),
            None => member.clone(),
        });
        let filled = match (value.fields(), value.elements()) {
            (Some(fields), _) => {
                let mut fields: Fields = fields.keys().cloned().zip(members).collect();
                defaults.fill(&mut fields);
                Value::object(fields)
            }
            (_, Some([_, ..])) => Value::tuple(members.collect()),
            _ => return value.clone(),
        };
        same_kind_as(value, filled).marked(value.marks())
    }
}

/// A list, set or map stays one if its members still have a type in common.
fn same_kind_as(original: &Value, filled: Value) -> Value {
    if matches!(original.kind(), Kind::Tuple(_) | Kind::Object(_)) {
        return filled;
    }
    let types: Vec<Type> = filled.members().map(Value::ty).collect();
    let element = if types.is_empty() { original.type_ref().element().cloned() } else { unify(&types) };
    element.and_then(|element| convert(&filled, &original.type_ref().map_element(|_| element)).ok()).unwrap_or(filled)
}

impl Defaults {
    fn of_member(&self, step: &PathStep) -> Option<&TypeConstraint> {
        match (self, step) {
            (Self::Elements(element), _) => Some(element),
            (Self::Tuple(elements), PathStep::Index(position)) => elements.get(*position),
            (Self::Object { attributes, .. }, _) => attributes.get(step.name()?),
            (Self::Tuple(_), _) => None,
        }
    }

    fn fill(&self, fields: &mut Fields) {
        let Self::Object { values, .. } = self else { return };
        for (name, default) in values {
            let field = fields.entry(name.clone()).or_insert_with(|| default.clone());
            if field.is_null() {
                *field = default.clone();
            } else if !default.is_null() {
                *field = field.clone().refined_not_null();
            }
        }
    }
}

fn invalid(expr: &Expr, detail: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error("Invalid type").detail(detail).at(&expr.span)
}

fn parse(expr: &Expr) -> Result<TypeConstraint> {
    let ty = match (expr.as_keyword(), &expr.kind) {
        (Some("string"), _) => Type::String,
        (Some("number"), _) => Type::Number,
        (Some("bool"), _) => Type::Bool,
        (Some("any"), _) => Type::Dynamic,
        (_, ExprKind::Call(call)) => return parse_constructor(call, expr),
        _ => return Err(not_a_type(expr).into()),
    };
    Ok(ty.into())
}

fn not_a_type(expr: &Expr) -> Diagnostic {
    match (expr.as_keyword(), &expr.kind) {
        (Some(name), _) if CONSTRUCTORS.contains(&name) => wrong_arguments(name, expr),
        (Some(name), _) => invalid(expr, format!("There is no type named {name}."))
            .hint("The simple types are string, number, bool and any.")
            .suggest(name, KEYWORDS),
        (_, ExprKind::Literal(text)) if text.as_str().is_some() => {
            invalid(expr, "A type is written without quotes.").hint("Write, for example, string or list(string).")
        }
        _ => invalid(expr, "A type is needed here, such as string or list(string)."),
    }
}

fn wrong_arguments(constructor: &str, expr: &Expr) -> Diagnostic {
    let example = match constructor {
        "object" => "{ name = string }",
        "tuple" => "[string, number]",
        _ => "string",
    };
    invalid(expr, format!("{constructor} takes one argument, as in {constructor}({example})."))
}

fn parse_constructor(call: &Call, expr: &Expr) -> Result<TypeConstraint> {
    let name = call.name.to_string();
    let collection = |wrap: fn(Type) -> Type, element: &Expr| {
        let element = parse(element)?;
        let ty = wrap(element.ty.clone());
        Ok(TypeConstraint { ty, defaults: element.defaults.is_some().then(|| Arc::new(Defaults::Elements(element))) })
    };
    match (name.as_str(), call.arguments.as_slice()) {
        ("list", [element]) => collection(Type::list, element),
        ("set", [element]) => collection(Type::set, element),
        ("map", [element]) => collection(Type::map, element),
        ("tuple", [Expr { kind: ExprKind::Tuple(elements), .. }]) => parse_tuple(elements),
        ("object", [Expr { kind: ExprKind::Object(items), .. }]) => parse_object(items),
        ("optional", _) => Err(invalid(expr, "Only an attribute of an object can be optional.").into()),
        (name, _) if CONSTRUCTORS.contains(&name) => Err(wrong_arguments(name, expr).into()),
        (name, _) if KEYWORDS.contains(&name) => Err(invalid(expr, format!("{name} takes no arguments.")).into()),
        (name, _) => Err(invalid(expr, format!("There is no type named {name}.")).suggest(name, CONSTRUCTORS).into()),
    }
}

fn parse_tuple(elements: &[Expr]) -> Result<TypeConstraint> {
    let elements: Vec<TypeConstraint> = elements.iter().map(parse).collect::<Result<_>>()?;
    let ty = Type::tuple(elements.iter().map(|element| element.ty.clone()));
    let has_defaults = elements.iter().any(|element| element.defaults.is_some());
    Ok(TypeConstraint { ty, defaults: has_defaults.then(|| Arc::new(Defaults::Tuple(elements))) })
}

fn parse_object(items: &[ObjectItem]) -> Result<TypeConstraint> {
    let (mut object, mut attributes, mut values) = (ObjectType::default(), BTreeMap::new(), Fields::new());
    let mut errors = Diagnostics::new();
    for item in items {
        let name = match &item.key.kind {
            ExprKind::Literal(name) if item.bare => name.as_shared_str(),
            _ => None,
        };
        let Some(name) = name else {
            errors.push(invalid(&item.key, "The name of an attribute is written on its own, without quotes."));
            continue;
        };
        let Some(Attribute { constraint, optional, default }) = errors.keep(parse_attribute(&item.value)) else {
            continue;
        };
        if object.attributes.insert(name.clone(), constraint.ty.clone()).is_some() {
            errors.push(invalid(&item.key, format!("The attribute {name} is declared twice.")));
        }
        object.optional.extend(optional.then(|| name.clone()));
        values.extend(default.map(|default| (name.clone(), default)));
        attributes.extend(constraint.defaults.is_some().then(|| (name.clone(), constraint)));
    }
    let has_defaults = !attributes.is_empty() || !values.is_empty();
    let defaults = has_defaults.then(|| Arc::new(Defaults::Object { attributes, values }));
    errors.or(TypeConstraint { ty: Type::Object(Arc::new(object)), defaults })
}

struct Attribute {
    constraint: TypeConstraint,
    optional: bool,
    default: Option<Value>,
}

fn parse_attribute(expr: &Expr) -> Result<Attribute> {
    let arguments = match &expr.kind {
        ExprKind::Call(call) if call.name.to_string() == "optional" => call.arguments.as_slice(),
        _ => return Ok(Attribute { constraint: parse(expr)?, optional: false, default: None }),
    };
    let ([ty] | [ty, _]) = arguments else {
        return Err(invalid(expr, "optional takes a type, and may take a default: optional(number, 80).").into());
    };
    let constraint = parse(ty)?;
    let default = arguments.get(1).map(|default| parse_default(default, &constraint)).transpose()?;
    Ok(Attribute { constraint, optional: true, default })
}

fn parse_default(expr: &Expr, constraint: &TypeConstraint) -> Result<Value> {
    let error = |detail: String| Diagnostic::error("Invalid default for an optional attribute").detail(detail);
    let mut errors = Diagnostics::new();
    expr.calls(&mut |name, span| {
        errors.push(error(format!("A default is a constant, and cannot call {name}.")).at(span))
    });
    errors.or(())?;
    let value = convert(&Evaluator::constant().evaluate(expr, &NoScope)?, &constraint.ty)
        .map_err(|cause| error(format!("It does not suit the attribute's type: {cause}.")).at(&expr.span))?;
    Ok(constraint.with_defaults(&value))
}

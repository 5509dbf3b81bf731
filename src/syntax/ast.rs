//! The syntax tree of an expression.
//!
//! Chains of operators and of accesses are flat, and no tree is taller than [`super::MAX_HEIGHT`], so code may recurse.

use std::fmt;

use crate::diagnostic::{Result, Span, Str};
use crate::value::Value;

#[derive(Clone, Debug)]
pub struct Expr {
    pub kind: ExprKind,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A number, a bool, `null`, or text with nothing to interpolate.
    Literal(Value),
    Traversal(Traversal),
    /// Accesses that a traversal cannot hold. If `base` is a traversal, it has all the leading static steps.
    Access {
        base: Box<Expr>,
        accesses: Vec<Access>,
    },
    Tuple(Vec<Expr>),
    Object(Vec<ObjectItem>),
    Call(Box<Call>),
    Unary(UnaryOperator, Box<Expr>),
    /// Operators of one precedence, applied from left to right.
    Binary {
        first: Box<Expr>,
        rest: Vec<(BinaryOperator, Expr)>,
    },
    /// `a ? b : c`, and the `if` directive, whose arms are templates.
    Conditional(Box<Conditional>),
    For(Box<For>),
    /// `(a)`, and `"${a}"`: the inner value as it is.
    Wrapped(Box<Expr>),
    /// The parts, each converted to a string, joined. Strip markers and indentation are already applied.
    Template(Vec<Expr>),
    /// The `for` directive: the elements of the tuple that a `For` gives, joined.
    Join(Box<Expr>),
    JsonString(Box<JsonString>),
}

/// A name and the static steps after it, such as `var.zones[0]`.
#[derive(Clone, Debug)]
pub struct Traversal {
    pub root: Str,
    pub steps: Vec<Step>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Step {
    pub kind: StepKind,
    pub span: Span,
}

#[derive(Clone, Debug, PartialEq)]
pub enum StepKind {
    Attribute(Str),
    Index(Value),
}

#[derive(Clone, Debug)]
pub enum Access {
    Step(Step),
    /// `[key]` with a computed key. The span includes the brackets.
    Index {
        key: Expr,
        span: Span,
    },
    /// `[*]` or `.*`. `each` applies to every element; accesses after the splat apply to its result.
    Splat {
        each: Vec<Access>,
        span: Span,
    },
}

#[derive(Clone, Debug)]
pub struct ObjectItem {
    /// A lone name is a string literal here. A `Traversal` (`{ a.b = 1 }`) is ambiguous, and an error to evaluate.
    pub key: Expr,
    /// The key is a lone name with no quotes.
    pub bare: bool,
    pub value: Expr,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub name: FunctionName,
    pub name_span: Span,
    pub arguments: Vec<Expr>,
    /// The last argument ends in `...`.
    pub expand_last: bool,
}

/// A name such as `upper` or `provider::aws::arn_parse`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct FunctionName {
    pub namespace: Vec<Str>,
    pub name: Str,
}

impl fmt::Display for FunctionName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.namespace.iter().try_for_each(|part| write!(f, "{part}::"))?;
        f.write_str(&self.name)
    }
}

#[derive(Clone, Debug)]
pub struct Conditional {
    pub condition: Expr,
    pub then: Expr,
    pub otherwise: Expr,
}

/// `[for k, v in collection : value if filter]`, or with a `key`, `{for k, v in collection : key => value}`.
#[derive(Clone, Debug)]
pub struct For {
    pub key_name: Option<Str>,
    pub value_name: Str,
    pub collection: Expr,
    pub key: Option<Expr>,
    pub value: Expr,
    pub filter: Option<Expr>,
    /// `value...`: values with one key are gathered in a tuple.
    pub group: bool,
}

/// A string in a JSON file. Evaluating it gives `template`; where it stands for something else, `text` is read.
#[derive(Clone, Debug)]
pub struct JsonString {
    pub text: Str,
    pub template: Result<Expr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnaryOperator {
    Negate,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BinaryOperator {
    Or,
    And,
    Equal,
    NotEqual,
    Less,
    LessOrEqual,
    Greater,
    GreaterOrEqual,
    Add,
    Subtract,
    Multiply,
    Divide,
    Modulo,
}

impl BinaryOperator {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Or => "||",
            Self::And => "&&",
            Self::Equal => "==",
            Self::NotEqual => "!=",
            Self::Less => "<",
            Self::LessOrEqual => "<=",
            Self::Greater => ">",
            Self::GreaterOrEqual => ">=",
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide => "/",
            Self::Modulo => "%",
        }
    }

    /// A higher number binds tighter.
    pub(super) fn precedence(self) -> u8 {
        match self {
            Self::Or => 1,
            Self::And => 2,
            Self::Equal | Self::NotEqual => 3,
            Self::Less | Self::LessOrEqual | Self::Greater | Self::GreaterOrEqual => 4,
            Self::Add | Self::Subtract => 5,
            Self::Multiply | Self::Divide | Self::Modulo => 6,
        }
    }
}

//! Values that are not known until apply, and what is known about them already.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use unicode_segmentation::UnicodeSegmentation;

use super::{Fields, Kind, Number, Str, Type, Value, normalize};

/// A list of known length becomes a list of unknowns, unless that would be absurdly large.
const MAX_EXPANDED_LENGTH: usize = 1 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct Unknown(Arc<(Type, Refinements)>);

/// What an unknown is sure to satisfy. The default says nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Refinements {
    pub not_null: bool,
    /// Of a string.
    pub prefix: Option<Str>,
    /// Of a number.
    pub lower: Option<Bound>,
    pub upper: Option<Bound>,
    /// Of a list, set or map.
    pub min_length: usize,
    pub max_length: Option<usize>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Bound {
    pub value: Number,
    pub inclusive: bool,
}

impl Bound {
    pub fn inclusive(value: Number) -> Self {
        Self { value, inclusive: true }
    }
}

impl Unknown {
    pub fn ty(&self) -> &Type {
        &self.0.0
    }

    pub fn refinements(&self) -> &Refinements {
        &self.0.1
    }
}

impl Refinements {
    pub fn not_null() -> Self {
        Self { not_null: true, ..Self::default() }
    }

    /// For a string that is `text` followed by anything. The last character is left out where what follows could
    /// combine with it.
    pub fn with_prefix(self, text: &str) -> Self {
        let text = normalize(text);
        let last = text.graphemes(true).next_back().unwrap_or_default();
        let is_delimiter = last.len() == 1 && "-_:;/\\,.(){}[]|?!~ \t@#$%^&*+\"'".contains(last);
        let safe = if is_delimiter { &text } else { &text[..text.len() - last.len()] };
        Self { prefix: (!safe.is_empty()).then(|| safe.into()), ..self }
    }

    /// Drops what says nothing, or nothing about a `ty`.
    fn relevant_to(self, ty: &Type) -> Self {
        let plain = Self { not_null: self.not_null, ..Self::default() };
        let finite = |bound: Option<Bound>| bound.filter(|bound| !bound.value.is_infinite());
        match ty {
            Type::Dynamic => Self::default(),
            Type::String => Self { prefix: self.prefix.filter(|prefix| !prefix.is_empty()), ..plain },
            Type::Number => Self { lower: finite(self.lower), upper: finite(self.upper), ..plain },
            _ if ty.is_collection() => Self { min_length: self.min_length, max_length: self.max_length, ..plain },
            _ => plain,
        }
    }

    /// The only value left, or the only shape.
    fn collapse(&self, ty: &Type) -> Option<Value> {
        if !self.not_null {
            return None;
        }
        if let (Some(lower), Some(upper)) = (&self.lower, &self.upper) {
            return (lower.inclusive && lower == upper).then(|| Value::number(lower.value.clone()));
        }
        let length = self.max_length.filter(|length| *length == self.min_length && *length <= MAX_EXPANDED_LENGTH)?;
        let element = ty.element()?.clone();
        let members = || vec![Value::unknown(element.clone()); length];
        match ty {
            Type::List(_) => Some(Value::list(element.clone(), members())),
            Type::Set(_) if length <= 1 => Some(Value::set(element.clone(), members())),
            Type::Map(_) if length == 0 => Some(Value::map(element, Fields::new())),
            _ => None,
        }
    }

    /// Whether these rule out the known `value`.
    pub fn exclude(&self, value: &Value) -> bool {
        match value.kind() {
            Kind::Null(_) => self.not_null,
            Kind::String(text) => self.prefix.as_ref().is_some_and(|prefix| !text.starts_with(&**prefix)),
            Kind::Number(number) => {
                let beyond = |bound: &Option<Bound>, side| {
                    bound.as_ref().is_some_and(|bound| match number.compare(&bound.value) {
                        _ if *number == bound.value => !bound.inclusive,
                        order => order == side,
                    })
                };
                beyond(&self.lower, std::cmp::Ordering::Less) || beyond(&self.upper, std::cmp::Ordering::Greater)
            }
            Kind::List(_) | Kind::Set(_) | Kind::Map(_) => {
                let (least, most) = value.length_range();
                most.is_some_and(|most| most < self.min_length) || self.max_length.is_some_and(|most| least > most)
            }
            _ => false,
        }
    }
}

impl Value {
    pub fn unknown(ty: Type) -> Value {
        Self::new(Kind::Unknown(Unknown(Arc::new((ty, Refinements::default())))))
    }

    /// An unknown that satisfies `refinements`. It is known if they leave one possibility.
    pub fn refined(ty: Type, refinements: Refinements) -> Value {
        let refinements = refinements.relevant_to(&ty);
        refinements.collapse(&ty).unwrap_or_else(|| Self::new(Kind::Unknown(Unknown(Arc::new((ty, refinements))))))
    }

    /// Of an unknown.
    pub fn refinements(&self) -> Option<&Refinements> {
        match &self.kind {
            Kind::Unknown(unknown) => Some(unknown.refinements()),
            _ => None,
        }
    }

    /// A known value stays as it is.
    pub fn refined_not_null(self) -> Value {
        match self.refinements() {
            Some(old) => Self::refined(self.ty(), Refinements { not_null: true, ..old.clone() }).marked(self.marks),
            None => self,
        }
    }

    /// Known not to be null, now or after apply.
    pub fn is_never_null(&self) -> bool {
        self.refinements().map_or(!self.is_null(), |refinements| refinements.not_null)
    }

    /// The least and the most members that it can turn out to have. Unknowns in a set may yet merge.
    pub fn length_range(&self) -> (usize, Option<usize>) {
        let exactly = |length| (length, Some(length));
        match &self.kind {
            Kind::Set(members) if !self.is_wholly_known() => (1, Some(members.len())),
            Kind::List(members) | Kind::Set(members) | Kind::Tuple(members) => exactly(members.len()),
            Kind::Map(members) | Kind::Object(members) => exactly(members.len()),
            Kind::Unknown(unknown) => match unknown.ty() {
                Type::Tuple(elements) => exactly(elements.len()),
                Type::Object(object) => exactly(object.attributes.len()),
                _ => (unknown.refinements().min_length, unknown.refinements().max_length),
            },
            _ => exactly(0),
        }
    }

    /// The number of members, which may be an unknown with bounds. Carries no marks.
    pub fn length(&self) -> Value {
        let (least, most) = self.length_range();
        let bound = |length: usize| Bound::inclusive(Number::from(i64::try_from(length).unwrap_or(i64::MAX)));
        let (lower, upper) = (Some(bound(least)), Some(bound(most.unwrap_or(usize::MAX))));
        Self::refined(Type::Number, Refinements { lower, upper, ..Refinements::not_null() })
    }

    pub fn unknown_as_null(&self) -> Value {
        self.replace_unknowns(Self::null)
    }

    pub fn without_refinements(&self) -> Value {
        self.replace_unknowns(Self::unknown)
    }

    fn replace_unknowns(&self, replacement: fn(Type) -> Value) -> Value {
        match &self.kind {
            Kind::Unknown(unknown) => replacement(unknown.ty().clone()).marked(self.marks),
            _ if self.is_wholly_known() => self.clone(),
            _ => self.refill(|member| member.replace_unknowns(replacement)),
        }
    }
}

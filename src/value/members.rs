//! The shared contents of lists, sets, tuples, maps and objects.

use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use super::{Fields, Marks, Type, Value};

/// What a value holds at any depth, gathered as it is built so that no question needs a walk.
#[derive(Clone, Copy)]
pub(super) struct Summary {
    pub marks: Marks,
    pub has_unknown: bool,
    pub depth: u32,
    pub size: usize,
}

impl Summary {
    pub const LEAF: Self = Self { marks: Marks::NONE, has_unknown: false, depth: 0, size: size_of::<Value>() };

    fn of<'a>(members: impl Iterator<Item = &'a Value>) -> Self {
        members.map(Value::summary).fold(Self { depth: 1, ..Self::LEAF }, |all, member| Self {
            marks: all.marks | member.marks,
            has_unknown: all.has_unknown || member.has_unknown,
            depth: all.depth.max(member.depth + 1),
            size: all.size.saturating_add(member.size),
        })
    }
}

struct Node<T> {
    members: T,
    summary: Summary,
    /// Set from the start for a list, set or map. A tuple or object works it out on first use.
    ty: OnceLock<Type>,
}

impl<T> Node<T> {
    fn new(summary: Summary, members: T, ty: Option<Type>) -> Arc<Self> {
        Arc::new(Self { members, summary, ty: ty.map_or_else(OnceLock::new, OnceLock::from) })
    }
}

/// The elements of a list, set or tuple. Dereferences to a slice.
#[derive(Clone)]
pub struct Sequence(Arc<Node<Vec<Value>>>);

/// The fields of a map or object. Dereferences to [`Fields`].
#[derive(Clone)]
pub struct Mapping(Arc<Node<Fields>>);

impl Sequence {
    pub(super) fn new(elements: Vec<Value>, ty: Option<Type>) -> Self {
        Self(Node::new(Summary::of(elements.iter()), elements, ty))
    }

    /// Other elements of the same types.
    pub(super) fn refilled(&self, elements: Vec<Value>) -> Self {
        Self::new(elements, self.0.ty.get().cloned())
    }

    pub(super) fn ty(&self) -> &Type {
        self.0.ty.get_or_init(|| Type::tuple(self.iter().map(Value::ty)))
    }

    pub(super) fn summary(&self) -> Summary {
        self.0.summary
    }

    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Mapping {
    pub(super) fn new(fields: Fields, ty: Option<Type>) -> Self {
        let mut summary = Summary::of(fields.values());
        summary.size = fields.keys().fold(summary.size, |size, key| size.saturating_add(key.len()));
        Self(Node::new(summary, fields, ty))
    }

    /// Other fields of the same names and types.
    pub(super) fn refilled(&self, fields: Fields) -> Self {
        Self::new(fields, self.0.ty.get().cloned())
    }

    pub(super) fn ty(&self) -> &Type {
        self.0.ty.get_or_init(|| Type::object(self.iter().map(|(name, value)| (name.clone(), value.ty()))))
    }

    pub(super) fn summary(&self) -> Summary {
        self.0.summary
    }

    pub(super) fn is_shared_with(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Deref for Sequence {
    type Target = [Value];

    fn deref(&self) -> &[Value] {
        &self.0.members
    }
}

impl Deref for Mapping {
    type Target = Fields;

    fn deref(&self) -> &Fields {
        &self.0.members
    }
}

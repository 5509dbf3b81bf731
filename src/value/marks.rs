//! Marks that follow a value through every computation.

use std::fmt;
use std::ops::{BitOr, BitOrAssign};

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

use super::{Kind, Value};
use crate::diagnostic::{Path, PathStep};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Marks(u8);

impl Marks {
    pub const NONE: Self = Self(0);
    pub const SENSITIVE: Self = Self(1);
    pub const EPHEMERAL: Self = Self(2);
    pub const ALL: Self = Self(3);

    /// These marks if `wanted`, and otherwise none.
    pub fn when(self, wanted: bool) -> Self {
        if wanted { self } else { Self::NONE }
    }

    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    pub fn contains(self, other: Self) -> bool {
        self.0 & other.0 == other.0
    }

    pub fn intersects(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn without(self, other: Self) -> Self {
        Self(self.0 & !other.0)
    }
}

impl BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitOrAssign for Marks {
    fn bitor_assign(&mut self, other: Self) {
        self.0 |= other.0;
    }
}

impl FromIterator<Marks> for Marks {
    fn from_iter<I: IntoIterator<Item = Marks>>(all: I) -> Self {
        all.into_iter().fold(Self::NONE, BitOr::bitor)
    }
}

impl fmt::Debug for Marks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match *self {
            Self::NONE => "unmarked",
            Self::SENSITIVE => "sensitive",
            Self::EPHEMERAL => "ephemeral",
            _ => "sensitive and ephemeral",
        })
    }
}

impl Value {
    /// At this level.
    pub fn marks(&self) -> Marks {
        self.marks
    }

    /// At any level.
    pub fn deep_marks(&self) -> Marks {
        self.summary().marks
    }

    pub fn marked(mut self, marks: Marks) -> Value {
        self.marks |= marks;
        self
    }

    /// Without the marks of this level.
    pub fn unmarked(&self) -> Value {
        Self::new(self.kind.clone())
    }

    pub fn unmarked_deep(&self) -> Value {
        self.without_marks(Marks::ALL)
    }

    /// Without `marks` at any level.
    pub fn without_marks(&self, marks: Marks) -> Value {
        let outer = Self { kind: self.kind.clone(), marks: self.marks.without(marks) };
        if outer.deep_marks().intersects(marks) { outer.refill(|member| member.without_marks(marks)) } else { outer }
    }

    /// Every place that carries one of `marks`, outer ones first.
    pub fn marked_paths(&self, marks: Marks) -> Vec<Path> {
        let mut found = Vec::new();
        self.find_marks(marks, &mut Path::default(), &mut found);
        found
    }

    fn find_marks(&self, marks: Marks, path: &mut Path, found: &mut Vec<Path>) {
        if self.marks.intersects(marks) {
            found.push(path.clone());
        }
        if !self.deep_marks().intersects(marks) {
            return;
        }
        for (step, member) in self.children() {
            path.0.push(step);
            member.find_marks(marks, path, found);
            path.0.pop();
        }
    }

    /// Paths that lead nowhere are skipped. A path into a set marks the whole set.
    pub fn with_marks_at(&self, paths: &[Path], marks: Marks) -> Value {
        self.mark_along(&paths.iter().map(|path| path.0.as_slice()).collect::<Vec<_>>(), marks)
    }

    fn mark_along(&self, paths: &[&[PathStep]], marks: Marks) -> Value {
        let mut own = Marks::NONE;
        let mut below: FxHashMap<*const Value, Vec<&[PathStep]>> = FxHashMap::default();
        for path in paths {
            match path.split_first() {
                Some((step, rest)) if !matches!(self.kind, Kind::Set(_)) => {
                    self.child(step).into_iter().for_each(|member| below.entry(member).or_default().push(rest));
                }
                _ => own = marks,
            }
        }
        if below.is_empty() {
            return self.clone().marked(own);
        }
        let mark_member = |member: &Value| match below.get(&std::ptr::from_ref(member)) {
            Some(paths) => member.mark_along(paths, marks),
            None => member.clone(),
        };
        self.refill(mark_member).marked(own)
    }
}

//! What the leading names of a traversal refer to.

use std::fmt;

use crate::address::{Key, Mode, Resource};
use crate::config::Repetition;
use crate::diagnostic::{Diagnostic, PathStep, Result, Str};
use crate::syntax::{Step, StepKind, Traversal};
use crate::value::Value;

/// A declaration's name within its module.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Name {
    Variable(Str),
    /// The validations of a variable, which whatever reads the variable waits for.
    Validation(Str),
    Local(Str),
    Output(Str),
    Call(Str),
    Check(Str),
    Resource(Resource),
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Variable(name) => write!(f, "var.{name}"),
            Self::Validation(name) => write!(f, "var.{name} (validation)"),
            Self::Local(name) => write!(f, "local.{name}"),
            Self::Output(name) => write!(f, "output.{name}"),
            Self::Call(name) => write!(f, "module.{name}"),
            Self::Check(name) => write!(f, "check.{name}"),
            Self::Resource(resource) => resource.fmt(f),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reference {
    Declared(Name),
    CountIndex,
    EachKey,
    EachValue,
    This,
    ModulePath,
    RootPath,
    WorkingFolder,
    Workspace,
    Applying,
}

impl Reference {
    /// The reference, and how many of the traversal's steps it takes.
    pub fn parse(traversal: &Traversal) -> Result<(Self, usize)> {
        let root = &*traversal.root;
        let invalid = |detail: String| Diagnostic::error("Invalid reference").detail(detail).at(&traversal.span);
        let name = |position: usize, form: &str| -> Result<Str> {
            match traversal.steps.get(position).map(|step| &step.kind) {
                Some(StepKind::Attribute(name)) => Ok(name.clone()),
                _ => Err(invalid(format!("\"{root}\" is not a value by itself."))
                    .hint(format!("Write {root}.{form}, or put text in double quotes."))
                    .into()),
            }
        };
        let one_of = |choices: &[(&str, Self)]| -> Result<_> {
            let names = choices.iter().map(|(name, _)| *name);
            let given = name(0, choices[0].0)?;
            let found = choices.iter().find(|(name, _)| **name == *given).map(|(_, found)| (found.clone(), 1));
            let listed = || names.clone().collect::<Vec<_>>().join(", ");
            found.ok_or_else(|| {
                invalid(format!("\"{root}\" has only these: {}.", listed())).suggest(&given, names.clone()).into()
            })
        };
        let prefixed = |mode| -> Result<_> {
            let resource = Resource { mode, kind: name(0, "TYPE.NAME")?, name: name(1, "TYPE.NAME")? };
            Ok((Self::Declared(Name::Resource(resource)), 2))
        };
        Ok(match root {
            "var" => (Self::Declared(Name::Variable(name(0, "NAME")?)), 1),
            "local" => (Self::Declared(Name::Local(name(0, "NAME")?)), 1),
            "module" => (Self::Declared(Name::Call(name(0, "NAME")?)), 1),
            "data" => prefixed(Mode::Data)?,
            "ephemeral" => prefixed(Mode::Ephemeral)?,
            "resource" => prefixed(Mode::Managed)?,
            "self" => (Self::This, 0),
            "count" => one_of(&[("index", Self::CountIndex)])?,
            "each" => one_of(&[("key", Self::EachKey), ("value", Self::EachValue)])?,
            "path" => one_of(&[("module", Self::ModulePath), ("root", Self::RootPath), ("cwd", Self::WorkingFolder)])?,
            "terraform" | "tofu" => one_of(&[("workspace", Self::Workspace), ("applying", Self::Applying)])?,
            _ => {
                let resource = Resource { mode: Mode::Managed, kind: traversal.root.clone(), name: name(0, "NAME")? };
                (Self::Declared(Name::Resource(resource)), 1)
            }
        })
    }

    /// The error for `count`, `each` or `self` where there is none.
    pub fn misplaced(&self, traversal: &Traversal) -> Diagnostic {
        let detail = match self {
            Self::CountIndex => "count.index exists only in a resource or module block that sets count.",
            Self::This => "self exists only in a resource's provisioners and postconditions.",
            _ => "each.key and each.value exist only in a block that sets for_each.",
        };
        Diagnostic::error(format!("Reference to \"{}\" where there is none", traversal.root))
            .detail(detail)
            .at(&traversal.span)
    }
}

/// The instance of a repeated block that the first of `steps` picks.
pub fn instance_key(repetition: &Repetition, steps: &[Step]) -> Option<Key> {
    match (repetition, path_step(steps.first()?)?) {
        (Repetition::Count(_), PathStep::Index(index)) => Some(Key::Index(index)),
        (Repetition::ForEach(_), PathStep::Key(name)) => Some(Key::Name(name)),
        (Repetition::ForEach(_), PathStep::Index(index)) => Some(Key::Name(index.to_string().into())),
        _ => None,
    }
}

/// `None` for an index that is neither text nor a position.
pub fn path_step(step: &Step) -> Option<PathStep> {
    match &step.kind {
        StepKind::Attribute(name) => Some(PathStep::Attribute(name.clone())),
        StepKind::Index(key) => index_step(key),
    }
}

pub fn index_step(key: &Value) -> Option<PathStep> {
    let position = || Some(PathStep::Index(key.as_i64()?.try_into().ok()?));
    key.as_shared_str().cloned().map(PathStep::Key).or_else(position)
}

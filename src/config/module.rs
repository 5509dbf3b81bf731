//! What one folder of configuration declares. Every `span` is the header of the declaration.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use super::Constraints;
use crate::address::{ProviderSource, Resource, Target};
use crate::diagnostic::{Path, Span, Str};
use crate::eval::TypeConstraint;
use crate::syntax::{Attribute, Body, Expr, Traversal};
use crate::value::{Marks, Value};

#[derive(Clone, Debug, Default)]
pub struct Module {
    pub variables: BTreeMap<Str, Variable>,
    pub locals: BTreeMap<Str, Local>,
    pub outputs: BTreeMap<Str, Output>,
    /// Managed, data and ephemeral, with the data sources inside `check` blocks.
    pub resources: BTreeMap<Resource, ResourceBlock>,
    pub calls: BTreeMap<Str, ModuleCall>,
    pub providers: Vec<ProviderBlock>,
    pub required_providers: BTreeMap<Str, RequiredProvider>,
    pub provider_meta: BTreeMap<Str, Body>,
    pub moved: Vec<Moved>,
    pub imports: Vec<Import>,
    pub removed: Vec<Removed>,
    pub checks: BTreeMap<Str, Check>,
    pub backend: Option<Backend>,
}

impl Module {
    /// The provider that a local name stands for in this module.
    pub fn provider_source(&self, local_name: &str) -> ProviderSource {
        let required = self.required_providers.get(local_name);
        required.map_or_else(|| ProviderSource::implied(local_name), |required| required.source.clone())
    }

    pub fn provider_block(&self, name: &ProviderName) -> Option<&ProviderBlock> {
        self.providers.iter().find(|block| block.name == *name)
    }
}

#[derive(Clone, Debug)]
pub struct Variable {
    pub name: Str,
    pub constraint: TypeConstraint,
    /// Whether `type` is written. Without it, text given for the variable is a string, not an expression.
    pub typed: bool,
    /// Converted to the type, with no marks.
    pub default: Option<Value>,
    pub nullable: bool,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<String>,
    pub description: Option<String>,
    pub validations: Vec<Condition>,
    pub span: Span,
}

impl Variable {
    /// The marks that the declaration puts on the value.
    pub fn marks(&self) -> Marks {
        Marks::SENSITIVE.when(self.sensitive) | Marks::EPHEMERAL.when(self.ephemeral)
    }
}

#[derive(Clone, Debug)]
pub struct Local {
    pub name: Str,
    pub expr: Arc<Expr>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Output {
    pub name: Str,
    pub expr: Arc<Expr>,
    pub constraint: Option<TypeConstraint>,
    pub sensitive: bool,
    pub ephemeral: bool,
    pub deprecated: Option<String>,
    pub description: Option<String>,
    pub depends_on: Vec<Traversal>,
    pub preconditions: Vec<Condition>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Condition {
    pub condition: Arc<Expr>,
    pub error_message: Arc<Expr>,
}

#[derive(Clone, Debug)]
pub enum Repetition {
    Single,
    Count(Arc<Expr>),
    ForEach(Arc<Expr>),
    Enabled(Arc<Expr>),
}

impl Repetition {
    pub fn expr(&self) -> Option<&Arc<Expr>> {
        match self {
            Self::Single => None,
            Self::Count(expr) | Self::ForEach(expr) | Self::Enabled(expr) => Some(expr),
        }
    }
}

/// A provider configuration as a module names it, such as `aws.west`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderName {
    pub name: Str,
    pub alias: Option<Str>,
}

impl ProviderName {
    /// The configuration that a resource type uses unless told otherwise: `aws` for `aws_instance`.
    pub fn implied_by(resource_type: &str) -> Self {
        Self { name: resource_type.split_once('_').map_or(resource_type, |(prefix, _)| prefix).into(), alias: None }
    }
}

impl fmt::Display for ProviderName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.name)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

#[derive(Clone, Debug)]
pub struct ProviderRef {
    pub name: ProviderName,
    /// Picks one instance of a provider block that has `for_each`.
    pub key: Option<Arc<Expr>>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ResourceBlock {
    pub address: Resource,
    /// Without the meta-arguments.
    pub body: Body,
    pub repetition: Repetition,
    pub provider: ProviderRef,
    pub depends_on: Vec<Traversal>,
    pub lifecycle: Lifecycle,
    pub provisioners: Vec<Provisioner>,
    /// The `check` block that holds it.
    pub check: Option<Str>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Lifecycle {
    pub create_before_destroy: bool,
    pub prevent_destroy: Option<Arc<Expr>>,
    /// When false, objects are forgotten instead of destroyed.
    pub destroy: bool,
    pub ignore_changes: IgnoreChanges,
    /// Each is a managed resource and accesses into it, in native syntax.
    pub replace_triggered_by: Vec<Arc<Expr>>,
    pub preconditions: Vec<Condition>,
    pub postconditions: Vec<Condition>,
}

#[derive(Clone, Debug)]
pub enum IgnoreChanges {
    All,
    Paths(Vec<(Path, Span)>),
}

#[derive(Clone, Debug)]
pub struct Provisioner {
    pub kind: Str,
    pub on_destroy: bool,
    pub continue_on_failure: bool,
    /// Without the meta-arguments and `connection`.
    pub body: Body,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct ModuleCall {
    pub name: Str,
    /// The values of `source_expr` and `version_expr`, which may differ between two calls of the enclosing module.
    pub source: String,
    pub version: Option<String>,
    pub source_expr: Arc<Expr>,
    pub version_expr: Option<Arc<Expr>>,
    pub arguments: BTreeMap<Str, Attribute>,
    pub repetition: Repetition,
    /// Each name in the child, and what the caller passes for it.
    pub providers: Option<Vec<(ProviderName, ProviderRef)>>,
    pub depends_on: Vec<Traversal>,
    pub span: Span,
}

/// In a child module, a block with an empty body gives way to what the caller passes.
#[derive(Clone, Debug)]
pub struct ProviderBlock {
    pub name: ProviderName,
    /// Without the meta-arguments.
    pub body: Body,
    pub for_each: Option<Arc<Expr>>,
    /// From the deprecated `version` argument.
    pub constraints: Constraints,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct RequiredProvider {
    pub source: ProviderSource,
    pub constraints: Constraints,
    /// From `configuration_aliases`: the configurations that a caller must pass.
    pub aliases: Vec<Str>,
}

/// Both addresses are relative to the module.
#[derive(Clone, Debug)]
pub struct Moved {
    pub from: Target,
    pub to: Target,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Removed {
    pub from: Target,
    pub destroy: Option<bool>,
    pub provisioners: Vec<Provisioner>,
    pub span: Span,
}

/// Has exactly one of `id` and `identity`.
#[derive(Clone, Debug)]
pub struct Import {
    pub to: ImportTarget,
    pub id: Option<Arc<Expr>>,
    pub identity: Option<Arc<Expr>>,
    pub for_each: Option<Arc<Expr>>,
    pub provider: Option<ProviderRef>,
    pub span: Span,
}

/// An instance address whose keys are expressions.
#[derive(Clone, Debug)]
pub struct ImportTarget {
    pub modules: Vec<(Str, Option<Arc<Expr>>)>,
    pub resource: Resource,
    pub key: Option<Arc<Expr>>,
}

#[derive(Clone, Debug)]
pub struct Check {
    pub name: Str,
    pub asserts: Vec<Condition>,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub struct Backend {
    /// `cloud` for a `cloud` block.
    pub kind: Str,
    pub body: Body,
    pub span: Span,
}

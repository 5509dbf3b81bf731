//! Values for the root module's variables, from the environment, files and flags, and for its providers.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;
use std::sync::Arc;

use super::decode::{Decoder, constant, hide_source};
use super::source::read_file;
use super::{Folder, Module, ProviderName, Source, Variable};
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result, SourceFile, Str};
use crate::syntax::{Attribute, parse_expression, parse_file};
use crate::value::{Fields, Marks, Type, Value};

/// Later calls win. No message about an input quotes it, since its line may hold a secret.
#[derive(Clone, Default)]
pub struct Inputs {
    entries: BTreeMap<Str, Input>,
    pub(super) providers: BTreeMap<ProviderName, Fields>,
}

#[derive(Clone)]
enum Input {
    /// `offered` text is ignored when no variable has its name.
    Text {
        text: String,
        marks: Marks,
        offered: bool,
    },
    File(Attribute),
    Value(Value),
}

impl Inputs {
    /// Takes the `TF_VAR_` variables of an environment.
    pub fn environment(&mut self, variables: impl IntoIterator<Item = (String, String)>) {
        for (name, text) in variables {
            if let Some(name) = name.strip_prefix("TF_VAR_") {
                self.offer(name, text, Marks::NONE);
            }
        }
    }

    /// Reads `terraform.tfvars`, `terraform.tfvars.json`, then each `*.auto.tfvars` and `*.auto.tfvars.json` by name.
    pub fn auto_files(&mut self, folder: &Folder) -> Result<()> {
        let names = folder.list(".")?;
        let stems = || names.iter().map(|name| (name, name.trim_suffix(".json")));
        let standard = stems().filter(|(_, stem)| *stem == "terraform.tfvars");
        let mut errors = Diagnostics::new();
        for (name, _) in standard.chain(stems().filter(|(_, stem)| stem.ends_with(".auto.tfvars"))) {
            errors.keep(folder.read(".", name).and_then(|file| self.source_file(&file)));
        }
        errors.or(())
    }

    /// Reads a file of `name = value` lines, or a JSON object when its name ends in `.json`.
    pub fn file(&mut self, path: &Path) -> Result<()> {
        self.source_file(&read_file(path, &path.to_string_lossy())?)
    }

    pub fn source_file(&mut self, file: &Arc<SourceFile>) -> Result<()> {
        let mut decoder = Decoder::default();
        for attribute in decoder.attributes(&parse_file(file).map_err(hide_source)?).attributes {
            self.entries.insert(attribute.name.clone(), Input::File(attribute));
        }
        hide_source(decoder.diagnostics).or(())
    }

    /// Takes the argument of `-var`.
    pub fn flag(&mut self, assignment: &str) -> Result<()> {
        let Some((name, text)) = assignment.split_once('=').filter(|(name, _)| !name.ends_with(' ')) else {
            return Err(Diagnostic::error("Invalid -var option")
                .hint("Write -var NAME=VALUE, with no space before =.")
                .into());
        };
        self.text(name, text.into(), Marks::NONE);
        Ok(())
    }

    /// Text that is a string for a variable of a primitive type or of none, and an expression for any other.
    pub fn text(&mut self, name: impl Into<Str>, text: String, marks: Marks) {
        self.entries.insert(name.into(), Input::Text { text, marks, offered: false });
    }

    /// Like `text`, but ignored if the module has no such variable.
    pub fn offer(&mut self, name: impl Into<Str>, text: String, marks: Marks) {
        self.entries.insert(name.into(), Input::Text { text, marks, offered: true });
    }

    pub fn value(&mut self, name: impl Into<Str>, value: Value) {
        self.entries.insert(name.into(), Input::Value(value));
    }

    /// Adds arguments to a provider configuration of the root module, whose own `provider` block wins over them.
    /// An object, or a list of objects, also serves for nested blocks. Values may be sensitive. No plan holds them.
    pub fn provider(&mut self, name: ProviderName, arguments: impl IntoIterator<Item = (Str, Value)>) {
        self.providers.entry(name).or_default().extend(arguments);
    }

    /// The variables with neither a default nor an input.
    pub fn missing<'m>(&self, module: &'m Module) -> Vec<&'m Variable> {
        let is_missing =
            |variable: &&Variable| variable.default.is_none() && !self.entries.contains_key(&variable.name);
        module.variables.values().filter(is_missing).collect()
    }

    /// The value given for each variable: parsed, but not converted, and with no defaults.
    pub fn resolve(&self, module: &Module) -> Outcome<BTreeMap<Str, Value>> {
        let mut diagnostics = Diagnostics::new();
        let mut values = BTreeMap::new();
        for (name, input) in &self.entries {
            match module.variables.get(name) {
                Some(variable) => values.extend(diagnostics.keep(input.parse(variable)).map(|it| (name.clone(), it))),
                None => diagnostics.extend(input.undeclared(name).map(|it| it.suggest(name, module.variables.keys()))),
            }
        }
        diagnostics.extend(self.missing(module).into_iter().map(|Variable { name, span, .. }| {
            let error = Diagnostic::error(format!("No value for required variable \"{name}\"")).at(span);
            error.hint("Give it a value, or add a default.")
        }));
        Outcome { value: (!diagnostics.has_errors()).then_some(values), diagnostics }
    }

    /// Like `resolve`, for one variable.
    pub fn given(&self, variable: &Variable) -> Option<Result<Value>> {
        self.entries.get(&variable.name).map(|input| input.parse(variable))
    }
}

impl Input {
    fn parse(&self, variable: &Variable) -> Result<Value> {
        let is_literal = !variable.typed || matches!(variable.constraint.ty, Type::String | Type::Number | Type::Bool);
        let (result, marks) = match self {
            Self::Value(value) => return Ok(value.clone()),
            Self::Text { text, marks, .. } if is_literal => return Ok(Value::string(text).marked(*marks)),
            Self::Text { text, marks, .. } => {
                let file = SourceFile::new(format!("<value for var.{}>", variable.name), text);
                (parse_expression(&file).and_then(|expr| constant(&expr)), *marks)
            }
            Self::File(attribute) => (constant(&attribute.expr), Marks::NONE),
        };
        let is_secret = !(marks | variable.marks()).is_empty();
        result.map(|value| value.marked(marks)).map_err(|errors| {
            let errors = hide_source(errors).map(|error| error.about(format_args!("var.{}", variable.name)));
            if is_secret { errors.map(|error| error.detail("")) } else { errors }
        })
    }

    fn undeclared(&self, name: &str) -> Option<Diagnostic> {
        let summary = format!("The module has no variable \"{name}\"");
        let diagnostic = match self {
            Self::Text { offered: true, .. } => return None,
            Self::Text { .. } | Self::Value(_) => Diagnostic::error(summary),
            // One file often serves several modules.
            Self::File(attribute) => {
                Diagnostic { hide_source: true, ..Diagnostic::warning(summary).at(&attribute.name_span) }
            }
        };
        Some(diagnostic.hint("Declare it with a variable block, or remove the value."))
    }
}

/// Prints only the names.
impl fmt::Debug for Inputs {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.entries.keys()).finish()
    }
}

//! A Workspace's variables and provider arguments, as a module takes them.

use std::fs;
use std::path::Path;

use super::Job;
use crate::api::{ProviderArgument, ProviderInput, VariableSource};
use crate::config::{Folder, Inputs, ProviderName};
use crate::diagnostic::{Diagnostic, Result, SourceFile, cannot};
use crate::value::{Marks, Type, Value, json};

impl Job {
    /// In rising order: `TF_VAR_` names, the module's own files, `varFiles`, `variablesFrom`, `variables`.
    pub(super) fn module_inputs(&self, root: &Path) -> Result<Inputs> {
        let marks = |sensitive| Marks::SENSITIVE.when(sensitive);
        let mut inputs = Inputs::default();
        for (key, text) in
            std::env::vars_os().filter_map(|(key, text)| key.into_string().ok().zip(text.into_string().ok()))
        {
            if let Some(name) = key.strip_prefix("TF_VAR_") {
                inputs.offer(name, text, marks(!self.inputs.plain_env.contains(&key)));
            }
        }
        inputs.auto_files(&Folder::new(root.into()))?;
        for name in &self.inputs.var_files {
            inputs.source_file(&SourceFile::new(name, self.var_file(root, name)?))?;
        }
        for variable in &self.inputs.variables {
            let (name, text) = (variable.name.as_str(), variable.text.clone());
            match variable.source {
                VariableSource::Offered => inputs.offer(name, text, marks(variable.sensitive)),
                VariableSource::Named => inputs.text(name, text, marks(variable.sensitive)),
                VariableSource::Json => inputs.value(name, decode(name, &text)?),
                VariableSource::Typed => {
                    inputs.value(name, decode_typed(name, &text)?.marked(marks(variable.sensitive)))
                }
                VariableSource::Pruned => {}
            }
        }
        for ProviderInput { name, alias, arguments } in &self.inputs.providers {
            let provider = ProviderName { name: name.as_str().into(), alias: alias.as_deref().map(Into::into) };
            let values = arguments.iter().map(|(name, argument)| {
                let value = match argument {
                    ProviderArgument::Json(text) => decode(name, text)?,
                    ProviderArgument::Text(text) => Value::string(text),
                    ProviderArgument::Secret(text) => Value::string(text).marked(Marks::SENSITIVE),
                };
                Ok((name.as_str().into(), value))
            });
            inputs.provider(provider, values.collect::<Result<Vec<_>>>()?);
        }
        Ok(inputs)
    }

    fn var_file(&self, root: &Path, name: &str) -> Result<String> {
        let read = self.inside_source(&root.join(name)).and_then(|it| fs::read_to_string(self.source_dir().join(it)));
        let hint = "spec.varFiles names files of the source, relative to the root module.";
        Ok(read.map_err(|error| cannot("read the variable file", Path::new(name), error).hint(hint))?)
    }
}

fn decode(name: &str, text: &str) -> Result<Value> {
    let unreadable = |error| Diagnostic::error(format!("Cannot read the value of {name:?}")).detail(error);
    Ok(json::decode_implied(text.as_bytes()).map_err(unreadable)?)
}

/// The decoder's own message may quote a secret.
pub(super) fn decode_typed(name: &str, text: &str) -> Result<Value> {
    let unreadable = |_| Diagnostic::error(format!("Cannot read the output that {name:?} takes"));
    Ok(json::decode(text.as_bytes(), &Type::Dynamic).map_err(unreadable)?)
}

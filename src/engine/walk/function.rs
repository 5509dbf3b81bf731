//! Calls to a provider's own functions.

use super::Walk;
use crate::config::ModuleId;
use crate::diagnostic::{Diagnostic, Result};
use crate::provider::{FunctionSchema, Parameter};
use crate::syntax::FunctionName;
use crate::value::{Marks, Value, convert};

impl Walk {
    pub(super) fn call_function(&self, module: ModuleId, name: &FunctionName, arguments: Vec<Value>) -> Result<Value> {
        let module = &self.program.config.node(module).module;
        let local_name = name.namespace.get(1).map_or("", |local_name| local_name);
        let source = module.required_providers.get(local_name).map(|required| &required.source).ok_or_else(|| {
            Diagnostic::error("Unknown function provider")
                .detail(format!("{name} needs \"{local_name}\" in this module's required_providers."))
        })?;
        let schema = self.pool.schemas(source)?.function(&name.name).ok_or_else(|| {
            Diagnostic::error("Unknown function").detail(format!("{} has no function {}.", source.short(), name.name))
        })?;
        let marks: Marks = arguments.iter().map(Value::deep_marks).collect();
        arguments.iter().for_each(|argument| self.remember_secrets(argument));
        let Some(arguments) = prepare(name, &schema, &arguments)? else {
            return Ok(Value::unknown(schema.returns.clone()).marked(marks));
        };
        // Evaluation is synchronous, so the runtime moves its other tasks to another thread meanwhile.
        let call = async { self.pool.shared(source).await?.call(&name.name, &arguments).await };
        Ok(tokio::task::block_in_place(|| tokio::runtime::Handle::current().block_on(call))?.marked(marks))
    }
}

/// The converted arguments, or `None` if one is unknown where the function cannot take that.
fn prepare(name: &FunctionName, schema: &FunctionSchema, arguments: &[Value]) -> Result<Option<Vec<Value>>> {
    let fixed = schema.parameters.len();
    if arguments.len() < fixed || (arguments.len() > fixed && schema.variadic.is_none()) {
        let detail = format!("{name} takes {fixed} arguments, and was given {}.", arguments.len());
        return Err(Diagnostic::error("Wrong number of function arguments").detail(detail).into());
    }
    let parameters = schema.parameters.iter().chain(schema.variadic.iter().cycle());
    let prepare_one =
        |(Parameter { name: parameter, ty, allow_null, allow_unknown }, argument): (&Parameter, &Value)| {
            let invalid = |cause: &dyn std::fmt::Display| {
                Diagnostic::error("Invalid function argument")
                    .detail(format!("For \"{parameter}\" of {name}: {cause}."))
            };
            let value = convert(argument, ty).map_err(|error| invalid(&error))?.unmarked_deep();
            if value.is_null() && !allow_null {
                return Err(invalid(&"it must not be null").into());
            }
            Ok(Some(value).filter(|value| *allow_unknown || value.is_wholly_known()))
        };
    let prepared: Vec<Option<Value>> = parameters.zip(arguments).map(prepare_one).collect::<Result<_>>()?;
    Ok(prepared.into_iter().collect())
}

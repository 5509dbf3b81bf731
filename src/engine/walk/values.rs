//! Variables, locals, outputs and module instances: the declarations that need no provider.

use std::sync::{Arc, OnceLock};

use super::conditions::Rule;
use super::expand::gather;
use super::{Each, Frame, Phase, Report, Walk};
use crate::address::ModuleInstance;
use crate::config::{ModuleId, Output, Repetition, Variable};
use crate::diagnostic::{Diagnostic, Result, Str};
use crate::engine::program::{Name, Node};
use crate::state;
use crate::value::{Marks, Type, Value};

impl Walk {
    /// Makes the instances of `module`, in the order of their addresses.
    pub(super) fn expand_module(&self, module: ModuleId, report: &mut Report) {
        let mut frames = Vec::new();
        match self.program.call_of(module) {
            None => frames.push(Arc::new(self.frame(module, Default::default(), Each::default()))),
            Some((caller, call)) => {
                let whole = self.program.graph[self.program.modules[module.0].close].slot;
                for parent in self.frames(caller) {
                    let mut instances = report.require(self.names(parent).expand(&call.repetition)).flatten();
                    if instances.is_none() || self.phase == Phase::Validate {
                        parent.set(whole, Value::unknown(Type::Dynamic));
                    }
                    if self.phase == Phase::Validate {
                        instances = Some(vec![Each::default()]);
                    }
                    for each in instances.unwrap_or_default() {
                        let frame = self.frame(module, parent.address.child(call.name.clone(), each.key.clone()), each);
                        frames.push(Arc::new(Frame { parent: Some(parent.clone()), position: frames.len(), ..frame }));
                    }
                }
            }
        }
        self.frames[module.0].get_or_init(|| frames);
    }

    /// A module instance with no caller and no values.
    pub fn frame(&self, module: ModuleId, address: ModuleInstance, each: Each) -> Frame {
        let slots = (0..self.program.modules[module.0].slots).map(|_| OnceLock::new()).collect();
        Frame { module, address, parent: None, position: 0, each, slots }
    }

    pub fn find_frame(&self, module: ModuleId, address: &ModuleInstance) -> Option<&Arc<Frame>> {
        let all = self.frames(module);
        all.binary_search_by(|frame| frame.address.cmp(address)).ok().map(|position| &all[position])
    }

    /// The instances of `module` that `parent` calls, in key order.
    pub fn children(&self, parent: &Frame, module: ModuleId) -> &[Arc<Frame>] {
        let all = self.frames(module);
        let caller = |frame: &Arc<Frame>| frame.parent.as_ref().map_or(0, |caller| caller.position);
        let start = all.partition_point(|frame| caller(frame) < parent.position);
        &all[start..all.partition_point(|frame| caller(frame) <= parent.position)]
    }

    pub(super) fn module_value(&self, module: ModuleId, instances: &[Arc<Frame>]) -> Value {
        let Some((_, call)) = self.program.call_of(module).filter(|_| self.frames[module.0].get().is_some()) else {
            return Value::unknown(Type::Dynamic);
        };
        let declared = &self.program.config.node(module).module.outputs;
        // OpenTofu finds a module's instances by their outputs, and so finds none if it has no outputs.
        let unseen = declared.is_empty() && matches!(call.repetition, Repetition::Count(_) | Repetition::ForEach(_));
        let instances = if unseen { &[] } else { instances };
        let outputs = |frame: &Frame| {
            Value::object(
                declared.keys().filter_map(|name| Some((name.clone(), self.output_value(frame, name)?))).collect(),
            )
        };
        gather(&call.repetition, instances.iter().map(|frame| (frame.each.key.clone(), outputs(frame))))
    }

    pub(super) fn output_value(&self, frame: &Frame, name: &Str) -> Option<Value> {
        let node = self.program.find(frame.module, &Name::Output(name.clone()))?;
        Some(frame.get(self.program.graph[node].slot))
    }

    /// The root module's outputs that the walk reached.
    pub fn root_outputs(&self) -> impl Iterator<Item = (Str, state::Output)> {
        self.program.config.root().outputs.keys().filter_map(|name| {
            let node = self.program.find(ModuleId::ROOT, &Name::Output(name.clone()))?;
            let value = self.frames(ModuleId::ROOT).first()?.slots[self.program.graph[node].slot].get()?;
            let sensitive = value.deep_marks().contains(Marks::SENSITIVE);
            Some((name.clone(), state::Output { value: value.unmarked_deep(), sensitive }))
        })
    }

    pub(super) fn variable(&self, frame: &Frame, variable: &Variable, report: &mut Report) -> Result<Value> {
        let argument = self.program.call_of(frame.module).and_then(|(_, call)| call.arguments.get(&variable.name));
        let given = match (&frame.parent, argument) {
            (Some(parent), Some(argument)) => Some(self.names(parent).with(&frame.each).evaluate(&argument.expr)?),
            (Some(_), None) => None,
            (None, _) => self.inputs.get(&variable.name).cloned(),
        };
        let span = argument.map_or(&variable.span, |argument| &argument.expr.span);
        let invalid = |detail: &dyn std::fmt::Display| {
            Diagnostic::error(format!("Invalid value for variable \"{}\"", variable.name)).detail(detail).at(span)
        };
        let marks = variable.marks();
        if let (Some(advice), Some(_)) = (&variable.deprecated, given.as_ref().filter(|value| !value.is_null())) {
            let summary = format!("The variable \"{}\" is deprecated", variable.name);
            report.diagnostics.push(Diagnostic::warning(summary).detail(advice).at(span));
        }
        let unknown = || Value::unknown(variable.constraint.ty.without_optional());
        let value = match (given, &variable.default) {
            (Some(value), _) if !variable.ephemeral && value.deep_marks().contains(Marks::EPHEMERAL) => {
                let problem = invalid(&"The value is ephemeral, and the variable is not.");
                return Err(problem.hint("Set ephemeral = true on the variable.").into());
            }
            (Some(value), _) if variable.nullable || !value.is_null() => {
                // Marked first, so that an error quotes none of its keys.
                variable.constraint.apply(&value.marked(marks)).map_err(|error| invalid(&format_args!("{error}.")))?
            }
            (_, Some(default)) => default.clone(),
            (Some(_), None) => return Err(invalid(&"It must not be null.").into()),
            (None, None) => unknown(),
        };
        let value = if self.phase == Phase::Validate { unknown() } else { value }.marked(marks);
        self.remember_secrets(&value);
        Ok(value)
    }

    pub(super) fn output(&self, node: Node, frame: &Frame, output: &Output, report: &mut Report) -> Result<Value> {
        let names = self.names(frame);
        names.check(node, &output.preconditions, Rule::OutputPrecondition, report)?;
        let invalid = |summary: &str| Diagnostic::error(summary).at(&output.span);
        let mut value = names.evaluate(&output.expr)?;
        if let Some(constraint) = &output.constraint {
            value = constraint.apply(&value).map_err(|error| invalid("Wrong type of output").detail(error))?;
        }
        let is_root = frame.parent.is_none();
        if is_root && self.settings.outputs_inherit_sensitivity {
            value = self.secrets().mark(&value);
        }
        let marks = value.deep_marks();
        if is_root && marks.contains(Marks::EPHEMERAL) {
            return Err(invalid("A root output cannot be ephemeral").detail("Root outputs are kept in state.").into());
        }
        if marks.contains(Marks::EPHEMERAL) && !output.ephemeral {
            return Err(invalid("Output refers to ephemeral values").hint("Set ephemeral = true on it.").into());
        }
        if is_root
            && marks.contains(Marks::SENSITIVE)
            && !output.sensitive
            && !self.settings.outputs_inherit_sensitivity
        {
            return Err(invalid("Output refers to sensitive values")
                .detail("A root output that holds a secret must say so, so that none is shown by accident.")
                .hint("Set sensitive = true on it.")
                .into());
        }
        Ok(value.marked(Marks::SENSITIVE.when(output.sensitive) | Marks::EPHEMERAL.when(output.ephemeral)))
    }
}

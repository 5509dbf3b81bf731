//! The built-in functions. `table` declares them, `signature` calls them, and each family has a file.

mod cache;
mod call;
mod conversion;
mod crypto;
mod encoding;
mod filesystem;
mod format;
mod lists;
mod maps;
mod network;
mod numbers;
mod regex;
mod sets;
mod signature;
mod strings;
mod table;
mod template;
mod tfvars;
mod time;
mod yaml;

use std::sync::LazyLock;

use rustc_hash::FxHashMap;

pub(super) use call::is_sequence;
pub(super) use signature::Function;

use crate::syntax::FunctionName;

/// These take expressions rather than values, so the evaluator runs them itself.
const SPECIAL_FORMS: [&str; 3] = ["can", "convert", "try"];

static BY_NAME: LazyLock<FxHashMap<&str, &Function>> =
    LazyLock::new(|| table::CORE.iter().map(|function| (function.name(), function)).collect());

pub(super) fn lookup(name: &FunctionName) -> Option<&'static Function> {
    match &name.namespace[..] {
        [] => BY_NAME.get(&*name.name).copied(),
        [core] if &**core == "core" => BY_NAME.get(&*name.name).copied(),
        [provider, terraform] if (&**provider, &**terraform) == ("provider", "terraform") => {
            table::TERRAFORM_PROVIDER.iter().find(|function| function.name() == &*name.name)
        }
        _ => None,
    }
}

/// The functions that a module can call with no namespace, or under `core::`.
pub fn names() -> impl Iterator<Item = &'static str> {
    table::CORE.iter().filter(|function| !function.is_console_only()).map(Function::name).chain(SPECIAL_FORMS)
}

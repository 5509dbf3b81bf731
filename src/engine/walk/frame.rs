//! The values of one module instance. Each is written once, before anything that reads it starts.

use std::sync::{Arc, OnceLock};

use crate::address::{Key, ModuleInstance};
use crate::config::ModuleId;
use crate::value::{Type, Value};

pub struct Frame {
    pub module: ModuleId,
    pub address: ModuleInstance,
    pub parent: Option<Arc<Frame>>,
    /// Its place among the instances of its module.
    pub position: usize,
    /// `count` or `each` in the `module` block that made it.
    pub each: Each,
    pub slots: Box<[OnceLock<Value>]>,
}

impl Frame {
    /// Unknown where the walk left the declaration out.
    pub fn get(&self, slot: usize) -> Value {
        self.slots[slot].get().cloned().unwrap_or_else(|| Value::unknown(Type::Dynamic))
    }

    pub fn set(&self, slot: usize, value: Value) {
        self.slots[slot].get_or_init(|| value);
    }
}

/// One instance of a block with `count` or `for_each`.
#[derive(Clone, Default)]
pub struct Each {
    /// `Key::None` in a block that has neither, and in validation, where it stands for any instance.
    pub key: Key,
    pub value: Option<Value>,
}

impl Each {
    pub fn keyed(key: Key) -> Self {
        Self { key, value: None }
    }
}

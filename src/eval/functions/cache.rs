//! Things compiled from text, kept so that a call inside `count` or `for` compiles once.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock};

/// A full cache starts afresh, which bounds its memory where every call brings new text.
const CAPACITY: usize = 512;

pub struct Cache<T>(RwLock<BTreeMap<String, Arc<T>>>);

impl<T> Cache<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(BTreeMap::new()))
    }

    pub fn get_or_compile<E>(&self, key: &str, compile: impl FnOnce() -> Result<T, E>) -> Result<Arc<T>, E> {
        if let Some(found) = self.0.read().unwrap_or_else(PoisonError::into_inner).get(key) {
            return Ok(found.clone());
        }
        let compiled = Arc::new(compile()?);
        let mut entries = self.0.write().unwrap_or_else(PoisonError::into_inner);
        if entries.len() >= CAPACITY {
            entries.clear();
        }
        entries.insert(key.to_owned(), compiled.clone());
        Ok(compiled)
    }
}

//! Text to syntax tree, native and JSON.

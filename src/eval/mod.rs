//! Expressions, templates and built-in functions.

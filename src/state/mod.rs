//! State v4 and the `Store` trait.

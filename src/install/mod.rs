//! Finding and checking providers.

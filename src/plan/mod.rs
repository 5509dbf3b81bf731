//! A plan as plain data.

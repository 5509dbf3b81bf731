//! The Workspace and Plan kinds.

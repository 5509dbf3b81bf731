//! Files to a checked module tree.

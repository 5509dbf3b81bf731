//! The graph, and the walk that validates, plans and applies.

//! Install, lock, plan or apply, commit: the path that Jobs and the command line share.

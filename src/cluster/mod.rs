//! State, locks and blobs in Kubernetes objects.

//! Reconcilers that turn Workspaces into Plans and Jobs.

//! What can go wrong in finding a provider.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use semver::Version;

use super::lock_file::NAME;
use super::mirror::{self, Package};
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::diagnostic::{Diagnostic, Diagnostics};

pub fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Diagnostics {
    move |error| Diagnostic::error(format!("Cannot {verb} {}", path.display())).detail(error).into()
}

pub fn bad_lock_file(problem: impl fmt::Display) -> Diagnostics {
    Diagnostic::error(format!("{NAME} is invalid"))
        .detail(problem)
        .hint("Restore it from version control, or remove it and run `loam init`.")
        .into()
}

pub fn lock_is_read_only() -> Diagnostics {
    Diagnostic::error(format!("{NAME} is out of date"))
        .detail("The providers that are needed differ from those that it records, and it may not be changed.")
        .hint("Run `loam init` without -lockfile=readonly.")
        .into()
}

pub fn not_initialised(providers: &[String]) -> Diagnostics {
    Diagnostic::error("Providers are not installed")
        .detail(format!("No version has been chosen for {}.", providers.join(", ")))
        .hint("Run `loam init`.")
        .into()
}

pub fn not_found(source: &ProviderSource, folders: &[PathBuf]) -> Diagnostics {
    let error = Diagnostic::error(format!("Provider {} is not in a plugin folder", source.short()));
    let layout = format!("{source}/VERSION/{}", mirror::platform());
    match mirror::archive(source, folders) {
        Some(archive) => error
            .detail(format!("loam does not read packed mirrors, such as {}.", archive.display()))
            .hint(format!("Unzip it into {layout} in the plugin folder.")),
        None => error
            .detail(format!(
                "loam does not download providers from a registry. It looked for {layout} in {}.",
                listed(folders.iter().map(|folder| folder.display()))
            ))
            .hint("Name a folder that holds it with -plugin-dir, or let `tofu init` download it first."),
    }
    .into()
}

pub fn no_such_version(
    source: &ProviderSource,
    constraints: &Constraints,
    pinned: Option<&Version>,
    packages: &[Package],
) -> Diagnostics {
    let found = listed(packages.iter().map(|package| &package.version).collect::<BTreeSet<_>>());
    let error = Diagnostic::error(format!("No suitable version of provider {}", source.short()));
    match pinned {
        Some(version) => error
            .detail(format!("{NAME} asks for {version}, and the plugin folders hold {found}."))
            .hint("Add that version, or run `loam init -upgrade` to choose again."),
        None => error
            .detail(format!("The configuration asks for \"{constraints}\", and the plugin folders hold {found}."))
            .hint("Add a version that fits, or change the constraints."),
    }
    .into()
}

pub fn lock_conflict(source: &ProviderSource, version: &Version, constraints: &Constraints) -> Diagnostics {
    Diagnostic::error(format!("The locked version of provider {} is not allowed", source.short()))
        .detail(format!("{NAME} has {version}, and the configuration asks for \"{constraints}\"."))
        .hint("Run `loam init -upgrade` to choose again.")
        .into()
}

pub fn wrong_hash(source: &ProviderSource, packages: &[Package]) -> Diagnostics {
    let folders = listed(packages.iter().map(|package| package.folder.display()));
    Diagnostic::error(format!("Provider {} does not match its checksum", source.short()))
        .detail(format!("The package in {folders} has none of the h1 hashes that {NAME} records."))
        .hint(format!(
            "If you trust the package, remove the provider's entry and run `loam init`. \
             `tofu providers lock -platform={}` adds the hash to a file made on another platform.",
            mirror::platform()
        ))
        .into()
}

fn listed(items: impl IntoIterator<Item: fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

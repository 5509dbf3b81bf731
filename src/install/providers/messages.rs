//! What can go wrong in installing a provider.

use std::collections::BTreeSet;
use std::path::Path;
use std::{fmt, io};

use semver::Version;
use url::Url;

use super::lock_file::NAME;
use super::obtain::Place;
use super::remote::Remote;
use super::{Want, platform};
use crate::address::ProviderSource;
use crate::config::Constraints;
use crate::diagnostic::{self, Diagnostic, Diagnostics};
use crate::install::shown;

const TAMPERED: &str = "It may have been damaged or tampered with. If this happens again, tell whoever publishes it.";

pub fn cannot(verb: &str, path: &Path) -> impl FnOnce(io::Error) -> Diagnostics {
    move |error| diagnostic::cannot(verb, path, error).into()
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

pub fn not_installed(want: &Want) -> Diagnostics {
    let version = want.version.as_ref().map_or_default(|version| format!(" v{version}"));
    Diagnostic::error(format!("Provider {}{version} is not installed", want.source.short()))
        .hint("Run `loam init`.")
        .into()
}

pub fn changed_since_plan(source: &ProviderSource) -> Diagnostics {
    Diagnostic::error(format!("The provider {} has changed since this plan was made", source.short()))
        .hint("If it is not installed here, run `loam init`. Otherwise plan again.")
        .into()
}

pub fn hashes_not_recorded() -> Diagnostic {
    Diagnostic::warning(format!("{NAME} lacks some checksums of the providers that were installed"))
        .hint("Run `loam init` without -lockfile=readonly to add them.")
}

pub fn unimplemented_method(source: &ProviderSource, name: &str) -> Diagnostics {
    Diagnostic::error(format!("loam does not implement `{name}`"))
        .detail(format!("The CLI configuration takes provider {} from it.", source.short()))
        .hint("Use a filesystem_mirror or a network_mirror, or give `loam init` a -plugin-dir.")
        .into()
}

pub fn unknown_methods(source: &ProviderSource, fault: &str) -> Diagnostics {
    Diagnostic::error(format!("Cannot tell where provider {} should come from", source.short()))
        .detail(fault)
        .hint("Correct that file, or give `loam init` a -plugin-dir.")
        .into()
}

/// `all` are the versions that `places` have.
pub fn unavailable(want: &Want, all: &BTreeSet<Version>, places: &[Place]) -> Diagnostics {
    const MOST_SHOWN: usize = 10;
    let (source, name) = (&want.source, want.source.short());
    let searched = listed(places.iter().map(|place| match place {
        Place::Folder(folder) => folder.display().to_string(),
        Place::Remote(Remote::Registry) => format!("the registry {}", source.host),
        Place::Remote(Remote::Mirror(url)) => format!("the mirror {}", shown(url)),
    }));
    let older = all.len().saturating_sub(MOST_SHOWN);
    let found = listed(all.iter().skip(older)) + if older == 0 { "" } else { ", and older ones" };
    let missing = Diagnostic::error(format!("Cannot find provider {name}"));
    let unsuitable = Diagnostic::error(format!("No suitable version of provider {name}"));
    outside(match &want.version {
        _ if places.is_empty() => missing
            .detail("No method in the CLI configuration's provider_installation block includes it.")
            .hint("Add it to a method's `include`, or add `direct {}`."),
        _ if all.is_empty() => missing.detail(format!("It is not in {searched}.")).hint(format!(
            "Check its `source` in the required_providers of each module that uses it. A plugin folder holds it as \
             {source}/VERSION/{}.",
            platform()
        )),
        Some(version) if all.contains(version) => unsuitable
            .detail(format!("Version {version} has no package for {} in {searched}.", platform()))
            .hint("Choose a version that has one."),
        Some(version) => unsuitable
            .detail(format!("Version {version} was chosen before. The versions in {searched} are {found}."))
            .hint("Make that version available, or upgrade to choose again, as with `loam init -upgrade`."),
        None => unsuitable
            .detail(format!(
                "The configuration asks for \"{}\". The versions in {searched} are {found}.",
                want.constraints
            ))
            .hint("Change the constraints, or make a version that fits available."),
    })
}

pub fn lock_conflict(source: &ProviderSource, version: &Version, constraints: &Constraints) -> Diagnostics {
    Diagnostic::error(format!("The locked version of provider {} is not allowed", source.short()))
        .detail(format!("{NAME} has {version}, and the configuration asks for \"{constraints}\"."))
        .hint("Run `loam init -upgrade` to choose again.")
        .into()
}

pub fn wrong_hash(want: &Want, place: impl fmt::Display) -> Diagnostics {
    let by = want.known.as_ref().map_or(NAME, |known| known.by);
    let hint = match by {
        NAME => format!(
            "If you trust the package, remove the provider's entry and run `loam init`. \
             `tofu providers lock -platform={}` adds the hash to a file made on another platform.",
            platform()
        ),
        _ => "Plan again.".into(),
    };
    outside(
        mismatch(&want.source)
            .detail(format!("The package at {place} has none of the hashes that {by} records."))
            .hint(hint),
    )
}

pub fn not_as_offered(source: &ProviderSource, url: &Url) -> Diagnostics {
    let detail = format!("The package at {} is not the one that its registry or mirror describes.", shown(url));
    outside(mismatch(source).detail(detail).hint(TAMPERED))
}

pub fn not_in_checksums(source: &ProviderSource, version: &Version, file: &str) -> Diagnostics {
    let detail = format!("The checksum that the registry gives for {file:?} is not in the signed list for {version}.");
    outside(mismatch(source).detail(detail).hint(TAMPERED))
}

pub fn bad_signature(source: &ProviderSource, version: &Version, why: &str) -> Diagnostics {
    let summary = format!("Cannot verify the signature of provider {} v{version}", source.short());
    outside(Diagnostic::error(summary).detail(why).hint(TAMPERED))
}

pub fn bad_archive(source: &ProviderSource, version: &Version, why: impl fmt::Display) -> Diagnostics {
    outside(Diagnostic::error(format!("Cannot unpack provider {} v{version}", source.short())).detail(why))
}

pub fn unknown_protocol(source: &ProviderSource, version: &Version, protocols: &[String]) -> Diagnostics {
    Diagnostic::error(format!("Provider {} v{version} cannot run under loam", source.short()))
        .detail(format!("It speaks plugin protocol {}, and loam speaks 5 and 6.", listed(protocols)))
        .hint("Choose another version.")
        .into()
}

pub fn unsigned(source: &ProviderSource, version: &Version) -> Diagnostic {
    Diagnostic::warning(format!("Provider {} v{version} is not signed", source.short()))
        .detail("The registry has no key for it, so only its checksum was verified.")
        .hint("Set OPENTOFU_ENFORCE_GPG_VALIDATION=true to refuse such providers.")
}

pub fn expired_key(source: &ProviderSource, version: &Version) -> Diagnostic {
    Diagnostic::warning(format!("The key that signed provider {} v{version} has expired", source.short()))
        .hint("Set OPENTOFU_ENFORCE_GPG_EXPIRATION=true to refuse such providers.")
}

pub fn registry_notice(source: &ProviderSource, notice: &str) -> Diagnostic {
    Diagnostic::warning(format!("The registry has a notice about provider {}", source.short()))
        .detail(notice.replace(char::is_control, " "))
}

fn mismatch(source: &ProviderSource) -> Diagnostic {
    Diagnostic::error(format!("Provider {} does not match its checksum", source.short()))
}

fn outside(error: Diagnostic) -> Diagnostics {
    Diagnostic { external: true, ..error }.into()
}

fn listed(items: impl IntoIterator<Item: fmt::Display>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

//! Providers, and their configurations.

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use super::ModulePath;
use crate::diagnostic::{Diagnostic, Diagnostics, Result, Str};

/// Where a provider comes from. The two public registries compare equal, and each keeps its own spelling.
#[derive(Clone, Debug)]
pub struct ProviderSource {
    pub host: Str,
    pub namespace: Str,
    pub name: Str,
}

impl ProviderSource {
    /// The first is the default.
    pub const PUBLIC_HOSTS: [&str; 2] = ["registry.opentofu.org", "registry.terraform.io"];

    /// The provider of `terraform_data` and `terraform_remote_state`.
    pub fn builtin() -> Self {
        Self { host: "terraform.io".into(), namespace: "builtin".into(), name: "terraform".into() }
    }

    /// What a local name means when `required_providers` does not say.
    pub fn implied(name: &str) -> Self {
        if name == "terraform" {
            return Self::builtin();
        }
        Self { host: Self::PUBLIC_HOSTS[0].into(), namespace: "hashicorp".into(), name: name.into() }
    }

    pub fn is_builtin(&self) -> bool {
        self.identity() == ("terraform.io", "builtin", "terraform")
    }

    pub fn is_public(&self) -> bool {
        Self::PUBLIC_HOSTS.contains(&&*self.host)
    }

    /// The address as people write it: with no host for a public provider.
    pub fn short(&self) -> String {
        if self.is_public() { format!("{}/{}", self.namespace, self.name) } else { self.to_string() }
    }

    /// Whether it fits a pattern such as `example.com/*/*` or `hashicorp/aws`.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = pattern.to_lowercase();
        let mut parts = pattern.rsplit('/');
        let mut fits = |own: &str| parts.next().is_some_and(|part| part == "*" || part == own);
        fits(&self.name)
            && fits(&self.namespace)
            && match parts.next() {
                Some(host) if !Self::PUBLIC_HOSTS.contains(&host) => host == "*" || host == &*self.host,
                _ => self.is_public(),
            }
    }

    fn identity(&self) -> (&str, &str, &str) {
        (if self.is_public() { Self::PUBLIC_HOSTS[0] } else { &self.host }, &self.namespace, &self.name)
    }
}

impl PartialEq for ProviderSource {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for ProviderSource {}

impl Ord for ProviderSource {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for ProviderSource {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Hash for ProviderSource {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl fmt::Display for ProviderSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}/{}", self.host, self.namespace, self.name)
    }
}

impl FromStr for ProviderSource {
    type Err = Diagnostics;

    fn from_str(text: &str) -> Result<Self> {
        // Each part becomes a folder name, so none may be `..` or hold a separator.
        let valid = |part: &str, punctuation: &str| {
            part.starts_with(char::is_alphanumeric)
                && part.chars().all(|c| c.is_alphanumeric() || punctuation.contains(c))
        };
        let lower = text.to_lowercase();
        let source = match lower.split('/').collect::<Vec<_>>()[..] {
            [name] => Some(Self::implied(name)),
            [namespace, name] => {
                Some(Self { host: Self::PUBLIC_HOSTS[0].into(), namespace: namespace.into(), name: name.into() })
            }
            [host, namespace, name] => Some(Self { host: host.into(), namespace: namespace.into(), name: name.into() }),
            _ => None,
        };
        source.filter(|s| valid(&s.host, "-.:") && valid(&s.namespace, "-_") && valid(&s.name, "-_")).ok_or_else(|| {
            Diagnostic::error(format!("Invalid provider source {text:?}"))
                .hint("Write it as NAMESPACE/NAME or HOST/NAMESPACE/NAME, such as \"hashicorp/aws\".")
                .into()
        })
    }
}

/// A `provider` block, such as `module.a.provider["registry.opentofu.org/hashicorp/aws"].west`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ProviderAddress {
    pub module: ModulePath,
    pub source: ProviderSource,
    pub alias: Option<Str>,
}

impl fmt::Display for ProviderAddress {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.module.unkeyed().write_prefix(f)?;
        write!(f, "provider[\"{}\"]", self.source)?;
        self.alias.iter().try_for_each(|alias| write!(f, ".{alias}"))
    }
}

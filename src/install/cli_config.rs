//! Settings from the CLI configuration files and the environment, which OpenTofu and Terraform read too.

use std::collections::BTreeMap;
use std::env;
use std::path::{Path, PathBuf};

use regex::{Captures, Regex};
use url::Url;

use super::cli_syntax::{Node, parse};
use super::files::{children, name_of};
use super::{Cache, Credentials, Method, Network, Origin, Services, Settings};
use crate::diagnostic::{Diagnostic, Diagnostics, Outcome, Result};

/// loam's own cache inside a stock plugin cache.
const OWN_FOLDER: &str = ".loam";

#[derive(Default)]
struct Configuration {
    credentials: Credentials,
    hosts: BTreeMap<String, Services>,
    methods: Vec<Method>,
    plugin_cache: Option<PathBuf>,
    warnings: Diagnostics,
    fault: Option<String>,
}

/// `$XDG_CACHE_HOME/loam`.
pub fn cache_dir() -> Option<PathBuf> {
    Some(base_folder("XDG_CACHE_HOME", ".cache")?.join("loam"))
}

impl Settings {
    /// `own` credentials replace those that the files and `TF_TOKEN_*` give for the same host.
    pub fn from_environment(own: Credentials) -> Outcome<Self> {
        let mut configuration = Configuration::default();
        configuration_files().iter().for_each(|path| configuration.read(path));
        let Configuration { mut credentials, hosts, methods, plugin_cache, warnings, fault } = configuration;
        for (name, token) in env::vars_os() {
            if let Some((host, token)) = name.to_str().and_then(|it| it.strip_prefix("TF_TOKEN_")).zip(token.to_str()) {
                credentials.entry(&host.replace("__", "-").replace('_', ".")).token = Some(token.into());
            }
        }
        credentials.replace_with(own);
        let stock_cache = path_from("TF_PLUGIN_CACHE_DIR").or(plugin_cache).and_then(|it| std::path::absolute(it).ok());
        let root = stock_cache.as_ref().map(|folder| folder.join(OWN_FOLDER)).or_else(cache_dir);
        let is_on = |name| env::var(name).is_ok_and(|text| text == "true");
        let settings = cache_limit().map(|limit| Self {
            network: Network::new(credentials, hosts),
            cache: Cache::at(root, limit),
            methods: if fault.is_some() { Vec::new() } else { methods },
            methods_fault: fault,
            local_folders: local_folders(),
            stock_cache,
            require_signing_key: is_on("OPENTOFU_ENFORCE_GPG_VALIDATION"),
            refuse_expired_keys: is_on("OPENTOFU_ENFORCE_GPG_EXPIRATION"),
            source_root: None,
        });
        Outcome::new(settings, warnings)
    }
}

impl Configuration {
    /// A fault stops only what depends on the file.
    fn read(&mut self, path: &Path) {
        let read = match std::fs::read_to_string(path) {
            Err(error) if error.kind() == std::io::ErrorKind::NotFound => {
                let missing = format!("The CLI configuration {} does not exist", path.display());
                return self.warnings.push(Diagnostic::warning(missing));
            }
            Err(error) => Err(error.to_string()),
            Ok(text) => parse(&text).map_err(|line| format!("There is a syntax error on line {line}.")),
        };
        let taken = read.and_then(|root| root.members().into_iter().try_for_each(|(name, it)| self.take(name, it)));
        if let Err(problem) = taken {
            let summary = format!("{} is invalid", path.display());
            self.fault = Some(format!("{summary}. {problem}"));
            self.warnings.push(Diagnostic::warning(summary).detail(problem));
        }
    }

    /// An error never quotes a value, which could be a token.
    fn take(&mut self, name: &str, value: &Node) -> std::result::Result<(), String> {
        match name {
            "credentials" => {
                for (host, block) in value.members() {
                    let Some(token) = block.get("token") else { continue };
                    let token =
                        token.text().ok_or_else(|| format!("The credentials for {host} need a `token` string."))?;
                    self.credentials.entry(host).token = Some(token.into());
                }
            }
            "host" => {
                for (host, block) in value.members() {
                    let listed = block.get("services").into_iter().flat_map(Node::members);
                    let url = |text| Url::parse(&format!("https://{host}/.well-known/")).ok()?.join(text).ok();
                    let services = listed.filter_map(|(name, value)| Some((name.into(), url(value.text()?)?)));
                    self.hosts.insert(host.into(), services.collect());
                }
            }
            "provider_installation" => {
                for (kind, block) in value.members() {
                    self.methods.extend(method(kind, block)?);
                }
                if self.methods.is_empty() {
                    self.methods.push(Method { exclude: vec!["*/*/*".into()], ..Origin::Registry.into() });
                }
            }
            "plugin_cache_dir" => {
                self.plugin_cache = Some(expand(value.text().ok_or("plugin_cache_dir must be a string.")?).into());
            }
            "credentials_helper" | "oci_credentials" | "oci_default_credentials" => self.warnings.push(
                Diagnostic::warning(format!("loam does not implement `{name}` in the CLI configuration"))
                    .hint("Give it a `credentials` block or a TF_TOKEN_ variable for each host that needs one."),
            ),
            _ => {}
        }
        Ok(())
    }
}

fn method(kind: &str, block: &Node) -> std::result::Result<Option<Method>, String> {
    let text = |name| block.get(name).and_then(Node::text);
    let origin = match kind {
        "direct" => Origin::Registry,
        "filesystem_mirror" => Origin::Folder(text("path").ok_or("`filesystem_mirror` needs a `path`.")?.into()),
        "network_mirror" => Origin::NetworkMirror(
            text("url")
                .and_then(|url| Url::parse(url).ok())
                .filter(|url| url.scheme() == "https")
                .ok_or("`network_mirror` needs a `url` that begins with https://.")?,
        ),
        "oci_mirror" => Origin::Unimplemented(kind.into()),
        "dev_overrides" => {
            let include: Vec<String> = block.members().into_iter().map(|(name, _)| name.into()).collect();
            return Ok((!include.is_empty()).then(|| Method { include, ..Origin::Unimplemented(kind.into()).into() }));
        }
        _ => return Err(format!("`{kind}` is not an installation method.")),
    };
    Ok(Some(Method { origin, include: patterns(block, "include")?, exclude: patterns(block, "exclude")? }))
}

fn patterns(block: &Node, name: &str) -> std::result::Result<Vec<String>, String> {
    let is_part = |part: &str| part == "*" || !part.is_empty() && !part.contains('*');
    let is_pattern = |text: &&str| matches!(text.split('/').count(), 2 | 3) && text.split('/').all(is_part);
    let patterns = match block.get(name) {
        None => Some(Vec::new()),
        Some(Node::List(items)) => items.iter().map(|item| item.text().filter(is_pattern).map(Into::into)).collect(),
        Some(_) => None,
    };
    patterns
        .ok_or_else(|| format!("`{name}` must be a list of patterns like \"example.com/*/*\" or \"hashicorp/aws\"."))
}

/// Replaces `$NAME` and `${NAME}` from the environment.
fn expand(text: &str) -> String {
    let value = |found: &Captures| env::var(found[1].trim_matches(['{', '}'])).unwrap_or_default();
    Regex::new(r"\$(\w+|\{\w+\})").expect("a valid pattern").replace_all(text, value).into()
}

/// Later ones win.
fn configuration_files() -> Vec<PathBuf> {
    if let Some(path) = path_from("TF_CLI_CONFIG_FILE").or_else(|| path_from("TERRAFORM_CONFIG")) {
        return vec![path];
    }
    let xdg = path_from("XDG_CONFIG_HOME").map(|folder| folder.join("opentofu"));
    let mains = [in_home(".tofurc"), in_home(".terraformrc"), xdg.as_ref().map(|folder| folder.join("tofurc"))];
    let main = mains.into_iter().flatten().find(|path| path.exists());
    let mut more = in_home(".terraform.d").filter(|it| it.exists()).or(xdg).map_or_default(|it| children(&it));
    more.retain(|path| name_of(path).is_some_and(|name| name.ends_with(".tfrc") || name.ends_with(".tfrc.json")));
    main.into_iter().chain(more).collect()
}

fn local_folders() -> Vec<PathBuf> {
    let shared = env::var_os("XDG_DATA_DIRS").unwrap_or_else(|| "/usr/local/share:/usr/share".into());
    let data = base_folder("XDG_DATA_HOME", ".local/share").into_iter().chain(env::split_paths(&shared));
    let data = data.flat_map(|folder| ["opentofu/plugins", "terraform/plugins"].map(|name| folder.join(name)));
    in_home(".terraform.d/plugins").into_iter().chain(data).collect()
}

fn cache_limit() -> Result<Option<u64>> {
    let Some(text) = env::var("LOAM_CACHE_MAX_MB").ok().filter(|text| !text.is_empty()) else { return Ok(None) };
    let invalid = |_| Diagnostic::error(format!("LOAM_CACHE_MAX_MB is {text:?}, not a whole number of MiB"));
    Ok(Some(text.parse::<u64>().map_err(invalid)?.saturating_mul(1 << 20)))
}

fn path_from(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from)
}

fn in_home(name: &str) -> Option<PathBuf> {
    Some(path_from("HOME").filter(|path| path.is_absolute())?.join(name))
}

fn base_folder(variable: &str, fallback: &str) -> Option<PathBuf> {
    path_from(variable).filter(|path| path.is_absolute()).or_else(|| in_home(fallback))
}

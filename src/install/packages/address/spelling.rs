//! The parts of `GETTER::URL//FOLDER?QUERY`, and the shorthands for it.

use std::fmt;

use url::form_urlencoded;

use crate::config::{is_local, join};
use crate::diagnostic::Result;
use crate::install::packages::git::scp_parts;
use crate::install::packages::messages;

const MAX_LENGTH: usize = 16 << 10;

/// Hosts whose repositories can be written as `HOST/OWNER/NAME`.
pub const GIT_HOSTS: [&str; 2] = ["github.com", "bitbucket.org"];

/// Prints as OpenTofu records an address, since either tool takes any other text for a changed source.
pub struct Spelling {
    pub getter: Option<String>,
    pub base: String,
    pub subdir: String,
    pub query: Option<String>,
}

impl Spelling {
    pub fn of(source: &str) -> Result<Self> {
        if source.len() > MAX_LENGTH || source.contains(char::is_control) {
            return Err(messages::invalid_address("It is too long, or holds a control character.", "Correct it."));
        }
        let is_name = |(name, _): &(&str, &str)| !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric());
        let (getter, rest) = source.split_once("::").filter(is_name).map_or((None, source), |(a, b)| (Some(a), b));
        let (package, subdir) = split_subdir(rest);
        let (base, query) = package.split_once('?').map_or((&*package, None), |(base, query)| (base, Some(query)));
        let mut spelling = Self {
            getter: getter.map(String::from),
            base: base.into(),
            subdir: subdir.into(),
            query: query.map(String::from),
        };
        if !base.contains("://") {
            spelling.expand(base)?;
        }
        spelling.subdir = clean_subdir(&spelling.subdir)?;
        Ok(spelling)
    }

    fn expand(&mut self, short: &str) -> Result<()> {
        let parts: Vec<&str> = short.splitn(4, '/').collect();
        let host = parts.first().copied().unwrap_or_default();
        if short.starts_with('/') {
            self.base = format!("file://{}", short.replace('%', "%25").replace(' ', "%20").replace('#', "%23"));
            return Ok(());
        } else if let [host, owner, name, ref folder @ ..] = parts[..]
            && GIT_HOSTS.contains(&host)
        {
            self.base = format!("https://{host}/{owner}/{}.git", name.trim_suffix(".git"));
            self.subdir = [folder, &[&self.subdir]].concat().join("/");
        } else if let Some((server, path)) = scp_parts(short).filter(|(server, _)| server.contains('@')) {
            self.base = format!("ssh://{server}/{}", path.trim_start_matches('/'));
            self.query = self.query.as_deref().map(sorted);
        } else if let Some(getter) = self.getter.as_deref().filter(|getter| ["s3", "gcs", "hg"].contains(getter)) {
            return Err(messages::unimplemented_source(getter));
        } else if host.ends_with(".amazonaws.com") || host.ends_with(".googleapis.com") {
            return Err(messages::unimplemented_source(if host.ends_with(".amazonaws.com") { "s3" } else { "gcs" }));
        } else {
            return Err(messages::unknown_address(is_local(short)));
        }
        self.getter.get_or_insert_with(|| "git".into());
        Ok(())
    }
}

impl fmt::Display for Spelling {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.getter.iter().try_for_each(|getter| write!(f, "{getter}::"))?;
        f.write_str(&self.base)?;
        if !self.subdir.is_empty() {
            write!(f, "//{}", self.subdir)?;
        }
        self.query.iter().try_for_each(|query| write!(f, "?{query}"))
    }
}

/// The package with its query, and the folder.
pub fn split_subdir(source: &str) -> (String, &str) {
    let (path, query) = source.split_at(source.find('?').unwrap_or(source.len()));
    let (scheme, rest) = path.split_at(path.find("://").map_or(0, |at| at + "://".len()));
    let (package, subdir) = rest.split_once("//").unwrap_or((rest, ""));
    (format!("{scheme}{package}{query}"), subdir)
}

/// `//.` stays, since OpenTofu records it.
pub fn clean_subdir(subdir: &str) -> Result<String> {
    match join(".", subdir) {
        _ if subdir.is_empty() => Ok(String::new()),
        clean if clean.split('/').next() == Some("..") => Err(messages::leaves_package(subdir)),
        clean => Ok(clean),
    }
}

fn sorted(query: &str) -> String {
    let mut pairs: Vec<_> = form_urlencoded::parse(query.as_bytes()).collect();
    pairs.sort_by(|a, b| a.0.cmp(&b.0));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish()
}

/// Keeps the arguments that are not taken exactly as written, since they may be signed.
pub struct Query<'a>(Vec<&'a str>);

impl<'a> Query<'a> {
    pub fn new(text: Option<&'a str>) -> Self {
        Self(text.unwrap_or_default().split('&').filter(|pair| !pair.is_empty()).collect())
    }

    pub fn take(&mut self, name: &str) -> Option<String> {
        let taken: Vec<&str> = self.0.extract_if(.., |pair| pair.split('=').next() == Some(name)).collect();
        let (_, value) = form_urlencoded::parse(taken.first()?.as_bytes()).next()?;
        Some(value.into_owned()).filter(|value| !value.is_empty())
    }

    pub fn rest(&self) -> Option<String> {
        Some(self.0.join("&")).filter(|rest| !rest.is_empty())
    }

    pub fn refuse_rest(&self, known: &str) -> Result<()> {
        let Some(pair) = self.0.first() else { return Ok(()) };
        let name = pair.split_once('=').map_or("", |(name, _)| name);
        Err(messages::invalid_address(&format!("It has the unknown argument {name:?}."), &format!("Use {known}.")))
    }
}

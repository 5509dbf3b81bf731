//! Fetching one commit of a repository, with its submodules, through the git command.

mod limits;
mod repository;
mod session;

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use futures::FutureExt;
use futures::future::{BoxFuture, try_join_all};

use self::limits::{Listed, Spent};
pub use self::repository::{Repository, scp_parts};
use self::session::{Session, mentions};
use super::digest::Digest;
use super::fetcher::{Fetcher, Stored};
use super::{messages, tree};
use crate::diagnostic::Result;

const MAX_SUBMODULE_DEPTH: usize = 8;

/// What git says when a server will not send one commit alone.
const NEEDS_HISTORY: [&str; 4] = ["not our ref", "unadvertised object", "does not support shallow", "remote ref"];

#[derive(Clone)]
pub struct GitPackage {
    pub repository: Repository,
    reference: Option<String>,
}

impl GitPackage {
    pub fn new(repository: Repository, reference: Option<&str>) -> Result<Self> {
        let reference = reference.filter(|name| !["", "HEAD"].contains(name));
        let is_special = |c: char| c.is_control() || " ~^:?*[\\".contains(c);
        let is_odd = |name: &str| name.starts_with(['-', '+']) || ["..", "//", "@{"].iter().any(|it| name.contains(it));
        if let Some(name) = reference.filter(|name| name.contains(is_special) || is_odd(name)) {
            return Err(messages::invalid_reference(
                name,
                "Name a branch, a tag or a commit. Write //FOLDER before ?ref=.",
            ));
        }
        Ok(Self { repository, reference: reference.map(String::from) })
    }
}

impl fmt::Display for GitPackage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "git::{}", self.repository)?;
        self.reference.iter().try_for_each(|reference| write!(f, "?ref={reference}"))
    }
}

impl Fetcher {
    pub(super) async fn resolve_git(&self, package: &GitPackage) -> Result<String> {
        let name = package.reference.as_deref().unwrap_or("HEAD");
        if let Some(commit) = commit_id(name) {
            return Ok(commit.to_string());
        }
        let session = Session::new(self, &package.repository)?;
        if let Some(revision) = session.find_reference(name).await? {
            return Ok(revision);
        }
        if name.len() >= 4 && name.bytes().all(|it| it.is_ascii_hexdigit()) {
            session.create(name).await?;
            session.fetch_history(None).await?;
            if let Some(commit) = session.find_commit(name).await {
                return Ok(commit.to_string());
            }
        }
        let what = if name == "HEAD" { "default branch".into() } else { format!("branch, tag or commit {name:?}") };
        Err(messages::no_such_reference(&package.repository, &what))
    }

    pub(super) async fn store_git(&self, package: &GitPackage, pin: Option<&str>) -> Result<Stored> {
        let GitPackage { repository, reference } = package;
        let revision = match pin {
            Some(pin) => pin.into(),
            None => self.resolve_git(package).await?,
        };
        let commit = Digest::of_revision(&revision).ok_or_else(|| messages::pin_is_gone(repository, &revision))?;
        let fill = async {
            let (draft, spent) = (self.draft()?, Spent::default());
            let top = Level { depth: 0, spent: &spent };
            match self.check_out(repository, commit.hex(), reference.as_deref(), &draft.path(), top).await? {
                true => Ok(draft),
                false if pin.is_some() => Err(messages::pin_is_gone(repository, &revision)),
                false => Err(messages::no_such_reference(repository, &format!("commit {}", commit.hex()))),
            }
        };
        self.cache(format!("git {repository} {commit}"), revision.clone(), fill).await
    }

    /// False if the repository has no such commit. `reference` is what led to it.
    fn check_out<'a>(
        &'a self,
        repository: &'a Repository,
        commit: &'a str,
        reference: Option<&'a str>,
        into: &'a Path,
        level: Level<'a>,
    ) -> BoxFuture<'a, Result<bool>> {
        async move {
            let session = Session::new(self, repository)?;
            if !session.fetch(commit, reference).await? {
                return Ok(false);
            }
            let files = session.run(&["ls-tree", "-r", "-t", "-l", "-z", commit]).await?;
            level.spent.add(&files).map_err(|why| messages::cannot(format!("fetch {repository}"), why))?;
            session.run_in(into, &["--work-tree=.", "checkout", "--quiet", "--force", commit, "--"]).await?;
            if into.join(".gitmodules").is_file() {
                let submodules = session.submodules(commit, &files).await?;
                try_join_all(submodules.iter().map(|it| self.check_out_submodule(repository, it, into, level))).await?;
            }
            Ok(true)
        }
        .boxed()
    }

    /// Each has a session of its own, so that no host is offered another's credentials.
    async fn check_out_submodule(
        &self,
        outer: &Repository,
        inner: &Submodule,
        top: &Path,
        level: Level<'_>,
    ) -> Result<()> {
        let Submodule { path, url, commit } = inner;
        let refuse = |why: &str| Err(messages::cannot(format!("fetch the submodule {path:?} of {outer}"), why));
        let repository = match outer.submodule(url) {
            Ok(repository) if !repository.is_local() || outer.is_local() => repository,
            _ => return refuse("Its URL is not that of a git server."),
        };
        let into = top.join(path);
        if level.depth >= MAX_SUBMODULE_DEPTH {
            return refuse(&format!("Submodules nest more than {MAX_SUBMODULE_DEPTH} deep."));
        } else if !tree::contains(top, &into) {
            return refuse("Its folder lies outside the repository.");
        }
        match self.check_out(&repository, commit, None, &into, Level { depth: level.depth + 1, ..level }).await? {
            true => Ok(()),
            false => refuse(&format!("{repository} has no commit {commit}.")),
        }
    }
}

/// How deep among submodules a checkout is, and what they have all taken so far.
#[derive(Clone, Copy)]
struct Level<'a> {
    depth: usize,
    spent: &'a Spent,
}

struct Submodule {
    path: String,
    url: String,
    commit: String,
}

impl Session<'_> {
    /// As git does, takes a tag before a branch of the same name.
    async fn find_reference(&self, name: &str) -> Result<Option<String>> {
        let branch = name.trim_prefix("origin/");
        let candidates = match name {
            _ if name == "HEAD" || name.starts_with("refs/") => vec![name.to_owned()],
            _ => vec![format!("refs/tags/{name}"), format!("refs/heads/{branch}"), format!("refs/{name}")],
        };
        // An annotated tag lists its commit under a name of its own.
        let names: Vec<String> = candidates.into_iter().flat_map(|it| [format!("{it}^{{}}"), it]).collect();
        let mut arguments = vec!["ls-remote", "--symref", "--", &self.repository.url];
        arguments.extend(names.iter().map(String::as_str));
        let listing = self.run(&arguments).await?;
        let lines: Vec<(&str, &str)> = listing.lines().filter_map(|line| line.split_once('\t')).collect();
        let values = |wanted: &str| lines.iter().filter(|it| it.1 == wanted).map(|it| it.0).collect::<Vec<_>>();
        let commit = names.iter().flat_map(|name| values(name)).find_map(commit_id);
        let default_branch = values("HEAD").into_iter().find_map(|value| value.strip_prefix("ref: refs/heads/"));
        Ok(commit.map(|commit| format!("{}@{commit}", default_branch.unwrap_or(name))))
    }

    /// An empty repository for commits with ids like this one.
    async fn create(&self, commit: &str) -> Result<()> {
        let format = if commit.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        self.run(&["init", "--quiet", "--bare", "--template=", format]).await.map(drop)
    }

    async fn fetch(&self, commit: &str, reference: Option<&str>) -> Result<bool> {
        self.create(commit).await?;
        match self.fetch_with("--depth=1", &[commit]).await {
            Err(errors) if mentions(&errors, &NEEDS_HISTORY) => self.fetch_history(reference).await?,
            shallow => return shallow.map(|()| true),
        }
        Ok(self.find_commit(commit).await.is_some())
    }

    async fn fetch_history(&self, reference: Option<&str>) -> Result<()> {
        let mut wanted = vec!["+refs/heads/*:refs/heads/*".to_owned(), "+refs/tags/*:refs/tags/*".into()];
        // As a pattern, it is no error when it matches nothing.
        wanted.extend(reference.map(|it| format!("+refs/{}*:refs/other/named*", it.trim_start_matches("refs/"))));
        self.fetch_with("--update-head-ok", &wanted.iter().map(String::as_str).collect::<Vec<_>>()).await
    }

    async fn fetch_with(&self, option: &str, wanted: &[&str]) -> Result<()> {
        let start = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules", option, "--", &self.repository.url];
        self.run(&[&start, wanted].concat()).await.map(drop)
    }

    async fn find_commit(&self, prefix: &str) -> Option<Digest> {
        commit_id(self.run(&["rev-parse", "--verify", "--quiet", &format!("{prefix}^{{commit}}")]).await.ok()?.trim())
    }

    async fn submodules(&self, commit: &str, files: &str) -> Result<Vec<Submodule>> {
        let file = format!("{commit}:.gitmodules");
        let listed = self.run(&["config", "--null", "--list", "--no-includes", "--blob", &file]).await?;
        let settings: BTreeMap<&str, &str> = listed.split('\0').filter_map(|item| item.split_once('\n')).collect();
        let urls = settings.iter().filter_map(|(key, path)| {
            let section = key.strip_suffix(".path")?;
            let setting = |name| settings.get(&*format!("{section}.{name}")).copied();
            Some((*path, setting("url").filter(|_| setting("update") != Some("none"))?))
        });
        let urls: BTreeMap<&str, &str> = urls.collect();
        let links = limits::listed(files).filter(|file| file.is_submodule);
        let submodule = |Listed { id, path, .. }| {
            Some(Submodule { path: path.into(), url: urls.get(path)?.to_string(), commit: id.into() })
        };
        Ok(links.filter_map(submodule).collect())
    }
}

fn commit_id(text: &str) -> Option<Digest> {
    [40, 64].contains(&text.len()).then(|| text.parse().ok()).flatten().filter(|_| !text.contains(':'))
}

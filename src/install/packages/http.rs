//! Archives, and pages that redirect to another address.

use std::fs::{self, File};
use std::sync::LazyLock;

use regex::Regex;
use url::Url;

use super::address::{Address, Archive, file_path};
use super::digest::Digest;
use super::fetcher::{Fetcher, Stored, unpack};
use super::messages::{self, external};
use super::tree::blocking;
use super::{Limits, logins};
use crate::diagnostic::Result;
use crate::install::{Draft, Reply, Request, shown};

impl Fetcher {
    pub(super) async fn store_archive(&self, archive: &Archive, pin: Option<&str>) -> Result<Stored> {
        let name = shown(&archive.url);
        let key = |digest: &Digest| format!("archive {name} {:?} {digest}", archive.format);
        let Some(wanted) = archive.checksum.clone().or(pin.and_then(Digest::of_revision)) else {
            let (draft, found) = self.receive(&archive.url, None).await?;
            return self.cache(key(&found), found.to_string(), unpack(draft, archive.format, name.clone())).await;
        };
        let fill = async {
            match self.receive(&archive.url, Some(&wanted)).await? {
                (draft, found) if found == wanted => unpack(draft, archive.format, name.clone()).await,
                (_, found) if archive.checksum.is_some() => Err(messages::wrong_checksum(&name, &wanted, found)),
                _ => Err(messages::pin_is_gone(&name, &wanted.to_string())),
            }
        };
        self.cache(key(&wanted), wanted.to_string(), fill).await
    }

    /// On the command line, a login in `.netrc` serves as it does for OpenTofu.
    fn get(&self, url: &Url) -> Request<'_> {
        let request = self.settings.network.get(url);
        let host = url.host_str().filter(|_| !self.is_confined() && url.username().is_empty());
        match host.and_then(logins::from_netrc) {
            Some(login) => request.header("authorization", logins::basic(login)),
            None => request,
        }
    }

    async fn receive(&self, url: &Url, like: Option<&Digest>) -> Result<(Draft, Digest)> {
        let draft = self.draft()?;
        if url.scheme() != "file" {
            return download(self.get(url), draft, &shown(url), like).await;
        }
        let path = file_path(url)?;
        fs::copy(&path, draft.scratch_file()).map_err(|it| messages::cannot(format!("read {}", path.display()), it))?;
        measure(draft, like).await
    }

    pub(super) async fn follow_redirect(&self, url: &Url) -> Result<Address> {
        let mut url = url.clone();
        url.query_pairs_mut().append_pair("terraform-get", "1");
        let reply = self.get(&url).read().await.map_err(external)?;
        let location = location_header(&reply).or_else(|| meta_location(&String::from_utf8_lossy(&reply.body)));
        Address::location(&location.ok_or_else(|| messages::no_location(&shown(&url)))?, &reply.url).map_err(external)
    }
}

/// Fills a draft's scratch file, and gives its digest as [`Digest::measure`] does.
pub(super) async fn download(
    request: Request<'_>,
    draft: Draft,
    label: &str,
    like: Option<&Digest>,
) -> Result<(Draft, Digest)> {
    request.limit(Limits::SOURCE.bytes).download(&draft.scratch_file(), label).await.map_err(external)?;
    measure(draft, like).await
}

async fn measure(draft: Draft, like: Option<&Digest>) -> Result<(Draft, Digest)> {
    let like = like.cloned();
    blocking(move || match File::open(draft.scratch_file()).and_then(|file| Digest::measure(file, like.as_ref())) {
        Ok(found) => Ok((draft, found)),
        Err(error) => Err(messages::cannot("read a download", error)),
    })
    .await
}

pub(super) fn location_header(reply: &Reply) -> Option<String> {
    Some(reply.headers.get("x-terraform-get")?.to_str().ok()?.to_owned())
}

/// The content of `<meta name="terraform-get" content="...">`.
fn meta_location(page: &str) -> Option<String> {
    static NAME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)<meta\s[^>]*\bname\s*=\s*["']?terraform-get["'\s/>][^>]*"#).expect("a valid pattern")
    });
    static CONTENT: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?i)\scontent\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))"#).expect("a valid pattern")
    });
    let (_, [content]) = CONTENT.captures(NAME.find(page)?.as_str())?.extract();
    Some(content.replace("&amp;", "&"))
}

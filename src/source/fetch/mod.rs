//! URLs, registries, and Helm and git repositories in, bytes for a bundle out.

mod cache;
mod chart;
mod credentials;
mod git;
mod helm_login;
mod http;
mod index;
mod location;
mod login;
mod registry;
mod retry;
mod tls;

use std::path::{Path, PathBuf};

use reqwest::Url;

use self::{
    cache::Cache,
    http::{Http, Request},
};
pub(crate) use self::{
    cache::Unpinned,
    chart::RemoteChart,
    git::{Remote, check_ref},
    index::Indexes,
    location::Location,
};
use super::{
    Download,
    download::Part,
    pin::{check_pin, digest_of},
    size::MAX_FILE_BYTES,
};
use crate::{model::BundleError, text::printable};

/// Why a source could not be fetched. No message holds a credential, a query or a server's own words.
#[derive(Debug)]
pub(crate) enum FetchError {
    /// Trying again would not help.
    BadInput(BundleError),
    Unfinished(String),
}

/// A `FetchError` that does not name its source yet: a cause, and what to do about it.
#[derive(Debug)]
enum Fault {
    /// The server has nothing of that name.
    Absent(String),
    /// Other credentials may be taken.
    Denied(String),
    BadInput(String),
    Unfinished(String),
}

impl Fault {
    fn of(self, source: &str) -> FetchError {
        match self {
            Self::Absent(cause) | Self::BadInput(cause) => {
                FetchError::BadInput(BundleError::new(cause).in_file(source))
            }
            Self::Denied(cause) | Self::Unfinished(cause) => {
                FetchError::Unfinished(printable(&format!("{source}: {cause}")))
            }
        }
    }
}

pub(crate) struct Settings<'a> {
    pub ca_file: Option<&'a Path>,
    pub allows_plain_http: bool,
    /// Where downloads are kept.
    pub cache: Option<PathBuf>,
    pub unpinned: Unpinned,
    pub indexes: Indexes,
    /// Told the bytes of a file that have arrived, and its size if that is known.
    pub meter: &'a dyn Fn(u64, Option<u64>),
}

/// Blocks, so it must not be called on an async runtime's thread.
pub(crate) fn fetch(location: &Location, pin: Option<&str>, settings: &Settings<'_>) -> Result<Download, FetchError> {
    let (name, pin) = (location.to_string(), pin.or(location.digest()));
    let cache = Cache::new(settings, pin, &location.identity());
    let (digest, parts) = get(location, pin, &cache, settings).map_err(|fault| fault.of(&name))?;
    Ok(Download { name, digest, parts })
}

/// All tags of the repository that `location` is in. A URL has none.
pub(crate) fn tags(location: &Location, settings: &Settings<'_>) -> Result<Vec<String>, FetchError> {
    let Location::Registry(reference) = location else { return Ok(Vec::new()) };
    let name = format!("oci://{}/{}", reference.registry(), reference.repository());
    registry::tags(&Http::new(&name, settings), reference).map_err(|fault| fault.of(&name))
}

fn get(
    location: &Location,
    pin: Option<&str>,
    cache: &Cache,
    settings: &Settings<'_>,
) -> Result<(String, Vec<Part>), Fault> {
    let name = location.to_string();
    let http = Http::new(&name, settings);
    match location {
        Location::Url(url) => download(&http, url, pin, cache),
        Location::Registry(reference) => registry::pull(&http, reference, pin, cache),
    }
}

fn download(http: &Http<'_>, url: &Url, pin: Option<&str>, cache: &Cache) -> Result<(String, Vec<Part>), Fault> {
    let (digest, bytes) = pinned(pin, cache, || {
        let mut request = Request::get(url.clone(), MAX_FILE_BYTES);
        request.authorization = login::take_from(&mut request.url);
        http.send(&request)?.into_body("put a user and password in the URL, or pipe the file in")
    })?;
    Ok((digest, vec![Part { path: None, is_folder: false, bytes }]))
}

/// The digest and the bytes that `pin` names, from the cache or else from `get`.
fn pinned(
    pin: Option<&str>,
    cache: &Cache,
    get: impl FnOnce() -> Result<Vec<u8>, Fault>,
) -> Result<(String, Vec<u8>), Fault> {
    if let Some(cached) = cache.find(pin) {
        return Ok(cached);
    }
    let bytes = get()?;
    let digest = digest_of(&bytes);
    check_pin(&digest, pin).map_err(|error| Fault::BadInput(error.message))?;
    cache.keep(&digest, &bytes);
    Ok((digest, bytes))
}

//! URLs and registries in, bytes for a bundle out.

mod cache;
mod credentials;
mod http;
mod location;
mod login;
mod registry;
mod retry;
mod tls;

use std::path::{Path, PathBuf};

pub(crate) use location::Location;
use reqwest::Url;

use self::{
    cache::Cache,
    http::{Http, Request},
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
    BadInput(String),
    Unfinished(String),
}

pub(crate) struct Settings<'a> {
    pub ca_file: Option<&'a Path>,
    pub allows_plain_http: bool,
    /// Where pinned downloads are kept.
    pub cache: Option<PathBuf>,
    /// Told the bytes of a file that have arrived, and its size if that is known.
    pub meter: &'a dyn Fn(u64, Option<u64>),
}

/// Blocks, so it must not be called on an async runtime's thread.
pub(crate) fn fetch(location: &Location, pin: Option<&str>, settings: &Settings<'_>) -> Result<Download, FetchError> {
    let name = location.to_string();
    let http = Http::new(&name, settings);
    let pin = pin.or(location.digest());
    let cache = Cache::new(settings.cache.as_deref().filter(|_| pin.is_some()), location);
    let fetched = match location {
        Location::Url(url) => download(&http, url, pin, &cache),
        Location::Registry(reference) => registry::pull(&http, reference, pin, &cache),
    };
    let (digest, parts) = fetched.map_err(|fault| match fault {
        Fault::BadInput(cause) => FetchError::BadInput(BundleError::new(cause).in_file(&name)),
        Fault::Unfinished(cause) => FetchError::Unfinished(printable(&format!("{name}: {cause}"))),
    })?;
    Ok(Download { name, digest, parts })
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
    if let Some(cached) = pin.and_then(|pin| Some((pin.to_owned(), cache.read(pin)?))) {
        return Ok(cached);
    }
    let bytes = get()?;
    let digest = digest_of(&bytes);
    check_pin(&digest, pin).map_err(|error| Fault::BadInput(error.message))?;
    cache.write(&digest, &bytes);
    Ok((digest, bytes))
}

//! A classic Helm repository: its `index.yaml`, and the packages that it lists.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, PoisonError},
};

use reqwest::{Url, header::HeaderValue};
use serde::Deserialize;

use super::{
    Fault, Location, Settings,
    cache::Cache,
    helm_login::HelmLogin,
    http::{Http, Request},
    location::is_digest,
    login,
};
use crate::{model::BundleVersion, source::size::MAX_FILE_BYTES, text::first_few};

const IF_DENIED: &str = "give helm the credentials for this address, with: helm repo add NAME URL --username USER";

/// The indexes that a command has read. One can take tens of megabytes, and serve many bundles and releases.
#[derive(Clone, Default)]
pub(crate) struct Indexes(Arc<Mutex<HashMap<Url, Arc<Index>>>>);

#[derive(Deserialize)]
struct Index {
    /// Helm passes over what is null or incomplete.
    entries: HashMap<String, Option<Vec<Option<Release>>>>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Release {
    version: Option<String>,
    urls: Option<Vec<String>>,
    digest: Option<String>,
}

impl Release {
    pub fn digest(&self) -> Option<String> {
        let hex = self.digest.as_ref()?.trim_start_matches("sha256:").to_ascii_lowercase();
        Some(format!("sha256:{hex}")).filter(|digest| is_digest(digest))
    }
}

pub(super) struct Repository<'a> {
    /// With a `/` at the end of its path, and no password.
    url: Url,
    authorization: Option<HeaderValue>,
    passes_credentials: bool,
    http: Http<'a>,
    settings: &'a Settings<'a>,
}

impl<'a> Repository<'a> {
    /// Warnings call it `name`.
    pub fn new(url: &Url, name: &'a str, settings: &'a Settings<'a>) -> Self {
        let mut url = url.clone();
        let own = login::take_from(&mut url);
        let helm = HelmLogin::find(&url).unwrap_or_default();
        url.set_path(&format!("{}/", url.path().trim_end_matches('/')));
        Self {
            url,
            authorization: own.or_else(|| helm.authorization()),
            passes_credentials: helm.passes_credentials(),
            http: Http::new(name, settings).trusting(helm.ca_file()),
            settings,
        }
    }

    pub fn versions(&self, chart: &str) -> Result<Vec<String>, Fault> {
        Ok(self.releases(chart)?.into_iter().filter_map(|release| release.version).collect())
    }

    /// As Helm does, it prefers the same spelling, and else takes `v1.2.0` for `1.2.0`.
    pub fn release(&self, chart: &str, version: &str) -> Result<Release, Fault> {
        let releases = self.releases(chart)?;
        let parsed = |it: &Release| it.version.as_ref()?.parse::<BundleVersion>().ok();
        let same = releases.iter().find(|it| it.version.as_deref() == Some(version));
        let equal =
            || version.parse().ok().and_then(|own| releases.iter().find(|it| parsed(it).as_ref() == Some(&own)));
        same.or_else(equal).cloned().ok_or_else(|| {
            let mut known: Vec<BundleVersion> = releases.iter().filter_map(parsed).collect();
            known.sort();
            let known = first_few(known.iter().rev(), known.len());
            Fault::BadInput(format!("the repository has no such version; it has {known}"))
        })
    }

    pub fn package(&self, release: &Release) -> Result<Vec<u8>, Fault> {
        let unusable = |why: &str| Fault::BadInput(format!("the index gives {why}; tell the repository's owner"));
        let address = release.urls.iter().flatten().next().ok_or_else(|| unusable("no address for it"))?;
        if !address.starts_with("oci://") {
            return self.get(address);
        }
        let location = Location::parse(address).map_err(|_| unusable("an oci:// address that is not valid"))?;
        let (_, mut layers) = super::get(&location, location.digest(), &Cache::NONE, self.settings)?;
        let package = layers.pop().filter(|_| layers.is_empty());
        package.map(|layer| layer.bytes).ok_or_else(|| unusable("the address of something that is no chart"))
    }

    fn releases(&self, chart: &str) -> Result<Vec<Release>, Fault> {
        let index = self.index()?;
        let Some(releases) = index.entries.get(chart) else {
            let mut names: Vec<&String> = index.entries.keys().collect();
            names.sort_by_key(|name| (strsim::levenshtein(name, chart), *name));
            let names = if names.is_empty() { "none".into() } else { first_few(&names, names.len()) };
            return Err(Fault::BadInput(format!("the repository has no such chart; it has {names}")));
        };
        Ok(releases.iter().flatten().flatten().cloned().collect())
    }

    fn index(&self) -> Result<Arc<Index>, Fault> {
        let mut known = self.settings.indexes.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(index) = known.get(&self.url) {
            return Ok(index.clone());
        }
        let index = Arc::new(parse(&self.get("index.yaml")?)?);
        known.insert(self.url.clone(), index.clone());
        Ok(index)
    }

    /// As with Helm, a relative address keeps the repository's query, and only its own origin gets the credentials.
    fn get(&self, address: &str) -> Result<Vec<u8>, Fault> {
        let invalid = |_| Fault::BadInput("the index gives an address that is not valid; tell its owner".into());
        let mut request = Request::get(self.url.join(address).map_err(invalid)?, MAX_FILE_BYTES);
        if Url::parse(address).is_err() && self.url.query().is_some() {
            request.url.set_query(self.url.query());
        }
        self.http.check_scheme(&self.url, &request.url)?;
        let is_trusted = self.passes_credentials || request.url.origin() == self.url.origin();
        request.authorization =
            login::take_from(&mut request.url).or(self.authorization.clone().filter(|_| is_trusted));
        let advice = if is_trusted { IF_DENIED.into() } else { format!("{IF_DENIED} --pass-credentials") };
        self.http.send(&request)?.into_body(&advice)
    }
}

fn parse(bytes: &[u8]) -> Result<Index, Fault> {
    // The default budget is too small for a large repository. The download's size bounds these instead.
    let options = serde_saphyr::options! {
        budget: serde_saphyr::budget! {
            max_events: usize::MAX,
            max_nodes: usize::MAX,
            max_total_scalar_bytes: usize::MAX,
        },
        // Such as a commit's hash in appVersion, 12e4567.
        non_finite_float_policy: serde_saphyr::NonFiniteFloatPolicy::AsString,
        with_snippet: false,
    };
    serde_saphyr::from_slice_with_options(bytes, options).map_err(|error| {
        let line = error.location().map(|at| format!(" at line {}", at.line())).unwrap_or_default();
        Fault::BadInput(format!("its index.yaml is not valid{line}; give the address that `helm repo add` takes"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn index_with_more_or_larger_values_than_the_parser_takes_by_default_is_read() {
        let keywords = "a,".repeat(serde_saphyr::Budget::default().max_nodes);
        let index =
            format!("entries:\n  demo:\n  - version: 1.0\n    a: 1e999\n    b: [{keywords}]\n  - null\n  none:\n");
        let index = parse(index.as_bytes()).unwrap();
        let first = index.entries["demo"].iter().flatten().flatten().next().unwrap();
        assert_eq!(first.version.as_deref(), Some("1.0"));
    }
}

//! A chart in a Helm repository, classic or OCI: its versions, and the package of one.

use reqwest::Url;

use super::{
    Download, Fault, FetchError, Location, Part, Settings, cache::Cache, check_pin, digest_of, index::Repository,
    location::origin,
};

#[derive(Clone)]
pub(crate) struct RemoteChart {
    home: Home,
    name: String,
}

#[derive(Clone)]
enum Home {
    Index(Url),
    /// `oci://HOST/PATH`.
    Registry(String),
}

impl RemoteChart {
    /// The error does not quote `repo`, which may hold a password.
    pub fn new(repo: &str, name: &str) -> Result<Self, &'static str> {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte)) {
            return Err("expected the chart's name alone, such as widgets; the rest of its address belongs in repo:");
        }
        let home = match repo.split_once("://") {
            Some((scheme, _)) if scheme.eq_ignore_ascii_case("oci") => {
                let repo = repo.trim_end_matches('/');
                Location::parse(&format!("{repo}/{name}:0"))?;
                Home::Registry(repo.to_owned())
            }
            _ => match Location::parse(repo) {
                Ok(Location::Url(url)) => Home::Index(url),
                _ => return Err("expected the repository's https:// or oci:// address, as `helm repo list` shows it"),
            },
        };
        Ok(Self { home, name: name.to_owned() })
    }

    /// As the repository spells them. A registry's tags may be no versions at all.
    pub fn versions(&self, settings: &Settings<'_>) -> Result<Vec<String>, FetchError> {
        let name = self.address();
        let versions = match &self.home {
            Home::Index(url) => Repository::new(url, &name, settings).versions(&self.name),
            Home::Registry(_) => return super::tags(&self.tagged("0").map_err(|it| it.of(&name))?, settings),
        };
        versions.map_err(|fault| fault.of(&name))
    }

    pub fn is_in_registry(&self) -> bool {
        matches!(self.home, Home::Registry(_))
    }

    /// The digest is the package's in a classic repository, and the manifest's in a registry.
    pub fn fetch(&self, version: &str, pin: Option<&str>, settings: &Settings<'_>) -> Result<Download, FetchError> {
        let name = format!("{}:{version}", self.address());
        let cache = Cache::new(settings, pin, &name);
        let fetched = match &self.home {
            Home::Index(url) => self.download(&Repository::new(url, &name, settings), version, pin, &cache),
            Home::Registry(_) => self.pull(version, pin, &cache, settings),
        };
        let (digest, parts) = fetched.map_err(|fault| fault.of(&name))?;
        Ok(Download { name, digest, parts })
    }

    /// A pin takes the place of the index's digest, which a repository that has replaced a package may have left stale.
    fn download(
        &self,
        repository: &Repository<'_>,
        version: &str,
        pin: Option<&str>,
        cache: &Cache,
    ) -> Result<(String, Vec<Part>), Fault> {
        let found = |(digest, bytes)| Ok((digest, vec![Part { path: None, is_folder: false, bytes }]));
        if let Some(cached) = cache.find(pin) {
            return found(cached);
        }
        let release = repository.release(&self.name, version)?;
        let listed = release.digest();
        if let Some(cached) = cache.find(pin.or(listed.as_deref())) {
            return found(cached);
        }
        let bytes = repository.package(&release)?;
        let digest = digest_of(&bytes);
        check_pin(&digest, pin).map_err(|error| Fault::BadInput(error.message))?;
        if let Some(listed) = listed.filter(|listed| pin.is_none() && *listed != digest) {
            return Err(Fault::BadInput(format!(
                "its digest is {digest}, and the repository's index says {listed}; if you trust the package, pin its \
                 digest"
            )));
        }
        cache.keep(&digest, &bytes);
        found((digest, bytes))
    }

    /// Projects tag with a `v` or without, and an index takes either, so a registry does too.
    fn pull(
        &self,
        version: &str,
        pin: Option<&str>,
        cache: &Cache,
        settings: &Settings<'_>,
    ) -> Result<(String, Vec<Part>), Fault> {
        let pull = |tag: &str| super::get(&self.tagged(tag)?, pin, cache, settings);
        match pull(version) {
            Err(Fault::Absent(_)) => pull(&version.strip_prefix('v').map_or(format!("v{version}"), str::to_owned)),
            other => other,
        }
    }

    fn tagged(&self, tag: &str) -> Result<Location, Fault> {
        Location::parse(&format!("{}:{tag}", self.address())).map_err(|cause| Fault::BadInput(cause.into()))
    }

    /// Without a password or a query.
    fn address(&self) -> String {
        match &self.home {
            Home::Index(url) => format!("{}{}/{}", origin(url), url.path().trim_end_matches('/'), self.name),
            Home::Registry(repo) => format!("{repo}/{}", self.name),
        }
    }
}

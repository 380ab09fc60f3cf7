//! Finds what `helm repo add` has stored for a repository.

use std::{fs, io::ErrorKind, path::PathBuf};

use reqwest::{Url, header::HeaderValue};
use serde::Deserialize;

use super::{credentials::helm_file, login};
use crate::text::printable;

#[derive(Deserialize)]
struct Repositories {
    repositories: Option<Vec<HelmLogin>>,
}

/// Helm writes every key, and leaves it empty if it is not set.
#[derive(Default, Deserialize)]
pub(super) struct HelmLogin {
    url: Option<String>,
    username: Option<String>,
    password: Option<String>,
    #[serde(rename = "caFile")]
    ca_file: Option<String>,
    pass_credentials_all: Option<bool>,
}

impl HelmLogin {
    /// Of several names for one address, one that has credentials.
    pub fn find(repository: &Url) -> Option<Self> {
        let path = helm_file("HELM_REPOSITORY_CONFIG", "repositories.yaml")?;
        let read = match fs::read(&path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return None,
            Err(error) => Err(format!("cannot be read: {error}")),
            // The parser's error is withheld, because it may quote a password.
            Ok(bytes) => serde_saphyr::from_slice::<Option<Repositories>>(&bytes).map_err(|_| "is not valid".into()),
        };
        let warn =
            |why: &String| tracing::warn!("{} {why}; no login is taken from it", printable(&path.to_string_lossy()));
        let all = read.inspect_err(warn).ok()??.repositories?;
        let is_same = |url: Url| url.as_str().trim_end_matches('/') == repository.as_str().trim_end_matches('/');
        let own = all.into_iter().filter(|it| it.url.as_ref().and_then(|url| url.parse().ok()).is_some_and(is_same));
        own.min_by_key(|it| it.authorization().is_none())
    }

    pub fn authorization(&self) -> Option<HeaderValue> {
        login::basic(set(&self.username)?.as_bytes(), set(&self.password)?.as_bytes())
    }

    /// Whether they also go to other hosts that the index names.
    pub fn passes_credentials(&self) -> bool {
        self.pass_credentials_all == Some(true)
    }

    pub fn ca_file(&self) -> Option<PathBuf> {
        set(&self.ca_file).map(PathBuf::from)
    }
}

fn set(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|text| !text.is_empty())
}

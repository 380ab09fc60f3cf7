//! Names one release of a bundle, also of a bundle that has no version.

use std::{fmt, str::FromStr};

use sha2::{Digest, Sha256};

use super::{Bundle, BundleVersion};
use crate::model::hex;

const DIGEST_PREFIX: &str = "sha256:";
const DIGITS: usize = 12;

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Release {
    Version(BundleVersion),
    /// The first digits of a hash of all its CRDs.
    Content(String),
}

impl Release {
    pub fn of(bundle: &Bundle) -> Self {
        if let Some(version) = &bundle.id().version {
            return Self::Version(version.clone());
        }
        let digests: String = bundle.manifests().iter().map(|manifest| manifest.digest.as_str()).collect();
        Self::Content(hex(&Sha256::digest(digests)).chars().take(DIGITS).collect())
    }
}

impl FromStr for Release {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.strip_prefix(DIGEST_PREFIX) {
            Some(digits) if digits.len() == DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                Ok(Self::Content(digits.to_ascii_lowercase()))
            }
            _ => text.parse().map(Self::Version).map_err(drop),
        }
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Version(version) => version.fmt(f),
            Self::Content(digits) => write!(f, "{DIGEST_PREFIX}{digits}"),
        }
    }
}

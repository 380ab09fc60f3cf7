//! The digest of a source's bytes, and the check against the one that the user expects.

use sha2::{Digest, Sha256};

use crate::model::{BundleError, hex};

pub(crate) fn digest_of(bytes: &[u8]) -> String {
    format!("sha256:{}", hex(&Sha256::digest(bytes)))
}

pub(crate) fn check_pin(digest: &str, pin: Option<&str>) -> Result<(), BundleError> {
    match pin {
        Some(pin) if pin != digest => Err(BundleError::new(format!(
            "its digest is {digest}, and {pin} was expected; if this is the release that you want, pin that digest"
        ))),
        _ => Ok(()),
    }
}

//! Why a source could not be fetched. No message holds a credential, a query or a server's own words.

use crate::{model::BundleError, text::printable};

#[derive(Debug)]
pub(crate) enum FetchError {
    /// Trying again would not help.
    BadInput(BundleError),
    Unfinished(String),
}

/// A cause, and what to do about it.
#[derive(Debug)]
pub(super) enum Fault {
    BadInput(String),
    Unfinished(String),
}

impl Fault {
    pub fn at(self, source: &str) -> FetchError {
        match self {
            Self::BadInput(cause) => FetchError::BadInput(BundleError::new(cause).in_file(source)),
            Self::Unfinished(cause) => FetchError::Unfinished(printable(&format!("{source}: {cause}"))),
        }
    }
}

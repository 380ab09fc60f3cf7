//! What the connection to the cluster and downloads have in common.

use std::{error::Error, io, sync::Arc};

use rustls::crypto::CryptoProvider;

#[allow(deprecated, reason = "it lacks only post-quantum key exchange, and is what kube is built with")]
pub(crate) fn provider() -> Arc<CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// The fault of TLS that lies under `error`, if one does.
pub(crate) fn fault_in<'a>(error: &'a (dyn Error + 'static)) -> Option<&'a rustls::Error> {
    // An I/O error's `source` skips the error that it wraps.
    let inner = |&error: &&'a (dyn Error + 'static)| match error.downcast_ref::<io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => error.source(),
    };
    std::iter::successors(Some(error), inner).find_map(|error| error.downcast_ref())
}

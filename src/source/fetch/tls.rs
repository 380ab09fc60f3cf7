//! The certificate authorities that downloads trust.

use std::{env, error::Error, path::Path};

use rustls::{
    ClientConfig, RootCertStore,
    pki_types::{CertificateDer, pem::PemObject},
};

use super::Fault;
use crate::tls::provider;

pub(super) fn config(ca_file: Option<&Path>, helm_ca_file: Option<&Path>) -> Result<ClientConfig, Fault> {
    let is_chosen = ["SSL_CERT_FILE", "SSL_CERT_DIR"].iter().any(|name| env::var_os(name).is_some());
    let mut roots = system_or_public(rustls_native_certs::load_native_certs().certs, is_chosen);
    for (origin, path) in [("--ca-file", ca_file), ("Helm's caFile", helm_ca_file)] {
        let Some(path) = path else { continue };
        add_file(&mut roots, path).map_err(|cause| {
            Fault::BadInput(format!("{origin} {}: {cause}; give a file of PEM certificates", path.display()))
        })?;
    }
    let builder = ClientConfig::builder_with_provider(provider());
    let builder =
        builder.with_safe_default_protocol_versions().map_err(|error| Fault::Unfinished(error.to_string()))?;
    Ok(builder.with_root_certificates(roots).with_no_client_auth())
}

/// Falls back to public roots, because our image has none. It never does if `SSL_CERT_FILE` or `SSL_CERT_DIR` is set.
fn system_or_public(system: Vec<CertificateDer<'static>>, is_chosen: bool) -> RootCertStore {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(system);
    if roots.is_empty() && !is_chosen {
        roots.extend(webpki_roots::TLS_SERVER_ROOTS.iter().cloned());
        tracing::debug!("the system has no root certificates; trusting {} public ones", roots.len());
    }
    roots
}

fn add_file(roots: &mut RootCertStore, path: &Path) -> Result<(), Box<dyn Error>> {
    let certificates = CertificateDer::pem_file_iter(path)?.collect::<Result<Vec<_>, _>>()?;
    if certificates.is_empty() {
        return Err("it holds no certificate".into());
    }
    Ok(certificates.into_iter().try_for_each(|certificate| roots.add(certificate))?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn public_roots_stand_in_only_where_the_system_has_none_and_none_were_chosen() {
        let own = rcgen::generate_simple_self_signed(["example.com".to_owned()]).unwrap().cert.der().clone();
        assert!(system_or_public(Vec::new(), false).len() > 50);
        assert_eq!(system_or_public(Vec::new(), true).len(), 0);
        assert_eq!(system_or_public(vec![own], false).len(), 1);
    }
}

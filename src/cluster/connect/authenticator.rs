//! Gets the credentials for requests, and says how long they last.

use std::{fs, path::PathBuf, time::Duration};

use base64::{Engine, engine::general_purpose::STANDARD};
use http::HeaderValue;
use k8s_openapi::jiff::Timestamp;
use secrecy::{ExposeSecret, SecretString};

use super::{plugin::Plugin, tls::Identity};
use crate::text::printable;

/// Kubelet replaces a pod's token minutes before it expires.
const FILE_LIFE: Duration = Duration::from_secs(60);

#[derive(Clone)]
pub(super) enum Source {
    None,
    Token(SecretString),
    /// The user, a colon and the password.
    Password(SecretString),
    File {
        path: PathBuf,
        fallback: Option<SecretString>,
    },
    Plugin(Box<Plugin>),
}

#[derive(Clone, Default)]
pub(super) struct Grant {
    pub authorization: Option<HeaderValue>,
    pub identity: Option<Identity>,
    pub expires: Option<Timestamp>,
}

impl Source {
    pub fn can_renew(&self) -> bool {
        matches!(self, Self::File { .. } | Self::Plugin(_))
    }

    pub async fn obtain(&self, previous: Option<&Grant>) -> Result<Grant, String> {
        let lasting = |authorization| Grant { authorization: Some(authorization), ..Grant::default() };
        match self {
            Self::None => Ok(Grant::default()),
            Self::Token(token) => bearer(token.expose_secret(), "the kubeconfig's token").map(lasting),
            Self::Password(pair) => Ok(Grant { authorization: basic(pair.expose_secret()), ..Grant::default() }),
            Self::File { path, fallback } => {
                let name = printable(&format!("the token file {}", path.display()));
                let token = fs::read_to_string(path).map_err(|error| format!("{name}: {error}; check the path"));
                // The earlier token stays in use if the file is gone, because some setups delete it after the start.
                let earlier = previous.and_then(|grant| grant.authorization.clone());
                let earlier = earlier.or_else(|| bearer(fallback.as_ref()?.expose_secret(), "").ok());
                let header = token.and_then(|token| bearer(&token, &name)).or_else(|cause| earlier.ok_or(cause))?;
                Ok(Grant { expires: Timestamp::now().checked_add(FILE_LIFE).ok(), ..lasting(header) })
            }
            Self::Plugin(plugin) => {
                let status = plugin.run().await?;
                let [token, certificate, key] = [status.token, status.client_certificate_data, status.client_key_data]
                    .map(|field| field.filter(|text| !text.is_empty()));
                if certificate.is_some() != key.is_some() || token.is_none() && key.is_none() {
                    return Err("the credential plugin gave no token, and no certificate with its key; log in".into());
                }
                Ok(Grant {
                    authorization: token.map(|token| bearer(&token, "the credential plugin's token")).transpose()?,
                    identity: certificate
                        .zip(key)
                        .map(|(it, key)| Identity { certificate: it.into(), key: key.into() }),
                    expires: status.expiration_timestamp,
                })
            }
        }
    }
}

fn bearer(token: &str, name: &str) -> Result<HeaderValue, String> {
    let header = Some(token.trim()).filter(|token| !token.is_empty()).and_then(|it| sensitive(&format!("Bearer {it}")));
    header.ok_or_else(|| format!("{name} is empty, or has a line break or control character in it; replace it"))
}

pub(super) fn basic(user_and_password: &str) -> Option<HeaderValue> {
    sensitive(&format!("Basic {}", STANDARD.encode(user_and_password)))
}

fn sensitive(text: &str) -> Option<HeaderValue> {
    let mut value = HeaderValue::from_str(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

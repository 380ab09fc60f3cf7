//! Finds the cluster and the credentials as kubectl does. docs/commands.md lists where it differs.
//!
//! kube parses the kubeconfig. What the fields mean is decided here, by client-go's rules. kube's own client
//! prefers `token` to `tokenFile`, takes an empty field for a value, runs a plugin three times, and renews nothing
//! after a 401.

mod authenticator;
mod kubeconfig;
mod kuberc;
mod plugin;
mod pool;
mod proxy;
mod session;
mod settings;
mod tls;
mod transport;

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    path::PathBuf,
    time::Duration,
};

use self::settings::Settings;
use super::Cluster;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConnectError {
    #[error("no kubeconfig found, and no service account; pass --kubeconfig FILE or set KUBECONFIG")]
    NotConfigured,
    #[error("cannot use the kubeconfig {files}: {cause}")]
    Kubeconfig { files: String, cause: String },
    #[error("cannot use the credentials for {server}: {cause}")]
    Credentials { server: String, cause: String },
}

/// What the command line says about the connection.
#[derive(Clone, Debug, Default)]
pub(crate) struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub request_timeout: Option<Duration>,
}

/// A kubeconfig as it was read. No plugin has run yet.
pub(crate) struct Credentials {
    settings: Settings,
    request_timeout: Option<Duration>,
    /// Changes when the kubeconfig or a certificate does. A connection renews its token by itself.
    pub fingerprint: u64,
}

impl Target {
    pub fn load(&self) -> Result<Credentials, ConnectError> {
        let (settings, contents) = kubeconfig::load(self)?;
        let mut hasher = DefaultHasher::new();
        (contents, &settings.trust, &settings.identity).hash(&mut hasher);
        Ok(Credentials { settings, request_timeout: self.request_timeout, fingerprint: hasher.finish() })
    }

    /// The flags with which kubectl, or this program, reaches the same cluster as the same user.
    pub fn flags(&self) -> Vec<String> {
        let mut flags: Vec<String> =
            self.kubeconfig.iter().map(|it| format!("--kubeconfig={}", it.display())).collect();
        flags.extend(self.context.iter().map(|name| format!("--context={name}")));
        flags.extend(self.as_user.iter().map(|name| format!("--as={name}")));
        flags.extend(self.as_groups.iter().map(|name| format!("--as-group={name}")));
        flags
    }
}

impl Credentials {
    /// Runs the credential plugin, if there is one. It sends no request.
    pub async fn connect(&self) -> Result<Cluster, ConnectError> {
        let server = self.settings.describe();
        self.settings.warnings.iter().for_each(|warning| tracing::warn!("{warning}"));
        match transport::client(self.settings.clone()).await {
            Ok(client) => {
                Ok(Cluster { server: server.into(), request_timeout: self.request_timeout, ..Cluster::new(client) })
            }
            Err(cause) => Err(ConnectError::Credentials { server, cause }),
        }
    }

    /// When the kubeconfig's client certificate expires, in Unix seconds.
    pub fn certificate_expiry(&self) -> Option<i64> {
        self.settings.identity.as_ref()?.expiry()
    }
}

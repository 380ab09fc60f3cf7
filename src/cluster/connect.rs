//! Finds the cluster and the credentials as kubectl does: `--kubeconfig`, `KUBECONFIG`, `~/.kube/config`, then the pod's.

use std::{
    env, fs,
    hash::{DefaultHasher, Hash, Hasher},
    net::IpAddr,
    path::PathBuf,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use kube::{
    Config,
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};

use tokio::{task::spawn_blocking, time::timeout};

use super::{Cluster, DEFAULT_TIMEOUT as PLUGIN_LIMIT, error::credential_failure};
use crate::text::list;

#[derive(Debug, thiserror::Error)]
pub(crate) enum ConnectError {
    #[error("no kubeconfig found, and no service account; pass --kubeconfig FILE or set KUBECONFIG")]
    NotConfigured,
    #[error("cannot use the kubeconfig {files}: {cause}; check it with: kubectl config view")]
    Kubeconfig { files: String, cause: String },
    #[error("cannot use the credentials for {server}: {cause}")]
    Credentials { server: String, cause: String },
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Target {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
}

/// A kubeconfig as it was read.
pub(crate) struct Credentials {
    config: Config,
    /// Changes when any file that went into them does. kube rereads tokens by itself, but not certificates.
    pub fingerprint: u64,
}

impl Target {
    pub async fn load(&self) -> Result<Credentials, ConnectError> {
        let files = self.files();
        let config = if files.is_empty() {
            Config::incluster().ok().filter(|_| self.context.is_none()).ok_or(ConnectError::NotConfigured)?
        } else {
            self.read(&files).await.map_err(|error| ConnectError::Kubeconfig {
                files: list(files.iter().map(|file| file.display())),
                cause: without_secrets(&error),
            })?
        };
        let mut hasher = DefaultHasher::new();
        let keys = [&config.auth_info.client_certificate, &config.auth_info.client_key].into_iter().flatten();
        files.into_iter().chain(keys.map(PathBuf::from)).for_each(|file| fs::read(file).ok().hash(&mut hasher));
        config.root_cert.hash(&mut hasher);
        Ok(Credentials { config, fingerprint: hasher.finish() })
    }

    fn files(&self) -> Vec<PathBuf> {
        if let Some(file) = &self.kubeconfig {
            return vec![file.clone()];
        }
        let listed = env::var_os("KUBECONFIG").unwrap_or_default();
        let listed: Vec<PathBuf> = env::split_paths(&listed).filter(|file| !file.as_os_str().is_empty()).collect();
        if listed.is_empty() {
            return env::home_dir()
                .map(|home| home.join(".kube/config"))
                .filter(|it| it.exists())
                .into_iter()
                .collect();
        }
        // Missing files are passed over, unless all are: that must never fall through to another cluster.
        let present: Vec<PathBuf> = listed.iter().filter(|file| file.exists()).cloned().collect();
        if present.is_empty() { listed } else { present }
    }

    async fn read(&self, files: &[PathBuf]) -> Result<Config, KubeconfigError> {
        let merged =
            files.iter().try_fold(Kubeconfig::default(), |merged, file| merged.merge(Kubeconfig::read_from(file)?))?;
        Config::from_custom_kubeconfig(
            merged,
            &KubeConfigOptions { context: self.context.clone(), ..Default::default() },
        )
        .await
    }
}

impl Credentials {
    pub async fn connect(&self) -> Result<Cluster, ConnectError> {
        let mut config = self.config.clone();
        let host = config.cluster_url.host().unwrap_or_default().to_owned();
        let port = config.cluster_url.port().map(|port| format!(":{port}")).unwrap_or_default();
        let server = format!("the API server at {host}{port}");
        // On one machine, compressing costs more than it saves.
        config.disable_compression |= host == "localhost" || host.parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        // This runs the kubeconfig's credential plugin, if it has one, which can take for ever.
        let Ok(Ok(client)) = timeout(PLUGIN_LIMIT, spawn_blocking(|| super::transport::client(config))).await else {
            return Err(ConnectError::Credentials { server, cause: "the credential plugin did not finish".into() });
        };
        match client {
            Ok(client) => Ok(Cluster { server: server.into(), ..Cluster::new(client) }),
            Err(error) => {
                let cause = credential_failure(&error).unwrap_or_else(|| match error {
                    // Its address may hold a password.
                    kube::Error::ProxyProtocolUnsupported { .. } => "the proxy must be http, https or socks5".into(),
                    other => format!("{other}; check the kubeconfig's certificates"),
                });
                Err(ConnectError::Credentials { server, cause })
            }
        }
    }

    /// When the client certificate expires, in Unix seconds.
    pub fn certificate_expiry(&self) -> Option<i64> {
        let user = &self.config.auth_info;
        let pem = match &user.client_certificate_data {
            Some(encoded) => STANDARD.decode(encoded.split_whitespace().collect::<String>()).ok()?,
            None => fs::read(user.client_certificate.as_ref()?).ok()?,
        };
        let mut blocks = x509_parser::pem::Pem::iter_from_buffer(&pem).flatten();
        let leaf = blocks.find(|block| block.label == "CERTIFICATE")?;
        Some(leaf.parse_x509().ok()?.validity().not_after.timestamp())
    }
}

/// A YAML error quotes the lines around it, and those may hold a token.
fn without_secrets(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(_) => "it is not a valid kubeconfig".into(),
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        other => other.to_string(),
    }
}

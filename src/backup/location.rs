//! Where backups are kept.

use std::{
    env, fmt,
    path::{Path, PathBuf},
};

use super::BackupError;
use crate::model::is_dns_label;

const SECRETS_SCHEME: &str = "secrets://";

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Location {
    Folder(PathBuf),
    /// With `backup`, one of the namespace's backups.
    Secrets {
        namespace: String,
        backup: Option<String>,
    },
}

impl Location {
    /// A folder, `secrets://NAMESPACE` or `secrets://NAMESPACE/BACKUP`.
    pub fn parse(path: &Path) -> Result<Self, BackupError> {
        // A mistyped address must not become a local folder, which would be deleted with the pod.
        let Some(address) = path.to_str().filter(|it| it.contains("://") || it.starts_with("secrets:")) else {
            return Ok(Self::Folder(path.to_owned()));
        };
        let names = address.strip_prefix(SECRETS_SCHEME).unwrap_or_default().trim_end_matches('/');
        match names.split('/').collect::<Vec<_>>()[..] {
            [namespace, ref backup @ ..] if backup.len() < 2 && names.split('/').all(is_dns_label) => {
                Ok(Self::Secrets { namespace: namespace.into(), backup: backup.first().map(|&it| it.into()) })
            }
            _ => Err(BackupError::new(path, format!("expected a folder, or {SECRETS_SCHEME}NAMESPACE"))),
        }
    }

    /// As `parse`, for a place in which to make a backup.
    pub fn parse_destination(path: &Path) -> Result<Self, BackupError> {
        match Self::parse(path)? {
            Self::Secrets { backup: Some(_), .. } => {
                Err(BackupError::new(path, format!("each backup gets its own name, so give {SECRETS_SCHEME}NAMESPACE")))
            }
            location => Ok(location),
        }
    }

    /// A pod's home is deleted with the pod, and a container's user often has one that does not exist, or that is `/`.
    pub fn state_folder() -> Option<Self> {
        let is_pod = env::var_os("KUBERNETES_SERVICE_HOST").is_some();
        let home = || env::home_dir().filter(|home| !is_pod && home.is_dir() && home.parent().is_some());
        let state = env::var_os("XDG_STATE_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        Some(Self::Folder(state.or_else(|| Some(home()?.join(".local/state")))?.join("crd-bootstrap")))
    }

    pub fn to_path(&self) -> PathBuf {
        match self {
            Self::Folder(path) => path.clone(),
            Self::Secrets { .. } => self.to_string().into(),
        }
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) => path.display().fmt(f),
            Self::Secrets { namespace, backup: None } => write!(f, "{SECRETS_SCHEME}{namespace}"),
            Self::Secrets { namespace, backup: Some(backup) } => write!(f, "{SECRETS_SCHEME}{namespace}/{backup}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistyped_address_is_no_folder() {
        let parse = |text: &str| Location::parse(text.as_ref()).map(|it| it.to_string()).ok();
        for text in ["backups", "/a:b/c", "secrets://saved", "secrets://saved/backup-1"] {
            assert_eq!(parse(text).as_deref(), Some(text));
        }
        for text in ["secret://saved", "secrets:/saved", "secrets://", "secrets://A", "secrets://a/b/c", "s3://bucket"]
        {
            assert_eq!(parse(text), None, "{text}");
        }
    }
}

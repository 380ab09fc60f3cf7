//! Where the printed pods save objects.

use std::path::Path;

use clap::Args;

use super::managed::is_system;
use crate::{
    backup::Location,
    manifests::backups::{Backups, DEFAULT_NAMESPACE},
};

#[derive(Args)]
#[command(next_help_heading = "Backup")]
pub(in crate::cli) struct Flags {
    /// Save objects in this namespace's Secrets [default: secrets://crd-bootstrap-backups, or with --managed or --hook
    /// the pod's own namespace]
    #[arg(long = "backup", id = "backup", value_name = "secrets://NAMESPACE", value_parser = secrets_namespace)]
    pub namespace: Option<String>,
    /// Save nothing, and go ahead all the same
    #[arg(long, conflicts_with = "backup")]
    no_backup: bool,
}

impl Flags {
    /// `own` is the pod's namespace, if the manifest cannot bring one of its own: a managed cluster may forbid that, and
    /// a hook is deleted before each upgrade.
    pub fn resolve<'a>(&'a self, own: Option<&'a str>) -> Backups<'a> {
        if self.no_backup {
            return Backups::Off;
        }
        let namespace = self.namespace.as_deref().or(own.filter(|it| !is_system(it))).unwrap_or(DEFAULT_NAMESPACE);
        if own.is_some_and(|own| own != namespace) {
            tracing::info!("backups go to the namespace {namespace}, which must exist before this is applied");
        }
        Backups::Secrets { namespace, prints_namespace: own.is_none() }
    }
}

fn secrets_namespace(text: &str) -> Result<String, String> {
    match Location::parse_destination(Path::new(text)) {
        Ok(Location::Secrets { namespace, .. }) if is_system(&namespace) => Err(format!(
            "the right to create Secrets there could mint credentials; use a namespace for backups alone, such as {DEFAULT_NAMESPACE}"
        )),
        Ok(Location::Secrets { namespace, .. }) => Ok(namespace),
        _ => Err("expected secrets://NAMESPACE, because a folder would go with the pod".into()),
    }
}

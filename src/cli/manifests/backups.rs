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
    /// Save objects in this namespace's Secrets [default: secrets://crd-bootstrap-backups, or with --managed the
    /// pod's own namespace]
    #[arg(long = "backup", id = "backup", value_name = "secrets://NAMESPACE", value_parser = secrets_namespace)]
    pub namespace: Option<String>,
    /// Save nothing, and go ahead all the same
    #[arg(long, conflicts_with = "backup")]
    no_backup: bool,
}

impl Flags {
    /// `managed` is the pod's namespace on a managed cluster, which may forbid making another.
    pub fn resolve<'a>(&'a self, managed: Option<&'a str>) -> Backups<'a> {
        let namespace = self.namespace.as_deref().or(managed).unwrap_or(DEFAULT_NAMESPACE);
        if self.no_backup { Backups::Off } else { Backups::Secrets { namespace, prints_namespace: managed.is_none() } }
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

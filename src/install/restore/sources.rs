//! Which parts of the backups a restore reads, and where each goes.

use std::collections::{BTreeMap, BTreeSet};

use super::RestoreOptions;
use crate::{
    backup::{Backup, BackupError, Part},
    bundle::{ApiVersion, Definition, Selection},
    cluster::Cluster,
    install::Error,
    plan::{Live, Wording, restore::Destination},
};

pub(super) struct Source<'a> {
    pub backup: &'a Backup,
    pub part: &'a Part,
    /// Whether objects that are gone come back from it.
    pub recreates: bool,
    /// The saved CRD, if it must be created first.
    pub missing_crd: Option<Definition>,
    pub destination: Result<Destination, Obstacle>,
}

pub(super) enum Obstacle {
    NoCrd,
    Terminating,
    Unserved(ApiVersion),
}

impl Source<'_> {
    pub fn crd(&self) -> &str {
        &self.part.crd
    }
}

impl Obstacle {
    pub fn describe(&self, wording: Wording) -> String {
        match self {
            Self::NoCrd => format!(
                "the CRD is not in the cluster. {} brings it back, with its objects.",
                wording.restore_option("recreate")
            ),
            Self::Terminating => "the CRD is being deleted. Run this again once it has gone.".into(),
            Self::Unserved(version) => format!(
                "the objects were saved as {version}, which is not served, and only a webhook could convert them. \
                 Apply a release that serves {version} first."
            ),
        }
    }
}

/// Newest first, so that of two saved values the later goes back.
pub(super) async fn find<'a>(
    cluster: &Cluster,
    backups: &'a [Backup],
    selection: &Selection,
    options: &RestoreOptions,
) -> Result<Vec<Source<'a>>, Error> {
    let id = cluster.id().await;
    let backups = of_cluster(backups, id.as_deref());
    let all: Vec<(&Backup, &Part)> =
        backups.iter().flat_map(|it| it.index.parts.iter().rev().map(move |part| (*it, part))).collect();
    let names: Vec<&str> = all.iter().map(|(_, part)| part.crd.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
    if let Some(backup) = backups.first() {
        selection.check(&names).map_err(|error| BackupError::new(&backup.folder, error))?;
    }
    let mut lives = BTreeMap::new();
    for name in names.into_iter().filter(|name| selection.chooses(name)) {
        lives.insert(name, cluster.crd(name).await?);
    }
    let mut sources = Vec::new();
    for &(backup, part) in &all {
        let Some(live) = lives.get(part.crd.as_str()) else { continue };
        let of_crd = || all.iter().filter(|(_, it)| it.crd == part.crd);
        // A backup from before the newest whole one may have objects that were deleted on purpose.
        let whole = of_crd().find(|(_, it)| it.is_whole);
        let recreates = options.recreate && whole.is_none_or(|(whole, _)| whole.folder <= backup.folder);
        check_cluster(backup, part, id.as_deref(), live.as_ref(), options.recreate)?;
        if live.is_none() && options.recreate && !recreates {
            continue;
        }
        // The newest backup's first part has the CRD from before that run changed it.
        let newest = of_crd().next().map(|(it, _)| &it.folder);
        let latest = of_crd().rfind(|(it, _)| Some(&it.folder) == newest).filter(|_| live.is_none() && recreates);
        let (saved, missing_crd) =
            (backup.definition(part)?, latest.map(|(it, part)| it.definition(part)).transpose()?);
        let spec = match live {
            Some(live) if live.terminating => Err(Obstacle::Terminating),
            Some(live) => Ok(live.spec()),
            None => missing_crd.as_ref().map(|it| &it.spec).ok_or(Obstacle::NoCrd),
        };
        let destination = spec.and_then(|spec| {
            let (version, namespace) = (part.version(), options.namespace.as_deref());
            Destination::new(spec, &version, saved.spec.has_webhook(), &part.lost_paths, namespace)
                .ok_or(Obstacle::Unserved(version))
        });
        // A part with nothing to put back is no reason to refuse.
        if destination.is_ok() || recreates || live.is_none() || !part.lost_paths.is_empty() {
            sources.push(Source { backup, part, recreates, destination, missing_crd });
        }
    }
    Ok(sources)
}

/// One folder may serve several clusters. If none of its backups is ours, all stay, and are refused.
fn of_cluster<'a>(backups: &'a [Backup], id: Option<&str>) -> Vec<&'a Backup> {
    let is_foreign = |it: &&Backup| it.index.cluster.as_deref().zip(id).is_some_and(|(saved, ours)| saved != ours);
    let (foreign, ours): (Vec<_>, Vec<_>) = backups.iter().partition(is_foreign);
    if ours.is_empty() {
        return foreign;
    }
    for backup in foreign {
        tracing::warn!("skipping {}, which is from another cluster", backup.folder.display());
    }
    ours
}

fn check_cluster(
    backup: &Backup,
    part: &Part,
    id: Option<&str>,
    live: Option<&Live>,
    recreates: bool,
) -> Result<(), BackupError> {
    let message = match backup.index.cluster.as_deref().zip(id) {
        Some((saved, ours)) if saved != ours => {
            format!("it is from another cluster, whose kube-system has the uid {saved}")
        }
        None if !recreates && live.is_some_and(|live| live.uid != part.crd_uid) => {
            format!("it is from another cluster, or {} has been deleted since", part.crd)
        }
        _ => return Ok(()),
    };
    Err(BackupError::new(&backup.folder, format!("{message}. Check the kubeconfig and its context")))
}

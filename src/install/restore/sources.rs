//! Which parts of the backups a restore reads, and where each goes.

use std::collections::{BTreeMap, BTreeSet};

use super::RestoreOptions;
use crate::{
    backup::{Backup, BackupError, Part},
    cluster::Cluster,
    install::Error,
    model::{Definition, Live, Rule, Selection},
    render::Voice,
    rules::{Finding, NotRestored},
    run::restore::{Destination, receipt},
    schema::moves::Undo,
};

pub(super) struct Source<'a> {
    pub backup: &'a Backup,
    pub part: &'a Part,
    /// Whether objects that are gone come back from it.
    pub recreates: bool,
    /// Whether they were being deleted only because their CRD was.
    pub was_terminating: bool,
    /// Whether it is from another cluster, where the same objects had other uids.
    pub matches_by_name: bool,
    /// The saved CRD, if it must be created first.
    pub missing_crd: Option<Definition>,
    pub destination: Result<Destination, NotRestored>,
}

impl Source<'_> {
    pub fn crd(&self) -> &str {
        &self.part.crd
    }

    /// Why none of it can be restored. That is no reason to refuse if it names no loss, and another part of `all` has
    /// the objects to recreate.
    pub fn finding(&self, all: &[Self]) -> Option<Finding> {
        let obstacle = self.destination.as_ref().err()?;
        let is_sibling = |it: &&Self| it.crd() == self.crd() && it.backup.location() == self.backup.location();
        let has_stand_in = all.iter().filter(is_sibling).any(|it| it.destination.is_ok() && it.part.is_whole);
        match obstacle {
            NotRestored::Unserved(_) if self.part.lost_paths.is_empty() && has_stand_in => None,
            NotRestored::Unserved(_) if self.part.lost_paths.is_empty() && !self.recreates => {
                Some(Finding::new(Rule::NotRestored, obstacle.clone()))
            }
            _ => Some(obstacle.finding()),
        }
    }
}

/// Newest first, so that of two saved values the later goes back.
pub(super) async fn find<'a>(
    cluster: &Cluster,
    backups: &'a [Backup],
    selection: &Selection,
    options: &RestoreOptions,
    voice: &Voice,
) -> Result<(Vec<Source<'a>>, BTreeMap<&'a str, Option<Live>>), Error> {
    let id = cluster.id().await;
    let backups = of_cluster(backups, id.as_deref(), options.other_cluster)?;
    let all: Vec<(&Backup, &Part)> =
        backups.iter().flat_map(|it| it.index.parts.iter().rev().map(move |part| (*it, part))).collect();
    let names: Vec<&str> = all.iter().map(|(_, part)| part.crd.as_str()).collect::<BTreeSet<_>>().into_iter().collect();
    if let Some(backup) = backups.first() {
        selection.check(&names).map_err(|error| BackupError::new(backup.location(), error))?;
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
        let recreates = options.recreate && whole.is_none_or(|(whole, _)| whole.location() <= backup.location());
        if !options.other_cluster {
            check_cluster(backup, part, id.as_deref(), live.as_ref(), options.recreate, voice)?;
        }
        if live.is_none() && options.recreate && !recreates {
            continue;
        }
        // The newest backup's first part has the CRD from before that run changed it.
        let newest = of_crd().next().map(|(it, _)| it.location());
        let latest = of_crd().rfind(|(it, _)| Some(it.location()) == newest).filter(|_| live.is_none() && recreates);
        let (saved, missing_crd) =
            (backup.definition(part)?, latest.map(|(it, part)| it.definition(part)).transpose()?);
        let spec = match live {
            Some(live) if live.terminating => Err(NotRestored::Terminating),
            Some(live) => Ok(live.spec()),
            None => missing_crd.as_ref().map(|it| &it.spec).ok_or(NotRestored::NoCrd),
        };
        let destination = spec.and_then(|spec| {
            let (version, receipts) = (part.version(), live.as_ref().map(receipt::all).unwrap_or_default());
            let mut to = Destination::new(spec, &saved.spec, &version, &part.lost_paths)
                .ok_or(NotRestored::Unserved(version))?;
            to.lost.retain(|path| !receipts.contains(&&*receipt::of(&part.objects_sha256, path)));
            (to.namespace, to.replaces_defaults) = (options.namespace.clone(), options.replace_defaults);
            // After a restore, what a move would write was written on purpose.
            to.moves = Undo::new(if to.lost.is_empty() { &[] } else { &part.moves });
            Ok(to)
        });
        let is_deleted = live.as_ref().is_none_or(|live| live.uid != part.crd_uid);
        let (was_terminating, matches_by_name) = (part.was_terminating.unwrap_or(is_deleted), options.other_cluster);
        sources.push(Source { backup, part, recreates, was_terminating, matches_by_name, destination, missing_crd });
    }
    Ok((sources, lives))
}

/// One folder may serve several clusters. If none of its backups is ours, all stay, and are refused.
fn of_cluster<'a>(backups: &'a [Backup], id: Option<&str>, takes_other: bool) -> Result<Vec<&'a Backup>, BackupError> {
    let is_foreign = |it: &&Backup| it.index.cluster.as_deref().zip(id).is_some_and(|(saved, ours)| saved != ours);
    let (foreign, ours): (Vec<_>, Vec<_>) = backups.iter().partition(is_foreign);
    if let Some(third) = foreign.iter().find(|it| takes_other && it.index.cluster != foreign[0].index.cluster) {
        let message = format!("it is from another cluster than {}. Name one of them", foreign[0].location().display());
        return Err(BackupError::new(third.location(), message));
    }
    if ours.is_empty() || takes_other {
        return Ok(backups.iter().collect());
    }
    for backup in foreign {
        tracing::warn!("skipping {}, which is from another cluster", backup.location().display());
    }
    Ok(ours)
}

fn check_cluster(
    backup: &Backup,
    part: &Part,
    id: Option<&str>,
    live: Option<&Live>,
    recreates: bool,
    voice: &Voice,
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
    let other = voice.restore_option("other-cluster");
    let advice = format!("Check the kubeconfig and its context, or restore it here with {other}");
    Err(BackupError::new(backup.location(), format!("{message}. {advice}")))
}

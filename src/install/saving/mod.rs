//! The one backup of a call, or of a controller for as long as it runs.

mod command;
mod saver;
mod whole;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

pub(crate) use command::Wanted;
pub(super) use saver::{Coverage, Saver};

use super::{Operation, error::Failure};
use crate::{
    backup::{BackupError, Location, Writer},
    change::migration::Harm,
    cluster::{ClusterError, ClusterErrorKind},
    model::{ApiVersion, BundleId},
    rules::NoBackup,
    schema::{LostPath, moves::Carrier},
};

/// Begun when the first object is saved.
#[derive(Default)]
pub(crate) struct LazyBackup {
    /// Whose backup it is, if not the bundle's.
    id: Option<BundleId>,
    writer: tokio::sync::Mutex<Option<Writer>>,
    record: Mutex<Record>,
}

#[derive(Default)]
struct Record {
    /// Set once the backup is complete for the first time.
    location: Option<Location>,
    /// The resourceVersion up to which each list is saved, so that another attempt adds only what has changed.
    saved_until: HashMap<saver::List, String>,
    /// By CRD and version: the paths that rewrites or their dry runs have dropped.
    dropped: BTreeMap<(String, ApiVersion), BTreeSet<String>>,
    moves: BTreeMap<String, Arc<Carrier>>,
}

impl LazyBackup {
    /// `None` until it is complete.
    pub(super) fn location(&self) -> Option<String> {
        self.record().location.as_ref().map(ToString::to_string)
    }

    /// Returns the paths that are new. They are in the backup from its next commit.
    pub(super) fn note_dropped(&self, crd: &str, version: &ApiVersion, harms: &[Harm]) -> Vec<String> {
        let paths = harms.iter().filter_map(|harm| if let Harm::Lost { path, .. } = harm { Some(path) } else { None });
        let is_new = |path: &&String| {
            self.record().dropped.entry((crd.to_owned(), version.clone())).or_default().insert((*path).clone())
        };
        paths.filter(is_new).cloned().collect()
    }

    /// They are in the backup from its next commit.
    pub(super) fn note_moves(&self, crd: &str, carrier: &Arc<Carrier>) {
        self.record().moves.insert(crd.to_owned(), carrier.clone());
    }

    pub(super) fn dropped(&self, crd: &str, version: &ApiVersion) -> Vec<LostPath> {
        let record = self.record();
        let paths = record.dropped.get(&(crd.to_owned(), version.clone())).into_iter().flatten();
        paths.filter_map(|path| LostPath::parse(path)).collect()
    }

    fn record(&self) -> MutexGuard<'_, Record> {
        self.record.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Operation<'_> {
    /// Fails if there is nowhere to save.
    pub async fn open_backup(&self) -> Result<tokio::sync::MappedMutexGuard<'_, Writer>, Failure> {
        let mut guard = self.backup.writer.lock().await;
        let writer = match guard.take() {
            Some(writer) => writer,
            None => self.begin_backup().await?,
        };
        Ok(tokio::sync::MutexGuard::map(guard, |slot| slot.insert(writer)))
    }

    /// Makes all that has been saved last. Returns whether any of it was new.
    pub async fn commit_backup(&self) -> Result<bool, Failure> {
        let mut guard = self.backup.writer.lock().await;
        let Some(writer) = guard.as_mut() else { return Ok(false) };
        let dropped: Vec<_> = self.backup.record().dropped.keys().cloned().collect();
        for (crd, version) in dropped {
            writer.add_lost_paths(&crd, &version, &self.backup.dropped(&crd, &version));
        }
        self.backup.record().moves.iter().for_each(|(crd, carrier)| writer.add_moves(crd, carrier));
        let is_new = writer.commit()? || writer.unsent().is_some();
        // What it saves may be about a write that has landed.
        let cluster = self.cluster.regardless(super::rollback::ROLLBACK_LIMIT);
        while let Some(secret) = writer.unsent() {
            cluster.create_secret(secret).await.map_err(|error| self.secrets_failure(writer, error))?;
            writer.mark_sent();
        }
        if is_new {
            self.backup.record().location = Some(writer.location().clone());
        }
        Ok(is_new)
    }

    /// As `commit_backup`, for a backup that is complete, and may lack the paths that have been dropped since.
    pub async fn commit_dropped(&self) -> Result<bool, Failure> {
        if self.backup.location().is_some() { self.commit_backup().await } else { Ok(false) }
    }

    /// A controller adds to its backup from round to round, and meanwhile someone may have cleared that.
    pub async fn forget_cleared_backup(&self) {
        let mut guard = self.backup.writer.lock().await;
        let Some(writer) = guard.as_ref().filter(|_| self.backup.location().is_some()) else { return };
        let exists = match writer.sample() {
            Some(secret) => self.cluster.has_secret(&secret).await.unwrap_or(false),
            None => writer.location().to_path().exists(),
        };
        if !exists {
            (*guard, *self.backup.record()) = (None, Record::default());
        }
    }

    /// A change that cannot be saved first is refused. A folder that the user chose is theirs to mend.
    pub fn unless_unsaved(&self, failure: Failure) -> Failure {
        let chosen = self.options.backup.as_deref().and_then(|path| Location::parse(path).ok());
        match failure {
            Failure::Backup(error) if !matches!(chosen, Some(Location::Folder(_))) => {
                NoBackup::Failed(error.to_string()).into()
            }
            other => other,
        }
    }

    async fn begin_backup(&self) -> Result<Writer, Failure> {
        let (id, cluster) = (self.backup.id.as_ref().unwrap_or(self.bundle.id()), self.cluster_id().await);
        let writer = match &self.options.backup {
            Some(path) => Writer::create(&Location::parse_destination(path)?, id, cluster)?,
            None => {
                let folder = Location::state_folder().ok_or(NoBackup::NoStateFolder)?;
                let unwritable = |_| NoBackup::UnwritableFolder(folder.to_string());
                Writer::create(&folder, id, cluster).map_err(unwritable)?
            }
        };
        if let Some(secret) = writer.sample() {
            self.cluster.has_secret(&secret).await.map_err(|error| self.secrets_failure(&writer, error))?;
        }
        Ok(writer)
    }

    fn secrets_failure(&self, writer: &Writer, error: ClusterError) -> Failure {
        let Location::Secrets { namespace, .. } = writer.location().clone() else { return error.into() };
        let place: PathBuf = Location::Secrets { namespace, backup: None }.to_path();
        let advice = match error.kind() {
            ClusterErrorKind::Forbidden | ClusterErrorKind::Other if self.options.voice.has_flags => {
                let rbac =
                    self.options.voice.shell.with_source(&format!("manifests rbac --backup {}", place.display()));
                format!("Apply the namespace and the role that {rbac} prints")
            }
            ClusterErrorKind::Forbidden | ClusterErrorKind::Other => "Create that namespace, and allow it".into(),
            _ => return error.into(),
        };
        BackupError::new(&place, format!("a Secret cannot be created: {error}. {advice}")).into()
    }
}

//! Saves objects into the one backup of a call.

use std::{
    path::PathBuf,
    sync::{Mutex, MutexGuard, PoisonError},
};

use tokio::sync::OnceCell;

use super::{Error, Operation, error::Failure, scan::collection};
use crate::{
    backup::{BackupError, PartWriter, Writer},
    bundle::ApiVersion,
    cluster::Collection,
    plan::{Action, CrdReport, Depth, Live, Losses, Object, Report},
};

/// The folder in which a call makes its backup.
#[derive(Clone, Debug, Default)]
pub(crate) struct BackupFolder {
    pub path: Option<PathBuf>,
    /// Whether the user chose it. If not, a call goes on without where it cannot be made.
    pub is_required: bool,
}

/// Begun when the first object is saved.
#[derive(Default)]
pub(super) struct LazyBackup(OnceCell<Option<Mutex<Writer>>>);

impl LazyBackup {
    pub fn writer(&self) -> Option<MutexGuard<'_, Writer>> {
        Some(self.0.get()?.as_ref()?.lock().unwrap_or_else(PoisonError::into_inner))
    }

    pub fn commit(&self) -> Result<(), BackupError> {
        self.writer().map_or(Ok(()), |mut writer| writer.commit())
    }

    pub fn folder(&self) -> Option<String> {
        self.writer()?.folder().map(|folder| folder.display().to_string())
    }
}

/// Saves the objects of one CRD, as one version shows them.
pub(super) struct Saver<'a> {
    operation: &'a Operation<'a>,
    live: &'a Live,
    pub collection: Collection,
    losses: Option<&'a Losses>,
    is_whole: bool,
    part: Option<PartWriter>,
}

impl<'a> Saver<'a> {
    pub fn new(
        operation: &'a Operation<'a>,
        live: &'a Live,
        version: &ApiVersion,
        losses: Option<&'a Losses>,
        is_whole: bool,
    ) -> Self {
        Self { operation, live, collection: Collection::new(live.spec(), version), losses, is_whole, part: None }
    }

    /// Offers each object that was written after `since`, or all. Returns the resourceVersion of the list.
    pub async fn list(&mut self, since: Option<&str>) -> Result<String, Failure> {
        self.offer_all(since, None).await
    }

    /// Offers each object as it was at `revision`, or as it is if etcd has forgotten that.
    pub async fn list_as_of(&mut self, revision: &str) -> Result<String, Failure> {
        self.offer_all(None, Some(revision)).await
    }

    async fn offer_all(&mut self, since: Option<&str>, revision: Option<&str>) -> Result<String, Failure> {
        let cluster = self.operation.cluster.awaiting_conversion(self.operation.options.settle_time);
        // The semaphore is never closed.
        let _slot = cluster.unless_ended(self.operation.scans.acquire()).await?;
        let (mut pages, mut listed_at) =
            (cluster.objects(&self.collection, Depth::Content).at_revision(revision), None);
        while let Some(page) = pages.next().await? {
            listed_at.get_or_insert_with(|| page.resource_version().to_owned());
            for object in
                page.items.iter().filter(|it| since.and_then(|since| it.is_written_after(since)) != Some(false))
            {
                self.offer(object).await?;
            }
        }
        Ok(listed_at.unwrap_or_default())
    }

    pub async fn offer(&mut self, object: &Object) -> Result<(), BackupError> {
        let lost = self.losses.map(|losses| losses.of(&self.collection.version, object)).unwrap_or_default();
        if (self.is_whole || !lost.is_empty())
            && let Some(part) = self.open().await?
        {
            part.part.add_lost_paths(&lost);
            part.save(object)?;
        }
        Ok(())
    }

    /// Returns how many objects it has saved. They are in the backup from its next commit.
    pub fn finish(self) -> Result<usize, BackupError> {
        let Some(part) = self.part.map(PartWriter::finish).transpose()? else { return Ok(0) };
        let count = part.object_count;
        self.operation.backup.writer().into_iter().for_each(|mut writer| writer.add(part.clone()));
        Ok(count)
    }

    /// `None` if the call goes on with no backup.
    async fn open(&mut self) -> Result<Option<&mut PartWriter>, BackupError> {
        if self.part.is_none() {
            self.operation.open_backup().await?;
            let begin =
                |mut writer: MutexGuard<'_, Writer>| writer.begin(self.live, &self.collection.version, self.is_whole);
            self.part = self.operation.backup.writer().map(begin).transpose()?;
        }
        Ok(self.part.as_mut())
    }
}

impl Operation<'_> {
    /// For `backup`. It is all or nothing, so that none passes for complete with a CRD missing.
    pub async fn back_up(&self, crds: &[&str], must_exist: bool) -> Result<Report, Error> {
        self.progress.begin("saving", crds.len());
        let mut reports = Vec::new();
        for crd in crds {
            let mut report = CrdReport::new(crd, Action::Saved, false);
            match self.cluster.crd(crd).await?.filter(|live| live.is_established) {
                Some(live) => match self.save_whole(&live).await {
                    Ok(objects) => report.object_count = Some(objects),
                    Err(failure) => report.error = Some(failure.to_string()),
                },
                None if must_exist => report.error = Some("it is not in the cluster. Check the name.".into()),
                None => (report.action, report.reason) = (Action::Unchanged, Some("not in the cluster".into())),
            }
            self.progress.advance(1);
            reports.push(report);
        }
        if reports.iter().all(|report| report.action == Action::Unchanged) {
            let error = "it is not in the cluster, so there is nothing to save. Check the kubeconfig and its context.";
            reports
                .iter_mut()
                .for_each(|it| (it.action, it.reason, it.error) = (Action::Saved, None, Some(error.into())));
        }
        if reports.iter().all(|report| report.error.is_none()) {
            self.backup.commit()?;
        } else {
            reports
                .iter_mut()
                .filter(|it| it.action == Action::Saved)
                .for_each(|it| (it.action, it.object_count) = (Action::Held, None));
        }
        Error::unless_complete(Report {
            backup: self.backup.folder(),
            ..Report::new(self.bundle.id().clone(), reports)
        })
    }

    /// With no webhook, only its own stored version shows all that an object holds.
    async fn save_whole(&self, live: &Live) -> Result<usize, Failure> {
        let (spec, main, mut objects) = (live.spec(), collection(live)?.version, 0);
        let others = live.stored_versions.iter().filter(|it| **it != main && spec.serves(it) && !spec.has_webhook());
        for version in others.chain([&main]) {
            let mut saver = Saver::new(self, live, version, None, true);
            saver.open().await?;
            saver.list(None).await?;
            objects = saver.finish()?;
        }
        Ok(objects)
    }

    pub async fn open_backup(&self) -> Result<(), BackupError> {
        self.backup.0.get_or_try_init(|| self.begin_backup()).await.map(drop)
    }

    async fn begin_backup(&self) -> Result<Option<Mutex<Writer>>, BackupError> {
        let BackupFolder { path, is_required } = &self.options.backup;
        let why = match path {
            Some(path) => match Writer::create(path, self.bundle.id(), self.cluster.id().await) {
                Err(error) if !is_required => error.to_string(),
                other => return other.map(|writer| Some(writer.into())),
            },
            None => "there is no state folder".into(),
        };
        tracing::warn!("going on with no backup of the values that are lost: {why}. Choose a folder with --backup");
        Ok(None)
    }
}

//! Saves the objects of one CRD, as one version shows them.

use sha2::{Digest, Sha256};

use crate::{
    backup::PartWriter,
    cluster::Collection,
    install::{Operation, error::Failure},
    model::{ApiVersion, Depth, Live, Object, to_json},
    schema::LostPath,
};

/// Which objects a part of the backup is for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(in crate::install) enum Coverage {
    Whole,
    Losses,
    Hidden,
}

/// A list that shows the same of an object each time, unless the object is written.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct List {
    crd_uid: String,
    versions_sha256: Vec<u8>,
    version: String,
    coverage: Coverage,
}

pub(in crate::install) struct Saver<'a> {
    operation: &'a Operation<'a>,
    live: &'a Live,
    pub collection: Collection,
    list: List,
    listed_at: Option<String>,
    part: Option<PartWriter>,
}

impl<'a> Saver<'a> {
    pub fn new(operation: &'a Operation<'a>, live: &'a Live, version: &ApiVersion, coverage: Coverage) -> Self {
        let versions_sha256 = Sha256::digest(to_json(&live.spec().versions)).to_vec();
        let list = List { crd_uid: live.uid.clone(), versions_sha256, version: version.to_string(), coverage };
        Self { operation, live, collection: Collection::new(live.spec(), version), list, listed_at: None, part: None }
    }

    /// Shows `choose` every object, as it was at `revision` if etcd remembers that. It saves those for which `choose`
    /// returns the lost paths, unless the backup has them. Returns the resourceVersion of the list.
    pub async fn list(
        &mut self,
        revision: Option<&str>,
        mut choose: impl FnMut(&Object) -> Option<Vec<LostPath>>,
    ) -> Result<String, Failure> {
        let cluster = self.operation.cluster.awaiting_conversion(self.operation.options.settle_time);
        let since = self.operation.backup.record().saved_until.get(&self.list).cloned();
        // The semaphore is never closed.
        let _slot = cluster.unless_ended(self.operation.scans.acquire()).await?;
        let mut pages = cluster.objects(&self.collection, Depth::Content).at_revision(revision);
        while let Some(page) = pages.next().await? {
            for object in &page.items {
                let is_saved = since.as_ref().and_then(|since| object.is_written_after(since)) == Some(false);
                if let Some(lost) = choose(object).filter(|_| !is_saved) {
                    self.save(object, &lost).await?;
                }
            }
        }
        self.listed_at = Some(pages.listed_at.clone());
        Ok(pages.listed_at)
    }

    pub async fn save(&mut self, object: &Object, lost: &[LostPath]) -> Result<(), Failure> {
        let part = self.open().await?;
        part.part.add_lost_paths(lost);
        Ok(part.save(object)?)
    }

    /// Returns how many objects it has saved. They are in the backup from its next commit.
    pub async fn finish(self) -> Result<usize, Failure> {
        let count = self.part.as_ref().map_or(0, |part| part.part.object_count);
        if let Some(part) = self.part {
            self.operation.open_backup().await?.add(part)?;
        }
        self.operation.backup.record().saved_until.extend(self.listed_at.map(|at| (self.list, at)));
        Ok(count)
    }

    /// Puts the CRD into the backup, even if no object follows.
    pub(super) async fn open(&mut self) -> Result<&mut PartWriter, Failure> {
        let (version, is_whole) = (&self.collection.version, self.list.coverage == Coverage::Whole);
        let part = match self.part.take() {
            Some(part) => part,
            None => self.operation.open_backup().await?.begin(self.live, version, is_whole)?,
        };
        Ok(self.part.insert(part))
    }
}

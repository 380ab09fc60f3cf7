//! Reads the CRDs of a run, and the bundle's orphans.

use std::time::Duration;

use futures::future::{OptionFuture, join};

use super::{Operation, operation::PACED, scan::count_objects};
use crate::{
    cluster::{ClusterError, CrdIndex},
    model::Live,
    run::{Fact, Mode, Outcome},
};

const MAX_PAUSE: Duration = Duration::from_millis(500);
/// The minor version of Kubernetes that keeps them by default.
const FIRST_WITH_SELECTABLE_FIELDS: u32 = 31;
const MIN_FOR_AN_INDEX: usize = 50;
const INDEX_LIMIT: Duration = Duration::from_secs(10);
/// Of the bundle's schemas. A list from the cache cannot be had in pages, so a larger bundle is read CRD by CRD.
const MAX_BYTES_IN_A_LIST: usize = 4 << 20;

impl Operation<'_> {
    pub async fn read(&self, crds: &[&str], with_orphans: bool, attempt: u32, mode: &Mode) -> Vec<Fact> {
        let pause = MAX_PAUSE.min(Duration::from_millis(10) * attempt * attempt).mul_f64(0.5 + fastrand::f64() / 2.0);
        if attempt > 0
            && let Err(error) = self.cluster.sleep(pause).await
        {
            self.abort(error);
        }
        self.progress.begin("reading", crds.len());
        let reads = async {
            let index = self.index_for(crds).await;
            self.or_abort(crds.iter().map(|crd| self.read_one(crd, index.as_ref(), mode)).collect()).await
        };
        let orphans =
            async { if with_orphans { self.orphans(matches!(mode, Mode::Status)).await } else { Vec::new() } };
        let (read, orphans) = join(reads, orphans).await;
        let mut facts: Vec<Fact> = read.into_iter().chain(orphans.into_iter().flatten()).collect();
        facts.extend(self.look_around(&facts, mode).await);
        facts
    }

    /// A CRD without its schemas, for one that is not ours to compare.
    pub async fn outline(&self, name: &str) -> Result<Option<Live>, ClusterError> {
        Ok(self.cluster.crd(name).await?.map(Live::without_schemas))
    }

    /// The results of `tasks`. Any error ends the run.
    pub async fn or_abort<T>(&self, tasks: Vec<impl Future<Output = Result<T, ClusterError>>>) -> Vec<T> {
        let tasks =
            tasks.into_iter().map(|task| async { task.await.map_err(|error| self.abort(error)).ok() }).collect();
        self.each(PACED, tasks).await.into_iter().flatten().collect()
    }

    /// Keeps one copy in memory of each schema that the bundle has too.
    pub fn shrink(&self, mut live: Live) -> Live {
        if let Some(manifest) = self.bundle.manifest(live.name()) {
            live.definition.spec.share_schemas(manifest.spec());
        }
        live
    }

    /// Only where `crds` are many, and most of the cluster's: an older server decodes every CRD to list their metadata.
    async fn index_for(&self, crds: &[&str]) -> Option<CrdIndex> {
        if crds.len() < MIN_FOR_AN_INDEX {
            return None;
        }
        // It only saves work, and whatever keeps it from being read will show in the reads.
        let cluster = self.cluster.within(INDEX_LIMIT);
        let versions = self.bundle.manifests().iter().flat_map(|it| &it.spec().versions);
        let bytes: usize = versions.filter_map(|it| Some(it.schema.as_ref()?.text().len())).sum();
        let copies = cluster.cached_crds_in_bundle(&self.bundle.id().name, 2 * MAX_BYTES_IN_A_LIST);
        let copies = OptionFuture::from((bytes <= MAX_BYTES_IN_A_LIST).then_some(copies));
        let (index, copies) = join(cluster.crd_index(2 * crds.len()), copies).await;
        Some(index.ok()??.with_copies(copies.and_then(Result::ok).unwrap_or_default()))
    }

    async fn read_one(&self, crd: &str, index: Option<&CrdIndex>, mode: &Mode) -> Result<Fact, ClusterError> {
        let found = match index {
            Some(index) => self.cluster.indexed_crd(crd, index).await?,
            None => self.cluster.crd(crd).await?,
        };
        let mut live = match found {
            Some(live) => Some(self.without_deleted_migration(self.shrink(live)).await),
            None => None,
        };
        // Other runs learn from a dry run what the server keeps.
        if let Some((live, manifest)) = live.as_mut().zip(self.bundle.manifest(crd))
            && (self.policy.is_read_only || !mode.checks_repairs())
            && live.lacks_selectable_fields_of(manifest)
        {
            let minor = self.minor_version().await;
            live.has_lost_selectable_fields = minor.is_some_and(|minor| minor < FIRST_WITH_SELECTABLE_FIELDS);
        }
        self.progress.advance(1);
        Ok(Fact::new(crd, Outcome::Read).with(live))
    }

    async fn orphans(&self, counts_objects: bool) -> Vec<Option<Fact>> {
        let bundle = &self.bundle.id().name;
        let mut names = self.or_abort(vec![self.cluster.cached_crd_names_in_bundle(bundle)]).await.concat();
        names.retain(|name| self.bundle.has_dropped(name));
        self.or_abort(names.iter().map(|name| self.orphan(name, counts_objects)).collect()).await
    }

    async fn orphan(&self, name: &str, counts_objects: bool) -> Result<Option<Fact>, ClusterError> {
        let Some(live) = self.outline(name).await? else { return Ok(None) };
        // The installer's own role cannot list a CRD that has left the bundle, and that is no reason to fail.
        let objects = if counts_objects { count_objects(&self.cluster, &live).await.ok() } else { None };
        Ok(Some(Fact::new(name, Outcome::Orphan { objects: objects.map(|it| it.len()) }).with(Some(live))))
    }
}

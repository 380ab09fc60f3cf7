//! Carries out checked steps.

use futures::{StreamExt, TryStreamExt, stream};

use super::{Operation, error::Setback};
use crate::{
    bundle::{Definition, Spec},
    cluster::{Cluster, ClusterError, Mode},
    plan::{Live, Step, Work, write, write::Write},
};

/// Retiring is mostly waiting, so many CRDs do it at once. Requests are bounded all the same.
const RETIRING_AT_ONCE: usize = 16;

impl Operation<'_> {
    /// Makes the writes that are due, and returns the names of the CRDs that had changed since they were read.
    pub(super) async fn write_all(&self, steps: &mut [Step]) -> Result<Vec<String>, ClusterError> {
        let (mut updates, mut creates, mut retirements) = (Vec::new(), Vec::new(), Vec::new());
        for step in steps.iter_mut().filter(|step| step.writes() && step.error.is_none()) {
            match &step.work {
                Work::Update(update) if update.retires => retirements.push(self.write(step)),
                Work::Update(_) => updates.push(self.write(step)),
                _ if step.live.is_none() => creates.push(self.write(step)),
                _ => {}
            }
        }
        self.progress.begin("applying", updates.len() + creates.len());
        // An update may free a name that a new CRD takes.
        let mut stale = self.together(updates).await?;
        stale.extend(self.together(creates).await?);
        if !retirements.is_empty() {
            self.progress.begin("migrating", retirements.len());
            stale.extend(stream::iter(retirements).buffer_unordered(RETIRING_AT_ONCE).try_collect::<Vec<_>>().await?);
        }
        Ok(stale.into_iter().flatten().collect())
    }

    async fn write(&self, step: &mut Step) -> Result<Option<String>, ClusterError> {
        let written = match (&step.work, &step.live) {
            (Work::Create(target), _) => {
                let created = self.cluster.apply_crd(&step.name, write::creation(target), Mode::Write).await;
                created.map(|live| (live, None)).map_err(|error| Setback::of_write(error, &step.name))
            }
            (Work::Update(update), Some(live)) if update.retires => {
                self.retire(live, update).await.map(|(live, objects)| (live, Some(objects)))
            }
            (Work::Update(update), Some(live)) => {
                replace(&self.cluster, live, &update.target, &update.stated).await.map(|live| (live, None))
            }
            _ => return Ok(None),
        };
        self.progress.advance(1);
        match written {
            Ok((mut live, objects)) => {
                if let Some(target) = step.target() {
                    live.definition.spec.share_schemas(&target.spec);
                }
                (step.live, step.object_count, step.is_written) = (Some(live), objects, true);
            }
            Err(Setback::Stale) => return Ok(Some(step.name.clone())),
            Err(setback) => self.note_setback(step, setback)?,
        }
        Ok(None)
    }
}

/// Makes `wanted` the CRD's definition, provided that it is still `live`.
pub(super) async fn replace(
    cluster: &Cluster,
    live: &Live,
    wanted: &Definition,
    stated: &Spec,
) -> Result<Live, Setback> {
    let failed = |error| Setback::of_write(error, live.name());
    let write = Write::new(live, wanted, stated);
    let resource_version = match write.adoption() {
        Some(patch) => cluster.merge_into_crd(live.name(), patch).await.map_err(failed)?.resource_version,
        None => live.resource_version.clone(),
    };
    cluster.apply_crd(live.name(), write.apply(&resource_version), Mode::Write).await.map_err(failed)
}

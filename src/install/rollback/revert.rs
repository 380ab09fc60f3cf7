//! Takes back a write that has turned out to hurt objects, as far as that loses nothing.

use super::ROLLBACK_LIMIT;
use crate::{
    install::{Operation, crd::Crd, error::Failure, scan::collection, teardown::MAX_TEARDOWN},
    model::{ApiVersion, Depth, Live, Object, Stamps, Tally},
    run::WayBack,
    text::list,
};

impl Operation<'_> {
    pub(super) async fn revert(&self, crd: &mut Crd, way: &WayBack) -> Result<Vec<String>, Failure> {
        let read_at = crd.live.last_checkpoint.as_ref().and_then(|checkpoint| checkpoint.read_at.clone());
        let mut remarks: Vec<String> = self.revert_definition(crd, way).await?.into_iter().collect();
        if !way.stranded.is_empty() {
            crd.set_stored_versions(&[&way.stranded[..], &crd.live.stored_versions].concat()).await?;
        }
        if let Some(versions) = &way.lossy_versions {
            if remarks.is_empty() && way.is_partial {
                remarks.push(
                    "storage is moved back, and the rest of the definition that an earlier run wrote stays".into(),
                );
            }
            if let Some(read_at) = read_at {
                remarks.extend(Box::pin(self.put_back_overwritten(crd, versions, &read_at)).await);
            }
        }
        Ok(remarks)
    }

    /// Returns what stays, if something must.
    async fn revert_definition(&self, crd: &mut Crd, way: &WayBack) -> Result<Option<String>, Failure> {
        crd.cluster = self.cluster.regardless(ROLLBACK_LIMIT);
        let is_drained = self.revert_keeping(crd, way).await.map_err(|failure| {
            let why = self.describe(crd.live.name(), &failure);
            Failure::Failed(format!("the change hurts objects, and could not be taken back: {why}"))
        })?;
        let (spec, has_moved) = (crd.live.spec(), crd.live.stored_versions != way.stored_versions);
        if *spec == way.definition.spec && !has_moved {
            return Ok(None);
        }
        let added = spec.versions.iter().map(|it| &it.name).filter(|it| way.definition.spec.version(it).is_none());
        let added: Vec<ApiVersion> = added.cloned().collect();
        let stays = match (added.is_empty(), has_moved) {
            (false, _) => format!("{} stays defined", list(&added)),
            (true, true) => "the new storage version stays in storedVersions".into(),
            (true, false) => "the new fields stay".into(),
        };
        let risk =
            if has_moved && spec.has_webhook() { ". Those may have lost whatever the webhook drops" } else { "" };
        // The objects are safe now, so the rest may be cut short.
        crd.cluster = self.cluster.clone();
        Ok(match self.revert_fully(crd, way, &added, is_drained).await {
            Ok(users) if users.is_empty() => None,
            Ok(users) => Some(format!("{stays}, because clients wrote {} meanwhile{risk}", users.objects())),
            Err(failure) => Some(format!("{stays}: {}", self.describe(crd.live.name(), &failure))),
        })
    }

    /// Puts storage and the old fields back at once. Returns whether the definition before that has drained.
    async fn revert_keeping(&self, crd: &mut Crd, way: &WayBack) -> Result<bool, Failure> {
        let cluster = crd.cluster.clone();
        let mut poll = cluster.poll();
        loop {
            // A CA injector may have changed the spec. Another release may not be overwritten.
            let is_ours =
                |now: &Live| now.uid == crd.live.uid && Stamps::of(&now.definition) == Stamps::of(&crd.live.definition);
            crd.live = cluster.crd(crd.live.name()).await?.filter(is_ours).ok_or(Failure::Stale)?;
            let mut kept = way.keeping_values_of(&crd.live);
            let is_final = kept == way.definition && crd.live.stored_versions == way.stored_versions;
            if let Some(checkpoint) = &way.checkpoint {
                kept = checkpoint.clone().onto(kept, &crd.live);
            }
            let written = if is_final {
                crd.put_back(&kept).await.map(|()| true)
            } else {
                self.replace_and_drain(crd, &kept, None, MAX_TEARDOWN).await
            };
            match written {
                Err(Failure::Stale) if poll.again().await? => {}
                Ok(is_drained) if way.checkpoint.is_none() => return crd.save(None).await.map(|()| is_drained),
                other => return other,
            }
        }
    }

    /// Removes what the change added, unless clients may have used it. Returns the objects that they have written.
    async fn revert_fully(
        &self,
        crd: &mut Crd,
        way: &WayBack,
        added: &[ApiVersion],
        is_drained: bool,
    ) -> Result<Tally, Failure> {
        let has_moved = crd.live.stored_versions != way.stored_versions;
        if !is_drained {
            self.cluster.sleep(if has_moved { self.options.drain_time } else { self.options.settle_time }).await?;
        }
        let mut users = Tally::default();
        let note = |object: &Object| {
            let is_written = way.written_at.as_ref().and_then(|at| object.is_written_after(at)).unwrap_or(true);
            if is_written || object.managed_versions().any(|version| added.contains(&version)) {
                users.add(&object.name());
            }
        };
        self.cluster.for_each_object(&collection(&crd.live)?, Depth::Metadata, note).await?;
        if users.is_empty() {
            if has_moved {
                crd.set_stored_versions(&way.stored_versions).await?;
            }
            crd.refresh().await?;
            crd.put_back(&way.definition).await?;
        }
        Ok(users)
    }
}

//! Writes to one CRD, each conditional on the state that the one before it left.

use std::time::Duration;

use super::error::Failure;
use crate::{
    change::Write,
    cluster::{Cluster, ClusterError, ClusterErrorKind, Collection, WriteMode},
    model::{ApiVersion, CHECKPOINT_ANNOTATION, Checkpoint, Definition, Depth, Live, Spec, Stamps},
    run::Permit,
};

pub(super) struct Crd {
    pub cluster: Cluster,
    pub permit: Permit,
    pub live: Live,
}

impl Crd {
    /// Catches up with changes of its status and of other people's metadata. After any other change it is stale.
    pub async fn refresh(&mut self) -> Result<(), Failure> {
        let now = self.cluster.crd(self.live.name()).await?;
        self.live = now.filter(|now| self.live.is_same_as(now)).ok_or(Failure::Stale)?;
        Ok(())
    }

    /// Makes `wanted` the definition. `stated` is what the manifest asks for, as opposed to what is merely kept.
    pub async fn replace(&mut self, wanted: &Definition, stated: &Spec) -> Result<(), Failure> {
        self.try_replace(wanted, stated).await.map_err(|error| Failure::of_write(error, self.live.name()))
    }

    /// As `replace`, with the server's own error.
    pub async fn try_replace(&mut self, wanted: &Definition, stated: &Spec) -> Result<(), ClusterError> {
        let (name, write) = (self.live.name(), Write::new(&self.live, wanted, stated));
        let resource_version = match write.adoption() {
            Some(patch) => self.cluster.merge_into_crd(name, patch, self.permit).await?.resource_version,
            None => self.live.resource_version.clone(),
        };
        let written = self.cluster.apply_crd(name, write.apply(&resource_version), WriteMode::Write(self.permit)).await;
        self.live = match written {
            // Planning again would find nothing to do, and skip the checks that must follow the write.
            Err(error) if error.is_conflict() && error.may_have_landed() => {
                let is_ours = |now: &Live| {
                    now.uid == self.live.uid
                        && *now.actual_spec() == wanted.spec
                        && Stamps::of(&now.definition) == Stamps::of(wanted)
                };
                self.cluster.crd(name).await?.filter(is_ours).ok_or(error)?
            }
            written => written?,
        };
        Ok(())
    }

    /// As `replace`, for a definition that was there before and that no manifest asks for.
    pub async fn put_back(&mut self, earlier: &Definition) -> Result<(), Failure> {
        self.replace(earlier, &Spec { fields: serde_json::Map::new(), versions: Vec::new() }).await
    }

    /// A merge patch.
    pub async fn patch(&mut self, body: Vec<u8>) -> Result<(), Failure> {
        let written = self.cluster.merge_into_crd(self.live.name(), body, self.permit).await;
        self.live = written.map_err(|error| Failure::of_write(error, self.live.name()))?;
        Ok(())
    }

    /// After a change of spec, the server fills its cache only when asked for objects. Asking early lets it do that
    /// while we wait for the old definition to drain.
    pub async fn warm_up(&self) {
        let cluster = self.cluster.within(Duration::from_millis(500));
        if let (Some(objects), Ok(())) =
            (Collection::of(self.live.spec()), cluster.sleep(Duration::from_millis(100)).await)
        {
            drop(cluster.for_each_object(&objects, Depth::Existence, |_| {}).await);
        }
    }

    /// `refresh` and `save` in one request, since a write proves that nothing has changed before it.
    pub async fn save_unless_stale(&mut self, checkpoint: &Checkpoint) -> Result<(), Failure> {
        let before = self.live.resource_version.clone();
        self.save(Some(checkpoint)).await?;
        if self.live.resource_version == before { self.refresh().await } else { Ok(()) }
    }

    pub async fn set_stored_versions(&mut self, versions: &[ApiVersion]) -> Result<(), Failure> {
        self.live = match self.cluster.set_stored_versions(&self.live, versions, self.permit).await {
            Err(error) if error.is_conflict() => {
                self.refresh().await?;
                self.cluster.set_stored_versions(&self.live, versions, self.permit).await?
            }
            written => written?,
        };
        Ok(())
    }

    /// `None` removes the checkpoint. A checkpoint only saves work, so a user who may not write one goes on without.
    pub async fn save(&mut self, checkpoint: Option<&Checkpoint>) -> Result<(), Failure> {
        let (value, cluster) = (checkpoint.map(Checkpoint::to_json), self.cluster.clone());
        let mut poll = cluster.poll();
        while self.live.last_checkpoint.as_ref() != checkpoint {
            let annotation = (CHECKPOINT_ANNOTATION, value.as_deref());
            match cluster.annotate_crd(self.live.name(), self.live.precondition(), annotation, self.permit).await {
                Ok(live) => {
                    self.live = live;
                    break;
                }
                Err(error) if error.is_conflict() && poll.again().await? => self.refresh().await?,
                Err(error) if error.kind() == ClusterErrorKind::Forbidden || error.rejection(None).is_some() => break,
                Err(error) => return Err(Failure::of_write(error, self.live.name())),
            }
        }
        Ok(())
    }
}

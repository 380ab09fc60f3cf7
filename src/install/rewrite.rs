//! Rewrites every object of a CRD through its storage version, and repairs their managedFields.

use serde_json::Value;

use super::{Operation, error::Setback};
use crate::{
    bundle::{ApiVersion, Spec},
    cluster::{ClusterError, ClusterErrorKind, Collection, Item, Mode, Rewrite},
    plan::{Depth, Live, Tally, managed_fields, object_name},
};

/// A webhook that stamps every write makes every pass change something. After this many, that is taken to be why.
const MAX_PASSES: usize = 4;
const MAX_REPAIR_ATTEMPTS: usize = 20;

#[derive(Default)]
struct Pass {
    objects: usize,
    has_changed: bool,
    failed: Tally,
    first_failure: Option<String>,
}

enum Outcome {
    Changed,
    Settled,
    Failed { name: String, why: String },
}

type IsStale<'a> = &'a (dyn Fn(&ApiVersion) -> bool + Sync);

impl Operation<'_> {
    /// Passes over the objects until a pass changes nothing, and returns their number. Fails unless all were rewritten.
    pub(super) async fn rewrite_all(&self, live: &Live, target: &Spec) -> Result<usize, Setback> {
        let spec = live.spec();
        let through = spec.access_version().ok_or_else(|| {
            Setback::Stuck("no version is served, so its objects cannot be rewritten. Serve the storage version".into())
        })?;
        let collection = Collection::new(spec, through);
        let mut objects = 0;
        for number in 0..MAX_PASSES {
            // Clients of a version that stays would go on adding entries for it, so those are moved only once.
            let is_stale = if number == 0 { managed_fields::can_move } else { managed_fields::must_move };
            let pass = self.pass(spec, &collection, &|version| is_stale(version, spec, target)).await?;
            if let Some(why) = pass.first_failure {
                // An admission policy's words may quote the object, so they stay out of reports, Events and /readyz.
                tracing::warn!("{}: an object could not be rewritten: {why}", live.name());
                return Err(Setback::Stuck(format!("{} could not be rewritten; the log says why", pass.failed)));
            }
            objects = pass.objects;
            if !pass.has_changed {
                break;
            }
        }
        Ok(objects)
    }

    async fn pass(&self, spec: &Spec, collection: &Collection, is_stale: IsStale<'_>) -> Result<Pass, Setback> {
        let mut pass = Pass::default();
        let mut pages = self.cluster.objects(collection, Depth::Metadata);
        while let Some(page) = pages.next().await? {
            self.check_webhook(spec).await?;
            if pass.objects == 0 {
                self.progress.extend(page.items.len() + page.remaining);
            }
            pass.objects += page.items.len();
            let rewrites = page.items.iter().map(|item| self.rewrite(collection, item, is_stale)).collect();
            for outcome in self.together(rewrites).await? {
                match outcome {
                    Outcome::Changed => pass.has_changed = true,
                    Outcome::Settled => {}
                    Outcome::Failed { name, why } => {
                        pass.failed.add(&name);
                        pass.first_failure.get_or_insert(why);
                    }
                }
            }
        }
        Ok(pass)
    }

    /// A write that cannot convert an object's managedFields succeeds, and wipes them.
    async fn check_webhook(&self, spec: &Spec) -> Result<(), Setback> {
        let versions: Vec<&ApiVersion> = spec.served().take(2).collect();
        if !spec.has_webhook() || versions.len() < 2 {
            return Ok(());
        }
        self.cluster.convert_one(spec, &versions).await.map_err(|error| match error.kind() {
            ClusterErrorKind::Other => {
                Setback::Stuck(format!("objects cannot be converted: {error}. Start the webhook"))
            }
            _ => error.into(),
        })
    }

    async fn rewrite(
        &self,
        collection: &Collection,
        item: &Item,
        is_stale: IsStale<'_>,
    ) -> Result<Outcome, ClusterError> {
        let mut object: Value = item.parse()?;
        let name = object_name(&object);
        self.progress.advance(1);
        for _ in 0..MAX_REPAIR_ATTEMPTS {
            let repair = managed_fields::repaired(&object, is_stale, &collection.api_version);
            match self.cluster.rewrite(collection, &object, repair.as_ref(), Mode::Write).await {
                Ok(Rewrite::Changed) => return Ok(Outcome::Changed),
                // The other writer has stored it in the new version for us, but has repaired nothing.
                Ok(Rewrite::Edited) if repair.is_some() => match self.cluster.reread(collection, &object).await? {
                    Some(fresh) => object = fresh,
                    None => return Ok(Outcome::Settled),
                },
                Ok(Rewrite::Same | Rewrite::Edited | Rewrite::Deleted) => return Ok(Outcome::Settled),
                Err(error) => {
                    return error.rejection_without_values().map(|why| Outcome::Failed { name, why }).ok_or(error);
                }
            }
        }
        Ok(Outcome::Failed { name, why: "it changes faster than its managedFields can be repaired".into() })
    }
}

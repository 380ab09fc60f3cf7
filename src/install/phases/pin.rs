//! Rewrites the objects that may show a default without having stored it, so that they keep it when it changes.

use super::Job;
use crate::{
    change::{
        Update,
        migration::{Relabel, round_trip_versions},
    },
    install::{error::Failure, rewriter::Rewriter},
    model::Object,
    render::rejections,
    run::Outcome,
};

impl Job<'_> {
    pub(super) async fn pin(&mut self, update: &Update) -> Result<Outcome, Failure> {
        // An earlier plan of this run has pinned them, and its trial stands.
        if self.notes.is_tried {
            return Ok(Outcome::passed());
        }
        let (live, policy) = (self.planned, self.operation.policy);
        let is_unwritten = |object: &Object| object.is_written_after(&live.resource_version) != Some(true);
        let is_due = |object: &Object| is_unwritten(object) && update.objects.pins.show_in(object);
        let mover = self.mover(live.spec(), Relabel::Undefined)?;

        // A rewrite also moves an object into the storage version, and a webhook may spell the default otherwise.
        let (others, mut findings) = (round_trip_versions(live), Vec::new());
        let is_due = |object: &Object| if others.is_empty() { is_due(object) } else { is_unwritten(object) };
        for version in others.iter().chain([&mover.rewriter.collection.version]) {
            let rewriter = Rewriter::new(self.operation, live, version).expecting_access();
            let (harms, _) = rewriter.dry_run_due(is_due).await?;
            findings.extend(harms.predicted(version));
        }
        if policy.refuses(&findings, live.name()) {
            return Err(Failure::Refused(findings));
        }

        let (harms, _) = mover.rewriter.visit_due(is_due, |object| mover.store(object)).await?;
        if harms.is_empty() { Ok(Outcome::found(findings)) } else { Err(Failure::Failed(rejections(&harms))) }
    }
}

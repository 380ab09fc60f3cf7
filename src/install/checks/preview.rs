//! For `plan`: counts the objects that a migration would rewrite, and rehearses what needs no write.

use crate::{
    change::{Update, UpdateKind, probe},
    cluster::ClusterErrorKind,
    install::{Operation, error::Failure, rewriter::Rewriter, scan::count_objects},
    model::Live,
    run::{Done, Outcome, Proposal, Unrehearsed},
};

impl Operation<'_> {
    pub(super) async fn preview(&self, proposal: &Proposal<'_>) -> Result<Outcome, Failure> {
        let (Some(live), Some(update)) = (proposal.live, proposal.change.update()) else {
            return Ok(Outcome::passed());
        };
        if let UpdateKind::Redefine(version) = &update.kind {
            let not_rehearsed = vec![Unrehearsed::UntilRedefined(version.clone())];
            return Ok(Outcome::Done(Done { not_rehearsed, ..Done::default() }));
        }
        if !update.objects.may_exist {
            return Ok(Outcome::Done(Done { objects: Some(0), ..Done::default() }));
        }
        if self.policy.is_read_only {
            let objects = count_objects(&self.cluster, live).await.ok().map(|objects| objects.len());
            return Ok(Outcome::Done(Done {
                objects,
                not_rehearsed: vec![Unrehearsed::Rewrites(None)],
                ..Done::default()
            }));
        }
        let needs_probe = probe::definition(live, update).is_some();
        let mut left_out = Vec::new();
        if let Some(storage) = update.target.spec.storage().filter(|_| needs_probe) {
            left_out.push(Unrehearsed::Rules(storage.clone()));
        }
        if update.with_outgoing.has_webhook() {
            left_out.push(Unrehearsed::RoundTrip);
        }
        let mut done = match self.dry_run_objects(live, update, needs_probe).await {
            Err(Failure::Cluster(error))
                if matches!(error.kind(), ClusterErrorKind::Forbidden | ClusterErrorKind::Other) =>
            {
                left_out.push(Unrehearsed::Rewrites(Some(error.to_string())));
                let objects = count_objects(&self.cluster, live).await.ok().map(|objects| objects.len());
                Done { objects, ..Done::default() }
            }
            other => other?,
        };
        done.not_rehearsed = left_out;
        Ok(Outcome::Done(done))
    }

    /// With `needs_probe`, the final rules are not served, so only what admission does counts.
    async fn dry_run_objects(&self, live: &Live, update: &Update, needs_probe: bool) -> Result<Done, Failure> {
        let storage = update.target.spec.storage().filter(|it| !needs_probe && live.spec().serves(it));
        let Some(through) = storage.or(live.spec().access_version()) else { return Ok(Done::default()) };
        let rewriter = Rewriter::new(self, live, through);
        let (mut harms, listed) = rewriter.dry_run_due(|_| true).await?;
        if needs_probe {
            harms.keep_only_admission();
        }
        Ok(Done { findings: harms.predicted(through), objects: Some(listed), ..Done::default() })
    }
}

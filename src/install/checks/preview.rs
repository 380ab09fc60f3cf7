//! For `plan`: counts the objects that a migration would rewrite, and rehearses what needs no write.

use crate::{
    cluster::ClusterErrorKind,
    install::{Operation, error::Failure, pass::Pass, rewriter::Rewriter, scan::count_objects},
    plan::{
        Live, Update,
        migration::{Checkpoint, Harms, Relabel},
        probe,
        run::{Done, Outcome, Proposal},
    },
    text::list,
};

impl Operation<'_> {
    pub(super) async fn preview(&self, proposal: &Proposal<'_>) -> Result<Outcome, Failure> {
        let (Some(live), Some(update)) = (proposal.live, proposal.change.update()) else {
            return Ok(Outcome::passed());
        };
        if let Some(version) = &update.stranded {
            let left_out = format!("the check for loss and the rewrites, until {version} is defined again");
            return Ok(Outcome::Done(Done { not_rehearsed: Some(left_out), ..Done::default() }));
        }
        if !update.objects.may_exist {
            return Ok(Outcome::Done(Done { objects: Some(0), ..Done::default() }));
        }
        if self.policy.is_read_only {
            let objects = count_objects(&self.cluster, live).await.ok().map(|objects| objects.len());
            return Ok(Outcome::Done(Done { objects, not_rehearsed: Some("the rewrites".into()), ..Done::default() }));
        }
        let needs_probe = probe::definition(live, update).is_some();
        let mut left_out = Vec::new();
        if let Some(storage) = update.target.spec.storage().filter(|_| needs_probe) {
            left_out.push(format!("the rules of {storage}"));
        }
        if update.with_outgoing.has_webhook() {
            left_out.push("the round trip through the conversion webhook".to_owned());
        }
        let mut done = match self.dry_run_objects(live, update, needs_probe).await {
            Err(Failure::Cluster(error))
                if matches!(error.kind(), ClusterErrorKind::Forbidden | ClusterErrorKind::Other) =>
            {
                left_out.push(format!("the rewrites ({error})"));
                let objects = count_objects(&self.cluster, live).await.ok().map(|objects| objects.len());
                Done { objects, ..Done::default() }
            }
            other => other?,
        };
        done.not_rehearsed = Some(list(left_out)).filter(|text| !text.is_empty());
        Ok(Outcome::Done(done))
    }

    /// With `needs_probe`, the final rules are not served, so only what admission does counts.
    async fn dry_run_objects(&self, live: &Live, update: &Update, needs_probe: bool) -> Result<Done, Failure> {
        let storage = update.target.spec.storage().filter(|it| !needs_probe && live.spec().serves(it));
        let Some(through) = storage.or(live.spec().access_version()) else { return Ok(Done::default()) };
        let rewriter = Rewriter::new(self, live, update, through, Relabel::Undefined);
        let (mut pass, mut harms) = (Pass::new(&rewriter, Checkpoint::default()), Harms::new(self.policy));
        while let Some(objects) = pass.next(|_| true).await? {
            rewriter.dry_run_all(objects, &mut harms).await?;
        }
        if needs_probe {
            harms.keep_only_admission();
        }
        Ok(Done {
            findings: harms.predicted(through, live.name(), self.policy),
            objects: Some(pass.listed),
            ..Done::default()
        })
    }
}

//! Dry-runs each object's rewrite through the next storage version, while storage has not moved.

use std::time::Duration;

use tokio::time::Instant;

use super::Job;
use crate::{
    bundle::ApiVersion,
    cluster::Collection,
    install::{error::Failure, pass::Pass},
    plan::{
        Depth, Object, ObjectName, Update,
        migration::{Harms, Milestone, Relabel, has_untraced_value},
        run::{Done, Notes, Outcome},
    },
};

const MAX_SUSPECTS: usize = 20;
/// The full round trip finds whatever the search for suspects has not reached by then.
const SEARCH_LIMIT: Duration = Duration::from_secs(5);

impl Job<'_> {
    pub(super) async fn rehearse(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (rewriter, policy) = (self.rewriter(update, Relabel::Harmless)?, self.operation.policy);
        let (name, spec) = (self.planned.name(), self.planned.spec());
        let old = Collection::of(spec).filter(|_| update.objects.needs_probe);
        let (mut pass, mut harms) = (Pass::new(&rewriter, self.checkpoint(update)), Harms::new(policy));
        let mut suspects = Vec::new();
        while let Some(objects) = pass.next(|_| true).await? {
            if let Some(old) = old.as_ref().filter(|_| suspects.len() < MAX_SUSPECTS) {
                suspects.extend(suspects_among(&pass.pages.last_page_at(old).await?, &objects));
            }
            rewriter.dry_run_all(objects, &mut harms).await?;
            if !harms.would_refuse(name, policy) {
                pass.save(&mut self.crd).await?;
            }
        }
        // Had someone ended the probe, the verdicts would be those of the old rules.
        self.crd.refresh().await?;
        if pass.is_saved() && !harms.would_refuse(name, policy) {
            self.crd.save(Some(&self.checkpoint(update).at(Milestone::Rehearsed))).await?;
        }
        suspects.truncate(MAX_SUSPECTS);
        Ok(Outcome::Done(Done {
            findings: harms.predicted(&rewriter.collection.version, name, policy),
            notes: Notes { suspects, ..Notes::default() },
            ..Done::default()
        }))
    }

    /// For a storage move with no rehearsal. It only reads.
    pub(super) async fn find_suspects(&self, to: &ApiVersion) -> Result<Vec<ObjectName>, Failure> {
        let (spec, mut suspects) = (self.planned.spec(), Vec::new());
        let Some(old) = Collection::of(spec) else { return Ok(suspects) };
        let cluster = self.crd.cluster.awaiting_conversion(self.operation.options.settle_time);
        let (mut pages, started) = (cluster.objects(&Collection::new(spec, to), Depth::Content), Instant::now());
        while suspects.len() < MAX_SUSPECTS
            && started.elapsed() < SEARCH_LIMIT
            && let Some(page) = pages.next().await?
        {
            suspects.extend(suspects_among(&pages.last_page_at(&old).await?, &page.items));
        }
        suspects.truncate(MAX_SUSPECTS);
        Ok(suspects)
    }
}

fn suspects_among(old: &[Object], converted: &[Object]) -> Vec<ObjectName> {
    let is_suspect = |old: &&Object| converted.iter().any(|new| new.uid() == old.uid() && has_untraced_value(old, new));
    old.iter().filter(is_suspect).map(Object::name).collect()
}

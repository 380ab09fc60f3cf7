//! Dry-runs each object's rewrite through the next storage version, while storage has not moved.

use std::time::Duration;

use tokio::time::Instant;

use super::Job;
use crate::{
    change::{
        Update,
        migration::{Relabel, has_untraced_value},
    },
    cluster::Collection,
    install::{error::Failure, pass::Pass},
    model::{ApiVersion, Depth, Milestone, Object, ObjectName},
    rules::{Harms, Inspection},
    run::{Done, Notes, Outcome},
};

const MAX_SUSPECTS: usize = 20;
/// The full round trip finds whatever the search for suspects has not reached by then.
const SEARCH_LIMIT: Duration = Duration::from_secs(5);

impl Job<'_> {
    pub(super) async fn rehearse(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let rewriter =
            self.rewriter(&update.target.spec, Relabel::Harmless)?.carrying(update, update.history(self.planned));
        let policy = self.operation.policy;
        let (name, spec) = (self.planned.name(), self.planned.spec());
        let old = Collection::of(spec).filter(|_| update.objects.needs_probe);
        let (mut pass, mut harms) = (Pass::new(&rewriter, self.checkpoint(update)), Harms::new(policy));
        let (mut suspects, through) = (Vec::new(), &rewriter.collection.version);
        // Only now does the webhook show the objects in this version, and until the end its schema keeps more than
        // the target's. So no dry run would show what the target drops.
        let probed = self.crd.live.as_probed();
        let is_first_sight = probed.spec().has_webhook() && !spec.serves(through);
        let mut dropped = is_first_sight.then(|| Inspection::of_losses(&probed, &update.after_probe(&probed), policy));
        let is_clean = |harms: &Harms, dropped: &Option<Inspection>| {
            !policy.refuses(&harms.predicted(through), name)
                && dropped.as_ref().is_none_or(|it| it.lost_values().is_empty())
        };
        while let Some(objects) = pass.next(|_| true).await? {
            dropped.iter_mut().for_each(|it| objects.iter().for_each(|object| it.observe(through, object)));
            if let Some(old) = old.as_ref().filter(|_| suspects.len() < MAX_SUSPECTS) {
                suspects.extend(suspects_among(&pass.pages.last_page_at(old).await?, &objects));
            }
            rewriter.dry_run_all(objects, &mut harms).await?;
            if is_clean(&harms, &dropped) {
                pass.save(&mut self.crd).await?;
            }
        }
        // Had someone ended the probe, the verdicts would be those of the old rules.
        match pass.is_saved() && is_clean(&harms, &dropped) {
            true => self.crd.save_unless_stale(&self.checkpoint(update).at(Milestone::Rehearsed)).await?,
            false => self.crd.refresh().await?,
        }
        suspects.truncate(MAX_SUSPECTS);
        let mut findings = harms.predicted(through);
        findings.extend(dropped.iter().flat_map(Inspection::lost_values));
        Ok(Outcome::Done(Done { findings, notes: Notes { suspects, ..Notes::default() }, ..Done::default() }))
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

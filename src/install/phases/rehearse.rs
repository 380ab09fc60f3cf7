//! Dry-runs each object's rewrite through the next storage version, while storage has not moved.

use super::Job;
use crate::{
    cluster::Collection,
    install::{error::Failure, pass::Pass},
    plan::{
        Object, ObjectName, Update,
        migration::{Harms, Milestone, Relabel, has_untraced_value},
        run::{Done, Notes, Outcome},
    },
};

const MAX_SUSPECTS: usize = 20;

impl Job<'_> {
    pub(super) async fn rehearse(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (rewriter, policy) = (self.rewriter(update, Relabel::Harmless)?, self.operation.policy);
        let (name, spec) = (self.planned.name(), self.planned.spec());
        let old = Collection::of(spec).filter(|_| update.objects.needs_probe);
        let (mut pass, mut harms) = (Pass::new(&rewriter, self.checkpoint(update)), Harms::default());
        let mut suspects = Vec::new();
        while let Some(objects) = pass.next(|_| true).await? {
            if let Some(old) = old.as_ref().filter(|_| suspects.len() < MAX_SUSPECTS) {
                suspects.extend(find_suspects(&pass.pages.last_page_at(old).await?, &objects));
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
}

fn find_suspects(old: &[Object], converted: &[Object]) -> Vec<ObjectName> {
    let is_suspect = |old: &&Object| converted.iter().any(|new| new.uid() == old.uid() && has_untraced_value(old, new));
    old.iter().filter(is_suspect).map(Object::name).collect()
}

//! Dry-runs objects through their old version once storage has moved. Only that shows what the conversion webhook and
//! the new schema lose, and etcd still holds every value.

use super::{Job, way_back};
use crate::{
    bundle::ApiVersion,
    cluster::ClusterErrorKind,
    install::{error::Failure, pass::Pass, rewriter::Rewriter},
    plan::{
        Finding, Object, ObjectName, Rule, Update,
        migration::{Checkpoint, Harms, Milestone, Relabel, round_trip_versions},
        run::Outcome,
    },
};

impl<'a> Job<'a> {
    pub(super) async fn round_trip(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (mut findings, name, policy) = (Vec::new(), self.planned.name(), self.operation.policy);
        let resumed = self.checkpoint(update).position.map(|position| position.version);
        let mut versions = round_trip_versions(&self.crd.live);
        versions.drain(..versions.iter().position(|it| Some(it) == resumed.as_ref()).unwrap_or(0));
        for version in versions {
            match self.round_trip_through(&version, update).await {
                Ok(harms) => findings.extend(harms.of_round_trip(&version, name, policy, update.migrates)),
                // The roles of a plain apply have no right to patch objects.
                Err(Failure::Cluster(error)) if error.kind() == ClusterErrorKind::Forbidden && !update.migrates => {
                    tracing::warn!("{name}: not checked whether the conversion webhook loses values: {error}");
                }
                Err(Failure::Cluster(error)) if error.is_conversion_failure() => {
                    let message = format!(
                        "objects cannot be converted to and from {version}, so nothing shows that they keep their values: \
                         {error}. Start the webhook first, or go ahead unchecked with {}",
                        policy.wording.allow(Rule::WebhookUnreachable, name)
                    );
                    findings.push(Finding::new(Rule::WebhookUnreachable, message));
                }
                Err(failure) => return Err(failure),
            }
        }
        if !policy.refuses(&findings, name) {
            if update.migrates {
                self.crd.save(Some(&self.checkpoint(update).at(Milestone::Verified))).await?;
            }
        } else if update.is_in_place {
            self.crd.save(None).await?;
        } else {
            return self
                .refuse_and_revert(findings, &way_back(self.planned, update, self.notes.moved_at.clone()))
                .await;
        }
        Ok(Outcome::found(findings))
    }

    /// Refuses if any of `names` loses a value. Whatever else goes wrong is left to the full pass.
    pub(super) async fn round_trip_of(&self, update: &Update, names: &[ObjectName]) -> Result<(), Failure> {
        let (name, policy) = (self.planned.name(), self.operation.policy);
        let Some(version) = self.planned.spec().access_version() else { return Ok(()) };
        let (rewriter, mut harms) = (self.through(version, update), Harms::default());
        for name in names {
            if let Ok(Some(object)) = rewriter.cluster.object(&rewriter.collection, name).await {
                harms.add(name, rewriter.dry_run(object).await.unwrap_or_default());
            }
        }
        let findings = harms.of_round_trip(version, name, policy, false);
        if policy.refuses(&findings, name) { Err(Failure::Refused(findings)) } else { Ok(()) }
    }

    /// Ends with the first page that shows a loss, because clients' writes lose values until storage is back.
    async fn round_trip_through(&mut self, version: &ApiVersion, update: &Update) -> Result<Harms, Failure> {
        let (name, policy) = (self.planned.name(), self.operation.policy);
        let checkpoint = if update.migrates { self.checkpoint(update) } else { Checkpoint::default() };
        let (rewriter, drained_at) = (self.through(version, update), checkpoint.drained_at.clone());
        let is_unmoved = |object: &Object| drained_at.as_ref().and_then(|at| object.is_written_after(at)) != Some(true);
        let (mut pass, mut harms) = (Pass::new(&rewriter, checkpoint), Harms::default());
        while let Some(objects) = pass.next(is_unmoved).await? {
            rewriter.dry_run_all(objects, &mut harms).await?;
            if policy.refuses(&harms.of_round_trip(version, name, policy, update.migrates), name) {
                break;
            }
            if update.migrates {
                pass.save(&mut self.crd).await?;
            }
        }
        Ok(harms)
    }

    fn through(&self, version: &ApiVersion, update: &Update) -> Rewriter<'a> {
        let rewriter = Rewriter::new(self.operation, &self.crd.live, update, version, Relabel::Undefined);
        if update.migrates { rewriter.expecting_access() } else { rewriter }
    }
}

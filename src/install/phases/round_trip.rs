//! Dry-runs objects through their old version once storage has moved. Only that shows what the conversion webhook and
//! the new schema lose, and etcd still holds every value.

use std::time::Duration;

use tokio::time::Instant;

use super::{Job, way_back};
use crate::{
    bundle::ApiVersion,
    cluster::ClusterErrorKind,
    install::{error::Failure, pass::Pass, rewriter::Rewriter},
    plan::{
        Finding, Object, ObjectName, Resume, Rule, Update,
        migration::{Checkpoint, Harms, Milestone, Relabel, round_trip_versions},
        probe,
        run::Outcome,
    },
};

/// How long the search goes on after the first loss, so as to name more objects.
const NAMING_TIME: Duration = Duration::from_millis(100);

impl<'a> Job<'a> {
    pub(super) async fn round_trip(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (mut findings, name, policy) = (Vec::new(), self.planned.name(), self.operation.policy);
        let resumed = self.round_trip_checkpoint(update).position.map(|position| position.version);
        let mut versions = round_trip_versions(&self.crd.live);
        versions.drain(..versions.iter().position(|it| Some(it) == resumed.as_ref()).unwrap_or(0));
        for version in versions {
            match self.round_trip_through(&version, update).await {
                Ok(harms) => findings.extend(harms.of_round_trip(&version, name, policy, true)),
                Err(Failure::Cluster(error)) if error.kind() == ClusterErrorKind::Forbidden && !update.migrates => {
                    findings.push(self.operation.not_dry_run(
                        name,
                        "whether the conversion webhook loses values",
                        &error,
                    ));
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
        if policy.refuses(&findings, name) && !update.is_in_place {
            return self.move_storage_back(update, findings, None).await;
        }
        // `migrate` takes up the work of a run that died.
        if policy.refuses(&findings, name) && self.planned.awaits_round_trip() {
            let moved = Update { resume: Resume::Widened, ..Update::to(probe::as_it_was(self.planned), self.planned) };
            return self.move_storage_back(&moved, findings, None).await;
        }
        self.operation.commit_backup().await?;
        let checkpoint = match (Checkpoint { unverified: false, read_at: None, ..self.round_trip_checkpoint(update) }) {
            _ if policy.refuses(&findings, name) => None,
            it if update.migrates => Some(it.at(Milestone::Verified)),
            it => Some(Checkpoint { position: None, ..it }).filter(|it| it.drained_at.is_some()),
        };
        self.crd.save(checkpoint.as_ref()).await.map(|()| Outcome::found(findings))
    }

    /// `written_at` is for a write that this very phase has made.
    pub(super) async fn move_storage_back(
        &mut self,
        update: &Update,
        findings: Vec<Finding>,
        written_at: Option<String>,
    ) -> Result<Outcome, Failure> {
        let way = way_back(self.planned, update, self.notes.written_at.clone().or(written_at));
        let is_lossy = findings.iter().any(|finding| finding.rule == Rule::DataLoss);
        let resumed = "storage is moved back, and the rest of the definition that an earlier run wrote stays";
        let read_at = self.crd.live.last_checkpoint.as_ref().and_then(|checkpoint| checkpoint.read_at.clone());
        match self.refuse_and_revert(findings, &way).await? {
            Outcome::Reverted { findings, stays } if is_lossy => {
                let stays = stays.or((update.resume != Resume::No).then(|| resumed.into()));
                let mended = match read_at {
                    Some(read_at) => Box::pin(self.put_back_overwritten(update, &read_at)).await,
                    None => None,
                };
                let remarks: Vec<String> = stays.into_iter().chain(mended).collect();
                Ok(Outcome::Lossy { findings, stays: Some(remarks.join("; ")).filter(|it| !it.is_empty()) })
            }
            other => Ok(other),
        }
    }

    fn round_trip_checkpoint(&self, update: &Update) -> Checkpoint {
        if update.migrates { self.checkpoint(update) } else { self.crd.live.checkpoint().cloned().unwrap_or_default() }
    }

    /// Refuses if any of `names` loses a value. Whatever else goes wrong is left to the full pass.
    pub(super) async fn round_trip_of(&self, update: &Update, names: &[ObjectName]) -> Result<(), Failure> {
        let (name, policy) = (self.planned.name(), self.operation.policy);
        let Some(version) = self.planned.spec().access_version() else { return Ok(()) };
        let (rewriter, mut harms) = (self.through(version, update), Harms::new(policy));
        let started = Instant::now();
        for suspect in names {
            if let Ok(Some(object)) = rewriter.cluster.object(&rewriter.collection, suspect).await {
                harms.add(suspect, rewriter.dry_run(object).await.unwrap_or_default());
            }
            if started.elapsed() > NAMING_TIME
                && policy.refuses(&harms.of_round_trip(version, name, policy, false), name)
            {
                break;
            }
        }
        let findings = harms.of_round_trip(version, name, policy, false);
        if policy.refuses(&findings, name) { Err(Failure::Refused(findings)) } else { Ok(()) }
    }

    /// Ends with the first page that shows a loss, because clients' writes lose values until storage is back.
    async fn round_trip_through(&mut self, version: &ApiVersion, update: &Update) -> Result<Harms, Failure> {
        let (name, policy) = (self.planned.name(), self.operation.policy);
        let checkpoint = self.round_trip_checkpoint(update);
        let (rewriter, drained_at) = (self.through(version, update), checkpoint.drained_at.clone());
        let is_unmoved = |object: &Object| drained_at.as_ref().and_then(|at| object.is_written_after(at)) != Some(true);
        let (read_at, mut harms) = (checkpoint.read_at.clone(), Harms::new(policy));
        let mut pass = Pass::new(&rewriter, checkpoint);
        while let Some(objects) = pass.next(is_unmoved).await? {
            rewriter.dry_run_all(objects, &mut harms).await?;
            if policy.refuses(&harms.of_round_trip(version, name, policy, true), name) {
                return Ok(harms);
            }
            pass.save(&mut self.crd).await?;
        }
        if let Some(read_at) = read_at {
            Box::pin(self.find_overwritten_losses(&rewriter, &read_at, &mut harms)).await?;
        }
        Ok(harms)
    }

    fn through(&self, version: &ApiVersion, update: &Update) -> Rewriter<'a> {
        let rewriter = Rewriter::new(self.operation, &self.crd.live, update, version, Relabel::Undefined);
        if update.migrates { rewriter.expecting_access() } else { rewriter }
    }
}

//! Dry-runs objects through their old version once storage has moved. Only that shows what the conversion webhook and
//! the new schema lose, and etcd still holds every value.

use std::time::Duration;

use tokio::time::Instant;

use super::Job;
use crate::{
    change::{Update, migration::round_trip_versions},
    cluster::ClusterErrorKind,
    install::{error::Failure, pass::Pass, rewriter::Rewriter},
    model::{ApiVersion, Checkpoint, Milestone, Object, ObjectName, Rule},
    rules::{Finding, Harms, Question, Unverified, WebhookFault},
    run::{Alarm, Outcome},
};

/// How long the search goes on after the first loss, so as to name more objects.
const NAMING_TIME: Duration = Duration::from_millis(100);

impl<'a> Job<'a> {
    /// Without a `migration`, an update has moved storage, in this run or in one that died.
    pub(super) async fn round_trip(&mut self, migration: Option<&Update>) -> Result<Outcome, Failure> {
        let resumed = self.round_trip_checkpoint(migration).position.map(|position| position.version);
        let (mut versions, mut findings) = (round_trip_versions(&self.crd.live), Vec::new());
        versions.drain(..versions.iter().position(|it| Some(it) == resumed.as_ref()).unwrap_or(0));
        for through in versions {
            match self.round_trip_through(&through, migration).await {
                Ok(harms) => findings.extend(harms.of_round_trip(&through, true)),
                Err(Failure::Cluster(error)) if error.kind() == ClusterErrorKind::Forbidden && migration.is_none() => {
                    findings.push(Unverified::MayNotDryRun(Question::WebhookLosses, error.to_string()).finding());
                }
                Err(Failure::Cluster(error)) if error.is_conversion_failure() => {
                    let cause = WebhookFault::RoundTripFails { through, error: error.to_string() };
                    findings.push(Finding::new(Rule::WebhookUnreachable, cause));
                }
                Err(failure) => return Err(failure),
            }
        }
        if self.operation.policy.refuses(&findings, self.planned.name()) {
            return Err(Alarm::RoundTrip(findings).into());
        }
        self.operation.commit_backup().await?;
        let checkpoint =
            match (Checkpoint { unverified: false, read_at: None, ..self.round_trip_checkpoint(migration) }) {
                it if migration.is_some() => Some(it.at(Milestone::Verified)),
                it => Some(Checkpoint { position: None, ..it }).filter(|it| it.drained_at.is_some()),
            };
        self.crd.save(checkpoint.as_ref()).await.map(|()| Outcome::found(findings))
    }

    fn round_trip_checkpoint(&self, migration: Option<&Update>) -> Checkpoint {
        migration.map_or_else(|| self.crd.live.checkpoint().cloned().unwrap_or_default(), |it| self.checkpoint(it))
    }

    /// Raises an alarm if any of `names` loses a value. Whatever else goes wrong is left to the full pass.
    pub(super) async fn round_trip_of(&self, names: &[ObjectName]) -> Result<(), Failure> {
        let (name, policy) = (self.planned.name(), self.operation.policy);
        let Some(version) = self.planned.spec().access_version() else { return Ok(()) };
        let (rewriter, mut harms) = (Rewriter::new(self.operation, &self.crd.live, version), Harms::new(policy));
        let started = Instant::now();
        for suspect in names {
            if let Ok(Some(object)) = rewriter.cluster.object(&rewriter.collection, suspect).await {
                harms.add(suspect, rewriter.dry_run(object).await.unwrap_or_default());
            }
            if started.elapsed() > NAMING_TIME && policy.refuses(&harms.of_round_trip(version, false), name) {
                break;
            }
        }
        let findings = harms.of_round_trip(version, false);
        if policy.refuses(&findings, name) { Err(Alarm::RoundTrip(findings).into()) } else { Ok(()) }
    }

    /// Ends with the first page that shows a loss, because clients' writes lose values until storage is back.
    async fn round_trip_through(&mut self, version: &ApiVersion, migration: Option<&Update>) -> Result<Harms, Failure> {
        let (name, policy) = (self.planned.name(), self.operation.policy);
        let checkpoint = self.round_trip_checkpoint(migration);
        let (rewriter, drained_at) =
            (Rewriter::new(self.operation, &self.crd.live, version), checkpoint.drained_at.clone());
        let rewriter = if migration.is_some() { rewriter.expecting_access() } else { rewriter };
        let is_unmoved = |object: &Object| drained_at.as_ref().and_then(|at| object.is_written_after(at)) != Some(true);
        let (read_at, mut harms) = (checkpoint.read_at.clone(), Harms::new(policy));
        let mut pass = Pass::new(&rewriter, checkpoint);
        while let Some(objects) = pass.next(is_unmoved).await? {
            rewriter.dry_run_all(objects, &mut harms).await?;
            if policy.refuses(&harms.of_round_trip(version, true), name) {
                return Ok(harms);
            }
            pass.save(&mut self.crd).await?;
        }
        if let Some(read_at) = read_at {
            Box::pin(self.find_overwritten_losses(&rewriter, &read_at, &mut harms)).await?;
        }
        Ok(harms)
    }
}

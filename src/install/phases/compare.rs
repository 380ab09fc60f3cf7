//! Reads and dry-runs objects before a write and after it. Whatever worked before must still work.

use std::{slice, time::Duration};

use futures::StreamExt;
use tokio::time::{Instant, sleep_until};

use super::Job;
use crate::{
    change::{Update, migration::Harm, probe::trial},
    cluster::{Cluster, ClusterError, ClusterErrorKind, TimeLimit},
    install::{error::Failure, rewriter::Rewriter, rollback::ROLLBACK_LIMIT, teardown::is_drained},
    model::{ApiVersion, Depth, Live, Object},
    rules::{Baseline, Finding, Question, Unverified},
    run::{Alarm, Done, Notes, Outcome},
};

/// A dry run that nothing depends on does not wait long for an admission webhook that is down.
const SAMPLE_LIMIT: Duration = Duration::from_secs(2);

/// One version's objects, between the two readings.
struct Reading<'a> {
    baseline: Baseline<'a>,
    /// The resourceVersion at which they were read.
    revision: String,
    /// Why no more dry runs are made, once one could not be.
    obstacle: Option<ClusterError>,
}

impl Reading<'_> {
    /// A repair goes on without: the release's own rules must not stay undone for want of a permission.
    fn untried(&self, update: &Update) -> Option<Finding> {
        let error = self.obstacle.as_ref().filter(|_| self.baseline.tries_all && !update.is_repair)?;
        Some(match error.kind() {
            ClusterErrorKind::Forbidden => Unverified::MayNotDryRun(Question::Writes, error.to_string()).finding(),
            _ => Unverified::DryRunsFail(error.to_string()).finding(),
        })
    }
}

impl<'a> Job<'a> {
    /// Tries the update in a probe, which the run ends if this refuses.
    pub(super) async fn trial(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let operation = self.operation;
        let Some(probe) = trial::definition(&self.crd.live, update).filter(|_| !self.notes.is_tried) else {
            return Ok(Outcome::passed());
        };
        let readings = self.read_before(Baseline::for_trial(self.planned, update, operation.policy), update).await?;
        let limit = operation.brief_teardown();
        let is_drained = match operation.replace_and_drain(&mut self.crd, &probe, Some(&update.stated), limit).await {
            Ok(is_drained) => is_drained,
            // With its spares it can be too large. The comparison around the real write then settles the doubts.
            Err(Failure::Refused(_)) => return Ok(Outcome::passed()),
            Err(failure) => return Err(failure),
        };
        if !is_drained {
            self.crd.cluster.sleep(operation.options.settle_time).await?;
        }
        let findings = self.read_after(readings, update, &operation.cluster).await?;
        // Had someone ended the probe, the answers would be those of the old definition.
        let is_standing = |now: &Live| now.actual_spec().versions == self.crd.live.actual_spec().versions;
        self.crd.cluster.crd(self.planned.name()).await?.filter(is_standing).ok_or(Failure::Stale)?;
        let notes = Notes { is_tried: true, is_undrained: !is_drained, ..Notes::default() };
        Ok(Outcome::Done(Done { findings, notes, ..Done::default() }))
    }

    /// Writes the target, and raises an alarm if the objects fare worse under it.
    pub(super) async fn write_compared(&mut self, update: &Update) -> Result<Outcome, Failure> {
        if !update.objects.needs_comparison {
            return Box::pin(self.write_saving_late_values(update)).await;
        }
        let (operation, interim) = (self.operation, self.crd.live.clone());
        let before = if update.migrates() { &interim } else { self.planned };
        let is_tried = self.notes.is_tried && !update.migrates();
        let readings =
            self.read_before(Baseline::for_write(before, update, operation.policy, is_tried), update).await?;
        let teardown = operation.watch_teardown(&self.crd).await;
        let outcome = Box::pin(self.write_saving_late_values(update)).await?;
        // The end of the run does not cut this short: it is what makes the write safe.
        let (cluster, written) = (operation.cluster.regardless(ROLLBACK_LIMIT), Instant::now());
        if !is_drained(teardown, operation.brief_teardown()).await {
            sleep_until(written + operation.options.settle_time).await;
        }
        match (self.read_after(readings, update, &cluster).await?, outcome) {
            (findings, _) if operation.policy.refuses(&findings, before.name()) => Err(Alarm::Hurt(findings).into()),
            (findings, Outcome::Done(done)) => Ok(Outcome::Done(Done { findings, ..done })),
            _ => Err(Failure::Impossible),
        }
    }

    async fn read_before<'b>(&self, all: Vec<Baseline<'b>>, update: &Update) -> Result<Vec<Reading<'b>>, Failure> {
        let (cluster, policy, mut readings) = (&self.operation.cluster, self.operation.policy, Vec::new());
        for baseline in all {
            let mut reading = Reading { baseline, revision: String::new(), obstacle: None };
            let version = reading.baseline.before.clone();
            match self.read(&mut reading, &version, cluster, false).await {
                Ok(()) => match reading.untried(update) {
                    Some(finding) if policy.refuses(slice::from_ref(&finding), self.planned.name()) => {
                        return Err(Failure::Refused(vec![finding]));
                    }
                    _ => readings.push(reading),
                },
                // What does not work now cannot be broken.
                Err(error) if error.kind() == ClusterErrorKind::Other => {}
                Err(error) => return Err(error.into()),
            }
        }
        Ok(readings)
    }

    async fn read_after(
        &self,
        all: Vec<Reading<'_>>,
        update: &Update,
        cluster: &Cluster,
    ) -> Result<Vec<Finding>, Failure> {
        let (operation, mut findings) = (self.operation, Vec::new());
        // An injector may need a moment to add the CA.
        let cluster = cluster.awaiting_conversion(operation.options.settle_time).expecting_access();
        for mut reading in all {
            let version = reading.baseline.after.clone();
            let result = self.read(&mut reading, &version, &cluster, true).await;
            findings.extend(reading.baseline.findings().into_iter().chain(reading.untried(update)));
            match result {
                Ok(()) => {}
                Err(error) if error.is_conversion_failure() => {
                    findings.push(reading.baseline.unconverted(error.to_string()));
                    break;
                }
                Err(error) if error.kind() == ClusterErrorKind::Other => {
                    findings.push(Unverified::Unlisted { version: Some(version), error: error.to_string() }.finding());
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(findings)
    }

    async fn read(
        &self,
        Reading { baseline, revision, obstacle }: &mut Reading<'_>,
        version: &ApiVersion,
        cluster: &Cluster,
        is_after: bool,
    ) -> Result<(), ClusterError> {
        let _slot = cluster.unless_ended(self.operation.scans.acquire()).await?;
        let mut rewriter = Rewriter::new(self.operation, &self.crd.live, version);
        // Samples are few, so they can wait for a webhook that the change depends on.
        let patience = if is_after { self.operation.options.settle_time } else { Duration::ZERO };
        let limit = if baseline.tries_all { ROLLBACK_LIMIT } else { SAMPLE_LIMIT } + patience;
        rewriter.cluster = cluster.quiet().with_limit(TimeLimit::PerStep(limit));
        let pages = cluster.objects(&rewriter.collection, Depth::Content);
        let mut pages = pages.at_revision(is_after.then_some(revision));
        while let Some(page) = pages.next().await? {
            revision.clone_from(&pages.listed_at);
            let mut objects = page.items;
            objects.retain(|object| if is_after { baseline.read_after(object) } else { baseline.read_before(object) });
            let dry_runs: Vec<_> = objects.iter().map(|object| dry_run(&rewriter, object)).collect();
            let mut answers = cluster.side_by_side(dry_runs);
            while obstacle.is_none()
                && let Some((object, answer)) = answers.next().await
            {
                match answer {
                    Ok(None) => {}
                    Ok(Some(harm)) if is_after => baseline.failed_after(object, harm),
                    Ok(Some(harm)) => baseline.failed_before(object, harm),
                    Err(error) if error.is_conversion_failure() && is_after => return Err(error),
                    Err(error) if error.is_conversion_failure() => baseline.failed_before(object, Harm::Wiped),
                    Err(error) => *obstacle = Some(error),
                }
            }
        }
        Ok(())
    }
}

/// Why a write to `object` would fail, if it would. What conversion drops from one is for the round trip to find.
async fn dry_run<'o>(rewriter: &Rewriter<'_>, object: &'o Object) -> (&'o Object, Result<Option<Harm>, ClusterError>) {
    let answer = match rewriter.dry_run(object.clone()).await {
        Ok(harms) => Ok(harms.into_iter().find(|harm| !matches!(harm, Harm::Lost { .. }))),
        Err(Failure::Cluster(error)) if error.kind() == ClusterErrorKind::Other && !error.is_conversion_failure() => {
            Ok(Some(Harm::Denied("an error of the API server. See what kubectl says when one is edited".into())))
        }
        Err(Failure::Cluster(error)) => Err(error),
        Err(failure) => Ok(Some(Harm::Denied(rewriter.operation.describe(&rewriter.collection.resource(), &failure)))),
    };
    (object, answer)
}

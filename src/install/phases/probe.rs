//! Serves the next storage version, and tries the conversion webhook, before storage moves. Afterwards would be too
//! late: the server accepts the move, fails every read, and rejects the way back.

use std::time::Duration;

use super::Job;
use crate::{
    change::{Update, probe},
    cluster::{ClusterErrorKind, Collection},
    install::{error::Failure, teardown::MAX_TEARDOWN},
    model::{ApiVersion, Depth, Rule},
    rules::{Finding, Unverified, WebhookFault},
    run::{Done, Notes, Outcome},
};

const READ_LIMIT: Duration = Duration::from_secs(15);

impl Job<'_> {
    pub(super) async fn probe(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let (operation, Some(to)) = (self.operation, update.target.spec.storage()) else {
            return Ok(Outcome::passed());
        };
        self.check_right_to_probe().await?;
        let mut notes = Notes::default();
        if let Some(definition) = probe::definition(&self.crd.live, update) {
            let was_served = self.crd.live.actual_spec().serves(to);
            let limit = if update.migrates() { MAX_TEARDOWN } else { operation.brief_teardown() };
            let is_drained =
                operation.replace_and_drain(&mut self.crd, &definition, Some(&update.stated), limit).await?;
            notes.is_undrained = !is_drained;
            notes.written_at = Some(self.crd.live.resource_version.clone()).filter(|_| !definition.spec.has_webhook());
            // A version that was served already would answer, for a moment, with its old rules and webhook.
            if was_served && !is_drained {
                self.crd.cluster.sleep(operation.options.settle_time).await?;
            }
        }
        let refusal = if update.objects.needs_probe { self.try_conversion(to).await? } else { None };
        if refusal.is_none() && update.needs_round_trip(operation.policy) {
            notes.suspects = self.find_suspects(to).await?;
        }
        Ok(Outcome::Done(Done { findings: refusal.into_iter().collect(), notes, ..Done::default() }))
    }

    async fn try_conversion(&self, to: &ApiVersion) -> Result<Option<Finding>, Failure> {
        let (cluster, spec, name) = (&self.crd.cluster, self.crd.live.spec(), self.crd.live.name());
        let from = spec.storage().unwrap_or(to);
        let versions: Vec<&ApiVersion> = [to, from].into_iter().filter(|it| *it == to || spec.serves(it)).collect();
        // An injector may need a moment to add the CA.
        let mut poll = cluster.poll().at_most(self.operation.options.settle_time);
        let error = loop {
            match cluster.within(READ_LIMIT).convert_one(spec, &versions).await {
                Ok(()) => return Ok(None),
                Err(error) if !poll.again().await? => break error,
                Err(_) => {}
            }
        };
        // Someone else may have ended the probe.
        if !cluster.crd(name).await?.is_some_and(|now| now.actual_spec().serves(to)) {
            return Err(Failure::Stale);
        }
        let cause = WebhookFault::ProbeFails { from: from.clone(), to: to.clone(), error: error.to_string() };
        Ok(Some(Finding::new(Rule::WebhookUnreachable, cause)))
    }

    /// Before anything is written for a probe that could not be made.
    async fn check_right_to_probe(&self) -> Result<(), Failure> {
        let (live, cluster) = (&self.crd.live, self.crd.cluster.within(READ_LIMIT));
        let Some(collection) = Collection::of(live.spec()) else { return Ok(()) };
        match cluster.for_each_object(&collection, Depth::Existence, |_| {}).await {
            Err(error) if error.kind() == ClusterErrorKind::Forbidden => {
                Err(Failure::Refused(vec![Unverified::MayNotProbe(error.to_string()).finding()]))
            }
            _ => Ok(()),
        }
    }
}

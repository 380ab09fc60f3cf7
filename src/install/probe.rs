//! Tries a conversion webhook before storage moves. Afterwards would be too late: the server accepts the move, fails
//! every read, and rejects the way back.

use std::time::Duration;

use tokio::time::sleep;

use super::{Operation, error::Setback, write::replace};
use crate::{
    bundle::ApiVersion,
    cluster::{Backoff, ClusterError, ClusterErrorKind, Collection},
    plan::{Depth, Finding, Live, Rule, Severity, Step, probe},
};

const READ_LIMIT: Duration = Duration::from_secs(15);

/// For `plan`, which cannot probe because it never writes.
pub(super) fn announce(step: &mut Step) {
    if needs_probe(step) {
        let message = "storage would move, and the probe of the conversion webhook is still to be made: \
                       apply makes it first, and refuses if it fails.";
        step.findings.push(Finding { severity: Severity::Warning, ..Finding::new(Rule::WebhookUnreachable, message) });
    }
}

fn needs_probe(step: &Step) -> bool {
    step.update().is_some_and(|(_, update)| update.needs_probe)
}

impl Operation<'_> {
    /// Makes the probes that are due. Unless all pass, every probed CRD is put back. Returns those that had changed.
    pub(super) async fn probe_webhooks(&self, steps: &mut [Step]) -> Result<Vec<String>, ClusterError> {
        let mut due: Vec<&mut Step> = steps.iter_mut().filter(|step| step.writes() && needs_probe(step)).collect();
        let probed = self.together(due.iter_mut().map(|step| self.probe(step)).collect()).await;
        let all_were_made = probed.as_ref().is_ok_and(|stale| stale.iter().all(Option::is_none));
        if !all_were_made || due.iter().any(|step| step.is_stopped()) {
            self.end_probes(due).await?;
        }
        Ok(probed?.into_iter().flatten().collect())
    }

    async fn probe(&self, step: &mut Step) -> Result<Option<String>, ClusterError> {
        match self.try_probe(step).await {
            Ok(()) => {}
            Err(Setback::Stale) => return Ok(Some(step.name.clone())),
            Err(setback) => self.note_setback(step, setback)?,
        }
        Ok(None)
    }

    async fn try_probe(&self, step: &mut Step) -> Result<(), Setback> {
        let Some((live, update)) = step.update() else { return Ok(()) };
        let (Some(from), Some(to)) = (live.spec().storage().cloned(), update.next_spec().storage().cloned()) else {
            return Ok(());
        };
        let spec = live.spec().clone();
        self.check_right_to_probe(live).await?;
        if let Some(definition) = probe::definition(live, update) {
            let was_served = live.actual_spec().serves(&to);
            self.probed().push(step.name.clone());
            step.live = Some(replace(&self.cluster, live, &definition, &update.stated).await?);
            // A version that was served already would answer, for a moment, without the new webhook.
            if was_served {
                sleep(self.options.settle_time).await;
            }
        }
        let versions: Vec<&ApiVersion> = [&to, &from].into_iter().filter(|it| **it == to || spec.serves(it)).collect();
        // An injector may need a moment to add the CA.
        let (give_up, mut backoff) = (self.cluster.within(self.options.settle_time).deadline(), Backoff::polling());
        let error = loop {
            match self.cluster.within(READ_LIMIT).convert_one(&spec, &versions).await {
                Ok(()) => return Ok(()),
                Err(error) if !backoff.pause_before(give_up).await => break error,
                Err(_) => {}
            }
        };
        // Someone else may have ended the probe.
        if !self.cluster.crd(&step.name).await?.is_some_and(|now| now.actual_spec().serves(&to)) {
            return Err(Setback::Stale);
        }
        let message = format!(
            "storage would move from {from} to {to}, and an object cannot be converted: {error}. Every read and write \
             would fail, with no way back. Start the webhook first, or go ahead with --allow webhook-unreachable={}",
            step.name
        );
        Err(Setback::Refused(Finding::new(Rule::WebhookUnreachable, message)))
    }

    /// Before anything is written for a probe that could not be made.
    async fn check_right_to_probe(&self, live: &Live) -> Result<(), Setback> {
        let Some(version) = live.spec().access_version() else { return Ok(()) };
        let collection = Collection::new(live.spec(), version);
        match self.cluster.within(READ_LIMIT).for_each_object(&collection, Depth::Existence, |_| {}).await {
            Err(error) if error.kind() == ClusterErrorKind::Forbidden => {
                let message = format!(
                    "storage would move, and the webhook cannot be probed: {error}. Grant what crd-bootstrap manifests \
                     rbac prints, or go ahead unchecked with --allow unverified={}",
                    live.name()
                );
                Err(Setback::Refused(Finding::new(Rule::Unverified, message)))
            }
            _ => Ok(()),
        }
    }
}

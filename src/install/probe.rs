//! Tries a conversion webhook before storage moves. Afterwards would be too late: the server accepts the move, fails
//! every read, and rejects the way back.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use super::{Operation, error::Setback, write::replace};
use crate::{
    bundle::{ApiVersion, Spec},
    cluster::{Backoff, Cluster, ClusterError, ClusterErrorKind, Patience},
    plan::{Finding, Live, Rule, Severity, Step, probe},
};

const READ_LIMIT: Duration = Duration::from_secs(15);
const UNDO_LIMIT: Duration = Duration::from_secs(30);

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
        if !all_were_made || due.iter().any(|step| step.is_refused() || step.error.is_some()) {
            // The time that the user gave us may be up, and this must still be done.
            let cluster = self.cluster.with_patience(Patience::Until(Instant::now() + UNDO_LIMIT));
            for step in due {
                if let Err(setback) = undo(&cluster, step).await {
                    self.note_setback(step, setback)?;
                }
            }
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
        let versions: Vec<&ApiVersion> = [&to, &from].into_iter().filter(|it| **it == to || spec.serves(it)).collect();
        if let Some(definition) = probe::definition(live, update) {
            let was_served = live.actual_spec().serves(&to);
            step.live = Some(replace(&self.cluster, live, &definition, &update.stated).await?);
            // A version that was served already would answer, for a moment, without the new webhook.
            if was_served {
                sleep(self.options.settle_time).await;
            }
        }
        // An injector may need a moment to add the CA.
        let (give_up, mut backoff) = (self.cluster.within(self.options.settle_time).deadline(), Backoff::polling());
        let error = loop {
            match self.cluster.within(READ_LIMIT).convert_one(&spec, &versions).await {
                Ok(()) => return Ok(()),
                Err(error) if error.kind() == ClusterErrorKind::Forbidden => return Err(error.into()),
                Err(error) if !backoff.pause_before(give_up).await => break error,
                Err(_) => {}
            }
        };
        let message = format!(
            "storage would move from {from} to {to}, and an object cannot be converted: {error}. Every read and write \
             would fail, with no way back. Start the webhook first, or go ahead with --allow webhook-unreachable={}",
            step.name
        );
        Err(Setback::Refused(Finding::new(Rule::WebhookUnreachable, message)))
    }
}

async fn undo(cluster: &Cluster, step: &mut Step) -> Result<(), Setback> {
    let mut backoff = Backoff::polling();
    loop {
        let Some(live) = cluster.crd(&step.name).await?.filter(|live: &Live| live.probing.is_some()) else {
            return Ok(());
        };
        let states_nothing = Spec { fields: serde_json::Map::new(), versions: Vec::new() };
        match replace(cluster, &live, &probe::as_it_was(&live), &states_nothing).await {
            Err(Setback::Stale) if backoff.pause_before(cluster.deadline()).await => {}
            restored => return restored.map(|live| step.live = Some(live)),
        }
    }
}

//! Tells of what a round changed, once: in the log, the counters and Kubernetes Events.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, task::JoinSet};

use super::{Replica, health::Standing};
use crate::{
    cluster::{Event, Patience},
    plan::{Action, Finding, State, Step},
};

/// Events are a courtesy. When this many are waiting, more are dropped.
const QUEUE_LENGTH: usize = 1024;

pub(super) struct Announcer {
    replica: Arc<Replica>,
    events: mpsc::Sender<Event>,
}

pub(super) fn start(replica: Arc<Replica>, tasks: &mut JoinSet<()>) -> Announcer {
    let (events, mut queue) = mpsc::channel(QUEUE_LENGTH);
    let announcer = Announcer { replica: replica.clone(), events };
    tasks.spawn(async move {
        while let Some(event) = queue.recv().await {
            let cluster = replica.cluster().await.with_patience(Patience::PerStep(Duration::from_secs(10)));
            if let Err(error) = cluster.record(&event, &replica.identity).await {
                tracing::debug!("could not record an Event: {error}");
            }
        }
    });
    announcer
}

impl Announcer {
    pub fn announce(&self, step: &Step, now: &Standing, before: Option<&Standing>, is_leading: bool) {
        let (crd, report, bundle) = (step.name.as_str(), &now.report, self.replica.bundle.id());
        let reason = report.reason.as_deref().unwrap_or_default();
        if step.is_written {
            let existed = before.is_some_and(|it| it.report.state != Some(State::Missing));
            let (event, message) = match report.action {
                Action::Create if existed => ("Recreated", format!("it was deleted; created it again from {bundle}")),
                Action::Create => ("Created", format!("created from {bundle}")),
                _ if step.is_repair => ("Repaired", format!("put back to {bundle} ({reason})")),
                _ => ("Updated", format!("updated to {bundle} ({reason})")),
            };
            self.replica.metrics.count_write(crd, matches!(event, "Recreated" | "Repaired"));
            tracing::info!(crd, action = %report.action, "{message}");
            report.findings.iter().for_each(|finding| tracing::warn!(crd, rule = %finding.rule, "{}", finding.message));
            self.record(step, event, false, message);
        }
        if report.action == Action::Newer && before.is_none_or(|it| it.report.action != Action::Newer) {
            tracing::info!(crd, action = %report.action, "left alone: {reason}");
        }

        // Counts of objects in a message change all the time, so a refusal is the same one if its rule is.
        let is_known =
            |finding: &&Finding| before.is_some_and(|it| it.report.errors().any(|known| known.rule == finding.rule));
        for finding in report.errors().filter(|finding| !is_known(finding)) {
            self.replica.metrics.count_refusal(finding.rule);
            tracing::error!(crd, action = %report.action, rule = %finding.rule, "{}", finding.message);
            // A follower's refusal is why it stays one, so it is as much worth an Event as a leader's.
            self.record(step, "Refused", true, format!("{bundle} is refused: {finding}"));
        }
        if let Some(error) = report.error.as_ref().filter(|_| before.is_none_or(|it| it.report.error != report.error)) {
            tracing::error!(crd, "{error}");
            if is_leading {
                self.record(step, "Failed", true, error.clone());
            }
        }
        if let Some(rival) = now.rival.as_ref().filter(|_| before.is_none_or(|it| it.rival != now.rival)) {
            let message =
                format!("{rival} keeps rewriting it, so repairs are slowing down. Stop it from managing this CRD.");
            tracing::warn!(crd, manager = rival, "{message}");
            self.record(step, "Contested", true, message);
        }
    }

    fn record(&self, step: &Step, reason: &'static str, is_warning: bool, message: String) {
        let uid = step.live.as_ref().map(|live| live.uid.clone()).unwrap_or_default();
        let _ = self.events.try_send(Event { crd: step.name.clone(), uid, is_warning, reason, message });
    }
}

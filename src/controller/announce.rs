//! Reports what a round changed, once: in the log, the counters and Kubernetes Events.

use std::{sync::Arc, time::Duration};

use tokio::{sync::mpsc, task::JoinSet};

use super::{Replica, health::CrdHealth, leadership::Role};
use crate::{
    cluster::{Event, TimeLimit},
    model::{Action, Rule, State},
    render::{CrdReport, Finding},
};

/// Events are best effort. When this many are waiting, more are dropped.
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
            let cluster = replica.cluster().await.with_limit(TimeLimit::PerStep(Duration::from_secs(10)));
            if let Err(error) = cluster.record_in(&replica.settings.event_namespace, &event, &replica.identity).await {
                tracing::debug!("could not record an Event: {error}");
            }
        }
    });
    announcer
}

impl Announcer {
    pub fn announce(&self, now: &CrdHealth, before: Option<&CrdHealth>, role: Role) {
        let (crd, report, bundle) = (now.report.name.as_str(), &now.report, self.replica.bundle.id());
        let reason = report.reason.as_deref().unwrap_or_default();
        if report.detail.is_written {
            let existed = before.is_some_and(|it| it.report.state != Some(State::Missing));
            let (event, message) = match report.action {
                Action::Create if existed => ("Recreated", format!("it was deleted; created it again from {bundle}")),
                Action::Create => ("Created", format!("created from {bundle}")),
                _ if report.detail.has_put_back_fields => {
                    ("Repaired", restored(report, &format!("{bundle} ({reason})")))
                }
                _ if report.detail.is_repair => ("Repaired", format!("put back to {bundle} ({reason})")),
                _ => ("Updated", format!("updated to {bundle} ({reason})")),
            };
            self.replica.metrics.count_write(crd, matches!(event, "Recreated" | "Repaired"));
            tracing::info!(crd, action = %report.action, "{message}");
            for finding in report.findings.iter().filter(|it| !it.is_error() && !it.is_folded()) {
                tracing::warn!(crd, rule = %finding.rule, "{}", finding.message);
            }
            self.record(report, event, report.detail.has_put_back_fields, message);
        }
        if report.action == Action::Newer && before.is_none_or(|it| it.report.action != Action::Newer) {
            tracing::info!(crd, action = %report.action, "left alone: {reason}");
        }

        // Counts of objects in a message change all the time, so a refusal is the same one if its rule is.
        let is_known =
            |finding: &&Finding| before.is_some_and(|it| it.report.errors().any(|known| known.rule == finding.rule));
        for finding in report.errors().filter(|finding| !is_known(finding)) {
            self.replica.metrics.count_refusal(finding.rule);
            tracing::error!(crd, action = %report.action, rule = %finding.rule, reason, "{}", finding.message);
            // A follower records this too, because the refusal is why it does not take over.
            self.record(report, "Refused", true, format!("{bundle} is refused: {finding}"));
        }
        if let Some(error) = report.error.as_ref().filter(|_| before.is_none_or(|it| it.report.error != report.error)) {
            tracing::error!(crd, "{error}");
            if role == Role::Leader {
                self.record(report, "Failed", true, error.clone());
            }
        }
        if let Some(rival) = now.rival.as_ref().filter(|_| before.is_none_or(|it| it.rival != now.rival)) {
            let message =
                format!("{rival} keeps rewriting it, so repairs are slowing down. Stop it from managing this CRD.");
            tracing::warn!(crd, manager = rival, "{message}");
            self.record(report, "Contested", true, message);
        }
    }

    fn record(&self, report: &CrdReport, reason: &'static str, is_warning: bool, message: String) {
        let uid = report.detail.revision.as_ref().map(|revision| revision.uid.clone()).unwrap_or_default();
        let _ = self.events.try_send(Event { crd: report.name.clone(), uid, is_warning, reason, message });
    }
}

fn restored(report: &CrdReport, release: &str) -> String {
    let hidden = report.findings.iter().filter(|finding| finding.rule == Rule::DataLoss && !finding.is_error());
    let hidden: String = hidden.map(|finding| format!(" {}", finding.message)).collect();
    format!(
        "put back to {release}. The other schema pruned fields, so values may have been lost from objects that were \
         written meanwhile.{hidden}"
    )
}

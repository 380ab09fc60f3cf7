//! `prune`: the only code that deletes.

use serde_json::json;

use super::Job;
use crate::{cluster::ClusterError, install::error::Failure, rules::CONFIRM_DELETE_ANNOTATION, run::Outcome};

impl Job<'_> {
    pub(super) async fn delete(&mut self) -> Result<Outcome, Failure> {
        // Checking the others took time, in which an object may have appeared. No precondition can cover objects.
        if let Some(refusal) = self.operation.check_is_empty(&self.crd.live).await? {
            return Err(Failure::Refused(vec![refusal]));
        }
        match self.delete_past_guard().await {
            Err(error) if !error.says_absent(self.planned.name()) => Err(error.into()),
            _ => Ok(Outcome::passed()),
        }
    }

    pub(super) async fn await_deletion(&mut self) -> Result<Outcome, Failure> {
        let (cluster, name) = (&self.crd.cluster, self.planned.name());
        let mut poll = cluster.poll();
        while let Some(live) = cluster.crd(name).await?.filter(|live| live.uid == self.planned.uid) {
            if !poll.again().await? {
                self.crd.live = live;
                let describe = self.operation.options.voice.shell.describe_crd(name);
                return Err(Failure::Failed(format!("deleted, and still terminating. See: {describe}")));
            }
        }
        Ok(Outcome::passed())
    }

    /// Confirms the deletion if the guard policy asks for that, and withdraws the confirmation if it then fails.
    async fn delete_past_guard(&self) -> Result<(), ClusterError> {
        let (cluster, live, permit) = (&self.crd.cluster, &self.crd.live, self.crd.permit);
        match cluster.delete_crd(live, permit).await {
            Err(denial)
                if denial.rejection(None).is_some() && denial.to_string().contains(CONFIRM_DELETE_ANNOTATION) => {}
            other => return other,
        }
        let annotate = |precondition, value| {
            cluster.annotate_crd(live.name(), precondition, (CONFIRM_DELETE_ANNOTATION, value), permit)
        };
        let confirmed = annotate(live.precondition(), Some(live.name())).await?;
        let deleted = cluster.delete_crd(&confirmed, permit).await;
        if deleted.is_err() {
            annotate(json!({"uid": live.uid}), None).await?;
        }
        deleted
    }
}

//! `prune`: the only code that deletes a CRD.

use std::time::Duration;

use serde_json::json;
use tokio::time::{Instant, timeout_at};

use super::Job;
use crate::{
    change::Change,
    cluster::{ClusterError, Watched},
    install::{
        error::Failure,
        saving::{Coverage, Saver},
        scan::collection,
    },
    model::Object,
    rules::CONFIRM_DELETE_ANNOTATION,
    run::Outcome,
};

/// If finalizers hold the CRD, the watch stays open. The server holds a create that races with the deletion for 5 s.
const LAST_WRITES: Duration = Duration::from_secs(6);

impl Job<'_> {
    pub(super) async fn back_up_all(&mut self) -> Result<Outcome, Failure> {
        if self.crd.live.is_established {
            self.operation.save_crd(&mut self.crd.live).await?;
        }
        Ok(Outcome::passed())
    }

    pub(super) async fn delete(&mut self, change: &Change) -> Result<Outcome, Failure> {
        let (Change::Delete(what), name, policy) = (change, self.planned.name(), self.operation.policy) else {
            return Err(Failure::Impossible);
        };
        if what.saves(name, policy) && self.crd.live.is_established {
            return self.delete_saving_late_objects().await;
        }
        // Checking the others took time, in which an object may have appeared. No precondition can cover objects.
        let findings = Vec::from_iter(self.operation.check_is_empty(&self.crd.live, *what).await?);
        if policy.refuses(&findings, name) {
            return Err(Failure::Refused(findings));
        }
        self.delete_unless_gone().await.map(|()| Outcome::passed())
    }

    /// Adds to the backup what has been written since, and then what is written until the deletion takes hold.
    async fn delete_saving_late_objects(&self) -> Result<Outcome, Failure> {
        let (operation, live, objects) = (self.operation, &self.crd.live, collection(&self.crd.live)?);
        // Deleting one CRD's objects may have begun to delete another's.
        let is_intact = |object: &Object| !object.is_being_deleted();
        let saver = || Saver::new(operation, live, &objects.version, Coverage::Whole);
        let (mut listed, mut watched) = (saver(), saver());
        let seen = listed.list(None, |object| is_intact(object).then(Vec::new)).await?;
        listed.finish().await?;
        operation.commit_backup().await?;
        let mut watch = self.crd.cluster.watch_objects(&objects, &seen).await?;
        self.delete_unless_gone().await?;
        let (until, mut is_complete) = (Instant::now() + LAST_WRITES, true);
        while let Ok(event) = timeout_at(until, watch.next()).await {
            let Watched::Written(object) = event else {
                is_complete = matches!(event, Watched::End);
                break;
            };
            if is_intact(&object) {
                watched.save(&object, &[]).await?;
            }
        }
        watched.finish().await?;
        operation.commit_backup().await?;
        let lapse =
            "deleted, but the watch of its objects broke, so the backup may lack what was written in that moment";
        if is_complete { Ok(Outcome::passed()) } else { Err(Failure::Failed(lapse.into())) }
    }

    async fn delete_unless_gone(&self) -> Result<(), Failure> {
        match self.delete_past_guard().await {
            Err(error) if !error.says_absent(self.planned.name()) => Err(error.into()),
            _ => Ok(()),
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

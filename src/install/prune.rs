//! `prune`: the only code that deletes.

use serde_json::{Value, json};

use super::{Error, Operation, error::Setback, usable::count_objects};
use crate::{
    bundle::to_json,
    cluster::{Backoff, ClusterError, ClusterErrorKind},
    plan::{
        Action, Live, Plan, Report, State, Step, Work, permissions,
        prune::{self, CONFIRM_DELETE_ANNOTATION},
    },
};

impl Operation<'_> {
    /// Deletes all of `names`, or none if any is refused.
    pub async fn prune(&self, names: &[&str]) -> Result<Report, Error> {
        self.explaining(self.prune_named(names).await, || permissions::to_prune(names)).await
    }

    async fn prune_named(&self, names: &[&str]) -> Result<Report, Error> {
        let mut steps = self.together(names.iter().map(|name| self.plan_pruning(name)).collect()).await?;
        steps.sort_by(|one, other| one.name.cmp(&other.name));
        let is_refused = steps.iter().any(Step::is_refused);
        for step in steps.iter_mut().filter(|step| step.action() == Action::Orphan) {
            if is_refused {
                step.work = Work::Nothing(Action::Held);
            } else if let Err(setback) = self.remove(step).await {
                self.note_setback(step, setback)?;
            }
        }
        Error::unless_complete(Plan { bundle: self.bundle.id().clone(), steps }.report())
    }

    async fn plan_pruning(&self, name: &str) -> Result<Step, ClusterError> {
        let live = self.cluster.crd(name).await?;
        let mut objection = prune::objection(self.bundle, name, live.as_ref());
        if let (Some(live), None) = (&live, &objection) {
            objection = match count_objects(&self.cluster, live).await {
                Ok(objects) => prune::has_objects(name, &objects),
                Err(Setback::Cluster(error)) if error.kind() != ClusterErrorKind::Other => return Err(error),
                Err(Setback::Cluster(error)) => Some(prune::cannot_count(&error.to_string())),
                Err(_) => Some(prune::cannot_count("no version is served")),
            };
        }
        let mut step = match live {
            // An earlier run may have been killed after deleting it.
            None => Step::new(name, None, Work::Nothing(Action::Unchanged)).because("not in the cluster"),
            live => Step::new(name, live, Work::Nothing(Action::Orphan)),
        };
        step.findings.extend(objection);
        Ok(step)
    }

    async fn remove(&self, step: &mut Step) -> Result<(), Setback> {
        let (deadline, mut backoff) = (self.cluster.deadline(), Backoff::polling());
        // Checking the others took time, in which an object may have appeared. No precondition can cover objects.
        let uid = loop {
            *step = self.plan_pruning(&step.name).await?;
            let Some(live) = step.live.as_ref().filter(|_| !step.is_refused()) else { return Ok(()) };
            match self.delete(live).await {
                Err(error) if error.is_conflict() && backoff.pause_before(deadline).await => {}
                Err(error) if !error.says_absent(live.name()) => return Err(error.into()),
                _ => break live.uid.clone(),
            }
        };
        step.work = Work::Nothing(Action::Pruned);
        while self.cluster.crd(&step.name).await?.is_some_and(|live| live.uid == uid) {
            if !backoff.pause_before(deadline).await {
                step.state = Some(State::Terminating);
                return Err(Setback::Stuck(format!(
                    "deleted, and still terminating. See: kubectl describe crd {}",
                    step.name
                )));
            }
        }
        step.state = Some(State::Missing);
        Ok(())
    }

    /// Confirms the deletion if the guard policy asks for that, and withdraws the confirmation if it then fails.
    async fn delete(&self, live: &Live) -> Result<(), ClusterError> {
        match self.cluster.delete_crd(live).await {
            Err(denial)
                if denial.rejection(None).is_some() && denial.to_string().contains(CONFIRM_DELETE_ANNOTATION) => {}
            other => return other,
        }
        let annotate = |mut metadata: Value, value: Option<&str>| {
            metadata["annotations"] = json!({CONFIRM_DELETE_ANNOTATION: value});
            self.cluster.merge_into_crd(live.name(), to_json(&json!({"metadata": metadata})))
        };
        let confirmed = annotate(live.precondition(), Some(live.name())).await?;
        let deleted = self.cluster.delete_crd(&confirmed).await;
        if deleted.is_err() {
            annotate(json!({"uid": live.uid}), None).await?;
        }
        deleted
    }
}

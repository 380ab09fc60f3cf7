//! `migrate`: rewrites objects under the definitions that the cluster already has.

use serde_json::Value;

use super::{Error, Operation, error::Setback};
use crate::{
    cluster::{Backoff, ClusterError, Collection},
    plan::{Action, Depth, Live, Plan, Report, Stamps, State, Step, Update, Work, managed_fields, permissions},
};

impl Operation<'_> {
    /// Migrates `names`, which need not be in the bundle; with none, the bundle's CRDs.
    pub async fn migrate(&self, names: &[&str]) -> Result<Report, Error> {
        let names = if names.is_empty() { self.bundle.crd_names().collect() } else { names.to_vec() };
        self.explaining(self.migrate_named(&names).await, || permissions::to_migrate(&names)).await
    }

    async fn migrate_named(&self, names: &[&str]) -> Result<Report, Error> {
        let mut plan = Plan { bundle: self.bundle.id().clone(), steps: Vec::new() };
        let mut open: Vec<String> = names.iter().map(|&name| name.to_owned()).collect();
        let (mut contended_until, mut backoff) = (None, Backoff::polling());
        loop {
            plan.steps.retain(|step| !open.contains(&step.name));
            plan.steps.extend(self.together(open.iter().map(|name| self.plan_migration(name)).collect()).await?);
            plan.steps.sort_by(|one, other| one.name.cmp(&other.name));
            plan.hold_all_if_refused();
            self.check_retirements(&mut plan.steps).await?;
            open = self.write_all(&mut plan.steps).await?;
            if open.is_empty()
                || !backoff.pause_before(*contended_until.get_or_insert_with(|| self.cluster.deadline())).await
            {
                break;
            }
        }
        for step in plan.steps.iter_mut().filter(|step| open.contains(&step.name)) {
            self.note_setback(step, Setback::Stale)?;
        }
        Error::unless_complete(plan.report())
    }

    async fn plan_migration(&self, name: &str) -> Result<Step, ClusterError> {
        let id = self.bundle.id();
        let Some(live) = self.cluster.crd(name).await?.filter(|live| !live.terminating) else {
            let error = Some("it is not in the cluster, or is terminating. Check the name, or run apply first.".into());
            return Ok(Step {
                error,
                state: Some(State::Missing),
                ..Step::new(name, None, Work::Nothing(Action::Held))
            });
        };
        let installed = Stamps::of(&live.definition).unless_foreign(&id.name).release();
        if let Some(installed) = installed.filter(|theirs| id.version.as_ref().is_some_and(|ours| theirs > ours)) {
            return Ok(Step::new(name, Some(live), Work::Nothing(Action::Newer))
                .because(format!("the cluster has {installed}")));
        }
        let update = Box::new(Update::in_place(&live));
        if !update.leaves_old_versions(&live) && !self.has_old_managers(&live).await? {
            return Ok(Step::new(name, Some(live), Work::Nothing(Action::Unchanged)));
        }
        let mut step = Step::new(name, Some(live), Work::Update(update)).because("migrating objects");
        self.inspect(&mut step).await?;
        Ok(step)
    }

    async fn has_old_managers(&self, live: &Live) -> Result<bool, ClusterError> {
        let (spec, mut found) = (live.spec(), false);
        if let Some(version) = spec.access_version().filter(|_| live.is_established) {
            let look = |object: &Value| {
                found |= managed_fields::versions(object).any(|named| managed_fields::can_move(&named, spec, spec));
            };
            self.cluster.for_each_object(&Collection::new(spec, version), Depth::Metadata, look).await?;
        }
        Ok(found)
    }
}

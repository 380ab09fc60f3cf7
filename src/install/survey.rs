//! Finds out what a change would do: from the live CRD, its objects, its neighbours and a dry run. It writes nothing.

use std::collections::BTreeSet;

use super::{Operation, error::Setback};
use crate::{
    bundle::{Definition, Manifest},
    cluster::{Backoff, ClusterError, ClusterErrorKind, Collection, Mode},
    plan::{Action, Inspection, Live, Rule, Step, Update, Work, decide, names, write, write::Write},
};

impl Operation<'_> {
    /// One checked step for each of `manifests`, by name.
    pub(super) async fn survey(&self, manifests: &[&Manifest]) -> Result<Vec<Step>, ClusterError> {
        self.progress.begin("checking", manifests.len());
        let mut steps = self.together(manifests.iter().map(|manifest| self.examine(manifest)).collect()).await?;
        steps.sort_by(|one, other| one.name.cmp(&other.name));
        self.check_names(&mut steps).await?;
        self.check_rollback(&mut steps).await?;
        Ok(steps)
    }

    /// The step that the live definition alone calls for.
    pub(super) async fn glance(&self, manifest: &Manifest) -> Result<Step, ClusterError> {
        let mut live = self.cluster.crd(manifest.name()).await?;
        if let Some(live) = &mut live {
            live.definition.spec.share_schemas(manifest.spec());
        }
        Ok(decide(self.bundle.id(), manifest, live, self.policy))
    }

    async fn examine(&self, manifest: &Manifest) -> Result<Step, ClusterError> {
        let step = self.check(self.glance(manifest).await?, manifest).await;
        self.progress.advance(1);
        step
    }

    /// Completes a step from `glance`, starting afresh whenever the CRD changes meanwhile.
    pub(super) async fn check(&self, mut step: Step, manifest: &Manifest) -> Result<Step, ClusterError> {
        let (deadline, mut backoff) = (self.cluster.deadline(), Backoff::polling());
        loop {
            match self.try_check(&mut step).await {
                Ok(()) => {}
                Err(Setback::Stale) if backoff.pause_before(deadline).await => {
                    step = self.glance(manifest).await?;
                    continue;
                }
                Err(setback) => self.note_setback(&mut step, setback)?,
            }
            return Ok(step);
        }
    }

    async fn try_check(&self, step: &mut Step) -> Result<(), Setback> {
        if step.findings.iter().any(|finding| finding.rule == Rule::TooLarge) {
            return Ok(());
        }
        if let (Work::Create(target), None) = (&step.work, &step.live) {
            let rehearsal = self.cluster.apply_crd(&step.name, write::creation(target), Mode::DryRun).await;
            return rehearsal.map(drop).map_err(|error| Setback::of_write(error, &step.name));
        }
        let Some((live, update)) = step.update() else { return Ok(()) };
        let rehearsed = self.rehearse(live, &update.target, update).await?;
        // The server has a way of writing this spec that we did not foresee.
        if rehearsed.is_some_and(|rehearsed| rehearsed.spec() == live.actual_spec())
            && live.has_metadata_of(&update.target)
            && !update.retires
            && live.probing.is_none()
        {
            *step =
                Step { is_repair: true, ..Step::new(&step.name, step.live.clone(), Work::Nothing(Action::Unchanged)) };
            return Ok(());
        }
        self.inspect(step).await?;
        match step.update() {
            Some((live, update)) if update.retires && !update.resumed && update.interim.spec != update.target.spec => {
                self.rehearse(live, &update.interim, update).await.map(drop)
            }
            _ => Ok(()),
        }
    }

    /// The dry run's result; `None` if the server's only complaint is about `storedVersions`, which has its own rule.
    async fn rehearse(&self, live: &Live, wanted: &Definition, update: &Update) -> Result<Option<Live>, Setback> {
        let write = Write::new(live, wanted, &update.stated);
        let result = match write.adoption() {
            Some(_) => self.cluster.rehearse_json_patch(live.name(), write.rehearsal()).await,
            None => self.cluster.apply_crd(live.name(), write.apply(&live.resource_version), Mode::DryRun).await,
        };
        result.map(Some).or_else(|error| match error.rejection(Some("status.storedVersions")) {
            Some(why) if why.is_empty() => Ok(None),
            Some(why) if !error.is_too_large() => Err(Setback::rejected(&why)),
            _ => Err(Setback::of_write(error, live.name())),
        })
    }

    /// Judges an update by the objects, reading them only if it could hurt any.
    pub(super) async fn inspect(&self, step: &mut Step) -> Result<(), ClusterError> {
        let Some((live, update)) = step.update() else { return Ok(()) };
        let mut inspection = Inspection::new(live, update);
        // A CRD that has never been served has no objects, and no path at which to ask.
        let reads = if live.is_established { inspection.reads() } else { Vec::new() };
        for (version, depth) in reads {
            let collection = Collection::new(live.spec(), &version);
            match self.cluster.for_each_object(&collection, depth, |object| inspection.observe(&version, object)).await
            {
                Err(error) if error.kind() == ClusterErrorKind::Forbidden => {
                    inspection.unreadable(&format!("{error} (crd-bootstrap manifests rbac prints the rules to grant)"));
                }
                Err(error) if error.kind() == ClusterErrorKind::Other => inspection.unreadable(&error.to_string()),
                other => other?,
            }
        }
        let (findings, course) = inspection.finish();
        step.raise(findings, self.policy);
        if let Work::Update(update) = &mut step.work {
            course.set(update);
        }
        step.check_size(self.policy);
        Ok(())
    }

    pub(super) async fn check_names(&self, steps: &mut [Step]) -> Result<(), ClusterError> {
        let groups = names::groups_with_claims(steps);
        if groups.is_empty() {
            return Ok(());
        }
        let known: BTreeSet<&str> = steps.iter().map(|step| step.name.as_str()).collect();
        let mut others = self.cluster.crd_names().await?;
        others.retain(|name| groups.contains(names::group(name)) && !known.contains(name.as_str()));
        let neighbours = self.together(others.iter().map(|name| self.outline(name)).collect()).await?;
        names::check(steps, &neighbours.into_iter().flatten().collect::<Vec<_>>(), self.policy);
        Ok(())
    }

    /// A step for each CRD that carries the bundle's label and is not in it.
    pub(super) async fn orphans(&self) -> Result<Vec<Step>, ClusterError> {
        let mut names = self.cluster.crd_names_in_bundle(&self.bundle.id().name).await?;
        names.retain(|name| self.bundle.manifest(name).is_none());
        let found = self.together(names.iter().map(|name| self.outline(name)).collect()).await?;
        let orphan = |live: Live| {
            Step::new(&live.definition.name.clone(), Some(live), Work::Nothing(Action::Orphan))
                .because("not in this bundle")
        };
        let mut orphans: Vec<Step> = found.into_iter().flatten().map(orphan).collect();
        orphans.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(orphans)
    }

    /// A CRD without its schemas, for one that is not ours to compare.
    async fn outline(&self, name: &str) -> Result<Option<Live>, ClusterError> {
        let mut live = self.cluster.crd(name).await?;
        live.iter_mut().flat_map(|live| &mut live.definition.spec.versions).for_each(|version| version.schema = None);
        Ok(live)
    }

    /// Records what concerns this CRD alone, and passes on what would stop any other too.
    pub(super) fn note_setback(&self, step: &mut Step, setback: Setback) -> Result<(), ClusterError> {
        match setback {
            Setback::Refused(finding) => step.raise([finding], self.policy),
            Setback::Stuck(why) => step.error = Some(why),
            Setback::Stale => {
                step.error = Some(
                    "something else keeps changing it; find out what with: kubectl get crd -w --show-managed-fields"
                        .into(),
                );
            }
            Setback::Cluster(error) if error.kind() == ClusterErrorKind::Other => step.error = Some(error.to_string()),
            Setback::Cluster(error) if error.kind() == ClusterErrorKind::Forbidden && self.outlives_denials => {
                step.error = Some(error.to_string());
            }
            Setback::Cluster(error) => return Err(error),
        }
        Ok(())
    }
}

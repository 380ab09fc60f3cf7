//! Finds out what a change would do, from a dry run and from the objects.

use futures::future::try_join;

use crate::{
    change::{Change, Deletion, Resume, Update, UpdateKind, Write, migration, write},
    cluster::{ClusterError, ClusterErrorKind, Collection, WriteMode},
    install::{
        Operation,
        error::{Failure, platform_lock},
        scan::{count_objects, record_watches},
    },
    model::{Definition, Live, Rule},
    rules::{Finding, Inspection, NotPrunable, Unreadable, immutable, lint, prune, server},
    run::{Outcome, Proposal},
    schema::depends_on_release,
};

const STORED_VERSIONS: &str = "status.storedVersions";

impl Operation<'_> {
    /// `writes` is whether the run goes on to make the change.
    pub(super) async fn check_definition(&self, proposal: &Proposal<'_>, writes: bool) -> Result<Outcome, Failure> {
        match (proposal.change, proposal.live) {
            (Change::Create(target), None) if self.policy.is_read_only => {
                Ok(Outcome::found(lint::findings(&target.spec)))
            }
            (Change::Create(target), None) => {
                let dry_run = self.cluster.apply_crd(proposal.crd, write::creation(target), WriteMode::DryRun).await;
                dry_run.map(|_| Outcome::passed()).map_err(|error| Failure::of_write(error, proposal.crd))
            }
            (Change::Update(update), Some(live)) => self.check_update(live, update, writes).await,
            (Change::Delete(what), Some(live)) => Ok(Outcome::found(self.check_is_empty(live, *what).await?)),
            // A terminating CRD cannot be checked until it has gone.
            _ => Ok(Outcome::passed()),
        }
    }

    /// Why `live` must not be deleted, if it has objects or they cannot be counted.
    pub async fn check_is_empty(&self, live: &Live, what: Deletion) -> Result<Option<Finding>, Failure> {
        let refusal = |cause| Finding::new(Rule::NotPrunable, cause);
        match count_objects(&self.cluster, live).await {
            Ok(objects) => Ok(prune::loss(&objects, what)),
            Err(Failure::Cluster(error)) if error.kind() != ClusterErrorKind::Other => Err(error.into()),
            Err(failure) => Ok(Some(refusal(NotPrunable::Uncounted(self.describe(live.name(), &failure))))),
        }
    }

    async fn check_update(&self, live: &Live, update: &Update, writes: bool) -> Result<Outcome, Failure> {
        if let UpdateKind::Redefine(version) = &update.kind {
            return Ok(Outcome::Stranded(version.clone()));
        }
        // The server has accepted this definition already, and the write shows a platform's lock as well.
        let is_known = update.is_in_place() || writes && update.only_changes_release(live);
        // The verdict says more about an immutable field than the server's rejection would.
        let is_dry_run = !self.policy.is_read_only && !is_known && !immutable::is_changed(live, &update.target.spec);
        let result = if is_dry_run { self.dry_run(live, &update.target, update).await } else { Ok(None) };
        if let Some(locked) = result.as_ref().err().and_then(|error| platform_lock(error, live, update)) {
            return Ok(locked);
        }
        let result = result.map_err(|error| rejection(error, live))?;
        // The server has a way of writing this spec that we did not foresee.
        if result.is_some_and(|result| result.spec() == live.actual_spec())
            && live.has_metadata_of(&update.target)
            && !update.migrates()
            && live.probing.is_none()
        {
            return Ok(Outcome::Same);
        }
        let mut verdict = match self.inspect(live, update).await {
            Err(error) if let Some(version) = error.undefined_version(live.spec().group()) => {
                return Ok(Outcome::Stranded(version));
            }
            inspection => inspection?.verdict(),
        };
        if self.policy.is_read_only {
            verdict.findings.extend(lint::findings(&update.target.spec));
        }
        if is_dry_run && verdict.migrates && update.resume() != Resume::Widened {
            match self.dry_run(live, &migration::widen(live, update), update).await.map_err(|it| rejection(it, live)) {
                Err(Failure::Refused(findings)) => verdict.findings.extend(findings),
                other => drop(other?),
            }
        }
        Ok(Outcome::Inspected(verdict))
    }

    /// `None` if the server's only complaint is about `storedVersions`, which has its own rule.
    async fn dry_run(&self, live: &Live, wanted: &Definition, update: &Update) -> Result<Option<Live>, ClusterError> {
        let write = Write::new(live, wanted, &update.stated);
        let result = match write.adoption() {
            Some(_) => self.cluster.dry_run_json_patch(live.name(), write.as_json_patch()).await,
            None => self.cluster.apply_crd(live.name(), write.apply(&live.resource_version), WriteMode::DryRun).await,
        };
        result.map(Some).or_else(|error| {
            if error.rejection(Some(STORED_VERSIONS)).is_some_and(|why| why.is_empty()) { Ok(None) } else { Err(error) }
        })
    }

    /// Reads the objects only if the update could hurt any. For `migrate`, one that is stranded is an error.
    async fn inspect(&self, live: &Live, update: &Update) -> Result<Inspection, ClusterError> {
        let minor = if depends_on_release(&update.target.spec) { self.minor_version().await } else { None };
        let mut inspection = Inspection::new(live, update, &self.policy.on_release(minor));
        let wants_watches = !inspection.census.usage.is_empty();
        let watches = async {
            if wants_watches {
                self.open_watches.get_or_init(|| self.cluster.open_watches()).await;
            }
            Ok(())
        };
        try_join(self.read_objects(live, update, &mut inspection), watches).await?;
        record_watches(&self.cluster, &self.open_watches, live, &mut inspection.census).await;
        Ok(inspection)
    }

    async fn read_objects(
        &self,
        live: &Live,
        update: &Update,
        inspection: &mut Inspection,
    ) -> Result<(), ClusterError> {
        for (version, depth) in inspection.reads() {
            let Err(error) = self.scan(&self.cluster, &Collection::new(live.spec(), &version), depth, inspection).await
            else {
                continue;
            };
            let why = match error.kind() {
                ClusterErrorKind::Forbidden => Unreadable::Forbidden,
                _ if error.is_undefined_version() && update.keeps_release() => return Err(error),
                _ if error.is_undefined_version() => Unreadable::Stranded,
                ClusterErrorKind::Other => Unreadable::Failed,
                _ => return Err(error),
            };
            inspection.list_failed(&version, why(error.to_string()));
        }
        Ok(())
    }
}

fn rejection(error: ClusterError, live: &Live) -> Failure {
    match error.rejection(Some(STORED_VERSIONS)) {
        Some(why) if !error.is_too_large() => Failure::Refused(vec![server::refusal(why, false)]),
        _ => Failure::of_write(error, live.name()),
    }
}

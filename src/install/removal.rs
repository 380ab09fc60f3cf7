//! `prune --all`: a bundle's CRDs, and once none is left, its guards and its Lease.

use super::{Error, Installer, Operation};
use crate::{
    change::Deletion,
    cluster::ClusterError,
    model::{Action, Bundle, permissions},
    render::{CrdReport, Report},
    rules::guard_name,
    run::Mode,
};

impl Installer {
    /// Deletes every CRD that has the label of `bundle`, and then its guards and its Lease. Objects go too if
    /// [`Rule::DataLoss`](crate::Rule::DataLoss) is allowed, and are backed up first.
    ///
    /// # Errors
    /// [`Error::Refused`] if a CRD has objects or those own others, is from a newer release, or would be put back
    /// by a running controller.
    /// No CRD is deleted after a refusal.
    pub async fn prune_all(&self, bundle: &Bundle) -> Result<Report, Error> {
        let (operation, selection) = (Operation::new(self, bundle), bundle.selection());
        let mut labelled = operation.cluster.crd_names_in_bundle(&bundle.id().name).await?;
        let known: Vec<&str> = labelled.iter().map(String::as_str).chain(bundle.all_crd_names()).collect();
        if !labelled.is_empty() {
            selection.check(&known).map_err(Error::Globs)?;
        }
        labelled.retain(|name| !selection.only_verifies(name));
        let chosen = labelled.iter().map(String::as_str).filter(|name| selection.chooses(name));
        let crds: Vec<&str> = chosen.chain(bundle.own_crd_names()).collect();
        let needed = || permissions::to_prune_all(&crds, &operation.lease());
        let mut report = Error::unless_complete(operation.report(Mode::Prune(Deletion::Bundle), &crds, needed).await?)?;
        if labelled.iter().all(|name| selection.chooses(name))
            && let Err(error) = operation.remove_the_rest(&mut report).await
        {
            return Err(operation.with_missing_permissions(error.into(), needed).await);
        }
        Error::unless_complete(report)
    }
}

impl Operation<'_> {
    async fn remove_the_rest(&self, report: &mut Report) -> Result<(), ClusterError> {
        // With no CRD to delete, the run has not asked.
        if report.crds.iter().all(|it| it.action != Action::Pruned)
            && let Some(refusal) = self.check_lease(true).await?
        {
            let name = format!("leases/{}", self.lease().name);
            let findings = self.options.voice.findings(&[refusal], &name, self.policy);
            report.crds.push(CrdReport { findings, ..CrdReport::new(&name, Action::Refused, false) });
            return Ok(());
        }
        let own: Vec<String> = report.crds.iter().map(|crd| guard_name(&crd.name)).collect();
        for resource in permissions::GUARD_RESOURCES {
            let names = self.cluster.delete_guards(resource, &self.bundle.id().name, &own).await?;
            report.also_deleted.extend(names.iter().map(|name| format!("{resource}/{name}")));
        }
        if self.cluster.delete_lease(&self.lease()).await? {
            report.also_deleted.push(format!("leases/{}", self.lease().name));
        }
        Ok(())
    }
}

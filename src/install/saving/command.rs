//! `backup`. It is all or nothing, so that none passes for complete with a CRD missing.

use std::{path::PathBuf, sync::Arc};

use super::LazyBackup;
use crate::{
    backup::Location,
    install::{Error, Installer, Operation, error::Failure},
    model::{Action, Bundle, BundleId, Live, Selection},
    render::{CrdReport, Report},
    rules::Hidden,
    text::list,
};

/// Which CRDs to save.
pub(crate) struct Wanted<'a> {
    /// Whose backup it is.
    pub id: BundleId,
    /// Names, and globs on the names of the cluster's CRDs. Each must match one.
    pub named: &'a [&'a str],
    /// With nothing named: those of these that the cluster has.
    pub otherwise: Vec<&'a str>,
    /// Chooses among those that globs match.
    pub selection: Selection,
}

impl Installer {
    pub(crate) async fn back_up(&self, bundle: &Bundle, wanted: Wanted<'_>, to: PathBuf) -> Result<Report, Error> {
        Location::parse_destination(&to)?;
        let installer = self.clone().backup_to(to);
        let mut operation = Operation::new(&installer, bundle);
        operation.backup = Arc::new(LazyBackup { id: Some(wanted.id.clone()), ..LazyBackup::default() });
        let crds = operation.find(&wanted).await?;
        let reports = operation.back_up(&crds, !wanted.named.is_empty()).await?;
        Error::unless_complete(Report { backup: operation.backup.location(), ..Report::new(wanted.id, reports) })
    }
}

impl Operation<'_> {
    async fn find(&self, wanted: &Wanted<'_>) -> Result<Vec<String>, Error> {
        let named = if wanted.named.is_empty() { &wanted.otherwise } else { wanted.named };
        let (include, mut crds): (Vec<String>, Vec<String>) =
            named.iter().map(|&name| name.to_owned()).partition(|name| name.contains(['*', '?', '[']));
        if !include.is_empty() {
            let (all, globs) = (self.cluster.crd_names().await?, Selection { include, ..Selection::default() });
            let all: Vec<&str> = all.iter().map(String::as_str).collect();
            globs.check(&all).and_then(|()| wanted.selection.check(&all)).map_err(Error::Globs)?;
            let matches = all.into_iter().filter(|it| globs.chooses(it) && wanted.selection.chooses(it));
            crds.extend(matches.map(str::to_owned));
        }
        crds.sort();
        crds.dedup();
        Ok(crds)
    }

    async fn back_up(&self, crds: &[String], must_exist: bool) -> Result<Vec<CrdReport>, Error> {
        self.progress.begin("saving", crds.len());
        let mut reports = Vec::new();
        for crd in crds {
            let mut report = CrdReport::new(crd, Action::Saved, false);
            match self.cluster.crd(crd).await? {
                Some(mut live) if live.is_established => match self.save_crd(&mut live).await {
                    Ok(objects) => report.object_count = Some(objects),
                    Err(failure) => report.error = Some(self.describe(crd, &failure)),
                },
                Some(_) => (report.action, report.reason) = (Action::Unchanged, Some("never served".into())),
                None if must_exist => report.error = Some("it is not in the cluster. Check the name.".into()),
                None => (report.action, report.reason) = (Action::Unchanged, Some("not in the cluster".into())),
            }
            self.progress.advance(1);
            reports.push(report);
        }
        if reports.iter().all(|report| report.action == Action::Unchanged) {
            let error = "it is not in the cluster, so there is nothing to save. Check the kubeconfig and its context.";
            reports
                .iter_mut()
                .for_each(|it| (it.action, it.reason, it.error) = (Action::Saved, None, Some(error.into())));
        }
        if reports.iter().all(|report| report.error.is_none())
            && let Err(failure) = self.commit_backup().await
        {
            reports.iter_mut().for_each(|report| report.error = Some(self.describe(&report.name, &failure)));
        }
        if self.backup.location().is_none() {
            reports
                .iter_mut()
                .filter(|it| it.action == Action::Saved)
                .for_each(|it| (it.action, it.object_count) = (Action::Held, None));
        }
        Ok(reports)
    }

    /// Reading hidden values takes a write to the CRD, after which `now` is as that has left it.
    pub async fn save_crd(&self, now: &mut Live) -> Result<usize, Failure> {
        let live = &now.clone();
        let (objects, mut hidden) = (self.save_whole(live, true, |_, _| Some(Vec::new())).await?, Hidden::new(live));
        let unserved = hidden.unserved_versions();
        if objects > 0 && !unserved.is_empty() {
            let explain = |failure| {
                let (unserved, why) = (list(&unserved), self.describe(live.name(), &failure));
                Failure::Failed(format!(
                    "objects may be stored in {unserved}, with fields that no served version shows, and reading those \
                     takes a write to the CRD: {why}. Allow that, or serve {unserved}"
                ))
            };
            *now = self.save_hidden(live, &mut hidden, false).await.map_err(explain)?;
        }
        Ok(objects)
    }
}

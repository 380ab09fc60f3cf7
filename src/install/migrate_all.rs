//! `migrate --all`: every CRD in the cluster that `doctor` would have migrated.

use super::{Error, Installer};
use crate::{
    bundle::Bundle,
    plan::{Action, CrdReport, Report, doctor::CrdHealth, run::Mode},
    program::PROGRAM,
    text::first_few,
};

impl Installer {
    pub(crate) async fn migrate_all(&self, mode: Mode, bundle: &Bundle) -> Result<Report, Error> {
        let crds = self.doctor(&[]).await?.crds;
        let (due, others): (Vec<&CrdHealth>, Vec<_>) = crds.iter().partition(|crd| crd.notes.needs_migration);
        let unseen: Vec<&str> = others.iter().filter(|crd| crd.object_count.is_none()).map(|crd| &*crd.name).collect();
        if !unseen.is_empty() {
            let names = first_few(&unseen, unseen.len());
            tracing::warn!("passing over {names}, whose objects cannot be listed. See: {PROGRAM} doctor");
        }
        // Waiting for a webhook that hangs would end the run for all.
        let (stuck, ready): (Vec<&CrdHealth>, Vec<_>) = due.into_iter().partition(|crd| crd.notes.has_dead_webhook);
        let mut report = self.migrate_in(mode, bundle, &ready.iter().map(|crd| &*crd.name).collect::<Vec<_>>()).await?;
        report.crds.extend(stuck.iter().map(|crd| CrdReport {
            error: Some(format!("its conversion webhook is down. See: {PROGRAM} doctor {}", crd.name)),
            ..CrdReport::new(&crd.name, Action::Update, false)
        }));
        report.crds.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(report)
    }
}

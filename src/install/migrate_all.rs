//! `migrate --all`: every CRD in the cluster that `doctor` would have migrated.

use super::{Error, Installer};
use crate::{
    model::{Action, Bundle, Rule},
    render::{CrdHealth, CrdReport, Finding, Report},
    run::Mode,
};

impl Installer {
    pub(crate) async fn migrate_all(&self, mode: Mode, bundle: &Bundle) -> Result<Report, Error> {
        let crds = self.doctor(&[]).await?.crds;
        let (due, others): (Vec<&CrdHealth>, Vec<_>) = crds.iter().partition(|crd| crd.needs_migration);
        // Waiting for a webhook that hangs would end the run for all.
        let (stuck, ready): (Vec<&CrdHealth>, Vec<_>) = due.into_iter().partition(|crd| crd.has_dead_webhook);
        let mut report = self.migrate_in(mode, bundle, &ready.iter().map(|crd| &*crd.name).collect::<Vec<_>>()).await?;
        let doctor = |crd: &str| self.options.voice.shell.ours(&format!("doctor {crd}"));
        report.crds.extend(stuck.iter().map(|crd| CrdReport {
            error: Some(format!("its conversion webhook is down. See: {}", doctor(&crd.name))),
            ..CrdReport::new(&crd.name, Action::Update, false)
        }));
        report.crds.extend(others.iter().filter_map(|crd| passed_over(crd)));
        report.crds.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(report)
    }
}

/// For a CRD whose objects could not be listed, so that it may need a migration after all.
fn passed_over(crd: &CrdHealth) -> Option<CrdReport> {
    let is_why = |it: &&Finding| {
        matches!(
            it.rule,
            Rule::Unverified | Rule::UnreadableObjects | Rule::WebhookUnreachable | Rule::ApiServiceConflict
        )
    };
    let findings: Vec<Finding> = crd.findings.iter().filter(is_why).cloned().collect();
    let action = if findings.iter().any(Finding::is_error) { Action::Refused } else { Action::Unchanged };
    let reason = Some("its objects cannot be listed".to_owned());
    crd.object_count.is_none().then(|| CrdReport { reason, findings, ..CrdReport::new(&crd.name, action, false) })
}

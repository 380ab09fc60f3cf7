//! A conversion webhook's CA that has expired, or soon will.

use k8s_openapi::jiff::tz::Offset;

use super::{Ailment, Examination, Remedy, Trial};
use crate::{
    model::{Rule, is_by_hand},
    rules::Finding,
};

const NOTICE_SECONDS: i64 = 30 * 24 * 60 * 60;
pub(crate) const CA_BUNDLE: [&str; 5] = ["spec", "conversion", "webhook", "clientConfig", "caBundle"];

impl Examination<'_> {
    pub(super) fn ca_finding(&self) -> Option<Finding> {
        let (start, end) = self.live.spec().ca_validity()?;
        let (life, left) = (end.as_second() - start.as_second(), end.as_second() - self.now.as_second());
        let injector = self.injector();
        // Some injectors' certificates last only a week, and are renewed on the last day.
        let notice = if injector.is_some() { NOTICE_SECONDS.min(life / 10) } else { NOTICE_SECONDS };
        let on = (left < notice).then(|| Offset::UTC.to_datetime(end).date())?;
        let is_broken = left < 0 && (self.depends_on_webhook() || matches!(self.trial, Trial::Failed(_)));
        let cause = Ailment::CaExpires { on, has_expired: left < 0, injector };
        Some(Finding::new(Rule::ExpiredCa, cause).with_severity(is_broken).fixed_by(Remedy::ReplaceCa))
    }

    /// The program that writes the CA bundle, and not the rest of the CRD.
    fn injector(&self) -> Option<String> {
        let ownership = self.live.ownership();
        let is_installer = |manager: &str| ownership.others(&["spec", "group"]).any(|it| it == manager);
        ownership.others(&CA_BUNDLE).find(|it| !is_by_hand(it) && !is_installer(it)).map(str::to_owned)
    }
}

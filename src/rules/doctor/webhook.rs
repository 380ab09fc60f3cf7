//! A conversion webhook that is down, or would be found to be.

use std::collections::BTreeSet;

use super::{Ailment, Examination, Outage, Reliance, Remedy, Unchecked, reach, unchecked};
use crate::{
    change::migration::rescue,
    model::{ApiVersion, Rule, Service, ServiceName},
    rules::Finding,
};

/// What came of making the API server convert an object.
#[derive(PartialEq)]
pub(crate) enum Trial {
    /// There is no object, or no second version to ask for.
    NotMade,
    Passed,
    Failed(String),
    /// For a reason that is not the webhook's.
    Unfinished(String),
}

impl Examination<'_> {
    pub fn service_name(&self) -> Option<ServiceName> {
        self.live.spec().webhook_service().filter(|_| self.live.spec().has_webhook())
    }

    /// An object is stored in only one version, so reading it through two takes a conversion. A webhook may fail for
    /// one version alone, so these are all that are served, with the one that was listed last.
    pub fn versions_to_try(&self) -> Option<Vec<&ApiVersion>> {
        let spec = Some(self.live.spec()).filter(|spec| spec.has_webhook() && !self.census.objects.is_empty())?;
        let main = spec.access_version()?;
        let others = spec.served().filter(|it| *it != main);
        Some(others.chain([main]).collect::<Vec<_>>()).filter(|versions| versions.len() > 1)
    }

    pub(super) fn webhook_findings(&self) -> impl Iterator<Item = Finding> {
        let is_due = self.live.spec().has_webhook() && self.held_by_webhook().is_none();
        is_due.then(|| self.webhook_finding()).flatten().into_iter()
    }

    /// To delete an object, the server reads it in the storage version. One that waits for a finalizer is past that.
    pub(super) fn held_by_webhook(&self) -> Option<Finding> {
        let needs_it = self.live.possibly_stored().len() > 1 && self.symptoms.finalizers.is_empty();
        let is_stuck = self.live.terminating && needs_it && self.is_failing();
        let (address, outage) = (self.live.spec().webhook_address().filter(|_| is_stuck)?, self.outage()?);
        let remedy = self.mending(&outage).unwrap_or_else(|| Remedy::Patch(Remedy::no_conversion()));
        Some(Finding::new(Rule::Terminating, Ailment::HeldByWebhook(address, outage)).fixed_by(remedy))
    }

    /// Whether any request could need a conversion.
    pub(super) fn needs_conversion(&self) -> bool {
        let (spec, stored) = (self.live.spec(), self.live.possibly_stored());
        let named =
            self.unserved_in_use().map(|(version, _)| version).filter(|version| spec.version(version).is_some());
        spec.served().chain(&stored).chain(named).collect::<BTreeSet<_>>().len() > 1
    }

    /// Whether objects that exist are hit if the webhook fails.
    pub(super) fn depends_on_webhook(&self) -> bool {
        self.needs_conversion() && self.may_have_objects()
    }

    fn service(&self) -> Option<&Service> {
        self.services.get(&self.service_name()?)
    }

    fn outage(&self) -> Option<Outage> {
        match (&self.trial, reach::outage(self.live.spec().webhook_client(), self.service())) {
            (_, Some(outage @ Outage::NoService(_))) => Some(outage),
            (Trial::Passed, _) => None,
            (Trial::Failed(why), None) => Some(Outage::Error(why.clone())),
            (_, outage) => outage,
        }
    }

    /// Whether a conversion has failed, or objects need one that cannot succeed.
    fn is_failing(&self) -> bool {
        matches!(self.trial, Trial::Failed(_))
            || self.depends_on_webhook() && matches!(self.outage(), Some(Outage::NoService(_) | Outage::NoPort(..)))
    }

    fn webhook_finding(&self) -> Option<Finding> {
        match self.outage() {
            Some(Outage::Error(why)) if why.contains("x509") && self.ca_finding().is_some_and(|it| it.is_error()) => {
                None
            }
            Some(outage) => Some(self.webhook_down(outage)),
            None => self.webhook_untried(),
        }
    }

    fn webhook_untried(&self) -> Option<Finding> {
        let elsewhere = &self.census.suspects;
        match (&self.trial, self.service()) {
            (Trial::Passed | Trial::Failed(_), _) => None,
            (Trial::NotMade, _) if !self.needs_conversion() => None,
            (Trial::Unfinished(why), _) | (Trial::NotMade, Some(Service::Unread(why))) => {
                Some(unchecked(Unchecked::Webhook(why.clone())))
            }
            (Trial::NotMade, _) if !elsewhere.is_empty() => {
                Some(unchecked(Unchecked::WebhookOfWrites(elsewhere.objects())))
            }
            (Trial::NotMade, _) => Some(Finding::warning(Rule::WebhookUnreachable, Ailment::WebhookNotTried).minor()),
        }
    }

    fn webhook_down(&self, outage: Outage) -> Finding {
        let (elsewhere, has_failed) = (&self.census.suspects, matches!(self.trial, Trial::Failed(_)));
        let reliance = match self.needs_conversion() {
            _ if !elsewhere.is_empty() => Reliance::Writes(elsewhere.objects()),
            _ if self.is_failing() => Reliance::Failing,
            true => Reliance::Possible,
            false => Reliance::None,
        };
        let is_broken = matches!(reliance, Reliance::Writes(_) | Reliance::Failing);
        let redefined: Vec<ApiVersion> =
            rescue::redefined(&self.live).into_iter().filter(|_| has_failed).map(|it| it.name.clone()).collect();
        let remedy = self.mending(&outage).or_else(|| self.switching_off()).filter(|_| redefined.is_empty());
        let finding = Finding::new(Rule::WebhookUnreachable, Ailment::WebhookDown { outage, reliance, redefined });
        finding.about(&self.census.objects).with_severity(is_broken).fixed_by(remedy)
    }

    fn mending(&self, outage: &Outage) -> Option<Remedy> {
        let revival = reach::revival(outage, self.live.spec().webhook_client(), self.service());
        revival.or((*outage == Outage::NoCa && !self.live.terminating).then_some(Remedy::ReplaceCa))
    }

    /// With objects to convert, taking the webhook away would garble them.
    fn switching_off(&self) -> Option<Remedy> {
        let is_needed = self.needs_conversion() || matches!(self.trial, Trial::Failed(_)) || self.obstacle.is_some();
        (!is_needed).then(|| self.editing_versions(Remedy::Patch(Remedy::no_conversion())))
    }
}

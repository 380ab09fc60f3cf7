//! A conversion webhook that is down, or would be found to be.

use std::collections::BTreeSet;

use serde_json::json;

use super::{Ailment, Examination, Outage, Reliance, Remedy, Unchecked, unchecked};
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
        self.live.spec().has_webhook().then(|| self.webhook_finding()).flatten().into_iter()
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

    fn webhook_finding(&self) -> Option<Finding> {
        let name = self.service_name().map(|name| name.to_string()).unwrap_or_default();
        let elsewhere = &self.census.suspects;
        let outage = match (&self.trial, &self.service) {
            (_, Some(Service::Missing)) => Outage::NoService(name),
            (Trial::Passed, _) => return None,
            (_, Some(Service::Present { is_ready: false, .. })) => Outage::NoEndpoint(name),
            (Trial::Failed(why), _) if why.contains("x509") && self.ca_finding().is_some_and(|it| it.is_error()) => {
                return None;
            }
            (Trial::Failed(why), _) => Outage::Error(why.clone()),
            (Trial::NotMade, _) if !self.needs_conversion() => return None,
            (Trial::Unfinished(why), _) | (Trial::NotMade, Some(Service::Unread(why))) => {
                return Some(unchecked(Unchecked::Webhook(why.clone())));
            }
            (Trial::NotMade, _) if !elsewhere.is_empty() => {
                return Some(unchecked(Unchecked::WebhookOfWrites(elsewhere.objects())));
            }
            (Trial::NotMade, _) => {
                return Some(Finding::warning(Rule::WebhookUnreachable, Ailment::WebhookNotTried).minor());
            }
        };
        let has_failed = matches!(self.trial, Trial::Failed(_));
        let is_missed = self.depends_on_webhook() && matches!(self.service, Some(Service::Missing));
        let reliance = match self.needs_conversion() {
            _ if !elsewhere.is_empty() => Reliance::Writes(elsewhere.objects()),
            _ if has_failed || is_missed => Reliance::Failing,
            true => Reliance::Possible,
            false => Reliance::None,
        };
        let is_broken = matches!(reliance, Reliance::Writes(_) | Reliance::Failing);
        let redefined: Vec<ApiVersion> =
            rescue::redefined(&self.live).into_iter().filter(|_| has_failed).map(|it| it.name.clone()).collect();
        let remedy = self.webhook_remedy(has_failed).filter(|_| redefined.is_empty());
        let finding = Finding::new(Rule::WebhookUnreachable, Ailment::WebhookDown { outage, reliance, redefined });
        Some(finding.about(&self.census.objects).with_severity(is_broken).fixed_by(remedy))
    }

    fn webhook_remedy(&self, has_failed: bool) -> Option<Remedy> {
        if let (Some(Service::Present { workload: Some(workload), .. }), Some(ServiceName { namespace, .. })) =
            (&self.service, self.service_name())
        {
            let deployment = workload.name.clone();
            return Some(match workload.is_scaled_down {
                true => Remedy::Scale { deployment, namespace },
                false => Remedy::Restart { deployment, namespace },
            });
        }
        // With objects to convert, taking the webhook away would garble them.
        let is_needed = self.needs_conversion() || has_failed || self.obstacle.is_some();
        let switch_off = Remedy::Patch(json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}}));
        (!is_needed).then(|| self.editing_versions(switch_off))
    }
}

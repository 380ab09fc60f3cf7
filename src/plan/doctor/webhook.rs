//! A conversion webhook that is down, or would be found to be.

use std::{collections::BTreeSet, fmt};

use serde_json::json;

use super::{Examination, unchecked};
use crate::{
    bundle::ApiVersion,
    plan::{Finding, Rule, migration::rescue, shell::quote},
    text::list,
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

#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) struct ServiceName {
    pub namespace: String,
    pub name: String,
}

/// The Service behind a webhook.
#[derive(Clone)]
pub(crate) enum Service {
    Missing,
    Present { is_ready: bool, workload: Option<Workload> },
    Unread(String),
}

/// The Deployment whose pods a Service selects.
#[derive(Clone)]
pub(crate) struct Workload {
    pub name: String,
    pub is_scaled_down: bool,
}

impl Examination<'_> {
    pub fn service_name(&self) -> Option<ServiceName> {
        crate::plan::conversion::service(self.live.spec()).filter(|_| self.live.spec().has_webhook())
    }

    /// An object is stored in only one version, so reading it through two takes a conversion. A webhook may fail for
    /// one version alone, so these are all that are served, with the one that was listed last.
    pub fn versions_to_try(&self) -> Option<Vec<&ApiVersion>> {
        let spec = Some(self.live.spec()).filter(|spec| spec.has_webhook() && !self.census.is_empty())?;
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
        let named = self.census.stale_managers.keys().filter(|version| spec.version(version).is_some());
        spec.served().chain(&stored).chain(named).collect::<BTreeSet<_>>().len() > 1
    }

    /// Whether objects that exist are hit if the webhook fails.
    pub(super) fn depends_on_webhook(&self) -> bool {
        self.needs_conversion() && self.may_have_objects()
    }

    fn webhook_finding(&self) -> Option<Finding> {
        let name = self.service_name().map(|name| name.to_string()).unwrap_or_default();
        let cause = match (&self.trial, &self.service) {
            (_, Some(Service::Missing)) => format!("its Service {name} does not exist"),
            (Trial::Passed, _) => return None,
            (_, Some(Service::Present { is_ready: false, .. })) => format!("its Service {name} has no ready endpoint"),
            (Trial::Failed(why), _) if why.contains("x509") && self.ca_finding().is_some_and(|it| it.is_error()) => {
                return None;
            }
            (Trial::Failed(why), _) => why.trim_end_matches('.').to_owned(),
            (Trial::NotMade, _) if !self.needs_conversion() => return None,
            (Trial::Unfinished(why), _) | (Trial::NotMade, Some(Service::Unread(why))) => {
                return Some(unchecked("its conversion webhook", why));
            }
            (Trial::NotMade, _) if !self.census.managed_elsewhere.is_empty() => {
                let why = format!(
                    "no read takes a conversion, and each write to {} does, for their managedFields",
                    self.census.managed_elsewhere
                );
                return Some(unchecked("its conversion webhook", &why));
            }
            (Trial::NotMade, _) => {
                let message = "the conversion webhook was not tried. That takes an object, and two served versions.";
                return Some(Finding::warning(Rule::WebhookUnreachable, message).minor());
            }
        };
        let has_failed = matches!(self.trial, Trial::Failed(_));
        let elsewhere = &self.census.managed_elsewhere;
        let is_missed = self.depends_on_webhook() && matches!(self.service, Some(Service::Missing));
        let is_broken = has_failed || is_missed || !elsewhere.is_empty();
        let cost = match is_broken {
            true if !elsewhere.is_empty() => &format!(
                "Requests that need a conversion fail, or wipe managedFields. Those of {elsewhere} name another \
                 version, so every write to them needs one"
            ),
            true => "Requests that need a conversion fail, or wipe managedFields",
            false if self.needs_conversion() => "Requests that need a conversion would fail",
            false => "No request needs a conversion today",
        };
        let (advice, fix) = self.remedy(has_failed);
        let message = format!("the conversion webhook is down: {cause}. {cost}. {advice}.");
        Some(self.census.objects.finding(Rule::WebhookUnreachable, message).with_severity(is_broken).fixed_by(fix))
    }

    fn remedy(&self, has_failed: bool) -> (String, Option<String>) {
        let (shell, redefined) = (&self.policy.shell, rescue::redefined(&self.live));
        if has_failed && !redefined.is_empty() {
            return (format!("Run a release of it that knows {}", list(redefined.iter().map(|it| &it.name))), None);
        }
        if let (Some(Service::Present { workload: Some(workload), .. }), Some(service)) =
            (&self.service, self.service_name())
        {
            let deployment = format!("deployment/{} -n {}", quote(&workload.name), quote(&service.namespace));
            return match workload.is_scaled_down {
                true => (
                    "Its Deployment has no replicas".into(),
                    Some(shell.kubectl(&format!("scale {deployment} --replicas 1"))),
                ),
                false => (
                    "Find out what ails its pods, and restart them".into(),
                    Some(shell.kubectl(&format!("rollout restart {deployment}"))),
                ),
            };
        }
        // With objects to convert, taking the webhook away would garble them.
        if self.needs_conversion() || has_failed || self.obstacle.is_some() {
            return ("Start it, or install the project's webhook again. Do not switch it off".into(), None);
        }
        let patch = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
        let (fix, advice) = self.editing_versions(shell.patch_crd(self.name(), &patch));
        (format!("It can be switched off. {}", advice.trim_end_matches('.')), fix)
    }
}

impl fmt::Display for ServiceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

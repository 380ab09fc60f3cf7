//! What stands between a CRD and its clients.

use super::{Scope, doctor::outage};
use crate::{
    model::{ApiService, group},
    rules::{
        Renamed, SharedName,
        dangling::{Dangling, Pointer},
        doctor::{DeadAdmission, Outage, Remedy, Unseen},
        range::OutOfRange,
    },
    text::{list, printable},
};

impl Scope<'_> {
    pub(super) fn api_service(&self, ApiService { name, service, is_available }: &ApiService) -> String {
        let server = service.as_ref().map_or("another server".to_owned(), |it| format!("the Service {it}"));
        let (state, advice) = match is_available {
            true => ("", "Move its clients away and delete it, or give the CRD another version or group"),
            false => (", which is unavailable", "If that server is gone for good, delete the APIService"),
        };
        format!(
            "the APIService {name} sends all requests for that version of the group to {server}{state}. None reaches \
             the CRD. {advice}."
        )
    }

    pub(super) fn dead_admission(&self, cause: &DeadAdmission) -> String {
        let DeadAdmission { kind, name, outage: why, operations, is_selective } = cause;
        let which = if *is_selective { " that it selects" } else { "" };
        let advice = match (self.finding.remedy.as_deref(), why) {
            (Some(Remedy::RemoveWebhooks { .. }), _) => {
                "Install its operator again. If that is gone for good, remove the webhook, and with it its checks"
            }
            (Some(Remedy::Scale { .. }), _) => "Its Deployment has no replicas",
            (Some(_), _) => "Find out what ails its pods, and restart them",
            (None, Outage::NoCa | Outage::ExpiredCa(_)) => "Give it the webhook's CA, or mend the injector that should",
            (None, Outage::NoPort(..)) => "Make the two ports agree",
            (None, _) => "Start it",
        };
        format!(
            "the {kind} {name} has a webhook that cannot be called: {}. Each {}{which} fails. {advice}.",
            outage(why),
            list(operations.iter().map(|it| it.to_lowercase()))
        )
    }

    pub(super) fn shared_name(&self, SharedName { name, other, is_shadowed }: &SharedName) -> String {
        match is_shadowed {
            None => format!(
                "the short name {name} is also a name of {other}. It could mean only one of the two to kubectl, \
                 and perhaps not the one that it means now. Use full names in scripts, or drop the short name."
            ),
            Some(true) => format!(
                "its short name {name} means {other} to kubectl. Use the full name, or drop the short one. {}",
                self.where_to_edit()
            ),
            Some(false) => format!("its short name {name} hides that of {other}."),
        }
    }

    pub(super) fn renamed(&self, Renamed { from, to, is_counted }: &Renamed) -> String {
        let count = match is_counted {
            true => String::new(),
            false => {
                let doctor = self.voice.shell.ours(&format!("doctor {}", self.crds_or(from)));
                format!(" They could not be listed. To count them, run as an administrator: {doctor}")
            }
        };
        format!(
            "the kind has moved to the group {to}, leaving {} under {}. Nothing moves objects between groups, and a \
             controller that reads only {to} ignores them. Create them again there, then delete the old ones.{count}",
            self.objects_or(if *is_counted { "objects" } else { "any objects" }),
            group(from)
        )
    }

    pub(super) fn dangling(&self, Dangling { pointer, versions }: &Dangling) -> String {
        let (what, cost) = match pointer {
            Pointer::Status => ("the status subresource".into(), "A write to it succeeds, and stores nothing"),
            Pointer::SpecReplicas => ("the scale subresource".into(), "Objects cannot be scaled"),
            Pointer::StatusReplicas => ("the scale subresource".into(), "It always reports 0 replicas"),
            Pointer::Selector => ("the scale subresource".into(), "It has no selector, which an autoscaler needs"),
            Pointer::Column(name) => (format!("the printer column {name:?}"), "The column is always empty"),
            Pointer::SelectableField => ("a selectable field".into(), "The server rejects that"),
        };
        let place = match self.finding.remedy.as_deref() {
            Some(Remedy::EditBundle) => " in the bundle",
            Some(_) => " in its manifest",
            None => "",
        };
        format!(
            "{what} of {} points at {}, which the schema does not have. {cost}. Correct the path or add the field{place}.",
            list(versions),
            self.path()
        )
    }

    pub(super) fn out_of_range(&self, OutOfRange { bound, versions, is_enforced }: &OutOfRange) -> String {
        let (format, when) = (bound.format, if *is_enforced { "" } else { " Do that before the cluster is upgraded." });
        let allow = self.finding.is_error().then(|| format!(" Or accept that with {}", self.allow()));
        format!(
            "in {}, {} has the format {format} and a {} outside it. From Kubernetes 1.36 the server rejects every value \
             there. Use a release that gives it the format {}.{when}{}",
            list(versions),
            self.path(),
            bound.keyword,
            format.wider(),
            allow.unwrap_or_default()
        )
    }

    /// Every CRD that the finding stands for, if they are several.
    fn crds_or<'a>(&'a self, one: &'a str) -> &'a str {
        if self.is_shared() { self.crd } else { one }
    }
}

/// With no `error`, the right was missing.
pub(in crate::render) fn unseen(what: Unseen, error: Option<&str>) -> String {
    let (what, need) = match what {
        Unseen::ApiServices => ("APIServices that work", "list apiservices"),
        Unseen::AdmissionWebhooks => {
            ("admission webhooks", "list mutatingwebhookconfigurations and validatingwebhookconfigurations")
        }
        Unseen::AdmissionServices => ("the Services of admission webhooks", "get services and list endpointslices"),
        Unseen::HelmReleases => ("Helm releases", "list secrets"),
        Unseen::ShortNames => ("the short names of other groups", "get /api and /apis"),
    };
    printable(&format!("{what} ({})", error.map_or_else(|| format!("that takes the right to {need}"), str::to_owned)))
}

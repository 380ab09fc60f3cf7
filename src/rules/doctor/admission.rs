//! Admission webhooks that a CRD's writes must pass, and that no request can reach.

use std::collections::BTreeSet;

use k8s_openapi::jiff::tz::Offset;
use serde_json::Value;

use super::{Ailment, Examination, Outage, Remedy, lifecycle::removal, reach};
use crate::{
    model::{Rule, ServiceName, Spec, ca},
    rules::Finding,
};

/// A ValidatingWebhookConfiguration or a MutatingWebhookConfiguration.
pub(crate) struct WebhookConfiguration {
    pub kind: &'static str,
    pub object: Value,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct DeadAdmission {
    pub kind: &'static str,
    pub name: String,
    pub outage: Outage,
    /// As rules name them, such as `UPDATE`.
    pub operations: BTreeSet<&'static str>,
    /// Whether selectors or conditions may keep every request from it.
    pub is_selective: bool,
}

impl Examination<'_> {
    /// Those of the admission webhooks without which a write fails.
    pub fn admission_services(&self) -> Vec<ServiceName> {
        let webhooks = self.admission.iter().flat_map(WebhookConfiguration::webhooks);
        let needed = webhooks.filter(|it| !operations(it, self.live.spec()).is_empty());
        needed.filter_map(|it| ServiceName::of(&it["clientConfig"])).collect()
    }

    pub(super) fn admission_findings(&self) -> impl Iterator<Item = Finding> {
        self.dead_admission().into_iter().map(|(cause, remedy)| {
            let is_broken = !cause.is_selective;
            Finding::new(Rule::AdmissionUnreachable, Ailment::DeadAdmission(cause))
                .with_severity(is_broken)
                .fixed_by(remedy)
        })
    }

    pub(super) fn admission_fails_updates(&self) -> bool {
        self.dead_admission().iter().any(|(it, _)| !it.is_selective && it.operations.contains("UPDATE"))
    }

    /// One for each configuration and outage.
    fn dead_admission(&self) -> Vec<(DeadAdmission, Option<Remedy>)> {
        let mut found: Vec<(DeadAdmission, _)> = Vec::new();
        for (configuration, webhook) in self.admission.iter().flat_map(|it| it.webhooks().map(move |hook| (it, hook))) {
            let (operations, client) = (operations(webhook, self.live.spec()), &webhook["clientConfig"]);
            if operations.is_empty() {
                continue;
            }
            let service = ServiceName::of(client).and_then(|name| self.services.get(&name));
            let Some(outage) = reach::outage(client, service).or_else(|| self.expired_ca(client)) else { continue };
            let (kind, name, is_selective) = (configuration.kind, configuration.name(), is_selective(webhook));
            match found.iter_mut().find(|(it, _)| (it.kind, &it.name, &it.outage) == (kind, &name, &outage)) {
                Some((known, _)) => {
                    known.operations.extend(operations);
                    known.is_selective &= is_selective;
                }
                None => {
                    let remedy = match outage {
                        Outage::NoService(_) => Some(configuration.without_service_of(client)),
                        _ => reach::revival(&outage, client, service),
                    };
                    found.push((DeadAdmission { kind, name, outage, operations, is_selective }, remedy));
                }
            }
        }
        found
    }

    fn expired_ca(&self, client: &Value) -> Option<Outage> {
        let (_, end) = ca::validity(&client["caBundle"]).filter(|(_, end)| *end < self.now)?;
        Some(Outage::ExpiredCa(Offset::UTC.to_datetime(end).date()))
    }
}

impl WebhookConfiguration {
    fn name(&self) -> String {
        self.object["metadata"]["name"].as_str().unwrap_or_default().to_owned()
    }

    fn webhooks(&self) -> std::slice::Iter<'_, Value> {
        items(&self.object["webhooks"])
    }

    /// Webhooks behind other Services stay.
    fn without_service_of(&self, client: &Value) -> Remedy {
        let is_dead = |webhook: &Value| ServiceName::of(&webhook["clientConfig"]) == ServiceName::of(client);
        let dead = self.webhooks().enumerate().rev().filter(|(_, it)| is_dead(it));
        let removals = dead.flat_map(|(index, it)| removal(&format!("/webhooks/{index}"), "/name", &it["name"]));
        let patch = (!self.webhooks().all(is_dead)).then(|| removals.collect());
        Remedy::RemoveWebhooks { kind: self.kind, name: self.name(), patch }
    }
}

/// The operations on the objects of `spec`, or on their subresources, that fail if `webhook` does.
fn operations(webhook: &Value, spec: &Spec) -> BTreeSet<&'static str> {
    let lists = |list: &Value, wanted: &str| items(list).any(|it| it == wanted || it == "*");
    let names_resource = |rule: &Value, subresource: &str| {
        items(&rule["resources"]).filter_map(Value::as_str).any(|it| {
            let (resource, sub) = it.split_once('/').unwrap_or((it, ""));
            ["*", spec.plural()].contains(&resource) && ["*", subresource].contains(&sub)
        })
    };
    let mut found = BTreeSet::new();
    for rule in items(&webhook["rules"]).filter(|_| webhook["failurePolicy"] != "Ignore") {
        let is_in_scope = rule["scope"].is_null() || rule["scope"] == "*" || rule["scope"] == *spec.field("scope");
        let versions = spec.versions.iter().filter(|it| it.served && lists(&rule["apiVersions"], it.name.as_str()));
        for version in versions.filter(|_| is_in_scope && lists(&rule["apiGroups"], spec.group())) {
            if names_resource(rule, "") {
                found.extend(["CREATE", "UPDATE", "DELETE"].into_iter().filter(|it| lists(&rule["operations"], it)));
            } else if lists(&rule["operations"], "UPDATE") {
                let parts = [("status", "UPDATE of status"), ("scale", "UPDATE of scale")].into_iter();
                found.extend(
                    parts.filter(|it| version.has_subresource(it.0) && names_resource(rule, it.0)).map(|it| it.1),
                );
            }
        }
    }
    found
}

/// A selector that only exempts, as most do for kube-system, still matches nearly everything.
fn is_selective(webhook: &Value) -> bool {
    let selects = |selector: &Value| {
        selector["matchLabels"].as_object().is_some_and(|it| !it.is_empty())
            || items(&selector["matchExpressions"]).any(|it| it["operator"] == "In" || it["operator"] == "Exists")
    };
    selects(&webhook["namespaceSelector"])
        || selects(&webhook["objectSelector"])
        || items(&webhook["matchConditions"]).len() > 0
}

fn items(list: &Value) -> std::slice::Iter<'_, Value> {
    list.as_array().map_or(&[][..], Vec::as_slice).iter()
}

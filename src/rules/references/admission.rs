//! Finds the fields of an admission webhook, policy or binding that stop working when a version goes. The server says
//! nothing of them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::model::{ApiVersion, Retirement};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct AdmissionReference {
    /// `validatingadmissionpolicies`.
    pub resource: &'static str,
    pub name: String,
    /// A JSON pointer.
    pub field: String,
    pub role: Role,
    /// A JSON patch that mends it.
    pub edit: Option<Value>,
    /// Whether another webhook of the configuration takes the same requests through a version that stays.
    pub has_stand_in: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Role {
    Matches,
    Excludes,
    Parameters,
    Expression,
}

type Found = (AdmissionReference, BTreeSet<ApiVersion>);

struct Search<'a> {
    resource: &'static str,
    configuration: &'a Value,
    retirement: &'a Retirement,
    served: &'a BTreeSet<String>,
    /// Every value in it, with its JSON pointer.
    places: Vec<(String, &'a Value)>,
}

/// `served` has each `group/version` of the cluster.
pub(super) fn references(
    resource: &'static str,
    configuration: &Value,
    retirement: &Retirement,
    served: &BTreeSet<String>,
) -> Vec<Found> {
    let mut places = Vec::new();
    ["spec", "webhooks"].into_iter().for_each(|key| walk(format!("/{key}"), &configuration[key], &mut places));
    let search = Search { resource, configuration, retirement, served, places };
    let found = search.places.iter().filter_map(|(field, value)| match field.rsplit('/').next()? {
        "paramKind" => search.parameters(field, value),
        "expression" | "valueExpression" => search.expression(field, value.as_str()?),
        _ => search.rule(field, value),
    });
    found.collect()
}

fn walk<'a>(pointer: String, value: &'a Value, places: &mut Vec<(String, &'a Value)>) {
    let fields = value.as_object().into_iter().flatten().map(|(key, inside)| (key.clone(), inside));
    let items = value.as_array().into_iter().flatten().enumerate().map(|(index, item)| (index.to_string(), item));
    places.push((pointer.clone(), value));
    fields.chain(items).for_each(|(key, inside)| walk(format!("{pointer}/{key}"), inside, places));
}

impl Search<'_> {
    fn rule(&self, field: &str, rule: &Value) -> Option<Found> {
        let versions: BTreeSet<ApiVersion> =
            texts(&rule["apiVersions"]).filter(|version| self.has_matched(rule, version)).map(Into::into).collect();
        let (list, _) = field.rsplit_once('/')?;
        let is_covered_in = |lists: &dyn Fn(&str) -> bool| {
            let others = self.places.iter().filter(|(other, _)| other.rsplit_once('/').is_some_and(|it| lists(it.0)));
            self.is_covered(rule, &others.map(|(_, other)| *other).collect::<Vec<_>>())
        };
        if versions.is_empty() || is_covered_in(&|other| other == list) {
            return None;
        }
        let role = if list.ends_with("/excludeResourceRules") { Role::Excludes } else { Role::Matches };
        let field = format!("{field}/apiVersions");
        let edit = json!([
            {"op": "test", "path": field, "value": rule["apiVersions"]},
            {"op": "add", "path": format!("{field}/-"), "value": self.retirement.successor},
        ]);
        let has_stand_in = is_covered_in(&|other| other.starts_with("/webhooks/") && other.ends_with("/rules"));
        Some((AdmissionReference { has_stand_in, ..self.reference(field, role, Some(edit)) }, versions))
    }

    /// Whether `rule` has matched our objects through `version`, and will not. Once the version has gone, a rule for
    /// many kinds may never have.
    fn has_matched(&self, rule: &Value, version: &str) -> bool {
        let Retirement { group, plural, .. } = self.retirement;
        let is_meant = || {
            let is_named = self.resources_in(rule).any(|it| it.split('/').next() == Some(plural));
            self.names_group(rule) && (is_named || !self.served.contains(&format!("{group}/{version}")))
        };
        self.retirement.retires(version)
            && self.resources_in(rule).next().is_some()
            && (!self.retirement.is_past() || is_meant())
    }

    /// Whether `others` take every request for our objects that `rule` takes, through a version that stays.
    fn is_covered(&self, rule: &Value, others: &[&Value]) -> bool {
        let ours = |resource: &str| resource.replacen(&self.retirement.plural, "*", 1);
        let takes = |other: &Value, resource: &str, operation: &str| {
            texts(&other["apiVersions"]).any(|it| self.retirement.keeps(it))
                && texts(&other["operations"]).any(|it| it == operation || it == "*")
                && self.resources_in(other).any(|it| ours(it) == ours(resource) || it == "*/*")
        };
        let mut requests = self.resources_in(rule).flat_map(|it| texts(&rule["operations"]).map(move |op| (it, op)));
        requests.all(|(resource, operation)| others.iter().any(|other| takes(other, resource, operation)))
    }

    /// The entries of the rule's `resources` that cover our objects or their subresources.
    fn resources_in<'r>(&self, rule: &'r Value) -> impl Iterator<Item = &'r str> {
        let has_group = self.names_group(rule) || texts(&rule["apiGroups"]).any(|it| it == "*");
        let is_ours = |it: &str| it.split('/').next().is_some_and(|it| it == "*" || it == self.retirement.plural);
        texts(&rule["resources"]).filter(move |it| has_group && is_ours(it))
    }

    fn names_group(&self, rule: &Value) -> bool {
        texts(&rule["apiGroups"]).any(|it| it == self.retirement.group)
    }

    fn parameters(&self, field: &str, kind: &Value) -> Option<Found> {
        let version = self.retirement.retired_in(kind["apiVersion"].as_str()?, kind["kind"].as_str()?)?;
        let field = format!("{field}/apiVersion");
        let edit = json!([{"op": "replace", "path": field, "value": self.retirement.successor_api_version()}]);
        Some((self.reference(field, Role::Parameters, Some(edit)), [version].into()))
    }

    /// One that compares with a retired version, and with none that stays.
    fn expression(&self, field: &str, text: &str) -> Option<Found> {
        let Retirement { group, kind, plural, .. } = self.retirement;
        let literals: Vec<&str> = text.split(['\'', '"']).skip(1).step_by(2).collect();
        let is_matched =
            |(_, rule): &(String, &Value)| self.names_group(rule) && self.resources_in(rule).next().is_some();
        let is_about_kind = literals.iter().any(|it| it == kind || it == plural) || self.places.iter().any(is_matched);
        let version = |literal: &&'_ str| match literal.split_once('/') {
            Some((named, version)) => (named == group).then(|| ApiVersion::from(version)),
            None => text.contains(".version").then(|| ApiVersion::from(*literal)),
        };
        let named: Vec<ApiVersion> = literals.iter().filter_map(version).filter(ApiVersion::is_conventional).collect();
        let is_retired = |it: &&ApiVersion| {
            let is_anothers = self.retirement.is_past() && self.served.contains(&format!("{group}/{it}"));
            self.retirement.retires(it.as_str()) && !is_anothers
        };
        let versions: BTreeSet<ApiVersion> = named.iter().filter(is_retired).cloned().collect();
        let is_broken =
            is_about_kind && !versions.is_empty() && !named.iter().any(|it| self.retirement.keeps(it.as_str()));
        is_broken.then(|| (self.reference(field.to_owned(), Role::Expression, None), versions))
    }

    fn reference(&self, field: String, role: Role, edit: Option<Value>) -> AdmissionReference {
        let name = self.configuration["metadata"]["name"].as_str().unwrap_or_default().to_owned();
        AdmissionReference { resource: self.resource, name, field, role, edit, has_stand_in: false }
    }
}

fn texts(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

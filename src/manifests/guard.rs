//! An admission policy that stops CRDs, and with them every object, from being deleted by accident.

use k8s_openapi::{
    api::admissionregistration::v1::{
        MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
        ValidatingAdmissionPolicyBindingSpec, ValidatingAdmissionPolicySpec, Validation, Variable,
    },
    apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta},
};
use serde_json::{Value, json};

use super::{metadata::Component, strings};
use crate::{
    model::{BUNDLE_LABEL, Bundle},
    rules::{CONFIRM_DELETE_ANNOTATION, guard_name},
};

pub(crate) fn render(bundle: &Bundle) -> Vec<Value> {
    let (component, guarded) = (Component { owner: &bundle.id().name, name: "guard" }, crds_of(bundle, crd_rule()));
    let bundle = &bundle.id().name;
    let keeps_label = require(
        &format!("request.operation != 'UPDATE' || {}", is_labelled("object", bundle)),
        &format!("this CRD is guarded only while it has the label {BUNDLE_LABEL}={bundle}"),
    );
    let policy = policy(guarded, &is_labelled("oldObject", bundle), Some(keeps_label));
    with_binding(component.metadata(&component.object_name(), None), policy)
}

/// For one CRD, whoever has installed it.
pub(crate) fn render_one(crd: &str) -> Vec<Value> {
    // `resourceNames` would let the deletion of a collection through, because that request has no name.
    let deletions = NamedRuleWithOperations { operations: Some(strings(["DELETE"])), ..crd_rule() };
    let guarded = MatchResources { resource_rules: Some(vec![deletions]), ..Default::default() };
    let mut metadata = Component { owner: "", name: "guard" }.metadata(&guard_name(crd), None);
    metadata.labels.iter_mut().for_each(|labels| drop(labels.remove(BUNDLE_LABEL)));
    with_binding(metadata, policy(guarded, &format!("oldObject.metadata.name == '{crd}'"), None))
}

fn policy(requests: MatchResources, is_covered: &str, further: Option<Validation>) -> ValidatingAdmissionPolicySpec {
    // Only the stored CRD counts: a request cannot confirm itself. The value is the CRD's name so that a
    // confirmation copied from another CRD confirms nothing.
    let is_confirmed = format!(
        "oldObject.metadata.?annotations[?'{CONFIRM_DELETE_ANNOTATION}'].orValue('') == oldObject.metadata.name"
    );
    let guarded = Variable { name: "guarded".into(), expression: format!("{is_covered} && !({is_confirmed})") };
    let is_kept = require("request.operation != 'DELETE'", "deleting this CRD would delete all of its objects");
    ValidatingAdmissionPolicySpec {
        failure_policy: Some("Fail".into()),
        match_constraints: Some(requests),
        variables: Some(vec![guarded]),
        validations: Some([is_kept].into_iter().chain(further).collect()),
        ..Default::default()
    }
}

pub(super) fn is_labelled(object: &str, bundle: &str) -> String {
    format!("{object}.metadata.?labels[?'{BUNDLE_LABEL}'].orValue('') == '{bundle}'")
}

pub(super) fn with_binding(metadata: ObjectMeta, policy: ValidatingAdmissionPolicySpec) -> Vec<Value> {
    let binding = ValidatingAdmissionPolicyBindingSpec {
        policy_name: metadata.name.clone(),
        validation_actions: Some(strings(["Deny"])),
        ..Default::default()
    };
    vec![
        json!(ValidatingAdmissionPolicy { metadata: metadata.clone(), spec: Some(policy), status: None }),
        json!(ValidatingAdmissionPolicyBinding { metadata, spec: Some(binding) }),
    ]
}

pub(super) fn crd_rule() -> NamedRuleWithOperations {
    NamedRuleWithOperations {
        operations: Some(strings(["DELETE", "UPDATE"])),
        api_groups: Some(strings(["apiextensions.k8s.io"])),
        api_versions: Some(strings(["v1"])),
        // Unlike most, a CRD's status endpoint lets labels be changed.
        resources: Some(strings(["customresourcedefinitions", "customresourcedefinitions/status"])),
        ..Default::default()
    }
}

/// The selector matches a request if either the old CRD or the new one has the label.
pub(super) fn crds_of(bundle: &Bundle, rule: NamedRuleWithOperations) -> MatchResources {
    let labels = [(BUNDLE_LABEL.to_owned(), bundle.id().name.clone())];
    // A CRD that someone else installs may still have our label from before.
    let selection = bundle.selection();
    let others: Vec<&str> =
        bundle.all_crd_names().filter(|name| !selection.chooses(name) || selection.only_verifies(name)).collect();
    let exempt = NamedRuleWithOperations { resource_names: Some(strings(others.iter().copied())), ..rule.clone() };
    MatchResources {
        resource_rules: Some(vec![rule]),
        exclude_resource_rules: (!others.is_empty()).then(|| vec![exempt]),
        object_selector: Some(LabelSelector { match_labels: Some(labels.into()), ..Default::default() }),
        ..Default::default()
    }
}

/// `prune` recognises the guard by the annotation's name in the message.
fn require(condition: &str, why: &str) -> Validation {
    let name = "oldObject.metadata.name";
    Validation {
        expression: format!("!variables.guarded || {condition}"),
        message: Some(format!("{why}. To confirm, annotate it with {CONFIRM_DELETE_ANNOTATION}=<its name>")),
        message_expression: Some(format!(
            "'{why}. To confirm: kubectl annotate crd ' + {name} + ' {CONFIRM_DELETE_ANNOTATION}=' + {name}"
        )),
        // Not Forbidden, which would send the reader looking for a missing permission.
        reason: Some("Invalid".into()),
    }
}

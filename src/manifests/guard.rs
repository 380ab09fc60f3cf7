//! An admission policy that stops a bundle's CRDs, and with them every object, from being deleted by accident.

use k8s_openapi::{
    api::admissionregistration::v1::{
        MatchResources, NamedRuleWithOperations, ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding,
        ValidatingAdmissionPolicyBindingSpec, ValidatingAdmissionPolicySpec, Validation, Variable,
    },
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use serde_json::{Value, json};

use super::{metadata::Component, strings};
use crate::{
    bundle::Bundle,
    plan::{BUNDLE_LABEL, prune::CONFIRM_DELETE_ANNOTATION},
};

pub(crate) fn render(bundle: &Bundle) -> Vec<Value> {
    let (component, guarded) = (Component { owner: &bundle.id().name, name: "guard" }, crds_of(bundle, crd_rule()));
    let bundle = &bundle.id().name;
    // Only the stored CRD counts: a request cannot confirm itself. The value is the CRD's name so that a
    // confirmation copied from another CRD confirms nothing.
    let is_confirmed = format!(
        "oldObject.metadata.?annotations[?'{CONFIRM_DELETE_ANNOTATION}'].orValue('') == oldObject.metadata.name"
    );
    let is_guarded = format!("{} && !({is_confirmed})", is_labelled("oldObject", bundle));
    let policy = ValidatingAdmissionPolicySpec {
        failure_policy: Some("Fail".into()),
        match_constraints: Some(guarded),
        variables: Some(vec![Variable { name: "guarded".into(), expression: is_guarded }]),
        validations: Some(vec![
            require("request.operation != 'DELETE'", "deleting this CRD would delete all of its objects"),
            require(
                &format!("request.operation != 'UPDATE' || {}", is_labelled("object", bundle)),
                &format!("this CRD is guarded only while it has the label {BUNDLE_LABEL}={bundle}"),
            ),
        ]),
        ..Default::default()
    };
    with_binding(component, &component.object_name(), policy)
}

pub(super) fn is_labelled(object: &str, bundle: &str) -> String {
    format!("{object}.metadata.?labels[?'{BUNDLE_LABEL}'].orValue('') == '{bundle}'")
}

pub(super) fn with_binding(component: Component<'_>, name: &str, policy: ValidatingAdmissionPolicySpec) -> Vec<Value> {
    let binding = ValidatingAdmissionPolicyBindingSpec {
        policy_name: Some(name.to_owned()),
        validation_actions: Some(strings(["Deny"])),
        ..Default::default()
    };
    let metadata = component.metadata(name, None);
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

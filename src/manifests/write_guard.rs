//! An admission policy that lets only crd-bootstrap change the definitions of a bundle's CRDs.

use k8s_openapi::api::admissionregistration::v1::{
    NamedRuleWithOperations, ValidatingAdmissionPolicySpec, Validation, Variable,
};
use serde_json::{Value, json};

use super::{guard, metadata::Component, strings};
use crate::{
    model::{Bundle, FIELD_MANAGER},
    text::list,
};

/// With no `writers`, a request is ours if it names our field manager.
pub(crate) fn render(bundle: &Bundle, writers: &[String]) -> Vec<Value> {
    let (component, bundle_name) = (Component { owner: &bundle.id().name, name: "write-guard" }, &bundle.id().name);
    let name = component.account_name();
    let (is_ours, who) = match writers {
        [] => (format!("request.options.?fieldManager.orValue('') == '{FIELD_MANAGER}'"), "crd-bootstrap".to_owned()),
        _ => (format!("request.userInfo.username in {}", json!(writers)), list(writers)),
    };
    let as_whom = if writers.is_empty() { "" } else { ", as such a user" };
    let is_same = |field: &str| format!("object.spec.?{field} == oldObject.spec.?{field}");
    let has_webhook = |object: &str| format!("{object}.spec.?conversion.?strategy.orValue('') == 'Webhook'");
    // Others may fill in a webhook, its address and its CA. Only taking it away loses values.
    let keeps_webhook = format!("({} || !({}))", has_webhook("object"), has_webhook("oldObject"));
    // Without its label, the next write would not be checked.
    let keeps_label = guard::is_labelled("object", bundle_name);
    let is_unchanged = ["versions", "names", "scope", "preserveUnknownFields"].map(is_same).join(" && ");
    let variable = |name: &str, expression: String| Variable { name: name.into(), expression };
    let message = format!(
        "only {who} may change this CRD's definition, because an older schema destroys stored fields. Change it in the \
         bundle {bundle_name}, and apply that with crd-bootstrap{as_whom}. To break glass: kubectl delete validatingadmissionpolicybinding {name}"
    );
    let updates = NamedRuleWithOperations { operations: Some(strings(["UPDATE"])), ..guard::crd_rule() };
    let policy = ValidatingAdmissionPolicySpec {
        failure_policy: Some("Fail".into()),
        match_constraints: Some(guard::crds_of(bundle, updates)),
        variables: Some(vec![
            variable("guarded", guard::is_labelled("oldObject", bundle_name)),
            variable("ours", is_ours),
            variable("unchanged", format!("{is_unchanged} && {keeps_webhook} && {keeps_label}")),
        ]),
        validations: Some(vec![Validation {
            expression: "!variables.guarded || variables.ours || variables.unchanged".into(),
            message: Some(message),
            reason: Some("Invalid".into()),
            ..Default::default()
        }]),
        ..Default::default()
    };
    guard::with_binding(component.metadata(&name, None), policy)
}

//! A conversion webhook that changes, goes or fails.

use super::{Scope, clause};
use crate::rules::{WebhookChange, WebhookFault};

impl Scope<'_> {
    pub(super) fn webhook_fault(&self, cause: &WebhookFault) -> String {
        let allow = self.allow();
        let unreachable = |change: &WebhookChange, why: &str| {
            format!(
                "{}, and {}. Start the webhook there first, or correct the manifest's spec.conversion, or go ahead \
                 with {allow}",
                webhook_change(change),
                clause(why)
            )
        };
        match cause {
            WebhookFault::Kept => "the manifest has no spec.conversion, so the cluster's conversion webhook is kept. \
                                   To drop it, set spec.conversion.strategy: None in the manifest."
                .into(),
            WebhookFault::Removed => format!(
                "strategy: None would replace the conversion webhook while several versions are in use. Objects would \
                 be relabelled, not converted, and lose the fields that differ. Leave spec.conversion out to keep the \
                 webhook, or accept that with {allow}"
            ),
            WebhookFault::ExpiredCa { on, keeps_clusters } => format!(
                "the caBundle of the conversion webhook expired on {on}. {}. Renew it, or leave it out for an injector \
                 to fill in.",
                match keeps_clusters {
                    true => "The cluster's stays",
                    false =>
                        "The API server would not trust the webhook with it, and it never replaces one in the cluster",
                }
            ),
            WebhookFault::NotProbed => "storage would move, and the probe of the conversion webhook is still to be \
                                        made: apply makes it first, and refuses if it fails."
                .into(),
            WebhookFault::NotTried => "the conversion webhook would change. apply tries the new one first, and \
                                       refuses if a request that works now fails."
                .into(),
            WebhookFault::NoService(change, name) => {
                let setting = match self.voice.shell.source.iter().any(|flag| flag.starts_with("--bundles ")) {
                    true => "webhookNamespace in the bundle's entry",
                    false if self.voice.has_flags => "--webhook-namespace",
                    false => "BundleBuilder::webhook_namespace",
                };
                let why = format!(
                    "the Service {name} does not exist. Requests that work now would fail. If the webhook runs in \
                     another namespace, name that with {setting}"
                );
                unreachable(change, &why)
            }
            WebhookFault::RequestsFail { change, through, error } => {
                unreachable(change, &format!("requests through {through} fail: {error}"))
            }
            WebhookFault::ProbeFails { from, to, error } => format!(
                "storage would move from {from} to {to}, and an object cannot be converted: {error}. Every read and \
                 write would fail, with no way back. Start the webhook first, or go ahead with {allow}"
            ),
            WebhookFault::RoundTripFails { through, error } => format!(
                "objects cannot be converted to and from {through}, so nothing shows that they keep their values: \
                 {error}. Start the webhook first, or go ahead unchecked with {allow}"
            ),
        }
    }
}

fn webhook_change(change: &WebhookChange) -> String {
    match change {
        WebhookChange::Added(at) => format!("a conversion webhook at {at} would be added"),
        WebhookChange::Moved { from, to } => format!("the conversion webhook would move from {from} to {to}"),
        WebhookChange::OtherCa(at) => format!("the CA of the conversion webhook at {at} would change"),
        WebhookChange::Needed(at) => format!("objects would depend on the conversion webhook at {at}"),
    }
}

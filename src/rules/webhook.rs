//! What a change does to the conversion webhook, and to the requests that need it.

use k8s_openapi::jiff::civil::Date;

use super::{Finding, Unverified};
use crate::model::{ApiVersion, Live, Manifest, Rule, ServiceName, Spec};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WebhookFault {
    /// The manifest has none, so the cluster's stays.
    Kept,
    Removed,
    ExpiredCa {
        on: Date,
        keeps_clusters: bool,
    },
    /// In a plan: storage would move, and only `apply` can probe.
    NotProbed,
    /// In a plan: it would change, and only `apply` can try the new one.
    NotTried,
    NoService(WebhookChange, ServiceName),
    RequestsFail {
        change: WebhookChange,
        through: ApiVersion,
        error: String,
    },
    ProbeFails {
        from: ApiVersion,
        to: ApiVersion,
        error: String,
    },
    RoundTripFails {
        through: ApiVersion,
        error: String,
    },
}

/// With the webhook's new address.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum WebhookChange {
    Added(String),
    Moved { from: String, to: String },
    OtherCa(String),
    Needed(String),
}

impl WebhookChange {
    pub fn between(old: &Spec, new: &Spec) -> Self {
        match (old.webhook_address(), new.webhook_address().unwrap_or_default()) {
            (None, to) => Self::Added(to),
            (Some(from), to) if from != to => Self::Moved { from, to },
            (_, to) if old.ca_bundle() != new.ca_bundle() => Self::OtherCa(to),
            (_, to) => Self::Needed(to),
        }
    }
}

pub(crate) fn kept(manifest: &Spec, resolved: &Spec) -> Option<Finding> {
    (resolved.has_webhook() && !manifest.has_webhook()).then(|| Finding::new(Rule::WebhookKept, WebhookFault::Kept))
}

pub(crate) fn expired_ca(manifest: &Manifest, live: Option<&Live>) -> Option<Finding> {
    let keeps_clusters = live.is_some_and(|live| live.actual_spec().ca_bundle().is_some());
    Some(Finding::new(Rule::ExpiredCa, WebhookFault::ExpiredCa { on: manifest.ca_expired_on?, keeps_clusters }))
}

/// A stranded object takes no write, so its values are safe. Once it does, no schema can keep what a webhook drops.
pub(crate) fn rescue_risk(live: &Live, stranded: &ApiVersion) -> Option<Finding> {
    let is_at_risk = live.spec().has_webhook() && live.spec().version(stranded).is_none();
    is_at_risk.then(|| Unverified::RescueBehindWebhook(stranded.clone()).finding())
}

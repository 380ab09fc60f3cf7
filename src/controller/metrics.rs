//! Prometheus metrics. Every label is bounded by the bundle, the rules, or one rival for each CRD.

use std::time::Duration;

use prometheus_client::{
    encoding::text::encode,
    metrics::{
        counter::Counter,
        family::Family,
        gauge::Gauge,
        histogram::{Histogram, exponential_buckets},
    },
    registry::Registry,
};

use super::health::Health;
use crate::{
    bundle::BundleId,
    plan::{Rule, State},
};

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;

/// The metrics that accumulate. The others are read off the replica's health at each scrape.
pub(super) struct Metrics {
    bundle: Labels,
    writes: Family<Labels, Counter>,
    repairs: Family<Labels, Counter>,
    refusals: Family<Labels, Counter>,
    errors: Counter,
    rounds: Histogram,
}

impl Metrics {
    pub fn new(bundle: &BundleId) -> Self {
        let version = bundle.version.as_ref().map(ToString::to_string).unwrap_or_default();
        Self {
            bundle: vec![("bundle", bundle.name.clone()), ("version", version)],
            writes: Family::default(),
            repairs: Family::default(),
            refusals: Family::default(),
            errors: Counter::default(),
            rounds: Histogram::new(exponential_buckets(0.005, 3.0, 10)),
        }
    }

    pub fn count_write(&self, crd: &str, is_repair: bool) {
        let labels = vec![("crd", crd.to_owned())];
        self.writes.get_or_create(&labels).inc();
        // Created at zero, so that the first repair shows as an increase.
        self.repairs.get_or_create(&labels).inc_by(is_repair.into());
    }

    pub fn count_refusal(&self, rule: Rule) {
        self.refusals.get_or_create(&vec![("rule", rule.to_string())]).inc();
    }

    pub fn count_error(&self) {
        self.errors.inc();
    }

    pub fn time_round(&self, duration: Duration) {
        self.rounds.observe(duration.as_secs_f64());
    }

    pub fn render(&self, health: &Health, is_leader: bool) -> String {
        let mut registry = Registry::with_prefix("crd_bootstrap");
        let mut gauge = |name: &str, help: &str, value: Option<i64>| {
            if let Some(value) = value {
                let gauge: Gauge = Gauge::default();
                gauge.set(value);
                registry.register(name, help, gauge);
            }
        };
        gauge("leader", "Whether this replica may write", Some(is_leader.into()));
        gauge("ready", "Whether /readyz succeeds", Some(health.complaints().is_empty().into()));
        let missing = health.missing_permissions.as_ref().and_then(|missing| missing.len().try_into().ok());
        gauge("missing_permissions", "Verbs on resources that are needed and not granted", missing);
        gauge(
            "client_certificate_expiry_timestamp_seconds",
            "When the client certificate expires",
            health.certificate_expiry,
        );

        let [info, states, current, refused, contested] = std::array::from_fn(|_| Family::<Labels, Gauge>::default());
        info.get_or_create(&self.bundle).set(1);
        for (name, health) in health.crds.iter().filter_map(|(name, health)| Some((name, health.as_ref()?))) {
            let crd = || ("crd", name.clone());
            for state in [State::Usable, State::Pending, State::Terminating, State::Missing] {
                states
                    .get_or_create(&vec![crd(), ("state", state.to_string())])
                    .set((health.report.state == Some(state)).into());
            }
            current.get_or_create(&vec![crd()]).set(health.is_current.into());
            for finding in health.report.errors() {
                refused.get_or_create(&vec![crd(), ("rule", finding.rule.to_string())]).set(1);
            }
            if let Some(rival) = &health.rival {
                contested.get_or_create(&vec![crd(), ("manager", label_value(rival))]).set(1);
            }
        }
        registry.register("bundle_info", "The bundle that this replica carries", info);
        registry.register("crd_state", "Whether the CRD is in this state", states);
        registry.register("crd_current", "Whether the CRD is at this replica's version or a newer one", current);
        registry.register("crd_refused", "A rule that now refuses a change to the CRD", refused);
        registry.register("crd_contested", "A field manager that keeps rewriting the CRD", contested);
        registry.register("writes", "Times that the CRD was created, updated or repaired", self.writes.clone());
        registry.register(
            "repairs",
            "Times that the CRD was put back after an edit or a deletion",
            self.repairs.clone(),
        );
        registry.register("refusals", "Refusals, each counted when it first appears", self.refusals.clone());
        registry.register("reconcile_errors", "Rounds that a failed request cut short", self.errors.clone());
        registry.register("reconcile_duration_seconds", "How long a round takes", self.rounds.clone());

        let mut text = String::new();
        // Writing to a String cannot fail.
        let _ = encode(&mut text, &registry);
        text
    }
}

/// A field manager's name is anyone's choice, and must not be able to end the label.
fn label_value(text: &str) -> String {
    text.chars()
        .take(128)
        .map(|it| if it.is_ascii_alphanumeric() || "-_.:/ ".contains(it) { it } else { '_' })
        .collect()
}

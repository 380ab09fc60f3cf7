//! Prometheus metrics. Every label is bounded by the bundles, the rules, or one rival for each CRD.

use std::{sync::Arc, time::Duration};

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

use super::Replica;
use crate::model::{Rule, State};

pub(super) const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = Vec<(&'static str, String)>;
type Gauges = Family<Labels, Gauge>;

/// The metrics that accumulate. Clones share them. The others are read off the bundles' health at each scrape.
#[derive(Clone)]
pub(super) struct Metrics {
    writes: Family<Labels, Counter>,
    repairs: Family<Labels, Counter>,
    refusals: Family<Labels, Counter>,
    errors: Family<Labels, Counter>,
    rounds: Family<Labels, Histogram, fn() -> Histogram>,
    /// On each series that this handle counts.
    common: Labels,
}

impl Metrics {
    pub fn new() -> Self {
        let [writes, repairs, refusals, errors] = std::array::from_fn(|_| Family::default());
        let rounds: fn() -> Histogram = || Histogram::new(exponential_buckets(0.005, 3.0, 10));
        Self { writes, repairs, refusals, errors, rounds: Family::new_with_constructor(rounds), common: Labels::new() }
    }

    /// A handle that counts for one bundle, with its name as a label if that is given.
    pub fn for_bundle(&self, name: Option<&str>) -> Self {
        let common: Labels = name.map(|name| ("bundle", name.to_owned())).into_iter().collect();
        // They show as zero from the start.
        drop((self.errors.get_or_create(&common), self.rounds.get_or_create(&common)));
        Self { common, ..self.clone() }
    }

    pub fn count_write(&self, crd: &str, is_repair: bool) {
        let labels = self.labels([("crd", crd)]);
        self.writes.get_or_create(&labels).inc();
        // Created at zero, so that the first repair shows as an increase.
        self.repairs.get_or_create(&labels).inc_by(is_repair.into());
    }

    pub fn count_refusal(&self, rule: Rule) {
        self.refusals.get_or_create(&self.labels([("rule", &rule.to_string())])).inc();
    }

    pub fn count_error(&self) {
        self.errors.get_or_create(&self.common).inc();
    }

    pub fn time_round(&self, duration: Duration) {
        self.rounds.get_or_create(&self.common).observe(duration.as_secs_f64());
    }

    fn labels<const N: usize>(&self, own: [(&'static str, &str); N]) -> Labels {
        self.common.iter().cloned().chain(own.map(|(name, value)| (name, value.to_owned()))).collect()
    }

    pub fn render(&self, replicas: &[Arc<Replica>]) -> String {
        let mut registry = Registry::with_prefix("crd_bootstrap");
        register_bundles(&mut registry, replicas);
        register_crds(&mut registry, replicas);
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

fn register_bundles(registry: &mut Registry, replicas: &[Arc<Replica>]) {
    let [leader, ready, missing, expiry, info] = std::array::from_fn(|_| Gauges::default());
    for replica in replicas {
        let (health, labels, id) = (replica.health(), &replica.metrics.common, replica.bundle.id());
        leader.get_or_create(labels).set(replica.leadership.is_held().into());
        ready.get_or_create(labels).set(health.complaints().is_empty().into());
        if let Some(count) = health.missing_permissions.as_ref().and_then(|missing| missing.len().try_into().ok()) {
            missing.get_or_create(labels).set(count);
        }
        // The process has one certificate.
        if let Some(time) = health.certificate_expiry {
            expiry.get_or_create(&Labels::new()).set(time);
        }
        let version = id.version.as_ref().map(ToString::to_string).unwrap_or_default();
        info.get_or_create(&vec![("bundle", id.name.clone()), ("version", version)]).set(1);
    }
    registry.register("leader", "Whether this replica may write", leader);
    registry.register("ready", "Whether /readyz succeeds", ready);
    registry.register("missing_permissions", "Verbs on resources that are needed and not granted", missing);
    registry.register("client_certificate_expiry_timestamp_seconds", "When the client certificate expires", expiry);
    registry.register("bundle_info", "The bundle that this replica carries", info);
}

fn register_crds(registry: &mut Registry, replicas: &[Arc<Replica>]) {
    let [states, current, refused, contested] = std::array::from_fn(|_| Gauges::default());
    for replica in replicas {
        let metrics = &replica.metrics;
        for (name, health) in replica.health().crds.iter().filter_map(|(name, it)| Some((name, it.as_ref()?))) {
            let crd = ("crd", name.as_str());
            for state in [State::Usable, State::Pending, State::Unserved, State::Terminating, State::Missing] {
                let labels = metrics.labels([crd, ("state", &state.to_string())]);
                states.get_or_create(&labels).set((health.report.state == Some(state)).into());
            }
            current.get_or_create(&metrics.labels([crd])).set(health.is_current.into());
            for finding in health.report.errors() {
                refused.get_or_create(&metrics.labels([crd, ("rule", &finding.rule.to_string())])).set(1);
            }
            if let Some(rival) = &health.rival {
                contested.get_or_create(&metrics.labels([crd, ("manager", &label_value(rival))])).set(1);
            }
        }
    }
    registry.register("crd_state", "Whether the CRD is in this state", states);
    registry.register("crd_current", "Whether the CRD is at this replica's version or a newer one", current);
    registry.register("crd_refused", "A rule that now refuses a change to the CRD", refused);
    registry.register("crd_contested", "A field manager that keeps rewriting the CRD", contested);
}

/// A field manager's name is anyone's choice, and must not be able to end the label.
fn label_value(text: &str) -> String {
    text.chars()
        .take(128)
        .map(|it| if it.is_ascii_alphanumeric() || "-_.:/ ".contains(it) { it } else { '_' })
        .collect()
}

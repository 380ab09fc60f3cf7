//! What must hold for the planner whatever releases meet, in whatever order.

use proptest::{
    collection::vec,
    option,
    prelude::*,
    sample::subsequence,
    test_runner::{Config, RngSeed},
};
use serde_json::{Value, json};

use super::decide;
use crate::{
    change::Change,
    model::{Action, Bundle, Live, Policy, Stamps},
    run::decision::{Decision, Work},
};

/// In order, which the properties rely on in place of the planner's own ordering.
const API_VERSIONS: [&str; 5] = ["v1alpha1", "v1beta1", "v1beta2", "v1", "v2alpha1"];
/// Likewise.
const RELEASES: [&str; 6] = ["0.9.0", "1.0.0-rc.2", "1.0.0-rc.10", "1.0.0", "1.2.0", "1.10.0"];

prop_compose! {
    fn release()(
        version in option::weighted(0.85, 0..RELEASES.len()),
        names in subsequence(API_VERSIONS.to_vec(), 1..=3),
        storage in any::<prop::sample::Index>(),
        fields in subsequence(vec!["a", "b", "c"], 0..=3),
        short_names in subsequence(vec!["w", "wg"], 0..=2),
        upstream in option::weighted(0.3, 0..RELEASES.len()),
        conversion in prop_oneof![
            Just(Value::Null),
            Just(json!({"strategy": "None"})),
            Just(json!({"strategy": "Webhook", "webhook": {"clientConfig": {"service": {"name": "a", "namespace": "b"}}}})),
        ],
    ) -> Bundle {
        let properties: Value = fields.iter().map(|&field| (field, json!({"type": "string", "description": ""}))).collect();
        let schema = json!({"openAPIV3Schema": {"type": "object", "properties": properties}});
        let storage = *storage.get(&names);
        let versions: Value = names.iter().map(|&name| json!({"name": name, "served": true, "storage": name == storage, "schema": schema})).collect();
        let annotations: Value = upstream.iter().map(|&index| ("example.com/bundle-version", RELEASES[index])).collect();
        let crd = json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": "widgets.example.com", "annotations": annotations},
            "spec": {
                "group": "example.com",
                "names": {"kind": "Widget", "plural": "widgets", "shortNames": short_names},
                "versions": versions,
                "conversion": conversion,
            },
        });
        Bundle::builder().crd(&crd).build().unwrap().with_version(version.map(|index| RELEASES[index].parse().unwrap()))
    }
}

fn plan(bundle: &Bundle, live: Option<&Live>) -> Decision {
    decide(bundle.id(), &bundle.manifests()[0], live, false, &Policy::default())
}

fn is_written(decision: &Decision) -> bool {
    decision.change().is_some() && !decision.is_refused()
}

fn after_applying(bundle: &Bundle, live: Option<Live>) -> Option<Live> {
    let decision = plan(bundle, live.as_ref());
    decision.change().and_then(Change::target).filter(|_| is_written(&decision)).cloned().map(Live::imagined).or(live)
}

/// The stamp and the storage version, as places in the lists above.
fn places(live: Option<&Live>) -> (Option<usize>, Option<usize>) {
    let stamp = live.and_then(|live| Stamps::of(&live.definition).version);
    let storage = live.and_then(|live| live.spec().storage()).map(|version| version.as_str());
    (RELEASES.iter().position(|&it| Some(it) == stamp), API_VERSIONS.iter().position(|&it| Some(it) == storage))
}

proptest! {
    #![proptest_config(Config { cases: 512, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn no_order_of_releases_lowers_a_stamp_or_a_storage_version(releases in vec(release(), 1..8)) {
        let mut live = None;
        for bundle in &releases {
            let before = places(live.as_ref());
            live = after_applying(bundle, live);
            let after = places(live.as_ref());
            prop_assert!(after.0 >= before.0 && after.1 >= before.1, "{before:?} became {after:?}");
        }
    }

    #[test]
    fn planning_again_after_applying_gives_unchanged(releases in vec(release(), 1..8)) {
        let mut live = None;
        for bundle in &releases {
            let writes = is_written(&plan(bundle, live.as_ref()));
            live = after_applying(bundle, live);
            if writes {
                prop_assert!(matches!(plan(bundle, live.as_ref()).work, Work::Nothing(Action::Unchanged)));
            }
        }
    }
}

//! What an inspection reads, and what it makes of the objects.

use serde_json::json;

use super::*;
use crate::{
    model::Rule,
    testing::{installed, live_with, object, release, update},
};

fn inspection(old: (&str, &[&str]), new: (&str, &[&str]), migrate: bool) -> Inspection {
    let live = installed(&release("1.0.0", old.0, old.1));
    Inspection::new(&live, &update(&release("2.0.0", new.0, new.1), &live, migrate), &Policy::default())
}

/// Shows it `objects`, each as the version that its owner used and its spec, and returns the rules that refuse.
fn refusals(inspection: &mut Inspection, objects: &[(&str, Value)]) -> Vec<Rule> {
    for (version, _) in inspection.reads() {
        for (number, (used, spec)) in objects.iter().enumerate() {
            inspection.observe(&version, &object(&format!("w{number}"), used, spec));
        }
    }
    inspection.verdict().findings.iter().filter(|it| it.is_error()).map(|it| it.rule).collect()
}

#[test]
fn no_more_of_the_objects_is_read_than_the_change_calls_for() {
    let depth = |old, new, migrate| inspection(old, new, migrate).reads().pop().map(|(_, depth)| depth);
    assert_eq!(depth(("v1*", &["a"]), ("v1* v1alpha1", &["a"]), false), None);
    assert_eq!(depth(("v1*", &["a"]), ("v1*", &["a", "b"]), false), Some(Depth::Existence));
    assert_eq!(depth(("v1alpha1*", &["a"]), ("v1alpha1 v1*", &["a"]), true), Some(Depth::Existence));
    assert_eq!(depth(("v1alpha1*", &["a"]), ("v1*", &["a"]), true), Some(Depth::Metadata));
    assert_eq!(depth(("v1alpha1 v1*", &["a"]), ("v1*", &["a"]), false), Some(Depth::Metadata));
    assert_eq!(depth(("v1*", &["a"]), ("v1*", &[]), false), Some(Depth::Content));
}

#[test]
fn dropped_field_refuses_only_for_the_objects_that_set_it_and_is_watched_either_way() {
    let dropping = || inspection(("v1*", &["a", "b"]), ("v1*", &["b"]), false);
    let (mut hit, mut spared) = (dropping(), dropping());

    assert_eq!(refusals(&mut hit, &[("v1", json!({"b": "x"})), ("v1", json!({"a": "x"}))]), [Rule::DataLoss]);
    assert_eq!(refusals(&mut spared, &[("v1", json!({"b": "x"}))]), []);

    assert_eq!(hit.late_refusals()[0].objects.names, ["w1"]);
    assert!(spared.verdict().needs.needs_watch);
}

#[test]
fn removed_version_needs_a_migration_that_is_made_unasked_only_with_no_objects() {
    let removing = |old| inspection((old, &[]), ("v1*", &[]), false);
    let mut empty = removing("v1alpha1*");

    assert_eq!(refusals(&mut removing("v1alpha1*"), &[("v1alpha1", json!({}))]), [Rule::StoredVersionRemoved]);
    assert_eq!(refusals(&mut removing("v1alpha1 v1*"), &[("v1alpha1", json!({}))]), [Rule::StaleManagedFields]);
    assert_eq!(refusals(&mut removing("v1alpha1 v1*"), &[("v1", json!({}))]), []);
    assert_eq!(refusals(&mut empty, &[]), []);
    assert!(empty.verdict().migrates);
}

#[test]
fn objects_that_cannot_be_read_refuse_a_change_that_could_lose_values() {
    let mut inspection = inspection(("v1*", &["a"]), ("v1*", &[]), false);
    inspection.unreadable(Unreadable::Failed("denied".into()));
    assert_eq!(refusals(&mut inspection, &[]), [Rule::Unverified]);
}

#[test]
fn stored_versions_that_were_trimmed_by_hand_are_not_believed() {
    let trim = |manager| json!({"manager": manager, "subresource": "status", "fieldsV1": {"f:status": {"f:storedVersions": {}}}});
    for (managers, expected) in [
        (vec!["kubectl-patch"], vec![Rule::StoredVersionRemoved]),
        (vec!["kubectl-patch", "crd-bootstrap"], vec![]),
        (vec!["kubectl-patch", "crd-bootstrap-migration"], vec![]),
        (vec!["some-migrator"], vec![]),
    ] {
        let old = installed(&release("1.0.0", "v1alpha1 v1*", &[]));
        let live = live_with(&old, managers.into_iter().map(trim).collect());
        let update = update(&release("2.0.0", "v1*", &[]), &live, false);
        assert_eq!(refusals(&mut Inspection::new(&live, &update, &Policy::default()), &[("v1", json!({}))]), expected);
    }
}

#[test]
fn value_that_the_new_schema_hides_is_suspected_from_its_owner() {
    let inspection = inspection(("v1*", &["a", "b"]), ("v1*", &["b"]), false);
    assert!(inspection.may_be_hurt(&object("w", "v1", &json!({"a": "x"})), false));
    assert!(!inspection.may_be_hurt(&object("w", "v1", &json!({"b": "x"})), true));
    // Its owner holds the spec as a whole.
    assert_eq!([true, false].map(|it| inspection.may_be_hurt(&object("w", "v1", &json!({})), it)), [true, false]);
}

#[test]
fn owner_that_has_not_written_since_the_check_is_not_suspected() {
    let live = installed(&release("1.0.0", "v1*", &["a"]));
    let update = update(&release("2.0.0", "v1*", &[]), &live, false);
    let mut inspection = Inspection::of_losses(&live, &update, &Policy::default());
    let [known, new] = ["known", "new"].map(|name| object(name, "v1", &json!({})));

    inspection.observe(&"v1".into(), &known);

    assert_eq!([known, new].map(|object| inspection.may_be_hurt(&object, true)), [false, true]);
}

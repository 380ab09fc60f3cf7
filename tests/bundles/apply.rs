//! `apply --bundles`.

use serde_json::{Value, json};

use super::{together, with};
use crate::support::*;

/// A bundle whose next release drops a field that an object sets.
pub fn losing() -> (Scene<'static>, Value) {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("tint")]).exits(0);
    scene.put("v1", "a", &json!({"tint": "blue"}));
    let entry = scene.entry("2.0.0", &[&scene.widgets("v1*")]);
    (scene, entry)
}

/// A bundle whose next release adds a field and a CRD.
pub fn growing() -> (Scene<'static>, Value) {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0);
    let entry = scene.entry("2.0.0", &[&scene.gadgets("v1*"), &scene.widgets("v1*").field("tint")]);
    (scene, entry)
}

/// A bundle whose next release retires the version in which an object is stored.
pub fn retiring() -> (Scene<'static>, Value) {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1alpha1*")]).exits(0);
    scene.put("v1alpha1", "a", &json!({"size": 7}));
    let entry = with(scene.entry("2.0.0", &[&scene.widgets("v1*")]), "migrate", json!(true));
    (scene, entry)
}

#[track_caller]
fn assert_not_grown(scene: &Scene, revision: &Value) {
    assert_eq!(&scene.revision(), revision);
    assert!(!scene.api.has_crd(&scene.gadgets("v1*").name()));
}

#[test]
fn bundle_moves_into_and_out_of_the_file_with_no_write() {
    let (inside, outside) = (Scene::new(), Scene::new());
    let [ours, theirs] = [&inside, &outside].map(|scene| scene.widgets("v1*"));
    outside.apply("3.0.0", &[&theirs]).exits(0);
    let before = outside.revision();

    let entries = [inside.entry("1.0.0", &[&ours]), outside.entry("3.0.0", &[&theirs])];
    together("apply", &entries).report().exits(0).do_each("create | unchanged");

    assert_eq!(outside.revision(), before);
    assert_eq!(inside.live()["metadata"]["labels"]["crd-bootstrap/bundle"], inside.bundle);
    let before = inside.revision();
    inside.apply("1.0.0", &[&ours]).exits(0).does("unchanged");
    assert_eq!(inside.revision(), before);
}

#[test]
fn refusal_in_any_bundle_leaves_every_bundle_as_it_was() {
    let ((first, before_it), (loser, refused), (last, after_it)) = (growing(), losing(), growing());
    let (entries, revisions) = ([before_it, refused, after_it], [&first, &last].map(Scene::revision));

    together("plan", &entries).report().exits(3).do_each("held held | refused | held held");
    together("apply", &entries).report().exits(3).do_each("held held | refused | held held");

    assert_not_grown(&first, &revisions[0]);
    assert_not_grown(&last, &revisions[1]);
    assert_eq!(loser.api.get(&format!("{}/a", loser.widgets_path("v1")))["spec"]["tint"], "blue");
    let verdict = format!("Nothing was changed in 3 bundles: refused {}; held {} and", loser.bundle, first.bundle);
    together("apply", &entries).run().exits(3).says(&verdict).says(&format!("== {} 2.0.0", loser.bundle));
}

#[test]
fn check_that_fails_in_one_bundle_holds_the_others() {
    let ((first, healthy), (second, failing)) = (growing(), growing());
    let (revision, proxy, name) = (first.revision(), first.proxy(), second.name.clone());
    proxy.intercept(move |it| (it.is_dry_run() && it.path.contains(&name)).then_some(Fault::Status(501)));

    let outcome = together("apply", &[healthy, failing]).kubeconfig(&proxy.kubeconfig).run();

    assert_not_grown(&first, &revision);
    outcome.exits(1).says(&format!("failed {}", second.bundle));
}

/// Nothing shows this until a probe serves v1.
fn deny_writes_through_v1(scene: &Scene) {
    let object = |kind: &str, spec: Value| {
        let metadata = json!({"name": scene.bundle});
        json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": metadata, "spec": spec})
    };
    let rule = json!({"apiGroups": [scene.group], "apiVersions": ["*"], "resources": ["*"], "operations": ["*"]});
    let validation = json!({"expression": "request.requestKind.version != 'v1' && request.name != 'canary'"});
    let policy = json!({"matchConstraints": {"resourceRules": [rule]}, "validations": [validation]});
    scene.api.apply("test", &object("ValidatingAdmissionPolicy", policy));
    let binding = json!({"policyName": scene.bundle, "validationActions": ["Deny"]});
    scene.api.apply("test", &object("ValidatingAdmissionPolicyBinding", binding));
    let (path, canary) =
        (scene.widgets_path("v1alpha1") + "?dryRun=All", scene.widget("v1alpha1", "canary", &json!({})));
    wait_until("the policy", || scene.api.call("POST", &path, "application/json", Some(&canary)).0 == 422);
}

#[test]
fn rehearsal_that_refuses_holds_the_other_bundles() {
    let ((first, healthy), (second, entry)) = (growing(), retiring());
    deny_writes_through_v1(&second);
    let entries = [healthy, entry];
    let (revision, spec) = (first.revision(), second.live()["spec"].clone());
    together("plan", &entries).report().exits(0);

    together("apply", &entries).report().exits(3).do_each("held held | refused");

    assert_not_grown(&first, &revision);
    assert_eq!((&second.live()["spec"], second.versions_in_etcd().as_str()), (&spec, "v1alpha1"));
}

#[test]
fn migrate_and_allow_of_an_entry_are_for_its_bundle_alone() {
    let ((moved, migrating), (loser, refused)) = (retiring(), losing());
    let allowing = with(migrating.clone(), "allow", json!("data-loss@2.0.0"));
    together("apply", &[allowing, refused.clone()]).report().exits(3).do_each("held | refused");
    let (stuck, unmigrated) = retiring();
    let unmigrated = with(unmigrated, "migrate", json!(false));
    together("apply", &[migrating.clone(), unmigrated]).report().exits(3).do_each("held | refused");
    assert_eq!([&moved, &stuck].map(Scene::versions_in_etcd), ["v1alpha1"; 2]);

    let accepted = with(refused, "allow", json!([format!("data-loss={}:.spec.tint@2.0.0", loser.name)]));
    let backups = tempfile::tempdir().unwrap();
    let apply = together("apply", &[migrating, accepted]).arg("--backup").arg(backups.path());
    apply.report().exits(0).do_each("update | update");

    assert_eq!((moved.versions_in_etcd().as_str(), &moved.stored()[0]["spec"]), ("v1", &json!({"size": 7})));
    // The bundles' backups are restored as one.
    loser.put("v1", "a", &json!({"size": 1}));
    loser.apply("3.0.0", &[&loser.widgets("v1*").field("tint")]).exits(0);
    wait_until("the new schema", || {
        loser.api.try_apply("other", &loser.widget("v1", "b", &json!({"tint": "x"}))).0 < 300
    });
    loser.cluster.cli("restore").arg(backups.path()).run().exits(0);
    assert_eq!(loser.stored()[0]["spec"]["tint"], "blue");
}

#[test]
fn crd_that_one_bundle_verifies_is_judged_as_another_will_install_it() {
    let (owner, user) = (Scene::new(), Scene::new());
    let (plain, tinted) = (owner.widgets("v1*"), owner.widgets("v1*").field("tint"));
    let needing = |crd: &Crd| with(user.entry("1.0.0", &[crd, &user.widgets("v1*")]), "verifyOnly", json!(owner.name));
    let is_first = owner.name < user.name;
    let of_user =
        |shared: &str, own: &str| if is_first { format!("{shared} {own}") } else { format!("{own} {shared}") };

    let lacking = together("apply", &[needing(&tinted), owner.entry("1.0.0", &[&plain])]).report();
    lacking.exits(3).do_each(&format!("{} | held", of_user("refused", "held"))).says(".spec.tint");
    assert!(!owner.api.has_crd(&owner.name));

    let first = together("apply", &[needing(&plain), owner.entry("1.0.0", &[&plain])]).report();
    first.exits(0).do_each(&format!("{} | create", of_user("external", "create")));
    together("apply", &[needing(&tinted), owner.entry("2.0.0", &[&tinted])]).run().exits(0);

    let revision = owner.revision();
    together("apply", &[needing(&tinted), owner.entry("3.0.0", &[&plain])]).run().exits(3).says("requirement-unmet");
    assert_eq!(owner.revision(), revision);
    assert_eq!(owner.live()["metadata"]["labels"]["crd-bootstrap/bundle"], owner.bundle);
}

#[test]
fn short_name_passes_from_one_bundle_to_another_in_one_call() {
    let (giver, taker) = (Scene::new(), Scene::new());
    let named = |crd: Crd| crd.set("spec/names/shortNames", json!(["wd"]));
    giver.apply("1.0.0", &[&named(giver.widgets("v1*"))]).exits(0);
    let gadgets = named(giver.gadgets("v1*"));

    let entries = [taker.entry("1.0.0", &[&gadgets]), giver.entry("2.0.0", &[&giver.widgets("v1*")])];
    together("apply", &entries).report().exits(0).do_each("create | update");

    assert_eq!(giver.api.crd(&gadgets.name())["status"]["acceptedNames"]["shortNames"], json!(["wd"]));
}

#[test]
fn denial_names_what_every_bundle_lacks_and_nothing_is_written() {
    let ((first, one), (second, other)) = (growing(), growing());
    let user = format!("reader-{}", first.bundle);
    let rule = json!({"verbs": ["get", "list"], "apiGroups": ["apiextensions.k8s.io"], "resources": ["*"]});
    first.api.grant(&user, &json!([rule]));
    let revision = first.revision();

    let outcome = together("apply", &[one, other]).kubeconfig(&first.cluster.kubeconfig_as(&user)).run();

    outcome.exits(1).says(&format!("list {}", first.name)).says(&format!("list {}", second.name));
    assert_not_grown(&first, &revision);
}

#[test]
fn bundle_name_chooses_one_of_the_file() {
    let ((grown, healthy), (loser, refused)) = (growing(), losing());
    let entries = [healthy, refused];
    let backups = tempfile::tempdir().unwrap();
    let backup = || together("backup", &entries).arg("--to").arg(backups.path());

    together("apply", &entries).arg("--bundle-name").arg(&grown.bundle).report().exits(0).do_each("create update");
    together("migrate", &entries).run().exits(2).says("this command takes one").says(&loser.bundle);
    backup().flags("--bundle-name nobody").run().exits(2).says("has no bundle \"nobody\"");
    backup().arg("--bundle-name").arg(&loser.bundle).report().exits(0).does("saved").says(&loser.name);

    assert_eq!([&grown, &loser].map(Scene::stamped_version), ["2.0.0", "1.0.0"]);
}

#[test]
fn takeover_shows_what_upstream_dropped_and_not_what_another_bundle_has() {
    let scene = Scene::new();
    let (widgets, gadgets, dropped) =
        (scene.widgets("v1*"), scene.gadgets("v1*"), Crd::new("zippers", &scene.group, "v1*"));
    [&widgets, &gadgets, &dropped].into_iter().for_each(|crd| drop(scene.api.install("helm", &crd.0)));
    let other = with(scene.entry("1.0.0", &[&gadgets]), "name", json!(format!("{}-b", scene.bundle)));
    let entries = [scene.entry("1.0.0", &[&widgets]), other];

    for command in ["plan", "status", "apply"] {
        let reports = together(command, &entries).report().exits(0).json();
        assert_eq!(reports["bundles"][0]["unmanaged"], json!([dropped.name()]), "{command}");
    }
}

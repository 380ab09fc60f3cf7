//! CRDs that something else installed, or goes on writing.

use serde_json::{Value, json};

use crate::support::*;

/// The spec that the server makes of `file` when nothing was there before.
fn fresh_spec(scene: &Scene, file: &str) -> Value {
    let crd = &documents(file)[0];
    let mut spec = crd["spec"].clone();
    spec["names"] = json!({"kind": "Widget", "listKind": "WidgetList", "plural": "widgets", "singular": "widget"});
    spec["conversion"] = json!({"strategy": "None"});
    assert_eq!(spec["group"], scene.group);
    spec
}

#[test]
fn leftovers_of_an_earlier_owner_go_and_its_labels_stay() {
    let installers: [fn(&Scene, &str); 4] = [
        |scene, file| drop(scene.cluster.kubectl(&["apply", "-f", file])),
        |scene, file| drop(scene.cluster.kubectl(&["apply", "--server-side", "-f", file])),
        // As Helm does with its crds/ folder.
        |scene, file| drop(scene.api.create(&(crd_path("") + "?fieldManager=helm"), &documents(file)[0])),
        // As a restore from a backup does.
        |scene, file| {
            scene.api.apply_file("kubectl", file);
            scene.api.merge(&crd_path(&scene.name), "restore", &json!({"metadata": {"managedFields": [{}]}}));
        },
    ];
    for install in installers {
        for after in ["after.yaml", "after-explicit.yaml", "after-null.yaml"] {
            let scene = Scene::new();
            let after = scene.case(&format!("takeover-leftovers/{after}"));
            install(&scene, &scene.case("takeover-leftovers/before.yaml"));

            scene.cli("apply", "1.0.0").from(&after).report().exits(0).does("update");

            let live = scene.live();
            assert_eq!(live["spec"], fresh_spec(&scene, &after));
            assert_eq!(live["metadata"]["generation"], 2, "the spec changes once");
            assert_eq!(
                (&live["metadata"]["labels"]["old"], &live["metadata"]["annotations"]["old"]),
                (&json!("x"), &json!("x"))
            );
            scene.cli("apply", "1.0.0").from(&after).report().exits(0).does("unchanged");
        }
    }
}

#[test]
fn field_shared_with_an_earlier_owner_goes_when_a_later_release_drops_it() {
    let scene = Scene::new();
    let named = scene.widgets("v1*").set("spec/names/shortNames", json!(["wg"])).annotated("ours", "x");
    scene.api.install("kubectl", &named.clone().set("metadata/annotations", json!({})).0);
    scene.apply("1.0.0", &[&named]).exits(0);

    scene.apply("2.0.0", &[&scene.widgets("v1*")]).exits(0).does("update");

    assert_eq!(scene.live()["spec"]["names"]["shortNames"], Value::Null);
    assert_eq!(scene.live()["metadata"]["annotations"]["ours"], Value::Null);
}

#[test]
fn rivals_older_spec_under_our_stamps_is_drift_and_the_rival_is_named() {
    let scene = Scene::new();
    scene.run_case("apply", "2.0.0", "two-installers/before.yaml").exits(0);
    scene.api.apply_file("owner", &scene.case("two-installers/objects.yaml"));
    scene.api.apply_file("old-operator", &scene.case("two-installers/after.yaml"));
    assert_eq!(scene.stamped_version(), "2.0.0");

    scene.cli("plan", "2.0.0").from(scene.case("two-installers/before.yaml")).run().exits(0).says("old-operator");
    let repair = scene.run_case("apply --strict", "2.0.0", "two-installers/before.yaml").exits(0).does("update");

    assert_eq!(repair.crds()[0]["changedBy"], json!(["old-operator"]));
    wait_until("the field to be back", || scene.api.get(&(scene.widgets_path("v1") + "/a"))["spec"]["colour"] == "red");
}

#[test]
fn spec_field_added_by_someone_else_is_drift_and_their_label_is_not() {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*");
    scene.apply("1.0.0", &[&widgets]).exits(0);
    scene.api.merge(&crd_path(&scene.name), "someone", &json!({"metadata": {"labels": {"team": "a"}}}));
    scene.apply("1.0.0", &[&widgets]).does("unchanged");

    scene.api.merge(&crd_path(&scene.name), "someone", &json!({"spec": {"names": {"categories": ["all"]}}}));
    scene.apply("1.0.0", &[&widgets]).exits(0).does("update").says("someone");

    assert_eq!(scene.live()["spec"]["names"]["categories"], Value::Null);
    assert_eq!(scene.live()["metadata"]["labels"]["team"], "a");
}

#[test]
fn rival_is_still_named_when_the_repair_is_planned_again_after_adopting_its_field() {
    let scene = Scene::new();
    let (widgets, proxy) = (scene.widgets("v1*"), scene.proxy());
    scene.apply("1.0.0", &[&widgets]).exits(0);
    scene.api.merge(&crd_path(&scene.name), "rival", &json!({"spec": {"names": {"categories": ["all"]}}}));
    let (api, path) = (scene.api.clone(), crd_path(&scene.name));
    proxy.before(
        |request| request.is_crd_write() && request.path.contains("force"),
        move || api.merge(&path, "bystander", &json!({"metadata": {"labels": {"team": "a"}}})),
    );

    let repair = scene.release("apply", "1.0.0", &[&widgets]).kubeconfig(&proxy.kubeconfig).report().exits(0);

    assert_eq!(repair.crds()[0]["changedBy"], json!(["rival"]));
    assert_eq!(repair.crds()[0]["reason"], "drifted: changed by rival");
    assert_eq!(scene.live()["spec"]["names"]["categories"], Value::Null);
}

#[test]
fn takeover_cut_short_after_adopting_is_finished_by_the_next_run() {
    let scene = Scene::new();
    scene.api.install("kubectl", &documents(scene.case("takeover-leftovers/before.yaml"))[0]);
    let (proxy, after) = (scene.proxy(), scene.case("takeover-leftovers/after.yaml"));
    proxy.intercept(|request| (request.is_crd_write() && request.path.contains("force")).then_some(Fault::Status(501)));
    scene.cli("apply", "1.0.0").from(&after).kubeconfig(&proxy.kubeconfig).run().exits(1);
    assert_eq!(proxy.answers(Request::is_crd_write).last(), Some(&200));

    scene.cli("apply", "1.0.0").from(&after).report().exits(0).does("update");
    assert_eq!(scene.live()["spec"], fresh_spec(&scene, &after));
}

#[test]
fn owner_that_could_delete_the_crd_is_warned_of() {
    let scene = Scene::new();
    let widgets = scene.widgets("v1*");
    scene.api.install("helm", &widgets.clone().annotated("meta.helm.sh/release-name", "shop").0);
    scene.apply("1.0.0", &[&widgets]).exits(0).warns("foreign-owner").says("shop");

    let annotations = json!({"helm.sh/resource-policy": "keep", "meta.helm.sh/release-name": "shop"});
    scene.api.apply("helm", &widgets.clone().set("metadata/annotations", annotations).0);
    scene.apply("1.0.0", &[&widgets]).exits(0).warns("");

    let owner = json!({"apiVersion": "v1", "kind": "Namespace", "name": "shop", "uid": "1"});
    scene.api.merge(&crd_path(&scene.name), "someone", &json!({"metadata": {"ownerReferences": [owner]}}));
    scene.apply("1.0.0", &[&widgets]).exits(0).does("unchanged").warns("foreign-owner").says("Namespace shop");
}

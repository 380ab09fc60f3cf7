//! Schema changes, judged by the objects.

use serde_json::{Value, json};

use crate::support::*;

fn seed_case(scene: &Scene, name: &str) {
    scene.run_case("apply", "1.0.0", &format!("{name}/before.yaml")).exits(0);
    scene.api.apply_file("owner", &scene.case(&format!("{name}/objects.yaml")));
}

#[test]
fn dropping_a_field_that_objects_set_is_refused_by_name_and_never_by_value() {
    let scene = Scene::new();
    seed_case(&scene, "field-dropped");
    scene.put("v1", "plain", &json!({"size": 1}));
    let before = scene.live();

    for command in ["plan", "apply", "apply --migrate"] {
        let outcome =
            scene.run_case(command, "2.0.0", "field-dropped/after.yaml").refuses("data-loss").says(".spec.colour");
        let finding = outcome.never_says("\"red").never_says(" red").never_says("default/plain").finding("data-loss");
        assert_eq!((&finding["objectCount"], &finding["objects"][0]), (&json!(6), &json!("default/labelled")));
    }
    assert_eq!(scene.live(), before);

    let allow = format!("apply --allow data-loss={}", scene.name);
    let finding =
        scene.run_case(&allow, "2.0.0", "field-dropped/after.yaml").exits(0).does("update").finding("data-loss");
    assert_eq!((&finding["severity"], &finding["allowed"]), (&json!("warning"), &json!(true)));
}

#[test]
fn dropping_a_field_that_no_object_sets_only_warns_unless_strict() {
    let scene = Scene::new();
    scene.run_case("apply", "1.0.0", "field-dropped/before.yaml").exits(0);
    scene.put("v1", "plain", &json!({"size": 1}));

    scene.run_case("apply --strict", "2.0.0", "field-dropped/after.yaml").refuses("schema-narrowed");
    scene.run_case("plan --strict --allow schema-narrowed", "2.0.0", "field-dropped/after.yaml").exits(0);
    scene.run_case("apply", "2.0.0", "field-dropped/after.yaml").exits(0).warns("schema-narrowed");
}

#[test]
fn removed_field_that_holds_only_its_old_default_is_no_loss() {
    let scene = Scene::new();
    let limits = json!({"type": "object", "default": {}, "properties": {"cpu": {"type": "integer", "default": 1}}});
    scene.apply("1.0.0", &[&scene.widgets("v1*").property(None, "limits", &limits)]).exits(0);
    scene.put("v1", "unset", &json!({}));
    scene.release("plan", "2.0.0", &[&scene.widgets("v1*")]).report().exits(0).warns("schema-narrowed");

    scene.put("v1", "chosen", &json!({"limits": {"cpu": 2}}));
    let finding = scene.apply("2.0.0", &[&scene.widgets("v1*")]).refuses("data-loss").finding("data-loss");
    assert_eq!(finding["objects"], json!(["default/chosen"]));
}

#[test]
fn tighter_validation_names_the_objects_and_a_new_type_is_data_loss() {
    let scene = Scene::new();
    seed_case(&scene, "schema-tightened");
    scene.put("v1", "fine", &json!({"mode": "new"}));

    scene.run_case("apply", "2.0.0", "schema-tightened/after-type.yaml").refuses("data-loss").says(".spec.size");
    scene
        .run_case("plan", "2.0.0", "schema-tightened/after-default.yaml")
        .exits(0)
        .warns("default-changed")
        .says(".spec.purge");
    let outcome = scene.run_case("apply", "2.0.0", "schema-tightened/after.yaml").exits(0).warns("invalid-objects");

    let mut hit: Vec<Value> = outcome.findings().iter().map(|finding| finding["objects"].clone()).collect();
    hit.sort_by_key(|objects| objects.as_array().unwrap().len());
    assert_eq!(hit, [json!(["default/a"]), json!(["default/a", "default/fine"])]);
}

#[test]
fn loss_under_status_only_warns() {
    let scene = Scene::new();
    let status = |properties| {
        scene.widgets("v1*").set(
            "spec/versions/0/schema/openAPIV3Schema/properties/status",
            json!({"type": "object", "properties": properties}),
        )
    };
    scene.apply("1.0.0", &[&status(json!({"phase": {"type": "string"}}))]).exits(0);
    let mut widget = scene.widget("v1", "a", &json!({}));
    widget["status"] = json!({"phase": "Up"});
    scene.api.apply("owner", &widget);

    scene.apply("2.0.0", &[&status(json!({}))]).exits(0).warns("status-loss").says("default/a");
}

#[test]
fn objects_are_not_read_for_a_change_of_descriptions() {
    let scene = Scene::new();
    let size = |schema| scene.widgets("v1*").property(None, "size", &schema);
    scene.apply("1.0.0", &[&size(json!({"type": "integer", "maximum": 5}))]).exits(0);
    scene.put("v1", "a", &json!({"size": 1}));
    let (proxy, described) = (scene.proxy(), size(json!({"type": "integer", "maximum": 5, "description": "Size."})));

    scene.release("apply --strict", "2.0.0", &[&described]).kubeconfig(&proxy.kubeconfig).report().exits(0).warns("");

    assert_eq!(proxy.count(|request| request.path.contains("/v1/widgets")), 0);
    let looser = size(json!({"type": "number", "maximum": 9})).field("colour");
    scene.release("apply --strict", "3.0.0", &[&looser]).report().exits(0).warns("");
}

#[test]
fn object_on_the_last_page_is_found() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("colour")]).exits(0);
    (0..30).for_each(|number| drop(scene.put("v1", &format!("a{number}"), &json!({}))));
    scene.put("v1", "z", &json!({"colour": "red"}));
    let proxy = scene.proxy();

    scene
        .release("plan", "2.0.0", &[&scene.widgets("v1*")])
        .kubeconfig(&proxy.kubeconfig)
        .report()
        .refuses("data-loss");

    assert!(proxy.count(|request| request.path.contains("/v1/widgets?limit")) > 1);
}

#[test]
fn moving_storage_to_a_narrower_version_is_data_loss_with_no_schema_changed() {
    let scene = Scene::new();
    let widgets = |versions| scene.widgets(versions).property(Some("v1beta1"), "colour", &json!({"type": "string"}));
    scene.apply("1.0.0", &[&widgets("v1beta1* v1")]).exits(0);
    scene.put("v1beta1", "a", &json!({"colour": "red"}));

    scene.apply("2.0.0", &[&widgets("v1beta1 v1*")]).refuses("data-loss").says("v1 drops .spec.colour");
    scene.release("apply --allow data-loss", "2.0.0", &[&widgets("v1beta1 v1*")]).run().exits(0);

    // That loss has been accepted, so it does not block the next release. Making it permanent is another matter.
    scene.apply("2.1.0", &[&widgets("v1beta1 v1*").field("mode")]).exits(0);
    scene.cli("migrate", "2.1.0").arg(&scene.name).report().refuses("data-loss");
    assert_eq!(scene.stored()[0]["spec"]["colour"], "red");
}

#[test]
fn value_is_looked_for_in_every_stored_version_and_its_object_counted_once() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1* v1").field("colour")]).exits(0);
    scene.put("v1beta1", "old", &json!({"colour": "red"}));
    scene.apply("2.0.0", &[&scene.widgets("v1beta1 v1*").field("colour")]).exits(0);

    let finding = scene.apply("3.0.0", &[&scene.widgets("v1beta1 v1*")]).refuses("data-loss").finding("data-loss");
    assert_eq!(finding["objectCount"], 1);
    let only_in_v1 = scene.widgets("v1beta1 v1*").property(Some("v1"), "colour", &json!({"type": "string"}));
    scene.apply("3.0.0", &[&only_in_v1]).refuses("stale-managed-fields data-loss").says("v1beta1 drops");
}

#[test]
fn stored_version_that_is_not_served_is_unverified_unless_a_served_schema_covers_it() {
    for (covering_version, rule) in [(None, "data-loss"), (Some("v1beta1"), "unverified")] {
        let scene = Scene::new();
        let widgets =
            |versions| scene.widgets(versions).property(covering_version, "colour", &json!({"type": "string"}));
        scene.apply("1.0.0", &[&widgets("v1beta1* v1")]).exits(0);
        scene.put("v1beta1", "a", &json!({"colour": "red"}));
        scene.release("apply --allow data-loss", "2.0.0", &[&widgets("v1beta1- v1*")]).run().exits(0);

        scene.release("apply --migrate", "3.0.0", &[&scene.widgets("v1*")]).report().refuses(rule);
        assert_eq!(scene.stored()[0]["spec"]["colour"], "red");
    }
}

#[test]
fn objects_that_cannot_be_listed_leave_a_change_unverified() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("colour")]).exits(0);
    let rule = json!({"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["get", "list", "patch"]});
    scene.api.grant(&scene.bundle, &json!([rule]));
    let apply = |command| {
        scene
            .release(command, "2.0.0", &[&scene.widgets("v1*")])
            .kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle))
            .report()
    };

    apply("apply").refuses("unverified").says("cannot list").says("manifests rbac");
    apply("apply --allow unverified").refuses("no-backup").says("--no-backup");
    apply("apply --allow unverified --no-backup").exits(0).does("update");
}

#[test]
fn repair_of_drift_passes_the_same_rules() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*")]).exits(0);
    scene.api.apply("someone", &scene.widgets("v1*").field("colour").0);
    wait_until("the new field", || {
        scene.api.try_apply("owner", &scene.widget("v1", "a", &json!({"colour": "red"}))).0 < 300
    });

    scene.apply("1.0.0", &[&scene.widgets("v1*")]).refuses("data-loss");
}

#[test]
fn legacy_preserve_unknown_fields_is_turned_off_only_if_no_object_has_undeclared_fields() {
    for file in ["after-plain.yaml", "after.yaml", "after-explicit.yaml"] {
        let (scene, file) = (Scene::new(), format!("legacy-preserve-unknown/{file}"));
        scene.api.install("kubectl", &documents(scene.case("legacy-preserve-unknown/before.yaml"))[0]);
        let key = format!("apiextensions.k8s.io/customresourcedefinitions/{}", scene.name);
        let mut legacy = scene.cluster.stored(&key).remove(0);
        legacy["spec"]["preserveUnknownFields"] = true.into();
        scene.cluster.store(&key, &legacy);
        let widget = scene.widgets_path("v1") + "/a";
        scene.put("v1", "a", &json!({"size": 1}));
        wait_until("pruning to be off", || {
            scene.api.merge(&widget, "owner", &json!({"spec": {"extra": 1}}))["spec"]["extra"] == 1
        });

        scene.run_case("apply", "1.0.0", &file).refuses("data-loss").says("undeclared fields of .spec");
        scene.api.merge(&widget, "owner", &json!({"spec": {"extra": null}}));
        scene.run_case("apply", "1.0.0", &file).exits(0).does("update");

        assert_eq!(scene.live()["spec"]["preserveUnknownFields"], Value::Null);
    }
}

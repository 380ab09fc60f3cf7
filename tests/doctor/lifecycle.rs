//! CRDs that are stuck terminating, never established, in a name conflict or near etcd's limit.

use serde_json::json;

use super::*;

pub fn wait_until_gone(scene: &Scene, crd: &str) {
    wait_until("the CRD to go", || {
        // After a conflict with itself, the server's finalizer sleeps until the CRD changes.
        let nudge = json!({"metadata": {"annotations": {"nudge": fastrand::u8(..4).to_string()}}});
        scene.api.call("PATCH", &crd_path(crd), "application/merge-patch+json", Some(&nudge)).0 == 404
    });
}

#[test]
fn terminating_crd_is_named_with_each_finalizer_that_holds_it() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1*").set("metadata/finalizers", json!(["example.com/keeps-crd"])));
    for namespace in ["default", "kube-public"] {
        let mut widget = scene.widget("v1", "blue", &json!({"size": 1}));
        widget["metadata"] = json!({"name": "blue", "namespace": namespace, "finalizers": ["example.com/clean-up"]});
        scene.api.apply("owner", &widget);
    }
    scene.api.delete(&crd_path(&scene.name));

    let held = "example.com/clean-up on 2 objects (default/blue and kube-public/blue)";
    let outcome = wait_for("the finding", || Some(doctor(&scene, "").report()).filter(|it| it.stdout.contains(held)));
    let findings = outcome.refuses("terminating").says("its own finalizer example.com/keeps-crd").findings();
    assert!(findings[0]["fix"].as_str().unwrap().starts_with("crd-bootstrap backup"));
    findings.iter().rev().for_each(|finding| mend(&scene, finding, &[]));

    wait_until_gone(&scene, &scene.name);
}

#[test]
fn deletion_that_stranded_objects_hold_up_is_let_through() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1alpha1*"));
    scene.put("v1alpha1", "blue", &json!({"size": 1}));
    strand(&scene, &scene.widgets("v1*"));
    scene.api.delete(&crd_path(&scene.name));

    mend(&scene, &finds(&scene, 3, "stored-version-removed terminating"), &[]);

    wait_until_gone(&scene, &scene.name);
    assert!(scene.stored().is_empty());
}

#[test]
fn deletion_that_a_dead_conversion_webhook_holds_up_names_it_and_is_let_through() {
    let scene = Scene::new();
    let (case, crd) =
        (|file| scene.case(&format!("deletion-stuck-on-conversion/{file}")), format!("things.{}", scene.group));
    install(&scene, &Crd(documents(case("before.yaml")).remove(0)));
    scene.api.apply_file("owner", &case("objects.yaml"));
    install(&scene, &Crd(documents(case("middle.yaml")).remove(0)));
    scene.api.delete(&crd_path(&crd));
    let apply = |flags: &str| scene.cli("apply", "2.0.0").flags(flags).from(case("after.yaml")).run();

    let finding = finds(&scene, 3, "terminating");
    let (held, fix) = ("held by its conversion webhook default/gone", finding["fix"].as_str().unwrap());
    doctor(&scene, "").run().says(held).never_says("Do not switch it off");
    apply("--timeout 2s").exits(1).says(held).says(fix).never_says("held by a finalizer");
    mend(&scene, &finding, &[]);

    wait_until_gone(&scene, &crd);
    apply("").exits(0);
}

#[test]
fn name_conflict_names_the_holder_and_the_command_ends_it() {
    let cases = [
        ("shortNames", json!(["free", "w1"]), "w1", false, 3),
        ("shortNames", json!(["w2"]), "w2", false, 3),
        ("kind", json!("Widget"), "w3", false, 3),
        ("shortNames", json!(["w4"]), "w4", true, 0),
    ];
    for (field, name, held, was_served, code) in cases {
        let scene = Scene::new();
        install(&scene, &scene.widgets("v1*").set("spec/names/shortNames", json!([held])));
        if was_served {
            install(&scene, &scene.gadgets("v1*"));
        }
        scene.api.apply("installer", &scene.gadgets("v1*").set(&format!("spec/names/{field}"), name).0);

        let finding = finds(&scene, code, "name-conflict");
        assert!(
            finding["message"].as_str().unwrap().contains(&format!("{field} is taken by {}", scene.name)),
            "{finding}"
        );
        mend(&scene, &finding, &[]);

        is_quiet(&scene);
    }
}

#[test]
fn crd_that_a_placeholder_ca_keeps_from_being_established_is_broken() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let placeholder = scene.widgets("v1*").set("spec/conversion", webhook.conversion());
    scene.api.apply("installer", &placeholder.set("spec/conversion/webhook/clientConfig/caBundle", "Cg==".into()).0);
    // Before 1.31 the server establishes it, and then fails every request.
    if scene.api.get("/version")["minor"] == "30" {
        return drop(finds(&scene, 3, "unreadable-objects"));
    }

    mend(&scene, &finds(&scene, 3, "not-established"), &[]);

    is_quiet(&scene);
}

#[test]
fn crd_near_etcds_limit_sheds_kubectls_copy_or_else_its_descriptions() {
    let field = |bytes: usize| {
        json!({"type": "object", "description": "x".repeat(bytes), "default": {"description": "kept"},
        "properties": {"description": {"type": "string", "description": "goes"}}})
    };
    let copy = "kubectl.kubernetes.io/last-applied-configuration";
    for (schema_bytes, copy_bytes) in [(1_300_000, 200_000), (1_500_000, 0)] {
        let scene = Scene::new();
        let widgets = scene.widgets("v1*").property(None, "large", &field(schema_bytes));
        install(&scene, &widgets.annotated(copy, &"x".repeat(copy_bytes)));
        doctor(&scene, "--strict --max-crd-bytes 3000000").run().exits(0);

        mend(&scene, &finds(&scene, 0, "too-large"), &[]);

        let large = &scene.live()["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"]
            ["large"];
        assert_eq!(large["description"].is_string(), copy_bytes > 0);
        assert_eq!(
            (&large["default"]["description"], &large["properties"]["description"]["type"]),
            (&json!("kept"), &json!("string"))
        );
        is_quiet(&scene);
    }
}

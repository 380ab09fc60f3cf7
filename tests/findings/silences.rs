//! Changes that break something without pruning a value.

use std::fs;

use serde_json::{Value, json};

use super::begin;
use crate::support::*;

fn set_engine(scene: &Scene) {
    scene.api.merge(
        &format!("{}/one/status", scene.widgets_path("v1")),
        "controller",
        &json!({"status": {"engine": 15}}),
    );
}

#[test]
fn status_type_change_and_set_of_objects_refuse_and_their_damage_is_real() {
    for case in ["status-type-change", "set-of-objects"] {
        let scene = begin(case);
        if case == "status-type-change" {
            set_engine(&scene);
        }
        let upgrade = |command| scene.run_case(command, "2.0.0", &format!("{case}/after.yaml"));
        let applies =
            || scene.api.try_apply("owner", &documents(scene.case(&format!("{case}/objects.yaml")))[0]).0 == 200;

        upgrade("apply")
            .refuses("unwritable-objects")
            .says("default/one")
            .says("wipe their managedFields")
            .never_says("would be lost");

        assert!(applies() && scene.stamped_version() == "1.0.0");
        upgrade("apply --allow unwritable-objects").exits(0);
        wait_until("server-side apply to break", || !applies());
    }
}

#[test]
fn status_of_the_old_type_that_is_written_after_the_check_takes_the_change_back() {
    let scene = begin("status-type-change");
    let (proxy, path, api) = (scene.proxy(), format!("{}/one/status", scene.widgets_path("v1")), scene.api.clone());
    proxy.before(Request::is_crd_write, move || api.merge(&path, "controller", &json!({"status": {"engine": 15}})));

    let upgrade =
        scene.cli("apply", "2.0.0").from(scene.case("status-type-change/after.yaml")).kubeconfig(&proxy.kubeconfig);

    upgrade.report().refuses("unwritable-objects");
    assert_eq!(scene.stamped_version(), "1.0.0");
}

#[test]
fn selectable_field_and_short_name_that_go_are_warned_of() {
    let scene = begin("selectable-field-removed");
    let has_selectable_fields = !scene.live()["spec"]["versions"][0]["selectableFields"].is_null();

    let outcome = scene.cli("apply", "2.0.0").from(scene.case("selectable-field-removed/after.yaml")).run().exits(0);

    assert_eq!(outcome.stdout.contains("drops the selectable field .spec.node"), has_selectable_fields);
    outcome.says("the short name wd is dropped");
}

#[test]
fn oneof_widened_passes_strict() {
    let scene = begin("oneof-widened");
    scene.run_case("apply --strict", "2.0.0", "oneof-widened/after.yaml").exits(0).warns("");
}

#[test]
fn expired_ca_never_replaces_the_live_one_and_lint_says_why() {
    let ca = |crd: &Value| crd["spec"]["conversion"]["webhook"]["clientConfig"]["caBundle"].clone();
    for is_ours in [false, true] {
        let scene = Scene::new();
        let before = documents(scene.case("expired-ca-overwrites/before.yaml")).remove(0);
        if is_ours {
            scene.run_case("apply", "1.0.0", "expired-ca-overwrites/before.yaml").exits(0);
        } else {
            scene.api.install("kubectl-create", &before);
        }
        let upgrade = || scene.run_case("apply", "2.0.0", "expired-ca-overwrites/after.yaml").exits(0);

        upgrade().does("update").warns("expired-ca");

        assert_eq!(ca(&scene.live()), ca(&before));
        upgrade().does("unchanged");
    }
    let lint = |file: &str| Cli::new("bundle lint --strict").from(case(&format!("expired-ca-overwrites/{file}"))).run();
    lint("after.yaml").exits(3).says("expired on 2021-01-01");
    lint("before.yaml").exits(0);
}

#[test]
fn library_refuses_a_kustomize_patch_of_a_crd_unless_it_is_commented_out() {
    let folder = tempfile::tempdir().unwrap();
    for file in ["bases/widgets.yaml", "patches/webhook.yaml"] {
        let copy = folder.path().join(file);
        fs::create_dir_all(copy.parent().unwrap()).unwrap();
        fs::copy(case(&format!("kustomize-webhook-patch/crd/{file}")), copy).unwrap();
    }
    fs::write(folder.path().join("patches/manager.yaml"), "kind: Deployment\n").unwrap();
    let list = |patches: &str| {
        fs::write(folder.path().join("kustomization.yaml"), format!("resources: [bases/widgets.yaml]\n{patches}\n"))
            .unwrap();
        crd_bootstrap::Bundle::builder().path(folder.path()).build().map_err(|error| error.to_string())
    };
    for patches in [
        "patches:\n- path: patches/webhook.yaml",
        "patchesStrategicMerge: [./bases/../patches/webhook.yaml]",
        "patches:\n- patch: |\n    kind: CustomResourceDefinition\n    metadata: {name: x}",
        "patchesJson6902:\n- {path: elsewhere.yaml, target: {kind: CustomResourceDefinition}}",
        "patches:\n- {patch: '[]', target: {kind: Custom.*}}",
        "patches:\n- {patch: '[]', target: {name: 'widgets.kustomize-webhook-patch.example.com|x'}}",
        "patches:\n- path: patches/webhook.patch",
        "---\n{apiVersion: builtin, kind: PatchTransformer, path: patches/webhook.yaml}",
        "patches:\n- {patch: '[]', target: {name: widgets.kustomize-webhook-patch.example.com}}",
    ] {
        let (refusal, command) = (list(patches).unwrap_err(), format!("kustomize build {}", folder.path().display()));
        assert!(refusal.contains("kustomization.yaml:") && refusal.contains(&command), "{refusal}");
    }
    for patches in [
        "patches:\n#- path: patches/webhook.yaml",
        "patches:\n- path: patches/manager.yaml",
        "patches:\n- {patch: '[]', target: {kind: Service}}",
    ] {
        list(patches).unwrap();
    }
}

#[test]
fn version_order_that_counting_disagrees_with_is_named_and_the_older_never_overwrites() {
    for (older, newer) in
        [("1.0.0-rc9", "1.0.0-rc10"), ("v1.2.0", "v1.2.0-5-gabc1234"), ("1.2.0-9-gabc1234", "1.2.0-10-gdef5678")]
    {
        let scene = Scene::new();
        let apply = |command, version, file| scene.run_case(command, version, &format!("version-order/{file}.yaml"));
        apply("apply", older, "before").exits(0);

        apply("apply", newer, "after").exits(0).does("newer").warns("downgrade").says("semver puts it first");
        apply("apply --strict", newer, "after").refuses("downgrade");
        apply("apply --allow downgrade", newer, "after").exits(0).does("update");
        apply("apply", older, "before").refuses("downgrade").says("seems to be later");

        assert_eq!(scene.stamped_version(), newer.trim_start_matches('v'));
    }
}

#[test]
fn unstamped_older_release_is_warned_of_with_its_signs() {
    let scene = Scene::new();
    scene.api.install("kubectl", &documents(scene.case("unstamped-older-release/before.yaml"))[0]);

    let plan = scene.run_case("plan", "1.0.0", "unstamped-older-release/after.yaml").exits(0).warns("downgrade");

    plan.says("may be a downgrade").says("would go back from v0.15.0 to v0.12.0").says("1 validation rule would go");
    scene.run_case("apply --strict", "1.0.0", "unstamped-older-release/before.yaml").exits(0).warns("");
}

#[test]
fn release_marker_that_cannot_be_ordered_or_goes_back_gets_a_finding() {
    let markers = [
        ("annotations", "example.com/bundle-version", "main", Some("v1.0.0"), "cannot be ordered"),
        ("annotations", "example.com/bundle-version", "v1.0.0", None, "the manifest has none"),
        ("labels", "app.kubernetes.io/version", "1.10", Some("1.9"), "would go back"),
        ("labels", "helm.sh/chart", "my-widgets-2.0.0", Some("my-widgets-1.0.0"), "would go back"),
        ("labels", "app.kubernetes.io/version", "1.9", Some("1.10"), ""),
    ];
    for (kind, key, live, ours, sign) in markers {
        let scene = Scene::new();
        let marked = |value: Option<&str>| {
            scene.widgets("v1*").set(&format!("metadata/{kind}"), value.into_iter().map(|it| (key, it)).collect())
        };
        scene.api.install("kubectl", &marked(Some(live)).0);
        let plan = scene.release("plan", "1.0.0", &[&marked(ours)]).report().exits(0);
        plan.warns(if sign.is_empty() { "" } else { "downgrade" }).says(sign);
    }
}

#[test]
fn webhook_that_is_kept_is_mentioned_with_the_way_to_drop_it() {
    let (scene, webhook) = (Scene::new(), Webhook::renaming_size());
    let widgets = scene.widgets("v1alpha1 v1*");
    scene.apply("1.0.0", &[&widgets.clone().set("spec/conversion", webhook.conversion())]).exits(0);

    scene.release("apply --strict", "2.0.0", &[&widgets]).run().exits(0).says("webhook-kept").says("strategy: None");

    assert_eq!(scene.live()["spec"]["conversion"]["strategy"], "Webhook");
    scene.apply("3.0.0", &[&widgets.set("spec/conversion/strategy", "None".into())]).exits(0).warns("");
    assert_eq!(scene.live()["spec"]["conversion"], json!({"strategy": "None"}));
}

#[test]
fn helm_warning_clears_only_when_the_release_itself_keeps_the_crd() {
    let scene = Scene::new();
    let (widgets, keep) = (scene.widgets("v1*"), "helm.sh/resource-policy");
    let released = widgets.clone().annotated("meta.helm.sh/release-name", "shop");
    scene.api.install("helm", &released.0);

    scene.api.merge(&crd_path(&scene.name), "kubectl-annotate", &json!({"metadata": {"annotations": {keep: "keep"}}}));
    scene.apply("1.0.0", &[&widgets]).exits(0).warns("foreign-owner").says("helm uninstall would delete it");

    scene.api.install("helm", &released.annotated(keep, "keep").0);
    scene.apply("1.0.0", &[&widgets]).exits(0).warns("");
}

#[test]
fn lint_finds_what_the_server_rejects_for_its_form() {
    let scene = Scene::new();
    let size = "spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/size";
    let faults = [
        ("spec/scope".to_owned(), json!("namespaced"), "must be Namespaced or Cluster"),
        ("spec/names/shortnames".to_owned(), json!(["w"]), "Did you mean shortNames?"),
        ("spec/versions/0/subresource".to_owned(), json!({"status": {}}), "Did you mean subresources?"),
        (format!("{size}/minimum"), json!("1"), "Write it without quotes"),
        (format!("{size}/maximun"), json!(1), "Did you mean maximum?"),
        (format!("{size}/type"), json!("int"), "not \\\"int\\\""),
    ];
    for (path, value, advice) in faults {
        let faulty = scene.widgets("v1*").set(&path, value);
        Cli::new("bundle lint").from(scene.file(&[&faulty])).report().refuses("server-rejected").says(advice);
        assert!(scene.api.try_apply("test", &faulty.0).0 >= 400, "{path}");
    }
}

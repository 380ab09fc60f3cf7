//! `migrate --all` and `--dry-run`.

use serde_json::json;

use super::*;

#[test]
fn migrate_all_takes_every_crd_that_needs_it_and_one_that_cannot_holds_back_no_other() {
    let (cluster, webhook) = (ControlPlane::start(), Webhook::renaming_size());
    let [stale, stranded, lossy, behind_webhook, healthy] = [(); 5].map(|()| Scene::on(&cluster));
    let all = |flags: &str| cluster.cli("migrate --all --drain-time 500ms --settle-time 500ms").flags(flags);
    all("").run().exits(0).says("No CRD needs a migration");
    for scene in [&stale, &stranded, &lossy, &behind_webhook, &healthy] {
        install(scene, &scene.widgets("v1alpha1* v1").field("tint"));
        scene.put("v1alpha1", "blue", &json!({"tint": "blue"}));
    }
    install(&stale, &stale.widgets("v1alpha1 v1*").field("tint"));
    strand(&stranded, &stranded.widgets("v1*").field("tint"));
    install(&lossy, &lossy.widgets("v1alpha1 v1*").property(Some("v1alpha1"), "tint", &json!({"type": "string"})));
    let converted = behind_webhook.widgets("v1alpha1 v1*").field("tint").set("spec/conversion", webhook.conversion());
    install(&behind_webhook, &converted);
    webhook.set_up(false);
    let action_of = |outcome: &Outcome, scene: &Scene| {
        let crd = outcome.crds().into_iter().find(|crd| crd["name"] == *scene.name)?;
        Some(if crd["error"].is_string() { "failed".to_owned() } else { crd["action"].as_str()?.to_owned() })
    };
    let actions = |outcome: Outcome| {
        [&stale, &stranded, &lossy, &behind_webhook, &healthy].map(|it| action_of(&outcome, it).unwrap_or("-".into()))
    };
    cluster.cli("doctor").run().exits(3).says("4 CRDs need a migration: crd-bootstrap migrate --all");

    let crds = json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["*"], "verbs": ["get", "list"]}]);
    cluster.api.grant("reader", &crds);
    let as_reader = all("--dry-run").kubeconfig(&cluster.kubeconfig_as("reader")).report();
    let unseen = as_reader.crds().into_iter().find(|crd| crd["name"] == *stranded.name).unwrap();
    assert_eq!(unseen["findings"][0]["rule"], "unverified");

    let proxy = Proxy::start(&cluster);
    let planned = all("--dry-run").kubeconfig(&proxy.kubeconfig).report().exits(1);
    assert_eq!(actions(planned), ["update", "update", "refused", "failed", "-"]);
    assert_eq!(proxy.count(Request::is_write), 0);

    assert_eq!(actions(all("").report().exits(1)), ["update", "update", "refused", "failed", "-"]);
    let stored = [&stale, &stranded, &lossy, &behind_webhook].map(Scene::versions_in_etcd);
    assert_eq!(stored, ["v1", "v1", "v1alpha1", "v1alpha1"]);

    webhook.set_up(true);
    let allowed = all("--no-backup --allow").arg(format!("data-loss={}:.spec.tint", lossy.name));
    allowed.run().exits(0).says("Done: 2 update.");
}

#[test]
fn dry_run_counts_the_objects_and_the_closing_line_names_no_bundle() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1beta1* v1"));
    scene.put("v1", "blue", &json!({"size": 1}));
    install(&scene, &scene.widgets("v1beta1 v1*"));
    let migrate = |flags| scene.cluster.cli("migrate").arg(&scene.name).flags(flags).run().exits(0);

    migrate("--dry-run").says("1 object to rewrite").says("A dry run, so nothing was changed: 1 update.");
    assert_eq!(scene.versions_in_etcd(), "v1beta1");

    migrate("").says("\nDone: 1 update.");
    migrate("--dry-run").says("1 unchanged");
}

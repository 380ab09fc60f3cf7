//! ownerReferences that name a version which goes, with the real garbage collector.

use std::process::Command;

use serde_json::{Value, json};

use super::{follow, install, remove_version_unchecked, things, upgrade};
use crate::{
    deploy::printed::Printed,
    migration::webhooks::{drop_colour, mutating},
    support::*,
};

const CASE: &str = "owner-references-old-version";

/// Returns the owner and its dependents, a Part and a ConfigMap, which the field manager `operator` has applied.
fn store_family(scene: &Scene) -> (Value, Vec<Value>) {
    install(scene, CASE);
    let owner = scene.api.apply_file("user", &scene.case(&format!("{CASE}/objects.yaml"))).remove(0);
    let mut dependents = documents(scene.case(&format!("{CASE}/dependents.yaml")));
    for dependent in &mut dependents {
        dependent["metadata"]["name"] = scene.bundle.clone().into();
        dependent["metadata"]["ownerReferences"][0]["uid"] = owner["metadata"]["uid"].clone();
        scene.api.apply("operator", dependent);
    }
    (owner, dependents)
}

fn now(scene: &Scene, object: &Value) -> Value {
    scene.api.get(&scene.api.path_of(object))
}

fn owners_version(object: &Value) -> &str {
    object["metadata"]["ownerReferences"][0]["apiVersion"].as_str().unwrap().rsplit('/').next().unwrap()
}

fn managers(object: &Value) -> Vec<Value> {
    let entries = object["metadata"]["managedFields"].as_array().unwrap().iter();
    entries.map(|it| json!([it["manager"], it["operation"], it["fieldsV1"]])).collect()
}

#[test]
fn dependents_are_named_then_mended_with_their_managers_and_collected_with_their_owner() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    let (owner, dependents) = store_family(&scene);
    let before: Vec<Value> = dependents.iter().map(|it| now(&scene, it)).collect();

    let refusal = upgrade(&scene, "plan", CASE).refuses("version-referenced").says("--migrate");
    let names =
        [format!("default/configmaps/{}", scene.bundle), format!("default/parts.{}/{}", scene.group, scene.bundle)];
    assert_eq!(refusal.finding("version-referenced")["objects"], json!(names));
    upgrade(&scene, "apply", CASE).refuses("version-referenced");
    upgrade(&scene, "plan --migrate", CASE).exits(0).says("points them at v1");
    assert_eq!(dependents.iter().map(|it| now(&scene, it)).collect::<Vec<_>>(), before);

    upgrade(&scene, "apply --migrate --strict --allow served-version-removed", CASE).exits(0);

    for (dependent, before) in dependents.iter().zip(&before) {
        let after = now(&scene, dependent);
        assert_eq!((owners_version(&after), managers(&after)), ("v1", managers(before)));
    }
    let mut collector = Command::new(binaries().join("kube-controller-manager"));
    collector.args(["--controllers=garbagecollector", "--leader-elect=false", "--secure-port=0", "--kubeconfig"]);
    let _collector = Process::start(collector.arg(&cluster.kubeconfig), &cluster.scratch_file("collector.log"));
    let paths: Vec<String> = dependents.iter().map(|it| scene.api.path_of(it)).collect();
    scene.api.delete(&scene.api.path_of(&owner));
    wait_until("the dependents to be collected", || paths.iter().all(|path| scene.api.find(path).is_none()));
}

#[test]
fn doctor_finds_references_to_a_version_that_is_gone_and_its_command_mends_them() {
    let scene = Scene::new();
    let (_, dependents) = store_family(&scene);
    remove_version_unchecked(&scene, CASE);
    let doctor = || scene.cluster.cli("doctor").arg(things(&scene)).report();

    let finding = doctor().exits(3).finding("version-referenced");

    assert_eq!(finding["objectCount"], 2);
    follow(&scene, &finding);
    assert!(dependents.iter().all(|it| owners_version(&now(&scene, it)) == "v1"));
    doctor().exits(0).never_says("version-referenced");
}

#[test]
fn a_run_that_is_killed_between_its_two_writes_gives_the_reference_back_the_next_time() {
    let scene = Scene::new();
    let (_, dependents) = store_family(&scene);
    let (before, proxy) = (now(&scene, &dependents[1]), scene.proxy());
    let is_second_write =
        |it: &Request| it.is_write() && it.path.contains("/configmaps/") && !it.body.contains("handover");
    proxy.intercept(move |request| is_second_write(request).then_some(Fault::Hang));
    let apply = scene.cli("apply --migrate", "2.0.0").from(scene.case(&format!("{CASE}/after.yaml")));
    let mut process = apply.kubeconfig(&proxy.kubeconfig).spawn(&scene.cluster.scratch_file("log"));
    wait_until("the second write", || proxy.count(is_second_write) > 0);
    process.kill();
    assert_ne!(managers(&now(&scene, &dependents[1])), managers(&before));

    upgrade(&scene, "apply", CASE).exits(0);

    assert_eq!(managers(&now(&scene, &dependents[1])), managers(&before));
}

#[test]
fn a_first_reference_that_is_written_just_before_the_version_goes_is_mended_too() {
    let scene = Scene::new();
    let (_, dependents) = store_family(&scene);
    dependents.iter().for_each(|it| scene.api.delete(&scene.api.path_of(it)));
    let (proxy, api, late) = (scene.proxy(), scene.api.clone(), dependents[1].clone());
    let unserves = |it: &Request| it.is_crd_write() && it.body.contains(r#""name":"v1beta1","served":false"#);
    proxy.before(unserves, move || api.apply("operator", &late));

    let apply = scene.cli("apply --migrate", "2.0.0").from(scene.case(&format!("{CASE}/after.yaml")));
    apply.kubeconfig(&proxy.kubeconfig).run().exits(0);

    assert_eq!(owners_version(&now(&scene, &dependents[1])), "v1");
}

#[test]
fn a_dependent_keeps_the_values_that_its_preferred_version_lacks() {
    let scene = Scene::new();
    let gadgets = scene.gadgets("v1* v2").property(Some("v1"), "tint", &json!({"type": "string"}));
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*"), &gadgets]).exits(0);
    let uid = scene.put("v1", "owner", &json!({}))["metadata"]["uid"].clone();
    let mut gadget = scene.widget("v1", "a", &json!({"tint": "red"}));
    let reference =
        json!({"apiVersion": format!("{}/v1beta1", scene.group), "kind": "Widget", "name": "owner", "uid": uid});
    (gadget["kind"], gadget["metadata"]["ownerReferences"]) = ("Gadget".into(), json!([reference]));
    scene.api.apply("operator", &gadget);

    scene.release("apply --migrate", "2.0.0", &[&scene.widgets("v1*"), &gadgets]).run().exits(0);

    let stored = scene.cluster.stored(&format!("{}/gadgets/", scene.group)).remove(0);
    assert_eq!((owners_version(&stored), &stored["spec"]), ("v1", &json!({"tint": "red"})));
}

#[test]
fn printed_roles_search_what_they_may_and_say_what_they_may_not() {
    let scene = Scene::new();
    let (_, dependents) = store_family(&scene);
    let (after, user) = (scene.case(&format!("{CASE}/after.yaml")), &scene.bundle);
    let roles = Printed::by(scene.cli("manifests rbac --migrate", "").arg("--user").arg(user).from(&after));
    roles.grant(scene.api, user);
    let kubeconfig = scene.cluster.kubeconfig_as(user);
    let run = |command| scene.cli(command, "2.0.0").from(&after).kubeconfig(&kubeconfig).report();

    let plan = run("plan").refuses("version-referenced");
    assert_eq!(plan.finding("version-referenced")["objectCount"], 1);
    let remark = plan.json()["notLookedAt"].as_str().unwrap().to_owned();
    assert!(
        remark.contains("Helm releases") && remark.ends_with("doctor") && !remark.contains("admission conf"),
        "{remark}"
    );

    run("apply --migrate").exits(0).says("notLookedAt");
    assert_eq!(
        dependents.iter().map(|it| owners_version(&now(&scene, it)).to_owned()).collect::<Vec<_>>(),
        ["v1", "v1beta1"]
    );
    scene.cluster.cli("doctor").arg(things(&scene)).report().refuses("version-referenced");
}

#[test]
fn a_dependent_that_takes_no_write_refuses_before_anything_is_written() {
    let scene = Scene::new();
    store_family(&scene);
    let (proxy, before) = (scene.proxy(), scene.api.crd(&things(&scene)));
    let denial = json!({"kind": "Status", "code": 403, "reason": "Forbidden", "message": "admission webhook \"lock\" denied the request: no"});
    proxy.intercept(move |it| {
        (it.method == "PATCH" && it.path.contains("/configmaps/")).then(|| Fault::Answer(403, denial.to_string()))
    });
    let run = |flags: &str| {
        let apply = scene.cli("apply --migrate", "2.0.0").flags(flags).from(scene.case(&format!("{CASE}/after.yaml")));
        apply.kubeconfig(&proxy.kubeconfig).report()
    };

    run("").refuses("version-referenced").says("cannot be mended").says("lock");

    assert_eq!((scene.api.crd(&things(&scene)), proxy.count(Request::is_write)), (before, 0));
    run("--allow version-referenced").exits(0);
}

#[test]
fn a_dependent_that_a_write_would_damage_refuses_and_keeps_its_value() {
    let scene = Scene::new();
    let (_, dependents) = store_family(&scene);
    scene.api.install("other", &scene.widgets("v1alpha1*").field("colour").0);
    let mut widget = scene.widget("v1alpha1", "a", &json!({"colour": "red"}));
    widget["metadata"]["ownerReferences"] = dependents[0]["metadata"]["ownerReferences"].clone();
    scene.api.apply("operator", &widget);
    let _webhook = mutating(&scene, |_| drop_colour());

    let outcome = upgrade(&scene, "apply --migrate", CASE);

    assert_eq!(scene.stored()[0]["spec"]["colour"], "red");
    outcome.refuses("version-referenced").says("drops .spec.colour");
}

#[test]
fn nothing_is_searched_unless_a_version_goes_and_then_only_metadata() {
    let (scene, configmaps) = (Scene::new(), |it: &Request| it.path.starts_with("/api/v1/configmaps"));
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*")]).exits(0);
    let proxy = scene.proxy();
    let plan = |crd: Crd| scene.release("plan", "2.0.0", &[&crd]).kubeconfig(&proxy.kubeconfig).run().exits(0);

    plan(scene.widgets("v1beta1 v1* v2").field("tint"));
    assert_eq!(proxy.count(configmaps), 0);

    plan(scene.widgets("v1beta1- v1*"));
    let is_paged_metadata = |it: &Request| {
        it.path.contains("limit=") && it.headers.iter().any(|(_, it)| it.contains("PartialObjectMetadataList"))
    };
    assert!(proxy.count(configmaps) > 0 && proxy.count(|it| configmaps(it) && !is_paged_metadata(it)) == 0);
    assert_eq!(proxy.count(|it| it.path == "/apis/admissionregistration.k8s.io/v1"), 1);
}

#[test]
fn a_kind_whose_list_hangs_is_not_looked_at_and_does_not_use_up_the_timeout() {
    let scene = Scene::new();
    store_family(&scene);
    let proxy = scene.proxy();
    proxy.intercept(|it| it.path.starts_with("/api/v1/pods").then_some(Fault::Hang));

    let plan = scene.cli("plan --timeout 100s", "2.0.0").from(scene.case(&format!("{CASE}/after.yaml")));

    plan.kubeconfig(&proxy.kubeconfig).report().refuses("version-referenced").says("we could not read pods");
}

//! CRDs and objects as the old binary left them. Each file has the `manifests` of its releases, and the `crd` and
//! `objects` that were then read from etcd.
//!
//! - `stamps.json` and `unversioned.json`: after `apply`, with and without a version.
//! - `probe.json`: `apply` of 2.0.0 over 1.0.0, killed at its first read through the probed version.
//! - `undo.json`: the same with the webhook down, killed between the two writes that end the probe.
//! - `interim.json`: `apply --migrate` of 2.0.0 over 1.0.0, killed when two of four objects had been rewritten.

use serde_json::{Value, json};

use super::{json_fixture, scene_named};
use crate::support::*;

pub struct Loaded<'a> {
    pub scene: Scene<'a>,
    pub fixture: Value,
}

impl<'a> Loaded<'a> {
    /// Writes a fixture to etcd. `webhook` takes the place of the one that it names.
    pub fn new(cluster: &'a ControlPlane, name: &str, webhook: Option<&Webhook>) -> Self {
        let (scene, mut fixture) = (scene_named(cluster, name.rsplit('/').next().unwrap()), json_fixture(name));
        for crd in ["/crd", "/manifests/2.0.0"] {
            // Etcd holds a CRD as v1beta1, which has another name for this field.
            for field in ["webhookClientConfig", "webhook/clientConfig"] {
                let place = fixture.pointer_mut(&format!("{crd}/spec/conversion/{field}"));
                if let Some((place, webhook)) = place.zip(webhook) {
                    place.clone_from(&webhook.client_config);
                }
            }
        }
        for object in fixture["objects"].as_array().unwrap() {
            let name = object["metadata"]["name"].as_str().unwrap();
            cluster.store(&format!("{}/widgets/default/{name}", scene.group), object);
        }
        cluster.store(&format!("apiextensions.k8s.io/customresourcedefinitions/{}", scene.name), &fixture["crd"]);
        let versions = fixture["crd"]["spec"]["versions"].as_array().unwrap();
        for version in versions.iter().filter(|version| version["served"] == true) {
            scene.api.path_of(&scene.widget(version["name"].as_str().unwrap(), "any", &json!({})));
        }
        Self { scene, fixture }
    }

    pub fn release(&self, command: &str, version: &str) -> Cli {
        self.scene.release(command, version, &[&Crd(self.fixture["manifests"][version].clone())])
    }

    /// The CRD has just these versions, and no probe. Etcd holds every object in `storage`, with its spec unchanged.
    #[track_caller]
    pub fn assert_holds(&self, versions: &str, storage: &str) {
        let live = self.scene.live();
        let defined = live["spec"]["versions"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap());
        assert_eq!(defined.collect::<Vec<_>>().join(" "), versions);
        assert_eq!(live["metadata"]["annotations"]["crd-bootstrap/probe"], Value::Null);
        assert_eq!(self.scene.versions_in_etcd(), storage);
        let specs = |objects: &[Value]| objects.iter().map(|it| it["spec"].clone()).collect::<Vec<_>>();
        assert_eq!(specs(&self.scene.stored()), specs(self.fixture["objects"].as_array().unwrap()));
    }

    #[track_caller]
    fn assert_probe_is_undone(&self) {
        self.assert_holds("v1alpha1", "v1alpha1");
        let live = self.scene.live();
        assert_eq!(live["spec"]["conversion"], json!({"strategy": "None"}));
        assert_eq!(live["metadata"]["annotations"]["example.com/inject-ca"], Value::Null);
        self.release("apply", "1.0.0").report().exits(0).does("unchanged");
    }
}

#[test]
fn stamped_crd_is_unchanged_for_its_release_and_newer_for_an_earlier_one() {
    let loaded = Loaded::new(ControlPlane::shared(), "stamps", None);
    let (scene, proxy) = (&loaded.scene, loaded.scene.proxy());

    loaded.release("apply", "1.2.3-rc.1").kubeconfig(&proxy.kubeconfig).report().exits(0).does("unchanged");
    let earlier = scene.release("apply", "1.2.2", &[&scene.widgets("v1beta1 v1*")]);
    earlier.kubeconfig(&proxy.kubeconfig).report().exits(0).does("newer");

    assert_eq!(proxy.count(Request::is_write), 0);
}

#[test]
fn crd_stamped_without_a_version_is_unchanged() {
    let loaded = Loaded::new(ControlPlane::shared(), "unversioned", None);
    loaded.release("apply", "").report().exits(0).does("unchanged");
}

#[test]
fn killed_probe_is_finished_if_the_webhook_is_up() {
    let webhook = Webhook::renaming_size();
    let loaded = Loaded::new(ControlPlane::shared(), "probe", Some(&webhook));

    loaded.release("apply", "2.0.0").report().exits(0).does("update");

    loaded.assert_holds("v1alpha1 v1", "v1alpha1");
    assert_eq!(loaded.scene.api.items(&loaded.scene.widgets_path("v1"))[1]["spec"], json!({"bulk": 1}));
    loaded.release("apply", "2.0.0").report().exits(0).does("unchanged");
}

#[test]
fn killed_probe_is_undone_by_either_release_if_the_webhook_is_down() {
    for (version, code, rules) in [("1.0.0", 0, ""), ("2.0.0", 3, "webhook-unreachable")] {
        let (cluster, webhook) = (ControlPlane::start(), Webhook::renaming_size());
        webhook.set_up(false);
        let loaded = Loaded::new(&cluster, "probe", Some(&webhook));

        let outcome = loaded.release("apply", version).report().exits(code);

        assert_eq!(outcome.rules("error").join(" "), rules);
        loaded.assert_probe_is_undone();
    }
}

#[test]
fn probe_that_was_half_undone_is_ended() {
    let loaded = Loaded::new(ControlPlane::shared(), "undo", None);
    loaded.release("apply", "1.0.0").report().exits(0);
    loaded.assert_probe_is_undone();
}

#[test]
fn half_done_migration_is_left_alone_by_the_earlier_release_and_finished_by_its_own() {
    // Whoever began the migration asked for it, so the flag is not needed again.
    for (cluster, command) in [(ControlPlane::shared(), "apply --migrate"), (&ControlPlane::start(), "apply")] {
        let loaded = Loaded::new(cluster, "interim", None);
        let scene = &loaded.scene;
        assert_eq!(scene.versions_in_etcd(), "v1 v1alpha1");

        loaded.release("apply", "1.0.0").report().exits(0).does("newer");
        loaded.release(command, "2.0.0").report().exits(0).does("update");

        loaded.assert_holds("v1", "v1");
        assert_eq!(scene.live()["status"]["storedVersions"], json!(["v1"]));
        for object in scene.stored() {
            let managers = object["metadata"]["managedFields"].as_array().unwrap();
            let managers: Vec<_> = managers.iter().map(|it| json!([it["manager"], it["apiVersion"]])).collect();
            assert_eq!(managers, [json!(["owner", object["apiVersion"]])]);
        }
        loaded.release(command, "2.0.0").report().exits(0).does("unchanged");
    }
}

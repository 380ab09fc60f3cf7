//! Migrating, pruning, and the settings that the command has as flags.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use crd_bootstrap::{Action, Bundle, Error, Health, Installer, Progress, Rule};
use serde_json::json;

use super::helpers::*;
use crate::support::*;

/// A name, its units, and how many are done.
type Stage = (&'static str, usize, usize);

#[derive(Clone, Default)]
struct Stages(Arc<Mutex<Vec<Stage>>>);

impl Progress for Stages {
    fn begin(&self, stage: &'static str, total: usize) {
        self.0.lock().unwrap().push((stage, total, 0));
    }

    fn extend(&self, units: usize) {
        self.0.lock().unwrap().last_mut().unwrap().1 += units;
    }

    fn advance(&self, units: usize) {
        self.0.lock().unwrap().last_mut().unwrap().2 += units;
    }
}

/// `spawn` accepts only futures and results that are `Send`.
#[tokio::test(flavor = "multi_thread")]
async fn objects_are_migrated_under_the_live_definition_with_progress() {
    let (scene, stages) = (Scene::new(), Stages::default());
    let brief = Duration::from_millis(500);
    let installer =
        installer(&scene).await.settle_time(brief).drain_time(brief).concurrency(0).progress(stages.clone());
    installer.apply(&release(&scene, "1.0.0", &scene.widgets("v1beta1* v1"))).await.unwrap();
    ["a", "b", "c"].iter().for_each(|name| drop(scene.put("v1beta1", name, &json!({"size": 3}))));
    let next = release(&scene, "2.0.0", &scene.widgets("v1beta1 v1*"));
    installer.apply(&next).await.unwrap();

    let report = tokio::spawn(async move { installer.migrate_objects(&next, &[]).await }).await.unwrap().unwrap();

    assert_eq!((report.crds[0].object_count, scene.versions_in_etcd()), (Some(3), "v1".into()));
    let stages = stages.0.lock().unwrap();
    assert!(stages.iter().any(|(stage, total, _)| *stage == "migrating" && *total > 3), "{stages:?}");
    assert!(stages.iter().all(|(_, total, done)| total == done), "{stages:?}");
}

#[tokio::test]
async fn leftover_is_pruned_once_it_has_no_objects() {
    let scene = Scene::new();
    let installer = installer(&scene).await;
    installer.apply(&release(&scene, "1.0.0", &scene.widgets("v1*"))).await.unwrap();
    let (next, object) = (release(&scene, "2.0.0", &scene.gadgets("v1*")), scene.put("v1", "a", &json!({})));

    assert!(matches!(installer.prune(&next, &[&scene.name]).await, Err(Error::Refused(_))));
    assert_eq!(scene.stored().len(), 1);

    scene.api.delete(&scene.api.path_of(&object));
    assert_eq!(actions(&installer.prune(&next, &[&scene.name]).await.unwrap()), [Action::Pruned]);
    assert!(!scene.api.has_crd(&scene.name));
}

#[tokio::test]
async fn size_limit_can_be_set() {
    let scene = Scene::new();
    let plan = installer(&scene).await.max_crd_bytes(100).plan(&release(&scene, "1.0.0", &scene.widgets("v1*"))).await;
    assert_eq!(plan.unwrap().crds[0].findings[0].rule, Rule::TooLarge);
}

#[tokio::test]
async fn errors_recommend_methods_and_never_flags() {
    let (scene, silent) = (Scene::new(), Proxy::start(ControlPlane::shared()));
    silent.partition(true);
    let admin = installer(&scene).await;
    admin.apply(&release(&scene, "1.0.0", &scene.widgets("v1beta1 v1*").field("colour"))).await.unwrap();
    scene.put("v1", "blue", &json!({"colour": "blue"}));
    let narrower = release(&scene, "2.0.0", &scene.widgets("v1beta1*"));
    let foreign = Bundle::builder().name("other").crd(&scene.widgets("v1beta1*").0).build().unwrap();
    let nobody = Installer::new(client(&scene.cluster.kubeconfig_as("nobody")).await);
    let cut_off = Installer::new(client(&silent.kubeconfig).await).timeout(Duration::from_millis(300));

    for (installer, bundle, advice) in [
        (admin.clone(), &narrower, "allow_field(Rule::DataLoss"),
        (admin.clone().strict(true), &narrower, "Installer::migrate"),
        (admin.clone(), &foreign, "BundleBuilder::name"),
        (
            admin.clone().max_crd_bytes(1900),
            &release(&scene, "1.0.0", &scene.gadgets("v1* v2 v3 v4 v5 v6")),
            "max_crd_bytes",
        ),
        (nobody, &narrower, "Missing"),
        (cut_off, &narrower, "did not answer"),
    ] {
        let error = installer.apply(bundle).await.unwrap_err().to_string();
        assert!(error.contains(advice) && !error.contains("--") && !error.contains("manifests rbac"), "{error}");
    }
}

#[tokio::test]
async fn doctor_runs_on_any_task_and_counts_each_crd_as_progress() {
    let scene = Scene::new();
    scene.api.install("installer", &scene.widgets("v1beta1*").0);
    scene.api.install("installer", &scene.widgets("v1beta1 v1*").0);
    let (stages, name) = (Stages::default(), scene.name.clone());
    let installer = installer(&scene).await.progress(stages.clone());
    assert!(matches!(installer.doctor(&["nothing.*"]).await, Err(Error::Globs(_))));

    let diagnosis = tokio::spawn(async move { installer.doctor(&[&name]).await }).await.unwrap().unwrap();

    let crd = &diagnosis.crds[0];
    assert_eq!(
        (crd.health, crd.findings[0].rule, diagnosis.has_errors()),
        (Health::Warning, Rule::StaleStoredVersions, false)
    );
    assert_eq!(crd.findings[0].fix, Some(format!("crd-bootstrap migrate {}", scene.name)));
    assert_eq!(*stages.0.lock().unwrap(), [("examining", 1, 1)]);
}

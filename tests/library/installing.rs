//! Installing, planning and upgrading.

use crd_bootstrap::{Action, Bundle, Installer, State};
use include_dir::{Dir, include_dir};
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::helpers::*;
use crate::support::*;

static CRDS: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/crds");

#[derive(CustomResource, Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[kube(group = "derived.example.com", version = "v1", kind = "Gadget", namespaced)]
struct GadgetSpec {
    size: u32,
    colour: Option<String>,
}

#[tokio::test]
async fn an_embedded_folder_is_installed_as_the_command_would_install_it() {
    let cluster = ControlPlane::shared();
    let bundle = Bundle::builder().name("operator").version("1.0.0").embedded(&CRDS).build().unwrap();
    let installer = Installer::new(client(&cluster.kubeconfig).await);

    let report = installer.apply(&bundle).await.unwrap();

    assert_eq!(report.bundle.to_string(), "operator 1.0.0");
    let [crd] = &report.crds[..] else { panic!("{report:?}") };
    assert_eq!((&*crd.name, crd.action), ("widgets.operator.example.com", Action::Create));
    let command = cluster.cli("plan --bundle-name operator --bundle-version 1.0.0");
    let planned = command.from(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/crds")).report().does("unchanged");
    assert_eq!(json!(installer.plan(&bundle).await.unwrap()), planned.json());
}

#[tokio::test]
async fn a_derived_crd_takes_objects_at_once_and_is_unchanged_at_the_next_start() {
    let client = client(&ControlPlane::shared().kubeconfig).await;
    let bundle = Bundle::builder().name("derived").version("1.0.0").crd(&Gadget::crd()).build().unwrap();
    let installer = Installer::new(client.clone());

    assert_eq!(actions(&installer.apply(&bundle).await.unwrap()), [Action::Create]);

    let gadget = Gadget::new("blue", GadgetSpec { size: 3, colour: Some("blue".into()) });
    let created = kube::Api::<Gadget>::default_namespaced(client).create(&Default::default(), &gadget).await.unwrap();
    assert_eq!(created.spec, gadget.spec);
    assert_eq!(actions(&installer.apply(&bundle).await.unwrap()), [Action::Unchanged]);
}

#[tokio::test]
async fn plan_and_status_write_nothing() {
    let scene = Scene::new();
    let (installer, bundle) = (installer(&scene).await, release(&scene, "1.0.0", &scene.widgets("v1*")));

    assert_eq!(actions(&installer.plan(&bundle).await.unwrap()), [Action::Create]);
    assert_eq!(installer.status(&bundle).await.unwrap().crds[0].state, Some(State::Missing));
    assert!(!scene.api.has_crd(&scene.name));

    installer.apply(&bundle).await.unwrap();
    assert_eq!(installer.status(&bundle).await.unwrap().crds[0].state, Some(State::Usable));
}

#[tokio::test]
async fn an_older_replica_starts_and_leaves_the_newer_crd_alone() {
    let scene = Scene::new();
    let installer = installer(&scene).await;
    let old = release(&scene, "1.0.0", &scene.widgets("v1*"));
    let new = release(&scene, "1.1.0", &scene.widgets("v1*").field("colour"));
    installer.apply(&old).await.unwrap();

    assert_eq!(actions(&installer.apply(&new).await.unwrap()), [Action::Update]);
    assert_eq!(actions(&installer.apply(&old).await.unwrap()), [Action::Newer]);
    assert_eq!(scene.stamped_version(), "1.1.0");
}

/// `spawn` accepts only futures and results that are `Send`.
#[tokio::test(flavor = "multi_thread")]
async fn replicas_on_spawned_tasks_create_a_crd_once() {
    let scene = Scene::new();
    let (installer, bundle) = (installer(&scene).await, release(&scene, "1.0.0", &scene.widgets("v1*")));

    let replicas = [(); 3].map(|()| {
        let (installer, bundle) = (installer.clone(), bundle.clone());
        tokio::spawn(async move {
            installer.plan(&bundle).await?;
            installer.apply(&bundle).await?;
            installer.status(&bundle).await
        })
    });

    for replica in replicas {
        assert_eq!(replica.await.unwrap().unwrap().crds[0].state, Some(State::Usable));
    }
    assert_eq!(scene.live()["metadata"]["generation"], 1);
}

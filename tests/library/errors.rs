//! What a caller can match on, and the options that change the verdict.

use std::time::Duration;

use crd_bootstrap::{Action, Bundle, ClusterErrorKind, Error, Installer, Report, Rule, Severity};
use serde_json::json;

use super::helpers::*;
use crate::support::*;

#[track_caller]
fn refusal(result: Result<Report, Error>) -> Vec<Rule> {
    let Err(Error::Refused(report)) = result else { panic!("{result:?}") };
    report.crds[0].findings.iter().filter(|it| it.severity == Severity::Error).map(|it| it.rule).collect()
}

#[test]
fn a_bad_manifest_is_reported_by_origin_and_line() {
    let error = Bundle::builder().yaml("crds.yaml", "a: b\na: c\n").build().unwrap_err();
    assert_eq!((error.file.as_deref(), error.line), (Some("crds.yaml"), Some(2)));

    let [good, bad] = ["v1*", "v1"].map(|versions| Crd::new("widgets", "example.com", versions).0);
    let error = Bundle::builder().crd(&good).crd(&bad).build().unwrap_err();
    assert_eq!(error.file.as_deref(), Some("input 2"));
    assert!(error.message.contains("no storage version"), "{error}");
}

#[tokio::test]
async fn data_loss_is_refused_by_object_until_it_is_allowed_for_that_crd() {
    let scene = Scene::new();
    let installer = installer(&scene).await;
    installer.apply(&release(&scene, "1.0.0", &scene.widgets("v1*").field("colour"))).await.unwrap();
    scene.put("v1", "blue", &json!({"colour": "blue"}));
    let narrower = release(&scene, "2.0.0", &scene.widgets("v1*"));

    let plan = installer.plan(&narrower).await.unwrap();
    assert!(plan.is_refused());
    assert_eq!(plan.crds[0].findings[0].objects, ["default/blue"]);
    assert_eq!(refusal(installer.apply(&narrower).await), [Rule::DataLoss]);
    let elsewhere = installer.clone().allow_for(Rule::DataLoss, "others.example.com");
    assert_eq!(refusal(elsewhere.apply(&narrower).await), [Rule::DataLoss]);
    assert_eq!(scene.stamped_version(), "1.0.0");

    let report = installer.allow_for(Rule::DataLoss, &scene.name).apply(&narrower).await.unwrap();
    assert_eq!((report.crds[0].action, report.crds[0].findings[0].allowed), (Action::Update, true));
}

#[tokio::test]
async fn strict_refuses_a_warning_unless_it_is_allowed() {
    let scene = Scene::new();
    let strict = installer(&scene).await.strict(true);
    strict.apply(&release(&scene, "1.0.0", &scene.widgets("v1*"))).await.unwrap();
    let same_version = release(&scene, "1.0.0", &scene.widgets("v1*").field("colour"));

    assert_eq!(refusal(strict.apply(&same_version).await), [Rule::ContentChanged]);
    assert_eq!(actions(&strict.allow(Rule::ContentChanged).apply(&same_version).await.unwrap()), [Action::Update]);
}

#[tokio::test]
async fn a_stored_version_is_retired_only_with_migrate() {
    let scene = Scene::new();
    let installer = installer(&scene).await;
    installer.apply(&release(&scene, "1.0.0", &scene.widgets("v1beta1* v1"))).await.unwrap();
    scene.put("v1", "blue", &json!({"size": 3}));
    let next = release(&scene, "2.0.0", &scene.widgets("v1*"));

    assert_eq!(refusal(installer.apply(&next).await), [Rule::StoredVersionRemoved]);

    installer.migrate(true).apply(&next).await.unwrap();
    assert_eq!((scene.versions_in_etcd(), &scene.stored()[0]["spec"]), ("v1".into(), &json!({"size": 3})));
}

#[tokio::test]
async fn missing_permissions_are_listed() {
    let scene = Scene::new();
    let installer = Installer::new(client(&scene.cluster.kubeconfig_as("nobody")).await);

    let result = installer.apply(&release(&scene, "1.0.0", &scene.widgets("v1*"))).await;

    let Err(Error::Forbidden { missing, .. }) = result else { panic!("{result:?}") };
    assert!(missing.iter().any(|it| it.contains("patch") && it.contains("customresourcedefinitions")), "{missing:?}");
}

#[tokio::test]
async fn a_wrong_token_and_a_silent_server_are_told_apart() {
    let (scene, silent) = (Scene::new(), Proxy::start(ControlPlane::shared()));
    silent.partition(true);
    let bundle = release(&scene, "1.0.0", &scene.widgets("v1*"));
    let stranger = Installer::new(client(&scene.cluster.kubeconfig_for(&json!({"token": "wrong"}))).await);
    let cut_off = Installer::new(client(&silent.kubeconfig).await).timeout(Duration::from_millis(300));

    for (installer, kind) in [(stranger, ClusterErrorKind::Unauthenticated), (cut_off, ClusterErrorKind::Unavailable)] {
        let result = installer.apply(&bundle).await;
        assert!(matches!(&result, Err(Error::Cluster(error)) if error.kind() == kind), "{result:?}");
    }
}

#[tokio::test]
async fn a_write_that_fails_leaves_a_report_and_the_next_call_finishes() {
    let (scene, proxy) = (Scene::new(), Proxy::start(ControlPlane::shared()));
    let bundle = release(&scene, "1.0.0", &scene.widgets("v1*"));
    let installer = Installer::new(client(&proxy.kubeconfig).await);
    proxy.once(Request::is_crd_write, || Some(Fault::Answer(200, "<html>".into())));

    let result = installer.apply(&bundle).await;

    let Err(Error::Unfinished(report)) = result else { panic!("{result:?}") };
    assert!(report.crds[0].error.is_some());
    assert_eq!(actions(&installer.apply(&bundle).await.unwrap()), [Action::Create]);
}

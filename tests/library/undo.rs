//! Backups and restores from a program.

use crd_bootstrap::{Action, Error, RestoreOptions, Rule};
use serde_json::json;

use super::helpers::*;
use crate::support::*;

#[tokio::test]
async fn library_saves_unless_told_not_to_and_restores_on_another_task() {
    let (scene, folder) = (Scene::apart(), tempfile::tempdir().unwrap());
    let installer = installer(&scene).await.allow_field(Rule::DataLoss, &scene.name, ".spec.tint");
    let (wide, narrow) = (scene.widgets("v1*").field("tint"), scene.widgets("v1*"));
    installer.apply(&release(&scene, "1.0.0", &wide)).await.unwrap();
    scene.put("v1", "a", &json!({"tint": "red"}));
    assert_eq!(installer.clone().no_backup().apply(&release(&scene, "2.0.0", &narrow)).await.unwrap().backup, None);
    installer.apply(&release(&scene, "3.0.0", &wide)).await.unwrap();
    wait_until("the field", || scene.api.items(&scene.widgets_path("v1"))[0]["spec"]["tint"] == "red");

    scene.api.create("/api/v1/namespaces", &json!({"metadata": {"name": scene.bundle}}));
    let report = installer
        .clone()
        .backup_to(format!("secrets://{}", scene.bundle))
        .apply(&release(&scene, "4.0.0", &narrow))
        .await
        .unwrap();

    let (backup, mut options) = (report.backup.unwrap(), RestoreOptions::default());
    assert!(matches!(installer.restore(&backup, &options).await, Err(Error::Refused(_))));
    assert!(matches!(installer.restore(folder.path().join("none"), &options).await, Err(Error::Backup(_))));
    scene.api.remove_crd(&scene.name);
    options.recreate = true;
    let restored = tokio::spawn(async move { installer.restore(backup, &options).await }).await.unwrap().unwrap();
    assert_eq!((actions(&restored), &scene.stored()[0]["spec"]), (vec![Action::Restored], &json!({"tint": "red"})));
}

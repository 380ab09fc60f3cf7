//! Moves from an embedded `bundle.yaml`, and from the builder.

use std::time::Duration;

use crd_bootstrap::{Bundle, Installer, Move};
use include_dir::{Dir, include_dir};
use serde_json::json;

use super::helpers::*;
use crate::support::*;

static RENAMED: Dir = include_dir!("$CARGO_MANIFEST_DIR/tests/library/renamed");

async fn migrating(scene: &Scene<'_>) -> Installer {
    let wait = Duration::from_millis(500);
    installer(scene).await.migrate(true).settle_time(wait).drain_time(wait)
}

#[tokio::test]
async fn the_moves_of_an_embedded_folder_are_made_together_with_the_builders() {
    let (bundle, group) = ("renamed".to_owned(), "renamed.example.com".to_owned());
    let scene = Scene { name: format!("widgets.{group}"), bundle, group, ..Scene::new() };
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("tint").field("form")]).exits(0);
    scene.put("v1", "a", &json!({"tint": "blue", "form": "round"}));
    let added = Move::new(&scene.name, ".spec.form").to(".spec.shape");
    let next = Bundle::builder().embedded(&RENAMED).moves([added]).build().unwrap();

    migrating(&scene).await.apply(&next).await.unwrap();

    assert_eq!(scene.stored()[0]["spec"], json!({"colour": "blue", "shape": "round"}));
}

#[tokio::test]
async fn the_builders_moves_are_made_only_with_migrate() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1*").field("tint")]).exits(0);
    scene.put("v1", "a", &json!({"tint": "blue", "size": 3}));
    let moves = [
        Move::new(&scene.name, ".spec.tint").to(".spec.colour"),
        Move::new(&scene.name, ".spec.size").value("string(self) + 'cm'"),
    ];
    let crd = scene.widgets("v1*").field("colour").field("size");
    let next = Bundle::builder().name(&scene.bundle).version("2.0.0").crd(&crd.0).moves(moves).build().unwrap();
    let before = scene.stored();

    let refusal = installer(&scene).await.apply(&next).await.unwrap_err().to_string();
    assert!(refusal.contains("Installer::migrate"), "{refusal}");
    assert_eq!(scene.stored(), before);

    migrating(&scene).await.apply(&next).await.unwrap();
    assert_eq!(scene.stored()[0]["spec"], json!({"colour": "blue", "size": "3cm"}));
}

#[test]
fn a_move_for_a_crd_that_the_bundle_lacks_does_not_build() {
    let stranger = Move::new("gadgets.renamed.example.com", ".spec.a").to(".spec.b");

    let error = Bundle::builder().embedded(&RENAMED).moves([stranger]).build().unwrap_err().to_string();

    assert!(error.contains("gadgets.renamed.example.com") && error.contains("is not in the bundle"), "{error}");
}

//! `plan --against`, which needs no cluster.

use serde_json::json;

use crate::support::*;

fn against(old: &[&Crd], new: &[&Crd], flags: &str) -> Outcome {
    let folder = tempfile::tempdir().unwrap();
    let [old, new] = [("old.json", old), ("new.json", new)].map(|(name, crds)| {
        let path = folder.path().join(name);
        std::fs::write(
            &path,
            json!({"kind": "List", "items": crds.iter().map(|crd| &crd.0).collect::<Vec<_>>()}).to_string(),
        )
        .unwrap();
        path
    });
    Cli::new("plan --against").arg(old).from(new).flags(flags).report()
}

fn widgets(versions: &str) -> Crd {
    Crd::new("widgets", "example.com", versions)
}

#[test]
fn whatever_could_lose_data_or_strand_a_version_is_refused() {
    let cases = [
        ("field-dropped", "after", "data-loss"),
        ("schema-tightened", "after-type", "data-loss"),
        ("stored-version-removed", "after", "stored-version-removed"),
        ("managedfields-old-version", "after", "stale-managed-fields"),
    ];
    for (name, after, rule) in cases {
        Cli::new("plan --against")
            .arg(case(&format!("{name}/before.yaml")))
            .from(case(&format!("{name}/{after}.yaml")))
            .report()
            .refuses(rule);
    }
    against(&[&widgets("v1beta1 v1*")], &[&widgets("v1beta1* v1")], "").refuses("storage-downgrade");
    against(&[&widgets("v1*")], &[&widgets("v1*").set("spec/scope", "Cluster".into())], "").refuses("server-rejected");
    let conversion = json!({"strategy": "Webhook", "webhook": {"clientConfig": {"url": "https://127.0.0.1/"}}});
    let [with, without] =
        [conversion, json!({"strategy": "None"})].map(|it| widgets("v1beta1 v1*").set("spec/conversion", it));
    against(&[&with], &[&without], "").refuses("conversion-removed");
}

#[test]
fn harmless_changes_pass_even_when_strict() {
    let (old, gadgets) = (widgets("v1*"), Crd::new("gadgets", "example.com", "v1*"));
    against(&[&old, &gadgets], &[&old], "--strict").exits(0).does("unchanged orphan");
    against(&[&old], &[&widgets("v1* v2").field("colour"), &gadgets], "--strict --bundle-version 2.0.0")
        .exits(0)
        .does("create update")
        .warns("");
}

#[test]
fn version_added_and_made_storage_at_once_is_caught() {
    let (old, new) = (widgets("v1beta1*"), widgets("v1beta1 v1*"));
    against(&[&old], &[&new], "").exits(0).warns("new-version-as-storage");
    against(&[&old], &[&new], "--strict").refuses("new-version-as-storage");
}

#[test]
fn release_that_will_be_migrated_may_drop_a_version_and_not_a_field() {
    let (old, new) = (widgets("v1beta1* v1"), widgets("v1*"));
    against(&[&old], &[&new], "--migrate").exits(0);
    against(&[&old.property(Some("v1beta1"), "colour", &json!({"type": "string"}))], &[&new], "--migrate")
        .refuses("data-loss");
}

#[test]
fn lost_subresource_is_warned_of() {
    let with_status = widgets("v1*").set("spec/versions/0/subresources", json!({"status": {}}));
    against(&[&with_status], &[&widgets("v1*")], "").exits(0).warns("schema-narrowed").says("status subresource");
}

#[test]
fn release_that_sorts_lower_is_not_passed_in_silence() {
    let release = |version| widgets("v1*").annotated("example.com/bundle-version", version);
    let (old, new) = (release("2.0.0").field("colour"), release("2.0.0-dev.1"));
    against(&[&old], &[&new], "").exits(0).does("newer").warns("downgrade");
    against(&[&old], &[&new], "--strict").refuses("downgrade");
    against(&[&old], &[&new], "--allow downgrade").refuses("data-loss");
}

#[test]
fn nothing_is_said_of_stored_objects() {
    let folder = tempfile::tempdir().unwrap();
    let named = widgets("v1*").set("spec/names/shortNames", json!(["wd"]));
    let [old, new] = [("old.json", named), ("new.json", widgets("v1*"))].map(|(name, crd)| {
        std::fs::write(folder.path().join(name), crd.0.to_string()).unwrap();
        folder.path().join(name)
    });

    Cli::new("plan --against").arg(old).from(new).run().exits(0).says("schema-narrowed").never_says("stored object");
}

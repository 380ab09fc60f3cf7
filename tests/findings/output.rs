//! What people are shown, and in which order.

use serde_json::{Value, json};

use crate::support::*;

const FIELDS: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];

/// Twelve widgets with every field. The next release narrows gadgets, which hits nothing, and drops the fields.
fn upgrade(scene: &Scene, command: &str) -> Cli {
    let full = FIELDS.iter().fold(scene.widgets("v1*").field("unused"), |crd, name| crd.field(name));
    scene.apply("1.0.0", &[&scene.gadgets("v1*").field("spare"), &full]).exits(0);
    let spec: Value = FIELDS.iter().map(|name| (*name, json!("x"))).chain([("size", json!(1))]).collect();
    (0..12).for_each(|number| drop(scene.put("v1", &format!("w{number:02}"), &spec)));
    let narrow = scene.widgets("v1*").property(None, "size", &json!({"type": "integer", "minimum": 2}));
    scene.release(command, "2.0.0", &[&scene.gadgets("v1*"), &narrow])
}

#[test]
fn refusals_lead_then_what_hits_objects_and_the_rest_is_one_line() {
    let scene = Scene::new();

    let text = upgrade(&scene, "plan").run().exits(3).never_says("spare").never_says("unused").stdout;

    let place = |part: &str| text.find(part).unwrap_or_else(|| panic!("no {part} in {text}"));
    let order =
        ["refused", "drops .spec.a", "drops .spec.g", "invalid-objects", "gadgets", "2 more findings"].map(place);
    assert!(order.is_sorted() && order[0] == 0, "{text}");
    upgrade(&scene, "plan --all-findings")
        .run()
        .says("drops .spec.spare")
        .says("drops .spec.unused")
        .never_says("more findings");
    let paths: Vec<Value> = upgrade(&scene, "plan").report().findings().iter().map(|it| it["path"].clone()).collect();
    assert!(
        paths.len() == 10 && paths.contains(&".spec.spare".into()) && paths.iter().all(Value::is_string),
        "{paths:?}"
    );
}

#[test]
fn accepted_losses_are_never_cut_and_every_object_can_be_listed() {
    let scene = Scene::new();
    let named = |flags| upgrade(&scene, flags).report().finding("data-loss")["objects"].as_array().unwrap().len();
    assert_eq!((named("plan"), named("plan --all-objects")), (10, 12));

    let text = upgrade(&scene, "apply --allow data-loss --all-objects").run().exits(0).stdout;

    assert_eq!(
        (text.matches("allowed data-loss").count(), text.matches("    default/w11\n").count()),
        (7, 8),
        "{text}"
    );
}

#[test]
fn advice_for_the_author_appears_only_against_another_release() {
    let scene = Scene::new();
    let (old, new) = (scene.widgets("v1beta1*").field("tint"), scene.widgets("v1beta1 v1*"));
    scene.apply("1.0.0", &[&old]).exits(0);
    scene.put("v1beta1", "a", &json!({"tint": "red"}));

    let in_cluster = scene
        .release("plan --all-findings", "1.0.0", &[&new])
        .run()
        .says("new-version-as-storage")
        .says("content-changed");
    let against = Cli::new("plan --against").arg(scene.file(&[&old])).from(scene.file(&[&new])).run();

    in_cluster.never_says("Serve a version").never_says("Keep the field").never_says("Raise the bundle");
    against.says("Serve a version for one release").says("Keep the field");
}

#[test]
fn markdown_has_a_headline_escapes_text_and_folds_the_rest() {
    let scene = Scene::new();
    let items =
        |name: &str| json!({"type": "array", "items": {"type": "object", "properties": {name: {"type": "string"}}}});
    let release = |name| scene.widgets("v1*").property(None, "list", &items(name));
    scene.apply("1.0.0", &[&release("<b>@x").field("unused")]).exits(0);
    scene.put("v1", "a", &json!({"list": [{"<b>@x": "y"}]}));

    let outcome = scene.release("plan -o markdown --diff", "2.0.0", &[&release("other")]).run().exits(3);

    assert!(outcome.stdout.starts_with("### Nothing would be changed: 1 refused\n"), "{}", outcome.stdout);
    outcome
        .says(r#"- **data-loss**: v1 drops .spec.list\[\*\]\["\<b\>@&#8203;x"\], which hits 1 object"#)
        .says(&format!("| refused | `{}` | from 1.0.0 |", scene.name))
        .says("<details><summary>1 more finding with")
        .says("```diff\n");
    scene.release("status -o markdown", "1.0.0", &[&release("other")]).run().says("| NAME | STATE |");
}

#[test]
fn markdown_fits_in_a_comment_and_errors_come_first() {
    let scene = Scene::new();
    let wide = |limit: u64| {
        let field = json!({"type": "string", "maxLength": limit});
        (0..900).fold(scene.widgets("v1*"), |crd, number| crd.property(None, &format!("f{number}"), &field))
    };
    let old = scene.file(&[&wide(9).field("zone")]);

    let outcome = scene.release("plan -o markdown", "2.0.0", &[&wide(5)]).arg("--against").arg(&old).run().exits(3);

    assert!(outcome.stdout.len() < 65_536, "{}", outcome.stdout.len());
    outcome.says("drops .spec.zone").says("did not fit in a comment");
}

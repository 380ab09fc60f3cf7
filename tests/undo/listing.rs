//! A restore of many objects finds them by a list, which may be out of date by the time that it writes.

use super::*;

const MANY: usize = 60;

fn many_lost() -> Mistake {
    let mistake = Mistake::new("tint", json!({"type": "string"}), None).installed();
    (0..MANY).for_each(|it| drop(mistake.scene.put("v1", &format!("w{it:02}"), &json!({"tint": "red"}))));
    mistake.make();
    mistake.roll_back();
    mistake
}

fn restore(mistake: &Mistake, proxy: &Proxy, flags: &str) -> Outcome {
    mistake.scene.cluster.cli("restore").arg(mistake.folder.path()).flags(flags).kubeconfig(&proxy.kubeconfig).report()
}

fn reads_one(request: &Request) -> bool {
    request.method == "GET" && request.path.contains("/widgets/")
}

#[test]
fn only_objects_that_have_changed_since_the_list_are_read_and_their_changes_stay() {
    let mistake: &Mistake = Box::leak(Box::new(many_lost()));
    let (scene, proxy) = (&mistake.scene, mistake.scene.proxy());
    let path = |name| format!("{}/{name}", scene.widgets_path("v1"));
    proxy.before(
        |request| request.is_write() && request.path.contains("/w00?"),
        move || {
            scene.api.merge(&path("w57"), "client", &json!({"spec": {"tint": "green"}}));
            scene.api.merge(&path("w58"), "client", &json!({"spec": {"size": 2}}));
            scene.api.delete(&path("w59"));
        },
    );

    restore(mistake, &proxy, "--concurrency 1").exits(1).says("(default/w59) went since the backup");

    let specs = mistake.specs();
    assert!(specs[..57].iter().all(|it| *it == json!({"tint": "red"})));
    assert_eq!(specs[57..], [json!({"tint": "green"}), json!({"tint": "red", "size": 2})]);
    assert_eq!(proxy.count(reads_one), 3);
}

#[test]
fn object_that_is_created_since_the_list_is_left_as_it_is() {
    let mistake: &Mistake = Box::leak(Box::new(many_lost()));
    let (scene, proxy) = (&mistake.scene, mistake.scene.proxy());
    scene.api.delete(&scene.widgets_path("v1"));
    proxy.before(
        |request| request.is_write() && request.path.contains("/widgets"),
        move || drop(scene.put("v1", "w59", &json!({"size": 2}))),
    );

    restore(mistake, &proxy, "--recreate --concurrency 1").exits(1).says("taken the name of 1 object (default/w59)");

    assert_eq!(mistake.specs()[58..], [json!({"tint": "red"}), json!({"size": 2})]);
    assert_eq!((mistake.specs().len(), proxy.count(reads_one)), (MANY, 1));
}

#[test]
fn list_that_fails_half_way_makes_no_object_count_as_gone() {
    let mistake = many_lost();
    let proxy = mistake.scene.proxy();
    let is_later_page = |path: &str| path.contains("/widgets?") && !path.ends_with("continue=");
    proxy.intercept(move |it| (it.method == "GET" && is_later_page(&it.path)).then_some(Fault::Status(403)));

    restore(&mistake, &proxy, "").exits(0);

    assert_eq!(mistake.specs(), vec![json!({"tint": "red"}); MANY]);
}

//! Helm goes on working after an upgrade of its CRDs, and `doctor` sees when the two have drifted apart.

use serde_json::json;

use super::{User, text};
use crate::support::*;

fn templated(user: &User, version: &str, crds: &[&Crd]) -> String {
    let crds: String = crds.iter().map(|it| text(it)).collect();
    user.chart(&user.scene.bundle, version, &[("templates/crds.yaml", crds)])
}

#[test]
#[ignore = "needs helm"]
fn with_tools_helm_upgrades_to_the_applied_release_and_one_that_drops_the_crds_deletes_nothing() {
    for mode in ["true", "false"] {
        let scene = Scene::new();
        let (user, name) = (User::new(&scene), &scene.bundle);
        let (widgets, gadgets) = (scene.widgets("v1*").field("colour"), scene.gadgets("v1*"));
        user.helm(&format!(
            "install {name} --server-side={mode} {}",
            templated(&user, "1.0.0", &[&scene.widgets("v1*")])
        ));
        scene.put("v1", "a", &json!({"size": 1}));
        let next = templated(&user, "2.0.0", &[&widgets, &gadgets]);
        let apply = || user.cli(&format!("apply -f {next} --helm-release default/{name}")).report().exits(0);

        apply().does("create update");

        user.helm(&format!("upgrade {name} {next}"));
        apply().does("unchanged unchanged");
        let doctor = || user.cli("doctor").arg(&scene.name).report().exits(0);
        doctor().warns("foreign-owner");
        user.helm(&format!("upgrade {name} {}", templated(&user, "3.0.0", &[])));
        doctor().never_says("foreign-owner");
        user.helm(&format!("uninstall {name}"));
        assert!(scene.live()["metadata"]["deletionTimestamp"].is_null() && scene.api.has_crd(&gadgets.name()));
        assert_eq!(scene.stored().len(), 1);
    }
}

#[test]
#[ignore = "needs helm"]
fn with_tools_the_command_in_the_warning_stops_a_rollback_and_an_uninstall_and_not_the_upgrade() {
    let scene = Scene::new();
    let (user, name) = (User::new(&scene), &scene.bundle);
    user.helm(&format!("install {name} --server-side=false {}", templated(&user, "1.0.0", &[&scene.widgets("v1*")])));
    let next = templated(&user, "2.0.0", &[&scene.widgets("v1*").field("colour")]);
    let applied = user.cli(&format!("apply -f {next} --helm-release default/{name}")).report().exits(0);
    let warning = applied.finding("foreign-owner")["message"].as_str().unwrap().to_owned();
    let command = warning.split_once("with: crd-bootstrap ").unwrap().1.split_once(" | kubectl apply -f -").unwrap().0;

    user.write("guards.yaml", &user.cli(command).run().exits(0).stdout);
    scene.cluster.kubectl(&["apply", "-f", user.home.join("guards.yaml").to_str().unwrap()]);

    let (dry_run, older) = (crd_path(&scene.name) + "?dryRun=All", scene.widgets("v1*").0);
    wait_until("the guard", || scene.api.call("DELETE", &dry_run, "", None).0 != 200);
    wait_until("the write guard", || {
        scene.api.call("PATCH", &dry_run, "application/merge-patch+json", Some(&older)).0 != 200
    });
    user.helm(&format!("upgrade {name} {next}"));
    assert!(user.try_helm(&format!("rollback {name} 1")).unwrap_err().contains("only crd-bootstrap may"));
    user.try_helm(&format!("uninstall {name}")).unwrap_err();
    let live = scene.live();
    assert!(live["metadata"]["deletionTimestamp"].is_null() && live["spec"].to_string().contains("colour"));
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_mistyped_release_does_not_take_a_crd_from_its_own() {
    let scene = Scene::new();
    let (user, name) = (User::new(&scene), &scene.bundle);
    user.helm(&format!("install {name} {}", templated(&user, "1.0.0", &[&scene.widgets("v1*")])));
    let next = templated(&user, "2.0.0", &[&scene.widgets("v1*").field("colour")]);

    user.cli(&format!("apply -f {next} --helm-release elsewhere/other")).run().exits(0);

    user.helm(&format!("upgrade {name} {next}"));
}

#[test]
#[ignore = "needs helm"]
fn with_tools_doctor_traces_crds_to_their_release_and_says_when_that_is_ahead_or_far_behind() {
    let scene = Scene::new();
    let (user, name) = (User::new(&scene), &scene.bundle);
    let chart = |version, crd: &Crd| user.chart(name, version, &[("crds/widgets.yaml", text(crd))]);
    let doctor = || user.cli("doctor").arg(&scene.name).report().exits(0);
    let (old, new) = (scene.widgets("v1*"), scene.widgets("v1*").field("colour"));
    user.helm(&format!("install {name} {}", chart("1.0.0", &old)));
    assert_eq!(doctor().warns("").crds()[0]["installedBy"], format!("Helm release default/{name}"));

    user.helm(&format!("upgrade {name} {}", chart("1.1.0", &new)));
    doctor().warns("release-skew").says(".spec.colour in v1");

    for (stamped, warning) in [("1.0.9", "still at 1.0.9"), ("1.1.0", ""), ("1.4.0", ""), ("1.5.0", "far behind")] {
        scene.apply(stamped, &[&new]).exits(0);
        doctor().warns(if warning.is_empty() { "" } else { "release-skew" }).says(warning);
    }
}

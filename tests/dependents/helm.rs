//! Helm releases whose manifests name a version which goes, with the real helm.

use std::{fs, path::PathBuf, process::Command};

use super::{follow, install, remove_version_unchecked, things, upgrade};
use crate::support::*;

const CASE: &str = "helm-release-old-version";

struct Helm<'a> {
    scene: &'a Scene<'a>,
    driver: &'a str,
}

impl Helm<'_> {
    /// The case's chart, for one version of the API, with a hook and a value that must stay secret.
    fn chart(&self, version: &str) -> PathBuf {
        let (chart, file) =
            (self.scene.cluster.scratch_file("chart"), |name| self.scene.case(&format!("{CASE}/chart/{name}")));
        fs::create_dir_all(chart.join("templates")).unwrap();
        fs::copy(file("Chart.yaml"), chart.join("Chart.yaml")).unwrap();
        let thing = fs::read_to_string(file("templates/thing.yaml")).unwrap().replace("v1beta1", version);
        let hook = thing.replace("name: one", "name: hook\n  annotations: {helm.sh/hook: pre-delete}");
        fs::write(chart.join("templates/things.yaml"), format!("{thing}---\n{hook}")).unwrap();
        fs::write(chart.join("values.yaml"), "password: hunter2").unwrap();
        chart
    }

    fn run(&self, verb: &str, version: Option<&str>) -> Result<String, String> {
        let mut helm = Command::new(binaries().join("helm"));
        helm.env("KUBECONFIG", &self.scene.cluster.kubeconfig).env("HOME", self.scene.cluster.scratch_file("home"));
        helm.env("HELM_DRIVER", self.driver)
            .args(verb.split(' '))
            .arg(&self.scene.bundle)
            .args(version.map(|it| self.chart(it)));
        let output = helm.output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
    }
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_release_is_named_then_saved_and_mended_so_that_helm_can_upgrade_and_uninstall_it() {
    for (driver, next) in [("secret", ("upgrade", Some("v1"))), ("configmap", ("uninstall", None))] {
        let scene = Scene::new();
        let helm = Helm { scene: &scene, driver };
        install(&scene, CASE);
        helm.run("install", Some("v1beta1")).unwrap();
        let before = helm.run("get manifest", None).unwrap();

        upgrade(&scene, "plan", CASE)
            .refuses("stale-managed-fields version-referenced")
            .says(&format!("Helm release default/{}", scene.bundle));
        let outcome =
            upgrade(&scene, "apply --migrate", CASE).exits(0).says("chart must move to v1").never_says("hunter2");

        assert_eq!(helm.run("get manifest", None).unwrap(), before.replace("v1beta1", "v1"));
        assert!(helm.run("get values --all", None).unwrap().contains("hunter2"));
        let saved = format!("{}/helm-1.record", outcome.json()["backup"].as_str().unwrap());
        helm.run(next.0, next.1).unwrap();
        if next.0 == "upgrade" {
            scene.cluster.kubectl(&["replace", "-f", &saved]);
            assert_eq!(helm.run("get manifest --revision 1", None).unwrap(), before);
            // Helm reads only the last revisions.
            helm.run("uninstall", None).unwrap();
        }
        assert!(scene.api.find(&format!("/apis/{}/v1/namespaces/default/things/one", scene.group)).is_none());
    }
}

#[test]
#[ignore = "needs helm"]
fn with_tools_doctor_finds_a_release_that_helm_is_stuck_on_and_its_command_frees_it() {
    let scene = Scene::new();
    let helm = Helm { scene: &scene, driver: "secret" };
    scene.api.apply_file("other", &scene.case(&format!("{CASE}/before.yaml")));
    scene.run_case("status --wait", "1.0.0", &format!("{CASE}/before.yaml")).exits(0);
    helm.run("install", Some("v1beta1")).unwrap();
    remove_version_unchecked(&scene, CASE);
    helm.run("upgrade", Some("v1")).unwrap_err();

    follow(&scene, &scene.cluster.cli("doctor").arg(things(&scene)).report().exits(3).finding("version-referenced"));

    helm.run("upgrade", Some("v1")).unwrap();
}

#[test]
#[ignore = "needs helm"]
fn with_tools_a_release_whose_chart_has_moved_on_refuses_nothing() {
    let scene = Scene::new();
    let helm = Helm { scene: &scene, driver: "secret" };
    install(&scene, CASE);
    helm.run("install", Some("v1beta1")).unwrap();
    helm.run("upgrade", Some("v1")).unwrap();

    upgrade(&scene, "plan", CASE).never_says("version-referenced");
}

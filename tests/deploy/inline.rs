//! `--inline`. The tests play kubelet's part, and `hack/e2e` has a real one.

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::printed::Printed;
use crate::support::*;

/// With a description that compresses to about `kilobytes`.
fn bulky(crd: Crd, kilobytes: usize) -> Crd {
    let mut random = fastrand::Rng::with_seed(crd.name().bytes().map(u64::from).sum());
    let noise: Vec<u8> = (0..kilobytes * 1000).map(|_| random.u8(..)).collect();
    crd.property(None, "note", &json!({"type": "string", "description": STANDARD.encode(noise)}))
}

fn listing(scene: &Scene, entries: &Value) -> PathBuf {
    let path = scene.cluster.scratch_file("bundles.yaml");
    fs::write(&path, json!({"name": format!("all-{}", scene.bundle), "bundles": entries}).to_string()).unwrap();
    path
}

fn config_maps(printed: &Printed) -> Vec<&Value> {
    printed
        .0
        .iter()
        .filter(|it| it["kind"] == "ConfigMap" && it["immutable"] == true)
        .map(|it| &it["metadata"]["name"])
        .collect()
}

/// Fills a folder from the ConfigMaps that the cluster holds, and returns the pod's command as its ServiceAccount.
fn as_pod(scene: &Scene, printed: &Printed) -> (Cli, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    for source in printed.pod()["volumes"][0]["projected"]["sources"].as_array().unwrap() {
        let name = source["configMap"]["name"].as_str().unwrap();
        let stored = scene.api.get(&format!("/api/v1/namespaces/kube-system/configmaps/{name}"));
        assert_eq!(stored["immutable"], true);
        for (key, text) in stored["data"].as_object().into_iter().flatten() {
            fs::write(folder.path().join(key), text.as_str().unwrap()).unwrap();
        }
        for (key, encoded) in stored["binaryData"].as_object().into_iter().flatten() {
            fs::write(folder.path().join(key), STANDARD.decode(encoded.as_str().unwrap()).unwrap()).unwrap();
        }
    }
    let account =
        format!("system:serviceaccount:kube-system:{}", printed.pod()["serviceAccountName"].as_str().unwrap());
    printed.grant(scene.api, &account);
    let mounted = format!("={}/", printed.container()["volumeMounts"][0]["mountPath"].as_str().unwrap());
    let arguments = printed.arguments().into_iter().filter(|it| !it.starts_with("--listen"));
    let cli = arguments
        .fold(Cli::new(""), |cli, it| cli.arg(it.replace(&mounted, &format!("={}/", folder.path().display()))));
    (cli.kubeconfig(&scene.cluster.kubeconfig_as(&account)), folder)
}

fn kubectl_apply(scene: &Scene, manifests: Cli) -> Printed {
    let file = scene.cluster.scratch_file("printed.yaml");
    manifests.arg("--out").arg(&file).run().exits(0);
    scene.cluster.kubectl(&["apply", "-f", file.to_str().unwrap()]);
    Printed(documents(file))
}

#[test]
fn job_installs_just_what_apply_would_from_config_maps_that_kubectl_can_apply() {
    let scene = Scene::new();
    let [cogs, pins, rods] = ["cogs", "pins", "rods"].map(|it| bulky(Crd::new(it, &scene.group, "v1*"), 120));
    let theirs = scene.gadgets("v1*");
    let source = scene.file(&[&cogs, &pins, &rods, &scene.widgets("v1*"), &theirs]);
    scene.api.install("someone", &theirs.0);
    let command = |words: &str| scene.cli(words, "1.0.0").from(&source).flags("--exclude r* --verify-only [gr]*");

    let printed = kubectl_apply(&scene, command("manifests job --inline"));
    let (pod, _folder) = as_pod(&scene, &printed);
    pod.report().exits(0).does("create external create create");

    command("plan").report().exits(0).does("unchanged external unchanged unchanged");
    assert_eq!(config_maps(&printed).len(), 2);
    assert!(!scene.api.has_crd(&rods.name()));
}

#[test]
fn every_character_reaches_the_pod() {
    let scene = Scene::new();
    let source = scene.file(&[&scene.widgets("v1*").annotated("note", "~~")]);
    let awkward = ('\0'..='\u{ff}').chain(" \u{2028} \u{2029} \u{feff}\u{fffe}\u{ffff}\u{1f980}\n---\n".chars());
    let escaped: String = awkward.collect::<String>().encode_utf16().map(|unit| format!("\\u{unit:04x}")).collect();
    fs::write(&source, fs::read_to_string(&source).unwrap().replace("~~", &escaped)).unwrap();

    let printed = kubectl_apply(&scene, scene.cli("manifests job --inline", "1.0.0").from(&source));

    let (_, folder) = as_pod(&scene, &printed);
    let export = |from: &Path| Cli::new("bundle export").from(from).report().exits(0).json();
    assert_eq!(export(&folder.path().join(format!("{}-1.json.gz", scene.bundle))), export(&source));
}

#[test]
fn largest_config_map_still_fits_kubectls_annotation() {
    let scene = Scene::new();
    let crds = [bulky(scene.widgets("v1*"), 187), bulky(scene.gadgets("v1*"), 100)];
    let job = |crds: &[&Crd]| scene.release("manifests job --inline --hook argocd", "1.0.0", crds);

    assert_eq!(config_maps(&kubectl_apply(&scene, job(&[&crds[0], &crds[1]]))).len(), 2);

    job(&[&crds[0]]).run().exits(0).never_says("--server-side");
    job(&[&bulky(scene.widgets("v1*"), 200)]).run().exits(0).says("kubectl apply --server-side");
    job(&[&bulky(scene.widgets("v1*"), 1050)]).run().exits(2).says(&scene.name).says("a ConfigMap holds 1024");
}

#[test]
fn deployment_serves_every_bundle_with_what_its_entry_says_and_the_printed_roles() {
    let (moved, fresh) = (Scene::new(), Scene::new());
    moved.apply("1.0.0", &[&moved.widgets("v1alpha1*").field("tint")]).exits(0);
    moved.put("v1alpha1", "a", &json!({"size": 7, "tint": "blue"}));
    let (next, allow) = (moved.file(&[&moved.widgets("v1*")]), format!("data-loss={}:.spec.tint@2.0.0", moved.name));
    let entries = json!([
        {"name": moved.bundle, "version": "2.0.0", "from": next, "migrate": true, "allow": allow},
        {"name": fresh.bundle, "from": [fresh.file(&[&fresh.widgets("v1*")]), next], "verifyOnly": moved.name},
    ]);
    let manifests = Cli::new("manifests deployment --inline --settle-time 500ms --drain-time 500ms --bundles");

    let printed = kubectl_apply(&moved, manifests.arg(listing(&moved, &entries)));
    let (pod, _folder) = as_pod(&moved, &printed);
    Replica::start(pod, &moved.cluster.scratch_file("log")).wait_until_ready();

    assert_eq!(moved.versions_in_etcd(), "v1");
    assert_eq!(moved.stored()[0]["spec"]["size"], 7);
    assert_eq!([moved.stamped_version(), fresh.stamped_version()], [json!("2.0.0"), Value::Null]);
    assert_eq!(printed.the("Deployment")["metadata"]["name"], format!("crd-bootstrap-all-{}", moved.bundle));
    let rules = printed.the("ClusterRole")["rules"].as_array().unwrap();
    let rewritable =
        rules.iter().filter(|it| it["resources"] == json!(["widgets"]) && it["verbs"].to_string().contains("patch"));
    assert_eq!(rewritable.map(|it| &it["apiGroups"][0]).collect::<Vec<_>>(), [&moved.group]);
}

#[test]
fn config_map_keeps_its_name_until_its_content_changes() {
    let (kept, changed) = (Scene::new(), Scene::new());
    let print = |command: &str, crd: Crd| {
        let entry = |scene: &Scene, crd: &Crd| json!({"name": scene.bundle, "from": scene.file(&[crd])});
        let file = listing(&kept, &json!([entry(&kept, &kept.widgets("v1*")), entry(&changed, &crd)]));
        Printed::by(Cli::new("manifests").flags(command).flags("--inline --bundles").arg(file))
    };
    let [before, after] = [changed.widgets("v1*"), changed.widgets("v1*").field("tint")].map(|it| print("job", it));

    let is_kept: Vec<bool> = config_maps(&before).iter().map(|it| config_maps(&after).contains(it)).collect();
    assert_eq!(is_kept, [true, false, true]);
    assert_ne!(before.the("Job")["metadata"]["name"], after.the("Job")["metadata"]["name"]);
    // A hook deletes its own when it ends.
    let deployment = print("deployment", changed.widgets("v1*"));
    assert!(config_maps(&deployment).iter().all(|it| !config_maps(&before).contains(it)));
}

fn new_chart(folder: &Path) -> PathBuf {
    fs::create_dir_all(folder.join("templates")).unwrap();
    let name = folder.file_name().unwrap().display();
    fs::write(folder.join("Chart.yaml"), format!("apiVersion: v2\nname: {name}\nversion: 1.0.0\n")).unwrap();
    folder.join("templates/crd-bootstrap.yaml")
}

/// With no kubelet the hooks cannot run. Helm stores them all the same.
fn helm_stores(scene: &Scene, chart: &Path, release: &str) -> Result<(), String> {
    let mut helm = Command::new(binaries().join("helm"));
    helm.env_clear().env("HOME", chart.with_extension("home")).env("KUBECONFIG", &scene.cluster.kubeconfig);
    let output =
        helm.args(["install", "--no-hooks", &format!("{}-{release}", scene.bundle)]).arg(chart).output().unwrap();
    output.status.success().then_some(()).ok_or_else(|| String::from_utf8_lossy(&output.stderr).into())
}

#[test]
#[ignore = "needs helm"]
fn with_tools_hook_is_refused_just_where_a_helm_release_could_not_hold_it() {
    let (scene, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    let chart = folder.path().join("chart");
    let (template, in_subchart) = (new_chart(&chart), new_chart(&chart.join("charts/crd-hook")));
    let hook = |kilobytes: usize, out: &Path| {
        let crds =
            ["cogs", "nuts", "pins", "rods", "tabs"].map(|it| bulky(Crd::new(it, &scene.group, "v1*"), kilobytes / 5));
        scene.release("manifests job --inline --hook helm", "1.0.0", &crds.each_ref()).arg("--out").arg(out).run()
    };

    hook(320, &template).exits(0).says("in a subchart it takes");
    assert_eq!(helm_stores(&scene, &chart, "small"), Ok(()));
    let hooks = documents(&template).into_iter().map(|it| it["metadata"]["annotations"]["helm.sh/hook"].clone());
    assert!(hooks.into_iter().all(|it| it == "pre-install,pre-upgrade"));
    fs::remove_file(&template).unwrap();

    hook(360, &template).exits(2).says("a Helm release holds").says("charts/crd-hook/templates");
    hook(360, &in_subchart).exits(0);
    fs::rename(&in_subchart, &template).unwrap();
    assert!(helm_stores(&scene, &chart, "large").unwrap_err().contains("Too long"));
    fs::remove_file(&template).unwrap();

    hook(740, &in_subchart).exits(0);
    assert_eq!(helm_stores(&scene, &chart, "nested"), Ok(()));
    hook(790, &in_subchart).exits(2).says("drop --inline");
}

#[test]
fn allowance_for_a_key_with_a_comma_reaches_the_pod_whole() {
    let scene = Scene::new();
    let allowances = format!(r#"--allow=downgrade,data-loss={}:.spec["a,b"]"#, scene.name);

    let printed =
        Printed::by(scene.release("manifests job --inline", "1.0.0", &[&scene.widgets("v1*")]).arg(&allowances));

    let passed: Vec<_> = printed.arguments().into_iter().filter(|it| it.starts_with("--allow")).collect();
    assert_eq!(passed, ["--allow=downgrade".to_owned(), allowances.replace("downgrade,", "")]);
}

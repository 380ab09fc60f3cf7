//! `--managed`, on a server whose admission policies imitate what three platforms document.

use std::sync::LazyLock;

use serde_json::{Value, json};

use super::printed::Printed;
use crate::support::*;

const NAMESPACE: &str = "crds";

/// A server of its own, because the policies cover `kube-system`.
static CLUSTER: LazyLock<ControlPlane> = LazyLock::new(|| {
    let cluster = ControlPlane::start();
    let metadata = json!({"name": NAMESPACE, "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
    cluster.api.apply("test", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    cluster.kubectl(&["apply", "-f", &case("managed-platforms/policies.yaml")]);
    let unmanaged = manifests(&format!("job --namespace {NAMESPACE}"));
    wait_until("the policies to come into force", || objections(&cluster.api, &unmanaged).len() == 4);
    cluster
});

fn manifests(words: &str) -> Printed {
    Printed::by(Cli::new("manifests").flags(words))
}

/// The policies that deny one of the objects, or a pod as their workload would make it.
fn objections(api: &Api, printed: &Printed) -> Vec<&'static str> {
    let all = ["openshift", "gke-autopilot", "aks-tolerations", "aks-safeguards"];
    let metadata = json!({"name": "pod", "namespace": NAMESPACE});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": printed.pod()});
    let means = printed.0.iter().filter(|it| it["kind"] == "ServiceAccount" || it["kind"] == "Namespace");
    means.for_each(|object| drop(api.apply("test", object)));
    let denies = |policy: &&str, object: &Value| {
        // The server reports only the first denial, so an object can ask to be judged by one policy.
        let mut object = object.clone();
        object["metadata"]["labels"]["policy"] = json!(policy);
        let path = format!("{}?fieldManager=test&dryRun=All", api.path_of(&object));
        let (code, answer) = api.call("PATCH", &path, "application/apply-patch+yaml", Some(&object));
        let is_denied = answer["message"].as_str().is_some_and(|it| it.contains("denied request: imitation"));
        assert!(code < 300 || is_denied, "{answer}");
        is_denied && answer["message"].as_str().unwrap().contains(policy)
    };
    all.into_iter().filter(|policy| printed.0.iter().chain([&pod]).any(|object| denies(policy, object))).collect()
}

/// The pod's command, as its ServiceAccount.
fn as_pod(scene: &Scene, command: &str, version: &str, crd: &Crd) -> Cli {
    let file = scene.file(&[crd]);
    let command = format!("manifests {command} --managed --namespace {NAMESPACE}");
    let printed = Printed::by(scene.cli(&command, version).from(&file));
    let user = format!("system:serviceaccount:{NAMESPACE}:{}", printed.pod()["serviceAccountName"].as_str().unwrap());
    printed.grant(scene.api, &user);
    let arguments = printed.arguments().into_iter().filter(|it| !it.starts_with("--listen"));
    let arguments = arguments.map(|it| it.replace("=/crds", &format!("={}", file.display())));
    arguments.fold(Cli::new(""), Cli::arg).kubeconfig(&scene.cluster.kubeconfig_as(&user))
}

#[test]
fn every_platform_denies_the_usual_manifests_and_none_the_managed_ones() {
    let objections = |words: &str| objections(&CLUSTER.api, &manifests(&format!("{words} --namespace {NAMESPACE}")));

    assert_eq!(objections("deployment"), ["openshift", "gke-autopilot", "aks-tolerations"]);
    for command in ["deployment", "deployment --inline", "job --hook argocd", "job --backup-claim a --allow downgrade"]
    {
        assert_eq!(objections(&format!("{command} --managed")), [""; 0], "{command}");
    }
}

#[test]
fn managed_manifests_keep_to_one_namespace_and_the_others_keep_their_lease() {
    for command in ["deployment", "job --backup-claim a --allow downgrade", "rbac", "rbac --for apply"] {
        let is_elsewhere = |it: &&Value| it["metadata"]["namespace"].as_str().is_some_and(|it| it != NAMESPACE);
        let [managed, usual] = ["--managed", ""].map(|it| manifests(&format!("{command} -n {NAMESPACE} {it}")));

        assert_eq!(managed.0.iter().find(is_elsewhere), None, "{command}");
        let namespace_of_lease = |printed: &Printed| {
            let role = printed.0.iter().find(|it| it["rules"].to_string().contains("crd-bootstrap-kubernetes-core"));
            role.unwrap()["metadata"]["namespace"].clone()
        };
        assert_eq!([&managed, &usual].map(namespace_of_lease), [NAMESPACE, "kube-system"], "{command}");
    }
}

#[test]
fn controller_leads_and_records_events_in_its_own_namespace() {
    let scene = Scene::on(&CLUSTER);

    let pod = as_pod(&scene, "deployment", "1.0.0", &scene.widgets("v1*"));
    let replica = Replica::start(pod, &scene.cluster.scratch_file("run.log"));

    replica.wait_until_ready();
    let lease = format!("/apis/coordination.k8s.io/v1/namespaces/{NAMESPACE}/leases/crd-bootstrap-{}", scene.bundle);
    assert_eq!(scene.api.get(&lease)["spec"]["holderIdentity"], replica.identity);
    let events = format!("/api/v1/namespaces/{NAMESPACE}/events?fieldSelector=involvedObject.name={}", scene.name);
    assert_eq!(wait_for("an Event", || scene.api.items(&events).pop())["reason"], "Created");
    assert!(!replica.log().to_lowercase().contains("forbidden"), "{}", replica.log());
}

#[test]
fn job_migrates_and_rolls_back_with_no_role_in_kube_system() {
    let scene = Scene::on(&CLUSTER);
    let job = |flags: &str, version, versions| {
        as_pod(&scene, &format!("job {flags}"), version, &scene.widgets(versions)).report().exits(0)
    };
    job("", "1.0.0", "v1beta1*").does("create");
    scene.put("v1beta1", "blue", &json!({"size": 1}));

    job("--migrate --settle-time 500ms --drain-time 500ms", "2.0.0", "v1*").does("update");

    assert_eq!(scene.versions_in_etcd(), "v1");
    job("--allow downgrade", "1.5.0", "v1*").does("update");
}

#[test]
fn backup_volume_has_a_group_only_if_one_is_given() {
    let job = |flags: &str| Cli::new("manifests job --managed -n crds --backup-claim backups").flags(flags);
    let group = |flags: &str| Printed::by(job(flags)).pod()["securityContext"]["fsGroup"].clone();

    assert_eq!(["", "--backup-group 65532"].map(group), [Value::Null, json!(65532)]);
    job("").run().exits(0).says("add --backup-group 65532");
}

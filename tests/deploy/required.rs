//! `--gate-requires`: the objects that the gate waits for, their manifests and the right to look for them.

use std::{fs, path::PathBuf};

use serde_json::json;

use super::{
    gate::{denies, free_address, list_pods},
    printed::Printed,
    rbac::grants,
};
use crate::support::*;

const QUOTA: &str = "apiVersion: v1\nkind: ResourceQuota\nmetadata:\n  name: pods\n  namespace: shop\n";

fn folder(files: &[(&str, &[u8])]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes).unwrap());
    folder
}

fn requiring(command: &str, path: impl Into<PathBuf>) -> Cli {
    Cli::new(command).arg("--gate-requires").arg(path.into())
}

#[test]
fn printed_pod_with_the_printed_roles_opens_only_when_every_object_exists_and_writes_none() {
    let (scene, address) = (Scene::new(), free_address());
    let (user, widgets, gadgets) = (&scene.bundle, scene.widgets("v1*"), scene.gadgets("v1*"));
    let object = |api_version: &str, kind: &str| json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": user, "namespace": "default"}});
    let (secret, gadget) = (object("v1", "Secret"), object(&format!("{}/v1", scene.group), "Gadget"));
    let mut class = object("scheduling.k8s.io/v1", "PriorityClass");
    class["value"] = 1.into();
    // It is asked for in a version that is not served, and with a namespace that the server ignores.
    let required =
        json!({"kind": "List", "items": [secret, gadget, object("scheduling.k8s.io/v1beta1", "PriorityClass")]});
    let print = |command: &str| {
        let cli = scene.release(command, "1.0.0", &[&widgets]).flags("--gate-requires -");
        Printed::by(cli.stdin(required.to_string()))
    };
    let pod = print(&format!("manifests static-pod --gate --gate-listen {address}"));
    let mut arguments = pod.arguments();
    arguments.retain(|it| it.starts_with("--gate"));
    Printed::by(scene.release("manifests rbac", "", &[&widgets]).arg("--user").arg(user)).grant(scene.api, user);
    let cli = scene.release("run", "1.0.0", &[&widgets]).kubeconfig(&scene.cluster.kubeconfig_as(user));
    let replica = Replica::start(arguments.iter().fold(cli, Cli::arg), &scene.cluster.scratch_file("run.log"));
    let waits_for = |what: &str| {
        wait_until(what, || {
            let status = &Api::new(&format!("http://{address}")).create("/authorize", &list_pods())["status"];
            status["reason"].as_str().expect("a shut gate").contains(what)
        });
    };

    replica.wait_until_ready();
    waits_for(&format!("Secret/default/{user} (the gate may not read it)"));
    waits_for(&format!("Gadget.{}/default/{user} (its kind is not served)", scene.group));
    replica.wait_for_log(&format!("missing permission: get secrets named {user} in default"));

    print(&format!("manifests rbac --gate-reads-secrets --user {user}")).grant(scene.api, user);
    scene.api.install("test", &gadgets.0);
    replica.wait_for_log(&format!("Secret/default/{user}: it does not exist"));
    class["metadata"] = json!({"name": user});
    [&secret, &class].into_iter().for_each(|it| drop(scene.api.apply("test", it)));
    waits_for(&format!("waiting for Gadget.{}/default/{user};", scene.group));
    replica.wait_until_ready();

    scene.api.apply("test", &gadget);
    wait_until("the gate to open", || !denies(&address, &list_pods()));
}

#[test]
fn object_that_is_being_deleted_does_not_count_and_only_metadata_is_asked_for() {
    let (scene, address) = (Scene::new(), free_address());
    let metadata = json!({"name": scene.bundle, "namespace": "default", "finalizers": ["example.com/hold"]});
    let path = scene
        .api
        .path_of(&scene.api.apply("test", &json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata})));
    scene.api.delete(&path);
    let proxy = scene.proxy();
    let cli = scene.release("run", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&proxy.kubeconfig);
    let cli = cli.flags(&format!("--gate-listen {address} --gate-object Secret/{}", scene.bundle));
    let replica = Replica::start(cli, &scene.cluster.scratch_file("run.log"));

    replica.wait_for_log("is being deleted");

    assert!(denies(&address, &list_pods()));
    for request in proxy.requests().iter().filter(|it| it.path.contains("/secrets")) {
        assert!(request.method == "GET" && request.headers.iter().any(|(_, it)| it.contains("PartialObjectMetadata")));
    }
}

#[test]
fn roles_gain_only_get_on_each_object_however_its_manifest_was_saved() {
    let utf16: Vec<u8> =
        format!("\u{feff}{}", QUOTA.replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let list = r#"{"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicyList", "items": [
        {"metadata": {"name": "a", "namespace": "shop"}}, {"metadata": {"name": "b", "namespace": "shop"}}]}"#;
    let rendered = "---\n# Source: empty.yaml\n---\n\
        {apiVersion: v1, kind: LimitRange, metadata: {name: 123}}\n---\n\
        {apiVersion: v1, kind: List, items: []}\n---\n\
        {apiVersion: v1, kind: Pod, metadata: {name: test, annotations: {helm.sh/hook: test}}}\n---\n\
        {apiVersion: networking.k8s.io/v1, kind: IngressClass, metadata: {name: web, namespace: shop}}\n---\n\
        {apiVersion: example.com/v1, kind: Mouse, metadata: {name: grey, namespace: shop}}\n---\n\
        {apiVersion: constraints.gatekeeper.sh/v1beta1, kind: K8sPolicy, metadata: {name: labels}}\n";
    let mice = Crd::new("mice", "example.com", "v1*").set("spec/names/kind", "Mouse".into());
    let folder = folder(&[
        ("quota.yaml", &utf16),
        ("policies.json", list.as_bytes()),
        ("rendered.yml", rendered.as_bytes()),
        ("crd.yaml", mice.set("spec/scope", "Cluster".into()).0.to_string().as_bytes()),
        ("kustomization.yaml", b"resources: [quota.yaml]"),
        ("README.md", b"broken: ["),
    ]);

    let with = grants(&Printed::by(requiring("manifests rbac", folder.path())));

    let expected = [
        "cluster get customresourcedefinitions.apiextensions.k8s.io mice.example.com",
        "cluster get ingressclasses.networking.k8s.io web",
        "cluster get k8spolicy.constraints.gatekeeper.sh labels",
        "cluster get mice.example.com grey",
        "default get limitranges. 123",
        "shop get networkpolicies.networking.k8s.io a,b",
        "shop get resourcequotas. pods",
    ];
    assert_eq!(Vec::from_iter(&with - &grants(&Printed::by(Cli::new("manifests rbac")))), expected);
    let notes = requiring("manifests rbac", folder.path()).run();
    notes.says("in default for LimitRange/123").says("Helm hooks").says("guessing the name and scope of k8spolicy");
}

#[test]
fn every_built_in_kind_has_the_plural_and_scope_that_the_server_gives_it() {
    let api = &ControlPlane::shared().api;
    let groups = api.get("/apis")["groups"].as_array().unwrap().clone();
    let versions = groups.iter().map(|it| it["preferredVersion"]["groupVersion"].as_str().unwrap());
    let is_built_in = |it: &&str| !it.contains("example.com") && !it.contains("about.k8s.io") && !it.contains("x-k8s");
    let (mut cli, mut expected) = (Cli::new("manifests rbac --gate-reads-secrets"), Vec::new());
    for version in versions.filter(is_built_in).chain(["v1"]) {
        let (root, group) = version.split_once('/').map_or(("api", ""), |(group, _)| ("apis", group));
        for it in api.get(&format!("/{root}/{version}"))["resources"].as_array().unwrap() {
            let [kind, plural] = ["kind", "name"].map(|key| it[key].as_str().unwrap());
            if !plural.contains('/') && it["verbs"].as_array().unwrap().contains(&"watch".into()) {
                cli = cli.arg(format!("--gate-object={kind}.{group}/shop/x"));
                let scope = if it["namespaced"] == true { "shop" } else { "cluster" };
                expected.push(format!("{scope} get {plural}.{group} x"));
            }
        }
    }

    let granted = grants(&Printed::by(cli));

    assert!(expected.len() > 40);
    assert_eq!(expected.iter().filter(|it| !granted.contains(*it)).collect::<Vec<_>>(), [""; 0]);
}

#[test]
fn manifest_that_cannot_be_waited_for_is_named_with_its_line_and_the_next_step() {
    let cases = [
        (QUOTA.replace("  name:", "  generateName:"), "a.yaml:3: this ResourceQuota has no metadata.name"),
        (QUOTA.replace("pods", "''"), "a.yaml:3: the name \"\" is not valid"),
        (QUOTA.replace("pods", "${NAME}"), "fill the template in first"),
        (QUOTA.replace("pods", "{{ .Values.name }}"), "If this is a template, save what helm template"),
        (QUOTA.replace("ResourceQuota", "'*'"), "the kind \"*\" is not valid"),
        (QUOTA.replace("v1", "'*/v1'"), "the API group \"*\" is not a DNS name"),
        (QUOTA.replace("v1", "apps"), "a.yaml:1: the apiVersion \"apps\" is not valid"),
        (format!("{QUOTA}---\nreplicas: 3\n"), "a.yaml:7: an object needs an apiVersion and a kind"),
        (format!("{QUOTA}{QUOTA}"), "put --- between two documents"),
        ("kind: Kustomization\nnamespace: shop\n".into(), "a.yaml:1: a kustomization can rename objects"),
        ("# nothing\n".into(), "has no object for the gate to wait for"),
        (QUOTA.replace("ResourceQuota", "Secret"), "Secret/shop/pods would also show its data"),
        (QUOTA.replace("ResourceQuota", "secrets"), "--gate-reads-secrets"),
    ];
    for (text, error) in cases {
        let folder = folder(&[("a.yaml", text.as_bytes())]);
        assert_eq!(requiring("manifests rbac", folder.path()).run().exits(2).says(error).stdout, "");
    }
    requiring("manifests rbac", "/nonexistent").run().exits(2).says("/nonexistent: cannot be read");
    requiring("manifests static-pod", "-").run().exits(2).says("add --gate");
    requiring("run", "-").run().exits(2).says("add --gate-listen");
}

//! `bundle init`. Each test needs a whole cluster.

use serde_json::{Value, json};

use super::{User, publish, text};
use crate::support::*;

fn crd(group: &str) -> Crd {
    Crd::new("widgets", group, "v1*")
}

fn entries(printed: &Outcome) -> Value {
    serde_saphyr::from_str::<Value>(&printed.stdout).unwrap()["bundles"].take()
}

#[test]
#[ignore = "needs helm"]
fn with_tools_it_only_reads_and_traces_each_crd_to_its_chart_and_repository_with_no_value_printed() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    let user = User::new(&scene);
    let gateway = crd("gateway.networking.x-k8s.io").annotated("gateway.networking.k8s.io/bundle-version", "v1.6.1");
    cluster.api.install("kubectl", &gateway.0);
    cluster.api.install("olm", &crd("olm.example.com").set("metadata/labels", json!({"olm.managed": "true"})).0);
    let shop = user.chart("shop", "1.0", &[("templates/crds.yaml", text(&crd("shop.example.com")))]);
    let edge = user.chart("edge", "2.0.0", &[("crds/all.yaml", text(&crd("edge.example.com")) + &text(&gateway))]);
    let role =
        json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "stack.example.com"}});
    let files = [
        (
            "Chart.yaml",
            "apiVersion: v2\nname: stack\nversion: 3.0.0\ndependencies: [{name: crds, version: 1.0.0}]".into(),
        ),
        ("charts/crds/Chart.yaml", "apiVersion: v2\nname: crds\nversion: 1.0.0".into()),
        ("charts/crds/crds/all.yaml", text(&crd("stack.example.com"))),
        ("templates/role.yaml", role.to_string()),
    ];
    let stack = user.chart("stack", "3.0.0", &files);
    let repository = publish(&user, "main", &[&shop, &edge]);
    let _namesake = publish(&user, "other", &[&user.chart("shop", "9.0.0", &[])]);
    user.helm(&format!("install store {shop} -n stores --create-namespace --set password=hunter2"));
    user.helm(&format!("install edge {edge} --server-side=false --set password=hunter2"));
    user.helm(&format!("install stack {stack}"));
    let (proxy, url) = (scene.proxy(), repository.url("http", ""));

    let printed = user.cli("bundle init").kubeconfig(&proxy.kubeconfig).run().exits(0).never_says("hunter2");

    let chart = |repo: &str, name, release, namespace| json!({"repo": repo, "name": name, "release": release, "namespace": namespace});
    let mut with_values = chart(&url, "shop", "store", "stores");
    with_values["values"] = "FILL-IN".into();
    let expected = json!([
        {"name": "edge", "version": "2.0.0", "chart": chart(&url, "edge", "edge", "default"), "exclude": [gateway.name()]},
        {"name": "gateway", "version": "1.6.1", "from": "FILL-IN"},
        {"name": "shop", "version": "1.0", "chart": with_values},
        {"name": "stack", "version": "3.0.0", "chart": chart("FILL-IN", "stack", "stack", "default")},
    ]);
    assert_eq!(entries(&printed), expected);
    printed.says("helm get values -o yaml store --namespace=stores").says("Left to OLM").says("3 FILL-INs");
    assert_eq!(proxy.count(|request| request.method != "GET"), 0);

    let reads = json!([{"apiGroups": ["apiextensions.k8s.io"], "resources": ["customresourcedefinitions"], "verbs": ["get", "list"]}]);
    cluster.api.grant("reader", &reads);
    let printed = user.cli("bundle init --as reader").run().exits(0).says("Helm's releases");
    let blank = json!({"name": "store", "version": "FILL-IN", "chart": chart("FILL-IN", "FILL-IN", "store", "stores")});
    assert!(entries(&printed).as_array().unwrap().contains(&blank), "{}", printed.stdout);
}

#[test]
fn it_takes_sources_from_flux_and_argo_cd_without_their_logins_or_values_and_names_from_stamps() {
    let cluster = ControlPlane::start();
    let put = |api: &str, plural: &str, kind: &str, mut object: Value| {
        let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
        let own = Crd::new(plural, api, "v1*").set("spec/names/kind", kind.into());
        let own = own
            .set("spec/versions/0/schema/openAPIV3Schema", schema)
            .set("metadata/labels", json!({"olm.managed": "true"}));
        cluster.api.install("test", &own.0);
        (object["apiVersion"], object["kind"]) = (format!("{api}/v1").into(), kind.into());
        object["metadata"] = json!({"name": kind.to_lowercase(), "namespace": "default"});
        cluster.api.apply("test", &object);
    };
    let flux = |group: &str, kind: &str, name: &str| {
        let labels = json!({format!("{kind}.toolkit.fluxcd.io/name"): name, format!("{kind}.toolkit.fluxcd.io/namespace"): "default"});
        cluster.api.install("flux", &crd(group).set("metadata/labels", labels).0);
    };
    let source = |plural, kind, url| put("source.toolkit.fluxcd.io", plural, kind, json!({"spec": {"url": url}}));
    source("helmrepositories", "HelmRepository", "https://me:hunter2@example.com/charts/?token=hunter2");
    source("gitrepositories", "GitRepository", "https://hunter2@example.com/rook.git");
    let reference = |kind: &str| json!({"kind": kind, "name": kind.to_lowercase()});
    let chart = json!({"spec": {"chart": "keda", "version": "2.x", "sourceRef": reference("HelmRepository")}});
    let history = json!([{"name": "scaler", "namespace": "keda", "chartName": "keda", "chartVersion": "2.19.0"}]);
    let release = json!({"spec": {"chart": chart, "values": {"password": "hunter2"}}, "status": {"history": history}});
    put("helm.toolkit.fluxcd.io", "helmreleases", "HelmRelease", release);
    let spec = json!({"path": "./deploy/crds", "sourceRef": reference("GitRepository")});
    let kustomization = json!({"spec": spec, "status": {"lastAppliedRevision": "v1.18.0@sha1:abc"}});
    put("kustomize.toolkit.fluxcd.io", "kustomizations", "Kustomization", kustomization);
    let spec =
        json!({"source": {"repoURL": "example.com/charts", "chart": "edge"}, "destination": {"namespace": "edge"}});
    let resources = json!([{"kind": "CustomResourceDefinition", "name": "widgets.edge.example.com"}]);
    let status = json!({"sync": {"revision": "3.1.0"}, "resources": resources});
    put("argoproj.io", "applications", "Application", json!({"spec": spec, "status": status}));
    flux("keda.example.com", "helm", "helmrelease");
    flux("rook.example.com", "kustomize", "kustomization");
    cluster.api.install("argocd-controller", &crd("edge.example.com").0);
    let scene = Scene::on(&cluster);
    scene.apply("4.0.0", &[&scene.widgets("v1*")]).exits(0);

    let printed = cluster.cli("bundle init").run().exits(0).never_says("hunter2");

    let expected = json!([
        {"name": "edge", "version": "3.1.0", "chart": {"repo": "oci://example.com/charts", "name": "edge", "release": "application", "namespace": "edge"}},
        {"name": "keda", "version": "2.19.0", "chart": {"repo": "https://example.com/charts", "name": "keda", "release": "scaler", "namespace": "keda", "values": "FILL-IN"}},
        {"name": "kustomization", "version": "1.18.0", "git": {"url": "https://example.com/rook.git", "ref": "v{version}", "path": "./deploy/crds"}},
        {"name": scene.bundle, "version": "4.0.0", "from": "FILL-IN"},
    ]);
    assert_eq!(entries(&printed), expected);
}

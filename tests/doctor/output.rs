//! What `doctor` asks for, and what it prints.

use serde_json::{Value, json};

use super::*;

#[test]
fn crd_that_the_servers_cache_lacks_or_has_as_it_was_is_examined_as_it_is() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1*"));
    let (proxy, before) = (scene.proxy(), scene.api.crd(&scene.name));
    let columns = json!([{"name": "Tint", "type": "string", "jsonPath": ".spec.tint"}]);
    for crd in [scene.widgets("v1*"), scene.gadgets("v1*")] {
        install(&scene, &crd.set("spec/versions/0/additionalPrinterColumns", columns.clone()));
    }
    proxy.cache_only(vec![before]);

    let findings = doctor(&scene, "").kubeconfig(&proxy.kubeconfig).report().findings();

    assert_eq!(findings.iter().map(|it| &it["rule"]).collect::<Vec<_>>(), ["dangling-path"; 2]);
}

#[test]
fn it_sends_only_gets_and_a_crd_that_it_may_not_read_is_unchecked() {
    let scene = Scene::new();
    [scene.widgets("v1*"), scene.gadgets("v1*")].iter().for_each(|crd| install(&scene, crd));
    scene.put("v1", "blue", &json!({"size": 1}));
    let rule = |group: &str, resource: &str, verb: &str| json!({"verbs": [verb], "apiGroups": [group], "resources": [resource]});
    let [list, get] = ["list", "get"].map(|verb| rule("apiextensions.k8s.io", "customresourcedefinitions", verb));
    let as_reader = |flags: &str| doctor(&scene, flags).kubeconfig(&scene.cluster.kubeconfig_as(&scene.bundle));
    let health =
        || as_reader("").report().exits(0).crds().iter().map(|it| it["health"].clone()).collect::<Vec<Value>>();

    as_reader("").run().exits(1).says("get, list customresourcedefinitions");
    scene.api.grant(&scene.bundle, &json!([list]));
    assert_eq!(health(), ["unchecked", "unchecked"]);
    scene.api.grant(&scene.bundle, &json!([list, get, rule(&scene.group, "widgets", "list")]));
    assert_eq!(health(), ["unchecked", "healthy"]);
    as_reader("--strict")
        .run()
        .exits(3)
        .says(&format!("may not list gadgets.{}", scene.group))
        .says("1 unchecked, 1 healthy");

    let proxy = scene.proxy();
    doctor(&scene, "").kubeconfig(&proxy.kubeconfig).run().exits(0);
    assert_eq!(proxy.count(|request| request.method != "GET"), 0);
    assert_eq!(proxy.count(|request| request.path.contains(&format!("/{}/v1/", scene.group))), 2);
}

#[test]
fn crds_are_grouped_by_who_installed_them_with_the_worst_first() {
    let scene = Scene::new();
    let marked = |plural: &str, labels: Value| Crd::new(plural, &scene.group, "v1*").set("metadata/labels", labels);
    let flux = json!({"kustomize.toolkit.fluxcd.io/name": "apps", "kustomize.toolkit.fluxcd.io/namespace": "flux"});
    install(&scene, &marked("fluxes", flux));
    install(&scene, &marked("argos", json!({})).annotated("argocd.argoproj.io/tracking-id", "shop:group/Kind:/name"));
    install(&scene, &marked("olms", json!({"operators.coreos.com/etcd.operators": ""})));
    scene.apply("1.2.0", &[&Crd::new("ours", &scene.group, "v1*")]).exits(0);
    install(&scene, &scene.gadgets("v1beta1*"));
    install(&scene, &scene.gadgets("v1beta1 v1*"));
    install(&scene, &scene.widgets("v1beta1 v1*"));
    scene.put("v1beta1", "blue", &json!({"size": 1}));
    install(&scene, &scene.widgets("v1*"));

    // The width of a column depends on the scene's number.
    let padding = regex::Regex::new(r"(\S) {2,}").unwrap();
    for (format, name) in
        [("text", "checkup_as_text"), ("markdown", "checkup_as_markdown"), ("json", "checkup_as_json")]
    {
        let stdout = doctor(&scene, "-o").arg(format).run().exits(3).stdout;
        let words = stdout.replace(&scene.bundle, "scene");
        insta::assert_snapshot!(name, padding.replace_all(&words, "$1  "));
    }
}

#[test]
fn commands_reach_the_cluster_that_was_examined() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1beta1*"));
    install(&scene, &scene.widgets("v1beta1 v1*"));
    let named = Cli::new("doctor --context test --kubeconfig").arg(&scene.cluster.kubeconfig).arg(&scene.name);

    mend(&scene, &named.report().finding("stale-stored-versions"), &[("KUBECONFIG", "/nonexistent")]);

    is_quiet(&scene);
}

#[test]
fn glob_that_matches_nothing_is_a_mistake_and_no_clean_bill() {
    let scene = Scene::new();
    install(&scene, &scene.widgets("v1*"));
    scene.cluster.cli("doctor").arg(&scene.group).run().exits(2).says("matches no CRD");
    scene.cluster.cli("doctor [").run().exits(2).says("is not valid");
}

#[test]
fn crd_that_is_deleted_while_it_is_examined_is_left_out() {
    let scene = Scene::new();
    [scene.widgets("v1*"), scene.gadgets("v1*")].iter().for_each(|crd| install(&scene, crd));
    let (proxy, api, name) = (scene.proxy(), scene.api.clone(), scene.name.clone());
    proxy.before(|request| request.path.contains("/v1/widgets"), move || api.remove_crd(&name));

    let crds = doctor(&scene, "--strict").kubeconfig(&proxy.kubeconfig).report().exits(0).crds();

    assert_eq!(crds[0]["name"], scene.gadgets("v1*").name());
}

#[test]
fn finding_that_a_releases_crds_share_is_shown_once_with_one_command_for_all() {
    let scene = Scene::new();
    let of_release = |plural| Crd::new(plural, &scene.group, "v1*").annotated("meta.helm.sh/release-name", "shop");
    let crds = ["widgets", "gadgets", "cogs", "zippers"].map(of_release);
    crds.iter().for_each(|crd| drop(scene.api.install("helm", &crd.0)));
    scene.put("v1", "blue", &json!({"size": 1}));
    let bundle = ["widgets", "gadgets", "cogs", "zippers"].map(|plural| Crd::new(plural, &scene.group, "v1*"));
    let plan = |flags: &str| scene.release("plan", "1.0.0", &bundle.each_ref()).flags(flags);
    let copies = |cli: Cli| cli.run().stdout.matches("foreign-owner").count();

    for (flags, expected) in [("", 1), ("--strict", 1), ("-o markdown", 1), ("-o json", 4), ("--all-findings", 4)] {
        assert_eq!((copies(doctor(&scene, flags)), copies(plan(flags))), (expected, expected), "{flags}");
    }

    let command_after = |start: &str, text: String| json!({"fix": text.split_once(start).unwrap().1.lines().next()});
    mend(&scene, &command_after("$ ", doctor(&scene, "").run().says("4 CRDs  1 object").stdout), &[]);
    is_quiet(&scene);
    mend(&scene, &command_after("run: ", plan("").run().stdout), &[]);
    assert_eq!(copies(plan("")), 0);
}

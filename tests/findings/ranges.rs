//! The formats int32 and float, which count from Kubernetes 1.36. The proxy imitates that server's version.

use serde_json::json;

use crate::support::*;

fn as_minor(scene: &Scene, minor: &'static str) -> Proxy {
    let proxy = scene.proxy();
    proxy.intercept(move |it| (it.path == "/version").then(|| Fault::Answer(200, json!({"minor": minor}).to_string())));
    proxy
}

fn with_asn(scene: &Scene, format: &str) -> Crd {
    let asn = json!({"type": "integer", "format": format, "maximum": u32::MAX});
    scene.widgets("v1*").property(None, "peers", &json!({"type": "array", "items": asn}))
}

#[test]
fn a_bound_outside_its_format_refuses_where_it_would_break_a_field_and_warns_before_that() {
    let scene = Scene::new();
    let (unfit, before, from) = (with_asn(&scene, "int32"), as_minor(&scene, "35"), as_minor(&scene, "36+"));
    let apply =
        |proxy: &Proxy, version, crd| scene.release("apply", version, &[crd]).kubeconfig(&proxy.kubeconfig).report();

    apply(&from, "1.0.0", &unfit).refuses("out-of-range").says(".spec.peers[*]");
    assert!(!scene.api.has_crd(&scene.name));

    scene.release("bundle lint", "1.0.0", &[&unfit]).report().exits(0).warns("out-of-range");
    apply(&before, "1.0.0", &unfit).exits(0).warns("out-of-range").says("before the cluster is upgraded");
    let (as_broken, mended) = (unfit.clone().field("colour"), with_asn(&scene, "int64").field("colour"));
    apply(&from, "1.1.0", &as_broken).exits(0).warns("out-of-range");
    apply(&from, "1.2.0", &mended).exits(0).warns("");
}

#[test]
fn doctor_judges_bounds_and_values_as_the_release_that_it_is_given() {
    let scene = Scene::new();
    let formats = [("count", "integer", "int32"), ("ratio", "number", "float"), ("ignored", "number", "int32")];
    let with = |crd: Crd, (name, kind, format)| crd.property(None, name, &json!({"type": kind, "format": format}));
    let keeps_all = scene.widgets("v1*").set(
        "spec/versions/0/schema/openAPIV3Schema/properties/spec/x-kubernetes-preserve-unknown-fields",
        true.into(),
    );
    scene.api.install("other", &keeps_all.0);
    scene.put("v1", "a", &json!({"count": 1_u64 << 31, "ratio": 3.5e38, "ignored": 1_u64 << 31}));
    scene.api.install("other", &formats.into_iter().fold(with_asn(&scene, "int32"), with).0);
    let doctor = |version| scene.cluster.cli("doctor --kubernetes-version").arg(version).arg(&scene.name).report();

    doctor("1.35").exits(0).says("out-of-range").never_says("invalid-objects").never_says("unverified");
    let judged = doctor("v1.36.2-gke.1").refuses("out-of-range").never_says(".spec.ignored");
    let invalid = judged.findings().into_iter().filter(|it| it["rule"] == "invalid-objects");
    assert_eq!(invalid.map(|it| it["path"].clone()).collect::<Vec<_>>(), [".spec.count", ".spec.ratio"]);
    doctor("latest").exits(2).says("such as 1.36");
}

/// The real server is the oracle, so this tries whichever side of 1.36 it is on.
#[test]
fn plan_judges_stored_values_and_manifests_as_the_server_does() {
    let scene = Scene::new();
    let with = |format| scene.widgets("v1*").property(None, "count", &json!({"type": "integer", "format": format}));
    let (narrow, widget) = (with("int32"), scene.widget("v1", "a", &json!({"count": 1_u64 << 31})));
    scene.apply("1.0.0", &[&with("int64")]).exits(0);
    scene.api.apply("owner", &widget);
    let manifest = scene.cluster.scratch_file("widget.json");
    std::fs::write(&manifest, widget.to_string()).unwrap();
    let plan = |kubeconfig| {
        let plan = scene.release("plan", "2.0.0", &[&narrow]).arg("--objects").arg(&manifest);
        let findings = plan.kubeconfig(kubeconfig).report().never_says("notEvaluated\": true").findings();
        ["invalid-objects", "manifest-rejected"].map(|rule| findings.iter().any(|it| it["rule"] == rule))
    };
    let (before, from, real) = (as_minor(&scene, "35"), as_minor(&scene, "36"), scene.proxy());
    assert_eq!([plan(&before.kubeconfig), plan(&from.kubeconfig)], [[false; 2], [true; 2]]);
    let verdicts = plan(&real.kubeconfig);

    scene.apply("2.0.0", &[&narrow.clone().field("marker")]).exits(0);
    let (path, marked) = (scene.widgets_path("v1") + "?dryRun=All", scene.widget("v1", "b", &json!({"marker": "x"})));
    wait_until("the new schema", || scene.api.create(&path, &marked)["spec"]["marker"] == "x");
    let mut copy = widget.clone();
    copy["metadata"]["name"] = "b".into();
    assert_eq!(verdicts, [scene.api.call("POST", &path, "application/json", Some(&copy)).0 == 422; 2]);
    // Ratcheting excuses the stored value.
    scene.api.merge(&(scene.widgets_path("v1") + "/a"), "other", &json!({"spec": {"size": 1}}));
}

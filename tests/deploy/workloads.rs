//! The static pod, the Deployment and the Job, as far as they can be judged with no kubelet. `hack/e2e` runs them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::printed::Printed;
use crate::support::*;

const WORKLOADS: [&str; 3] = ["static-pod", "deployment", "job"];
const LONG_VERSION: &str = "10.20.30-RC.1.with-a-Long-Tail+Build.5";

fn manifests(words: &str) -> Printed {
    Printed::by(Cli::new("manifests").flags(words))
}

fn dry_run(api: &Api, object: &Value) -> (u16, Value) {
    let path = format!("{}?fieldManager=test&dryRun=All&fieldValidation=Strict", api.path_of(object));
    api.call("PATCH", &path, "application/apply-patch+yaml", Some(object))
}

#[test]
fn every_object_passes_strict_validation_whatever_the_bundle_is_called() {
    let api = &ControlPlane::shared().api;
    // Admission wants one for a pod that is no mirror, and no controller manager runs here to make it.
    let metadata = json!({"name": "default", "namespace": "kube-system"});
    api.apply("test", &json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata}));
    api.apply("test", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "crd-bootstrap-backups"}}));
    wait_until("the priority classes", || {
        api.find("/apis/scheduling.k8s.io/v1/priorityclasses/system-node-critical").is_some()
    });
    let awkward = format!("--bundle-name {}.b --bundle-version {LONG_VERSION}", "a".repeat(61));
    let commands = [
        "static-pod --gate",
        "deployment",
        "deployment --host-network --namespace default --migrate",
        "deployment --managed --namespace default",
        "job --managed --namespace default --backup-claim backups",
        "job --hook helm",
        "job --hook argocd --host-network --allow downgrade",
        "rbac --user https://example.com/id#100% --group Team:A --service-account default:ci",
        "guard",
    ];
    for (command, bundle) in commands.iter().flat_map(|command| [(command, ""), (command, &awkward)]) {
        for object in manifests(&format!("{command} {bundle}")).0 {
            let (code, answer) = dry_run(api, &object);
            assert!(code < 300, "{command} {bundle}: {answer}");
        }
    }
}

#[test]
fn pods_off_the_host_network_meet_the_restricted_security_standard() {
    let api = &ControlPlane::shared().api;
    let metadata = json!({"name": "restricted", "labels": {"pod-security.kubernetes.io/enforce": "restricted"}});
    api.apply("test", &json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}));
    let admit = |words: &str| {
        let printed = manifests(&format!("{words} --namespace restricted"));
        api.apply("test", printed.the("ServiceAccount"));
        assert_eq!(printed.container()["securityContext"]["readOnlyRootFilesystem"], true);
        let metadata = json!({"name": "pod", "namespace": "restricted"});
        dry_run(api, &json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": printed.pod()})).0
    };

    assert_eq!([admit("deployment"), admit("job"), admit("job --host-network")], [201, 201, 403]);
}

#[test]
fn no_two_bundles_or_components_share_an_object() {
    let long = "a".repeat(62);
    let bundles = ["a.b", "a-b", "a", "a-job", "job-a", &format!("{long}1"), &format!("{long}2")];
    let mut seen = BTreeSet::new();
    for bundle in bundles {
        for command in WORKLOADS.iter().chain(&["guard", "rbac --user a.b --user a-b --group a-b"]) {
            for object in manifests(&format!("{command} --bundle-name {bundle}")).0 {
                let (kind, metadata) = (&object["kind"], &object["metadata"]);
                let identity = format!("{kind} {} {}", metadata["namespace"], metadata["name"]);
                // All share that of the backups.
                assert!(seen.insert(identity.clone()) || kind == "Namespace", "{identity} is printed twice");
            }
        }
    }
}

#[test]
fn job_is_named_for_the_version_and_anew_for_anything_that_it_could_not_be_edited_to() {
    let name = |flags: &str| manifests(&format!("job {flags}")).the("Job")["metadata"]["name"].to_string();
    let other_crds = format!("--with-embedded --from {}", case("two-installers/after.yaml"));
    let edited_crds = format!("--with-embedded --from {}", case("two-installers/before.yaml"));
    let variants =
        ["", "--migrate", "--image example.com/other:1", "--bundle-version 0.1.0+a", &other_crds, &edited_crds];

    assert_eq!(variants.map(name).iter().collect::<BTreeSet<_>>().len(), variants.len());
    assert_eq!(name(""), name(""));
    assert!(name("--bundle-version 1.2.0").contains("crd-bootstrap-kubernetes-core-1-2-0-"));
    assert!(name(&format!("--bundle-name {} --bundle-version 1.2.0", "a".repeat(63))).contains("-1-2-0-"));
}

#[test]
fn job_gives_up_at_once_on_the_codes_of_bad_input_and_of_a_refusal() {
    let scene = Scene::new();
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*")]).exits(0);
    let codes = [Cli::new("apply --from /nonexistent").run(), scene.apply("2.0.0", &[&scene.widgets("v1beta1* v1")])];

    let printed = manifests("job");

    let rule = &printed.the("Job")["spec"]["podFailurePolicy"]["rules"][0];
    assert_eq!((&rule["action"], &rule["onExitCodes"]["values"]), (&json!("FailJob"), &json!(codes.map(|it| it.code))));
}

#[test]
fn job_backs_up_to_a_claim_that_its_user_can_write() {
    let printed = manifests("job --backup-claim backups --allow data-loss");

    let (pod, mount) = (printed.pod(), &printed.container()["volumeMounts"][0]);
    assert_eq!(pod["volumes"], json!([{"name": mount["name"], "persistentVolumeClaim": {"claimName": "backups"}}]));
    assert!(printed.arguments().contains(&format!("--backup={}", mount["mountPath"].as_str().unwrap())));
    assert_eq!(pod["securityContext"]["fsGroup"], pod["securityContext"]["runAsGroup"]);
    printed.apply(&ControlPlane::shared().api);
}

#[test]
fn hooks_mark_the_job_and_its_means_and_put_the_job_after_its_permissions() {
    let tools = [
        ("helm", "helm.sh/hook", "pre-install,pre-upgrade", "helm.sh/hook-weight"),
        ("argocd", "argocd.argoproj.io/hook", "PreSync", "argocd.argoproj.io/sync-wave"),
    ];
    for (tool, hook, phase, order) in tools {
        let printed = manifests(&format!("job --hook {tool}"));
        let place = |it: &Value| it["metadata"]["annotations"][order].as_str().unwrap().parse::<i32>().unwrap();
        for object in printed.0.iter().filter(|it| it["metadata"]["labels"]["app.kubernetes.io/component"] == "job") {
            assert_eq!(object["metadata"]["annotations"][hook], phase);
            assert!(object["kind"] == "Job" || place(object) < place(printed.the("Job")));
        }
    }
}

#[test]
fn static_pod_stays_on_loopback_and_sees_only_its_own_folder() {
    let printed = manifests("static-pod --node-kubeconfig /etc/kubernetes//mine/admin.conf --gate");

    let expected = "run --backup=secrets://crd-bootstrap-backups --listen=127.0.0.1:10270 \
                    --kubeconfig=/etc/kubernetes/mine/admin.conf --gate-listen=127.0.0.1:10271";
    assert_eq!(printed.arguments().join(" "), expected);
    for probe in ["startupProbe", "livenessProbe", "readinessProbe"] {
        assert_eq!(printed.container()[probe]["httpGet"]["host"], "127.0.0.1");
    }
    let mount = json!({"name": "kubeconfig", "mountPath": "/etc/kubernetes/mine", "readOnly": true});
    assert_eq!(printed.container()["volumeMounts"], json!([mount]));
    assert_eq!(printed.pod()["volumes"][0]["hostPath"]["path"], "/etc/kubernetes/mine");
    assert!(!manifests("static-pod").arguments().concat().contains("gate"));
}

#[test]
fn on_the_host_network_a_rollout_frees_a_port_before_it_needs_one() {
    let limits = |flags: &str| manifests(flags).the("Deployment")["spec"]["strategy"]["rollingUpdate"].clone();

    assert_eq!(limits("deployment"), json!({"maxSurge": 1, "maxUnavailable": 0}));
    assert_eq!(limits("deployment --host-network"), json!({"maxSurge": 0, "maxUnavailable": 1}));
    assert_eq!(manifests("deployment --host-network").arguments()[2..], ["--listen=127.0.0.1:10270"]);
}

#[test]
fn pods_are_told_which_bundle_to_run_and_the_user_what_the_image_must_hold() {
    let file = case("two-installers/after.yaml");
    for workload in WORKLOADS {
        let cli =
            || Cli::new("manifests").flags(workload).flags("--image example.com/crds:2 --with-embedded").from(&file);
        let flags = "--bundle-name mine --bundle-version v2.0.0 --allow data-loss --strict --migrate";

        let printed = Printed::by(cli().flags(flags));

        let expected = "--from=/crds --with-embedded --bundle-name=mine --bundle-version=v2.0.0 --allow=data-loss \
                        --strict --migrate";
        assert_eq!(printed.arguments()[1..8].join(" "), expected);
        assert_eq!(printed.container()["image"], "example.com/crds:2");
        assert!(cli().run().stderr.contains("the files of --from in /crds"));
    }
    // A version that was not asked for would be stamped on the next image's CRDs.
    assert_eq!(manifests("job").arguments(), ["apply", "--backup=secrets://crd-bootstrap-backups"]);
}

#[test]
fn pods_save_where_they_are_told_and_never_in_a_system_namespace_or_their_own_files() {
    let last = |flags: &str| manifests(&format!("job {flags}")).arguments().pop().unwrap();
    assert_eq!(last("--managed -n crds"), "--backup=secrets://crds");
    assert_eq!(last("--backup secrets://saved"), "--backup=secrets://saved");
    assert_eq!(last("--backup-claim saved"), "--backup=/backup");
    assert_eq!(last("--no-backup"), "--no-backup");
    Cli::new("manifests job --backup secrets://kube-system").run().exits(2).says("could mint credentials");
    Cli::new("manifests deployment --backup /tmp").run().exits(2).says("a folder would go with the pod");
}

#[test]
fn what_could_never_run_is_bad_input_with_a_next_step() {
    let cases = [
        ("static-pod --allow downgrade", "give these flags to manifests job"),
        ("deployment --allow downgrade", "give these flags to manifests job"),
        ("static-pod --node-kubeconfig /etc/kubernetes/./admin.conf", "use one of its own"),
        ("static-pod --node-kubeconfig kubeconfig", "absolute path"),
        ("static-pod --gate --gate-listen 192.0.2.1:10271", "loopback"),
        ("static-pod --gate --gate-listen 127.0.0.1:10270", "change one"),
        ("static-pod --gate-listen 127.0.0.1:10275", "--gate"),
        ("static-pod --listen 127.0.0.1:0", "1024 or more"),
        ("deployment --listen 127.0.0.1:10270", "--host-network"),
        ("deployment --managed", "name it with --namespace"),
        ("rbac --managed --namespace openshift-config", "name it with --namespace"),
        ("job --managed --namespace crds --host-network", "cannot be used with"),
        ("deployment --managed --namespace crds --leader-elect-resource-namespace kube-system", "cannot be used with"),
        ("job --backup-group 1000", "--backup-claim"),
        ("deployment --replicas 0", "--replicas"),
        ("deployment --namespace Team", "lower-case"),
        ("job --image example.com/crds:", "example.com/crds:1.2.0"),
        ("job --allow data-loss=widgets.example.com", "not in the bundle"),
        ("rbac --service-account a:b:c", "lower-case"),
        ("gate --exempt-group system:authenticated", "nobody would be gated"),
        ("gate --failure-policy Allow", "NoOpinion"),
        ("guard --from /nonexistent", "check the path"),
    ];
    for (words, advice) in cases {
        assert_eq!(Cli::new("manifests").flags(words).run().exits(2).says(advice).stdout, "");
    }
}

#[test]
fn a_helm_hook_stops_by_itself_before_helm_takes_its_account_and_is_not_tried_again() {
    let limits = |words: &str| {
        let printed = manifests(words);
        let arguments =
            printed.container()["args"].as_array().unwrap().iter().map(|it| it.as_str().unwrap().to_owned());
        let timeouts: Vec<String> = arguments.filter(|it| it.starts_with("--timeout")).collect();
        (timeouts.join(" "), printed.the("Job")["spec"]["backoffLimit"].as_u64().unwrap())
    };
    assert_eq!(limits("job --hook helm"), ("--timeout=3m30s".into(), 0));
    assert_eq!(limits("job --hook helm --timeout 20m"), ("--timeout=20m".into(), 0));
    assert_eq!(limits("job --hook argocd"), (String::new(), 4));
}

//! The printed roles are enough and no more, and a 403 says what they would have granted.

use std::{path::Path, time::Duration};

use std::collections::BTreeSet;

use serde_json::json;

use super::printed::{Printed, words};
use crate::support::*;

/// Each verb on each resource, as `namespace verb resource.group names`.
pub fn grants(printed: &Printed) -> BTreeSet<String> {
    let mut grants = BTreeSet::new();
    for role in &printed.0 {
        let namespace = role["metadata"]["namespace"].as_str().unwrap_or("cluster");
        for rule in role["rules"].as_array().into_iter().flatten() {
            let (group, names) = (words(&rule["apiGroups"]).join(","), words(&rule["resourceNames"]).join(","));
            for resource in words(&rule["resources"]) {
                let grant = |verb: &String| format!("{namespace} {verb} {resource}.{group} {names}").trim().to_owned();
                grants.extend(words(&rule["verbs"]).iter().map(grant));
            }
        }
    }
    grants
}

/// Runs a printed Job's command, with `crds` in place of the image's folder.
fn run_as_its_account(scene: &Scene, job: &Printed, crds: &Path) -> Outcome {
    let user = format!("system:serviceaccount:kube-system:{}", job.pod()["serviceAccountName"].as_str().unwrap());
    job.grant(scene.api, &user);
    let arguments = job.arguments().into_iter().map(|it| it.replace("/crds", crds.to_str().unwrap()));
    arguments.fold(Cli::new(""), Cli::arg).kubeconfig(&scene.cluster.kubeconfig_as(&user)).report()
}

#[test]
fn roles_grant_exactly_this() {
    let granted = |command: &str| {
        let cli = Cli::new("manifests").flags(command).flags("--bundle-name demo --from -");
        grants(&Printed::by(cli.stdin(Crd::new("widgets", "example.com", "v1*").0.to_string())))
    };
    let set = |parts: &[&[&str]]| parts.concat().into_iter().map(str::to_owned).collect::<BTreeSet<_>>();
    let apply = [
        "cluster get customresourcedefinitions.apiextensions.k8s.io",
        "cluster list customresourcedefinitions.apiextensions.k8s.io",
        "cluster create customresourcedefinitions.apiextensions.k8s.io widgets.example.com",
        "cluster patch customresourcedefinitions.apiextensions.k8s.io widgets.example.com",
        "cluster patch customresourcedefinitions/status.apiextensions.k8s.io widgets.example.com",
        "cluster list widgets.example.com",
        "cluster watch widgets.example.com",
        "cluster get endpointslices.discovery.k8s.io kubernetes",
        "cluster list apiservices.apiregistration.k8s.io",
        "cluster get storageversionmigrations.storagemigration.k8s.io",
        "cluster list validatingwebhookconfigurations.admissionregistration.k8s.io",
        "cluster list mutatingwebhookconfigurations.admissionregistration.k8s.io",
        "cluster list validatingadmissionpolicies.admissionregistration.k8s.io",
        "cluster list validatingadmissionpolicybindings.admissionregistration.k8s.io",
        "cluster list mutatingadmissionpolicies.admissionregistration.k8s.io",
        "cluster list mutatingadmissionpolicybindings.admissionregistration.k8s.io",
        "kube-system list leases.coordination.k8s.io",
        "kube-system watch leases.coordination.k8s.io",
    ];
    let read_lease = ["kube-system get leases.coordination.k8s.io crd-bootstrap-demo"];
    let run = [
        "cluster watch customresourcedefinitions.apiextensions.k8s.io",
        "kube-system create leases.coordination.k8s.io crd-bootstrap-demo",
        "kube-system update leases.coordination.k8s.io crd-bootstrap-demo",
        "default create events.",
    ];
    let migrate = ["cluster patch widgets.example.com"];
    let save = ["crd-bootstrap-backups create secrets."];

    assert_eq!(granted("job --no-backup"), set(&[&apply]));
    assert_eq!(granted("job --migrate"), set(&[&apply, &save, &migrate]));
    assert_eq!(granted("job --allow downgrade"), set(&[&apply, &save, &read_lease]));
    assert_eq!(granted("rbac --for apply"), set(&[&apply, &read_lease]));
    for command in ["rbac", "deployment"] {
        assert_eq!(granted(command), set(&[&apply, &save, &read_lease, &run]));
        assert_eq!(granted(&format!("{command} --migrate")), set(&[&apply, &save, &read_lease, &run, &migrate]));
    }
}

#[test]
fn job_retires_a_version_with_its_own_arguments_and_account() {
    let scene = Scene::new();
    let run_job = |version: &str, flags: &str, versions: &str| {
        let file = scene.file(&[&scene.widgets(versions)]);
        let printed = Printed::by(scene.cli(&format!("manifests job {flags}"), version).from(&file));
        run_as_its_account(&scene, &printed, &file)
    };
    run_job("1.0.0", "", "v1beta1*").exits(0).does("create");
    scene.put("v1beta1", "blue", &json!({"size": 1}));
    run_job("2.0.0", "", "v1*").exits(3).says("stored-version-removed");

    run_job("2.0.0", "--migrate --settle-time 500ms --timeout 90s", "v1*").exits(0).does("update");

    assert_eq!(scene.versions_in_etcd(), "v1");
    run_job("1.5.0", "--allow downgrade", "v1*").exits(0).does("update");
}

#[test]
fn helm_hook_stops_by_itself_in_mid_migration_and_the_next_goes_on() {
    use crate::migration::{webhooks::*, widgets::*};

    // Each run searches every kind for references, and other tests' webhooks would slow that down.
    let cluster = ControlPlane::start();
    let (scene, is_slow) = (Scene::on(&cluster), Flag::raised());
    seed(&scene, 24);
    let (file, _webhook) = (scene.file(&[&coloured(&scene, "v1*")]), slowing(&scene, Duration::from_secs(2), &is_slow));
    let run_hook = |timeout: &str| {
        let print = scene.cli("manifests job --hook helm --migrate", "2.0.0").flags(timeout).from(&file);
        run_as_its_account(&scene, &Printed::by(print), &file)
    };

    run_hook("--timeout 10s").exits(1);

    assert!(moved(&scene).len() < 24);
    assert_eq!(scene.api.items(&scene.widgets_path("v1alpha1")).len(), 24);
    assert_eq!(scene.live()["metadata"]["annotations"]["crd-bootstrap/probe"], json!(null));

    is_slow.set(false);
    run_hook("").exits(0);
    assert_migrated(&scene);
    assert_intact(&scene, 24);
}

#[test]
fn controller_leads_installs_repairs_and_reports_with_the_printed_roles() {
    let scene = Scene::new();
    let (widgets, user) = (scene.widgets("v1*"), format!("https://example.com/{}", scene.bundle));
    Printed::by(scene.release("manifests rbac", "1.0.0", &[&widgets]).arg("--user").arg(&user)).grant(scene.api, &user);

    let cli = scene.release("run", "1.0.0", &[&widgets]).kubeconfig(&scene.cluster.kubeconfig_as(&user));
    let replica = Replica::start(cli, &scene.cluster.scratch_file("run.log"));

    replica.wait_until_ready();
    let uid = scene.live()["metadata"]["uid"].clone();
    scene.api.remove_crd(&scene.name);
    wait_until("the repair", || scene.api.find(&crd_path(&scene.name)).is_some_and(|it| it["metadata"]["uid"] != uid));
    let events = format!("/api/v1/namespaces/default/events?fieldSelector=involvedObject.name={}", scene.name);
    wait_until("an Event", || !scene.api.items(&events).is_empty());
    assert!(replica.is_leader());
    assert!(!replica.log().to_lowercase().contains("forbidden"));
}

#[test]
fn grantee_cannot_touch_other_crds_or_delete_its_own() {
    let scene = Scene::new();
    let (widgets, user) = (scene.widgets("v1*"), &scene.bundle);
    Printed::by(scene.release("manifests rbac", "1.0.0", &[&widgets]).arg("--user").arg(user)).grant(scene.api, user);
    let api = scene.api.as_user(user);
    api.install("test", &widgets.0);
    let blue = scene.put("v1", "blue", &json!({"size": 1}));

    let gadgets = scene.gadgets("v1*");
    assert_eq!(api.try_apply("test", &gadgets.0).0, 403);
    assert_eq!(api.call("POST", crd_path("").trim_end_matches('/'), "application/json", Some(&gadgets.0)).0, 403);
    assert_eq!(api.call("DELETE", &crd_path(&scene.name), "", None).0, 403);
    assert_eq!(api.try_apply("test", &blue).0, 403);
}

#[test]
fn group_and_service_account_are_bound_as_the_server_names_them() {
    let scene = Scene::new();
    let flags =
        format!("manifests rbac --service-account ci -n default --group system:serviceaccounts:{}", scene.bundle);
    Printed::by(scene.release(&flags, "1.0.0", &[&scene.widgets("v1*")])).apply(scene.api);
    let may_write = |account: &str| {
        scene.api.as_user(&format!("system:serviceaccount:{account}")).try_apply("test", &scene.widgets("v1*").0).0
            < 300
    };

    wait_until("both grants", || may_write("default:ci") && may_write(&format!("{}:anyone", scene.bundle)));
    assert!(!may_write("kube-public:ci"));
}

#[test]
fn every_command_answers_a_403_with_all_that_is_missing() {
    let scene = Scene::new();
    let (widgets, nobody) = (scene.widgets("v1*"), scene.cluster.kubeconfig_as("nobody"));
    let crds = "customresourcedefinitions.apiextensions.k8s.io";
    let named = |verb: &str, subresource: &str| format!("{verb} {crds}{subresource} named {}", scene.name);
    let objects = |verb: &str| format!("{verb} {}", scene.name);
    let read = [format!("get {crds}"), format!("list {crds}")];
    let apply = [named("create", ""), named("patch", ""), named("patch", "/status"), objects("list")];
    let cases = [
        ("status".to_owned(), vec![]),
        ("plan".to_owned(), apply.to_vec()),
        ("apply".to_owned(), apply.to_vec()),
        ("apply --migrate".to_owned(), [&apply[..], &[objects("patch")]].concat()),
        ("migrate".to_owned(), vec![named("patch", "/status"), objects("list"), objects("patch")]),
        (format!("prune {}", scene.name), vec![named("patch", ""), named("delete", ""), objects("list")]),
    ];
    for (command, missing) in cases {
        let outcome = scene.release(&command, "1.0.0", &[&widgets]).kubeconfig(&nobody).run();

        let outcome = outcome.exits(1).says("crd-bootstrap manifests rbac");
        let listed: BTreeSet<&str> = outcome.stderr.lines().filter_map(|line| line.strip_prefix("  ")).collect();
        assert_eq!(listed, read.iter().chain(&missing).map(String::as_str).collect(), "{command}");
    }
}

#[test]
fn controller_names_what_is_missing_and_recovers_when_it_is_granted() {
    let scene = Scene::new();
    let (widgets, user) = (scene.widgets("v1*"), &scene.bundle);
    let cli = scene.release("run", "1.0.0", &[&widgets]).kubeconfig(&scene.cluster.kubeconfig_as(user));
    let replica = Replica::start(cli, &scene.cluster.scratch_file("run.log"));
    replica.wait_for_log("crd-bootstrap manifests rbac");
    for missing in ["watch customresourcedefinitions", "update leases", "create events in default"] {
        replica.wait_until_unready(&format!("missing permission: {missing}"));
    }

    Printed::by(scene.release("manifests rbac", "1.0.0", &[&widgets]).arg("--user").arg(user)).apply(scene.api);

    replica.wait_until_ready();
}

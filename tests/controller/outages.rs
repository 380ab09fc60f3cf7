//! A replica waits out whatever happens to the server, its credentials or its permissions.

use std::{
    fs,
    sync::atomic::{AtomicUsize, Ordering},
    time::{SystemTime, UNIX_EPOCH},
};

use serde_json::json;

use crate::support::*;

fn assert_repairs(scene: &Scene) {
    scene.api.merge(&crd_path(&scene.name), "someone", &json!({"spec": {"names": {"categories": ["all"]}}}));
    wait_until("a repair", || scene.live()["spec"]["names"]["categories"].is_null());
}

#[test]
fn replica_starts_before_the_server_and_survives_its_restart() {
    let cluster = ControlPlane::start();
    let scene = Scene::on(&cluster);
    cluster.stop();
    let replica = scene.replica_with("--resync-period 1h", &cluster.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);

    for _ in 0..2 {
        cluster.stop();
        replica.wait_until_unready("cannot reach");
        assert_eq!(replica.http.get("/livez"), "ok\n");
        cluster.resume();
        replica.wait_until_ready();
        assert_repairs(&scene);
    }
}

#[test]
fn expired_watches_throttling_and_dropped_or_hanging_connections_are_survived() {
    let scene = Scene::new();
    let (proxy, watches, others) = (scene.proxy(), AtomicUsize::new(0), AtomicUsize::new(0));
    let expired = json!({"type": "ERROR", "object": {"kind": "Status", "apiVersion": "v1", "status": "Failure", "reason": "Expired", "code": 410, "message": "too old"}});
    proxy.intercept(move |request| match request.is_watch() {
        true => [Fault::Answer(200, format!("{expired}\n")), Fault::Status(410), Fault::Status(429), Fault::Drop]
            .get(watches.fetch_add(1, Ordering::SeqCst))
            .cloned(),
        false => match others.fetch_add(1, Ordering::SeqCst) {
            10 => Some(Fault::Hang),
            number if number % 3 == 0 => Some(Fault::Status(429)),
            _ => None,
        },
    });
    let replica =
        scene.replica_with("--resync-period 1h --timeout 5s", &proxy.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);

    wait_until("a watch that lasts", || proxy.answers(Request::is_watch) == [200]);
    replica.wait_until_ready();
    assert_repairs(&scene);
}

#[test]
fn watch_that_went_silent_in_a_partition_is_replaced_afterwards() {
    let scene = Scene::new();
    let proxy = scene.proxy();
    let replica = scene.replica_with("--resync-period 1h", &proxy.kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);
    replica.wait_until_ready();

    proxy.partition(true);
    scene.api.remove_crd(&scene.name);
    replica.wait_until_unready("did not answer");
    proxy.partition(false);

    wait_until("the CRD", || scene.api.has_crd(&scene.name));
    replica.wait_until_ready();
    assert_repairs(&scene);
}

#[test]
fn kubeconfig_that_appears_and_is_rotated_needs_no_restart_and_its_expiry_shows() {
    let scene = Scene::new();
    let path = scene.cluster.scratch_file("rotated");
    let in_days = |days: u64| SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs() + days * 86_400;
    let (soon, later) = (in_days(10), in_days(300));
    let install = |group, expiry| {
        fs::rename(scene.cluster.kubeconfig_for(&scene.cluster.client_certificate("installer", group, expiry)), &path)
            .unwrap()
    };
    let replica = scene.replica_with("", &path, "1.0.0", &[&scene.widgets("v1*")]);
    let expiry = || replica.metric("client_certificate_expiry_timestamp_seconds", &[]);
    replica.wait_until_unready("cannot use the kubeconfig");

    install("nobody", soon);
    replica.wait_until_unready("missing permission");
    replica.wait_for_log("client certificate expires in");
    assert_eq!(expiry(), Some(soon as f64));

    install("system:masters", later);
    replica.wait_until_ready();
    assert_eq!((expiry(), replica.log().matches("client certificate expires").count()), (Some(later as f64), 1));

    fs::write(&path, "users: [half-written").unwrap();
    replica.wait_for_log("keeping the credentials in use");
    assert_repairs(&scene);
}

#[test]
fn certificate_file_rotated_under_an_unchanged_kubeconfig_is_picked_up() {
    use base64::{Engine, engine::general_purpose::STANDARD};
    let scene = Scene::new();
    let path = scene.cluster.scratch_file("client.pem");
    let install = |group| {
        let user = scene.cluster.client_certificate("installer", group, 4_000_000_000);
        let pem = ["client-certificate-data", "client-key-data"]
            .map(|field| STANDARD.decode(user[field].as_str().unwrap()).unwrap());
        fs::write(&path, pem.concat()).unwrap();
    };
    install("nobody");
    let kubeconfig = scene.cluster.kubeconfig_for(&json!({"client-certificate": path, "client-key": path}));
    let replica = scene.replica_with("", &kubeconfig, "1.0.0", &[&scene.widgets("v1*")]);
    replica.wait_until_unready("missing permission");

    install("system:masters");
    replica.wait_until_ready();
}

#[test]
fn each_missing_permission_is_named_and_the_replica_recovers_when_it_is_granted() {
    let scene = Scene::new();
    let replica =
        scene.replica_with("", &scene.cluster.kubeconfig_as(&scene.bundle), "1.0.0", &[&scene.widgets("v1*")]);
    let list_widgets = format!("missing permission: list {}", scene.name);
    for missing in [
        "watch customresourcedefinitions",
        "patch customresourcedefinitions",
        "update leases",
        "create events",
        &list_widgets,
    ] {
        replica.wait_until_unready(missing);
        replica.wait_for_log(missing);
    }

    let rule = |group: &str, resources: &[&str]| json!({"apiGroups": [group], "resources": resources, "verbs": ["*"]});
    let mut rules = vec![
        rule("apiextensions.k8s.io", &["customresourcedefinitions", "customresourcedefinitions/status"]),
        rule("coordination.k8s.io", &["leases"]),
        rule("", &["events"]),
        rule(&scene.group, &["widgets"]),
    ];
    scene.api.grant(&scene.bundle, &json!(rules));
    replica.wait_until_ready();

    rules.pop();
    scene.api.grant(&scene.bundle, &json!(rules));
    replica.wait_until_unready(&list_widgets);
    assert_eq!(replica.metric("missing_permissions", &[]), Some(1.0));
}

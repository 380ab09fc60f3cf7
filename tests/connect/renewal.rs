//! Credentials that expire while the controller runs.

use std::{
    fs,
    time::{SystemTime, UNIX_EPOCH},
};

use k8s_openapi::jiff::Timestamp;
use serde_json::{Value, json};

use super::{plugins::certificate_status, row::*};
use crate::support::*;

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap().as_secs()
}

fn start(scene: &Scene, user: Value) -> Replica {
    let run = scene.release("run", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&Row::new().user(user).kubeconfig());
    Replica::start(run, &scene.cluster.scratch_file("log"))
}

fn assert_repairs(scene: &Scene, replica: &Replica) {
    scene.api.merge(&crd_path(&scene.name), "rival", &json!({"spec": {"names": {"shortNames": ["w"]}}}));
    wait_until("the repair", || scene.live()["spec"]["names"]["shortNames"].is_null());
    replica.wait_until_ready();
}

#[test]
fn plugins_certificate_is_renewed_whether_or_not_it_says_when_it_expires() {
    let end = now() + 8;
    let told = json!({"expirationTimestamp": Timestamp::from_second(end.cast_signed()).unwrap().to_string()});
    let running = [told, json!({})].map(|expiry| {
        let (scene, next) = (Scene::new(), file(credential(&with(certificate_status(end), expiry))));
        let renewed = file(credential(&certificate_status(u32::MAX.into())));
        let replica = start(&scene, plugin(&format!("cat {0} && cp {1} {0}", next.display(), renewed.display())));
        (scene, replica)
    });
    running.iter().for_each(|(_, replica)| replica.wait_until_ready());

    wait_until("the certificates to expire", || now() > end + 1);

    running.iter().for_each(|(scene, replica)| assert_repairs(scene, replica));
}

#[test]
fn controller_goes_on_once_its_token_is_replaced_or_its_plugin_recovers() {
    let (token, output) = (file(SECRET), file(credential(&json!({"token": SECRET}))));
    let running = [json!({"tokenFile": token}), plugin(&format!("cat {}", output.display()))].map(|user| {
        let scene = Scene::new();
        let replica = start(&scene, user);
        replica.wait_until_unready("does not accept these credentials");
        (scene, replica)
    });
    fs::write(&output, "").unwrap();
    running[1].1.wait_until_unready("printed no ExecCredential");

    fs::write(token, format!("{ADMIN_TOKEN}\n")).unwrap();
    fs::write(output, credential(&json!({"token": ADMIN_TOKEN}))).unwrap();

    running.iter().for_each(|(_, replica)| replica.wait_until_ready());
}

#[test]
fn write_that_meets_a_revoked_token_is_sent_again_with_a_new_one() {
    let (scene, runs) = (Scene::new(), file(""));
    let proxy = scene.proxy();
    let cluster = json!({"server": proxy.url});
    let user = plugin(&format!("echo >>{}; {}", runs.display(), printing(&json!({"token": ADMIN_TOKEN}))));
    let apply = scene.release("apply", "1.0.0", &[&scene.widgets("v1*")]);
    proxy.once(Request::is_write, || Some(Fault::Status(401)));

    apply.kubeconfig(&scene.cluster.kubeconfig_at(&cluster, &user)).report().exits(0).does("create");

    assert_eq!(fs::read_to_string(runs).unwrap(), "\n\n");
}

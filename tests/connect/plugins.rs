//! Credential plugins.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use super::row::*;
use crate::support::*;

fn admin() -> String {
    printing(&json!({"token": ADMIN_TOKEN}))
}

fn exec(script: &str, fields: Value) -> Row<'static> {
    Row::new().user(json!({"exec": with(plugin(script)["exec"].take(), fields)}))
}

#[test]
fn plugin_runs_only_where_there_are_no_other_credentials() {
    let user = |script: &str, others| Row::new().user(with(plugin(script), others));
    let certificate = ControlPlane::shared().client_certificate("admin", "system:masters", u32::MAX.into());

    user(&admin(), json!({"token": "", "tokenFile": "", "username": ""})).both_work();
    user(&admin(), json!({"token": SECRET})).both_fail("does not accept");
    user("exit 1", json!({"token": ADMIN_TOKEN})).both_work();
    user("exit 1", certificate).ours().exits(0);
}

#[test]
fn plugin_runs_once_a_command() {
    let statuses = [
        json!({"token": ADMIN_TOKEN}),
        json!({"token": ADMIN_TOKEN, "expirationTimestamp": "2999-01-01T00:00:00Z"}),
        certificate_status(u32::MAX.into()),
    ];
    for status in statuses {
        let runs = file("");
        let row = Row::new().user(plugin(&format!("echo >>{}; {}", runs.display(), printing(&status))));

        row.ours().exits(0);

        assert_eq!(fs::read_to_string(runs).unwrap(), "\n");
        assert!(row.kubectl());
    }
}

#[test]
fn plugin_is_told_what_kubectl_tells_it() {
    let told = file("");
    let script = format!(r#"test "$TEAM" = a && printf %s "$KUBERNETES_EXEC_INFO" >{} && {}"#, told.display(), admin());
    let extensions = json!([{"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}]);
    let row = exec(&script, json!({"provideClusterInfo": true, "env": [{"name": "TEAM", "value": "a"}]}));
    let row = row.cluster(json!({"extensions": extensions, "tls-server-name": "localhost"}));
    let read = || serde_json::from_slice::<Value>(&fs::read(&told).unwrap()).unwrap();

    assert!(row.kubectl());
    let by_kubectl = read();
    row.ours().exits(0);

    assert_eq!(read(), by_kubectl);
}

#[test]
fn relative_command_starts_from_the_kubeconfig() {
    let script = file(format!("#!/bin/sh\n{}", admin()));
    fs::set_permissions(&script, fs::Permissions::from_mode(0o755)).unwrap();

    exec("", json!({"command": format!("./{}", script.file_name().unwrap().display())})).both_work();
}

#[test]
fn plugin_that_fails_is_named_with_the_next_step() {
    let row = |script: &str| exec(script, json!({}));

    exec("", json!({"command": "no-such-plugin", "installHint": "Get it\nfrom us."})).both_fail("Get it from us.");
    exec(&admin(), json!({"interactiveMode": "Always"})).both_fail("needs a terminal");
    exec("echo Log in first >&2; exit 3", json!({"interactiveMode": "Never"})).both_fail("Log in first");
    row(&format!("echo {SECRET}; exit 3")).both_fail("the credential plugin sh failed (exit status: 3)");
    row(&format!("echo {SECRET}")).both_fail("printed no ExecCredential");
    row(&printing(&json!({}))).both_fail("gave no token");
    row(&printing(&json!({"clientKeyData": SECRET}))).both_fail("no certificate with its key");
    row(&printing(&json!({"token": SECRET}))).both_fail("does not accept");
}

/// An administrator's, valid until `not_after`.
pub fn certificate_status(not_after: u64) -> Value {
    use base64::{Engine, engine::general_purpose::STANDARD};
    let user = ControlPlane::shared().client_certificate("admin", "system:masters", not_after);
    let pem = |field: &str| String::from_utf8(STANDARD.decode(user[field].as_str().unwrap()).unwrap()).unwrap();
    json!({"clientCertificateData": pem("client-certificate-data"), "clientKeyData": pem("client-key-data")})
}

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

#[test]
fn plugin_runs_only_if_the_kuberc_allows_it() {
    let runs = file("");
    let row = || Row::new().user(plugin(&format!("echo >>{}; {}", runs.display(), admin())));
    let kuberc = |rest: &str| file(format!("apiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n{rest}"));
    let listing = |entry: &str| format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist:\n- {entry}");
    let refusals = [
        ("credentialPluginPolicy: DenyAll".to_owned(), "DenyAll"),
        (listing("command: bash"), "does not have it in credentialPluginAllowlist"),
        (listing("command: /nonexistent/sh"), "does not have it in credentialPluginAllowlist"),
        ("credentialPluginAllowlist: [{command: sh}]".to_owned(), "needs credentialPluginPolicy: Allowlist"),
        ("credentialPluginPolicy: denyall".to_owned(), "unknown credentialPluginPolicy"),
        ("credentialPluginPolicy: [".to_owned(), "is not a valid kuberc"),
    ];
    for (policy, cause) in refusals {
        row().env("KUBERC", kuberc(&policy)).ours().exits(1).says(cause);
    }
    row().env("KUBERC", "/nonexistent/kuberc").ours().exits(1).says("cannot be read");
    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(".kube")).unwrap();
    fs::copy(kuberc("credentialPluginPolicy: DenyAll"), home.path().join(".kube/kuberc")).unwrap();
    row().env("HOME", home.path()).ours().exits(1).says("DenyAll");
    assert_eq!(fs::read_to_string(&runs).unwrap(), "");

    row().env("HOME", home.path()).env("KUBERC", "off").ours().exits(0);
    Row::new().env("HOME", home.path()).ours().exits(0);
    for policy in ["aliases: []".to_owned(), listing("name: sh"), listing("command: /bin/sh")] {
        row().env("KUBERC", kuberc(&policy)).env("PATH", "/bin").ours().exits(0);
    }
}

#[test]
fn plugin_runs_while_the_bundle_loads() {
    let (scene, folder) = (Scene::new(), tempfile::tempdir().unwrap());
    let (source, pipe) = (scene.file(&[&scene.widgets("v1*")]), folder.path().join("pipe"));
    assert!(std::process::Command::new("mkfifo").arg(&pipe).status().unwrap().success());
    // The bundle comes only once the plugin has run.
    let user = plugin(&format!("cat {} >{}; {}", source.display(), pipe.display(), admin()));
    let kubeconfig = scene.cluster.kubeconfig_for(&user);

    scene.cli("apply", "1.0.0").from(&pipe).kubeconfig(&kubeconfig).report().exits(0).does("create");
}

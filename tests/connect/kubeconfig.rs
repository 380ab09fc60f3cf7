//! Files, contexts, tokens, addresses and flags.

use std::{env::join_paths, fs, path::PathBuf};

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::json;

use super::row::*;
use crate::support::*;

fn listing(files: &[&PathBuf]) -> Row<'static> {
    Row::new().env("KUBECONFIG", join_paths(files).unwrap())
}

#[test]
fn first_file_that_sets_something_decides_it() {
    let (good, missing) = (Row::new().kubeconfig(), PathBuf::from("/nonexistent/config"));
    let blank =
        file("apiVersion: v1\nclusters: null\ncontexts: null\ncurrent-context: \"\"\nkind: Config\nusers: null\n");
    let stale_user = file(json!({"users": [{"name": "test", "user": {"token": SECRET}}]}).to_string());
    let elsewhere = file("current-context: elsewhere");

    for first in [&blank, &missing, &file(""), &PathBuf::new(), &good] {
        listing(&[first, &good]).both_work();
    }
    listing(&[&good, &stale_user, &elsewhere]).both_work();
    listing(&[&stale_user, &good]).both_fail("does not accept these credentials");
    listing(&[&elsewhere, &good]).both_fail("there is no context \"elsewhere\"; choose among test with --context");
    listing(&[&elsewhere, &good]).flags("--context test").both_work();
    listing(&[&file(format!("{{token: {SECRET}")), &good]).both_fail("not a valid kubeconfig");
    listing(&[&stale_user]).flags(&format!("--kubeconfig {}", good.display())).both_work();
    listing(&[&good]).flags("--kubeconfig /nonexistent/config").both_fail("/nonexistent/config");

    let home = tempfile::tempdir().unwrap();
    fs::create_dir(home.path().join(".kube")).unwrap();
    fs::copy(&good, home.path().join(".kube/config")).unwrap();
    listing(&[]).env("HOME", home.path()).both_work();
    listing(&[&missing]).env("HOME", home.path()).ours().exits(1).says("/nonexistent/config");
}

#[test]
fn token_file_comes_before_token_and_an_empty_field_is_not_set() {
    let user = |user| Row::new().user(user);
    let (good, stale) = (file(format!("{ADMIN_TOKEN}\r\n")), file(SECRET));

    user(json!({"tokenFile": good})).both_work();
    user(json!({"tokenFile": good.file_name().unwrap().to_str()})).both_work();
    user(json!({"tokenFile": good, "token": SECRET})).both_work();
    user(json!({"tokenFile": stale, "token": ADMIN_TOKEN})).both_fail("does not accept");
    for unusable in [json!("/nonexistent/token"), json!(file("\n")), json!("")] {
        user(json!({"tokenFile": unusable, "token": ADMIN_TOKEN})).both_work();
    }
    user(json!({"tokenFile": "/nonexistent/token"})).both_fail("the token file /nonexistent/token");
    let blanks =
        ["username", "password", "as", "as-uid", "client-certificate", "client-certificate-data", "client-key"];
    user(with(blanks.map(|it| (it, "")).into_iter().collect(), json!({"token": ADMIN_TOKEN}))).both_work();
    user(json!({"token": format!("{ADMIN_TOKEN}\n")})).only_ours_works();
    user(json!({"token": format!("{SECRET}\n{SECRET}")})).both_fail("has a line break");
}

#[test]
fn authority_may_be_wrapped_or_empty_and_is_never_passed_over() {
    let cluster = |fields| Row::new().cluster(json!({"certificate-authority": null})).cluster(fields);
    let ca_file = ControlPlane::shared().ca_file();
    let encoded = STANDARD.encode(fs::read(&ca_file).unwrap());
    let wrapped = encoded.as_bytes().chunks(76).map(|line| format!("{}\n", str::from_utf8(line).unwrap()));
    let other = Webhook::renaming_size().client_config["caBundle"].clone();
    let damaged = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";

    cluster(json!({"certificate-authority-data": wrapped.collect::<String>()})).both_work();
    cluster(json!({"certificate-authority-data": "", "certificate-authority": ca_file})).both_work();
    cluster(json!({"certificate-authority-data": encoded, "certificate-authority": ""})).both_work();
    cluster(json!({"certificate-authority": file(damaged.to_owned() + &fs::read_to_string(&ca_file).unwrap())}))
        .both_work();
    cluster(json!({"certificate-authority-data": "", "insecure-skip-tls-verify": true})).both_work();
    cluster(json!({"certificate-authority-data": ""})).env("SSL_CERT_FILE", &ca_file).both_work();
    cluster(json!({"certificate-authority-data": ""})).both_fail("certificate");
    cluster(json!({"certificate-authority-data": other}))
        .env("SSL_CERT_FILE", &ca_file)
        .both_fail("certificate authority");
    cluster(json!({"certificate-authority-data": "!"})).both_fail("is not base64");
    cluster(json!({"certificate-authority": file("text")})).both_fail("holds no PEM certificate");
    Row::new().cluster(json!({"insecure-skip-tls-verify": true})).only_ours_works().says("is not used");
    Row::new().cluster(json!({"tls-server-name": "localhost", "proxy-url": ""})).both_work();
    Row::new().cluster(json!({"tls-server-name": "other.invalid"})).both_fail("TLS");
}

#[test]
fn server_needs_no_scheme_and_a_bad_one_is_no_panic() {
    let (cluster, server) = (ControlPlane::shared(), |url: &str| Row::new().cluster(json!({"server": url})));
    let proxy = Proxy::start(cluster);

    server(&format!("{}/", cluster.api.url)).both_work();
    server(cluster.api.url.trim_start_matches("https://")).only_ours_works();
    server(proxy.url.trim_start_matches("http://")).cluster(json!({"certificate-authority": null})).ours().exits(0);
    for bad in ["https://", "https://127.0.0.1:port", "ftp://127.0.0.1:1", "https://a b", "/apis", ""] {
        server(bad).ours().exits(1).says("its server is no address");
    }
}

#[test]
fn credentials_are_not_sent_in_the_clear_to_another_machine() {
    let proxy = Proxy::start(ControlPlane::shared());
    // This address is no loopback one, and leads to this machine all the same.
    let row = Row::new().cluster(json!({"server": proxy.url.replace("127.0.0.1", "0.0.0.0")}));

    row.both_fail("no credentials are sent");
}

#[test]
fn impersonation_flags_come_before_the_kubeconfig() {
    let masters = json!({"token": ADMIN_TOKEN, "as": "nobody", "as-groups": ["system:masters"]});

    Row::new().flags("--as nobody").both_fail("list customresourcedefinitions");
    Row::new().flags("--as nobody --as-group visitors --as-group system:masters").both_work();
    Row::new().flags("--as-group system:masters").both_fail("add --as USER");
    Row::new().user(masters.clone()).flags("--as somebody").both_work();
    Row::new().user(masters).flags("--as-group visitors").both_fail("permission denied");
    let no_impersonator = ControlPlane::shared().client_certificate("visitor", "visitors", u32::MAX.into());
    Row::new().user(no_impersonator).flags("--as admin").both_fail("cannot impersonate");
}

#[test]
fn commands_that_doctor_prints_keep_the_impersonation() {
    let scene = Scene::new();
    scene.api.install("helm", &scene.widgets("v1beta1* v1").0);
    scene.api.install("helm", &scene.widgets("v1beta1 v1*").0);

    let doctor = Row::new().flags("--as somebody --as-group system:masters").cli("doctor").arg(&scene.name).run();

    doctor.exits(0).says("--as=somebody --as-group=system:masters");
}

#[test]
fn request_timeout_ends_a_request_that_hangs() {
    for limit in ["0", "30", "1m30s"] {
        Row::new().flags(&format!("--request-timeout {limit}")).both_work();
    }
    Row::new().flags("--request-timeout soon").ours().exits(2);
    let proxy = Proxy::start(ControlPlane::shared());
    proxy.intercept(|_| Some(Fault::Hang));

    let row = Row::new().env("KUBECONFIG", &proxy.kubeconfig).flags("--request-timeout 1");

    row.both_fail("did not answer in time; check that it is running, or wait longer with --request-timeout");
}

//! Faults between the binary and the cluster.

use std::{collections::HashSet, sync::Mutex};

use serde_json::json;

use crate::support::*;

const SECRET: &str = "s3cr3t-t0ken";

fn one_line(outcome: Outcome) -> Outcome {
    assert_eq!((outcome.stdout.as_str(), outcome.stderr.lines().count()), ("", 1), "{outcome:?}");
    outcome.exits(1).never_says(SECRET)
}

#[test]
fn passing_faults_on_every_request_are_retried() {
    for fault in [
        Fault::Status(429),
        Fault::Status(500),
        Fault::Status(502),
        Fault::Status(503),
        Fault::Status(504),
        Fault::Drop,
    ] {
        let scene = Scene::new();
        let (proxy, failed) = (scene.proxy(), Mutex::new(HashSet::new()));
        proxy.intercept(move |request| {
            failed.lock().unwrap().insert((request.method.clone(), request.path.clone())).then(|| fault.clone())
        });

        scene
            .release("apply", "1.0.0", &[&scene.widgets("v1*")])
            .kubeconfig(&proxy.kubeconfig)
            .report()
            .exits(0)
            .does("create");
    }
}

#[test]
fn request_that_hangs_is_given_up_and_sent_again() {
    let scene = Scene::new();
    let proxy = scene.proxy();
    proxy.once(Request::is_dry_run, || Some(Fault::Hang));
    scene
        .release("apply --timeout 20s", "1.0.0", &[&scene.widgets("v1*")])
        .kubeconfig(&proxy.kubeconfig)
        .report()
        .exits(0);
}

#[test]
fn server_that_never_answers_or_stays_overloaded_ends_at_the_timeout() {
    for (fault, message) in [(Fault::Hang, "did not answer"), (Fault::Status(429), "429")] {
        let proxy = Scene::new().proxy();
        proxy.intercept(move |_| Some(fault.clone()));
        one_line(Cli::new("apply --timeout 2s").kubeconfig(&proxy.kubeconfig).run()).says(message).says("--timeout");
    }
}

#[test]
fn fault_that_cannot_pass_is_not_retried() {
    let scene = Scene::new();
    for fault in [Fault::Status(400), Fault::Status(401), Fault::Status(501), Fault::Answer(200, "<html>".into())] {
        let proxy = scene.proxy();
        proxy.intercept(move |_| Some(fault.clone()));
        one_line(scene.release("apply", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&proxy.kubeconfig).run());
        assert!(proxy.count(|request| request.path.ends_with(&scene.name)) <= 1);
    }
}

#[test]
fn missing_or_broken_kubeconfig_gives_one_message_without_its_token() {
    one_line(Cli::new("apply").run()).says("no kubeconfig").says("--kubeconfig");
    Cli::new("run --listen 127.0.0.1:0").run().exits(1).says("no kubeconfig");
    one_line(Cli::new("apply --kubeconfig /nonexistent/config").run()).says("/nonexistent/config");

    let cluster = ControlPlane::shared();
    one_line(cluster.cli("apply --context elsewhere").run()).says("elsewhere");
    let broken = cluster.scratch_file("kubeconfig");
    std::fs::write(&broken, format!("users:\n- name: a\n  user: {{token: {SECRET}\n")).unwrap();
    one_line(Cli::new("apply").kubeconfig(&broken).run()).says("not a valid kubeconfig");
}

#[test]
fn unreachable_server_gives_one_message() {
    let address = format!("127.0.0.1:{}", free_port());
    let kubeconfig = ControlPlane::shared()
        .kubeconfig_at(&json!({"server": format!("http://{address}")}), &json!({"token": SECRET}));
    one_line(Cli::new("apply --timeout 2s").kubeconfig(&kubeconfig).run()).says("cannot reach").says(&address);
}

#[test]
fn untrusted_certificate_gives_one_message_at_once() {
    let cluster = ControlPlane::shared();
    let other_ca = Webhook::renaming_size().client_config["caBundle"].clone();
    let kubeconfig = cluster.kubeconfig_at(
        &json!({"server": cluster.api.url, "certificate-authority-data": other_ca}),
        &json!({"token": SECRET}),
    );
    one_line(Cli::new("apply").kubeconfig(&kubeconfig).run()).says("certificate authority").never_says("--timeout");
}

#[test]
fn rejected_credentials_are_never_printed() {
    let cluster = ControlPlane::shared();
    let wrong = cluster.kubeconfig_for(&json!({"token": SECRET}));
    one_line(Cli::new("apply").kubeconfig(&wrong).run()).says("does not accept these credentials");
    Cli::new("apply --verbose").kubeconfig(&wrong).run().says("GET /apis").never_says(SECRET);

    for ending in ["exit 1", "exit 0"] {
        let exec = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "args": ["-c", format!("echo '\"{SECRET}\"'; {ending}")]});
        one_line(Cli::new("apply").kubeconfig(&cluster.kubeconfig_for(&json!({"exec": exec}))).run())
            .says("credential plugin");
    }
}

#[test]
fn denial_lists_every_missing_permission() {
    let scene = Scene::new();
    let apply =
        scene.release("apply", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&scene.cluster.kubeconfig_as("nobody"));
    let outcome = apply.run().exits(1).says("manifests rbac").says(&format!("list widgets.{}", scene.group));
    ["get", "list", "create", "patch"]
        .iter()
        .fold(outcome, |it, verb| it.says(&format!("{verb} customresourcedefinitions")));
}

#[test]
fn server_warnings_are_shown_once() {
    let scene = Scene::new();
    let deprecated = scene
        .widgets("v1*")
        .set("spec/versions/0/deprecated", true.into())
        .set("spec/versions/0/deprecationWarning", "use \"gadgets\"".into());
    scene.apply("1.0.0", &[&deprecated.clone().field("colour")]).exits(0);

    let outcome = scene.apply("2.0.0", &[&deprecated]).exits(0);

    assert_eq!(outcome.stderr.matches("warning: the API server warns: use \"gadgets\"").count(), 1, "{outcome:?}");
}

#[test]
fn bad_arguments_exit_2_before_any_request() {
    let proxy = Scene::new().proxy();
    let cases = [
        ("apply --allow nonsense", "no rule is called"),
        ("apply --allow stored-version-removed", "--migrate"),
        ("apply --allow too-large", "cannot be allowed"),
        ("apply --allow data-loss=typos.example.com", "not in the bundle"),
        ("apply --timeout 90", "such as"),
        ("apply --concurrency 0", "--concurrency"),
        ("prune ../x", "full name"),
        ("run --allow downgrade", "apply --allow downgrade"),
        ("run --leader-elect-renew-deadline 15s", "shorter than"),
        ("run --leader-elect-retry-period 9s", "time to renew"),
        ("run --leader-elect-retry-period 0s", "above zero"),
    ];
    for (words, message) in cases {
        Cli::new(words).kubeconfig(&proxy.kubeconfig).run().exits(2).says(message);
    }
    assert_eq!(proxy.count(|_| true), 0);
}

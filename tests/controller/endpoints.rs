//! The HTTP endpoints, and the alert rules that read them.

use std::{
    io::{Read, Write},
    net::TcpStream,
};

use crate::support::*;

fn exchange(replica: &Replica, request: &[u8]) -> String {
    let mut stream = TcpStream::connect(replica.http.url.trim_start_matches("http://")).unwrap();
    stream.set_read_timeout(Some(PATIENCE)).unwrap();
    // The server may hang up before it has read everything.
    let _ = stream.write_all(request);
    let mut answer = Vec::new();
    let ending = stream.read_to_end(&mut answer);
    assert!(
        !ending.is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock),
        "the connection was never closed"
    );
    String::from_utf8(answer).unwrap()
}

#[test]
fn endpoints_only_answer_reads_and_bound_size_and_time() {
    let scene = Scene::new();
    let replica = scene.leader("1.0.0", &[&scene.widgets("v1*")]);

    for path in ["/livez", "/healthz", "/readyz", "/metrics"] {
        assert!(
            exchange(&replica, format!("HEAD {path}?verbose HTTP/1.1\r\n\r\n").as_bytes()).starts_with("HTTP/1.1 200")
        );
        for method in ["POST", "PUT", "DELETE", "PATCH"] {
            let answer = exchange(&replica, format!("{method} {path} HTTP/1.1\r\n\r\n").as_bytes());
            assert!(answer.starts_with("HTTP/1.1 405") && answer.contains("allow: GET, HEAD"), "{answer}");
        }
    }
    assert!(exchange(&replica, b"GET /authorize HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 404"));
    let oversized = format!("GET /livez HTTP/1.1\r\nPadding: {}\r\n\r\n", "x".repeat(100_000));
    assert!(!exchange(&replica, oversized.as_bytes()).starts_with("HTTP/1.1 200"));
    assert_eq!(exchange(&replica, b"GET /livez HTTP/1.1\r\nNever-Finished: "), "");
    assert_eq!(replica.http.get("/healthz"), "ok\n");
}

#[test]
fn probe_does_not_wait_for_idle_connections_to_time_out() {
    let scene = Scene::new();
    let replica = scene.leader("1.0.0", &[&scene.widgets("v1*")]);
    let connect = |_| TcpStream::connect(replica.http.url.trim_start_matches("http://")).unwrap();
    let is_open = |stream: &TcpStream| {
        stream.set_nonblocking(true).unwrap();
        stream.peek(&mut [0]).is_err_and(|error| error.kind() == std::io::ErrorKind::WouldBlock)
    };

    // On a machine that stalls, they can time out all the same.
    wait_until("a probe to overtake them", || {
        let idle: Vec<TcpStream> = (0..600).map(connect).collect();
        assert!(exchange(&replica, b"GET /livez HTTP/1.1\r\n\r\n").starts_with("HTTP/1.1 200"));
        // The server holds 512, so the oldest 88 have made room for the newest, and one more for the probe.
        idle.iter().position(is_open) == Some(89) && idle[89..].iter().all(is_open)
    });
}

#[test]
fn address_in_use_is_a_clear_error() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    ControlPlane::shared()
        .cli("run --listen")
        .arg(taken.local_addr().unwrap().to_string())
        .run()
        .exits(1)
        .says("--listen");
}

#[test]
fn every_metric_is_documented_and_every_alert_reads_real_ones_and_has_advice() {
    let scene = Scene::new();
    let kubeconfig =
        scene.cluster.kubeconfig_for(&scene.cluster.client_certificate("installer", "system:masters", 4_000_000_000));
    let replica = scene.replica_with("", &kubeconfig, "1.2.3", &[&scene.widgets("v1*")]);
    replica.wait_until_ready();
    assert_eq!(replica.metric("bundle_info", &[("bundle", &scene.bundle), ("version", "1.2.3")]), Some(1.0));
    assert!(replica.metric("reconcile_duration_seconds_count", &[]) >= Some(1.0));

    let docs = |name: &str| format!("{}/docs/{name}", env!("CARGO_MANIFEST_DIR"));
    let manual = std::fs::read_to_string(docs("controller.md")).unwrap();
    let metrics = replica.http.get("/metrics");
    for name in metrics.as_str().unwrap().lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(name), "{name} is not documented");
    }
    let alerts = documents(docs("alerts.yaml"))[0]["groups"][0]["rules"].as_array().unwrap().clone();
    assert!(!alerts.is_empty());
    for alert in alerts {
        assert!(manual.contains(&format!("## {}", alert["alert"].as_str().unwrap())), "{alert}");
        let words = alert["expr"].as_str().unwrap().split(|it: char| !it.is_ascii_lowercase() && it != '_');
        // A labelled metric has no series while all is well, so the manual is the list.
        words
            .filter(|word| word.starts_with("crd_bootstrap"))
            .for_each(|name| assert!(manual.contains(&format!("`{name}`")), "{name}"));
    }
}

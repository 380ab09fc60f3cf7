//! `/livez`, `/healthz`, `/readyz` and `/metrics`. They only read what the process already knows.

use std::{future, sync::Arc};

use http::{Method, StatusCode};
use tokio::net::TcpListener;

use super::{
    Replica, Replicas,
    http::{Response, only_methods, respond, text},
    metrics::{CONTENT_TYPE, Metrics},
};

pub(super) async fn serve(replicas: Replicas, metrics: Metrics, listener: TcpListener) {
    super::http::serve(listener, move |request| {
        future::ready(answer(&replicas, &metrics, request.method(), request.uri().path()))
    })
    .await;
}

fn answer(replicas: &[Arc<Replica>], metrics: &Metrics, method: &Method, path: &str) -> Response {
    if !matches!(*method, Method::GET | Method::HEAD) {
        return only_methods("GET, HEAD");
    }
    match path {
        // Always OK, because a restart cures no outage or refusal. If a task dies, the process exits by itself.
        "/livez" | "/healthz" => text(StatusCode::OK, "ok"),
        "/readyz" => match replicas.iter().flat_map(|it| complaints(it)).collect::<Vec<_>>().as_slice() {
            [] => text(StatusCode::OK, "ok"),
            complaints => text(StatusCode::SERVICE_UNAVAILABLE, &complaints.join("\n")),
        },
        "/metrics" => respond(StatusCode::OK, CONTENT_TYPE, metrics.render(replicas)),
        _ => text(StatusCode::NOT_FOUND, "try /livez, /healthz, /readyz or /metrics"),
    }
}

fn complaints(replica: &Replica) -> Vec<String> {
    let prefix =
        if replica.settings.names_bundles { format!("bundle {}: ", replica.bundle.id().name) } else { String::new() };
    replica.health().complaints().into_iter().map(|complaint| format!("{prefix}{complaint}")).collect()
}

//! `/livez`, `/healthz`, `/readyz` and `/metrics`. They only read what the replica already knows.

use std::{future, sync::Arc};

use http::{Method, StatusCode};
use tokio::net::TcpListener;

use super::{
    Replica,
    http::{Response, only_methods, respond, text},
    metrics,
};

pub(super) async fn serve(replica: Arc<Replica>, listener: TcpListener) {
    super::http::serve(listener, move |request| {
        future::ready(answer(&replica, request.method(), request.uri().path()))
    })
    .await;
}

fn answer(replica: &Replica, method: &Method, path: &str) -> Response {
    if !matches!(*method, Method::GET | Method::HEAD) {
        return only_methods("GET, HEAD");
    }
    match path {
        // A restart mends neither an outage nor a refusal. If a task dies, the process exits by itself.
        "/livez" | "/healthz" => text(StatusCode::OK, "ok"),
        "/readyz" => match replica.health().complaints().as_slice() {
            [] => text(StatusCode::OK, "ok"),
            complaints => text(StatusCode::SERVICE_UNAVAILABLE, &complaints.join("\n")),
        },
        "/metrics" => respond(
            StatusCode::OK,
            metrics::CONTENT_TYPE,
            replica.metrics.render(&replica.health(), replica.leadership.is_held()),
        ),
        _ => text(StatusCode::NOT_FOUND, "try /livez, /healthz, /readyz or /metrics"),
    }
}

//! An authorization webhook that denies requests until every bundle's CRDs are usable, and the required objects exist.
//! It never allows anything.

use std::{
    net::{IpAddr, Ipv4Addr, SocketAddr},
    time::Duration,
};

use futures::future::join_all;
use http::{Method, Request, StatusCode};
use http_body_util::{BodyExt, Limited};
use hyper::body::{Body, Incoming};
use serde_json::{Value, json};
use tokio::{
    net::TcpListener,
    sync::watch,
    time::{Instant, sleep, timeout_at},
};

use super::{
    Replica, Replicas,
    http::{Response, only_methods, respond, text},
    required::Awaited,
};
use crate::{install::Installer, render::CrdReport, run::Mode, text::first_few};

pub(crate) const DEFAULT_ADDRESS: SocketAddr = SocketAddr::new(IpAddr::V4(Ipv4Addr::LOCALHOST), 10271);
pub(crate) const PATH: &str = "/authorize";
/// The first segments of discovery and health paths. With discovery denied, kubectl could not even show our reason.
pub(crate) const NEVER_DENIED: &[&str] = &["api", "apis", "openapi", "version", "healthz", "livez", "readyz"];

const MAX_REVIEW_BYTES: usize = 256 << 10;
const POLL_PERIOD: Duration = Duration::from_millis(250);
const MAX_POLL_PERIOD: Duration = Duration::from_secs(1);
/// For this long after the start, reviews wait for the first look at the cluster, so that restarting the pod in a
/// working cluster denies nobody. It is within the webhook's timeout.
const FIRST_LOOK: Duration = Duration::from_secs(1);

/// A bundle, and those of its CRDs that have not been seen usable.
type Waiting<'a> = (&'a Replica, Vec<&'a str>);

struct Position {
    has_looked: bool,
    /// The reason for denying; `None` once the gate is open, which is for good.
    closed: Option<String>,
}

pub(super) async fn serve(replicas: Replicas, listener: TcpListener) {
    let waiting: Vec<Waiting<'_>> = replicas.iter().map(|it| (&**it, it.bundle.crd_names().collect())).collect();
    // The bundles share one connection, and there is always one.
    let objects = Awaited::new(&replicas[0]);
    let (position, positions) = watch::channel(Position { has_looked: false, closed: reason(&waiting, &objects) });
    let first_look_due = Instant::now() + FIRST_LOOK;
    let serving = super::http::serve(listener, move |request| {
        let mut positions = positions.clone();
        answer(request, async move {
            let _ = timeout_at(first_look_due, positions.wait_for(|position| position.has_looked)).await;
            positions.borrow().closed.clone()
        })
    });
    tokio::join!(serving, open_when_usable(waiting, objects, &position));
}

/// It does not use the reconciler, so that no election, refusal or migration can keep a working cluster shut.
async fn open_when_usable(mut waiting: Vec<Waiting<'_>>, mut objects: Awaited<'_>, position: &watch::Sender<Position>) {
    loop {
        let (_, busy) = tokio::join!(join_all(waiting.iter_mut().map(strike_off_usable)), objects.strike_off_present());
        waiting.retain(|(_, crds)| !crds.is_empty());
        position.send_replace(Position { has_looked: true, closed: reason(&waiting, &objects) });
        if position.borrow().closed.is_none() {
            tracing::info!("the gate is open");
            return;
        }
        // Each missing object costs a request, so many are asked for less often.
        sleep(busy.clamp(POLL_PERIOD, MAX_POLL_PERIOD)).await;
    }
}

async fn strike_off_usable((replica, crds): &mut Waiting<'_>) {
    let installer = Installer::with_options(replica.cluster().await, replica.options.clone());
    // The other tasks report why the server cannot be asked.
    let (report, _) =
        installer.reconcile(&replica.bundle, crds, Mode::Look, Duration::from_secs(3), <_>::default()).await;
    // Nobody can be waiting for a CRD of which the bundle serves no version.
    let is_unwanted = |name: &str| replica.bundle.manifest(name).is_some_and(|it| it.spec().served().next().is_none());
    let is_there = |crd: &CrdReport| crd.is_served_as_meant() || is_unwanted(&crd.name);
    crds.retain(|name| !report.crds.iter().any(|crd| crd.name == *name && is_there(crd)));
}

fn reason(waiting: &[Waiting<'_>], objects: &Awaited<'_>) -> Option<String> {
    let crds = waiting.first().map(|(replica, crds)| {
        format!("the CRDs of the bundle {} ({})", replica.bundle.id().name, first_few(crds, crds.len()))
    });
    let missing =
        crds.into_iter().chain(objects.summary()).reduce(|crds, objects| format!("{crds}, and for {objects}"))?;
    Some(format!("the cluster is starting: it is waiting for {missing}; try again shortly"))
}

async fn answer(request: Request<Incoming>, reason: impl Future<Output = Option<String>>) -> Response {
    if request.uri().path() != PATH {
        return text(StatusCode::NOT_FOUND, &format!("try {PATH}"));
    }
    if request.method() != Method::POST {
        return only_methods("POST");
    }
    let too_large = || {
        text(StatusCode::PAYLOAD_TOO_LARGE, &format!("a review must be whole, and at most {MAX_REVIEW_BYTES} bytes"))
    };
    if request.body().size_hint().lower() > MAX_REVIEW_BYTES as u64 {
        return too_large();
    }
    let Ok(body) = Limited::new(request.into_body(), MAX_REVIEW_BYTES).collect().await else { return too_large() };
    let reason = reason.await;
    match serde_json::from_slice(&body.to_bytes()).ok().and_then(|review| verdict(&review, reason)) {
        Some(verdict) => respond(StatusCode::OK, "application/json", verdict.to_string()),
        None => text(StatusCode::BAD_REQUEST, "expected a SubjectAccessReview of authorization.k8s.io"),
    }
}

/// `None` if `review` is not one.
fn verdict(review: &Value, reason: Option<String>) -> Option<Value> {
    let api_version = review["apiVersion"].as_str().filter(|it| it.starts_with("authorization.k8s.io/"))?;
    let (resource, other) = (&review["spec"]["resourceAttributes"], &review["spec"]["nonResourceAttributes"]);
    if review["kind"] != "SubjectAccessReview" || resource.is_object() == other.is_object() {
        return None;
    }
    let first_segment = other["path"].as_str().and_then(|path| path.split('/').nth(1));
    let status = match reason.filter(|_| !first_segment.is_some_and(|segment| NEVER_DENIED.contains(&segment))) {
        Some(reason) => json!({"allowed": false, "denied": true, "reason": reason}),
        // No opinion: Node and RBAC decide.
        None => json!({"allowed": false}),
    };
    Some(json!({"apiVersion": api_version, "kind": "SubjectAccessReview", "status": status}))
}

//! Once something has been written, a failure still gives the report.

use std::sync::atomic::{AtomicBool, Ordering};

use crate::support::*;

/// Creates two CRDs. The write of the second meets `first`, and every request after that meets `later`.
fn assert_first_write_is_reported(first: Fault, later: Fault) {
    let scene: &Scene = Box::leak(Box::new(Scene::new()));
    let crds = [scene.gadgets("v1*"), scene.widgets("v1*")];
    let (proxy, names, has_begun) = (scene.proxy(), crds.each_ref().map(Crd::name), AtomicBool::new(false));
    proxy.intercept(move |request| {
        if has_begun.load(Ordering::SeqCst) {
            return Some(later.clone());
        }
        let is_other_written = |name: &String| !request.path.contains(name) && scene.api.has_crd(name);
        let is_second_write = request.is_crd_write() && names.iter().any(is_other_written);
        has_begun.fetch_or(is_second_write, Ordering::SeqCst);
        is_second_write.then(|| first.clone())
    });

    let apply = scene.release("apply --concurrency 1 --timeout 10s", "1.0.0", &crds.each_ref());
    let outcome = apply.kubeconfig(&proxy.kubeconfig).report().exits(1);

    let (written, unwritten): (Vec<_>, Vec<_>) =
        outcome.crds().into_iter().partition(|crd| scene.api.has_crd(crd["name"].as_str().unwrap()));
    assert_eq!((written.len(), unwritten.len()), (1, 1), "{outcome:?}");
    assert_eq!((&written[0]["action"], &written[0]["version"]), (&"create".into(), &"1.0.0".into()), "{outcome:?}");
    assert!(unwritten[0]["error"].is_string() && unwritten[0]["version"].is_null(), "{outcome:?}");
}

#[test]
fn outage_while_planning_again_keeps_the_report_of_earlier_writes() {
    assert_first_write_is_reported(Fault::Status(409), Fault::Status(503));
}

#[test]
fn credentials_that_expire_after_a_write_keep_the_report_of_it() {
    assert_first_write_is_reported(Fault::Status(401), Fault::Status(401));
}

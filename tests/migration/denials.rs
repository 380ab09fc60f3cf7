//! A server that denies what the run is known to have the right to.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::{requests::*, widgets::*};
use crate::support::*;

#[test]
fn rewrite_that_is_forbidden_several_times_in_a_row_is_retried() {
    let scene = Scene::new();
    seed(&scene, 3);
    let (proxy, tries) = (scene.proxy(), AtomicUsize::new(0));
    // Any request is tried twice, so it takes more denials of the same one.
    proxy.intercept(move |request| {
        let is_denied =
            is_rewrite(request) && request.path.contains("/w1?") && tries.fetch_add(1, Ordering::SeqCst) < 3;
        is_denied.then(|| Fault::Answer(403, forbidden()))
    });

    let outcome = migrate(&scene).kubeconfig(&proxy.kubeconfig).report();

    assert_migrated(&scene);
    assert_intact(&scene, 3);
    outcome.exits(0);
}

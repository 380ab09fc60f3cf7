//! The test proxy itself: a fault that is never injected must not pass for one that was survived.

use crate::support::*;

#[test]
#[should_panic = "never fired"]
fn fault_that_never_fired_fails_the_test() {
    let scene = Scene::new();
    let proxy = scene.proxy();
    proxy.intercept(|request| request.is_write().then_some(Fault::Drop));

    scene.release("plan", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&proxy.kubeconfig).run().exits(0);
}

#[test]
#[should_panic = "never fired"]
fn rule_that_is_replaced_before_it_fired_fails_the_test() {
    let scene = Scene::new();
    let proxy = scene.proxy();
    proxy.before(Request::is_write, || ());
    proxy.before(Request::is_dry_run, || ());

    scene.release("plan", "1.0.0", &[&scene.widgets("v1*")]).kubeconfig(&proxy.kubeconfig).run().exits(0);
}

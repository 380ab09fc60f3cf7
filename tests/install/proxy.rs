//! The test proxy and client: a fault that is never injected must not pass for one that was survived, and a fault
//! of the server must not pass for an answer.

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

#[test]
fn read_that_the_server_times_out_is_not_taken_for_a_404() {
    let proxy = Scene::new().proxy();
    proxy.once(|request| request.method == "GET", || Some(Fault::Status(504)));

    assert!(Api::new(&proxy.url).find("/version").is_some());
}

//! A CRD that serves no version.

use crate::support::*;

#[test]
fn crd_that_serves_nothing_is_not_usable_and_nothing_waits_for_it_if_that_is_meant() {
    let scene = Scene::new();
    let (unserved, served) = (scene.widgets("v1*-"), scene.widgets("v1*"));
    let replica = |version: &str, crd: &Crd| {
        let run = scene.release("run --leader-elect=false", version, &[crd]);
        Replica::start(run, &scene.cluster.scratch_file("log"))
    };

    assert_eq!(scene.apply("1.0.0", &[&unserved]).exits(0).crds()[0]["state"], "unserved");

    scene.release("status", "1.0.0", &[&unserved]).run().exits(1).says("unserved").says("no version is served");
    scene.release("status", "2.0.0", &[&served]).run().exits(1).says("not usable").says("install with");
    replica("1.0.0", &unserved).wait_until_ready();
    assert_eq!(scene.apply("2.0.0", &[&served]).exits(0).crds()[0]["state"], "usable");
}

//! Three replicas at three releases, under seeded faults. `CHAOS_SEED` chooses another sequence.

use std::thread;

use fastrand::Rng;
use rustix::process::Signal;
use serde_json::{Value, json};

use super::split_versions::frozen_leader_changes_nothing;
use crate::support::*;

/// Each release adds a field, and every third moves storage to a new version.
fn release(scene: &Scene, number: usize) -> [Crd; 2] {
    let versions: Vec<String> = (1..=1 + number / 3).map(|major| format!("v{major}")).collect();
    let versions = versions.join(" ") + "*";
    [scene.widgets(&versions), scene.gadgets(&versions)]
        .map(|crd| (0..=number).fold(crd, |crd, it| crd.field(&format!("f{it}"))))
}

fn release_of(crd: &Value) -> usize {
    crd["metadata"]["annotations"]["crd-bootstrap/version"]
        .as_str()
        .unwrap()
        .split('.')
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

#[derive(Clone, Copy, PartialEq)]
enum Condition {
    Well,
    Killed,
    Frozen,
    CutOff,
}

struct Member {
    replica: Replica,
    proxy: Proxy,
    release: usize,
    condition: Condition,
}

impl Member {
    fn start(scene: &Scene, server: &ApiServer, number: usize) -> Self {
        let proxy = Proxy::start(server);
        Self { replica: Self::launch(scene, &proxy, number), proxy, release: number, condition: Condition::Well }
    }

    fn launch(scene: &Scene, proxy: &Proxy, number: usize) -> Replica {
        scene.replica_with("", &proxy.kubeconfig, &format!("{number}.0.0"), &release(scene, number).each_ref())
    }

    fn harm(&mut self, condition: Condition) {
        self.condition = condition;
        match condition {
            Condition::Killed => self.replica.kill(),
            Condition::Frozen => self.replica.signal(Signal::STOP),
            Condition::CutOff => self.proxy.partition(true),
            Condition::Well => {}
        }
    }

    fn heal(&mut self, scene: &Scene) {
        match std::mem::replace(&mut self.condition, Condition::Well) {
            Condition::Killed => self.replica = Self::launch(scene, &self.proxy, self.release),
            Condition::Frozen => self.replica.signal(Signal::CONT),
            Condition::CutOff => self.proxy.partition(false),
            Condition::Well => {}
        }
    }

    fn leads(&self) -> bool {
        matches!(self.condition, Condition::Well | Condition::CutOff) && self.replica.is_leader()
    }
}

fn healthy_leader(members: &[Member]) -> Option<usize> {
    let leaders: Vec<usize> = (0..members.len()).filter(|&index| members[index].leads()).collect();
    // Replicas are asked in turn, so the first of two must still say so afterwards.
    assert!(leaders.len() < 2 || !members[leaders[0]].leads(), "two leaders");
    leaders.into_iter().rfind(|&index| members[index].condition == Condition::Well)
}

/// Checks every state that the CRDs pass through, until both are labelled `end`. Returns how many upgrades it saw.
fn audit(events: impl Iterator<Item = Value>) -> usize {
    let (mut latest, mut upgrades) = (std::collections::HashMap::<String, Value>::new(), 0);
    for event in events {
        let crd = &event["object"];
        assert!(event["type"] != "DELETED" && crd["metadata"]["deletionTimestamp"].is_null(), "{event}");
        if let Some(before) = latest.insert(crd["metadata"]["name"].to_string(), crd.clone()) {
            let storage =
                |crd: &Value| crd["spec"]["versions"].as_array().unwrap().iter().position(|it| it["storage"] == true);
            assert!(
                release_of(crd) >= release_of(&before) && storage(crd) >= storage(&before),
                "{before}\nbecame\n{crd}"
            );
            let is_upgrade = release_of(crd) > release_of(&before);
            assert_eq!(crd["spec"] != before["spec"], is_upgrade, "the spec changes once for each release");
            upgrades += usize::from(is_upgrade);
        }
        if latest.values().filter(|crd| crd["metadata"]["labels"]["end"].is_string()).count() == 2 {
            return upgrades;
        }
    }
    panic!("the watch ended early");
}

fn survive(scene: &Scene, servers: &[&ApiServer], rounds: usize) {
    let mut rng = Rng::with_seed(std::env::var("CHAOS_SEED").map_or(1, |seed| seed.parse().unwrap()));
    let events = scene.api.watch(&format!("{}?labelSelector=crd-bootstrap/bundle={}", crd_path(""), scene.bundle));
    let auditor = thread::spawn(|| audit(events));
    let mut members: Vec<Member> =
        (0..3).map(|index| Member::start(scene, servers[index % servers.len()], index)).collect();
    wait_until("a first install", || scene.api.has_crd(&scene.name));
    let (mut newest, mut objects) = (2, Vec::new());

    for round in 0..rounds {
        let leader = wait_for("a leader", || healthy_leader(&members));
        // It uses the latest field, which an older schema would prune.
        let widget =
            scene.widget("v1", &format!("w{round}"), &json!({format!("f{}", release_of(&scene.live())): "kept"}));
        wait_until("the field to be accepted", || scene.api.try_apply("owner", &widget).0 < 300);
        objects.push(widget);

        let victim = if rng.bool() { leader } else { rng.usize(..members.len()) };
        let bystander = (victim + rng.usize(1..members.len())) % members.len();
        [victim, bystander].into_iter().for_each(|index| members[index].heal(scene));
        match rng.choice([Condition::Killed, Condition::Frozen, Condition::CutOff, Condition::Well]).unwrap() {
            Condition::Well => {
                members[victim].replica.signal(Signal::TERM);
                assert_eq!(members[victim].replica.exit_code(), Some(0));
                members[victim].condition = Condition::Killed;
            }
            condition => members[victim].harm(condition),
        }
        // A replica that has gone comes back as the next release, so that upgrades go on under the faults.
        if members[victim].condition == Condition::Killed {
            newest += 1;
            members[victim].release = newest;
        }
    }

    members.iter_mut().for_each(|member| member.heal(scene));
    members.iter().for_each(|member| member.replica.wait_until_ready());
    wait_until("the newest to lead", || {
        healthy_leader(&members).is_some_and(|leader| members[leader].release == newest)
    });
    for crd in release(scene, newest) {
        let live = scene.api.merge(&crd_path(&crd.name()), "test", &json!({"metadata": {"labels": {"end": "yes"}}}));
        assert_eq!((release_of(&live), &live["spec"]["versions"]), (newest, &crd.0["spec"]["versions"]));
    }
    let upgrades = auditor.join().unwrap();
    println!("{rounds} rounds, {upgrades} upgrades of a CRD, ending at release {newest}");
    assert!(upgrades >= 2);
    for object in objects {
        assert_eq!(scene.api.get(&scene.api.path_of(&object))["spec"], object["spec"]);
    }
}

#[test]
fn three_releases_survive_thirty_rounds_of_faults() {
    survive(&Scene::new(), &[ControlPlane::shared()], 30);
}

#[test]
fn three_releases_survive_faults_with_two_api_servers_on_one_etcd() {
    let cluster = ControlPlane::start();
    let second = cluster.second_server();
    survive(&Scene::on(&cluster), &[&cluster, &second], 10);
    frozen_leader_changes_nothing(&Scene::on(&cluster), &second, true);
}

//! Migrations under random faults, with two API servers and clients that write throughout.
//!
//! `MIGRATION_SEED` picks the faults and `MIGRATION_ROUNDS` says how many.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, RwLock},
    thread,
    time::Duration,
};

use fastrand::Rng;
use serde_json::{Value, json};

use super::{requests::*, webhooks::*, widgets::*};
use crate::support::*;

const SEEDED: usize = 12;
/// No client writes this widget, so only the binary can damage it.
const VICTIM: &str = "w5";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Trouble {
    Denial,
    HeldCreate,
    HandTrim,
    LossyConversion,
    DroppedField,
    LateValue,
    ConversionOutage,
    Kill,
    Timeout,
    Passing403,
}

const TROUBLES: [Trouble; 10] = {
    use Trouble::*;
    [
        Denial,
        HeldCreate,
        HandTrim,
        LossyConversion,
        DroppedField,
        LateValue,
        ConversionOutage,
        Kill,
        Timeout,
        Passing403,
    ]
};

/// For each object and field, the last acknowledged value, then any later ones whose fate is unknown.
#[derive(Default)]
struct Ledger(Mutex<BTreeMap<(String, &'static str), Vec<Value>>>);

impl Ledger {
    fn write(&self, scene: &Scene, api: &Api, version: &str, name: &str, field: &'static str, value: Value) {
        let path = format!("{}/{name}?fieldManager=client&force=true", scene.widgets_path(version));
        let widget = scene.widget(version, name, &json!({field: value}));
        let answer = api.try_call("PATCH", &path, "application/apply-patch+yaml", Some(&widget));
        let (mut entries, key) = (self.0.lock().unwrap(), (name.to_owned(), field));
        match answer {
            Some((200 | 201, object)) if object["spec"][field] == value => drop(entries.insert(key, vec![value])),
            None | Some((500.., _)) => entries.get_mut(&key).into_iter().for_each(|values| values.push(value.clone())),
            Some(_) => {}
        }
    }

    #[track_caller]
    fn assert_kept(&self, scene: &Scene) {
        for ((name, field), values) in self.0.lock().unwrap().iter() {
            let object = in_etcd(scene, name);
            assert!(values.contains(&object["spec"][field]), "{field} should be one of {values:?}: {object}");
            assert!(owns(&object, "client", field), "{field} has lost its owner: {object}");
        }
        assert_intact(scene, SEEDED);
    }
}

/// What the clients and the faults of one round share.
struct Round {
    scene: Scene<'static>,
    servers: [Api; 2],
    ledger: Ledger,
    /// Clients keep off during a conversion outage, in which the server itself would wipe their managedFields.
    traffic: RwLock<()>,
    converter: Webhook,
    is_troubled: Flag,
}

impl Round {
    /// Runs `work` while a client of each server writes through both versions.
    fn under_load<T>(&self, rng: &mut Rng, work: impl FnOnce() -> T) -> T {
        struct Stop(Flag);
        impl Drop for Stop {
            fn drop(&mut self) {
                self.0.set(true);
            }
        }
        thread::scope(|scope| {
            let stop = Stop(Flag::default());
            for (client, api) in self.servers.iter().enumerate() {
                let (mut rng, is_done) = (rng.fork(), stop.0.clone());
                scope.spawn(move || {
                    while !is_done.is_raised() {
                        thread::sleep(Duration::from_millis(rng.u64(..80)));
                        let (version, name) =
                            (["v1alpha1", "v1"][rng.usize(..2)], format!("c{client}-{}", rng.u8(..12)));
                        let _traffic = self.traffic.read().unwrap();
                        self.ledger.write(&self.scene, api, version, &name, "size", rng.u32(..).into());
                    }
                });
            }
            work()
        })
    }

    /// Sets up a fault that strikes at one of the binary's rewrites.
    fn arm(self: &Arc<Self>, trouble: Trouble, proxy: &Proxy, rng: &mut Rng, is_doomed: &Flag) {
        let (round, moment, is_doomed) = (self.clone(), after(rng.usize(..SEEDED - 4), is_rewrite), is_doomed.clone());
        match trouble {
            Trouble::LateValue => proxy.before(moment, move || {
                round.ledger.write(&round.scene, &round.servers[0], "v1alpha1", "late", "note", "late".into());
            }),
            Trouble::ConversionOutage => proxy.before(moment, move || {
                let (round, is_down) = (round.clone(), Flag::default());
                let down = is_down.clone();
                thread::spawn(move || {
                    let _traffic = round.traffic.write().unwrap();
                    round.converter.set_up(false);
                    down.set(true);
                    thread::sleep(Duration::from_millis(500));
                    round.converter.set_up(true);
                });
                wait_until("the outage", || is_down.is_raised());
            }),
            Trouble::Kill => proxy.once(moment, move || {
                is_doomed.set(true);
                Some(Fault::Hang)
            }),
            Trouble::Passing403 => proxy.once(moment, || Some(Fault::Answer(403, forbidden()))),
            _ => {}
        }
    }

    /// The admission webhook that `trouble` needs.
    fn admission(&self, trouble: Trouble, rng: &mut Rng) -> Option<Webhook> {
        let (is_troubled, code, spares_dry_runs) =
            (self.is_troubled.clone(), [403, 404, 409][rng.usize(..3)], rng.bool());
        let is_hit = move |it: &Value| it["name"] == VICTIM && (is_real_update(it) || !spares_dry_runs);
        match trouble {
            Trouble::Denial => Some(validating(&self.scene, move |it| {
                if is_hit(it) && is_troubled.is_raised() { deny(it, code) } else { allow() }
            })),
            // It lets the value be put back.
            Trouble::DroppedField => {
                Some(mutating(
                    &self.scene,
                    move |it| {
                        if is_hit(it) && is_troubled.set(false) { drop_colour() } else { allow() }
                    },
                ))
            }
            _ => None,
        }
    }
}

fn play(cluster: &'static ControlPlane, second: &Api, trouble: Trouble, rng: &mut Rng) {
    let is_troubled = Flag::raised();
    let is_lossy = if trouble == Trouble::LossyConversion { is_troubled.clone() } else { Flag::default() };
    let round = Arc::new(Round {
        scene: Scene::on(cluster),
        servers: [cluster.api.clone(), second.clone()],
        ledger: Ledger::default(),
        traffic: RwLock::default(),
        converter: converting(move |object| {
            if is_lossy.is_raised() {
                lose_colour(object, VICTIM);
            }
        }),
        is_troubled,
    });
    let scene = &round.scene;
    let has_webhook = rng.bool() || [Trouble::LossyConversion, Trouble::ConversionOutage].contains(&trouble);
    let conversion = if has_webhook { round.converter.conversion() } else { json!({"strategy": "None"}) };
    let widgets = |versions| coloured(scene, versions).set("spec/conversion", conversion.clone());
    seed_with(scene, &widgets("v1alpha1* v1").field("note"), "v1alpha1", SEEDED);
    if trouble == Trouble::HandTrim {
        scene.apply("1.1.0", &[&widgets("v1alpha1 v1*").field("note")]).exits(0);
        trim_stored_versions(scene, "kubectl-patch");
    }
    let (proxy, is_doomed, _webhook) = (scene.proxy(), Flag::default(), round.admission(trouble, rng));
    round.arm(trouble, &proxy, rng, &is_doomed);
    let held = (trouble == Trouble::HeldCreate).then(|| HeldCreate::prepare(scene, Duration::from_millis(2500)));
    held.iter().for_each(|held| held.begin(scene, &spec_of(9)));
    let command = format!("apply --migrate --drain-time {}", if held.is_some() { "5s" } else { "1500ms" });
    let migrate = || scene.release(&command, "2.0.0", &[&widgets("v1*")]);
    let timeout =
        if trouble == Trouble::Timeout { format!("--timeout {}ms", rng.u32(500..4000)) } else { String::new() };

    let mut process = start(scene, migrate().flags(&timeout).kubeconfig(&proxy.kubeconfig));
    round.under_load(rng, || wait_until("the run to end", || process.has_exited() || is_doomed.is_raised()));
    process.kill();
    eprintln!("{}", process.log());
    held.iter().for_each(HeldCreate::finish);
    drop(round.traffic.read());

    round.ledger.assert_kept(scene);
    if process.exit_code() != Some(0) {
        let is_served = live_version(scene, "v1alpha1")["served"] == true;
        assert!(is_served || scene.versions_in_etcd() == "v1", "v1alpha1 is unserved, with objects left in it");
        round.is_troubled.set(false);
        if round.ledger.0.lock().unwrap().remove(&("late".into(), "note")).is_some() {
            assert_served(scene, "v1alpha1");
            scene.api.delete(&(scene.widgets_path("v1alpha1") + "/late"));
        }
        round.under_load(rng, || migrate().report()).exits(0);
        round.ledger.assert_kept(scene);
    }
    assert!(!round.ledger.0.lock().unwrap().contains_key(&("late".into(), "note")), "the note is hidden");
    assert_moved(scene);
    held.iter().for_each(|_| assert_eq!(in_etcd(scene, "held")["spec"], spec_of(9)));
    // Its webhooks end with the round.
    scene.api.remove_crd(&scene.name);
}

#[test]
fn every_acknowledged_value_and_owner_survives_migrations_under_random_faults() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse::<u64>().unwrap());
    let (seed, rounds) = (setting("MIGRATION_SEED", 1), setting("MIGRATION_ROUNDS", TROUBLES.len() as u64));
    let cluster: &ControlPlane = Box::leak(Box::new(ControlPlane::start()));
    let second = cluster.second_server();
    announce_second_server(cluster);
    let (mut rng, mut deck) = (Rng::with_seed(seed), Vec::new());

    for number in 1..=rounds {
        // Each fault comes once before any comes again.
        if deck.is_empty() {
            deck = TROUBLES.to_vec();
            rng.shuffle(&mut deck);
        }
        let trouble = deck.pop().unwrap();
        // The harness shows this if the test fails.
        eprintln!("MIGRATION_SEED={seed}, round {number}: {trouble:?}");
        play(cluster, &second.api, trouble, &mut rng.fork());
    }
    cluster.stop();
}

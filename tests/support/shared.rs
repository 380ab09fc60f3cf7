//! One control plane for each suite. Its tests keep out of each other's way by API group and bundle name.

use std::{
    cell::RefCell,
    collections::BTreeMap,
    panic::Location,
    path::Path,
    sync::{Arc, Mutex, OnceLock},
};

use super::ControlPlane;

type Slot = Arc<OnceLock<&'static ControlPlane>>;

static BY_SUITE: Mutex<BTreeMap<&Path, Slot>> = Mutex::new(BTreeMap::new());

thread_local! {
    /// Each test has a thread of its own, so this lasts as long as the test.
    static IN_USE: RefCell<Vec<Slot>> = const { RefCell::new(Vec::new()) };
}

impl ControlPlane {
    /// That of the caller's folder. Suites run in turn, so it stops those of others that no test uses any more.
    #[track_caller]
    pub fn shared() -> &'static Self {
        Self::shared_by(Path::new(Location::caller().file()).parent().unwrap())
    }

    pub fn shared_by(suite: &'static Path) -> &'static Self {
        let mut slots = BY_SUITE.lock().unwrap();
        let slot = slots.entry(suite).or_default().clone();
        let idle: Vec<_> = slots.extract_if(.., |_, slot| Arc::strong_count(slot) == 1).collect();
        drop(slots);
        idle.iter().filter_map(|(_, slot)| slot.get()).for_each(|cluster| cluster.shut_down());
        IN_USE.with_borrow_mut(|slots| slots.push(slot.clone()));
        slot.get_or_init(|| Box::leak(Box::new(Self::start())))
    }
}

//! Keeps the clients' requests within what a migration promises to survive.

use std::{
    sync::{Arc, Mutex, RwLock, RwLockWriteGuard},
    time::{Duration, Instant},
};

use crate::support::wait_until;

/// Longer than the slow webhook holds a request, and shorter than `actors::WAIT`.
const STRAGGLING: Duration = Duration::from_millis(1800);

#[derive(Clone, Default)]
pub struct Traffic {
    gate: Arc<RwLock<()>>,
    /// When each request in flight began.
    in_flight: Arc<Mutex<Vec<Instant>>>,
}

impl Traffic {
    pub fn carry<T>(&self, request: impl FnOnce() -> T) -> T {
        let _open = self.gate.read().unwrap();
        let began = Instant::now();
        self.in_flight.lock().unwrap().push(began);
        let answer = request();
        self.in_flight.lock().unwrap().retain(|it| *it != began);
        answer
    }

    /// For a conversion outage, in which the server itself would wipe the managedFields of what clients write.
    pub fn stop(&self) -> RwLockWriteGuard<'_, ()> {
        self.gate.write().unwrap()
    }

    /// No real request outlasts the default drain time. On a busy machine one can outlast the soak's short one, so
    /// the binary is then held up as a longer one would hold it.
    pub fn wait_for_stragglers(&self) {
        wait_until("a slow request", || self.in_flight.lock().unwrap().iter().all(|it| it.elapsed() < STRAGGLING));
    }
}

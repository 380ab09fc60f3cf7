//! How work tells a display how far it is.

use std::sync::atomic::{AtomicBool, Ordering};

/// Told how far a call of the [`Installer`](crate::Installer) is. Its methods must not block.
pub trait Progress: Send + Sync {
    /// A stage of `total` units begins. `stage` is a word for people, such as "checking", and may change in a release.
    fn begin(&self, _stage: &'static str, _total: usize) {}

    /// The stage has more units than were known at its start.
    fn extend(&self, _units: usize) {}

    /// Some units of the stage are done.
    fn advance(&self, _units: usize) {}
}

pub(super) struct Silent;

impl Progress for Silent {}

/// Shows the bundles' shares of a stage as one.
pub(super) struct Summed<'a> {
    display: &'a dyn Progress,
    has_begun: AtomicBool,
}

impl<'a> Summed<'a> {
    pub fn new(display: &'a dyn Progress) -> Self {
        Self { display, has_begun: AtomicBool::new(false) }
    }

    pub fn reset(&self) {
        self.has_begun.store(false, Ordering::Relaxed);
    }
}

impl Progress for Summed<'_> {
    fn begin(&self, stage: &'static str, total: usize) {
        match self.has_begun.swap(true, Ordering::Relaxed) {
            true => self.display.extend(total),
            false => self.display.begin(stage, total),
        }
    }

    fn extend(&self, units: usize) {
        self.display.extend(units);
    }

    fn advance(&self, units: usize) {
        self.display.advance(units);
    }
}

//! How work tells a display how far it is.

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

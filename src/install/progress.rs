//! How work tells a display how far it is.

pub(crate) trait Progress: Send + Sync {
    /// Starts a stage of `total` units.
    fn begin(&self, _stage: &'static str, _total: usize) {}

    /// Adds units that were not known at the start.
    fn extend(&self, _units: usize) {}

    fn advance(&self, _units: usize) {}
}

pub(crate) struct Silent;

impl Progress for Silent {}

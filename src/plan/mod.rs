//! A bundle and facts about a cluster in, a `Plan` of actions and findings out. No I/O, no clock, no async.

mod conversion;
mod decide;
mod live;
pub(crate) mod managed_fields;
pub(crate) mod names;
mod objects;
pub(crate) mod offline;
mod ownership;
pub(crate) mod permissions;
mod policy;
mod precedence;
pub(crate) mod probe;
#[cfg(test)]
mod properties;
pub(crate) mod prune;
mod report;
mod rule;
mod schema;
mod size;
mod stamps;
mod step;
mod update;
pub(crate) mod write;

pub(crate) use decide::decide;
pub(crate) use live::Live;
pub(crate) use objects::{Depth, Inspection, Tally, object_name};
pub(crate) use ownership::FIELD_MANAGER;
pub(crate) use policy::{Allowance, DEFAULT_MAX_CRD_BYTES, Policy};
pub(crate) use precedence::newer_leader;
pub use report::{Action, CrdReport, Finding, Report, Severity, State};
pub(crate) use rule::Kind as RuleKind;
pub use rule::{Rule, UnknownRule};
pub(crate) use stamps::{BUNDLE_LABEL, Stamps, VERSION_ANNOTATION};
pub(crate) use step::{Step, Work};
pub(crate) use update::Update;

use crate::bundle::BundleId;

#[derive(Clone, Debug)]
pub(crate) struct Plan {
    pub bundle: BundleId,
    pub steps: Vec<Step>,
}

impl Plan {
    pub fn is_refused(&self) -> bool {
        self.steps.iter().any(Step::is_refused)
    }

    pub fn is_stopped(&self) -> bool {
        self.steps.iter().any(Step::is_stopped)
    }

    /// Check everything, then write: one refusal stops every write.
    pub fn hold_all_if_refused(&mut self) {
        if self.is_refused() {
            self.hold_unwritten();
        }
    }

    pub fn hold_unwritten(&mut self) {
        self.steps.iter_mut().for_each(|step| step.held = !step.is_written && step.error.is_none());
    }

    /// The controller's gentler hold: missing CRDs are still created, and those at our version repaired.
    pub fn hold_upgrades(&mut self) {
        for step in &mut self.steps {
            step.held |= step.is_upgrade();
        }
    }

    pub fn report(&self) -> Report {
        Report { bundle: self.bundle.clone(), crds: self.steps.iter().map(Step::report).collect() }
    }
}

//! A bundle and facts about a cluster in, decisions and findings out. No I/O, no clock, no async.

mod allowance;
pub(crate) mod baseline;
mod change;
mod clients;
pub(crate) mod conversion;
mod decide;
pub(crate) mod doctor;
mod external;
mod finding;
mod foreign_owner;
pub(crate) mod immutable;
pub(crate) mod lint;
mod live;
pub(crate) mod managed_fields;
pub(crate) mod migration;
pub(crate) mod names;
mod objects;
#[cfg(feature = "cli")]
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
pub(crate) mod restore;
pub(crate) mod revert;
mod rule;
pub(crate) mod run;
mod schema;
mod shell;
mod size;
mod stamps;
#[cfg(test)]
pub(crate) mod testing;
mod units;
mod update;
mod wording;
pub(crate) mod write;

pub(crate) use allowance::Allowance;
pub(crate) use change::Change;
use change::{Decision, Work};
pub use finding::{Finding, Severity};
pub(crate) use live::Live;
#[cfg(feature = "cli")]
pub(crate) use live::Revision;
pub(crate) use objects::{Depth, Hidden, Inspection, Losses, Object, ObjectName, Tally, Verdict};
pub(crate) use ownership::FIELD_MANAGER;
#[cfg(feature = "cli")]
pub(crate) use policy::DEFAULT_MAX_CRD_BYTES;
pub(crate) use policy::Policy;
pub(crate) use precedence::newer_leader;
pub use report::{Action, CrdReport, Report, State};
#[cfg(feature = "cli")]
pub(crate) use report::{Delay, Detail};
#[cfg(feature = "cli")]
pub(crate) use rule::Kind as RuleKind;
pub use rule::{Rule, UnknownRule};
pub(crate) use shell::Shell;
pub(crate) use stamps::{BUNDLE_LABEL, Stamps, VERSION_ANNOTATION};
pub(crate) use update::{Resume, Update};
pub(crate) use wording::Wording;

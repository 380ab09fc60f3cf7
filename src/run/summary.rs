//! What a run has found and done, as data. `render` words it.

use std::fmt;

use super::Reason;
use crate::{
    model::{Action, Allowance, ApiVersion, BundleId, Definition, Policy, Revision, Rule, State},
    rules::{Finding, ManifestCount, references::Unsearched},
};

pub(crate) struct Summary {
    pub bundle: BundleId,
    /// By name, then the orphans.
    pub crds: Vec<CrdSummary>,
    pub unused_allowances: Vec<Allowance>,
}

pub(crate) struct CrdSummary {
    pub name: String,
    pub action: Action,
    pub reason: Option<Reason>,
    /// What a rollback has had to leave, in the words of the work that made it.
    pub remarks: Vec<String>,
    /// Whether it has ended the probe of another run, and written nothing else.
    pub has_ended_probe: bool,
    /// Errors first.
    pub findings: Vec<Finding>,
    pub changed_by: Vec<String>,
    pub state: Option<State>,
    pub version: Option<String>,
    pub stored_versions: Vec<ApiVersion>,
    pub object_count: Option<usize>,
    pub manifests: ManifestCount,
    pub unsearched: Unsearched,
    /// Why the action could not be finished, and what came of that.
    pub unfinished: Vec<Unfinished>,
    pub not_rehearsed: Vec<Unrehearsed>,
    pub detail: Detail,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unfinished {
    /// It cannot be migrated, because it is not there.
    Absent,
    /// It has gone stale again and again.
    Contested,
    /// Its write was taken back again and again, on a suspicion.
    Busy,
    /// A fault of ours: the run and its work disagree.
    Impossible,
    /// In the words of the work that failed.
    Failed(String),
    /// The rollback that these findings called for has failed.
    NotTakenBack(String, Vec<Finding>),
    /// The rollback after a failure, a refusal or a hold has failed.
    NotPutBack(String),
    MigrationStopped {
        have_objects_moved: bool,
    },
}

/// What a plan could not try without writing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unrehearsed {
    UntilRedefined(ApiVersion),
    /// With the error that kept them from being dry-run, if there was one.
    Rewrites(Option<String>),
    Rules(ApiVersion),
    RoundTrip,
}

/// What diffs, Events, metrics and the controller's schedule need besides the public fields.
#[derive(Clone, Default)]
pub(crate) struct Detail {
    pub revision: Option<Revision>,
    /// The bundle named in its label.
    pub bundle: Option<String>,
    /// Whether it is established and named, in discovery or not.
    pub is_established: bool,
    pub is_repair: bool,
    /// Whether another field manager has replaced the versions under our stamps.
    pub is_overwritten: bool,
    /// Whether the change would bring this release to a CRD that has another.
    pub is_upgrade: bool,
    /// Whether the spec was written for the change, though that may have been rolled back.
    pub has_tried: bool,
    /// Whether the change was made in full.
    pub is_written: bool,
    /// Whether any of it stands in the cluster.
    pub is_changed: bool,
    /// Whether the write put back fields that another manager's schemas had been pruning.
    pub has_put_back_fields: bool,
    /// The refusals, if storage was moved and moved back because the conversion webhook loses values.
    pub lossy_conversion: Vec<Finding>,
    pub delay: Option<Delay>,
    /// In a plan: the live definition, if there is one, and the one that would replace it.
    pub diff: Option<(Option<Definition>, Definition)>,
}

/// Why the leader leaves a change for later.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Delay {
    /// Someone else's probe may be under way.
    Probe,
    /// Repairs after a rival are paused.
    Pause,
}

/// Left out, because a definition would fill the screen.
impl fmt::Debug for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

impl Summary {
    pub fn is_refused(&self) -> bool {
        self.crds.iter().any(|crd| crd.action == Action::Refused)
    }

    fn uses(&self, allowance: &Allowance, policy: &Policy) -> bool {
        self.crds.iter().any(|crd| {
            let covers = |rule, path| {
                allowance.is_in_force(rule, policy.release.as_ref()) && allowance.covers(rule, &crd.name, path)
            };
            crd.findings.iter().any(|it| it.is_allowed && covers(it.rule, it.path.as_deref()))
                || matches!(crd.reason, Some(Reason::RollingBack(_))) && covers(Rule::Downgrade, None)
        })
    }
}

/// An allowance that several bundles have is unused only if none uses it, and the last of them then names it. One for a
/// whole rule or CRD is often given as a flag just in case, so it is never named.
pub(super) fn find_unused_allowances(summaries: &mut [Summary], policies: &[&Policy]) {
    for (index, policy) in policies.iter().enumerate() {
        let is_unused = |it: &&Allowance| {
            let mut holders = summaries.iter().zip(policies).filter(|(_, policy)| policy.allowances.contains(it));
            (it.path.is_some() || it.release.is_some() || it.origin.is_some())
                && !policies[index + 1..].iter().any(|later| later.allowances.contains(it))
                && !holders.any(|(summary, policy)| summary.uses(it, policy))
        };
        summaries[index].unused_allowances = policy.allowances.iter().filter(is_unused).cloned().collect();
    }
}

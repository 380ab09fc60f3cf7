//! What a run asks for, and the facts that it takes back.

use super::{Check, Ending, Phase};
use crate::{
    bundle::ApiVersion,
    plan::{Change, Finding, Live, ObjectName, State, Verdict, names::Claimant},
};

/// Work on several CRDs that can be done at once.
pub(crate) enum Batch<'a> {
    Read {
        crds: Vec<&'a str>,
        with_orphans: bool,
        /// How often the most contested of them has been read before.
        attempt: u32,
    },
    Check(Check, Vec<Proposal<'a>>),
    Write(Phase, Vec<Approved<'a>>),
    Undo(Vec<Undo<'a>>),
    End(Ending, Vec<Subject<'a>>),
}

#[derive(Clone, Copy)]
pub(crate) struct Proposal<'a> {
    pub crd: &'a str,
    pub live: Option<&'a Live>,
    pub change: &'a Change,
}

/// The right to write to the cluster. Every such request takes one, and only `plan/` can make one.
#[derive(Clone, Copy)]
pub(crate) struct Permit(pub(super) ());

impl Permit {
    /// Backups and restores are no runs, and have checks of their own.
    pub(in crate::plan) fn outside_runs() -> Self {
        Self(())
    }
}

/// A change that has passed every check, in a run that nothing holds.
#[derive(Clone, Copy)]
pub(crate) struct Approved<'a> {
    pub permit: Permit,
    pub crd: &'a str,
    pub change: &'a Change,
    /// The CRD as last seen, and as the change was planned from it.
    pub live: Option<&'a Live>,
    pub planned: Option<&'a Live>,
    pub notes: &'a Notes,
}

/// What one phase leaves for a later one.
#[derive(Clone, Debug, Default)]
pub(crate) struct Notes {
    /// Whether a write under an earlier definition may still be running.
    pub is_undrained: bool,
    /// Whether the objects have passed a trial of the update.
    pub is_tried: bool,
    /// Whether an earlier write of this run was taken back on a suspicion that the next check did not bear out.
    pub was_taken_back: bool,
    /// The objects that are most likely to lose a value in conversion.
    pub suspects: Vec<ObjectName>,
    /// The resourceVersion of the first write under which clients could store what the old definition cannot hold.
    pub written_at: Option<String>,
}

pub(crate) enum Undo<'a> {
    /// `forgets` is for a migration that will not go on, so that what its rehearsal saved goes too.
    Probe {
        permit: Permit,
        crd: &'a str,
        forgets: bool,
    },
    Widening(Approved<'a>),
}

/// A CRD whose state is wanted.
#[derive(Clone, Copy)]
pub(crate) struct Subject<'a> {
    pub crd: &'a str,
    pub live: Option<&'a Live>,
    /// Whether this run has written its spec.
    pub is_redefined: bool,
    pub is_created: bool,
}

pub(crate) struct Fact {
    pub crd: String,
    /// A later copy of the CRD, if the work has seen one.
    pub live: Option<Live>,
    pub outcome: Outcome,
}

#[derive(Clone)]
pub(crate) enum Outcome {
    /// `live` is the CRD, or `None` if there is none.
    Read,
    /// `live` carries the bundle's label and is not in the bundle.
    Orphan {
        objects: Option<usize>,
    },
    /// The server would store what it has already.
    Same,
    /// Admission denies a write that would change only our stamps.
    Locked {
        by: String,
    },
    Inspected(Verdict),
    /// An object is stored in this version, which is no longer defined.
    Stranded(ApiVersion),
    Done(Done),
    /// A check has ended, with a refusal that no allowance lifts if it has one.
    Vetoed(Option<Finding>),
    /// A write was taken back, for these findings. With none, a value may be at risk and another check will tell.
    Reverted {
        findings: Vec<Finding>,
        stays: Option<String>,
    },
    /// As `Reverted`, because the conversion webhook loses values.
    Lossy {
        findings: Vec<Finding>,
        stays: Option<String>,
    },
    /// The CRD has changed since it was read.
    Stale,
    Failed(String),
    Seen(State),
}

/// A check or a phase has ended. Its findings may still refuse the change.
#[derive(Clone, Default)]
pub(crate) struct Done {
    pub findings: Vec<Finding>,
    pub objects: Option<usize>,
    pub not_rehearsed: Option<String>,
    pub notes: Notes,
}

impl<'a> Proposal<'a> {
    pub fn claimant(&self) -> Claimant<'a> {
        Claimant { crd: self.crd, wanted: self.change.target().map(|target| target.spec.names()), live: self.live }
    }
}

impl Fact {
    pub fn new(crd: &str, outcome: Outcome) -> Self {
        Self { crd: crd.to_owned(), live: None, outcome }
    }

    pub fn with(self, live: Option<Live>) -> Self {
        Self { live, ..self }
    }
}

impl Outcome {
    pub fn passed() -> Self {
        Self::Done(Done::default())
    }

    pub fn found(findings: impl IntoIterator<Item = Finding>) -> Self {
        Self::Done(Done { findings: findings.into_iter().collect(), ..Done::default() })
    }

    pub fn noted(notes: Notes) -> Self {
        Self::Done(Done { notes, ..Done::default() })
    }
}

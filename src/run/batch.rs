//! What a run asks for, and the facts that it takes back.

use super::{Alarm, Check, Ending, Phase, Rollback, Unrehearsed};
use crate::{
    change::{Change, probe::Relaxation},
    model::{ApiVersion, Live, ObjectName, Retirement, State},
    rules::{Claimant, Finding, Verdict, references::Unsearched},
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
    /// For changes that will not go on.
    Rollback(Vec<Reversal<'a>>),
    End(Ending, Vec<Subject<'a>>),
}

#[derive(Clone, Copy)]
pub(crate) struct Proposal<'a> {
    pub crd: &'a str,
    pub live: Option<&'a Live>,
    pub change: &'a Change,
}

/// The right to write to the cluster. Every such request takes one, and only `run/` can make one.
#[derive(Clone, Copy)]
pub(crate) struct Permit(pub(super) ());

impl Permit {
    /// With the merge patch for it. A relaxed probe narrows nothing and carries its way back, so it needs no check.
    pub fn to_relax(live: &Live, how: Relaxation) -> Option<(Vec<u8>, Self)> {
        Some((how.begin(live)?, Self(())))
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

pub(crate) struct Reversal<'a> {
    pub permit: Permit,
    pub live: &'a Live,
    pub rollback: Rollback,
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
    /// What names the versions that go.
    Surveyed(Vec<Finding>, Unsearched),
    Inspected(Verdict),
    /// An object is stored in this version, which is no longer defined.
    Stranded(ApiVersion),
    Done(Done),
    /// A check has ended, with findings that no allowance changes.
    Vetoed(Vec<Finding>),
    /// A phase has raised this alarm, and its rollback was made: with remarks on what stays, or an error.
    Alarmed(Alarm, Result<Vec<String>, String>),
    /// With remarks on what stays.
    RolledBack(Vec<String>),
    /// The CRD has changed since it was read.
    Stale,
    Failed(String),
    /// The work that was asked for does not fit the change.
    Impossible,
    Seen(State),
}

/// A check or a phase has ended. Its findings may still refuse the change.
#[derive(Clone, Default)]
pub(crate) struct Done {
    pub findings: Vec<Finding>,
    pub objects: Option<usize>,
    pub not_rehearsed: Vec<Unrehearsed>,
    pub notes: Notes,
}

impl<'a> Proposal<'a> {
    pub fn retirement(&self) -> Option<Retirement> {
        self.change.update()?.retirement(self.live?)
    }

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

//! One file for each `Phase`, or for a few that belong together.

mod backup;
mod compare;
mod confirm;
mod delete;
mod drain;
mod guarded;
mod late_backup;
mod narrow;
mod overwritten;
mod pin;
mod probe;
mod rehearse;
mod relocate;
mod rescue;
mod round_trip;
mod widen;

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::Instant,
};

use super::{
    Operation,
    crd::Crd,
    error::{Failure, platform_lock},
    revert::WayBack,
    rewriter::Rewriter,
    scan::collection,
};
use crate::{
    cluster::{ClusterErrorKind, Mode},
    plan::{
        Finding, Live, Update,
        migration::{Checkpoint, Milestone, Relabel, serving_outgoing},
        revert,
        run::{Approved, Fact, Notes, Outcome, Phase},
        write,
    },
    text::quote,
};

/// How many CRDs take a phase at once that is mostly waiting. Requests are bounded all the same.
pub(super) const WAITING_AT_ONCE: usize = 64;
/// Each pass over objects can keep every request busy, and holds a page in memory.
const PASSES_AT_ONCE: usize = 2;

/// One phase's work on one CRD that exists.
struct Job<'a> {
    operation: &'a Operation<'a>,
    crd: Crd,
    /// The CRD that the change was planned from.
    planned: &'a Live,
    notes: &'a Notes,
    /// Its place among those that take the phase at once.
    turn: Option<SemaphorePermit<'a>>,
    /// When it wrote the target.
    written: Option<Instant>,
}

impl Operation<'_> {
    pub async fn write(&self, phase: Phase, changes: &[Approved<'_>], holds_all: bool) -> Vec<Fact> {
        let (stage, at_once) = match phase {
            Phase::Backup => ("saving", PASSES_AT_ONCE),
            Phase::Trial | Phase::Probe => ("probing", WAITING_AT_ONCE),
            Phase::Rehearse => ("rehearsing", PASSES_AT_ONCE),
            Phase::Widen | Phase::Drain => ("draining", WAITING_AT_ONCE),
            Phase::RoundTrip | Phase::Verify | Phase::Confirm => ("verifying", PASSES_AT_ONCE),
            Phase::Pin | Phase::Move | Phase::Relabel => ("migrating", PASSES_AT_ONCE),
            Phase::Redefine | Phase::GuardedUpdate | Phase::Narrow | Phase::Finish => ("applying", WAITING_AT_ONCE),
            Phase::Update | Phase::Create | Phase::Trim | Phase::HandBack => ("applying", self.width()),
            Phase::Delete | Phase::AwaitDeletion => ("deleting", self.width()),
        };
        self.progress.begin(stage, changes.len());
        if phase == Phase::Backup && self.is_round {
            self.forget_cleared_backup().await;
        }
        let turns = Semaphore::new(at_once);
        let work = changes.iter().map(|approved| self.write_in_turn(phase, approved, &turns));
        let mut facts: Vec<Fact> = self.each(usize::MAX, work.collect()).await.into_iter().flatten().collect();
        if phase == Phase::Backup {
            self.complete_backup(changes, &mut facts, holds_all).await;
        }
        facts
    }

    /// `None` if the run has ended before its turn.
    async fn write_in_turn(&self, phase: Phase, approved: &Approved<'_>, turns: &Semaphore) -> Option<Fact> {
        let turn = turns.acquire().await.ok().filter(|_| !self.is_aborted())?;
        Some(Box::pin(self.write_one(phase, approved, turn)).await)
    }

    async fn write_one(&self, phase: Phase, approved: &Approved<'_>, turn: SemaphorePermit<'_>) -> Fact {
        let mut turn = Some(turn);
        let (result, live) = match (approved.live, approved.planned) {
            (Some(live), Some(planned)) => {
                let crd = Crd { cluster: self.cluster.clone(), permit: approved.permit, live: live.clone() };
                let mut job =
                    Job { operation: self, crd, planned, notes: approved.notes, turn: turn.take(), written: None };
                let result = match (phase, approved.change.update()) {
                    (Phase::GuardedUpdate | Phase::Finish, Some(update)) if update.objects.needs_comparison => {
                        Box::pin(job.write_compared(phase, update)).await
                    }
                    (Phase::GuardedUpdate | Phase::Finish, Some(update)) => job.write_target(phase, update).await,
                    (_, update) => Box::pin(job.run(phase, update)).await,
                };
                // The backup names what the phase has seen dropped, however that has ended.
                let noted = if phase == Phase::Backup { Ok(false) } else { self.commit_dropped().await };
                let result = result.and_then(|outcome| noted.map(|_| outcome));
                (job.explain(result).await, Some(job.crd.live))
            }
            _ => match self.create(approved).await {
                Ok(live) => (Ok(Outcome::passed()), Some(live)),
                Err(failure) => (Err(failure), None),
            },
        };
        self.progress.advance(1);
        Fact::new(approved.crd, self.outcome(result)).with(live.map(|live| self.shrink(live)))
    }

    async fn create(&self, approved: &Approved<'_>) -> Result<Live, Failure> {
        let body = write::creation(approved.change.target().ok_or(Failure::Stale)?);
        let created = self.cluster.apply_crd(approved.crd, body, Mode::Write(approved.permit)).await;
        created.map_err(|error| Failure::of_write(error, approved.crd))
    }
}

impl<'a> Job<'a> {
    async fn run(&mut self, phase: Phase, update: Option<&Update>) -> Result<Outcome, Failure> {
        let update = update.ok_or(Failure::Stale);
        match phase {
            Phase::Redefine => self.redefine(update?).await,
            Phase::Backup => self.back_up(update?).await,
            Phase::Pin => self.pin(update?).await,
            Phase::Trial => self.trial(update?).await,
            Phase::Probe => self.probe(update?).await,
            Phase::Rehearse => self.rehearse(update?).await,
            Phase::Widen => self.widen(update?).await,
            Phase::Drain => self.drain(update?).await,
            Phase::RoundTrip | Phase::Verify => self.round_trip(update?).await,
            Phase::GuardedUpdate => self.update_guarded(update?).await,
            Phase::Update => self.update(update?).await,
            // The CRD exists.
            Phase::Create => Err(Failure::Stale),
            Phase::Move => self.move_objects(update?).await,
            Phase::Narrow => self.narrow(update?).await,
            Phase::Relabel => self.relabel(update?).await,
            Phase::Trim => self.trim(update?).await,
            Phase::Finish => self.finish(update?).await,
            Phase::HandBack => self.hand_back(update?).await,
            Phase::Confirm => self.confirm().await,
            Phase::Delete => self.delete().await,
            Phase::AwaitDeletion => self.await_deletion().await,
        }
    }

    async fn write_target(&mut self, phase: Phase, update: &Update) -> Result<Outcome, Failure> {
        if update.needs_late_backup(self.operation.policy) {
            Box::pin(self.run_saving_late_writes(phase, update)).await
        } else {
            Box::pin(self.run(phase, Some(update))).await
        }
    }

    async fn update(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let written = self.crd.try_replace(&update.target, &update.stated).await;
        written.map(|()| Outcome::passed()).or_else(|error| {
            platform_lock(&error, self.planned, update).ok_or_else(|| Failure::of_write(error, self.planned.name()))
        })
    }

    /// A request may have failed only because someone changed the CRD meanwhile.
    async fn explain(&mut self, result: Result<Outcome, Failure>) -> Result<Outcome, Failure> {
        match result {
            Err(Failure::Cluster(error)) if error.kind() == ClusterErrorKind::Other => match self.crd.refresh().await {
                Err(Failure::Stale) => Err(Failure::Stale),
                _ if error.is_conversion_failure() => Err(Failure::Failed(format!(
                    "objects cannot be converted: {error}. Start the webhook, then run this again"
                ))),
                _ => Err(error.into()),
            },
            other => other,
        }
    }

    /// Through the storage version, or through another if that is not served.
    fn rewriter(&self, update: &Update, relabel: Relabel) -> Result<Rewriter<'a>, Failure> {
        let live = &self.crd.live;
        let through = match update.target.spec.storage().filter(|storage| live.actual_spec().serves(storage)) {
            Some(storage) => storage.clone(),
            None => collection(live)?.version,
        };
        Ok(Rewriter::new(self.operation, live, update, &through, relabel).expecting_access())
    }

    fn checkpoint(&self, update: &Update) -> Checkpoint {
        let last = Checkpoint::of(&self.crd.live, update);
        Checkpoint { saved: last.saved || self.operation.policy.backs_up, ..last }
    }

    fn restore_advice(&self) -> Option<String> {
        let restore = format!("restore {}", quote(&self.operation.backup.location()?));
        Some(format!("once that is mended, put it back with: {}", self.operation.policy.shell.ours(&restore)))
    }

    /// From a migration's final definition to the one under which its objects moved.
    fn way_to_interim(&self, migration: &Update) -> WayBack {
        WayBack {
            definition: serving_outgoing(&self.crd.live, migration, true),
            stored_versions: self.crd.live.stored_versions.clone(),
            written_at: None,
            checkpoint: Some(self.checkpoint(migration).at(Milestone::Moved)),
        }
    }

    async fn refuse_and_revert(&mut self, findings: Vec<Finding>, way: &WayBack) -> Result<Outcome, Failure> {
        match self.operation.revert(&mut self.crd, way).await {
            Ok(stays) => Ok(Outcome::Reverted { findings, stays }),
            Err(failure) => {
                let found: String = findings.iter().map(|finding| format!(" {finding}")).collect();
                Err(Failure::Failed(format!("{failure}.{found}")))
            }
        }
    }
}

/// To the CRD as `update` was planned from it.
pub(super) fn way_back(planned: &Live, update: &Update, written_at: Option<String>) -> WayBack {
    let (definition, stored_versions) = (revert::previous(planned, update), planned.stored_versions.clone());
    WayBack { definition, stored_versions, written_at, checkpoint: None }
}

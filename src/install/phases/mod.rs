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
mod reveal;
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
    operation::PACED,
    rewriter::Rewriter,
    scan::collection,
};
use crate::{
    change::{Change, Update, migration::Relabel, write},
    cluster::{ClusterErrorKind, WriteMode},
    model::{Checkpoint, Definition, Live, Spec},
    run::{Alarm, Approved, Fact, Notes, Outcome, Phase},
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
    /// The resourceVersion of its write that moved storage or narrowed a schema.
    written_at: Option<String>,
}

impl Operation<'_> {
    pub async fn write(&self, phase: Phase, changes: &[Approved<'_>], holds_all: bool) -> Vec<Fact> {
        let (stage, at_once) = match phase {
            Phase::Backup => ("saving", PASSES_AT_ONCE),
            Phase::Reveal => ("checking", PASSES_AT_ONCE),
            Phase::Trial | Phase::Probe => ("probing", WAITING_AT_ONCE),
            Phase::Rehearse => ("rehearsing", PASSES_AT_ONCE),
            Phase::Widen | Phase::Drain => ("draining", WAITING_AT_ONCE),
            Phase::RoundTrip | Phase::Verify | Phase::Confirm => ("verifying", PASSES_AT_ONCE),
            Phase::Pin | Phase::Move | Phase::Redirect | Phase::Relabel | Phase::Sweep => ("migrating", PASSES_AT_ONCE),
            Phase::Redefine | Phase::GuardedUpdate | Phase::Narrow | Phase::Finish => ("applying", WAITING_AT_ONCE),
            Phase::Update | Phase::Create | Phase::Trim | Phase::HandBack => ("applying", PACED),
            Phase::Delete | Phase::AwaitDeletion => ("deleting", PACED),
        };
        self.progress.begin(stage, changes.len());
        if phase == Phase::Backup && self.is_round {
            self.forget_cleared_backup().await;
        }
        if matches!(phase, Phase::Redirect | Phase::Sweep) {
            let facts = Box::pin(self.redirect(changes)).await;
            self.progress.advance(changes.len());
            return facts.unwrap_or_else(|failure| self.fail_all(changes.iter().map(|it| it.crd), failure));
        }
        let turns = Semaphore::new(at_once);
        let work = changes.iter().map(|approved| self.write_in_turn(phase, approved, &turns));
        // All others begin at once, since a job can give up its turn.
        let begun = if at_once == PACED { PACED } else { usize::MAX };
        let mut facts: Vec<Fact> = self.each(begun, work.collect()).await.into_iter().flatten().collect();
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
        let (result, live) = match (approved.change, approved.live.zip(approved.planned)) {
            (Change::Create(target), _) => match self.create(approved, target).await {
                Ok(live) => (Ok(Outcome::passed()), Some(live)),
                Err(failure) => (Err(failure), None),
            },
            (change, Some((live, planned))) => {
                let crd = Crd { cluster: self.cluster.clone(), permit: approved.permit, live: live.clone() };
                let (notes, turn) = (approved.notes, turn.take());
                let mut job = Job { operation: self, crd, planned, notes, turn, written: None, written_at: None };
                let result = match Box::pin(job.run(phase, change)).await {
                    Err(Failure::Alarm(alarm)) => job.roll_back(approved, phase, alarm).await,
                    other => other,
                };
                // The backup names what the phase has seen dropped, however that has ended.
                let noted = if phase == Phase::Backup { Ok(false) } else { self.commit_dropped().await };
                let result = match result.and_then(|outcome| noted.map(|_| outcome)) {
                    Err(failure) => Err(job.explain(failure).await),
                    outcome => outcome,
                };
                (result, Some(job.crd.live))
            }
            (_, None) => (Err(Failure::Impossible), None),
        };
        self.progress.advance(1);
        Fact::new(approved.crd, self.outcome(approved.crd, result)).with(live.map(|live| self.shrink(live)))
    }

    async fn create(&self, approved: &Approved<'_>, target: &Definition) -> Result<Live, Failure> {
        let created =
            self.cluster.apply_crd(approved.crd, write::creation(target), WriteMode::Write(approved.permit)).await;
        created.map_err(|error| Failure::of_write(error, approved.crd))
    }

    fn restore_advice(&self) -> Option<String> {
        let restore = format!("restore {}", quote(&self.backup.location()?));
        Some(format!("once that is mended, put it back with: {}", self.options.voice.shell.ours(&restore)))
    }
}

impl<'a> Job<'a> {
    async fn run(&mut self, phase: Phase, change: &Change) -> Result<Outcome, Failure> {
        let update = || change.update().ok_or(Failure::Impossible);
        match phase {
            Phase::Redefine => self.redefine(update()?).await,
            Phase::Backup if matches!(change, Change::Delete(_)) => self.back_up_all().await,
            Phase::Backup => self.back_up(update()?).await,
            Phase::Pin => self.pin(update()?).await,
            Phase::Reveal => self.reveal(update()?).await,
            Phase::Trial => self.trial(update()?).await,
            Phase::Probe => self.probe(update()?).await,
            Phase::Rehearse => self.rehearse(update()?).await,
            Phase::Widen => self.widen(update()?).await,
            Phase::Drain => self.drain(update()?).await,
            Phase::RoundTrip => self.round_trip(Some(update()?)).await,
            Phase::GuardedUpdate | Phase::Finish => Box::pin(self.write_compared(update()?)).await,
            Phase::Verify => self.round_trip(None).await,
            Phase::Update => self.update(update()?).await,
            Phase::Create | Phase::Redirect | Phase::Sweep => Err(Failure::Impossible),
            Phase::Move => self.move_objects(update()?).await,
            Phase::Narrow => self.narrow(update()?).await,
            Phase::Relabel => self.relabel(update()?).await,
            Phase::Trim => self.trim(update()?).await,
            Phase::HandBack => self.hand_back(update()?).await,
            Phase::Confirm => self.confirm().await,
            Phase::Delete => self.delete(change).await,
            Phase::AwaitDeletion => self.await_deletion().await,
        }
    }

    async fn roll_back(&mut self, approved: &Approved<'_>, phase: Phase, alarm: Alarm) -> Result<Outcome, Failure> {
        let operation = self.operation;
        let rollback = approved.rollback(phase, &alarm, self.written_at.clone(), operation.policy);
        let result = operation.roll_back(&mut self.crd, &rollback.ok_or(Failure::Impossible)?).await;
        match result {
            Ok(remarks) => Ok(Outcome::Alarmed(alarm, Ok(remarks))),
            Err(Failure::Failed(why)) => Ok(Outcome::Alarmed(alarm, Err(why))),
            Err(failure) => Err(failure),
        }
    }

    async fn update(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let written = self.crd.try_replace(&update.target, &update.stated).await;
        written.map(|()| Outcome::passed()).or_else(|error| {
            platform_lock(&error, self.planned, update).ok_or_else(|| Failure::of_write(error, self.planned.name()))
        })
    }

    /// A request may have failed only because someone changed the CRD meanwhile.
    async fn explain(&mut self, failure: Failure) -> Failure {
        match failure {
            Failure::Cluster(error) if error.kind() == ClusterErrorKind::Other => match self.crd.refresh().await {
                Err(Failure::Stale) => Failure::Stale,
                _ if error.is_conversion_failure() => Failure::Failed(format!(
                    "objects cannot be converted: {error}. Start the webhook, then run this again"
                )),
                _ => error.into(),
            },
            other => other,
        }
    }

    /// Through the storage version of `target`, or through another if that is not served.
    fn rewriter(&self, target: &Spec, relabel: Relabel) -> Result<Rewriter<'a>, Failure> {
        let live = &self.crd.live;
        let through = match target.storage().filter(|storage| live.actual_spec().serves(storage)) {
            Some(storage) => storage.clone(),
            None => collection(live)?.version,
        };
        Ok(Rewriter::new(self.operation, live, &through).relabelling(relabel, target).expecting_access())
    }

    fn checkpoint(&self, update: &Update) -> Checkpoint {
        Checkpoint::to_save(&self.crd.live, update, self.operation.policy)
    }
}

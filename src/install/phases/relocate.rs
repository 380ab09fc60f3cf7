//! Rewrites objects for real, checks each answer, and at the first damage stops and puts back what was read.

use std::{
    sync::atomic::{AtomicBool, Ordering},
    time::Duration,
};

use super::Job;
use crate::{
    change::{
        Update,
        migration::{Damage, Harm, Relabel, carry::History},
    },
    cluster::{Collection, WriteMode},
    install::{
        error::Failure,
        pass::Pass,
        rewriter::{Attempt, Rewriter},
        rollback::ROLLBACK_LIMIT,
    },
    model::{Milestone, Object, Rule, Spec},
    render::rejections,
    rules::Harms,
    run::{Done, Outcome, Permit},
    schema::Path,
    text::{count, printable, quote},
};

/// A webhook that drops a value from one write will hardly spare the next, unlike one that is down for a moment.
const BRIEF_REPAIR: Duration = Duration::from_secs(2);
const MANY_OBJECTS: usize = 10_000;

pub(super) struct Mover<'a> {
    pub rewriter: Rewriter<'a>,
    /// Through an old version, for objects that the new one rejects. Only if the user has allowed those.
    detour: Option<Rewriter<'a>>,
    permit: Permit,
    crd: &'a str,
    accepts_wipe: bool,
    /// Whether an object was in the storage version already, so that its resourceVersion stayed the same.
    has_met_moved: AtomicBool,
}

impl<'a> Job<'a> {
    pub(super) async fn move_objects(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let mut mover = self.mover(&update.target.spec, Relabel::Harmless)?.carrying(update, History::Moving);
        let old = self.crd.live.spec().served().find(|it| **it != mover.rewriter.collection.version);
        let detour =
            |it| Rewriter::new(self.operation, &self.crd.live, it).relabelling(Relabel::All, &update.target.spec);
        mover.detour = old.filter(|_| mover.accepts_wipe).map(|it| detour(it).carrying(update, History::Moving));
        let mut checkpoint = self.checkpoint(update);
        if checkpoint.reached < Milestone::Verified {
            checkpoint = checkpoint.at(Milestone::Verified);
        }
        // Whatever was written after the drain is in the storage version.
        let drained_at = checkpoint.drained_at.clone();
        mover.rewriter.saved_at = drained_at.clone().filter(|_| update.saves_all(self.planned, self.operation.policy));
        let is_unmoved = |object: &Object| {
            drained_at.as_ref().and_then(|at| object.is_written_after(at)) != Some(true)
                || mover.rewriter.rewriting.must_carry(object)
        };
        self.top_up_backup(update, is_unmoved).await?;
        let (mut pass, mut harms) = (Pass::new(&mover.rewriter, checkpoint), Harms::new(self.operation.policy));
        while let Some(objects) = pass.next(is_unmoved).await? {
            mover.rewriter.visit_all(objects, &mut harms, |object| mover.store(object)).await?;
            // A position lists from an old snapshot, in which the moved objects do not show as moved. So it is saved
            // only where they would not show anyway, or are too many to list again.
            if harms.is_empty() && (mover.has_met_moved.load(Ordering::Relaxed) || pass.listed > MANY_OBJECTS) {
                pass.save(&mut self.crd).await?;
            }
        }
        if !harms.is_empty() {
            return Err(Failure::Failed(rejections(&harms)));
        }
        // Had the spec changed during the pass, objects could have been stored in another version behind us.
        self.crd.save_unless_stale(&self.checkpoint(update).at(Milestone::Moved)).await.map(|()| Outcome::passed())
    }

    /// It saves no position, because an object that is done shows that itself.
    pub(super) async fn relabel(&mut self, update: &Update) -> Result<Outcome, Failure> {
        let mover = self.mover(&update.target.spec, Relabel::All)?.carrying(update, History::Moved);
        let is_due = |object: &Object| mover.rewriter.rewriting.must_rewrite(object);
        let (harms, listed) = mover.rewriter.visit_due(is_due, |object| mover.store(object)).await?;
        if !harms.is_empty() {
            return Err(Failure::Failed(rejections(&harms)));
        }
        let (name, storage) = (self.planned.name(), update.target.spec.storage().ok_or(Failure::Impossible)?);
        tracing::info!("{name}: {} stored as {storage}", count(listed, "object"));
        Ok(Outcome::Done(Done { objects: Some(listed), ..Done::default() }))
    }

    pub(super) fn mover(&self, target: &Spec, relabel: Relabel) -> Result<Mover<'a>, Failure> {
        let crd = self.planned.name();
        Ok(Mover {
            rewriter: self.rewriter(target, relabel)?,
            detour: None,
            has_met_moved: AtomicBool::new(false),
            permit: self.crd.permit,
            crd,
            accepts_wipe: self.operation.policy.allows(Rule::UnwritableObjects, crd),
        })
    }
}

impl Mover<'_> {
    fn carrying(self, update: &Update, history: History) -> Self {
        Self { rewriter: self.rewriter.carrying(update, history), ..self }
    }

    pub async fn store(&self, object: Object) -> Result<Vec<Harm>, Failure> {
        // The server would make room by dropping its managedFields.
        if self.rewriter.rewriting.is_too_large(&object, self.rewriter.operation.policy.max_crd_bytes) {
            return Ok(vec![Harm::TooLarge]);
        }
        let name = object.name();
        let (rewriter, attempt) =
            match (self.rewriter.attempt(object, WriteMode::Write(self.permit)).await?, &self.detour) {
                (Attempt::Rejected(Harm::Invalid(_) | Harm::Wiped), Some(detour)) => {
                    let Some(object) = detour.cluster.object(&detour.collection, &name).await? else {
                        return Ok(Vec::new());
                    };
                    (detour, detour.attempt(object, WriteMode::Write(self.permit)).await?)
                }
                (attempt, _) => (&self.rewriter, attempt),
            };
        if let Attempt::Accepted { read, answer, .. } = &attempt {
            self.has_met_moved.fetch_or(answer.resource_version() == read.resource_version(), Ordering::Relaxed);
        }
        let (written, harm) = self.settle(rewriter, attempt).await?;
        // The first write may not have been able to mend the managedFields.
        let Some(written) = written.filter(|it| harm.is_none() && rewriter.rewriting.is_unfinished(it)) else {
            return Ok(harm.into_iter().collect());
        };
        match rewriter.attempt(written, WriteMode::Write(self.permit)).await? {
            // The last pass tries again.
            Attempt::Rejected(_) if rewriter.rewriting.relabel != Relabel::All => Ok(Vec::new()),
            attempt => Ok(self.settle(rewriter, attempt).await?.1.into_iter().collect()),
        }
    }

    /// Checks a write for damage. Returns the object if it was accepted, and what kept the write from doing its work.
    async fn settle(
        &self,
        rewriter: &Rewriter<'_>,
        attempt: Attempt,
    ) -> Result<(Option<Object>, Option<Harm>), Failure> {
        Ok(match attempt {
            Attempt::Accepted { read, answer, ignored } => {
                self.check(rewriter, &read, &answer, true).await?;
                (Some(answer), ignored)
            }
            Attempt::Unanswered { read, now } => {
                self.check(rewriter, &read, &now, false).await.map(|()| (None, None))?
            }
            Attempt::Overtaken => (None, None),
            Attempt::Rejected(harm) => (None, Some(harm)),
        })
    }

    /// Without `is_ours`, a client may have made the difference, so no value is put back.
    async fn check(
        &self,
        rewriter: &Rewriter<'_>,
        read: &Object,
        answer: &Object,
        is_ours: bool,
    ) -> Result<(), Failure> {
        let mut damage = rewriter.damage(read, answer).await;
        let news = if is_ours { rewriter.note_dropped(&damage.harms()) } else { Vec::new() };
        for path in news.iter().filter(|path| Path::parse(path).is_some_and(|it| it.is_in_status())) {
            tracing::warn!("{}: a rewrite has dropped {} from {}", self.crd, printable(path), read.name());
        }
        damage.accept_lost_values(|path| rewriter.operation.policy.allows_at(Rule::DataLoss, self.crd, Some(path)));
        let (what, has_lost_values) = (damage.to_string(), damage.has_lost_values());
        // With no webhook, it is a value of the wrong type that wipes them. Put back, they would name a version that goes.
        let is_wipe_final = rewriter.rewriting.relabel == Relabel::All && !rewriter.rewriting.spec.has_webhook();
        if !has_lost_values && (!damage.is_wiped || self.accepts_wipe && is_wipe_final) {
            return Ok(());
        }
        if !is_ours {
            damage.accept_lost_values(|_| true);
        }
        let is_repaired = self.put_back(rewriter, &damage, read, answer).await && (is_ours || !has_lost_values);
        if self.accepts_wipe && !has_lost_values {
            return Ok(());
        }
        let (name, history) = (read.name(), rewriter.collection.historic_path(read));
        let cause = if has_lost_values {
            "a mutating webhook"
        } else {
            "a conversion webhook that was down, or etcd's size limit"
        };
        let dropped = if is_ours { "dropped" } else { "may have dropped" };
        Err(Failure::Failed(if is_repaired {
            format!("the rewrite of {name} {dropped} {what}, which was put back. Look for {cause}, and mend it first")
        } else {
            let from_history = || {
                let get = rewriter.operation.options.voice.shell.kubectl(&format!("get --raw {}", quote(&history)));
                format!("for a few minutes etcd still has the object as it was: {get}")
            };
            let advice = rewriter.operation.restore_advice().unwrap_or_else(from_history);
            format!("the rewrite of {name} {dropped} {what}, which could NOT be put back. Look for {cause}; {advice}")
        }))
    }

    async fn put_back(&self, rewriter: &Rewriter<'_>, damage: &Damage, read: &Object, answer: &Object) -> bool {
        let (cluster, spec, name) =
            (rewriter.cluster.regardless(ROLLBACK_LIMIT), &rewriter.rewriting.spec, read.name());
        let mut poll =
            cluster.poll().at_most(if damage.is_wiped && spec.has_webhook() { ROLLBACK_LIMIT } else { BRIEF_REPAIR });
        // With no conversion the fields are the same in every version, and admission may spare one of them.
        let others = spec.served().filter(|_| !spec.has_webhook()).map(|version| Collection::new(spec, version));
        let collections: Vec<Collection> = std::iter::once(rewriter.collection.clone()).chain(others).collect();
        let mut now = answer.clone();
        for collection in collections.iter().cycle() {
            let Some(patch) = damage.repair(read, answer, &now) else { return true };
            match cluster.edit_object(collection, &name, (patch, false), WriteMode::Write(self.permit)).await {
                Ok(written) => now = written,
                Err(_) => match cluster.object(&rewriter.collection, &name).await {
                    Ok(Some(fresh)) if fresh.uid() == read.uid() => now = fresh,
                    Ok(_) => return true,
                    Err(_) => {}
                },
            }
            if !poll.again().await.unwrap_or(false) {
                break;
            }
        }
        damage.repair(read, answer, &now).is_none()
    }
}

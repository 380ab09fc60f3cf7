//! Rewrites objects, or dry-runs that, and takes only proof for success.

use std::{
    sync::atomic::{AtomicUsize, Ordering},
    time::Duration,
};

use futures::{FutureExt, StreamExt, stream::FuturesUnordered};
use tokio::sync::Mutex;

use super::{Operation, error::Failure, marks::Marks};
use crate::{
    change::{
        Update,
        migration::{Harm, Relabel, Rewriting, carry::History},
    },
    cluster::{Cluster, ClusterError, Collection, WriteMode},
    model::{ApiVersion, Live, Object, Spec, handover},
    render::obstacle,
    rules::Harms,
    schema::{Side, moves::Stuck, validation_rules},
};

/// How often an object that clients keep changing is tried.
pub(super) const MAX_ATTEMPTS: usize = 20;
/// How often a 409 or a 404 is tried again while the object stays the same.
const MAX_DOUBTS: usize = 3;

const IGNORED: &str = "managedFields that the server will not change, as for a value of the wrong type. Correct them";

pub(super) struct Rewriter<'a> {
    pub operation: &'a Operation<'a>,
    pub cluster: Cluster,
    pub collection: Collection,
    pub rewriting: Rewriting,
    pub marks: Mutex<Marks>,
    rules: Vec<(String, Option<String>)>,
    /// The backup has every object that has not been written since this resourceVersion.
    pub saved_at: Option<String>,
    visited: AtomicUsize,
}

pub(super) enum Attempt {
    Accepted {
        /// As it was read, with its moves made.
        read: Object,
        answer: Object,
        /// Set if the server has not taken the managedFields that were sent.
        ignored: Option<Harm>,
    },
    /// The answer was lost, and the object has been written since by us or by a client.
    Unanswered {
        read: Object,
        now: Object,
    },
    /// A client has written or deleted it.
    Overtaken,
    Rejected(Harm),
}

impl<'a> Rewriter<'a> {
    /// It moves only the managedFields entries that are broken already.
    pub fn new(operation: &'a Operation<'a>, live: &Live, through: &ApiVersion) -> Self {
        let spec = live.actual_spec();
        Self {
            operation,
            cluster: operation.cluster.awaiting_conversion(operation.options.settle_time),
            collection: Collection::new(spec, through),
            rules: validation_rules(Side(spec, through)),
            rewriting: Rewriting::new(spec.clone(), spec.clone(), through.clone(), Relabel::Undefined),
            marks: Mutex::default(),
            saved_at: None,
            visited: AtomicUsize::new(0),
        }
    }

    pub fn relabelling(mut self, relabel: Relabel, target: &Spec) -> Self {
        (self.rewriting.relabel, self.rewriting.target) = (relabel, target.clone());
        self
    }

    pub fn carrying(mut self, update: &Update, history: History) -> Self {
        self.rewriting.moves = update.moves().map(|carrier| (carrier.clone(), history));
        self
    }

    /// For a migration, whose permissions have been checked.
    pub fn expecting_access(self) -> Self {
        Self { cluster: self.cluster.expecting_access(), ..self }
    }

    pub async fn dry_run_all(&self, objects: Vec<Object>, harms: &mut Harms) -> Result<(), Failure> {
        self.visit(objects, true, harms, |object| self.dry_run(object)).await
    }

    pub async fn dry_run(&self, object: Object) -> Result<Vec<Harm>, Failure> {
        Ok(match self.attempt(object, WriteMode::DryRun).await? {
            Attempt::Accepted { read, answer, ignored } => {
                let mut harms = self.damage(&read, &answer).await.harms();
                self.note_dropped(&harms);
                let is_too_large = self.rewriting.is_too_large(&answer, self.operation.policy.max_crd_bytes);
                harms.extend(is_too_large.then_some(Harm::TooLarge).into_iter().chain(ignored));
                harms
            }
            Attempt::Rejected(harm) => vec![harm],
            Attempt::Unanswered { .. } | Attempt::Overtaken => Vec::new(),
        })
    }

    /// For visits that may write. A fault hits every write in flight, so distance adds to those only if the backup has
    /// the objects as they are.
    pub async fn visit_all<F: Future<Output = Result<Vec<Harm>, Failure>>>(
        &self,
        objects: Vec<Object>,
        harms: &mut Harms,
        visit: impl Fn(Object) -> F,
    ) -> Result<(), Failure> {
        let is_saved =
            |object: &Object| self.saved_at.as_ref().and_then(|at| object.is_written_after(at)) == Some(false);
        let is_safe = objects.iter().all(is_saved);
        self.visit(objects, is_safe, harms, visit).await
    }

    /// Visits the very first object alone, so that a fault which hits every write hits one. After a failure no more are
    /// begun, and those under way are finished.
    async fn visit<F: Future<Output = Result<Vec<Harm>, Failure>>>(
        &self,
        objects: Vec<Object>,
        is_safe: bool,
        harms: &mut Harms,
        visit: impl Fn(Object) -> F,
    ) -> Result<(), Failure> {
        let (mut objects, mut visits, mut failure) = (objects.into_iter(), FuturesUnordered::new(), None);
        loop {
            let at_once = match self.visited.load(Ordering::Relaxed) {
                0 => 1,
                visited => self.cluster.concurrency_after(if is_safe { visited - 1 } else { 0 }),
            };
            let room = if failure.is_some() { 0 } else { at_once.saturating_sub(visits.len()) };
            for object in objects.by_ref().take(room) {
                let name = object.name();
                visits.push(visit(object).map(|result| (name, result)));
            }
            let Some((name, result)) = visits.next().await else { return failure.map_or(Ok(()), Err) };
            self.visited.fetch_add(1, Ordering::Relaxed);
            self.operation.progress.advance(1);
            match result {
                Ok(found) => harms.add(&name, found),
                Err(another) => failure = Some(another.after(failure)),
            }
        }
    }

    /// A 409 or a 404 proves nothing, because an admission webhook can answer so. Reading the object again does.
    pub async fn attempt(&self, mut object: Object, mode: WriteMode) -> Result<Attempt, Failure> {
        let (name, is_real, mut doubts) = (object.name(), matches!(mode, WriteMode::Write(_)), 0);
        let mut can_apply = true;
        for _ in 0..MAX_ATTEMPTS {
            let (moving, moved) = match self.rewriting.patch_for_moves(&object) {
                Ok(carried) => carried.unzip(),
                Err(stuck) => return Ok(Attempt::Rejected(self.stuck(&stuck))),
            };
            let apply = self.rewriting.patch_for_defaults(&object).filter(|_| can_apply && moving.is_none());
            let is_for_defaults = apply.is_some();
            let patch = moving.or(apply).unwrap_or_else(|| self.rewriting.patch(&object));
            let error = match self.cluster.rewrite(&self.collection, &name, patch, mode).await {
                Ok(answer) => {
                    let is_ignored = !is_for_defaults && self.rewriting.is_relabel_ignored(&object, &answer);
                    let ignored = is_ignored.then(|| Harm::Denied(IGNORED.into()));
                    return Ok(Attempt::Accepted { read: moved.unwrap_or(object), answer, ignored });
                }
                // The fault may be in the very entries that the other patch mends.
                Err(error) if is_for_defaults && error.harm(&[]) == Some(Harm::Wiped) => {
                    can_apply = false;
                    continue;
                }
                Err(error) if error.is_unknown_route() => return Err(error.into()),
                Err(error) if error.is_conflict() || matches!(error.status_code(), Some(404 | 409)) => error,
                Err(error) => return self.rejected(error),
            };
            match self.cluster.object(&self.collection, &name).await? {
                None => return Ok(Attempt::Overtaken),
                Some(now) if now.resource_version() == object.resource_version() => {
                    doubts += 1;
                    if doubts > MAX_DOUBTS {
                        return self.rejected(error);
                    }
                    self.cluster.sleep(Duration::from_millis(20)).await?;
                }
                Some(now) if moved.is_some() && self.rewriting.must_carry(&now) && !handover::is_pending(&now) => {
                    object = now
                }
                Some(now) if is_real && error.may_have_landed() && !now.shows_edit_since(&object) => {
                    return Ok(Attempt::Unanswered { read: moved.unwrap_or(object), now });
                }
                Some(now) if is_real && !self.rewriting.must_rewrite(&now) => return Ok(Attempt::Overtaken),
                Some(now) => object = now,
            }
        }
        let busy = || {
            Harm::Denied("clients that change them faster than their managedFields can be repaired. Pause those".into())
        };
        Ok(if is_real { Attempt::Rejected(busy()) } else { Attempt::Overtaken })
    }

    /// For the backup. Returns the paths that no dry run or rewrite had dropped before.
    pub fn note_dropped(&self, harms: &[Harm]) -> Vec<String> {
        self.operation.backup.note_dropped(&self.collection.resource(), &self.collection.version, harms)
    }

    fn stuck(&self, stuck: &Stuck) -> Harm {
        let route = self.rewriting.moves.as_ref().and_then(|(carrier, _)| carrier.routes().get(stuck.route));
        Harm::Denied(route.map(|route| obstacle(&route.declared, &stuck.obstacle)).unwrap_or_default())
    }

    fn rejected(&self, error: ClusterError) -> Result<Attempt, Failure> {
        error.harm(&self.rules).map(Attempt::Rejected).ok_or(Failure::Cluster(error))
    }
}

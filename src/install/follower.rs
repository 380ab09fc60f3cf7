//! Follows a CRD's objects from a check until the old definition has drained, for values that the new one would hurt.

use std::time::Duration;

use futures::future::select_all;
use tokio::time::{Instant, sleep_until, timeout};

use super::{
    Operation,
    lookout::Lookout,
    teardown::{MAX_TEARDOWN, MIN_TEARDOWN},
};
use crate::{
    change::Update,
    cluster::{ClusterError, Collection, Watch, Watched},
    model::{ApiVersion, Depth, Live, Rule},
    rules::{Finding, Inspection},
};

/// A watch that is silent for this long has caught up with the writes since the check.
const QUIET: Duration = Duration::from_millis(20);
/// A watch from before the server's cache was filled fails, and then the objects are checked again.
const MAX_CHECKS: usize = 3;

pub(super) struct Follower {
    inspection: Inspection,
    lists: Vec<List>,
    /// Whether a watch was missing, or ended too early.
    is_broken: bool,
}

struct List {
    version: ApiVersion,
    /// Every write up to this resourceVersion has been seen.
    seen: String,
    watch: Option<Watch>,
}

impl Operation<'_> {
    /// Checks the objects, and watches from there. `None` if none can be hurt.
    pub async fn follow(&self, live: &Live, update: &Update) -> Result<Option<Follower>, ClusterError> {
        let cluster = self.cluster.awaiting_conversion(self.options.settle_time);
        let mut checks = 0;
        loop {
            let (mut inspection, mut lists) = (Inspection::of_losses(live, update, self.policy), Vec::new());
            for (version, depth) in inspection.reads().into_iter().filter(|(_, depth)| *depth > Depth::Existence) {
                let collection = Collection::new(live.spec(), &version);
                let seen = match self.scan(&cluster, &collection, depth, &mut inspection).await {
                    Err(_) if self.policy.allows(Rule::Unverified, live.name()) => return Ok(None),
                    other => other?,
                };
                let watch = cluster.watch_objects(&collection, &seen).await.ok();
                lists.push(List { version, seen, watch });
            }
            let mut follower = Follower { inspection, lists, is_broken: false };
            let was_open = follower.is_open();
            let catch_up = async { while timeout(QUIET, follower.next()).await == Ok(true) {} };
            let _ = timeout(MIN_TEARDOWN, catch_up).await;
            follower.is_broken = !follower.is_open();
            checks += 1;
            if !(was_open && follower.is_broken) || checks == MAX_CHECKS {
                return Ok(Some(follower).filter(|follower| !follower.lists.is_empty()));
            }
        }
    }
}

impl Follower {
    pub fn refusals(&self) -> Option<Vec<Finding>> {
        Some(self.inspection.late_refusals()).filter(|refusals| !refusals.is_empty())
    }

    /// To be called just after the write. Returns at the first refusal, or once the server has the new definition.
    pub async fn watch_until_drained(&mut self) -> Option<Vec<Finding>> {
        let written = Instant::now();
        let _ = timeout(MAX_TEARDOWN, async { while self.next().await && !self.inspection.has_hits() {} }).await;
        let refusals = self.refusals();
        self.is_broken |= written.elapsed() < MIN_TEARDOWN / 2;
        if self.is_broken && refusals.is_none() {
            sleep_until(written + MIN_TEARDOWN).await;
        }
        refusals
    }

    /// Whether its watches have lasted until the server ended them.
    pub fn is_whole(&self) -> bool {
        !self.is_broken
    }

    /// Whether it looks for values, and not only for managedFields that name an outgoing version.
    pub fn guards_values(&self) -> bool {
        self.inspection.has_risks()
    }

    /// With `doubts_atomic`, it suspects a write whose owner holds a whole list or map around a value.
    pub fn into_lookout(self, doubts_atomic: bool) -> Lookout<'static> {
        let Self { inspection, lists, .. } = self;
        let (depth, seen) = (inspection.depth_to_suspect(), lists.into_iter().map(|list| list.seen).collect());
        Lookout { may_be_hurt: Box::new(move |object| inspection.may_be_hurt(object, doubts_atomic)), depth, seen }
    }

    fn is_open(&self) -> bool {
        self.lists.iter().all(|list| list.watch.is_some())
    }

    /// Takes in one event. False once every watch has ended.
    async fn next(&mut self) -> bool {
        let open = self.lists.iter_mut().enumerate().filter_map(|(index, list)| Some((index, list.watch.as_mut()?)));
        let events: Vec<_> = open.map(|(index, watch)| Box::pin(async move { (index, watch.next().await) })).collect();
        if events.is_empty() {
            return false;
        }
        let ((index, event), ..) = select_all(events).await;
        let list = &mut self.lists[index];
        match event {
            Watched::Written(object) => {
                object.resource_version().clone_into(&mut list.seen);
                self.inspection.observe(&list.version, &object);
            }
            Watched::End => list.watch = None,
            Watched::Broken => (list.watch, self.is_broken) = (None, true),
        }
        true
    }
}

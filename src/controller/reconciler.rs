//! The loop that looks at whichever CRDs are due and, in the leader, puts them right.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use tokio::time::{Instant, sleep, sleep_until};

use super::{
    Replica,
    announce::Announcer,
    health::{Activity, Standing},
    schedule::Schedule,
    watcher::Sightings,
};
use crate::{
    cluster::Backoff,
    install::{Duty, Error, Operation},
    plan::{Action, Plan, Stamps, Step},
};

const RETRY: Backoff = Backoff::new(Duration::from_millis(200), Duration::from_secs(5));
const DEFAULT_PATIENCE: Duration = Duration::from_secs(30);
/// Longer than any webhook probe takes.
const ABANDONED_AFTER: Duration = Duration::from_secs(120);

struct Reconciler {
    replica: Arc<Replica>,
    sightings: Arc<Sightings>,
    announcer: Announcer,
    schedule: Schedule,
    /// CRDs that are there without our label, and are not about to get it.
    unlabelled: BTreeSet<String>,
    /// Someone else's webhook probes, each with the time at which we stop leaving it alone.
    probes: BTreeMap<String, Instant>,
}

pub(super) async fn keep_reconciling(replica: Arc<Replica>, sightings: Arc<Sightings>, announcer: Announcer) {
    let schedule = Schedule::new(&replica.bundle);
    let mut reconciler =
        Reconciler { replica, sightings, announcer, schedule, unlabelled: BTreeSet::new(), probes: BTreeMap::new() };
    let (mut was_leading, mut backoff) = (false, RETRY);
    loop {
        let is_leading = reconciler.replica.tenure.is_held();
        reconciler.take_news(is_leading && !was_leading);
        was_leading = is_leading;
        let (names, hold_upgrades) = reconciler.schedule.round(Instant::now());
        if names.is_empty() {
            reconciler.rest(is_leading).await;
            continue;
        }
        let Some(result) = reconciler.round(&names, is_leading, hold_upgrades).await else { continue };
        reconciler
            .replica
            .note(Activity::Reconcile, result.as_ref().err().map(|error| error.to_string().replace('\n', " ")));
        match result {
            Ok(()) => backoff = RETRY,
            Err(_) => {
                reconciler.replica.metrics.count_error();
                sleep(backoff.next_delay()).await;
            }
        }
    }
}

impl Reconciler {
    fn take_news(&mut self, has_become_leader: bool) {
        let (news, now) = (self.sightings.take(), Instant::now());
        if news.is_resync || has_become_leader {
            self.schedule.everything_is_due(now);
        }
        for (name, revision) in &news.crds {
            self.schedule.sighted(name, revision.as_ref(), now);
        }
    }

    async fn rest(&self, is_leading: bool) {
        let due = self.schedule.next_due();
        tokio::select! {
            () = self.sightings.arrived.notified() => {}
            () = self.replica.tenure.becomes(!is_leading) => {}
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
        }
    }

    /// `None` if the role changed meanwhile. What was due then stays due.
    async fn round(&mut self, names: &[String], is_leading: bool, hold_upgrades: bool) -> Option<Result<(), Error>> {
        let replica = self.replica.clone();
        let (options, cluster) = (&replica.settings.options, replica.cluster().await);
        let operation =
            Operation::ongoing(&cluster, &replica.bundle, options, options.timeout.unwrap_or(DEFAULT_PATIENCE));
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let started = Instant::now();
        let outcome = if is_leading {
            let abandoned: Vec<String> =
                self.probes.iter().filter(|(_, end)| started >= **end).map(|(name, _)| name.clone()).collect();
            let duty = Duty::Write { hold_upgrades, abandoned_probes: &abandoned };
            replica.tenure.while_held(operation.reconcile(&names, duty)).await?
        } else {
            tokio::select! {
                outcome = operation.reconcile(&names, Duty::Observe) => outcome,
                () = replica.tenure.becomes(true) => return None,
            }
        };
        replica.metrics.time_round(started.elapsed());
        Some(outcome.map(|(plan, stale)| self.record(&plan, &stale, is_leading)))
    }

    fn record(&mut self, plan: &Plan, stale: &[String], is_leading: bool) {
        let now = Instant::now();
        for step in &plan.steps {
            self.schedule.record(step, now);
            if stale.contains(&step.name) {
                self.schedule.is_due(&step.name, now + Duration::from_millis(20));
            }
            let standing = Standing {
                report: step.report(),
                is_current: self.is_current(step),
                rival: self.schedule.rival(&step.name).map(str::to_owned),
            };
            let before = self.replica.health().crds.insert(step.name.clone(), Some(standing.clone())).flatten();
            self.announcer.announce(step, &standing, before.as_ref(), is_leading);
            self.track_label(step);
            self.track_probe(step, now);
        }
        let wants_unlabelled = !self.unlabelled.is_empty();
        if self.sightings.wants_unlabelled.swap(wants_unlabelled, Ordering::Relaxed) != wants_unlabelled {
            self.replica.rewatch.notify_one();
        }
    }

    /// Other content at our own version counts: the leader's wins, and a follower must not wait for ever.
    fn is_current(&self, step: &Step) -> bool {
        let id = self.replica.bundle.id();
        let stamps = step.live.as_ref().map(|live| Stamps::of(&live.definition)).unwrap_or_default();
        step.action() == Action::Newer || stamps.bundle == Some(&id.name) && stamps.release() == id.version
    }

    fn track_probe(&mut self, step: &Step, now: Instant) {
        if step.is_repair && step.held && step.leaves_probe_behind() {
            self.schedule.is_due(&step.name, *self.probes.entry(step.name.clone()).or_insert(now + ABANDONED_AFTER));
        } else {
            self.probes.remove(&step.name);
        }
    }

    fn track_label(&mut self, step: &Step) {
        let bundle = self.replica.bundle.id().name.as_str();
        let is_unlabelled = step.live.as_ref().is_some_and(|live| {
            Stamps::of(&live.definition).bundle != Some(bundle) && (live.terminating || step.action() != Action::Update)
        });
        if is_unlabelled {
            self.unlabelled.insert(step.name.clone());
        } else {
            self.unlabelled.remove(&step.name);
        }
    }
}

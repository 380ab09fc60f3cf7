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
    health::{Activity, CrdHealth},
    leadership::Role,
    schedule::Schedule,
};
use crate::{
    cluster::backoff,
    install::{Error, Installer, LazyBackup},
    model::{Action, BundleVersion, State},
    render::{CrdReport, Report},
    run::{Lead, LossyConversions, Mode},
};

const RETRY: (Duration, Duration) = (Duration::from_millis(200), Duration::from_secs(5));
const DEFAULT_STEP_LIMIT: Duration = Duration::from_secs(30);

struct Reconciler {
    replica: Arc<Replica>,
    announcer: Announcer,
    schedule: Schedule,
    /// CRDs that are there without our label, and are not about to get it.
    unlabelled: BTreeSet<String>,
    lossy_conversions: LossyConversions,
    /// One for all rounds, so that a retry saves only what has changed.
    backup: Arc<LazyBackup>,
}

pub(super) async fn keep_reconciling(replica: Arc<Replica>, announcer: Announcer) {
    let mut reconciler = Reconciler {
        replica: replica.clone(),
        announcer,
        schedule: Schedule::new(&replica.bundle),
        unlabelled: BTreeSet::new(),
        lossy_conversions: LossyConversions::new(),
        backup: Arc::default(),
    };
    let (mut last_role, mut delays) = (Role::Follower, backoff(RETRY.0, RETRY.1));
    loop {
        let role = replica.leadership.role();
        reconciler.take_changes(role == Role::Leader && last_role == Role::Follower);
        last_role = role;
        let (names, lead) = reconciler.schedule.round(Instant::now());
        if names.is_empty() {
            reconciler.idle(role).await;
            continue;
        }
        let Some((report, abort)) = reconciler.round(&names, role, lead).await else { continue };
        reconciler.record(report, abort.is_some(), role);
        let error = abort.filter(|error| !matches!(error, Error::Cluster(error) if error.is_interruption()));
        replica.note(Activity::Reconcile, error.as_ref().map(|error| error.to_string().replace('\n', " ")));
        if error.is_some() {
            replica.metrics.count_error();
            sleep(delays.next().unwrap_or_default()).await;
        } else {
            delays = backoff(RETRY.0, RETRY.1);
        }
    }
}

impl Reconciler {
    fn take_changes(&mut self, has_become_leader: bool) {
        let (changes, now) = (self.replica.inbox.take(), Instant::now());
        if has_become_leader {
            self.schedule.resync(&BTreeMap::new(), now);
        } else if let Some(listed) = &changes.resync {
            self.schedule.resync(listed, now);
        }
        for (name, revision) in &changes.crds {
            self.schedule.note_event(name, revision.as_ref(), now);
        }
    }

    async fn idle(&self, role: Role) {
        let due = self.schedule.next_due();
        tokio::select! {
            () = self.replica.inbox.arrived.notified() => {}
            () = self.replica.leadership.becomes(role == Role::Follower) => {}
            () = sleep_until(due.unwrap_or_else(Instant::now)), if due.is_some() => {}
        }
    }

    /// `None` if the role changed meanwhile. What was due then stays due.
    async fn round(&self, names: &[String], role: Role, lead: Lead) -> Option<(Report, Option<Error>)> {
        let Replica { bundle, options, leadership, metrics, .. } = &*self.replica;
        let installer = Installer::with_options(self.replica.cluster().await, options.clone());
        let names: Vec<&str> = names.iter().map(String::as_str).collect();
        let (limit, started) = (options.timeout.unwrap_or(DEFAULT_STEP_LIMIT), Instant::now());
        let lossy_conversions = self.lossy_conversions.clone();
        let result = match role {
            Role::Leader => {
                let installer = installer.stopping_on(leadership.resignation());
                let mode = Mode::Lead(Lead { lossy_conversions, ..lead });
                leadership.while_held(installer.reconcile(bundle, &names, mode, limit, self.backup.clone())).await?
            }
            Role::Follower => tokio::select! {
                result = installer.reconcile(bundle, &names, Mode::Observe(lossy_conversions), limit, Arc::default()) => result,
                () = leadership.becomes(true) => return None,
            },
        };
        metrics.time_round(started.elapsed());
        Some(result)
    }

    /// Of a round that was cut short, only the writes count. The other CRDs stay due.
    fn record(&mut self, report: Report, is_cut_short: bool, role: Role) {
        let now = Instant::now();
        for crd in report.crds.into_iter().filter(|crd| !is_cut_short || crd.detail.is_written) {
            self.schedule.record(&crd, now);
            self.track_label(&crd);
            self.track_webhook(&crd);
            let rival = self.schedule.rival(&crd.name).map(str::to_owned);
            let health = CrdHealth { is_current: self.is_current(&crd), rival, report: crd };
            let before = self.replica.health().crds.insert(health.report.name.clone(), Some(health.clone())).flatten();
            self.announcer.announce(&health, before.as_ref(), role);
        }
        let wants_unlabelled = !self.unlabelled.is_empty();
        if self.replica.inbox.wants_unlabelled.swap(wants_unlabelled, Ordering::Relaxed) != wants_unlabelled {
            self.replica.rewatch.notify_one();
        }
    }

    /// Our version counts even with other content: the leader's content wins, so a follower would never become ready.
    fn is_current(&self, crd: &CrdReport) -> bool {
        let id = self.replica.bundle.id();
        let release = crd.version.as_ref().and_then(|version| version.parse::<BundleVersion>().ok());
        matches!(crd.action, Action::Newer | Action::External)
            || crd.detail.bundle.as_ref() == Some(&id.name) && release == id.version
    }

    /// Storage is not moved onto a lossy webhook again until the process is restarted.
    fn track_webhook(&mut self, crd: &CrdReport) {
        if !crd.detail.lossy_conversion.is_empty() {
            tracing::warn!(crd = crd.name, "this replica will not try again; restart it once the webhook is mended");
            self.lossy_conversions.insert(crd.name.clone(), crd.detail.lossy_conversion.clone());
        }
    }

    fn track_label(&mut self, crd: &CrdReport) {
        let lacks_label =
            crd.detail.revision.is_some() && crd.detail.bundle.as_ref() != Some(&self.replica.bundle.id().name);
        if lacks_label && (crd.state == Some(State::Terminating) || crd.action != Action::Update) {
            self.unlabelled.insert(crd.name.clone());
        } else {
            self.unlabelled.remove(&crd.name);
        }
    }
}

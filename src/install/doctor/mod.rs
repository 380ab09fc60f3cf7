//! Examines CRDs side by side. It only gets and lists.

mod objects;
mod surroundings;

use std::{
    collections::{BTreeSet, HashMap},
    pin::pin,
    sync::{Arc, Mutex},
    time::Duration,
};

use futures::{FutureExt, StreamExt, future::try_join, stream};
use k8s_openapi::jiff::Timestamp;
use tokio::{
    sync::{OnceCell, Semaphore},
    time::timeout,
};

use self::surroundings::{Everywhere, Gaps};
use super::{Error, Installer, references, scan::record_watches};
use crate::{
    cluster::{Cluster, ClusterError, ClusterErrorKind, CrdIndex, OpenWatches, Queue},
    model::{
        ApiService, DeployedChart, Live, Policy, ResourceNames, Retirement, Selection, Service, ServiceName, group,
        permissions,
    },
    render::Diagnosis,
    rules::{
        doctor::{Conclusion, Examination, Health, WebhookConfiguration, find_left_behind},
        references::Unsearched,
    },
};

/// A CRD with a conversion webhook gives up its turn after this long, and goes on beside the others.
const TURN: Duration = Duration::from_millis(500);
/// With those that have given up their turn. Each holds a definition and a page of objects.
const MAX_UNDER_WAY: usize = 64;
/// How often a CRD is examined that changes meanwhile.
const MAX_ATTEMPTS: usize = 3;

struct Doctor<'a> {
    installer: &'a Installer,
    policy: Policy,
    cluster: Cluster,
    index: &'a CrdIndex,
    turns: Queue,
    /// For the CRDs whose objects fill more than a first page, since each then holds large ones in memory.
    long_lists: Semaphore,
    /// Many CRDs can share one webhook.
    services: Mutex<HashMap<ServiceName, Arc<OnceCell<Service>>>>,
    open_watches: OnceCell<OpenWatches>,
    guards: OnceCell<BTreeSet<String>>,
    /// `None` if they cannot be listed.
    namespaces: OnceCell<Option<BTreeSet<String>>>,
    api_services: Vec<ApiService>,
    admission: Vec<WebhookConfiguration>,
    resources: OnceCell<Vec<ResourceNames>>,
    charts: OnceCell<Result<Vec<DeployedChart>, ClusterError>>,
    unseen: Gaps,
}

pub(super) async fn run(installer: &Installer, globs: &[&str]) -> Result<Diagnosis, Error> {
    let (cluster, policy) = (installer.cluster_for_a_call(), &installer.options.policy);
    let (index, everywhere) = (cluster.crd_index(usize::MAX), Everywhere::read(cluster.quiet(), policy).map(Ok));
    let (index, Everywhere { minor, api_services, admission, unseen }) =
        try_join(index, everywhere).await.map_err(|error| match error.kind() {
            ClusterErrorKind::Forbidden => Error::forbidden(&permissions::to_read()),
            _ => error.into(),
        })?;
    let index = index.unwrap_or_default();
    let selection = Selection { include: globs.iter().map(|&glob| glob.to_owned()).collect(), ..Selection::default() };
    if !globs.is_empty() {
        selection.check(&index.names().collect::<Vec<_>>()).map_err(Error::Globs)?;
    }
    let doctor = Doctor {
        installer,
        policy: policy.on_release(minor),
        cluster: cluster.quiet(),
        index: &index,
        turns: cluster.new_queue(installer.options.concurrency),
        long_lists: Semaphore::new(cluster.concurrency_after(0)),
        services: Mutex::default(),
        open_watches: OnceCell::new(),
        guards: OnceCell::new(),
        namespaces: OnceCell::new(),
        api_services,
        admission,
        resources: OnceCell::new(),
        charts: OnceCell::new(),
        unseen,
    };
    let visits: Vec<_> = index.names().filter(|name| selection.chooses(name)).map(|it| doctor.visit(it)).collect();
    installer.progress.begin("examining", visits.len());
    let at_once = MAX_UNDER_WAY.max(cluster.concurrency());
    let (mut visits, mut crds) = (stream::iter(visits).buffer_unordered(at_once), Vec::new());
    while let Some(health) = visits.next().await {
        crds.extend(health?);
    }
    crds.sort_by(|one: &Conclusion, other| one.name.cmp(&other.name));
    find_left_behind(&mut crds);
    let (unsearched, options) =
        (find_references(&cluster, &mut crds, &installer.options.policy).await?, &installer.options);
    let unseen = doctor.unseen.all();
    Ok(options.voice.diagnosis(crds, &options.policy).without(&unseen, &unsearched))
}

/// The objects of `crds` have just been listed, so only those with owners are listed again.
async fn find_references(cluster: &Cluster, crds: &mut [Conclusion], policy: &Policy) -> Result<Unsearched, Error> {
    let retirements: Vec<Retirement> = crds.iter().filter_map(|crd| crd.retirement.clone()).collect();
    if retirements.is_empty() {
        return Ok(Unsearched::default());
    }
    let may_hold = |resource: &str| {
        crds.binary_search_by(|crd| (*crd.name).cmp(resource)).map_or(true, |it| crds[it].has_dependents)
    };
    let survey = references::search(cluster, &retirements, may_hold).await?.survey;
    crds.iter_mut().for_each(|crd| crd.add_references(&survey, policy));
    Ok(survey.unsearched)
}

impl Doctor<'_> {
    /// `None` if the CRD has gone.
    async fn visit(&self, name: &str) -> Result<Option<Conclusion>, ClusterError> {
        let health = match Box::pin(self.examine_until_still(name)).await {
            Err(error) if matches!(error.kind(), ClusterErrorKind::Forbidden | ClusterErrorKind::Other) => {
                Some(Conclusion::unread(name, error.to_string(), &self.installer.options.policy))
            }
            other => other?,
        };
        self.installer.progress.advance(1);
        Ok(health)
    }

    async fn examine_until_still(&self, name: &str) -> Result<Option<Conclusion>, ClusterError> {
        let mut turn = Some(self.turns.enter().await);
        // With a queue of its own, its requests wait behind no other CRD's webhook.
        let cluster = self.cluster.with_concurrency(1);
        let (mut now, mut attempts) = (cluster.indexed_crd(name, self.index).await?, 1);
        while let Some(live) = now {
            let mut work = pin!(self.examine(&cluster, &live));
            let examination = match timeout(TURN, &mut work).await {
                Ok(examination) => examination?,
                Err(_) => {
                    turn.take_if(|_| live.actual_spec().has_webhook());
                    work.await?
                }
            };
            let health = examination.conclude();
            if health.health == Health::Healthy || attempts == MAX_ATTEMPTS {
                return Ok(Some(health));
            }
            // A request may have failed only because the CRD was changing.
            (now, attempts) = (cluster.crd(name).await?, attempts + 1);
            if now.as_ref().is_some_and(|now| now.resource_version == live.resource_version) {
                return Ok(Some(health));
            }
        }
        Ok(None)
    }

    async fn examine(&self, cluster: &Cluster, live: &Live) -> Result<Examination<'_>, ClusterError> {
        let mut examination = Examination::new(live, &self.policy, Timestamp::now());
        examination.meet_api_services(&self.api_services);
        let charts = async { Ok(self.charts(live).await) };
        let ((), charts) = try_join(self.examine_objects(cluster, &mut examination), charts).await?;
        examination.charts = charts;
        for namespace in examination.namespaces() {
            let known = self.namespaces.get_or_init(|| cluster.namespaces()).await;
            // It may be newer than that list.
            if known.as_ref().is_some_and(|known| !known.contains(&namespace))
                && cluster.lacks_namespace(&namespace).await
            {
                examination.lost_namespaces.push(namespace);
            }
        }
        self.look_around(cluster, &mut examination).await;
        record_watches(cluster, &self.open_watches, live, &mut examination.census).await;
        if examination.could_be_deleted() {
            examination.guards = self.guards.get_or_init(|| cluster.guards()).await.clone();
        }
        if examination.has_unaccepted_names() {
            for other in self.others_in_group(live.name()) {
                examination.neighbours.extend(cluster.crd(other).await.ok().flatten().map(Live::without_schemas));
            }
        }
        Ok(examination)
    }

    fn others_in_group(&self, crd: &str) -> Vec<&str> {
        self.index.names().filter(|other| *other != crd && group(other) == group(crd)).collect()
    }
}

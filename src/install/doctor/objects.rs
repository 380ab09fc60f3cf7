//! Lists one CRD's objects for its examination, and makes the server convert one. Neither waits long for a webhook.

use std::time::Duration;

use futures::future::join;
use tokio::time::{Instant, timeout};

use super::Doctor;
use crate::{
    cluster::{Cluster, ClusterError, ClusterErrorKind, Collection},
    install::scan::evaluate,
    model::{ApiVersion, Depth, Spec},
    rules::doctor::{Examination, Obstacle, Trial, Unchecked},
};

/// How long a request that takes a conversion may last, retries included. Others get twice that.
const PATIENCE: Duration = Duration::from_secs(10);
/// Behind a webhook, a list that has taken `PATIENCE` goes on only at this pace or better.
const MIN_OBJECTS_A_SECOND: f64 = 50.0;
/// CEL rules can take ten times as long as reading the objects.
const THREADS_A_PAGE: usize = 4;

enum Stop {
    Failed(ClusterError),
    /// Not even the first page came.
    Silent,
    Slow,
    Panicked(String),
}

impl Doctor<'_> {
    pub(super) async fn examine_objects(
        &self,
        cluster: &Cluster,
        examination: &mut Examination<'_>,
    ) -> Result<(), ClusterError> {
        // A CRD that has never been served has no objects, and no path at which to ask.
        let can_list = examination.live.is_established && examination.obstacle.is_none();
        let Some(main) = examination.live.spec().access_version().filter(|_| can_list).cloned() else {
            return Ok(());
        };
        let mut result = self.list(cluster, examination, &main).await;
        for version in examination.older_versions() {
            if result.is_ok() {
                result = self.list(cluster, examination, &version).await;
            }
        }
        if let Err(stop) = result {
            examination.obstacle = Some(self.obstacle(stop, examination)?);
        }
        if let Some(versions) = examination.versions_to_try().filter(|_| examination.trial == Trial::NotMade) {
            examination.trial = match read_through(cluster, examination.live.spec(), &versions).await {
                Ok(()) => Trial::Passed,
                Err(error) if error.is_interruption() => return Err(error),
                Err(error) if error.is_conversion_failure() => Trial::Failed(error.to_string()),
                Err(error) if is_silence(&error) && self.is_impatient() => Trial::Failed(silence()),
                Err(error) => Trial::Unfinished(error.to_string()),
            };
        }
        Ok(())
    }

    /// The user's own limit says how long a slow webhook is worth waiting for.
    fn is_impatient(&self) -> bool {
        self.installer.options.timeout.is_none() && self.cluster.request_timeout().is_none()
    }

    /// Each page is looked into while the next is on its way.
    async fn list(
        &self,
        cluster: &Cluster,
        examination: &mut Examination<'_>,
        version: &ApiVersion,
    ) -> Result<(), Stop> {
        let spec = &examination.live.spec().clone();
        let patience = if spec.has_webhook() { PATIENCE } else { 2 * PATIENCE };
        let mut pages = cluster.retrying_for(patience).objects(&Collection::new(spec, version), Depth::Content);
        let is_impatient = spec.has_webhook() && self.is_impatient();
        if spec.has_webhook() {
            pages = pages.starting_at(String::new(), 1);
        }
        let (lens, started, mut objects, mut listed) = (examination.lens(version), Instant::now(), Vec::new(), 0);
        let mut slot = None;
        loop {
            // One behind a webhook must not hold up the others.
            if listed > 0 && pages.token().is_some() && slot.is_none() && !spec.has_webhook() {
                slot = Some(self.long_lists.acquire().await);
            }
            let limit = if is_impatient { PATIENCE } else { Duration::MAX };
            let lens = lens.clone();
            let sightings = evaluate(cluster, objects, THREADS_A_PAGE, move |object| lens.look(object));
            let (page, sightings) = join(timeout(limit, pages.next()), sightings).await;
            for (sighting, object) in sightings.map_err(Stop::Failed)?.map_err(Stop::Panicked)? {
                examination.record(&object, sighting);
            }
            objects = match page {
                Ok(Ok(Some(page))) => page.items,
                Ok(Ok(None)) => return Ok(()),
                Ok(Err(error)) if !spec.has_webhook() || !is_silence(&error) => return Err(Stop::Failed(error)),
                _ if listed == 0 && is_impatient => return Err(Stop::Silent),
                _ => return Err(Stop::Slow),
            };
            listed += objects.len();
            let is_slow = started.elapsed() > PATIENCE
                && (listed as f64) < started.elapsed().as_secs_f64() * MIN_OBJECTS_A_SECOND;
            if is_impatient && is_slow && pages.token().is_some() {
                return Err(Stop::Slow);
            }
        }
    }

    fn obstacle(&self, stop: Stop, examination: &mut Examination<'_>) -> Result<Obstacle, ClusterError> {
        let mut blame_webhook = |why| {
            examination.trial = Trial::Failed(why);
            Obstacle::Webhook
        };
        Ok(match stop {
            Stop::Silent => blame_webhook(silence()),
            Stop::Slow => Obstacle::Unchecked(Unchecked::SlowWebhook(examination.census.objects.len())),
            Stop::Panicked(why) => Obstacle::Unchecked(Unchecked::Objects(why)),
            Stop::Failed(error) if error.is_interruption() => return Err(error),
            Stop::Failed(error) if error.is_conversion_failure() => blame_webhook(error.to_string()),
            Stop::Failed(error) => match error.undefined_version(examination.live.spec().group()) {
                Some(version) => Obstacle::Stranded(version, error.stranded_objects(examination.live.spec()).collect()),
                None if error.status_code() == Some(500) => Obstacle::Failure(error.to_string()),
                None if error.kind() == ClusterErrorKind::Forbidden => Obstacle::Unchecked(Unchecked::Forbidden),
                None => Obstacle::Unchecked(Unchecked::Objects(error.to_string())),
            },
        })
    }
}

/// Takes a real conversion of one object to each of `versions`. Then looks for an object on which the webhook fails,
/// for as long as patience lasts. The last version has been listed already.
async fn read_through(cluster: &Cluster, spec: &Spec, versions: &[&ApiVersion]) -> Result<(), ClusterError> {
    cluster.retrying_for(PATIENCE).convert_one(spec, versions).await?;
    let cluster = cluster.within(PATIENCE);
    for version in versions.iter().rev().skip(1) {
        match cluster.for_each_object(&Collection::new(spec, version), Depth::Metadata, |_| {}).await {
            Err(error) if is_silence(&error) => break,
            other => drop(other?),
        }
    }
    Ok(())
}

/// The server holds a request for as long as the webhook does.
fn is_silence(error: &ClusterError) -> bool {
    error.is_unanswered() || error.is_out_of_time()
}

fn silence() -> String {
    format!("no conversion came within {} s", PATIENCE.as_secs())
}

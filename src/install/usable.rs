//! Whether CRDs can be used, and waiting until they can. A conversion webhook is never waited for.

use std::time::Duration;

use tokio::time::Instant;

use super::{Operation, error::Setback};
use crate::{
    bundle::Spec,
    cluster::{Backoff, Cluster, ClusterError, Collection, Patience},
    plan::{Action, Depth, Live, State, Step, Tally, object_name},
};

/// While discovery lacks a CRD, it is read again this often in case it has changed.
const REREAD_PERIOD: Duration = Duration::from_secs(2);

const LINGER_LIMIT: Duration = Duration::from_secs(2);

impl Operation<'_> {
    /// Sets each step's state from its live CRD and one look at discovery.
    pub(super) async fn find_states(&self, steps: &mut [&mut Step]) -> Result<(), ClusterError> {
        let listed = self.listed(steps).await?;
        steps
            .iter_mut()
            .zip(listed)
            .for_each(|(step, is_listed)| step.state = Some(state(step.live.as_ref(), is_listed)));
        Ok(())
    }

    /// Returns early with the names of any CRDs that were deleted meanwhile.
    pub(super) async fn await_usable(&self, steps: &mut [Step]) -> Result<Vec<String>, ClusterError> {
        let is_due =
            |step: &&mut Step| !matches!(step.action(), Action::Orphan | Action::Refused) && step.error.is_none();
        let mut waiting: Vec<&mut Step> = steps.iter_mut().filter(is_due).collect();
        waiting.retain(|step| step.state != Some(State::Usable));
        self.progress.begin("waiting", waiting.len());
        let (mut deadline, mut backoff, mut reread_at) = (self.cluster.deadline(), Backoff::polling(), Instant::now());
        loop {
            let is_overdue = reread_at.elapsed() > REREAD_PERIOD;
            self.cluster.unless_late(self.look_again(&mut waiting, is_overdue).await)?;
            if is_overdue {
                reread_at = Instant::now();
            }
            let before = waiting.len();
            waiting.retain(|step| step.state != Some(State::Usable));
            if waiting.len() < before {
                self.progress.advance(before - waiting.len());
                deadline = self.cluster.deadline();
            }
            let gone: Vec<String> = waiting
                .iter()
                .filter(|it| matches!(it.state, Some(State::Missing | State::Terminating)))
                .map(|it| it.name.clone())
                .collect();
            if waiting.is_empty() || !gone.is_empty() {
                return Ok(gone);
            }
            if !backoff.pause_before(deadline).await {
                for step in waiting {
                    let why =
                        step.live.as_ref().and_then(|live| live.unready.as_deref()).unwrap_or("it is not in discovery");
                    step.error = Some(format!("not usable in time: {why}. See: kubectl describe crd {}", step.name));
                }
                return Ok(Vec::new());
            }
        }
    }

    /// Follows CRDs that have just been created for as long as they keep becoming usable. That is far cheaper than
    /// reading each again at every change of its status.
    pub(super) async fn linger(&self, steps: &mut [Step]) -> Result<(), ClusterError> {
        let mut waiting: Vec<&mut Step> =
            steps.iter_mut().filter(|it| it.is_written && it.action() == Action::Create).collect();
        // One CRD is a repair, and the next must not wait behind it.
        if waiting.len() == 1 {
            return Ok(());
        }
        let (mut progressed_at, mut backoff) = (Instant::now(), Backoff::polling());
        while !waiting.is_empty() && backoff.pause_before(progressed_at + LINGER_LIMIT).await {
            let before = waiting.len();
            self.look_again(&mut waiting, false).await?;
            waiting.retain(|step| step.state == Some(State::Pending));
            if waiting.len() < before {
                progressed_at = Instant::now();
            }
        }
        Ok(())
    }

    async fn look_again(&self, steps: &mut [&mut Step], is_overdue: bool) -> Result<(), ClusterError> {
        let listed = self.listed(steps).await?;
        let looks = steps.iter_mut().zip(listed).map(|(step, is_listed)| self.confirm(step, is_listed, is_overdue));
        self.together(looks.collect()).await.map(drop)
    }

    async fn listed(&self, steps: &[&mut Step]) -> Result<Vec<bool>, ClusterError> {
        let specs: Vec<Option<&Spec>> = steps.iter().map(|step| step.live.as_ref().map(Live::spec)).collect();
        let discovery = self.cluster.discover(&specs.iter().copied().flatten().collect::<Vec<_>>()).await?;
        Ok(specs.into_iter().map(|spec| spec.is_some_and(|spec| discovery.shows(spec))).collect())
    }

    /// Discovery is cheap to poll and a CRD is not, so the CRD is read once discovery has it.
    async fn confirm(&self, step: &mut Step, is_listed: bool, is_overdue: bool) -> Result<(), ClusterError> {
        // The answer to a write has the conditions from before it.
        let is_doubtful = step.is_written || step.live.as_ref().is_some_and(|live| live.unready.is_some());
        if is_listed && is_doubtful || !is_listed && is_overdue {
            let mut fresh = self.cluster.crd(&step.name).await?;
            if let (Some(fresh), Some(known)) = (&mut fresh, &step.live) {
                fresh.definition.spec.share_schemas(known.spec());
            }
            step.live = fresh;
        }
        step.state = Some(state(step.live.as_ref(), is_listed));
        Ok(())
    }

    /// Waits for terminating CRDs to go, and returns their names. A finalizer is never removed.
    pub(super) async fn await_removals(&self, steps: &mut [Step]) -> Result<Vec<String>, ClusterError> {
        let (mut gone, deadline) = (Vec::new(), self.cluster.deadline());
        // Leaves time for a last look.
        let cluster = self.cluster.with_patience(Patience::PerStep(Duration::from_secs(5)));
        for step in steps.iter_mut().filter(|step| step.writes()) {
            let Some(live) = step.live.as_ref().filter(|live| live.terminating) else { continue };
            tracing::info!("waiting for {} to finish terminating", step.name);
            let mut backoff = Backoff::polling();
            let is_still_there = |now: Option<Live>| now.is_some_and(|now| now.uid == live.uid);
            while self.cluster.unless_late(self.cluster.crd(&step.name).await)?.is_none_or(is_still_there) {
                if !backoff.pause_before(deadline).await {
                    let holders = count_objects(&cluster, live).await.ok().filter(|objects| !objects.is_empty());
                    let holders = holders
                        .map_or_else(|| "a finalizer".to_owned(), |objects| format!("the finalizers of {objects}"));
                    step.error = Some(format!(
                        "still terminating, held by {holders}. Let their controller finish, then run this again."
                    ));
                    step.state = Some(State::Terminating);
                    return Ok(Vec::new());
                }
            }
            gone.push(step.name.clone());
        }
        Ok(gone)
    }
}

fn state(live: Option<&Live>, is_listed: bool) -> State {
    match live {
        None => State::Missing,
        Some(live) if live.terminating => State::Terminating,
        Some(live) if live.unready.is_none() && is_listed => State::Usable,
        Some(_) => State::Pending,
    }
}

pub(super) async fn count_objects(cluster: &Cluster, live: &Live) -> Result<Tally, Setback> {
    let mut objects = Tally::default();
    if !live.is_established {
        return Ok(objects);
    }
    let version = live.spec().access_version().ok_or_else(|| Setback::Stuck("no version is served".into()))?;
    let collection = Collection::new(live.spec(), version);
    cluster.for_each_object(&collection, Depth::Metadata, |object| objects.add(&object_name(object))).await?;
    Ok(objects)
}

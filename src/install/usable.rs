//! Whether CRDs can be used, and waiting until they can. A conversion webhook is never waited for.

use std::time::Duration;

use futures::TryStreamExt;
use tokio::time::Instant;

use super::Operation;
use crate::{
    cluster::{Cluster, ClusterError, TimeLimit},
    model::{Live, Spec, State},
    render::Shell,
    run::{Ending, Fact, Outcome, Subject},
};

/// Once no CRD has become usable for this long, those that discovery lacks are read again in case they have changed.
const REREAD_PERIOD: Duration = Duration::from_secs(2);
/// New CRDs are followed until none has become usable for this long.
const FOLLOW_LIMIT: Duration = Duration::from_secs(2);
/// Each look at discovery takes CPU from the server that is establishing the CRDs, and many take a while anyway.
const PAUSE_PER_CRD: Duration = Duration::from_millis(2);
const MAX_PAUSE: Duration = Duration::from_millis(500);

struct Tracked<'a> {
    subject: Subject<'a>,
    /// The CRD, if it has been read again.
    fresh: Option<Option<Live>>,
    state: State,
}

impl Operation<'_> {
    pub async fn find_states(&self, ending: Ending, subjects: &[Subject<'_>]) -> Vec<Fact> {
        let mut all: Vec<Tracked<'_>> = subjects.iter().map(Tracked::new).collect();
        let result = match ending {
            Ending::AwaitUsable => self.await_usable(&self.cluster, all.iter_mut().collect()).await,
            Ending::Look | Ending::FollowCreates => self.look(&mut all).await,
        };
        if let Err(error) = result {
            self.abort(error);
            all.retain(|tracked| tracked.state.is_settled());
        }
        let awaits = ending == Ending::AwaitUsable;
        // The others are waited for again once the CRD that has gone is back.
        if awaits && all.iter().any(Tracked::is_gone) {
            all.retain(|tracked| tracked.state != State::Pending);
        }
        all.into_iter().flat_map(|tracked| tracked.into_facts(awaits, &self.options.voice.shell)).collect()
    }

    async fn look(&self, all: &mut [Tracked<'_>]) -> Result<(), ClusterError> {
        let created: Vec<&mut Tracked<'_>> = all.iter_mut().filter(|it| it.subject.is_created).collect();
        // Following many is far cheaper than reading each at every change of its status. One alone is a repair, and
        // the next repair must not wait behind it.
        if created.len() > 1 {
            self.await_usable(&self.cluster.with_limit(TimeLimit::PerStep(FOLLOW_LIMIT)), created).await?;
        }
        let mut rest: Vec<&mut Tracked<'_>> = all.iter_mut().filter(|it| !it.state.is_settled()).collect();
        let listed = self.listed(&rest).await?;
        rest.iter_mut().zip(listed).for_each(|(tracked, is_listed)| tracked.judge(is_listed));
        Ok(())
    }

    /// Ends once all are usable, any is gone, or the time limit of `pace` has passed.
    async fn await_usable(&self, pace: &Cluster, mut waiting: Vec<&mut Tracked<'_>>) -> Result<(), ClusterError> {
        self.progress.begin("waiting", waiting.len());
        let (mut poll, mut reread_at) = (pace.poll(), Instant::now());
        loop {
            let is_overdue = reread_at.elapsed() > REREAD_PERIOD;
            self.cluster.unless_late(self.look_again(&mut waiting, is_overdue).await)?;
            let before = waiting.len();
            waiting.retain(|tracked| !tracked.state.is_settled());
            let has_progressed = waiting.len() < before;
            if has_progressed {
                self.progress.advance(before - waiting.len());
                poll.note_progress();
            }
            if is_overdue || has_progressed {
                reread_at = Instant::now();
            }
            let pause = PAUSE_PER_CRD.mul_f64(waiting.len() as f64).min(MAX_PAUSE);
            if waiting.is_empty() || waiting.iter().any(|it| it.is_gone()) || !poll.again_after(pause).await? {
                return Ok(());
            }
        }
    }

    async fn look_again(&self, all: &mut [&mut Tracked<'_>], is_overdue: bool) -> Result<(), ClusterError> {
        let listed = self.listed(all).await?;
        let looks: Vec<_> =
            all.iter_mut().zip(listed).map(|(it, is_listed)| self.reread(it, is_listed, is_overdue)).collect();
        self.cluster.side_by_side(looks).try_collect().await
    }

    async fn listed(&self, all: &[&mut Tracked<'_>]) -> Result<Vec<bool>, ClusterError> {
        let specs: Vec<Option<&Spec>> = all.iter().map(|tracked| tracked.live().map(Live::spec)).collect();
        let discovery = self.cluster.discover(&specs.iter().copied().flatten().collect::<Vec<_>>()).await?;
        Ok(specs.into_iter().map(|spec| spec.is_some_and(|spec| discovery.shows(spec))).collect())
    }

    /// Discovery is cheap to poll and a CRD is not, so the CRD is read once discovery has it.
    async fn reread(&self, tracked: &mut Tracked<'_>, is_listed: bool, is_overdue: bool) -> Result<(), ClusterError> {
        // The answer to a write has the conditions from before it.
        let is_doubtful = tracked.subject.is_redefined || tracked.live().is_some_and(|live| live.unready.is_some());
        if is_listed && is_doubtful || !is_listed && is_overdue {
            tracked.fresh = Some(self.cluster.crd(tracked.subject.crd).await?.map(|live| self.shrink(live)));
        }
        tracked.judge(is_listed);
        Ok(())
    }
}

impl<'a> Tracked<'a> {
    fn new(subject: &Subject<'a>) -> Self {
        Self { subject: *subject, fresh: None, state: State::Pending }
    }

    fn live(&self) -> Option<&Live> {
        self.fresh.as_ref().map_or(self.subject.live, Option::as_ref)
    }

    fn is_gone(&self) -> bool {
        matches!(self.state, State::Missing | State::Terminating)
    }

    fn judge(&mut self, is_listed: bool) {
        self.state = match self.live() {
            None => State::Missing,
            Some(live) if live.terminating => State::Terminating,
            Some(live) if live.unready.is_none() && live.spec().served().next().is_none() => State::Unserved,
            Some(live) if live.unready.is_none() && is_listed => State::Usable,
            Some(_) => State::Pending,
        };
    }

    fn into_facts(self, was_awaited: bool, shell: &Shell) -> impl Iterator<Item = Fact> + use<> {
        let crd = self.subject.crd;
        let sequel = match self.state {
            _ if !was_awaited => None,
            State::Usable | State::Unserved => None,
            State::Missing | State::Terminating => Some(Outcome::Stale),
            State::Pending => {
                let why = self.live().and_then(|live| live.unready.as_deref()).unwrap_or("it is not in discovery");
                Some(Outcome::Failed(format!("not usable in time: {why}. See: {}", shell.describe_crd(crd))))
            }
        };
        let seen = Fact::new(crd, Outcome::Seen(self.state)).with(self.fresh.flatten());
        std::iter::once(seen).chain(sequel.map(|outcome| Fact::new(crd, outcome)))
    }
}

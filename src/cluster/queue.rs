//! Bounds the requests in flight, by a fixed number or by the server's pace.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::Poll,
};

use futures::{Stream, StreamExt, stream, stream::FuturesUnordered};
use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::{Instant, sleep_until},
};

use super::{AT_THE_SERVER, Cluster, pace::Pace};

/// Tasks beyond the requests in flight, so that the server is kept busy while we parse.
const SPARE_TASKS: usize = 2;

pub(crate) struct Queue {
    fixed: Option<usize>,
    /// All queues to one server share it.
    pace: Arc<Mutex<Pace>>,
    slots: Semaphore,
    /// How many there are, free or taken.
    size: Mutex<usize>,
}

pub(crate) struct Slot<'a>(&'a Queue);

impl Queue {
    pub(super) fn new(fixed: Option<usize>, pace: Arc<Mutex<Pace>>) -> Self {
        let size = fixed.unwrap_or(AT_THE_SERVER);
        Self { fixed, pace, slots: Semaphore::new(size), size: Mutex::new(size) }
    }

    /// First come, first served.
    pub async fn enter(&self) -> Slot<'_> {
        // The semaphore is never closed.
        self.slots.acquire().await.into_iter().for_each(SemaphorePermit::forget);
        let (slot, now) = (Slot(self), Instant::now());
        let departure = if self.fixed.is_some() { now } else { self.pace().departure(now) };
        if departure > now {
            sleep_until(departure).await;
        }
        slot
    }

    pub(super) fn pace(&self) -> MutexGuard<'_, Pace> {
        self.pace.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn limit(&self) -> usize {
        self.fixed.unwrap_or_else(|| self.pace().limit())
    }
}

impl Drop for Slot<'_> {
    /// Brings the number of slots to the limit, or as near as those still taken allow.
    fn drop(&mut self) {
        let (queue, limit) = (self.0, self.0.limit());
        let mut size = queue.size.lock().unwrap_or_else(PoisonError::into_inner);
        let others = *size - 1;
        let (added, excess) = (limit.saturating_sub(others), others.saturating_sub(limit));
        *size = others + added - queue.slots.forget_permits(excess);
        queue.slots.add_permits(added);
    }
}

impl Cluster {
    /// With no `fixed` size, it follows the server's pace.
    pub fn new_queue(&self, fixed: Option<usize>) -> Queue {
        Queue::new(fixed, self.queue.pace.clone())
    }

    /// How many requests may be in flight now.
    pub fn concurrency(&self) -> usize {
        self.queue.limit()
    }

    /// The same for work of which `done` pieces have ended. The pace was set by other requests, which may have been much
    /// quicker, so new work begins with a few.
    pub fn concurrency_after(&self, done: usize) -> usize {
        self.queue.fixed.unwrap_or_else(|| self.concurrency().min(AT_THE_SERVER + done))
    }

    /// The results of `tasks`, as they end. A task is taken only when its requests would hardly have to wait.
    pub fn side_by_side<F: Future>(&self, tasks: impl IntoIterator<Item = F>) -> impl Stream<Item = F::Output> {
        let (mut tasks, mut running, mut done) = (tasks.into_iter().fuse(), FuturesUnordered::new(), 0);
        stream::poll_fn(move |context| {
            let room = (self.concurrency_after(done) + SPARE_TASKS).saturating_sub(running.len());
            running.extend(tasks.by_ref().take(room));
            let next = running.poll_next_unpin(context);
            done += usize::from(matches!(next, Poll::Ready(Some(_))));
            next
        })
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    async fn take_all(queue: &Queue) -> Vec<Slot<'_>> {
        stream::iter(0..queue.slots.available_permits()).then(|_| queue.enter()).collect().await
    }

    #[tokio::test]
    async fn slots_follow_the_pace_unless_their_number_is_fixed() {
        let pace = Arc::<Mutex<Pace>>::default();
        let (paced, fixed) = (Queue::new(None, pace.clone()), Queue::new(Some(3), pace));
        (0..12).for_each(|_| paced.pace().answered(Duration::from_millis(60), Instant::now()));
        for (queue, expected) in [(&paced, 4), (&paced, 16), (&fixed, 3), (&fixed, 3)] {
            assert_eq!(take_all(queue).await.len(), expected);
        }

        let mut taken = take_all(&paced).await;
        paced.pace().throttled();
        taken.truncate(8);
        assert_eq!(take_all(&paced).await.len(), 0);
        taken.clear();
        assert_eq!(take_all(&paced).await.len(), 8);
    }
}

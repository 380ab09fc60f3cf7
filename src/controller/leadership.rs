//! The right to write: granted by the election for a limited time, and checked by the work at every turn.

use std::{future, pin::pin, task::Poll, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    time::{Instant, sleep_until},
};

use crate::cluster::Stop;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Role {
    Leader,
    Follower,
}

#[derive(Default)]
pub(super) struct Leadership {
    until: watch::Sender<Option<Instant>>,
    is_resigning: watch::Sender<bool>,
    /// Held while writes are under way.
    working: Mutex<()>,
}

impl Leadership {
    pub fn is_held(&self) -> bool {
        self.end().is_some()
    }

    pub fn role(&self) -> Role {
        if self.is_held() { Role::Leader } else { Role::Follower }
    }

    /// Turns true when work should end its probes and end.
    pub fn resignation(&self) -> Stop {
        self.is_resigning.subscribe()
    }

    /// When it runs out, if it has not.
    pub fn end(&self) -> Option<Instant> {
        self.until.borrow().filter(|until| Instant::now() < *until)
    }

    pub fn extend(&self, until: Instant) {
        self.until.send_replace(Some(until));
    }

    /// For a replica that runs without an election.
    pub async fn hold_for_ever(&self) {
        const CENTURY: Duration = Duration::from_secs(100 * 365 * 24 * 60 * 60);
        self.extend(Instant::now() + CENTURY);
        future::pending().await
    }

    /// Returns once work has stopped. The work keeps the right to clean up until that runs out.
    pub async fn resign(&self) {
        self.is_resigning.send_replace(true);
        let _working = self.working.lock().await;
        self.until.send_replace(None);
        self.is_resigning.send_replace(false);
    }

    /// Returns once `is_held` is `held`.
    pub async fn becomes(&self, held: bool) {
        let mut changes = self.until.subscribe();
        while self.is_held() != held {
            let end = self.end();
            tokio::select! {
                _ = changes.changed() => {}
                () = sleep_until(end.unwrap_or_else(Instant::now)), if end.is_some() => {}
            }
        }
    }

    /// Runs `work`, and drops it the moment that the leadership ends.
    pub async fn while_held<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let _working = self.working.lock().await;
        let (mut work, mut ended) = (pin!(work), pin!(self.becomes(false)));
        future::poll_fn(|context| {
            // The clock is read before every step of the work: a process that was frozen wakes before its timers do.
            if !self.is_held() || ended.as_mut().poll(context).is_ready() {
                return Poll::Ready(None);
            }
            work.as_mut().poll(context).map(Some)
        })
        .await
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, Ordering};

    use super::*;

    #[tokio::test]
    async fn work_takes_no_step_after_the_deadline_even_if_no_timer_has_fired() {
        let (leadership, wrote) = (Leadership::default(), AtomicBool::new(false));
        let end = Instant::now() + Duration::from_millis(20);
        leadership.extend(end);
        let work = async {
            // Blocking the only thread stands in for SIGSTOP.
            std::thread::sleep(end - Instant::now());
            let mut is_first_poll = true;
            future::poll_fn(|context| {
                context.waker().wake_by_ref();
                if std::mem::take(&mut is_first_poll) { Poll::Pending } else { Poll::Ready(()) }
            })
            .await;
            wrote.store(true, Ordering::SeqCst);
        };

        assert_eq!(leadership.while_held(work).await, None);
        assert!(!wrote.load(Ordering::SeqCst));
    }
}

//! How many requests to keep in flight.
//!
//! A request spends part of its time on the wire, where it costs nobody, and the rest in the server and its webhooks.
//! The limit keeps `AT_THE_SERVER` of them in the second part on average, however long the first is.

use std::time::Duration;

use tokio::time::Instant;

/// A first install is bound by the server, and more requests at once make it no faster.
pub(crate) const AT_THE_SERVER: usize = 4;
/// With some watches, they fit on one connection.
const MOST: f64 = 80.0;
/// So that one request that hangs never holds up all the others.
const FEWEST: f64 = 2.0;
/// This much of even the quickest answer counts as the server's. So beside the server there is no distance.
const LEAST_SERVICE: Duration = Duration::from_millis(3);
/// This much more than the quickest round trip still counts as the wire's.
const JITTER: f64 = 1.05;
/// For about this many round trips an answer counts in the average. One pause of the server makes a whole round of
/// answers late, and must not outweigh the rounds before it.
const MEMORY: u32 = 12;
/// After a silence of a round trip and this much more, the next answer decides alone. It may be the first of other work.
const LONGEST_PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug)]
pub(super) struct Pace {
    limit: f64,
    /// What a 429 has left of the limit. It grows back by one with each round of answers.
    ceiling: f64,
    quickest: Option<Duration>,
    /// The average time of an answer beyond the distance.
    service: Duration,
    /// How many answers that stands for, and when the last came.
    weight: Option<(f64, Instant)>,
    /// When the next request would leave if all had been evenly spaced.
    schedule: Option<Instant>,
}

impl Default for Pace {
    fn default() -> Self {
        Self {
            limit: AT_THE_SERVER as f64,
            ceiling: MOST,
            quickest: None,
            service: LEAST_SERVICE,
            weight: None,
            schedule: None,
        }
    }
}

impl Pace {
    pub fn limit(&self) -> usize {
        self.limit as usize
    }

    /// The time of a round trip. Zero until an answer has come.
    pub fn distance(&self) -> Duration {
        self.quickest.unwrap_or_default().saturating_sub(LEAST_SERVICE).mul_f64(JITTER)
    }

    /// When a request may leave that is ready `now`. Those beyond the first few are spread over a round trip, because
    /// requests that leave together are all at the server together, and their answers bring the next ones together.
    pub fn departure(&mut self, now: Instant) -> Instant {
        let (gap, due) = (self.distance().div_f64(self.limit), self.schedule.map_or(now, |it| it.max(now)));
        self.schedule = Some(due + gap);
        now + (due - now).saturating_sub(gap.mul_f64(AT_THE_SERVER as f64 - 1.0))
    }

    /// The limit rises by one at most, and falls as far as it must.
    pub fn answered(&mut self, latency: Duration, now: Instant) {
        self.quickest = Some(latency.min(self.quickest.unwrap_or(latency)));
        let distance = self.distance();
        let fading = |since| (-now.duration_since(since).div_duration_f64(MEMORY * distance.max(LEAST_SERVICE))).exp();
        let recent = self.weight.filter(|(_, since)| now.duration_since(*since) <= distance + LONGEST_PAUSE);
        let weight = 1.0 + recent.map_or(0.0, |(weight, since)| weight * fading(since));
        let service = latency.saturating_sub(distance).max(LEAST_SERVICE);
        self.service = self.service.mul_f64(1.0 - 1.0 / weight) + service.div_f64(weight);
        self.weight = Some((weight, now));
        self.ceiling = MOST.min(self.ceiling + 1.0 / self.ceiling);
        let wanted = AT_THE_SERVER as f64 * (1.0 + distance.div_duration_f64(self.service));
        self.limit = wanted.min(self.limit + 1.0).min(self.ceiling);
    }

    /// After a 429.
    pub fn throttled(&mut self) {
        self.ceiling = FEWEST.max(self.limit / 2.0);
        self.limit = self.ceiling;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    impl Pace {
        /// They come evenly spaced, with the limit in flight.
        fn after(&mut self, answers: usize, milliseconds: u64) -> usize {
            let latency = Duration::from_millis(milliseconds);
            (0..answers).for_each(|_| self.answered(latency, self.in_a_while(latency.div_f64(self.limit))));
            self.limit()
        }

        fn in_a_while(&self, silence: Duration) -> Instant {
            self.weight.map_or_else(Instant::now, |(_, last)| last + silence)
        }
    }

    #[test]
    fn beside_the_server_it_is_four_whatever_the_answers_take() {
        let mut pace = Pace::default();
        assert_eq!([2, 0, 40, 3, 900, 1].map(|milliseconds| pace.after(100, milliseconds)), [4; 6]);
    }

    #[test]
    fn at_a_distance_it_rises_by_one_with_each_quick_answer_up_to_a_bound() {
        let mut pace = Pace::default();
        assert_eq!([1, 1, 10, 1000].map(|answers| pace.after(answers, 60)), [5, 6, 16, 80]);
    }

    #[test]
    fn first_slow_answers_bring_it_down_and_it_settles_at_four() {
        let mut pace = Pace::default();
        pace.after(100, 60);
        assert!(pace.after(20, 560) < 8);
        assert_eq!(pace.after(100, 560), 4);
    }

    #[test]
    fn slow_answer_after_a_silence_brings_it_down_at_once() {
        let mut pace = Pace::default();
        pace.after(1000, 60);
        pace.answered(Duration::from_millis(300), pace.in_a_while(Duration::from_millis(300)));
        assert_eq!(pace.limit(), 4);
    }

    #[test]
    fn one_pause_of_the_server_does_not_bring_it_down_far() {
        let mut pace = Pace::default();
        pace.after(1000, 60);
        let end = pace.in_a_while(Duration::from_millis(40));
        (60..100).for_each(|latency| pace.answered(Duration::from_millis(latency), end));
        assert!(pace.limit() > 40, "{}", pace.limit());
    }

    #[test]
    fn requests_that_are_ready_together_leave_spread_out_only_at_a_distance() {
        let delays = |milliseconds| {
            let (mut pace, now) = (Pace::default(), Instant::now());
            pace.after(100, milliseconds);
            [(); 7].map(|()| (pace.departure(now) - now).as_millis())
        };
        assert_eq!([delays(2), delays(161)], [[0; 7], [0, 0, 0, 0, 2, 4, 6]]);
    }

    #[test]
    fn handshake_in_the_first_answer_is_not_taken_for_the_distance() {
        let mut pace = Pace::default();
        assert_eq!([pace.after(1, 200), pace.after(1, 2)], [5, 4]);
    }

    #[test]
    fn each_429_halves_it_down_to_two_and_it_comes_back_slowly() {
        let mut pace = Pace::default();
        pace.after(100, 60);
        let halve = |_| {
            pace.throttled();
            pace.limit()
        };
        assert_eq!([(); 6].map(halve), [40, 20, 10, 5, 2, 2]);
        assert_eq!([6, 50, 4000].map(|answers| pace.after(answers, 60)), [4, 10, 80]);
    }

    #[test]
    fn server_that_is_kept_busy_has_about_four_requests_at_any_distance() {
        for (distance, work) in [(0, 5), (20, 2), (60, 2), (60, 10), (60, 100), (200, 10)] {
            let mut pace = Pace::default();
            let mut latency = distance + 1;
            // It works on one request at a time, and the others queue.
            for _ in 0..1000 {
                latency = (distance + work).max(work * pace.after(1, latency) as u64);
            }
            let at_the_server = (latency - distance) / work;
            assert!((1..=5).contains(&at_the_server), "{at_the_server} with {work} ms of work, {distance} ms away");
        }
    }
}

//! Takes one sample: what an action costs its tool and the cluster.

use std::time::Instant;

use anyhow::{Error, Result};

use super::{
    process::cpu_seconds_of_children,
    requests::Requests,
    samples::{Cost, Key, Samples},
    tools::Tools,
};
use crate::{
    interrupt,
    outcome::{log, quote_last_lines},
    program::Failed,
};

/// A tool's failure is shown, and the run goes on. Only the benchmark's own failure is an error.
pub struct Meter<'a> {
    pub tools: &'a Tools<'a>,
    pub samples: &'a Samples,
}

impl Meter<'_> {
    /// Does the action unmeasured. `None` if it fails.
    pub fn attempt<T>(&self, key: Key, action: impl FnOnce() -> Result<T>) -> Result<Option<T>> {
        self.tools.reset()?;
        action().map(Some).or_else(|error| self.explain(key, &error).map(|()| None))
    }

    /// Records the action's cost if `check` then passes, and otherwise a failure. Returns which.
    pub fn measure(
        &self,
        key: Key,
        action: impl FnOnce() -> Result<()>,
        check: impl FnOnce() -> Result<()>,
    ) -> Result<bool> {
        log(format_args!("{}: {}, {}", key.bundle, key.row, key.tool.name()));
        let cost = self.attempt(key, || self.cost_of(action).and_then(|cost| check().map(|()| cost)))?;
        self.samples.record(key, cost)?;
        Ok(cost.is_some())
    }

    pub fn record_failure(&self, key: Key) -> Result<()> {
        self.samples.record(key, None)
    }

    fn cost_of(&self, action: impl FnOnce() -> Result<()>) -> Result<Cost> {
        let cluster = self.tools.cluster;
        let counts_before = Requests(self.tools).counts()?;
        cluster.await_quiet()?;
        let (server_cpu_before, own_cpu_before) = (cluster.cpu_seconds()?, cpu_seconds_of_children()?);
        let started = Instant::now();
        action()?;
        let wall_seconds = started.elapsed().as_secs_f64();
        let own_cpu_seconds = cpu_seconds_of_children()? - own_cpu_before + self.tools.noted_cpu_seconds();
        let server_cpu_seconds = cluster.cpu_seconds()? - server_cpu_before;
        let counts = Requests(self.tools).counts()?;
        Ok(Cost {
            wall_seconds,
            peak_megabytes: self.tools.peak_megabytes()?,
            own_cpu_seconds,
            server_cpu_seconds,
            // Without the request for the counts.
            requests: counts.requests - counts_before.requests - 1.0,
            crd_writes: counts.crd_writes - counts_before.crd_writes,
        })
    }

    fn explain(&self, key: Key, error: &Error) -> Result<()> {
        interrupt::check()?;
        // The program's name would mostly be `time`.
        let cause = error.downcast_ref::<Failed>().map_or_else(|| format!("{error:#}"), |it| it.status.to_string());
        log(format_args!("{} {} failed: {cause}", key.tool.name(), key.row));
        quote_last_lines(&self.tools.log(), 3);
        Ok(())
    }
}

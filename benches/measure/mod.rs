//! What the benchmarks share.
#![allow(dead_code, reason = "each uses a different part")]

use std::{
    fs, thread,
    time::{Duration, Instant},
};

use crate::support::{Cli, Scene};

pub struct Usage {
    pub seconds: f64,
    pub megabytes: f64,
}

impl Usage {
    /// The command must succeed.
    pub fn of(scene: &Scene, cli: Cli) -> Self {
        let (started, mut megabytes) = (Instant::now(), 0.0);
        let mut process = cli.spawn(&scene.cluster.scratch_file("log"));
        while !process.has_exited() {
            megabytes = memory(process.id(), "VmHWM").unwrap_or(megabytes);
            thread::sleep(Duration::from_millis(2));
        }
        assert_eq!(process.exit_code(), Some(0), "{}", process.log());
        Self { seconds: started.elapsed().as_secs_f64(), megabytes }
    }
}

/// A field of `/proc/<pid>/status`, such as `VmRSS`, in megabytes. `None` once the process has exited.
pub fn memory(pid: u32, field: &str) -> Option<f64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let kibibytes: f64 =
        status.lines().find_map(|line| line.strip_prefix(field))?.split_whitespace().nth(1)?.parse().ok()?;
    Some(kibibytes * 1024.0 / 1e6)
}

/// Calls `create` with each number below `count`, from as many threads as the binary has requests in flight.
pub fn create_many(count: usize, create: impl Fn(usize) + Sync) {
    const THREADS: usize = 4;
    thread::scope(|scope| {
        for first in 0..THREADS {
            let create = &create;
            scope.spawn(move || (first..count).step_by(THREADS).for_each(create));
        }
    });
}

//! What the benchmarks share.

use std::{fs, thread};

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

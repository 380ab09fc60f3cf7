//! What Linux counts for a process.

use anyhow::{Context, Result};
use fs_err as fs;
use nix::{
    sys::{
        resource::{UsageWho, getrusage},
        time::TimeValLike,
    },
    unistd::{SysconfVar, sysconf},
};

/// Of a running process.
pub fn cpu_seconds(pid: u32) -> Result<f64> {
    let path = format!("/proc/{pid}/stat");
    let ticks = ticks_in(&fs::read_to_string(&path)?).with_context(|| format!("{path} has no CPU times"))?;
    let ticks_per_second = sysconf(SysconfVar::CLK_TCK)?.context("the length of a clock tick is not known")?;
    Ok(ticks as f64 / ticks_per_second as f64)
}

/// Of all the programs that we have waited for.
pub fn cpu_seconds_of_children() -> Result<f64> {
    let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
    Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

pub fn peak_kilobytes(pid: u32) -> Result<u64> {
    let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next()?.parse().ok());
    peak.with_context(|| format!("process {pid} has exited"))
}

/// User and system time. They are counted from the end of the name, which can hold anything.
fn ticks_in(stat: &str) -> Option<u64> {
    let mut fields = stat.rsplit_once(") ")?.1.split(' ').skip(11).map(|it| it.parse::<u64>().ok());
    Some(fields.next()?? + fields.next()??)
}

#[cfg(test)]
mod tests {
    #[test]
    fn ticks_are_the_process_own_user_and_system_time() {
        assert_eq!(super::ticks_in("7 (a) b) S 1 7 7 0 -1 4194560 900 0 3 0 250 31 5000 6000 20 0"), Some(281));
        assert_eq!(super::ticks_in("7 (a) S 1"), None);
    }
}

//! Turns a signal to stop into an error, so that servers and temporary files are cleaned up on the way out.

use std::{
    fs,
    sync::{
        Arc, LazyLock,
        atomic::{AtomicBool, AtomicI32, AtomicUsize, Ordering::SeqCst},
    },
    thread,
};

use anyhow::{Context, Result, ensure};
use nix::{
    sys::signal::{Signal, kill},
    unistd::Pid,
};
use signal_hook::{
    consts::{SIGHUP, SIGINT, SIGTERM},
    flag,
    iterator::Signals,
    low_level,
};

static IS_DEFERRED: AtomicBool = AtomicBool::new(false);
/// The signal's number, or 0.
static RECEIVED: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);
/// The program that is being waited for, or 0.
static RUNNING: AtomicI32 = AtomicI32::new(0);

/// Call it before making anything that needs cleaning up. From then on, a long wait must call `check`.
pub fn defer() -> Result<()> {
    if IS_DEFERRED.swap(true, SeqCst) {
        return Ok(());
    }
    let caught: Vec<_> = [SIGHUP, SIGINT, SIGTERM].into_iter().filter(|signal| !is_ignored(*signal)).collect();
    for &signal in &caught {
        flag::register_usize(signal, RECEIVED.clone(), signal as usize).context("could not catch signals")?;
    }
    let mut signals = Signals::new(caught).context("could not catch signals")?;
    thread::spawn(move || {
        // A terminal sends SIGINT to the program too, and a second signal would cut its own cleaning short.
        for _ in signals.forever().filter(|signal| *signal != SIGINT) {
            end_running();
        }
    });
    Ok(())
}

/// As under nohup. Only Linux tells this without `unsafe`.
fn is_ignored(signal: i32) -> bool {
    let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
    let mask = status.lines().find_map(|line| u64::from_str_radix(line.strip_prefix("SigIgn:")?.trim(), 16).ok());
    mask.is_some_and(|mask| mask & (1 << (signal - 1)) != 0)
}

fn end_running() {
    let pid = RUNNING.swap(0, SeqCst);
    if pid > 0 {
        let _ = kill(Pid::from_raw(pid), Signal::SIGTERM);
    }
}

pub fn check() -> Result<()> {
    ensure!(RECEIVED.load(SeqCst) == 0, "interrupted");
    Ok(())
}

/// Passes a signal on to the program `pid` for as long as `wait` takes.
pub fn while_running<T>(pid: u32, wait: impl FnOnce() -> T) -> T {
    RUNNING.store(pid.cast_signed(), SeqCst);
    // The signal came while the program was starting.
    if check().is_err() {
        end_running();
    }
    let result = wait();
    RUNNING.store(0, SeqCst);
    result
}

/// Dies of the signal, since a calling shell carries on after a mere exit code.
pub fn end_if_received() {
    if let signal @ 1.. = RECEIVED.load(SeqCst) {
        let _ = low_level::emulate_default_handler(signal as i32);
    }
}

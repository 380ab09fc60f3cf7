//! Child processes that cannot outlive the tests.

use std::{
    fs::{self, File},
    net::TcpListener,
    path::{Path, PathBuf},
    process::{Child, Command, Stdio},
    sync::atomic::{AtomicU16, Ordering},
};

use rustix::process::{Pid, Signal, kill_process};

use super::wait_for;

pub struct Process {
    child: Child,
    log: PathBuf,
    watchdog: Watchdog,
}

/// Runs a shell command when the test process ends, however it ends: statics are never dropped.
pub struct Watchdog(Child);

impl Watchdog {
    pub fn start(script: &str, argument: impl AsRef<std::ffi::OsStr>) -> Self {
        let mut command = Command::new("sh");
        command.args(["-c", &format!("trap '' INT TERM; read -r _; {script}"), "watchdog"]).arg(argument);
        Self(command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap())
    }

    fn dismiss(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

impl Drop for Watchdog {
    fn drop(&mut self) {
        self.dismiss();
    }
}

impl Process {
    /// Both of its outputs go to `log`.
    pub fn start(command: &mut Command, log: &Path) -> Self {
        let file = File::create(log).unwrap();
        let child = command.stdin(Stdio::null()).stdout(file.try_clone().unwrap()).stderr(file).spawn().unwrap();
        Self { watchdog: Watchdog::start(r#"kill -KILL "$1""#, child.id().to_string()), child, log: log.to_owned() }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(&self.log).unwrap_or_default()).into_owned()
    }

    pub fn signal(&mut self, signal: Signal) {
        assert!(!self.has_exited(), "it has exited already:\n{}", self.log());
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    pub fn has_exited(&mut self) -> bool {
        let has_exited = self.child.try_wait().unwrap().is_some();
        if has_exited {
            // Its id may now be given to another process.
            self.watchdog.dismiss();
        }
        has_exited
    }

    /// `None` if a signal ended it.
    pub fn exit_code(&mut self) -> Option<i32> {
        wait_for("the process to exit", || self.has_exited().then_some(()));
        self.child.wait().unwrap().code()
    }

    pub fn kill(&mut self) {
        let _ = self.child.kill();
        self.watchdog.dismiss();
        let _ = self.child.wait();
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A loopback port below the range from which the kernel picks, so that it stays free while a server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU16 = AtomicU16::new(0);
    let first = (std::process::id() % 100 * 200) as u16;
    let candidate = || 10_500 + (first + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000;
    std::iter::repeat_with(candidate).find(|&port| TcpListener::bind(("127.0.0.1", port)).is_ok()).unwrap()
}

//! The processes under test, each behind a proxy: a replica for each release, and the `apply` that rolls back.

use std::{
    fs,
    path::PathBuf,
    sync::{LazyLock, Mutex, MutexGuard},
};

use rustix::process::Signal;
use serde_json::json;

use super::{cues::Cues, history::History, journal::Journal, lane::Lane, moves::Moves, traffic::Traffic};
use crate::support::*;

/// The drain time and the settle time. A binary from before `--drain-time` waits its settle time for both.
const WAIT: &str = "3s";
/// A partition silences a watch for good, so only the resync brings its news.
const RUN: &str = "run --migrate --resync-period 20s --leader-elect-lease-duration 4s \
                   --leader-elect-renew-deadline 3s --leader-elect-retry-period 1500ms";
const ROLL_BACK: &str = "apply --migrate --allow downgrade --allow storage-downgrade";

/// Those that the binary has.
static TIMINGS: LazyLock<String> = LazyLock::new(|| {
    let help = Cli::new("apply --help").run().exits(0).stdout;
    let flags = [("--settle-time", WAIT), ("--drain-time", WAIT), ("--request-timeout", "5s")];
    flags.iter().filter(|(flag, _)| help.contains(flag)).map(|(flag, time)| format!("{flag} {time} ")).collect()
});

/// With its release.
#[derive(Clone, Copy, Debug)]
pub enum Role {
    Replica(usize),
    Rollback(usize),
}

pub enum Running {
    Replica(Replica),
    Apply(Process),
}

impl Running {
    pub fn process(&mut self) -> &mut Process {
        match self {
            Self::Replica(replica) => replica,
            Self::Apply(process) => process,
        }
    }

    /// Does nothing to an `apply` that has ended.
    pub fn signal(&mut self, signal: Signal) {
        let process = self.process();
        if !process.has_exited() {
            // Not `Process::signal`, which fails if it ends in between. Until it is waited for, the id stays its own.
            let id = rustix::process::Pid::from_raw(process.id().try_into().unwrap()).unwrap();
            rustix::process::kill_process(id, signal).unwrap();
        }
    }

    pub fn terminate(&mut self) {
        self.signal(Signal::TERM);
        self.process().exit_code();
    }
}

pub struct Actor {
    pub role: Role,
    /// The index of its API server.
    pub server: usize,
    running: Mutex<Option<Running>>,
    pub proxy: Proxy,
    bundle: String,
    folder: PathBuf,
    journal: Journal,
}

impl Actor {
    pub fn new(lane: &Lane, journal: &Journal, role: Role, server: usize, crd: &Crd, moves: Option<&Moves>) -> Self {
        let (folder, proxy) = (journal.file("release"), Proxy::start(lane.servers.both()[server]));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("crd.yaml"), crd.0.to_string()).unwrap();
        if let Some(moves) = moves {
            fs::write(folder.join("bundle.yaml"), json!({"moves": moves.entries(&crd.name())}).to_string()).unwrap();
        }
        let bundle = lane.scene.bundle.clone();
        Self { role, server, running: Mutex::default(), proxy, bundle, folder, journal: journal.clone() }
    }

    /// Shows its writes of the CRD and of widgets to `history` and `cues`, and keeps it from outrunning `traffic`.
    pub fn connect(&self, index: usize, history: &History, cues: &Cues, traffic: &Traffic) {
        let (role, history, cues, traffic) = (self.role, history.clone(), cues.clone(), traffic.clone());
        let note = move |request: &Request| {
            if !request.is_about_lease() {
                traffic.wait_for_stragglers();
            }
            if request.is_crd_write() {
                history.note_write(role, request);
            }
            if request.is_crd_write() || request.is_write() && request.path.contains("/widgets/") {
                cues.note_write(index);
            }
        };
        self.proxy.before_each(|_| true, note);
    }

    /// A fault holds this while it lasts.
    pub fn running(&self) -> MutexGuard<'_, Option<Running>> {
        self.running.lock().unwrap()
    }

    /// Unless it is running.
    pub fn start(&self) {
        self.running().get_or_insert_with(|| self.launch());
    }

    pub fn launch(&self) -> Running {
        let cli = |command, release| {
            let flags = format!("{} --bundle-name {} --bundle-version {release}.0.0", *TIMINGS, self.bundle);
            Cli::new(command).flags(&flags).from(&self.folder).kubeconfig(&self.proxy.kubeconfig)
        };
        let mut running = match self.role {
            Role::Replica(release) => {
                Running::Replica(Replica::start(cli(RUN, release), &self.journal.file(&format!("run-{release}.log"))))
            }
            Role::Rollback(release) => Running::Apply(cli(ROLL_BACK, release).spawn(&self.journal.file("apply.log"))),
        };
        self.journal.note(format!("started {:?} as process {}", self.role, running.process().id()));
        running
    }

    /// The body of `/readyz`, if it is a replica that runs.
    pub fn readiness(&self) -> Option<String> {
        self.assert_alive();
        match &*self.running() {
            Some(Running::Replica(replica)) => Some(replica.readiness()),
            _ => None,
        }
    }

    /// A replica must never end unasked. One that a fault has in hand is passed over.
    pub fn assert_alive(&self) {
        if let Ok(Some(Running::Replica(replica))) = self.running.try_lock().as_deref_mut() {
            assert!(!replica.has_exited(), "{:?} has ended with {:?}", self.role, replica.exit_code());
        }
    }

    /// How `apply` has ended, if it has.
    pub fn exit_code(&self) -> Option<Option<i32>> {
        let mut running = self.running();
        let process = running.as_mut()?.process();
        process.has_exited().then(|| process.exit_code())
    }
}

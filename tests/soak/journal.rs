//! What happened: counts for the whole run, and a diary and logs for each round.

use std::{
    collections::BTreeMap,
    fmt,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use tempfile::TempDir;

#[derive(Clone, Default)]
pub struct Tally(Arc<Mutex<BTreeMap<String, usize>>>);

impl Tally {
    pub fn add(&self, what: &str) {
        *self.0.lock().unwrap().entry(what.to_owned()).or_default() += 1;
    }

    pub fn of(&self, what: &str) -> usize {
        self.0.lock().unwrap().get(what).copied().unwrap_or_default()
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.lock().unwrap().iter().try_for_each(|(what, count)| writeln!(f, "{count:>8}  {what}"))
    }
}

#[derive(Clone)]
pub struct Journal {
    pub tally: Tally,
    started: Instant,
    lines: Arc<Mutex<Vec<String>>>,
    folder: Arc<Mutex<TempDir>>,
}

impl Journal {
    pub fn open(seed: usize, tally: &Tally) -> Self {
        let folder = TempDir::with_prefix_in(format!("soak-{seed}-"), env!("CARGO_TARGET_TMPDIR")).unwrap();
        Self { tally: tally.clone(), started: Instant::now(), lines: Arc::default(), folder: Arc::new(folder.into()) }
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    /// With the time of day, as the binary's logs have it.
    pub fn note(&self, line: impl fmt::Display) {
        let now = k8s_openapi::jiff::Timestamp::now().strftime("%T%.3f");
        self.lines.lock().unwrap().push(format!("  {now} {line}"));
    }

    pub fn count(&self, what: &str) {
        self.note(what);
        self.tally.add(what);
    }

    /// A fresh path, which goes with the journal unless that is kept.
    pub fn file(&self, name: &str) -> PathBuf {
        self.folder.lock().unwrap().path().join(format!("{:09}-{name}", self.age().as_micros()))
    }

    /// Keeps the files, and returns the diary.
    pub fn keep(&self) -> String {
        let mut folder = self.folder.lock().unwrap();
        folder.disable_cleanup(true);
        format!("{}\n  The logs are in {}", self.lines.lock().unwrap().join("\n"), folder.path().display())
    }
}

//! What the arguments and the environment ask for.

use std::path::Path;
use std::{env, ffi::OsString, time::Duration};

use anyhow::{Context, Result, ensure};

use super::tools::Tool;
use crate::{host::setting, outcome::usage, program};

const USAGE: &str = "\
Runs crd-bootstrap, kubectl, Helm and plain requests in turn, on fresh API servers, and prints medians and ratios.

Usage: hack/bench [FOLDER | OLD_FOLDER:NEW_FOLDER]...

A folder holds CRDs and no other kind. With none, two releases of a bundle are generated.

Rows:
  install     a first install with `apply`, beside kubectl apply and wait, helm install, and the dry runs sent raw
  unchanged   the same again, beside kubectl apply, helm upgrade and one GET of each CRD
  restamp     a release that changes no CRD, beside one patch of an annotation on each
  resync      one idle --resync-period of `run`, of 10 s
  run         a first install with `run`, to ready, beside the same applies sent raw, to discoverable
  upgrade     from OLD_FOLDER, beside kubectl diff, apply and wait, and helm upgrade
  scaling     our own CPU time for a generated bundle, and for one with ten times the CRDs

Rows that run only if BENCH_ROWS names them:
  distance    install, unchanged and doctor on 100 small CRDs, then a migration and a restore of BENCH_OBJECTS, each on
              loopback and BENCH_DELAY_MS away, beside kubectl
  bystander   how long another client's reads take during that migration, by default and with --concurrency 4

Environment:
  BENCH_ROWS     default \"install unchanged restamp resync run upgrade scaling\"
  BENCH_TOOLS    what to compare with; default \"kubectl helm curl\"
  BENCH_RUNS     default 3
  BENCH_CRDS     the size of a generated bundle; default 20
  BENCH_OBJECTS  how many objects are migrated and restored; default 1000
  BENCH_DELAY_MS what a relay adds to each round trip; default 60
  BENCH_BINARY   a crd-bootstrap that is already built; default: build a release
  BENCH_SAMPLES  a file in which to keep every sample, tab-separated
  CLUSTER_ETCD   an etcd to use in place of the server's own (see hack/debian-etcd)

It needs Linux, GNU time and curl. A tool that fails is reported as failed, and the run goes on.";

const USUAL_ROWS: &str = "install unchanged restamp resync run upgrade scaling";
const OTHER_ROWS: &str = "distance bystander";
const ALL_TOOLS: &str = "kubectl helm curl";

pub struct Options {
    pub bundles: Vec<Folders>,
    rows: String,
    /// Those to compare with, in the order of their turns.
    pub tools: Vec<Tool>,
    pub runs: u32,
    pub crds: u32,
    pub objects: u32,
    pub delay: Duration,
}

pub struct Folders {
    pub old: Option<String>,
    pub new: String,
}

impl Options {
    pub fn read(arguments: &[OsString]) -> Result<Self> {
        let bundles = arguments.iter().map(folders).collect::<Result<_>>()?;
        let (rows, all) = (setting("BENCH_ROWS").unwrap_or(USUAL_ROWS.into()), format!("{USUAL_ROWS} {OTHER_ROWS}"));
        for row in rows.split_whitespace() {
            ensure!(all.split(' ').any(|it| it == row), "BENCH_ROWS has {row}: choose from {all}");
        }
        // Empty means none.
        let tools = env::var_os("BENCH_TOOLS").unwrap_or(ALL_TOOLS.into());
        let tools = tools.to_string_lossy().split_whitespace().map(other_tool).collect::<Result<_>>()?;
        let (runs, crds) = (number("BENCH_RUNS", 3)?, number("BENCH_CRDS", 20)?);
        let (objects, delay) = (number("BENCH_OBJECTS", 1000)?, number("BENCH_DELAY_MS", 60)?);
        for name in ["time", "curl"] {
            ensure!(program::find(&[name]).is_some(), "{name} is not installed: install the package of that name");
        }
        Ok(Self { bundles, rows, tools, runs, crds, objects, delay: Duration::from_millis(delay.into()) })
    }

    pub fn wants(&self, row: &str) -> bool {
        self.rows.split_whitespace().any(|it| it == row)
    }
}

fn folders(argument: &OsString) -> Result<Folders> {
    let word = argument.to_string_lossy();
    if word.starts_with('-') {
        return Err(usage(USAGE, Some(argument)));
    }
    let (old, new) = word.split_once(':').map_or((None, &*word), |(old, new)| (Some(old), new));
    ensure!(
        old.into_iter().chain([new]).all(|it| Path::new(it).is_dir()),
        "{word} is neither a folder nor two folders with a colon between"
    );
    Ok(Folders { old: old.map(String::from), new: new.into() })
}

fn other_tool(word: &str) -> Result<Tool> {
    let tool = Tool::ALL.into_iter().find(|it| *it != Tool::Ours && it.name() == word);
    tool.with_context(|| format!("BENCH_TOOLS has {word}: choose from {ALL_TOOLS}"))
}

fn number(name: &str, default: u32) -> Result<u32> {
    let number = setting(name).map_or(Some(default), |it| it.parse().ok());
    number.filter(|it| *it > 0).with_context(|| format!("{name} must be a number above 0"))
}

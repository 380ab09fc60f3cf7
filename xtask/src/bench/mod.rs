//! `hack/bench`: the product beside kubectl, Helm and plain requests.

mod bundle;
mod cluster;
mod controller;
mod distance;
mod generate;
mod measure;
mod medians;
mod options;
mod process;
mod relay;
mod report;
mod requests;
mod rows;
mod samples;
mod targets;
mod tools;
mod widgets;

use std::{
    env,
    ffi::OsString,
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use self::{cluster::Cluster, measure::Meter, options::Options, rows::Rows, samples::Samples, tools::Tools};
use crate::{
    host::{absolute, path_setting},
    outcome::{answer, pass_on},
    program::{Run, is_executable},
    scratch,
};

pub fn main(checkout: &Path, arguments: &[OsString]) -> Result<()> {
    let options = Options::read(arguments)?;
    let binary = path_setting("BENCH_BINARY").map_or_else(|| build_release(checkout), Ok)?;
    ensure!(is_executable(&binary), "{} is not a program: set BENCH_BINARY to one, or unset it", binary.display());
    let binary = absolute(binary)?;
    let programs = crate::download::control_plane::folder()?;

    let folder = scratch::folder(&env::temp_dir(), "bench.")?;
    let work = folder.path();
    let samples = Samples::create(path_setting("BENCH_SAMPLES").unwrap_or_else(|| work.join("samples.tsv")))?;
    let cluster = Cluster::new(checkout, programs, work.join("cluster"))?;
    let tools = Tools::new(&binary, &cluster, work);
    let meter = Meter { tools: &tools, samples: &samples };
    let rows = Rows { options: &options, tools: &tools, meter, work };
    rows.run()?;
    let bystander = options.wants("bystander").then(|| rows.bystander()).transpose()?;

    let cores = Command::new("nproc").read()?;
    answer(format_args!("{}, {cores} cores shared with the server, runs: {}", cluster.versions()?, options.runs))?;
    answer(report::render(&samples.read()?))?;
    bystander.map_or(Ok(()), |table| answer(format_args!("\n{table}")))
}

fn build_release(checkout: &Path) -> Result<PathBuf> {
    let messages = Command::new("cargo")
        .args(["build", "--release", "--locked", "--message-format", "json-render-diagnostics"])
        .current_dir(checkout)
        .read()
        .map_err(|error| pass_on(error, "could not build a release: fix the build, or set BENCH_BINARY"))?;
    let executable = |line| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().find_map(executable).context("cargo built no program: set BENCH_BINARY")
}

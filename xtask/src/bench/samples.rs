//! The tab-separated file of samples. Each is written as it is taken, so that an interrupted run keeps its own.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use fs_err::{self as fs, OpenOptions};

use super::tools::Tool;

const HEADER: &str = "bundle\trow\ttool\twall_s\tpeak_mb\town_cpu_s\tserver_cpu_s\trequests\tcrd_writes\n";

#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub bundle: &'a str,
    pub row: &'a str,
    pub tool: Tool,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub wall_seconds: f64,
    pub peak_megabytes: f64,
    pub own_cpu_seconds: f64,
    pub server_cpu_seconds: f64,
    pub requests: f64,
    pub crd_writes: f64,
}

pub struct Sample {
    pub bundle: String,
    pub row: String,
    pub tool: Tool,
    /// `None` if the tool failed.
    pub cost: Option<Cost>,
}

pub struct Samples(PathBuf);

impl Samples {
    pub fn create(path: PathBuf) -> Result<Self> {
        fs::write(&path, HEADER).context("could not keep the samples: set BENCH_SAMPLES to a writable file")?;
        Ok(Self(path))
    }

    pub fn record(&self, key: Key, cost: Option<Cost>) -> Result<()> {
        let mut file = OpenOptions::new().append(true).open(&self.0)?;
        Ok(writeln!(
            file,
            "{}\t{}\t{}\t{}",
            key.bundle,
            key.row,
            key.tool.name(),
            cost.map_or("failed".into(), columns)
        )?)
    }

    pub fn read(&self) -> Result<Vec<Sample>> {
        parse(&fs::read_to_string(&self.0)?)
    }
}

fn columns(cost: Cost) -> String {
    let to_milliseconds = |seconds: f64| (seconds * 1000.0).round() / 1000.0;
    format!(
        "{:.3}\t{}\t{}\t{}\t{}\t{}",
        cost.wall_seconds,
        significant(cost.peak_megabytes, 6),
        to_milliseconds(cost.own_cpu_seconds),
        to_milliseconds(cost.server_cpu_seconds),
        cost.requests,
        cost.crd_writes
    )
}

/// `value`, rounded to so many digits.
pub fn significant(value: f64, digits: usize) -> f64 {
    format!("{value:.*e}", digits - 1).parse().unwrap_or(value)
}

pub fn parse(text: &str) -> Result<Vec<Sample>> {
    let sample = |line| {
        parse_line(line).with_context(|| format!("'{line}' is not a sample: give each run its own BENCH_SAMPLES"))
    };
    text.lines().skip(1).map(sample).collect()
}

fn parse_line(line: &str) -> Option<Sample> {
    let [bundle, row, tool, ref values @ ..] = line.split('\t').collect::<Vec<_>>()[..] else { return None };
    let tool = Tool::ALL.into_iter().find(|it| it.name() == tool)?;
    let cost = if values == ["failed"] { None } else { Some(parse_cost(values)?) };
    Some(Sample { bundle: bundle.into(), row: row.into(), tool, cost })
}

fn parse_cost(values: &[&str]) -> Option<Cost> {
    let numbers: Vec<f64> = values.iter().map(|it| it.parse().ok()).collect::<Option<_>>()?;
    let [wall_seconds, peak_megabytes, own_cpu_seconds, server_cpu_seconds, requests, crd_writes] =
        numbers.try_into().ok()?;
    Some(Cost { wall_seconds, peak_megabytes, own_cpu_seconds, server_cpu_seconds, requests, crd_writes })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cost_is_written_in_the_order_that_it_is_read_and_rounded() {
        let cost = parse_cost(&["1.5", "12.3456789", "0.0204", "0.30000000000000004", "41", "20"]).unwrap();
        assert_eq!(columns(cost), "1.500\t12.3457\t0.02\t0.3\t41\t20");
    }
}

//! The medians of one bundle's samples.

use super::{
    samples::{Cost, Sample},
    tools::Tool,
};

pub type Column = fn(&Cost) -> f64;

pub const WALL: Column = |it| it.wall_seconds;
pub const PEAK: Column = |it| it.peak_megabytes;
pub const OWN_CPU: Column = |it| it.own_cpu_seconds;
pub const SERVER_CPU: Column = |it| it.server_cpu_seconds;
pub const REQUESTS: Column = |it| it.requests;
pub const WRITES: Column = |it| it.crd_writes;

pub struct Medians<'a> {
    pub bundle: &'a str,
    pub samples: &'a [Sample],
}

impl Medians<'_> {
    /// `None` if no run succeeded.
    pub fn of(&self, row: &str, tool: Tool, column: Column) -> Option<f64> {
        let mut values: Vec<_> = self.costs(row, tool).flatten().map(|cost| column(&cost)).collect();
        values.sort_by(f64::total_cmp);
        Some((values.get(values.len().checked_sub(1)? / 2)? + values.get(values.len() / 2)?) / 2.0)
    }

    pub fn failures(&self, row: &str, tool: Tool) -> usize {
        self.costs(row, tool).filter(Option::is_none).count()
    }

    /// Ours divided by `tool`'s.
    pub fn ratio_to(&self, row: &str, tool: Tool, column: Column) -> Option<f64> {
        ratio(self.of(row, Tool::Ours, column), self.of(row, tool, column))
    }

    fn costs(&self, row: &str, tool: Tool) -> impl Iterator<Item = Option<Cost>> {
        self.samples
            .iter()
            .filter(move |it| it.bundle == self.bundle && it.row == row && it.tool == tool)
            .map(|it| it.cost)
    }
}

pub fn ratio(value: Option<f64>, base: Option<f64>) -> Option<f64> {
    Some(value? / base.filter(|it| *it != 0.0)?)
}

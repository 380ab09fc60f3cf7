//! `plan --diff`: each change as a unified diff of YAML.

use std::time::Duration;

use anyhow::Result;
use console::Style;
use serde_json::Value;
use similar::{Algorithm, TextDiff};

use super::output::{paint, yaml};
use crate::{model::Definition, render::Report, text::printable};

pub(super) struct Diff {
    pub crd: String,
    text: String,
}

pub(super) fn of(report: &Report) -> Result<Vec<Diff>> {
    let changes = report.crds.iter().filter_map(|crd| Some((&crd.name, crd.detail.diff.as_ref()?)));
    changes.map(|(crd, (live, target))| diff(crd, live.as_ref(), target)).collect()
}

fn diff(crd: &str, live: Option<&Definition>, target: &Definition) -> Result<Diff> {
    let old = live.map(yaml).transpose()?.unwrap_or_default();
    let new = yaml(target)?;
    // Past the time limit the diff is still right, only longer.
    let lines =
        TextDiff::configure().algorithm(Algorithm::Patience).timeout(Duration::from_secs(2)).diff_lines(&old, &new);
    let text = lines.unified_diff().header(&format!("live/{crd}"), &format!("bundle/{crd}")).to_string();
    Ok(Diff { crd: crd.to_owned(), text })
}

/// The JSON report, with a `diff` in each CRD that has one.
pub(super) fn attach(report: &Report, diffs: &[Diff]) -> Result<Value> {
    let mut json = serde_json::to_value(report)?;
    for crd in json["crds"].as_array_mut().into_iter().flatten() {
        if let Some(diff) = diffs.iter().find(|diff| crd["name"] == diff.crd) {
            crd["diff"] = diff.text.as_str().into();
        }
    }
    Ok(json)
}

impl Diff {
    /// As a Markdown code block, with a fence that no line of it can close.
    pub fn fenced(&self) -> String {
        let longest = self.text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
        let (fence, lines) = ("`".repeat(longest.max(2) + 1), self.text.lines().map(|line| printable(line) + "\n"));
        format!("{fence}diff\n{}{fence}\n", lines.collect::<String>())
    }

    pub fn coloured(&self) -> String {
        coloured(&self.text)
    }
}

pub(super) fn coloured(diff: &str) -> String {
    let colour = |line: &str| {
        let style = match line.chars().next() {
            Some('+') => Style::new().green(),
            Some('-') => Style::new().red(),
            Some('@') => Style::new().cyan(),
            _ => Style::new(),
        };
        paint(&printable(line), style) + "\n"
    };
    diff.lines().map(colour).collect()
}

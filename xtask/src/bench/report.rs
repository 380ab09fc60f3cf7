//! Samples to a table of medians for each bundle, each followed by its targets.

use super::{
    medians::{Medians, OWN_CPU, PEAK, REQUESTS, SERVER_CPU, WALL, WRITES},
    samples::Sample,
    targets::verdicts,
    tools::Tool,
};

const LEGEND: &str =
    "Medians. In brackets, ours divided by theirs: below 1, ours is less. Writes of CRDs include dry runs.";
const HEADINGS: [&str; 8] = ["ROW", "TOOL", "WALL s", "PEAK MB", "OWN CPU s", "SERVER CPU s", "REQUESTS", "WRITES"];
const ROWS: [&str; 21] = [
    "install",
    "dry runs",
    "unchanged",
    "restamp",
    "resync",
    "run",
    "upgrade",
    "install x1",
    "install x10",
    "unchanged x1",
    "unchanged x10",
    "install near",
    "install far",
    "unchanged near",
    "unchanged far",
    "doctor near",
    "doctor far",
    "migrate near",
    "migrate far",
    "restore near",
    "restore far",
];

/// Without the last line break.
pub fn render(samples: &[Sample]) -> String {
    let mut bundles = Vec::new();
    for sample in samples {
        if !bundles.contains(&&sample.bundle) {
            bundles.push(&sample.bundle);
        }
    }
    let mut lines = vec![LEGEND.to_string()];
    for bundle in bundles {
        let medians = Medians { bundle, samples };
        lines.extend([String::new(), bundle.clone(), align(HEADINGS)]);
        for row in ROWS {
            lines.extend(Tool::ALL.into_iter().filter_map(|tool| line(&medians, row, tool)));
        }
        lines.push(String::new());
        lines.extend(verdicts(&medians));
    }
    lines.join("\n")
}

/// `None` if the tool was not tried.
fn line(medians: &Medians, row: &str, tool: Tool) -> Option<String> {
    let name = if tool == Tool::Ours { "crd-bootstrap" } else { tool.name() };
    let failures = medians.failures(row, tool);
    let Some(writes) = medians.of(row, tool, WRITES) else {
        return (failures > 0).then(|| format!("  {row:14} {name:14} failed"));
    };
    let plain = |column, decimals: usize| Some(format!("{:.decimals$}", medians.of(row, tool, column)?));
    let compared = |column, decimals| {
        let ratio = medians.ratio_to(row, tool, column).filter(|_| tool != Tool::Ours);
        Some(plain(column, decimals)? + &ratio.map(|it| format!(" ({it:.2})")).unwrap_or_default())
    };
    let last = if failures > 0 { format!("{writes}  failed runs: {failures}") } else { writes.to_string() };
    Some(align([
        row,
        name,
        &compared(WALL, 3)?,
        &compared(PEAK, 0)?,
        &plain(OWN_CPU, 3)?,
        &compared(SERVER_CPU, 2)?,
        &compared(REQUESTS, 0)?,
        &last,
    ]))
}

fn align([row, tool, wall, peak, own_cpu, server_cpu, requests, writes]: [&str; 8]) -> String {
    format!("  {row:14} {tool:14} {wall:17} {peak:15} {own_cpu:10} {server_cpu:17} {requests:14} {writes}")
}

#[cfg(test)]
mod tests {
    use crate::bench::samples::parse;

    /// The figures are made up, to reach every target, failures, zeros, and odd and even numbers of runs.
    #[test]
    fn report_has_the_medians_ratios_and_verdicts() {
        let samples = parse(include_str!("../../tests/fixtures/samples.tsv")).unwrap();
        assert_eq!(super::render(&samples) + "\n", include_str!("../../tests/fixtures/report.txt"));
    }
}

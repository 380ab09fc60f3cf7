//! How a bundle's medians stand against the targets.

use super::{
    medians::{Medians, OWN_CPU, PEAK, REQUESTS, SERVER_CPU, WALL, WRITES, ratio},
    samples::significant,
    tools::Tool::{Curl, Kubectl, Ours},
};

/// A line for each target that the samples can judge.
pub fn verdicts(medians: &Medians) -> Vec<String> {
    let ours = |row, column| medians.of(row, Ours, column);
    let against = |row, tool, column| medians.ratio_to(row, tool, column);
    let kubectl_and_dry_runs =
        medians.of("install", Kubectl, SERVER_CPU).zip(medians.of("dry runs", Curl, SERVER_CPU)).map(|(a, b)| a + b);

    let mut targets = vec![
        ("nothing to change, to kubectl apply", against("unchanged", Kubectl, WALL), 1.0 / 8.0),
        ("nothing to change, to one GET of each", against("unchanged", Curl, WALL), 1.2),
        ("nothing to change, writes and dry runs", ours("unchanged", WRITES), 0.0),
        ("no CRD changed, to one patch of each", against("restamp", Curl, WALL), 1.3),
        ("no CRD changed, writes and dry runs to those", against("restamp", Curl, WRITES), 1.0),
        ("first apply, to kubectl apply and wait", against("install", Kubectl, WALL), 1.0),
        ("first run, to raw applies", against("run", Curl, WALL), 1.15),
        ("upgrade, to kubectl diff, apply and wait", against("upgrade", Kubectl, WALL), 1.0),
        ("server CPU, to kubectl's and the dry runs'", ratio(ours("install", SERVER_CPU), kubectl_and_dry_runs), 1.0),
    ];
    // On a small bundle these are mostly fixed costs.
    if ours("install", WRITES).is_some_and(|writes| writes > 1000.0) {
        let gets = medians.of("unchanged", Curl, REQUESTS);
        targets.extend([
            ("peak memory of an install, to kubectl's", against("install", Kubectl, PEAK), 1.0 / 3.0),
            ("requests of an install, for each CRD", ratio(ours("install", REQUESTS), crd_count(medians.bundle)), 3.5),
            ("requests of a resync, to one GET of each", ratio(ours("resync", REQUESTS), gets), 0.1),
        ]);
    }
    let growth = |large, small| ratio(ours(large, OWN_CPU), ours(small, OWN_CPU));
    targets.extend([
        ("own CPU, ten times the CRDs: install", growth("install x10", "install x1"), 12.0),
        ("own CPU, ten times the CRDs: unchanged", growth("unchanged x10", "unchanged x1"), 12.0),
    ]);
    let by_distance = |far, near| ratio(ours(far, WALL), ours(near, WALL).map(|seconds| 1.5 * seconds + 1.0));
    targets.extend([
        ("far, to 1.5 times near plus 1 s: install", by_distance("install far", "install near"), 1.0),
        ("far, to 1.5 times near plus 1 s: unchanged", by_distance("unchanged far", "unchanged near"), 1.0),
        ("far, to 1.5 times near plus 1 s: doctor", by_distance("doctor far", "doctor near"), 1.0),
        ("far, to 1.5 times near plus 1 s: migrate", by_distance("migrate far", "migrate near"), 1.0),
        ("far, to 1.5 times near plus 1 s: restore", by_distance("restore far", "restore near"), 1.0),
    ]);
    targets.into_iter().filter_map(|(title, value, limit)| Some(verdict(title, value?, limit))).collect()
}

fn crd_count(label: &str) -> Option<f64> {
    label.strip_suffix(" CRDs)")?.rsplit_once('(')?.1.parse().ok()
}

fn verdict(title: &str, value: f64, limit: f64) -> String {
    let outcome = if value <= limit { "met" } else { "MISSED" };
    format!("  {title:44} {value:7.3}  at most {:<6} {outcome}", significant(limit, 3))
}

//! A report, as people read it.

use std::collections::BTreeMap;

use console::Style;

use super::{diff::Diff, output::paint, table::Table};
use crate::{
    plan::{Action, CrdReport, Finding, Report, State},
    text::count,
};

/// A large upgrade can narrow hundreds of fields. Errors are never cut.
const WARNINGS_SHOWN_FOR_A_RULE: usize = 5;

pub(super) fn done(report: &Report) -> String {
    let has_failures = report.crds.iter().any(|crd| crd.error.is_some());
    let has_writes = report.crds.iter().any(|crd| crd.detail.is_changed);
    let verdict = match (has_failures, has_writes, report.is_refused()) {
        (true, ..) | (_, true, true) => "Not finished".to_owned(),
        (_, true, false) => format!("Done with {}", report.bundle),
        (_, false, _) => "Nothing was changed".to_owned(),
    };
    format!("{}\n{verdict}: {}.\n", actions(&report.crds, &[], false), totals(report))
}

pub(super) fn planned(report: &Report, diffs: &[Diff]) -> String {
    let verdict =
        if report.is_refused() { "Nothing would be changed".to_owned() } else { format!("Plan for {}", report.bundle) };
    format!("{}\n{verdict}: {}.\n", actions(&report.crds, diffs, true), totals(report))
}

pub(super) fn linted(report: &Report) -> String {
    let faulty: Vec<CrdReport> = report.crds.iter().filter(|crd| !crd.findings.is_empty()).cloned().collect();
    let verdict =
        if faulty.is_empty() { "no faults found".to_owned() } else { format!("{} with faults", faulty.len()) };
    format!("{}{}: {}, {verdict}.\n", actions(&faulty, &[], true), report.bundle, count(report.crds.len(), "CRD"))
}

pub(super) fn status(report: &Report) -> String {
    let mut table = Table::new(["NAME", "STATE", "VERSION", "STORED", "NOTE"]);
    for crd in &report.crds {
        let state = crd.state.unwrap_or(State::Pending);
        let colour = if state == State::Usable { Style::new().green() } else { Style::new().red() };
        let reason = crd.reason.clone().unwrap_or_default();
        let note = match crd.action {
            Action::Orphan => format!(
                "orphan, with {}",
                crd.object_count.map_or("uncounted objects".into(), |it| count(it, "object"))
            ),
            Action::Update => format!("needs an update ({reason})"),
            Action::Newer => format!("newer ({reason})"),
            Action::Refused => {
                format!("an update would be refused ({})", crate::text::list(crd.errors().map(|it| it.rule)))
            }
            _ => String::new(),
        };
        let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
        let (version, stored) = (crd.version.clone().unwrap_or_default(), crd.stored_versions.join(","));
        table.row([crd.name.clone(), paint(&state.to_string(), colour), or_dash(version), or_dash(stored), note]);
    }
    table.render()
}

fn actions(crds: &[CrdReport], diffs: &[Diff], is_plan: bool) -> String {
    let mut table = Table::without_headings();
    for crd in crds {
        let (word, style) = match crd.action {
            _ if crd.error.is_some() => ("failed".to_owned(), Style::new().red().bold()),
            Action::Create | Action::Update | Action::Pruned => (crd.action.to_string(), Style::new().green()),
            Action::Refused => (crd.action.to_string(), Style::new().red().bold()),
            Action::Unchanged => (crd.action.to_string(), Style::new().dim()),
            Action::Newer | Action::Held | Action::Orphan => (crd.action.to_string(), Style::new().yellow()),
        };
        let migrated = crd.object_count.map(|objects| count(objects, "object")).map(|objects| {
            if is_plan {
                format!("{objects} to rewrite")
            } else {
                format!("{objects} stored as {}", crd.stored_versions.join(","))
            }
        });
        let unrehearsed = crd.not_rehearsed.as_ref().map(|it| format!("  not rehearsed without writing: {it}\n"));
        let detail: Vec<String> = crd.reason.clone().into_iter().chain(migrated).collect();
        let diff = diffs.iter().find(|diff| diff.crd == crd.name).map(Diff::coloured).unwrap_or_default();
        table.row_with(
            [paint(&word, style), crd.name.clone(), detail.join("; ")],
            findings(&crd.findings) + &unrehearsed.unwrap_or_default() + &diff,
        );
    }
    table.render()
}

fn findings(findings: &[Finding]) -> String {
    let mut text = String::new();
    for group in findings.chunk_by(|one, next| (one.rule, one.severity) == (next.rule, next.severity)) {
        let shown = if group[0].is_error() { group.len() } else { WARNINGS_SHOWN_FOR_A_RULE };
        for finding in group.iter().take(shown) {
            let label = match finding {
                _ if finding.is_error() => paint(finding.rule.name(), Style::new().red()),
                _ if finding.allowed => paint(&format!("allowed {}", finding.rule), Style::new().yellow()),
                _ => paint(&format!("warning {}", finding.rule), Style::new().yellow()),
            };
            // An error gets a line for each sentence: what is wrong, what it costs, what to do.
            let message =
                if finding.is_error() { finding.message.replace(". ", ".\n  ") } else { finding.message.clone() };
            text += &format!("  {label}: {message}\n");
        }
        if group.len() > shown {
            text += &format!("  … and {} more of {}; -o json lists them all.\n", group.len() - shown, group[0].rule);
        }
    }
    text
}

fn totals(report: &Report) -> String {
    let mut totals: BTreeMap<Option<Action>, usize> = BTreeMap::new();
    for crd in &report.crds {
        *totals.entry(Some(crd.action).filter(|_| crd.error.is_none())).or_default() += 1;
    }
    let word = |action: &Option<Action>| action.map_or("failed".to_owned(), |action| action.to_string());
    totals.iter().map(|(action, number)| format!("{number} {}", word(action))).collect::<Vec<_>>().join(", ")
}

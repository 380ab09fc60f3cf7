//! A report for a review comment.

use super::{
    View, action,
    findings::{Place, as_markdown},
    not_rehearsed, word,
};
use crate::{
    cli::{flags::Format, output::escape_markdown as escape, table::Table},
    model::Action,
    render::{CrdReport, Finding},
    text::count,
};

/// GitHub takes 65,536 characters in a comment.
const MAX_BYTES: usize = 60_000;
/// The part of a comment that findings may take.
const MAX_FINDING_BYTES: usize = 50_000;

pub(super) fn render(view: &View<'_>) -> String {
    let crds = view.crds();
    let mut text = format!("### {}\n", escape(view.verdict().trim_end_matches('.')));
    text.extend(view.remarks().map(|remark| format!("\n{}\n", escape(&remark))));
    let (fitting, left_out) = fitting(view, &crds);
    let of = |crd| fitting.iter().filter(move |(of, _)| *of == crd).map(|(_, it)| finding(view, it));
    let shared: String = of(None).collect();
    if !shared.is_empty() {
        text += &format!("\n#### Several CRDs\n\n{shared}");
    }
    for crd in &crds {
        let shown = of(Some(&crd.name));
        let others = crd.error.clone().into_iter().chain(not_rehearsed(crd)).map(|it| format!("- {}\n", escape(&it)));
        text += &section(crd, shown.chain(others).collect());
    }
    if left_out > 0 {
        text += &format!("\n{} did not fit in a comment. JSON output has all.\n", count(left_out, "more finding"));
    }
    let mut table = Table::new(["Action", "CRD", "Note"]);
    let changed: Vec<_> = crds.iter().filter(|crd| action(crd) != Some(Action::Unchanged)).collect();
    changed.iter().for_each(|crd| table.row([word(action(crd)), format!("`{}`", crd.name), view.note_on(crd)]));
    if !changed.is_empty() {
        let table = table.render_as(Format::Markdown);
        text += &if changed.len() > 30 { details("Every CRD's action", &table, &text) } else { format!("\n{table}") };
    }
    if let Some(summary) = view.folded() {
        let folded = |crd: &&CrdReport| {
            section(crd, crd.findings.iter().filter(|it| view.detail.hides(it)).map(|it| finding(view, it)).collect())
        };
        text += &details(&summary, &crds.iter().map(folded).collect::<String>(), &text);
    }
    for diff in crds.iter().filter_map(|crd| view.diff_of(crd)) {
        text += &details(&format!("The diff of {}", diff.crd), &diff.fenced(), &text);
    }
    text
}

/// The findings that fit, the gravest first, and how many do not. Each has its CRD's name, unless several share it.
fn fitting<'a>(view: &View<'a>, crds: &[&'a CrdReport]) -> (Vec<(Option<&'a String>, &'a Finding)>, usize) {
    let own = crds.iter().flat_map(|&crd| view.findings_of(crd).into_iter().map(move |it| (Some(&crd.name), it)));
    let mut all: Vec<_> = view.shared().into_iter().map(|it| (None, it)).chain(own).collect();
    all.sort_by_key(|(_, it)| it.severity);
    let (total, mut bytes) = (all.len(), 0);
    all.retain(|(_, it)| {
        bytes += finding(view, it).len();
        bytes <= MAX_FINDING_BYTES
    });
    let left_out = total - all.len();
    (all, left_out)
}

fn section(crd: &CrdReport, items: String) -> String {
    if items.is_empty() { items } else { format!("\n#### `{}`: {}\n\n{items}", crd.name, word(action(crd))) }
}

fn finding(view: &View<'_>, finding: &Finding) -> String {
    as_markdown(finding, view.detail, Place::Report)
}

fn details(summary: &str, body: &str, so_far: &str) -> String {
    if so_far.len() + body.len() > MAX_BYTES {
        return format!("\n{summary}: too long for a comment.\n");
    }
    format!("\n<details><summary>{summary}</summary>\n\n{}\n\n</details>\n", body.trim())
}

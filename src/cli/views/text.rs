//! A report for a terminal.

use console::Style;

use super::{
    Occasion, View, action,
    findings::{Place, as_text, see_all},
    not_rehearsed, word,
};
use crate::{
    cli::{diff::Diff, output::paint, table::Table},
    model::Action,
    render::{CrdReport, Finding},
};

/// A release can change hundreds of fields. Errors, allowed findings and those that hit objects are never cut.
const WARNINGS_SHOWN_FOR_A_RULE: usize = 5;

pub(super) fn render(view: &View<'_>) -> String {
    let mut table = Table::without_headings();
    for crd in view.crds() {
        let style = match action(crd) {
            None | Some(Action::Refused) => Style::new().red().bold(),
            Some(Action::Create | Action::Update | Action::Pruned | Action::Saved | Action::Restored) => {
                Style::new().green()
            }
            Some(Action::Unchanged | Action::External) => Style::new().dim(),
            Some(Action::Newer | Action::Held | Action::Orphan) => Style::new().yellow(),
        };
        let unrehearsed = not_rehearsed(crd).map(|it| format!("  {it}\n")).unwrap_or_default();
        let beneath = findings(view, crd) + &unrehearsed + &view.diff_of(crd).map(Diff::coloured).unwrap_or_default();
        table.row_with([paint(&word(action(crd)), style), crd.name.clone(), view.note_on(crd)], beneath);
    }
    let folded = view.folded().map(|it| paint(&see_all(it), Style::new().dim()));
    let closing: String =
        folded.into_iter().chain(view.remarks()).chain([view.verdict()]).map(|it| it + "\n").collect();
    let shared: String =
        view.shared().into_iter().map(|it| format!("\n{}", as_text(it, view.detail, Place::Report))).collect();
    table.render() + &shared + if view.occasion == Occasion::Linted { "" } else { "\n" } + &closing
}

fn findings(view: &View<'_>, crd: &CrdReport) -> String {
    let shown = view.findings_of(crd);
    let can_be_cut = |it: &Finding| !(it.is_error() || it.allowed || it.object_count > 0 || view.detail.all_findings);
    let mut text = String::new();
    for group in shown.chunk_by(|one, next| one.rule == next.rule && can_be_cut(one) && can_be_cut(next)) {
        text.extend(group.iter().take(WARNINGS_SHOWN_FOR_A_RULE).map(|it| as_text(it, view.detail, Place::Report)));
        if let Some(rest) = group.get(WARNINGS_SHOWN_FOR_A_RULE..).filter(|rest| !rest.is_empty()) {
            text += &(see_all(format!("  … and {} more of {}", rest.len(), rest[0].rule)) + "\n");
        }
    }
    text
}

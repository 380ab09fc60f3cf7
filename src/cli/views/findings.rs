//! How every command shows a finding: whether it is folded, its label, its objects and its fix.

use std::{collections::HashSet, ptr};

use console::Style;

use crate::{
    cli::{
        flags::DetailFlags,
        output::{escape_markdown as escape, paint},
    },
    render::Finding,
    text::count,
};

const FILES_SHOWN: usize = 20;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Report,
    /// `doctor` lists CRDs under their installer, so its findings are indented one level more.
    Checkup,
}

impl DetailFlags {
    fn shows(self, finding: &Finding) -> bool {
        self.all_findings || !finding.is_folded()
    }

    /// Whether it is shown under its own CRD.
    pub(super) fn shows_alone(self, finding: &Finding) -> bool {
        self.shows(finding) && self.shared(finding).is_none()
    }

    /// What is shown once for `finding` and its like in other CRDs.
    pub(super) fn shared(self, finding: &Finding) -> Option<&Finding> {
        finding.shared.as_deref().filter(|it| !self.all_findings && !self.all_objects && !it.is_folded())
    }

    /// Each of those once, errors first.
    pub(super) fn all_shared<'a>(self, findings: impl Iterator<Item = &'a Finding>) -> Vec<&'a Finding> {
        let mut seen = HashSet::new();
        let mut all: Vec<_> =
            findings.filter_map(|it| self.shared(it)).filter(|it| seen.insert(ptr::from_ref(*it))).collect();
        all.sort_by_key(|it| it.severity);
        all
    }

    /// Whether it is shown in neither way.
    pub(super) fn hides(self, finding: &Finding) -> bool {
        !self.shows(finding) && self.shared(finding).is_none()
    }

    /// Counts those of `findings` that are not shown, if there are any.
    pub(super) fn folded<'a>(self, findings: impl Iterator<Item = &'a Finding>) -> Option<String> {
        let folded = findings.filter(|finding| self.hides(finding)).count();
        (folded > 0).then(|| format!("{} with no known effect on stored objects", count(folded, "more finding")))
    }

    /// A message names three objects or files at most, so more are listed beneath it.
    fn list_beneath(self, finding: &Finding) -> Vec<String> {
        let files = finding.files.len();
        let shown = if self.all_objects { files } else { files.min(FILES_SHOWN) };
        let rest = (shown < files).then(|| format!("… and {} more: see --all-objects.", files - shown));
        match files {
            0 if self.all_objects && finding.object_count > 3 => finding.objects.clone(),
            0..=3 => Vec::new(),
            _ => finding.files[..shown].iter().map(ToString::to_string).chain(rest).collect(),
        }
    }
}

pub(super) fn as_text(finding: &Finding, detail: DetailFlags, place: Place) -> String {
    let indent = if place == Place::Checkup { "    " } else { "  " };
    let colour = if finding.is_error() { Style::new().red() } else { Style::new().yellow() };
    // A refusal gets a line for each sentence: what is wrong, what it costs, what to do.
    let is_refusal = finding.is_error() && place == Place::Report;
    let message = if is_refusal { finding.message.replace(". ", ".\n  ") } else { finding.message.clone() };
    let mut text = format!("{indent}{}: {message}\n", paint(&label(finding, place), colour));
    text.extend(detail.list_beneath(finding).iter().map(|name| format!("{indent}  {name}\n")));
    text.extend(finding.fix.iter().map(|fix| format!("{indent}  $ {}\n", paint(fix, Style::new().cyan()))));
    text
}

pub(super) fn as_markdown(finding: &Finding, detail: DetailFlags, place: Place) -> String {
    let indent = if place == Place::Checkup { "  " } else { "" };
    let mut text = format!("{indent}- **{}**: {}\n", label(finding, place), escape(&finding.message));
    // A command is one line that starts with a word, so it cannot close the fence.
    text.extend(finding.fix.iter().map(|fix| format!("{indent}  ```sh\n{indent}  {fix}\n{indent}  ```\n")));
    text.extend(detail.list_beneath(finding).iter().map(|name| format!("{indent}  - {}\n", escape(name))));
    text
}

/// Ends a line about what was folded or cut.
pub(super) fn see_all(left_out: String) -> String {
    left_out + ": see --all-findings."
}

fn label(finding: &Finding, place: Place) -> String {
    match place {
        _ if finding.allowed => format!("allowed {}", finding.rule),
        Place::Report if !finding.is_error() => format!("warning {}", finding.rule),
        _ => finding.rule.to_string(),
    }
}

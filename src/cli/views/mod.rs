//! A report, as people read it. This decides what is said and in which order, and the formats lay it out.

mod checkup;
mod findings;
mod markdown;
mod releases;
mod several;
mod status;
mod text;

use std::collections::BTreeMap;

use anyhow::Result;
pub(super) use checkup::Checkup;
pub(super) use releases::print_releases;
pub(super) use several::{heading, print_all};

use super::{
    diff::{self, Diff},
    flags::{DetailFlags, Format},
    output,
};
use crate::{
    model::Action,
    render::{CrdReport, Finding, Report, manifest_count},
    text::{count, first_few, printable},
};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Occasion {
    Done,
    Planned,
    Linted,
    Status,
    Migrated { is_dry_run: bool },
    BackedUp,
    Restored { is_dry_run: bool },
}

pub(super) struct View<'a> {
    pub report: &'a Report,
    pub occasion: Occasion,
    pub detail: DetailFlags,
    pub diffs: Vec<Diff>,
}

impl<'a> View<'a> {
    pub fn new(report: &'a Report, occasion: Occasion) -> Self {
        Self { report, occasion, detail: DetailFlags::default(), diffs: Vec::new() }
    }

    pub fn print(&self, format: Format) -> Result<()> {
        match (format, self.occasion) {
            (Format::Json, _) if self.diffs.is_empty() => output::print_json(self.report),
            (Format::Json, _) => output::print_json(&diff::attach(self.report, &self.diffs)?),
            (_, Occasion::Status) => {
                let unmanaged = self.unmanaged().map(|remark| format!("\n{remark}\n")).unwrap_or_default();
                output::print(&(status::table(self.report).render_as(format) + &unmanaged))
            }
            (Format::Text, _) => output::print(&text::render(self)),
            (Format::Markdown, _) => output::print(&markdown::render(self)),
        }
    }

    /// What refuses comes first, then what hits objects, then other warnings.
    fn crds(&self) -> Vec<&'a CrdReport> {
        let is_listed = |crd: &&CrdReport| self.occasion != Occasion::Linted || !crd.findings.is_empty();
        let mut crds: Vec<&CrdReport> = self.report.crds.iter().filter(is_listed).collect();
        crds.sort_by_key(|crd| {
            let lacks = |test: fn(&Finding) -> bool| !crd.findings.iter().any(test);
            (
                lacks(Finding::is_error) && crd.error.is_none(),
                lacks(|it| it.object_count > 0),
                lacks(|it| !it.is_folded()),
            )
        });
        crds
    }

    /// The findings that are not folded, in the same order as the CRDs.
    fn findings_of<'c>(&self, crd: &'c CrdReport) -> Vec<&'c Finding> {
        let mut findings: Vec<&Finding> =
            crd.findings.iter().filter(|finding| self.detail.shows_alone(finding)).collect();
        findings.sort_by_key(|it| (it.severity, it.object_count == 0, it.not_evaluated, it.is_minor));
        findings
    }

    fn shared(&self) -> Vec<&'a Finding> {
        self.detail.all_shared(self.report.crds.iter().flat_map(|crd| &crd.findings))
    }

    fn folded(&self) -> Option<String> {
        self.detail.folded(self.report.crds.iter().flat_map(|crd| &crd.findings))
    }

    fn diff_of(&self, crd: &CrdReport) -> Option<&Diff> {
        self.diffs.iter().find(|diff| diff.crd == crd.name)
    }

    fn note_on(&self, crd: &CrdReport) -> String {
        let objects = crd.object_count.map(|objects| count(objects, "object"));
        let migrated = objects.and_then(|objects| match self.occasion {
            _ if crd.action == Action::Orphan => Some(objects),
            Occasion::Done | Occasion::Migrated { is_dry_run: false } => {
                Some(format!("{objects} stored as {}", crd.stored_versions.join(",")))
            }
            Occasion::BackedUp => Some(objects),
            Occasion::Restored { .. } => None,
            _ => Some(format!("{objects} to rewrite")),
        });
        crd.reason.clone().into_iter().chain(migrated).collect::<Vec<_>>().join("; ")
    }

    /// Sentences about the run as a whole.
    fn remarks(&self) -> impl Iterator<Item = String> {
        let unused = self.report.unused_allowances.iter().map(|it| format!("This allowance matched nothing: {it}"));
        let read_only = "Read-only: no dry run was made, so the API server may still reject a change.";
        let backup = self.report.backup.iter().map(|folder| format!("The backup is in {}", printable(folder)));
        let manifests = self.report.manifests.iter().map(manifest_count);
        manifests
            .chain(self.report.not_looked_at.clone())
            .chain(self.unmanaged())
            .chain(unused)
            .chain(self.report.also_deleted.iter().map(|it| format!("Also deleted: {}", printable(it))))
            .chain(backup)
            .chain(self.report.read_only.then(|| read_only.to_owned()))
    }

    fn unmanaged(&self) -> Option<String> {
        let names = &self.report.unmanaged;
        let one = if names.len() > 1 { "NAME" } else { names.first()? };
        Some(format!(
            "In this bundle's groups, and in no bundle: {}. To remove what the project has dropped, with its objects: {}",
            first_few(names, names.len()),
            self.report.shell.delete_by_hand(one)
        ))
    }

    fn verdict(&self) -> String {
        let Report { crds, bundle, .. } = self.report;
        let has_failures = crds.iter().any(|crd| crd.error.is_some());
        let has_writes = crds.iter().any(|crd| crd.detail.is_changed);
        let outcome = match (self.occasion, self.report.is_refused()) {
            (Occasion::Linted, _) => {
                let faults = match self.crds().len() {
                    0 => "no faults found".to_owned(),
                    faulty => format!("{faulty} with faults"),
                };
                return format!("{bundle}: {}, {faults}.", count(crds.len(), "CRD"));
            }
            (Occasion::Migrated { .. }, _) if crds.is_empty() => return "No CRD needs a migration.".to_owned(),
            (Occasion::Done, _) if crds.is_empty() => {
                return format!("No CRD has the label of the bundle {}.", bundle.name);
            }
            (Occasion::Migrated { is_dry_run: true } | Occasion::Restored { is_dry_run: true }, _) => {
                "A dry run, so nothing was changed".to_owned()
            }
            (Occasion::BackedUp, _) if self.report.backup.is_some() => "Backed up".to_owned(),
            (Occasion::BackedUp, _) => "No backup was made".to_owned(),
            (Occasion::Planned, true) => "Nothing would be changed".to_owned(),
            (Occasion::Planned, false) => format!("Plan for {bundle}"),
            (_, is_refused) if has_failures || has_writes && is_refused => "Not finished".to_owned(),
            (Occasion::Migrated { .. } | Occasion::Restored { .. }, _) if has_writes => "Done".to_owned(),
            _ if has_writes => format!("Done with {bundle}"),
            _ => "Nothing was changed".to_owned(),
        };
        let mut totals: BTreeMap<Option<Action>, usize> = BTreeMap::new();
        crds.iter().for_each(|crd| *totals.entry(action(crd)).or_default() += 1);
        let totals: Vec<String> =
            totals.into_iter().map(|(action, number)| format!("{number} {}", word(action))).collect();
        format!("{outcome}: {}.", totals.join(", "))
    }
}

/// `None` if it failed.
fn action(crd: &CrdReport) -> Option<Action> {
    Some(crd.action).filter(|_| crd.error.is_none())
}

fn word(action: Option<Action>) -> String {
    action.map_or("failed".to_owned(), |action| action.to_string())
}

fn not_rehearsed(crd: &CrdReport) -> Option<String> {
    crd.not_rehearsed.as_ref().map(|it| format!("not rehearsed without writing: {it}"))
}

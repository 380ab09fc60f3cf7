//! What `doctor` found, grouped by who installed each CRD, with the worst first.

use std::{cmp::Reverse, collections::BTreeMap, ptr};

use anyhow::Result;
use console::Style;

use super::findings::{Place, as_markdown, as_text, see_all};
use crate::{
    cli::{
        flags::{DetailFlags, Format},
        output::{self, escape_markdown as escape, paint},
        table::Table,
    },
    render::{CrdHealth, Diagnosis, Finding},
    rules::doctor::Health,
    text::count,
};

/// An operator can install hundreds of CRDs with the same warning. What is broken is never cut.
const CRDS_SHOWN_IN_A_GROUP: usize = 20;
const FINDINGS_SHOWN_FOR_A_CRD: usize = 5;
const HEALTHY_GROUPS_SHOWN: usize = 8;

pub(in crate::cli) struct Checkup<'a> {
    pub diagnosis: &'a Diagnosis,
    pub detail: DetailFlags,
    /// `migrate --all`, with the flags that chose this cluster.
    pub migrate_all: String,
}

/// The CRDs of one installer, the worst first.
struct Group<'a> {
    installer: &'a str,
    crds: Vec<&'a CrdHealth>,
}

/// One CRD with its findings, or several with one that they share.
struct Row<'a> {
    crds: Vec<&'a CrdHealth>,
    findings: Vec<&'a Finding>,
}

impl<'a> Checkup<'a> {
    pub fn print(&self, format: Format) -> Result<()> {
        match format {
            Format::Json => output::print_json(self.diagnosis),
            Format::Text => output::print(&self.text()),
            Format::Markdown => output::print(&self.markdown()),
        }
    }

    fn text(&self) -> String {
        let (ailing, healthy) = self.groups();
        let mut text = String::new();
        for group in ailing {
            let (mut table, (shown, cut)) = (Table::without_headings(), self.rows_of(&group));
            for row in shown {
                let (findings, cut) = self.findings_of(&row);
                let shown = findings.into_iter().map(|it| as_text(it, self.detail, Place::Checkup));
                let beneath = shown.chain(cut.map(|it| format!("    {it}\n")));
                let health = paint(&row.health().to_string(), style(row.health()));
                table.row_with([format!("  {health}"), row.name(""), objects(&row.crds)], beneath.collect());
            }
            let (installer, cut) = (paint(group.installer, Style::new().bold()), cut.map(|it| format!("  {it}\n")));
            text += &format!("{installer}: {}\n{}{}\n", group.size(), table.render(), cut.unwrap_or_default());
        }
        let mut table = Table::without_headings();
        for [installer, crds, objects] in healthy_rows(&healthy) {
            table.row([paint("healthy", style(Health::Healthy)), installer, crds, objects]);
        }
        text += &(table.render() + if healthy.is_empty() { "" } else { "\n" });
        self.remarks("").chain([self.verdict()]).fold(text, |text, line| text + &line + "\n")
    }

    fn markdown(&self) -> String {
        let (ailing, healthy) = self.groups();
        let mut text = format!("### {}\n", self.verdict().trim_end_matches('.'));
        text.extend(self.remarks("`").map(|remark| format!("\n{}\n", escape(&remark))));
        for group in ailing {
            let (shown, cut) = self.rows_of(&group);
            text += &format!("\n#### {}: {}\n\n", escape(group.installer), group.size());
            for row in shown {
                let (findings, cut) = self.findings_of(&row);
                let facts = [row.health().to_string(), objects(&row.crds)].join(", ");
                text += &format!("- {}: {}\n", row.name("`"), facts.trim_end_matches(", "));
                text.extend(findings.into_iter().map(|it| as_markdown(it, self.detail, Place::Checkup)));
                text.extend(cut.map(|cut| format!("  - {cut}\n")));
            }
            text.extend(cut.map(|cut| format!("- {cut}\n")));
        }
        let mut table = Table::new(["Healthy", "CRDs", "Objects"]);
        healthy_rows(&healthy).into_iter().for_each(|row| table.row(row));
        if healthy.is_empty() { text } else { format!("{text}\n{}", table.render_as(Format::Markdown)) }
    }

    /// The groups that have a CRD to list, and the healthy ones.
    fn groups(&self) -> (Vec<Group<'a>>, Vec<Group<'a>>) {
        let mut by_installer: BTreeMap<&str, Vec<&CrdHealth>> = BTreeMap::new();
        for crd in &self.diagnosis.crds {
            by_installer.entry(crd.installed_by.as_deref().unwrap_or("unknown")).or_default().push(crd);
        }
        by_installer.values_mut().for_each(|crds| crds.sort_by_key(|crd| (crd.health, Reverse(crd.object_count))));
        let mut groups: Vec<Group<'_>> =
            by_installer.into_iter().map(|(installer, crds)| Group { installer, crds }).collect();
        groups.sort_by_key(|group| (group.crds.first().map(|crd| crd.health), Reverse(object_count(&group.crds))));
        groups.into_iter().partition(|group| group.crds.iter().any(|crd| self.is_listed(crd)))
    }

    fn is_listed(&self, crd: &CrdHealth) -> bool {
        self.detail.all_findings || crd.findings.iter().any(|finding| !finding.is_folded())
    }

    /// The rows to show, and a line that counts the rest.
    fn rows_of(&self, group: &Group<'a>) -> (Vec<Row<'a>>, Option<String>) {
        let (crds, detail) = (group.crds.iter().copied(), self.detail);
        let together = |shared: &'a Finding| {
            let has_it =
                |crd: &&CrdHealth| crd.findings.iter().filter_map(|it| detail.shared(it)).any(|it| ptr::eq(it, shared));
            Row { crds: crds.clone().filter(has_it).collect(), findings: vec![shared] }
        };
        let alone = |crd: &'a CrdHealth| Row {
            crds: vec![crd],
            findings: crd.findings.iter().filter(|it| detail.shows_alone(it)).collect(),
        };
        let shared = detail.all_shared(crds.clone().flat_map(|crd| &crd.findings)).into_iter().map(together);
        let own = crds.clone().map(alone).filter(|row| detail.all_findings || !row.findings.is_empty());
        let mut rows: Vec<Row<'_>> = shared.chain(own).collect();
        rows.sort_by_key(Row::health);
        self.cut(rows, CRDS_SHOWN_IN_A_GROUP, |row| row.health() == Health::Broken)
    }

    fn findings_of(&self, row: &Row<'a>) -> (Vec<&'a Finding>, Option<String>) {
        self.cut(row.findings.clone(), FINDINGS_SHOWN_FOR_A_CRD, |finding| finding.is_error())
    }

    /// Cuts `items` to `limit`, but keeps all that `must_stay`. Those must be sorted first.
    fn cut<T>(&self, mut items: Vec<T>, limit: usize, must_stay: impl Fn(&T) -> bool) -> (Vec<T>, Option<String>) {
        let kept = if self.detail.all_findings { items.len() } else { items.iter().filter(|it| must_stay(it)).count() };
        let cut = items.split_off(kept.max(limit).min(items.len())).len();
        (items, (cut > 0).then(|| see_all(format!("… and {cut} more"))))
    }

    /// `quotes` goes around a command: a backtick in Markdown, and nothing in text.
    fn remarks(&self, quotes: &str) -> impl Iterator<Item = String> {
        let crds = &self.diagnosis.crds;
        let folded = self.detail.folded(crds.iter().flat_map(|crd| &crd.findings)).map(see_all);
        let stale = crds.iter().filter(|crd| crd.needs_migration).count();
        let migrate = format!("{stale} CRDs need a migration: {quotes}{}{quotes}", self.migrate_all);
        let unseen = self.diagnosis.not_looked_at.iter().map(|what| format!("Not looked at: {what}."));
        folded.into_iter().chain((stale > 1).then_some(migrate)).chain(unseen)
    }

    fn verdict(&self) -> String {
        let all = Group { installer: "", crds: self.diagnosis.crds.iter().collect() };
        let mut totals: BTreeMap<Health, usize> = BTreeMap::new();
        all.crds.iter().for_each(|crd| *totals.entry(crd.health).or_default() += 1);
        let words = |(health, number)| match health {
            Health::Warning => format!("{number} with warnings"),
            Health::Healthy if number == all.crds.len() => "all healthy".to_owned(),
            _ => format!("{number} {health}"),
        };
        match totals.is_empty() {
            true => "The cluster has no CRDs.".to_owned(),
            false => format!("{}: {}.", all.size(), totals.into_iter().map(words).collect::<Vec<_>>().join(", ")),
        }
    }
}

impl Row<'_> {
    fn name(&self, quotes: &str) -> String {
        if let [crd] = self.crds[..] { format!("{quotes}{}{quotes}", crd.name) } else { count(self.crds.len(), "CRD") }
    }

    /// One of several may be worse for a reason of its own, or better for having no objects.
    fn health(&self) -> Health {
        let ailing = self.crds.iter().map(|crd| crd.health).filter(|it| *it != Health::Healthy);
        ailing.max().unwrap_or(Health::Healthy)
    }
}

impl Group<'_> {
    fn size(&self) -> String {
        [count(self.crds.len(), "CRD"), objects(&self.crds)].join(", ").trim_end_matches(", ").to_owned()
    }
}

/// The installer, the CRDs and the objects of the largest groups, and of the rest together.
fn healthy_rows(groups: &[Group<'_>]) -> Vec<[String; 3]> {
    let row = |installer: String, crds: &[&CrdHealth]| [installer, count(crds.len(), "CRD"), objects(crds)];
    let (largest, rest) =
        groups.split_at(if groups.len() > HEALTHY_GROUPS_SHOWN + 1 { HEALTHY_GROUPS_SHOWN } else { groups.len() });
    let others: Vec<&CrdHealth> = rest.iter().flat_map(|group| group.crds.iter().copied()).collect();
    let rest = (!rest.is_empty()).then(|| row(count(rest.len(), "more installer"), &others));
    largest.iter().map(|group| row(group.installer.to_owned(), &group.crds)).chain(rest).collect()
}

fn object_count(crds: &[&CrdHealth]) -> usize {
    crds.iter().filter_map(|crd| crd.object_count).sum()
}

/// Empty if none could be counted.
fn objects(crds: &[&CrdHealth]) -> String {
    match (object_count(crds), crds.iter().all(|crd| crd.object_count.is_some())) {
        (objects, true) => count(objects, "object"),
        (0, false) => String::new(),
        (objects, false) => format!("at least {}", count(objects, "object")),
    }
}

fn style(health: Health) -> Style {
    match health {
        Health::Broken => Style::new().red().bold(),
        Health::Unchecked | Health::Warning => Style::new().yellow(),
        Health::Healthy => Style::new().green(),
    }
}

//! What `bundle outdated` and `bundle update` have found, as people read it.

use anyhow::Result;

use super::findings::{Place, as_markdown, as_text};
use crate::{
    cli::{
        flags::{DetailFlags, Format},
        outdated::{Outlook, Standing},
        output::{self, escape_markdown},
        table::Table,
    },
    render::Report,
    text::{count, first_few, list},
};

/// Of one bundle's refusals, and of its errors.
const SHOWN: usize = 5;

pub(in crate::cli) fn print_releases(outlook: &Outlook, format: Format) -> Result<()> {
    if format == Format::Json {
        return output::print_json(outlook);
    }
    let mut table = Table::new(["BUNDLE", "VERSION", if outlook.is_update { "WRITTEN" } else { "PASSES" }, "NEWER"]);
    for bundle in &outlook.bundles {
        let version = bundle.version.clone().unwrap_or_else(|| "-".into());
        table.row([bundle.name.clone(), version, outcome(bundle, outlook), newer(bundle, outlook)]);
    }
    let mut text = table.render_as(format);
    for bundle in &outlook.bundles {
        text.extend(bundle.next.iter().map(|report| refusals(report, format)));
        text += &errors(bundle, format);
    }
    output::print(&(text + &paragraph(&verdict(outlook), format)))
}

fn outcome(bundle: &Standing, outlook: &Outlook) -> String {
    match (&bundle.written, &bundle.passing) {
        (Some(written), _) if Some(&written.version) == bundle.version.as_ref() => "its digest".into(),
        (Some(written), _) => written.version.clone(),
        _ if outlook.is_update => "-".into(),
        (_, Some(version)) => version.clone(),
        _ if !bundle.errors.is_empty() => "unknown".into(),
        _ if bundle.next.is_some() => "none".into(),
        _ => "-".into(),
    }
}

fn newer(bundle: &Standing, outlook: &Outlook) -> String {
    match bundle.newer.as_deref() {
        Some([]) => "none".into(),
        Some(newer) => first_few(newer, newer.len()),
        None if outlook.is_update => "-".into(),
        None if !bundle.errors.is_empty() => "unknown".into(),
        None => "not listed".into(),
    }
}

fn refusals(report: &Report, format: Format) -> String {
    let all: Vec<_> = report.crds.iter().flat_map(|crd| crd.errors().map(move |it| (&crd.name, it))).collect();
    let mut text = String::new();
    for of_crd in all[..all.len().min(SHOWN)].chunk_by(|one, other| one.0 == other.0) {
        text += &paragraph(&format!("{} is refused for {}:", report.bundle, of_crd[0].0), format);
        let word = if format == Format::Markdown { as_markdown } else { as_text };
        text.extend(of_crd.iter().map(|(_, finding)| word(finding, DetailFlags::default(), Place::Report)));
    }
    text + &rest(all.len(), "more refusal", format)
}

fn errors(bundle: &Standing, format: Format) -> String {
    let lines = bundle.errors.iter().take(SHOWN).map(|error| {
        let version = error.version.as_ref().map(|it| format!(" {it}")).unwrap_or_default();
        paragraph(&format!("{}{version} failed: {}", bundle.name, error.message), format)
    });
    lines.collect::<String>() + &rest(bundle.errors.len(), "more failure", format)
}

fn rest(total: usize, noun: &str, format: Format) -> String {
    let rest = total.checked_sub(SHOWN).filter(|rest| *rest > 0);
    rest.map(|rest| paragraph(&format!("… and {}: see -o json.", count(rest, noun)), format)).unwrap_or_default()
}

fn verdict(outlook: &Outlook) -> String {
    let those = |test: fn(&Standing) -> bool| outlook.bundles.iter().filter(move |it| test(it)).map(|it| &it.name);
    let (all, failed) = (count(outlook.bundles.len(), "bundle"), list(those(|it| !it.errors.is_empty())));
    let mut text = match outlook.is_update {
        true => format!("Updated {} of {all}.", those(|it| it.written.is_some()).count()),
        false => {
            format!("Newer releases for {} of {all}.", those(|it| it.newer.iter().flatten().next().is_some()).count())
        }
    };
    if !failed.is_empty() {
        text += &format!(" Not finished with {failed}.");
    }
    text + match (outlook.judged, outlook.is_update) {
        (true, true) => {
            " A new version is written only if the cluster's objects would pass it, by reads alone. Run `plan` next."
        }
        (true, false) => " No dry run was made, so the API server may still reject a release that passes.",
        (false, true) => " No cluster was asked, so no release was judged against stored objects. Run `plan` next.",
        (false, false) => " No cluster was asked, so none was judged against stored objects.",
    }
}

fn paragraph(text: &str, format: Format) -> String {
    format!("\n{}\n", if format == Format::Markdown { escape_markdown(text) } else { text.to_owned() })
}

//! Several reports as one result: each under its bundle's name, and a verdict on them all.

use anyhow::Result;
use console::Style;
use serde_json::{Value, json};

use crate::{
    cli::{
        diff,
        flags::Format,
        output::{self, escape_markdown, paint},
        views::{Occasion, View},
    },
    model::{Action, BundleId},
    render::Report,
    text::{count, list},
};

/// Without `--bundles` (`is_listed`), there is one report, and it gets no heading.
pub(in crate::cli) fn print_all(views: &[View<'_>], is_listed: bool, format: Format) -> Result<()> {
    if !is_listed {
        return views.iter().try_for_each(|view| view.print(format));
    }
    if format == Format::Json {
        let reports: Result<Vec<Value>> = views.iter().map(|view| diff::attach(view.report, &view.diffs)).collect();
        return output::print_json(&json!({"bundles": reports?}));
    }
    let reports: Vec<&Report> = views.iter().map(|view| view.report).collect();
    let verdict = views.first().and_then(|view| verdict(&reports, view.occasion));
    // A terminal shows the end, and a review comment the beginning.
    if let (Format::Markdown, Some(verdict)) = (format, &verdict) {
        output::print(&format!("**{}**\n\n", escape_markdown(verdict)))?;
    }
    for (index, view) in views.iter().enumerate() {
        output::print(&heading(&view.report.bundle, index, format))?;
        view.print(format)?;
    }
    match (format, verdict) {
        (Format::Text, Some(verdict)) => output::print(&format!("\n{verdict}\n")),
        _ => Ok(()),
    }
}

pub(in crate::cli) fn heading(bundle: &BundleId, index: usize, format: Format) -> String {
    let gap = if index == 0 { "" } else { "\n" };
    match format {
        Format::Markdown => format!("{gap}## {}\n\n", escape_markdown(&bundle.to_string())),
        _ => format!("{gap}{}\n", paint(&format!("== {bundle}"), Style::new().bold())),
    }
}

fn verdict(reports: &[&Report], occasion: Occasion) -> Option<String> {
    let those = |what: &str, test: &dyn Fn(&Report) -> bool| {
        let names: Vec<&str> = reports.iter().filter(|it| test(it)).map(|it| it.bundle.name.as_str()).collect();
        (!names.is_empty()).then(|| format!("{what} {}", list(names)))
    };
    let has = |report: &Report, actions: &[Action]| report.crds.iter().any(|crd| actions.contains(&crd.action));
    let refused = those("refused", &Report::is_refused);
    let failed = those("failed", &|it| it.crds.iter().any(|crd| crd.error.is_some()));
    let held = those("held", &|it| has(it, &[Action::Held]) && !it.is_refused());
    let changed = match occasion {
        Occasion::Done => those("changed", &|it| it.crds.iter().any(|crd| crd.detail.is_changed)),
        Occasion::Planned => those("would change", &|it| has(it, &[Action::Create, Action::Update])),
        _ => return None,
    };
    let (all, is_stopped) = (count(reports.len(), "bundle"), refused.is_some() || failed.is_some());
    let outcome = match (occasion, changed.is_some()) {
        (Occasion::Planned, true) => format!("Plan for {all}"),
        (Occasion::Planned, false) => format!("Nothing would be changed in {all}"),
        (_, true) if is_stopped => format!("Not finished with {all}"),
        // A write that has failed may have landed all the same.
        (_, false) if failed.is_some() => format!("Not finished with {all}"),
        (_, true) => format!("Done with {all}"),
        (_, false) => format!("Nothing was changed in {all}"),
    };
    let parts: Vec<String> = [refused, failed, held, changed].into_iter().flatten().collect();
    Some(if parts.is_empty() { format!("{outcome}.") } else { format!("{outcome}: {}.", parts.join("; ")) })
}

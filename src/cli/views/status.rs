//! The table of `status`.

use console::Style;

use crate::{
    cli::{output::paint, table::Table},
    model::{Action, Rule, State},
    render::Report,
    text::{count, list},
};

const NOT_ABOUT_AN_UPDATE: [Rule; 2] = [Rule::RequirementUnmet, Rule::ApiServiceConflict];

pub(super) fn table(report: &Report) -> Table<5> {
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
            Action::External => "external".to_owned(),
            Action::Refused if let Some(unmet) = crd.errors().find(|it| NOT_ABOUT_AN_UPDATE.contains(&it.rule)) => {
                unmet.to_string()
            }
            Action::Refused => {
                format!("an update would be refused ({})", list(crd.errors().map(|it| it.rule)))
            }
            _ => String::new(),
        };
        let or_dash = |text: String| if text.is_empty() { "-".to_owned() } else { text };
        let (version, stored) = (crd.version.clone().unwrap_or_default(), crd.stored_versions.join(","));
        table.row([crd.name.clone(), paint(&state.to_string(), colour), or_dash(version), or_dash(stored), note]);
    }
    table
}

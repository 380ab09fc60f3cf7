//! Says why helm failed. Its own words may quote a value or a generated key, so only parts are repeated.

use regex::Regex;
use serde_json::{Value, json};

use super::{GIVE_RELEASE, GIVE_VALUES};
use crate::text::shorten;

const MAX_QUOTE: usize = 400;

/// The message of a `fail` or `required` is repeated if one of `templates` has it word for word.
pub(super) fn explain(stderr: &str, mut templates: impl Iterator<Item = String>, values: &Value) -> String {
    let error = stderr.lines().find_map(|line| line.strip_prefix("Error: ")).unwrap_or_default();
    let template = Regex::new(r"^[a-zA-Z :(]*?([\w.-]+/(?:charts/[\w.-]+/)*templates/[\w./-]+(?::\d+)?)").ok();
    let place = template.as_ref().and_then(|it| it.captures(error)).map(|it| it[1].to_owned());
    let message = error.strip_prefix("execution error at (").and_then(|it| it.split_once("): ")).map(|(_, it)| it);
    let message = message.filter(|message| !message.is_empty() && templates.any(|text| text.contains(message)));
    let withheld = "Helm's own message may quote a secret; to see it, run helm template with the same values";
    match (place, message) {
        (Some(place), Some(message)) => format!(
            "helm stops at {place}: {}. Give the release's values with {GIVE_VALUES}, and its name with {GIVE_RELEASE}",
            shorten(message, MAX_QUOTE).trim_end_matches('.')
        ),
        (Some(place), None) => format!("helm fails at {place}; the chart may need other {GIVE_VALUES}. {withheld}"),
        _ if error.contains("specifications of the schema") => {
            format!("the values do not meet a subchart's values.schema.json; mend them with {GIVE_VALUES}. {withheld}")
        }
        _ if *values == json!({}) && !error.is_empty() && !error.contains("template") => {
            format!("helm template fails: {}", shorten(error, MAX_QUOTE))
        }
        _ => format!("helm template fails. {withheld}"),
    }
}

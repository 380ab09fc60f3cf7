//! Why `convert` leaves a manifest as it is, and what it has done in all.

use super::moves::{flaw, obstacle};
use crate::{
    rules::convert::{ConversionCount, Hindrance},
    schema::Objection,
    text::{count, list},
};

/// Follows a file and a line.
pub(crate) fn hindrance(it: &Hindrance) -> String {
    match it {
        Hindrance::Flawed(it, why) => format!("{it} {}.", flaw(it, why)),
        Hindrance::Stuck(it, why) => format!("the values here cannot be moved, because of {}.", obstacle(it, why)),
        Hindrance::Rejected(version, Objection::UnknownField(path)) => {
            format!("{version} has no field {path}, and no move carries it away. Remove it, or declare a move.")
        }
        Hindrance::Rejected(version, Objection::Fails { what, .. }) => {
            format!("this would fail {what} in {version}. Correct it.")
        }
        Hindrance::Rejected(version, Objection::NotEvaluated { what, .. }) => {
            format!("{what} in {version} was not evaluated. After the upgrade, try it with a server-side dry run.")
        }
        Hindrance::NothingServed => "no version of this kind is served by this release. Remove it.".into(),
        Hindrance::BehindWebhook(from, to) => format!(
            "{from} and {to} differ, and a webhook converts between them. Read the object from a cluster as {to}, and \
             copy its fields."
        ),
        Hindrance::NeedsEarlierRelease(version) => format!(
            "this release does not define {version}, so it does not show whether a webhook converted that. Give a \
             release that does to --against."
        ),
        Hindrance::UnknownVersion(version) => format!(
            "neither release defines {version}. Check its spelling, or give a release that defines it to --against."
        ),
        Hindrance::Template => {
            "this is a template, or is encrypted. Convert it by hand, and pipe what it renders into \
                                plan --objects - to check that."
                .into()
        }
        Hindrance::Placeholder(it) => {
            format!("this value is filled in later, so {it} cannot be made. Make it by hand.")
        }
        Hindrance::Defaulted(it) => {
            format!("{it} gives another value in the cluster, where defaults are filled in. Write those defaults out.")
        }
        Hindrance::Patched(it) => format!("this kustomize patch has a value for {it}. Make that move by hand."),
        Hindrance::PatchVersion(version) => format!(
            "this kustomize patch is for {version}, which this release does not serve, so it would match nothing. \
             Change that by hand."
        ),
        Hindrance::UnreadPatch => "this kustomize patch cannot be read. Check its path and its syntax.".into(),
        Hindrance::Anchor => "a YAML anchor or alias is involved, so an edit here could change another value. Write \
                              the value out, or convert this by hand."
            .into(),
        Hindrance::Layout => "this is written in a form that cannot be edited safely, such as a key that is there \
                              twice, or lines that end in a lone CR. Simplify it, or convert it by hand."
            .into(),
    }
}

pub(crate) fn conversion_count(it: &ConversionCount, files: usize, is_written: bool) -> String {
    let converted = format!("{} in {}", if is_written { "converted" } else { "to convert" }, count(files, "file"));
    let fates = [
        (it.converted, converted.as_str()),
        (it.current, "up to date"),
        (it.left, "left untouched"),
        (it.skipped, "not checked, as templates"),
    ];
    let all = list(fates.iter().filter(|(number, _)| *number > 0).map(|(number, fate)| format!("{number} {fate}")));
    match all.is_empty() {
        true => "No manifest of this bundle's kinds was found.".into(),
        false if files > 0 && !is_written => format!("Manifests: {all}. Nothing was written; --in-place does that."),
        false => format!("Manifests: {all}."),
    }
}

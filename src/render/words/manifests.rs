//! The manifests of objects that a user keeps in files.

use super::Scope;
use crate::{
    model::Unfinished,
    program::PROGRAM,
    rules::{ManifestCount, Rejection, manifests::Fault},
    schema::Objection,
    text::{count, first_few, list},
};

impl Scope<'_> {
    pub(super) fn rejection(&self, rejection: &Rejection) -> String {
        let Rejection { version, fault, is_broken_already, is_convertible, lines } = rejection;
        let (places, them) = (first_few(lines, lines.len()), if lines.len() == 1 { "it" } else { "them" });
        let (what, advice) = match fault {
            Fault::Unserved(Some(successor)) => {
                (format!("{version} is not served by this release"), format!("Move {them} to {successor}"))
            }
            Fault::Unserved(None) => ("no version is served by this release".into(), format!("Remove {them}")),
            Fault::Schema(Objection::UnknownField(path)) => {
                (format!("{version} has no field {path}"), "Remove or move that field".into())
            }
            Fault::Schema(Objection::Fails { what, .. }) => {
                (format!("fails {what} in {version}"), format!("Correct {them}"))
            }
            Fault::Schema(Objection::NotEvaluated { what, .. }) => {
                return format!(
                    "{places}: {what} in {version} was not evaluated. After the upgrade, try it with a server-side dry run."
                );
            }
        };
        let convert = format!("Rewrite {them} with {PROGRAM} convert");
        let advice = if *is_convertible { &convert } else { &advice };
        match is_broken_already {
            true if *is_convertible => format!("{places}: {what}. The server rejects {them} today too. {convert}."),
            true => format!("{places}: {what}. The server rejects {them} today too."),
            false => format!(
                "{places}: {what}. The server accepts {them} today, and would not afterwards. {advice}, or accept that \
                 with {}",
                self.allow()
            ),
        }
    }
}

/// A sentence or two on all of them.
pub(crate) fn manifest_count(it: &ManifestCount) -> String {
    let fates = [
        (it.sound, "sound"),
        (it.rejected, "rejected by this release"),
        (it.broken_already, "broken already"),
        (it.not_evaluated, "not fully evaluated"),
    ];
    let judged = list(fates.iter().filter(|(number, _)| *number > 0).map(|(number, fate)| format!("{number} {fate}")));
    let mut text = match judged.is_empty() {
        true => "No manifest of this bundle's kinds was judged.".to_owned(),
        false => format!("Manifests: {judged}."),
    };
    let kinds = [
        (Unfinished::Template, "template", "what they render"),
        (Unfinished::Patch, "kustomize patch", "kustomize build"),
    ];
    for (reason, noun, remedy) in kinds {
        let places: Vec<_> = it.skipped.iter().filter(|it| it.reason == reason).map(|it| &it.at).collect();
        if !places.is_empty() {
            let (number, places) = (count(places.len(), noun), first_few(&places, places.len()));
            text += &format!(" Skipped {number} ({places}): pipe {remedy} into --objects - to check those.");
        }
    }
    text
}

//! Moves: what is wrong with one, and what it does to the objects.

use super::Scope;
use crate::{
    model::Move,
    rules::Moving,
    schema::{
        Path,
        moves::{Flaw, Obstacle},
    },
    text::first_few,
};

impl Scope<'_> {
    pub(super) fn moving(&self, cause: &Moving) -> String {
        let (objects, allow) = (self.objects(), self.allow());
        match cause {
            Moving::Flawed(it, why) => format!("{it} {}.", flaw(it, why)),
            Moving::BehindWebhook => {
                "its moves are not made, because it has a conversion webhook. Let that carry the values.".into()
            }
            Moving::Due(it) if self.finding.is_notice => format!("{it} rewrites {objects}."),
            Moving::Due(it) => format!(
                "{it} must rewrite {objects}. Run this again with {}, which backs them up and carries the values.",
                self.migrate()
            ),
            Moving::Stuck(it, why) => format!("{objects} cannot be moved, because of {}.", obstacle(it, why)),
            Moving::Rejected(it, what) => format!(
                "{it} gives {objects} a value that the new schema rejects, for {what}. Correct them, or give the move \
                 a value that converts it."
            ),
            Moving::Unheld(it, version) => format!(
                "{version} stays served and cannot hold {}, so after {it}, a write through it would lose the value \
                 from {objects}. Use a release that does not serve it, or accept that with {allow}",
                self.path()
            ),
            Moving::OldClients(it, managers) => format!(
                "{} writes these objects, and may not know the field that {it} fills. Its next update would erase the \
                 value from {objects}. Stop it until it is upgraded, and then go ahead with {allow}",
                first_few(managers, managers.len())
            ),
        }
    }

    /// For a field that seems to have been renamed.
    pub(super) fn entry_to_paste(&self, to: &Path) -> String {
        let word = |text: &str| match text.chars().all(|it| it.is_alphanumeric() || "._-".contains(it)) {
            true => text.to_owned(),
            false => format!("'{}'", text.replace('\'', "''")),
        };
        let place = if self.voice.has_flags { "moves: in bundle.yaml" } else { "BundleBuilder::moves" };
        let entry = format!("{{crd: {}, from: {}, to: {}}}", self.crd, word(self.path()), word(&to.text()));
        format!("To carry the values there, add {entry} to {place}")
    }
}

/// Follows "because of", and ends with what to do.
pub(crate) fn obstacle(it: &Move, obstacle: &Obstacle) -> String {
    match obstacle {
        Obstacle::Error => format!("an error in the value of {it}. Correct them, or that expression"),
        Obstacle::Occupied => format!("another value in the way of {it}. Remove the one of the two that is outdated"),
        Obstacle::WrongType => {
            format!(
                "a value for which {it} has no place of its type. Correct them, or give the move a value that converts it"
            )
        }
    }
}

pub(super) fn flaw(it: &Move, flaw: &Flaw) -> String {
    let from = &it.from;
    match flaw {
        Flaw::NoSource => format!("finds nothing: the earlier release has no {from}. Check its spelling"),
        Flaw::NoDestination => "leads to a field that the storage version lacks. Check its spelling".into(),
        Flaw::Misfit(summary) => format!("{summary}. Give it a value that converts it"),
        Flaw::Untyped => {
            "stays in a field of any type, so nothing would show that it has been made. Give it a to".into()
        }
        Flaw::StaysSet => format!("cannot remove {from}, which this release requires or has a default for. Drop that"),
        Flaw::IsListKey => "changes a key of a list. Move the whole list, with a value that maps its items".into(),
        Flaw::Unevaluable => {
            "has a value that is no CEL, or uses a function that is not evaluated here. Reword it".into()
        }
        Flaw::Overlaps(other) => format!("overlaps {other}. Join them into one, with a value"),
        Flaw::Follows(other) if other == it => {
            "leads into or around itself. Leave out its to, and give it a value".into()
        }
        Flaw::Follows(other) => format!("takes what {other} writes. Move each value straight to its last place"),
    }
}

//! What is wrong with a release's moves, and what they would do to the objects.

use super::Finding;
use crate::{
    model::{ApiVersion, Manifest, Move, Rule, Spec},
    schema::moves::{Flaw, Obstacle, flaws},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Moving {
    Flawed(Move, Flaw),
    BehindWebhook,
    /// Objects have a value for it.
    Due(Move),
    Stuck(Move, Obstacle),
    /// The new schema rejects the value for this.
    Rejected(Move, String),
    /// This served version cannot hold its `to`.
    Unheld(Move, ApiVersion),
    /// These field managers write the objects.
    OldClients(Move, Vec<String>),
}

/// As far as the definitions show. `old` is only for an author's comparison of two releases.
pub(crate) fn findings(manifest: &Manifest, old: Option<&Spec>) -> Vec<Finding> {
    let finding =
        |(it, flaw): (Move, _)| Finding::new(Rule::InvalidMove, Moving::Flawed(it.clone(), flaw)).at(&it.from);
    if manifest.moves.is_empty() {
        Vec::new()
    } else {
        flaws(&manifest.moves, old, manifest.spec()).into_iter().map(finding).collect()
    }
}

/// A webhook shows other fields in each version, and drops those that it does not know.
pub(crate) fn behind_webhook(manifest: &Manifest, live: Option<&Spec>) -> Option<Finding> {
    let has_webhook = manifest.spec().has_webhook() || live.is_some_and(Spec::has_webhook);
    (has_webhook && !manifest.moves.is_empty()).then(|| Finding::warning(Rule::InvalidMove, Moving::BehindWebhook))
}

//! What the objects, as they read now, leave open about an update. Only the API server can answer it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Cost, Evidence, Inspection, risks::Risk};
use crate::{
    change::{Doubts, OldDefaults, Resume},
    model::{ApiVersion, Rule},
    rules::{Finding, WebhookFault},
    schema::{Effect, Impact},
};

impl Inspection {
    pub(super) fn doubts(&self) -> Doubts {
        if !self.can_ask_server() {
            return Doubts::default();
        }
        let (old, new) = (self.live.spec(), &self.update.target.spec);
        let unevaluated = self.risks.iter().filter(|it| it.impacts.contains_key(&Impact::NotEvaluated));
        let mut versions: BTreeSet<ApiVersion> =
            unevaluated.filter(|it| self.is_tried(it)).flat_map(|it| &it.versions).cloned().collect();
        let kept: BTreeSet<&ApiVersion> = old.served().filter(|it| new.serves(it)).collect();
        let named = || self.census.by_version.keys().filter(|it| new.version(it).is_some());
        let in_use: BTreeSet<&ApiVersion> =
            kept.iter().copied().chain(named()).chain(self.stored.iter().filter(|_| !self.update.migrates())).collect();
        let conversion = self.changes_webhook() && !kept.is_empty() && in_use.len() > 1;
        // Only server-side apply asks the webhook for a version that is not served.
        if conversion && named().any(|it| !kept.contains(it)) {
            versions.extend(kept.first().copied().cloned());
        }
        // A migration rehearses every object through the storage version, though with moves not under all its rules.
        let is_rehearsed = self.update.migrates() && !conversion && !self.has_moves();
        versions.retain(|it| new.serves(it) && !(is_rehearsed && new.storage() == Some(it)));
        let defaults = if self.policy.migrate { OldDefaults::default() } else { self.unstored_defaults() };
        Doubts { versions, defaults, conversion }
    }

    /// The defaults to store before the update.
    pub(super) fn pins(&self) -> OldDefaults {
        let mut pins = if self.policy.migrate { self.unstored_defaults() } else { OldDefaults::default() };
        let moves = self.update.moves().filter(|_| self.has_moves() && self.update.resume() == Resume::No);
        pins.0.extend(moves.into_iter().flat_map(|carrier| carrier.old_defaults()));
        pins
    }

    /// Whether objects are compared before and after the write. A migration has rehearsed all but its doubts.
    pub(super) fn needs_comparison(&self, doubts: &Doubts) -> bool {
        let is_open = self.has_moves() || doubts.conversion || !doubts.versions.is_empty();
        self.can_ask_server() && (is_open || !self.update.migrates() && self.could_surprise)
    }

    pub(super) fn changes_webhook(&self) -> bool {
        let (old, new) = (self.live.spec(), &self.update.target.spec);
        new.has_webhook()
            && old.field("conversion") != new.field("conversion")
            && !self.policy.allows(Rule::WebhookUnreachable, self.live.name())
    }

    /// Whether objects that cannot be read might have raised a doubt. A webhook that is down is no reason to refuse
    /// its replacement.
    pub(super) fn has_hidden_doubts(&self) -> bool {
        let is_doubtful = |risk: &Risk| {
            !risk.stored.is_empty() && (risk.detector.change.is_cel() || self.guards_default(risk).is_some())
        };
        match self.changes_webhook() {
            _ if self.update.is_repair => false,
            true => self.is_forbidden,
            false => self.risks.iter().any(is_doubtful),
        }
    }

    /// Whether an object that we could not evaluate against `risk` is dry-run. The server excuses a stored value that
    /// fails a plain keyword, and never one on which a CEL rule ends in an error.
    pub(super) fn is_tried(&self, risk: &Risk) -> bool {
        (risk.detector.change.is_cel() || risk.detector.is_never_ratcheted()) && !self.update.puts_back_fields()
    }

    /// The old default, if objects must not lose it to `risk`.
    pub(super) fn guards_default<'a>(&self, risk: &'a Risk) -> Option<&'a Value> {
        let change = &risk.detector.change;
        let Effect::ChangesDefault { old } = &change.effect else { return None };
        let is_allowed = self.policy.allows_at(Rule::DefaultChanged, self.live.name(), Some(&change.path.text()));
        let is_first_attempt = !self.update.is_repair && self.update.resume() == Resume::No;
        Some(old).filter(|old| !old.is_null() && !change.path.is_in_status() && !is_allowed && is_first_attempt)
    }

    /// For a run that writes nothing: what `apply` will still find out.
    pub(super) fn open_questions(&self) -> Vec<Finding> {
        let question = |risk: &Risk| {
            let objects = risk.impacts.get(&Impact::Hit).filter(|_| self.guards_default(risk).is_some())?;
            Some(self.finding(Rule::DefaultChanged, risk, Cost::DefaultInDoubt).about(objects))
        };
        let webhook = match self.moves_storage_behind_webhook() {
            true => self.may_have_objects().then_some(WebhookFault::NotProbed),
            false => self.doubts().conversion.then_some(WebhookFault::NotTried),
        };
        let webhook = webhook.map(|it| Finding::warning(Rule::WebhookUnreachable, it));
        self.risks.iter().filter_map(question).chain(webhook).collect()
    }

    fn unstored_defaults(&self) -> OldDefaults {
        let shown = self.risks.iter().filter(|risk| !risk.impacts.is_empty());
        let old = |risk: &Risk| Some((risk.detector.change.path.clone(), self.guards_default(risk)?.clone()));
        OldDefaults(shown.filter_map(old).collect())
    }

    fn can_ask_server(&self) -> bool {
        let redefines = !self.update.is_in_place() && !self.update.is_rescue() && !self.update.puts_back_fields();
        self.evidence == Evidence::Read && !self.census.objects.is_empty() && redefines
    }
}

//! What a schema change costs the objects, and the way forward.

use super::Scope;
use crate::{
    model::{ApiVersion, Rule},
    rules::{Advice, Cost, Culprit, Remote, SchemaRisk},
    text::{count, first_few, list},
};

const BREAKS_APPLY: &str =
    "server-side apply of those objects would fail, and any other write could wipe their managedFields";

impl Scope<'_> {
    pub(super) fn schema_risk(&self, cause: &SchemaRisk) -> String {
        match cause {
            SchemaRisk::Change(culprit, cost) => self.cost(culprit, cost),
            SchemaRisk::RulesOutOfSight { version, rules } => format!(
                "{version} has {} that could not be evaluated, because only the conversion webhook shows objects in \
                 that version. With {}, each object is tried against them first.",
                count(*rules, "CEL rule"),
                self.migrate()
            ),
            SchemaRisk::HiddenValue => format!(
                "etcd holds {} in {}, which the schema hides, and a rewrite would destroy it. {}",
                self.path(),
                self.objects(),
                match self.finding.rule {
                    Rule::StatusLoss => "It is in the backup.".to_owned(),
                    _ => format!("Install a release that has the field, or accept the loss with {}", self.allow()),
                }
            ),
        }
    }

    fn cost(&self, Culprit { versions, summary, undeclared, is_rehearsed }: &Culprit, cost: &Cost) -> String {
        let versions = versions.iter().map(ApiVersion::as_str).collect::<Vec<_>>().join("/");
        let what = match undeclared.len() {
            0 => format!("{versions} {summary}"),
            fields => format!("{versions} drops {}", first_few(undeclared, fields)),
        };
        let whom = self.objects_or("any object with such a value");
        let allow = if *is_rehearsed { self.voice.allow(self.finding.rule, self.crd) } else { self.allow() };
        match cost {
            Cost::TriedByServer => {
                format!("{what}. That was not evaluated on {whom}, so apply has the API server try a write to each.")
            }
            Cost::NotEvaluated { is_never_ratcheted } => format!(
                "{what}. That was not evaluated on {whom}, and they may fail it.{}",
                if *is_never_ratcheted { " One that does would take no write." } else { "" }
            ),
            Cost::StatusDefault(objects) => format!("{what}, which {objects} leave unset."),
            Cost::DefaultChanges => {
                format!("{what}, which {whom} leave unset. Set the field where the old behaviour must stay.")
            }
            Cost::DefaultInDoubt if self.policy.migrate => format!(
                "{what}, which {whom} may never have stored. They are rewritten first, which stores the old one."
            ),
            Cost::DefaultInDoubt => format!(
                "{what}, which {whom} may never have stored. apply finds out, and refuses if one has not. With {}, it \
                 stores the old one first.",
                self.migrate()
            ),
            Cost::LostThroughVersion(advice) => format!(
                "{what}, which hits {whom}. The values stay in etcd, but a write through that version would lose them, \
                 or the objects' managedFields. {}",
                match advice {
                    Some(advice) => format!("{}, or accept that with {allow}", self.advice(advice)),
                    None => "Keep its clients away from them.".to_owned(),
                }
            ),
            Cost::LostInRescue => format!(
                "{what}, which hits {whom}. They can be read and written again, and the schemas keep unknown fields \
                 until the rescue is finished. Move those values to fields that the schema has, or accept the loss \
                 with {allow}"
            ),
            Cost::HiddenByRepair => format!(
                "{what}, which hits {whom}. The repair hides those values, because the other manager's schema prunes \
                 fields of the installed release. They are gone for good at each object's next write."
            ),
            Cost::StatusLost => format!(
                "{what}, which hits {whom}. That status would be lost. Check that its controller does without it."
            ),
            Cost::Lost(advice) => format!(
                "{what}, which hits {whom}. The values would vanish from reads now, and be gone for good at each \
                 object's next write. {}, or accept the loss with {allow}",
                self.advice(advice)
            ),
            Cost::Retyped(advice) => format!(
                "{what}, which hits {whom}. The values would stay as they are, but {BREAKS_APPLY}. {}, or accept that \
                 with {allow}",
                self.advice(advice)
            ),
            Cost::RejectedThroughVersion => {
                format!("{what}, which {whom} would fail. Clients of that version could not write them. Correct them.")
            }
            Cost::NotASet => format!(
                "{what}, which hits {whom}. Only scalars can be the items of a set: {BREAKS_APPLY}. Use a release in \
                 which the list is atomic or a map, or accept that with {allow}"
            ),
            Cost::TakesNoWrite(advice) => format!(
                "{what}, which {whom} would fail. The server would reject even a write that changes nothing, so they \
                 could be neither edited nor finalized. {}, or accept that with {allow}",
                self.advice(advice)
            ),
            Cost::Invalid(advice) => format!(
                "{what}, which {whom} would fail. They stay readable, but an edit there would be rejected. {}.",
                self.advice(advice)
            ),
            Cost::Remote(it) => format!("{what}. {}", remote(*it)),
        }
    }

    fn advice(&self, advice: &Advice) -> String {
        let is_for_author = self.voice.is_for_author;
        let way = match advice {
            Advice::Move(to) => &self.entry_to_paste(to),
            Advice::MoveBack => "If the upgrade moved the values here, give this release a move that takes them back",
            Advice::Convert { from, to, skips_a_release, .. } => {
                &self.conversion(&list(from), &list(to), *skips_a_release)
            }
            Advice::MakeOptional | Advice::SeeUpgradeNotes if is_for_author => {
                "Keep the field for a release, so that users can move off it"
            }
            Advice::MakeOptional => {
                "The installed schema requires the field, so apply first a release in which it is optional, and move \
                 off it"
            }
            Advice::SeeUpgradeNotes => {
                "See the project's upgrade notes for what replaces it, and for a release to pass through first. Declare \
                 a move to that field, or remove this one from those objects once nothing needs it"
            }
            Advice::Retype { .. } if is_for_author => "Keep the type, and add a field of the new type beside it",
            Advice::Retype { takes_new_type: true } => "Rewrite them in the new type first",
            Advice::Retype { .. } => {
                "Apply first a release in which the field takes both types (x-kubernetes-preserve-unknown-fields and \
                 no type), and rewrite the values in the new one"
            }
            Advice::Set => "Set it in those objects first",
            Advice::SetNewField if self.finding.rule == Rule::InvalidObjects => {
                "The field is new, so set it in those objects just after the upgrade"
            }
            Advice::SetNewField => "Apply first a release in which the field is optional, and set it in those objects",
            Advice::SetFieldOfRule => {
                "The rule reads a new field, so apply first a release that has the field and not the rule, and set it"
            }
            Advice::Deduplicate => "So would a server-side apply of the same list. Remove the duplicates first",
            Advice::Rename => "Create them again under other names first",
            Advice::Correct => "Correct them first",
        };
        match advice {
            Advice::Move(successor) => format!("It seems to be {successor} now. {way}"),
            Advice::Convert { successor: Some(successor), .. } => {
                format!("It seems to be {successor} now. {way}. {} instead", self.entry_to_paste(successor))
            }
            Advice::Retype { .. } => format!("A move with a value can convert it. Otherwise: {way}"),
            _ => way.to_owned(),
        }
    }

    fn conversion(&self, from: &str, to: &str, skips_a_release: bool) -> String {
        let cause = format!("No conversion webhook carries it from {from} to {to}");
        if self.voice.is_for_author {
            format!("{cause}. Add one, or keep the field in {to}")
        } else if skips_a_release {
            format!(
                "{cause}, and this release has dropped {from}. Upgrade first to one that serves both and converts \
                 between them"
            )
        } else {
            format!(
                "{cause}. If the project has one, these manifests seem to lack it: use the output of its kustomize \
                 build or helm template"
            )
        }
    }
}

fn remote(remote: Remote) -> &'static str {
    match remote {
        Remote::EveryObjectShowsIt => "Every object would show it.",
        Remote::NewObjectsGetIt => "New objects would get it.",
        Remote::UnsetFieldsChange => "Objects that leave it unset would change their meaning.",
        Remote::Unchecked => "Objects are not checked against this.",
        Remote::FailingTakesNoWrite => "An object that fails it would take no write at all.",
        Remote::MayHit => "Users' objects or manifests may be hit.",
        Remote::NoneHit => "No stored object is known to be hit.",
        Remote::Unread => "The objects could not be read, so it was not evaluated.",
    }
}

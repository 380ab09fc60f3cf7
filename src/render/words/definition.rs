//! What is wrong with a definition in itself, or for its clients.

use serde_json::Value;

use super::{Scope, clause};
use crate::rules::{ClientChange, Immutable, LintFault, NameTaken, ServerRefusal, Shape, TooLarge};

impl Scope<'_> {
    pub(super) fn client_change(&self, cause: &ClientChange) -> String {
        match cause {
            ClientChange::NameDropped { field, name } => {
                let noun = match *field {
                    "shortNames" => "short name",
                    "categories" => "category",
                    _ => "singular name",
                };
                format!("the {noun} {name} is dropped. kubectl get {name} would no longer find these objects.")
            }
            ClientChange::StatusAdded(version) => {
                format!("{version} adds the status subresource. Writes to the object would no longer set .status.")
            }
            ClientChange::SubresourceDropped(version, name) => {
                format!("{version} drops the {name} subresource. Its clients would get 404.")
            }
            ClientChange::SubresourceMoved(version, name) => {
                format!("{version} points the {name} subresource at other fields.")
            }
            ClientChange::SelectableFieldDropped(version) => format!(
                "{version} drops the selectable field {}. A list or watch that selects on it would get 400.",
                self.path()
            ),
        }
    }

    pub(super) fn immutable(&self, Immutable { field, old, new, is_counted }: &Immutable) -> String {
        let (crd, shell, all) = (self.crd, &self.voice.shell, self.objects_or("all its objects"));
        let way = if self.voice.is_for_author {
            "Ship a new CRD instead.".to_owned()
        } else if *is_counted && self.objects().count == 0 {
            format!("It has no objects, so run this again after: {}", shell.kubectl(&format!("delete crd {crd}")))
        } else if self.voice.has_flags {
            format!(
                "The only way is to delete the CRD, and with it {all}. Stop their controller, and back them up: \
                 {} (then delete the CRD, and apply this release). Last, run: {}",
                shell.backup(crd),
                shell.ours("restore backups --recreate"),
            )
        } else {
            format!(
                "The only way is to delete the CRD, and with it {all}. Back them up first, and restore them with {}.",
                self.voice.restore_option("recreate")
            )
        };
        format!("spec.{field} would change from {old} to {new}, and the field is immutable. {way}")
    }

    pub(super) fn too_large(&self, TooLarge { bytes }: &TooLarge) -> String {
        format!(
            "the CRD would take about {bytes} bytes in etcd, whose limit is {}. Shorten or drop its descriptions. \
             If etcd's request limit is higher, give that number to {}.",
            self.policy.max_crd_bytes,
            self.voice.setting("max-crd-bytes")
        )
    }
}

pub(super) fn server_refusal(cause: &ServerRefusal) -> String {
    match cause {
        ServerRefusal::TooLarge(why) => {
            format!("the server cannot store the CRD: {why}. Shorten or drop its descriptions.")
        }
        ServerRefusal::Denied(why) => format!(
            "the API server rejects it: {}. Satisfy that admission policy. If the platform owns this CRD, mark it as \
             verify-only.",
            clause(why)
        ),
        ServerRefusal::Invalid(why) => format!("the API server rejects it: {}. Correct the manifest.", clause(why)),
    }
}

pub(super) fn name_conflict(cause: &NameTaken) -> String {
    format!(
        "{}. The server would accept the CRD and never serve it under these names. Choose another name.",
        taken(cause)
    )
}

pub(super) fn taken(NameTaken { name, field, holder }: &NameTaken) -> String {
    format!("{name:?} in spec.names.{field} is taken by {}", holder.as_deref().unwrap_or("this CRD, in another role"))
}

pub(super) fn lint_fault(cause: &LintFault) -> String {
    match cause {
        LintFault::NoScope => "spec.scope is missing. Set it to Namespaced or Cluster.".into(),
        LintFault::UnknownField { path, key, nearest: Some(name) } => {
            format!("{path} has no field {key:?}. Did you mean {name}?")
        }
        LintFault::UnknownField { path, key, .. } => {
            format!("{path} has no field {key:?}. Check its spelling and indentation.")
        }
        LintFault::Mismatch { path, wanted, found } => {
            let is_quoted = matches!(wanted, Shape::Number | Shape::Flag) && found.is_string();
            let wanted = match wanted {
                Shape::Text => "text".into(),
                Shape::Flag => "true or false".into(),
                Shape::Number => "a number".into(),
                Shape::OneOf(choices) => choices.join(" or "),
                Shape::List(_) => "a list".into(),
                Shape::Any | Shape::Map(_) | Shape::Fields(_) | Shape::Schema => "a map".into(),
            };
            let found = match found {
                Value::Array(_) => "a list".into(),
                Value::Object(_) => "a map".into(),
                scalar => scalar.to_string(),
            };
            let advice = if is_quoted { "Write it without quotes." } else { "Correct the manifest." };
            format!("{path} must be {wanted}, not {found}. {advice}")
        }
    }
}

//! Chooses the request that stores one object again.

use std::sync::{Arc, OnceLock};

use serde_json::{Value, json};

use super::{
    Damage,
    carry::{self, History},
};
use crate::{
    model::{ApiVersion, FIELD_MANAGER, Object, Spec, handover, managed_fields, pointer, setting_patch, to_json},
    schema::{
        defaulted,
        moves::{Carrier, Stuck},
    },
};

/// An object over this size is treated as one that etcd might not take.
const LARGE_BYTES: usize = 128 << 10;
/// What a write adds to an object's JSON in etcd's request, besides three copies of its key.
const REQUEST_OVERHEAD_BYTES: usize = 64;

/// Each kind is conditional on the object's resourceVersion.
pub(crate) enum Patch {
    Merge(Vec<u8>),
    Json(Vec<u8>),
    /// An empty server-side apply. Where a merge patch would succeed and wipe managedFields, this fails. It carries the
    /// uid, so it cannot bring back an object that has been deleted.
    Apply(Vec<u8>),
}

impl Patch {
    pub fn empty(object: &Object) -> Self {
        Self::Merge(to_json(&json!({"metadata": {"resourceVersion": object.resource_version()}})))
    }
}

/// Which managedFields entries a rewrite moves to the storage version. With any but `Undefined`, it also drops ours.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Relabel {
    /// Only those that are broken already.
    Undefined,
    /// Also those that lose nothing by it while their version is still served.
    Harmless,
    /// All that stand in the way of the final definition.
    All,
}

pub(crate) struct Rewriting {
    /// The spec that the server is acting on.
    pub spec: Spec,
    pub target: Spec,
    /// The version that the requests go through.
    pub through: ApiVersion,
    pub relabel: Relabel,
    pub moves: Option<(Arc<Carrier>, History)>,
    /// That of `through`, parsed when it is first needed.
    schema: OnceLock<Value>,
    has_defaults: OnceLock<bool>,
}

impl Rewriting {
    pub fn new(spec: Spec, target: Spec, through: ApiVersion, relabel: Relabel) -> Self {
        Self { spec, target, through, relabel, moves: None, schema: OnceLock::new(), has_defaults: OnceLock::new() }
    }

    pub fn patch(&self, object: &Object) -> Patch {
        let is_large = object.text().len() > LARGE_BYTES;
        if self.has_entries_to_mend(object, is_large) {
            let mut entries = object.managed_fields();
            if self.relabel != Relabel::Undefined && !self.defers_handover(object) {
                let settled = if handover::is_pending(object) { handover::settled(entries, &[]) } else { entries };
                entries = managed_fields::without_ours(settled, self.relabel != Relabel::All);
            }
            let entries = self.relabelled(entries, is_large);
            let metadata = json!({"resourceVersion": object.resource_version(), "managedFields": entries});
            return Patch::Merge(to_json(&json!({"metadata": metadata})));
        }
        let needs_webhook = self.spec.has_webhook() && object.managed_versions().any(|named| named != self.through);
        if needs_webhook || is_large && object.has_managers() { self.apply(object) } else { Patch::empty(object) }
    }

    /// If `object` has a value to move: the write for that, and the object as it should be afterwards.
    pub fn patch_for_moves(&self, object: &Object) -> Result<Option<(Patch, Object)>, Stuck> {
        let Some((carrier, history)) = &self.moves else { return Ok(None) };
        let before = object.to_value();
        if !carrier.is_due(&before) {
            return Ok(None);
        }
        let mut after = carry::with_metadata(carrier, carry::carry(carrier, object, &before, *history)?, &self.target);
        if let Some(Value::Array(entries)) = after.pointer("/metadata/managedFields") {
            after["metadata"]["managedFields"] = self.relabelled(entries.clone(), false);
        }
        // A top-level field that is null is pruned.
        let gone = before.as_object().into_iter().flat_map(|it| it.keys()).filter(|key| after.get(key).is_none());
        let changed = after.as_object().into_iter().flatten().filter(|(key, value)| before.get(key) != Some(value));
        let fields = changed.map(|(key, value)| (key, value.clone())).chain(gone.map(|key| (key, Value::Null)));
        let patch = setting_patch(Some(object.resource_version()), fields.map(|(key, value)| (pointer(&[key]), value)));
        Ok(Object::of(&after).map(|after| (Patch::Json(patch), after)))
    }

    /// Whether it has a value to move, or fields to give back after that.
    pub fn must_carry(&self, object: &Object) -> bool {
        self.moves.as_ref().is_some_and(|(it, _)| self.hands_over(object) || it.is_due(&object.to_value()))
    }

    /// For an object that gains a default. A merge patch would make us the owner of that, and of any atomic list around
    /// it. An apply leaves it to nobody, and cannot mend managedFields, so `patch` may have to follow.
    pub fn patch_for_defaults(&self, object: &Object) -> Option<Patch> {
        let can_apply = object.has_managers()
            && !handover::is_pending(object)
            && object.managed_versions().all(|it| self.spec.version(&it).is_some());
        (self.relabel != Relabel::Undefined && can_apply && self.gains_defaults(object)).then(|| self.apply(object))
    }

    /// Whether the object needs a write even if it is in the storage version.
    pub fn must_rewrite(&self, object: &Object) -> bool {
        self.relabel == Relabel::All && self.has_entries_to_mend(object, false) || self.must_carry(object)
    }

    /// Whether `answer` still has an entry that `patch` moved. From 1.37 the server answers 200 and keeps the old
    /// managedFields where it cannot work out new ones.
    pub fn is_relabel_ignored(&self, read: &Object, answer: &Object) -> bool {
        let is_large = read.text().len() > LARGE_BYTES;
        answer.writes().any(|(manager, it, _)| manager != FIELD_MANAGER && self.is_stale(&it.into(), is_large))
    }

    /// Whether a rewrite that gave `answer` has left managedFields that another would mend.
    pub fn is_unfinished(&self, answer: &Object) -> bool {
        self.has_entries_to_mend(answer, answer.text().len() > LARGE_BYTES)
    }

    fn relabelled(&self, entries: Vec<Value>, is_large: bool) -> Value {
        let version = self.spec.access_version().filter(|_| self.relabel == Relabel::All).unwrap_or(&self.through);
        managed_fields::relabelled(
            entries,
            |it| self.is_stale(it, is_large),
            &format!("{}/{version}", self.spec.group()),
        )
    }

    fn apply(&self, object: &Object) -> Patch {
        let metadata =
            json!({"resourceVersion": object.resource_version(), "name": object.name().name, "uid": object.uid()});
        let api_version = format!("{}/{}", self.spec.group(), self.through);
        Patch::Apply(to_json(&json!({"apiVersion": api_version, "kind": self.spec.kind(), "metadata": metadata})))
    }

    /// A read has the defaults of the version that the object is stored in, and not those of `through`.
    fn gains_defaults(&self, object: &Object) -> bool {
        let schema = self.spec.version(&self.through).and_then(|version| version.schema.as_ref());
        *self.has_defaults.get_or_init(|| schema.is_some_and(|it| it.text().contains(r#""default":"#)))
            && object.try_content().is_some_and(|content| defaulted(content.clone(), self.schema()) != content)
    }

    fn has_entries_to_mend(&self, object: &Object, is_large: bool) -> bool {
        // Behind a webhook a merge patch can wipe the entries that it has to convert, so that waits for the last pass.
        let drops_ours = match self.relabel {
            Relabel::Undefined => false,
            Relabel::Harmless => !self.spec.has_webhook() && !is_large && object.has_fields_of_ours(),
            Relabel::All => object.is_managed_by_us(),
        };
        drops_ours && !self.defers_handover(object)
            || self.relabel != Relabel::Undefined && self.hands_over(object)
            || object.managed_versions().any(|it| self.is_stale(&it, is_large))
    }

    fn hands_over(&self, object: &Object) -> bool {
        handover::is_pending(object) && !self.defers_handover(object)
    }

    /// The last pass must write anyway, to remove the trace.
    fn defers_handover(&self, object: &Object) -> bool {
        self.relabel != Relabel::All
            && object.has_trace()
            && handover::is_pending(object)
            && !handover::is_urgent(object)
    }

    fn schema(&self) -> &Value {
        self.schema.get_or_init(|| self.spec.version(&self.through).map(|it| it.open_api_schema()).unwrap_or_default())
    }

    fn is_stale(&self, version: &ApiVersion, is_large: bool) -> bool {
        match self.relabel {
            _ if self.spec.version(version).is_none() => true,
            Relabel::Undefined => false,
            Relabel::Harmless => !self.spec.has_webhook() && !is_large && *version != self.through,
            Relabel::All => managed_fields::can_move(version, &self.spec, &self.target),
        }
    }

    /// What `answer` lacks of `read`. Every list has an order, unless the schema calls it a set or a map.
    pub fn damage(&self, read: &Object, answer: &Object) -> Damage {
        let is_ordered = |keys: &[String]| {
            let list = keys.iter().fold(self.schema(), |schema, key| match &schema["items"] {
                Value::Null => schema["properties"].get(key).unwrap_or(&schema["additionalProperties"]),
                items => items,
            });
            !matches!(list["x-kubernetes-list-type"].as_str(), Some("set" | "map"))
        };
        Damage::under(&is_ordered, read, answer)
    }

    /// Whether etcd would refuse the object, which a dry run does not find out. While storage has not moved, the answer
    /// to one also lacks the new version's defaults.
    pub fn is_too_large(&self, object: &Object, max_bytes: usize) -> bool {
        let key = format!("/registry/{}/{}/{}", self.spec.group(), self.spec.plural(), object.name());
        let unstored = r#""resourceVersion":"","#.len() + object.resource_version().len();
        let mut size = object.text().len().saturating_sub(unstored) + 3 * key.len() + REQUEST_OVERHEAD_BYTES;
        if size > LARGE_BYTES {
            let content = object.to_value();
            let before = to_json(&content).len();
            size += to_json(&defaulted(content, self.schema())).len().saturating_sub(before);
        }
        size > max_bytes
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::{object, release};

    /// The kind of patch, and the versions that it gives to managedFields.
    fn patch_for(has_webhook: bool, relabel: Relabel, named: &str, bytes: usize) -> String {
        let [mut spec, target] =
            ["v1* v1alpha1", "v1*"].map(|it| release("1.0.0", it, &[]).manifests()[0].spec().clone());
        spec.fields.insert("conversion".into(), json!({"strategy": if has_webhook { "Webhook" } else { "None" }}));
        let object = object("a", named, &json!({"note": "x".repeat(bytes)}));
        match Rewriting::new(spec, target, "v1".into(), relabel).patch(&object) {
            Patch::Apply(body) => {
                format!("apply {}", serde_json::from_slice::<Value>(&body).unwrap()["metadata"]["uid"])
            }
            Patch::Merge(body) | Patch::Json(body) => {
                format!(
                    "merge {}",
                    serde_json::from_slice::<Value>(&body).unwrap()["metadata"]["managedFields"][0]["apiVersion"]
                )
            }
        }
    }

    #[test]
    fn write_that_could_wipe_managed_fields_is_an_apply_with_the_uid() {
        assert_eq!(patch_for(true, Relabel::Harmless, "v1alpha1", 0), r#"apply "uid-a""#);
        assert_eq!(patch_for(false, Relabel::Harmless, "v1alpha1", LARGE_BYTES), r#"apply "uid-a""#);
        assert_eq!(patch_for(true, Relabel::Harmless, "v1", 0), "merge null");
    }

    #[test]
    fn entries_move_early_only_where_fields_mean_the_same_or_the_version_is_gone() {
        let moved = r#"merge "example.com/v1""#;
        assert_eq!(patch_for(false, Relabel::Harmless, "v1alpha1", 0), moved);
        assert_eq!(patch_for(true, Relabel::All, "v1alpha1", 0), moved);
        assert_eq!(patch_for(true, Relabel::Undefined, "v0", 0), moved);
        assert_eq!(patch_for(false, Relabel::Undefined, "v1alpha1", 0), "merge null");
    }
}

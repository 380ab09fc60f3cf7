//! Chooses the request that stores one object again.

use serde_json::json;

use super::{Damage, Harm};
use crate::{
    bundle::{ApiVersion, Spec, to_json},
    plan::{Object, managed_fields, schema::defaulted},
};

/// An object over this size is treated as one that etcd might not take.
const LARGE_BYTES: usize = 128 << 10;
/// What a write adds to an object's JSON in etcd's request, besides three copies of its key.
const REQUEST_OVERHEAD_BYTES: usize = 64;

/// Either kind is conditional on the object's resourceVersion.
pub(crate) enum Patch {
    Merge(Vec<u8>),
    /// An empty server-side apply. Where a merge patch would succeed and wipe managedFields, this fails. It carries the
    /// uid, so it cannot bring back an object that has been deleted.
    Apply(Vec<u8>),
}

/// Which managedFields entries a rewrite moves to the storage version.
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
}

impl Rewriting {
    pub fn patch(&self, object: &Object) -> Patch {
        let mut metadata = json!({"resourceVersion": object.resource_version()});
        let is_large = object.text().len() > LARGE_BYTES;
        let is_stale = |version: &ApiVersion| self.is_stale(version, is_large);
        if object.managed_versions().any(|version| is_stale(&version)) {
            let version = self.spec.access_version().filter(|_| self.relabel == Relabel::All).unwrap_or(&self.through);
            let api_version = format!("{}/{version}", self.spec.group());
            metadata["managedFields"] = managed_fields::relabelled(object.managed_fields(), is_stale, &api_version);
            return Patch::Merge(to_json(&json!({"metadata": metadata})));
        }
        let needs_webhook = self.spec.has_webhook() && object.managed_versions().any(|named| named != self.through);
        if needs_webhook || is_large && object.has_managers() {
            (metadata["name"], metadata["uid"]) = (object.name().name.into(), object.uid().into());
            let api_version = format!("{}/{}", self.spec.group(), self.through);
            return Patch::Apply(to_json(
                &json!({"apiVersion": api_version, "kind": self.spec.kind(), "metadata": metadata}),
            ));
        }
        Patch::Merge(to_json(&json!({"metadata": metadata})))
    }

    /// Whether the object needs a write even if it is in the storage version.
    pub fn must_relabel(&self, object: &Object) -> bool {
        self.relabel == Relabel::All && object.managed_versions().any(|version| self.is_stale(&version, false))
    }

    fn is_stale(&self, version: &ApiVersion, is_large: bool) -> bool {
        match self.relabel {
            _ if self.spec.version(version).is_none() => true,
            Relabel::Undefined => false,
            Relabel::Harmless => !self.spec.has_webhook() && !is_large && *version != self.through,
            Relabel::All => managed_fields::can_move(version, &self.spec, &self.target),
        }
    }

    /// What a dry run's answer says against the real write.
    pub fn harms(&self, read: &Object, answer: &Object, max_bytes: usize) -> Vec<Harm> {
        let mut harms = Damage::between(read, answer).harms();
        harms.extend(self.is_too_large(answer, max_bytes).then_some(Harm::TooLarge));
        harms
    }

    /// Whether etcd would refuse the object, which a dry run does not find out. While storage has not moved, the answer
    /// to one also lacks the new version's defaults.
    pub fn is_too_large(&self, object: &Object, max_bytes: usize) -> bool {
        let key = format!("/registry/{}/{}/{}", self.spec.group(), self.spec.plural(), object.name());
        let unstored = r#""resourceVersion":"","#.len() + object.resource_version().len();
        let mut size = object.text().len().saturating_sub(unstored) + 3 * key.len() + REQUEST_OVERHEAD_BYTES;
        if let Some(version) = self.spec.version(&self.through).filter(|_| size > LARGE_BYTES) {
            let content = object.to_value();
            let before = to_json(&content).len();
            size += to_json(&defaulted(content, &version.open_api_schema())).len().saturating_sub(before);
        }
        size > max_bytes
    }
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;
    use crate::plan::testing::{object, release};

    /// The kind of patch, and the versions that it gives to managedFields.
    fn patch_for(has_webhook: bool, relabel: Relabel, named: &str, bytes: usize) -> String {
        let [mut spec, target] =
            ["v1* v1alpha1", "v1*"].map(|it| release("1.0.0", it, &[]).manifests()[0].spec().clone());
        spec.fields.insert("conversion".into(), json!({"strategy": if has_webhook { "Webhook" } else { "None" }}));
        let object = object("a", named, &json!({"note": "x".repeat(bytes)}));
        match (Rewriting { spec, target, through: "v1".into(), relabel }).patch(&object) {
            Patch::Apply(body) => {
                format!("apply {}", serde_json::from_slice::<Value>(&body).unwrap()["metadata"]["uid"])
            }
            Patch::Merge(body) => {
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

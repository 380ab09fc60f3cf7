//! What a probe stores on its CRD, and how the definition from before it is read back.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{ApiVersion, Definition, Owners, Ownership, Spec, Version, overtaken};

pub(crate) const PROBE_ANNOTATION: &str = "crd-bootstrap/probe";
/// Names an unserved version that holds a schema while the probe replaces it. An annotation would be too small.
const SPARE_PREFIX: &str = "crd-bootstrap-";

/// What a probe has changed.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ProbeRecord {
    pub version: ApiVersion,
    /// Absent if the version was not defined.
    pub served: Option<bool>,
    pub conversion: Value,
    #[serde(default)]
    pub absent_annotations: Vec<String>,
    /// The versions whose schemas are in spares, and whether each was served.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub replaced: BTreeMap<ApiVersion, bool>,
    /// Format 2 sometimes put `version` here. It is only read.
    #[serde(default, skip_serializing)]
    pub hidden_version: Option<ApiVersion>,
    /// In a relaxed probe: who gets `spec.versions` back.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lenders: Option<Owners>,
}

pub(crate) fn spare(version: &ApiVersion) -> ApiVersion {
    format!("{SPARE_PREFIX}{version}").as_str().into()
}

pub(crate) fn is_spare(version: &Version) -> bool {
    version.name.as_str().starts_with(SPARE_PREFIX)
}

pub(super) fn lenders(crd: &Definition) -> Option<Owners> {
    serde_json::from_str::<ProbeRecord>(crd.annotations.get(PROBE_ANNOTATION)?).ok()?.lenders
}

/// Takes a probe out of `crd`, and returns the spec as it was with the probe in. What someone else has applied since
/// stays.
pub(super) fn take_back(crd: &mut Definition, ownership: impl FnOnce() -> Ownership) -> Option<Spec> {
    let before: ProbeRecord = serde_json::from_str(&crd.annotations.remove(PROBE_ANNOTATION)?).ok()?;
    let (name, ownership) = (before.hidden_version.as_ref().unwrap_or(&before.version), ownership());
    if overtaken::has_other_versions(crd, &before, name, &ownership) {
        return None;
    }
    let keeps_conversion = overtaken::has_other_conversion(crd, &before, &ownership);
    let probed = crd.spec.versions.iter().position(|version| version.name == *name)?;
    // Someone else has since moved storage, and there is no way back from that.
    if crd.spec.versions[probed].storage {
        return None;
    }
    let actual = crd.spec.clone();
    for (name, served) in before.replaced {
        if let (Some(old), Some(now)) = (actual.version(&spare(&name)), crd.spec.version_mut(&name)) {
            *now = Version { name, served, storage: now.storage, ..old.clone() };
        }
    }
    match before.served {
        Some(served) => crd.spec.versions[probed].served = served,
        None => drop(crd.spec.versions.remove(probed)),
    }
    crd.spec.versions.retain(|version| !is_spare(version));
    if !keeps_conversion {
        crd.spec.fields.insert("conversion".into(), before.conversion);
    }
    crd.annotations.retain(|key, _| !before.absent_annotations.contains(key));
    Some(actual)
}

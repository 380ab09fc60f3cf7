//! Whether a CRD that someone else installs serves what the bundle needs.

use std::collections::BTreeSet;

use super::Finding;
use crate::{
    model::{ApiVersion, Live, Manifest, Rule, Spec},
    schema::{Path, Side, compare},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Unmet {
    Absent,
    Lacks(BTreeSet<Need>),
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Need {
    Field(Path, ApiVersion),
    /// The scope or the kind, and its value as JSON.
    Setting(&'static str, String),
    Subresource(&'static str, ApiVersion),
    Version(ApiVersion),
}

pub(crate) fn finding(manifest: &Manifest, live: Option<&Live>) -> Option<Finding> {
    let cause = match live.filter(|live| !live.terminating) {
        Some(live) => Unmet::Lacks(Some(missing(manifest.spec(), live.spec())).filter(|it| !it.is_empty())?),
        None => Unmet::Absent,
    };
    Some(Finding::new(Rule::RequirementUnmet, cause))
}

pub(super) fn missing(ours: &Spec, live: &Spec) -> BTreeSet<Need> {
    let mut missing = BTreeSet::new();
    for (what, ours, theirs) in
        [("scope", ours.field("scope"), live.field("scope")), ("kind", &ours.names()["kind"], &live.names()["kind"])]
    {
        missing.extend((ours != theirs).then(|| Need::Setting(what, ours.to_string())));
    }
    for version in ours.versions.iter().filter(|version| version.served) {
        let name = &version.name;
        let Some(theirs) = live.version(name).filter(|it| it.served) else {
            missing.insert(Need::Version(name.clone()));
            continue;
        };
        // With no webhook, a value must also fit the version that stores it.
        let storage = live.storage().filter(|_| !live.has_webhook());
        for through in std::iter::once(name).chain(storage.filter(|_| ours.storage() == Some(name))) {
            let losses = compare(Side(ours, name), Side(live, through)).into_iter().filter(|it| it.is_loss());
            missing.extend(losses.map(|it| Need::Field(it.path, through.clone())));
        }
        let subresources =
            ["status", "scale"].into_iter().filter(|it| version.has_subresource(it) && !theirs.has_subresource(it));
        missing.extend(subresources.map(|it| Need::Subresource(it, name.clone())));
    }
    missing
}

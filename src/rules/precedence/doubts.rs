//! Releases whose order is in doubt: versions that people count otherwise than semver does, and CRDs with no stamp.

use std::cmp::Ordering;

use super::{Precedence, ReleaseOrder, Sign, is_release_key};
use crate::{
    model::{BundleVersion, KEY_PREFIX, Rule, Spec, Version},
    rules::Finding,
    schema::{Side, cel_rules, compare},
};

impl Precedence<'_> {
    /// For a live release that counting puts `by_counting` to ours, and semver on the other side.
    pub fn miscounted(&self, by_counting: Ordering) -> Option<Finding> {
        let annotations = self.live.definition.annotations.iter();
        let upstream = annotations.filter(|(key, _)| is_release_key(key) && !self.supersedes("annotations", key));
        let upstream =
            upstream.filter_map(|(key, it)| Some((it.parse().ok()?, self.ours.annotations.get(key)?.parse().ok()?)));
        let is_miscounted = |(theirs, ours): &(BundleVersion, BundleVersion)| {
            theirs.cmp_by_counting(ours) == by_counting && theirs.cmp(ours) == by_counting.reverse()
        };
        let stamps = self.stamps.release().zip(self.bundle.version.clone());
        let (theirs, ours) = stamps.into_iter().chain(upstream).find(is_miscounted)?;
        Some(
            Finding::new(Rule::Downgrade, ReleaseOrder::Miscounted { theirs, ours }).with_severity(by_counting.is_gt()),
        )
    }

    /// Signs that are too weak to refuse on.
    pub(super) fn possible_downgrade(&self) -> Option<Finding> {
        let (live, ours) = (&self.live.definition, self.ours);
        let mut signs = Vec::new();
        for (kind, live, ours) in
            [("annotations", &live.annotations, &ours.annotations), ("labels", &live.labels, &ours.labels)]
        {
            let markers = live.iter().filter(|(key, _)| is_marker(key) && !self.supersedes(kind, key));
            signs.extend(markers.filter_map(|(key, theirs)| self.sign(key, theirs, ours.get(key))));
        }
        if self.stamps.digest.is_none() {
            let (old, new) = (self.live.spec(), &ours.spec);
            let (gone, added) = (missing_rules(old, new), missing_rules(new, old));
            if gone > 0 && (added == 0 || !signs.is_empty()) {
                signs.push(Sign::RulesGo(gone));
            }
            if !signs.is_empty() && drops_fields(old, new) {
                signs.push(Sign::FieldsGo);
            }
        }
        (!signs.is_empty()).then(|| Finding::warning(Rule::Downgrade, ReleaseOrder::PossibleDowngrade(signs)))
    }

    fn sign(&self, key: &str, theirs: &str, ours: Option<&String>) -> Option<Sign> {
        let Some(ours) = ours else {
            // Other people's markers stay on the CRD, so only a takeover can learn anything from one that we lack.
            let is_telling = is_release_key(key) && self.stamps.digest.is_none();
            return is_telling.then(|| Sign::MarkerGoes { key: key.into(), theirs: theirs.into() });
        };
        let change =
            |is_ordered| Sign::MarkerChanges { key: key.into(), theirs: theirs.into(), ours: ours.clone(), is_ordered };
        match (release(theirs), release(ours)) {
            _ if theirs == ours => None,
            // Under a release key, that is proof, and has been acted on.
            (Some(live), Some(manifest)) => (live > manifest && !is_release_key(key)).then(|| change(true)),
            _ => Some(change(false)),
        }
    }
}

/// Whether a label or annotation names the release of the project, or of the tool that generated the CRD.
fn is_marker(key: &str) -> bool {
    let name = key.rsplit('/').next().unwrap_or(key);
    !key.starts_with(KEY_PREFIX) && (name.ends_with("version") || name == "release" || key == "helm.sh/chart")
}

/// Also reads 1.2, and a chart's widgets-1.2.0.
fn release(text: &str) -> Option<BundleVersion> {
    let starts = std::iter::once(0).chain(text.match_indices('-').map(|(index, _)| index + 1));
    starts
        .map(|start| &text[start..])
        .find_map(|it| BundleVersion::strict(it).or_else(|| BundleVersion::strict(&format!("{it}.0"))))
}

/// How many CEL rules `these` have, in the versions of both, that `those` lack.
fn missing_rules(these: &Spec, those: &Spec) -> usize {
    let missing = |version| {
        let kept = cel_rules(Side(those, version));
        cel_rules(Side(these, version))
            .iter()
            .filter(|it| !kept.iter().any(|kept| (&kept.path, &kept.effect) == (&it.path, &it.effect)))
            .count()
    };
    let differs = |it: &&Version| those.version(&it.name).is_some_and(|other| other.schema != it.schema);
    these.versions.iter().filter(differs).map(|it| missing(&it.name)).max().unwrap_or(0)
}

fn drops_fields(old: &Spec, new: &Spec) -> bool {
    old.versions.iter().any(|it| compare(Side(old, &it.name), Side(new, &it.name)).iter().any(|it| it.is_pruning()))
}

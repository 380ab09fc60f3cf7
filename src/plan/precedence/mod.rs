//! Whose release is newer: ours, or the one in the cluster.

mod doubts;

use std::cmp::Ordering;

use super::{Finding, Live, Rule, Stamps, Wording};
use crate::bundle::{BundleId, BundleVersion, Definition};

/// Projects that began to record their release late, so a manifest of theirs without the key is older than any with it.
const LATE_RELEASE_KEYS: [&str; 2] = ["operator.prometheus.io/version", "multicluster.x-k8s.io/release-version"];

pub(super) struct Precedence<'a> {
    bundle: &'a BundleId,
    ours: &'a Definition,
    live: &'a Live,
    stamps: Stamps<'a>,
    wording: Wording,
}

impl<'a> Precedence<'a> {
    pub fn new(bundle: &'a BundleId, ours: &'a Definition, live: &'a Live, wording: Wording) -> Self {
        Self { bundle, ours, live, wording, stamps: Stamps::of(&live.definition).unless_foreign(&bundle.name) }
    }

    /// Why the live CRD counts as newer, if it does.
    pub fn newer(&self) -> Option<String> {
        newer_stamp(self.bundle, self.live).or_else(|| {
            let annotations = &self.live.definition.annotations;
            let (key, value) = annotations.iter().find(|(key, value)| self.is_later_upstream_release(key, value))?;
            Some(format!("the cluster has {key}: {value}"))
        })
    }

    fn is_later_upstream_release(&self, key: &str, value: &str) -> bool {
        let Some(theirs) = value.parse::<BundleVersion>().ok().filter(|_| is_release_key(key)) else { return false };
        let is_later = match self.ours.annotations.get(key) {
            Some(ours) => ours.parse::<BundleVersion>().is_ok_and(|ours| theirs > ours),
            None => LATE_RELEASE_KEYS.contains(&key),
        };
        is_later && !self.supersedes("annotations", key)
    }

    /// A bundle may go back to an earlier upstream release on purpose, by raising its own version.
    fn supersedes(&self, kind: &str, key: &str) -> bool {
        self.we_are_newer() && self.live.ownership().is_ours(&["metadata", kind, key])
    }

    fn we_are_newer(&self) -> bool {
        matches!((self.stamps.release(), &self.bundle.version), (Some(theirs), Some(ours)) if theirs < *ours)
    }

    /// Whether this very release of the bundle wrote the CRD last.
    pub fn is_same_release(&self) -> bool {
        self.stamps.digest.is_some() && self.stamps.release() == self.bundle.version
    }

    pub fn foreign_bundle(&self) -> Option<Finding> {
        let theirs = Stamps::of(&self.live.definition).bundle.filter(|name| *name != self.bundle.name)?;
        let message = format!(
            "the bundle {theirs} manages this CRD, and this is {}. Two bundles would undo each other's changes. \
             Give {} the name {theirs} if they are one, or take it over with {}",
            self.bundle.name,
            self.wording.setting("bundle-name"),
            self.allow(Rule::ForeignBundle)
        );
        Some(Finding::new(Rule::ForeignBundle, message))
    }

    /// Signs of a newer release that fall short of proof.
    pub fn downgrade(&self) -> Option<Finding> {
        self.miscounted(Ordering::Greater).or_else(|| self.likely_downgrade()).or_else(|| self.possible_downgrade())
    }

    fn likely_downgrade(&self) -> Option<Finding> {
        let sign = match self.stamps.version {
            Some(stamp) if self.stamps.release().is_none() => format!("the stamped version {stamp:?} cannot be read"),
            Some(stamp) if self.bundle.version.is_none() => {
                format!("the cluster has {stamp}, and this bundle has no version")
            }
            _ if self.we_are_newer() => return None,
            _ => {
                let mut theirs = self.live.spec().versions.iter().map(|version| &version.name);
                let later =
                    theirs.find(|it| self.ours.spec.versions.iter().all(|ours| it.is_later_than(&ours.name)))?;
                format!("the cluster defines {later}, which is later than every version in this bundle")
            }
        };
        let message = format!(
            "{sign}. Applying could undo a newer release. Use the newer bundle, give this one a higher \
             {} than the stamped one, or roll back with {}",
            self.wording.setting("bundle-version"),
            self.allow(Rule::Downgrade)
        );
        Some(Finding::new(Rule::Downgrade, message))
    }

    pub fn channel_change(&self) -> Option<Finding> {
        let ours = self.ours.annotations.iter().filter(|(key, _)| key.ends_with("/channel"));
        let mut pairs = ours.filter_map(|(key, ours)| Some((key, ours, self.live.definition.annotations.get(key)?)));
        let (key, ours, theirs) = pairs.find(|(_, ours, theirs)| ours != theirs)?;
        let message = format!(
            "{key} is {theirs} in the cluster and {ours} here. Controllers may rely on fields that only one channel \
             has. Use the {theirs} manifests, or switch with {}",
            self.allow(Rule::ChannelChange)
        );
        Some(Finding::new(Rule::ChannelChange, message))
    }

    fn allow(&self, rule: Rule) -> String {
        self.wording.allow(rule, &self.ours.name)
    }
}

/// Whether an annotation holds the release of the upstream project.
fn is_release_key(key: &str) -> bool {
    LATE_RELEASE_KEYS.contains(&key) || key.ends_with("/bundle-version")
}

/// Why the live CRD counts as newer by its stamps alone, if it does.
pub(super) fn newer_stamp(bundle: &BundleId, live: &Live) -> Option<String> {
    let theirs = Stamps::of(&live.definition).unless_foreign(&bundle.name).release()?;
    (theirs > *bundle.version.as_ref()?).then(|| format!("the cluster has {theirs}"))
}

/// The deliberate rollback that a running replica would undo at once.
pub(crate) fn newer_leader(lease: &str, holder: &str, version: &BundleVersion) -> Finding {
    let message = format!(
        "{holder} holds the Lease {lease} with version {version}, and would upgrade the CRD again at once. \
         Stop or roll back the newer replicas first, then run this again."
    );
    Finding::new(Rule::Downgrade, message)
}

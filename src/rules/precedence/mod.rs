//! Whose release is newer: ours, or the one in the cluster.

mod doubts;

use std::cmp::Ordering;

use super::Finding;
use crate::model::{ApiVersion, BundleId, BundleVersion, Definition, Live, Rule, Stamps};

/// Projects that began to record their release late, so a manifest of theirs without the key is older than any with it.
const LATE_RELEASE_KEYS: [&str; 2] = ["operator.prometheus.io/version", "multicluster.x-k8s.io/release-version"];

/// Why the live CRD counts as newer.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Newer {
    Stamp(BundleVersion),
    /// The upstream project's own record of its release.
    Annotation {
        key: String,
        value: String,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum ReleaseOrder {
    ForeignBundle {
        theirs: String,
        ours: String,
    },
    ChannelChange {
        key: String,
        theirs: String,
        ours: String,
    },
    /// The same version has other content.
    ContentChanged(String),
    LikelyDowngrade(Sign),
    PossibleDowngrade(Vec<Sign>),
    /// People count these otherwise than semver orders them.
    Miscounted {
        theirs: BundleVersion,
        ours: BundleVersion,
    },
    /// A running replica would undo a deliberate rollback at once.
    NewerLeader {
        lease: String,
        holder: String,
        version: BundleVersion,
    },
    /// With no cluster: the earlier release is the newer one.
    ComparedWithNewer,
}

/// A hint that the cluster has a newer release.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Sign {
    UnreadableStamp(String),
    /// The cluster has this version, and the bundle none.
    Unversioned(String),
    LaterApiVersion(ApiVersion),
    RulesGo(usize),
    FieldsGo,
    MarkerGoes {
        key: String,
        theirs: String,
    },
    MarkerChanges {
        key: String,
        theirs: String,
        ours: String,
        is_ordered: bool,
    },
}

pub(crate) struct Precedence<'a> {
    bundle: &'a BundleId,
    ours: &'a Definition,
    live: &'a Live,
    stamps: Stamps<'a>,
}

impl<'a> Precedence<'a> {
    pub fn new(bundle: &'a BundleId, ours: &'a Definition, live: &'a Live) -> Self {
        Self { bundle, ours, live, stamps: Stamps::of(&live.definition).unless_foreign(&bundle.name) }
    }

    pub fn newer(&self) -> Option<Newer> {
        newer_stamp(self.bundle, self.live).or_else(|| {
            let annotations = &self.live.definition.annotations;
            let (key, value) = annotations.iter().find(|(key, value)| self.is_later_upstream_release(key, value))?;
            Some(Newer::Annotation { key: key.clone(), value: value.clone() })
        })
    }

    fn is_later_upstream_release(&self, key: &str, value: &str) -> bool {
        let Some(theirs) = BundleVersion::strict(value).filter(|_| is_release_key(key)) else { return false };
        let is_later = match self.ours.annotations.get(key) {
            Some(ours) => BundleVersion::strict(ours).is_some_and(|ours| theirs > ours),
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
        let cause = ReleaseOrder::ForeignBundle { theirs: theirs.to_owned(), ours: self.bundle.name.clone() };
        Some(Finding::new(Rule::ForeignBundle, cause))
    }

    /// Signs of a newer release that fall short of proof.
    pub fn downgrade(&self) -> Option<Finding> {
        self.miscounted(Ordering::Greater).or_else(|| self.likely_downgrade()).or_else(|| self.possible_downgrade())
    }

    fn likely_downgrade(&self) -> Option<Finding> {
        let sign = match self.stamps.version {
            Some(stamp) if self.stamps.release().is_none() => Sign::UnreadableStamp(stamp.into()),
            Some(stamp) if self.bundle.version.is_none() => Sign::Unversioned(stamp.into()),
            _ if self.we_are_newer() => return None,
            _ => {
                let mut theirs = self.live.spec().versions.iter().map(|version| &version.name);
                let later =
                    theirs.find(|it| self.ours.spec.versions.iter().all(|ours| it.is_later_than(&ours.name)))?;
                Sign::LaterApiVersion(later.clone())
            }
        };
        Some(Finding::new(Rule::Downgrade, ReleaseOrder::LikelyDowngrade(sign)))
    }

    pub fn channel_change(&self) -> Option<Finding> {
        let ours = self.ours.annotations.iter().filter(|(key, _)| key.ends_with("/channel"));
        let mut pairs = ours.filter_map(|(key, ours)| Some((key, ours, self.live.definition.annotations.get(key)?)));
        let (key, ours, theirs) = pairs.find(|(_, ours, theirs)| ours != theirs)?;
        let cause = ReleaseOrder::ChannelChange { key: key.clone(), theirs: theirs.clone(), ours: ours.clone() };
        Some(Finding::new(Rule::ChannelChange, cause))
    }
}

/// Whether an annotation holds the release of the upstream project.
pub(crate) fn is_release_key(key: &str) -> bool {
    LATE_RELEASE_KEYS.contains(&key) || key.ends_with("/bundle-version")
}

/// By its stamps alone.
pub(crate) fn newer_stamp(bundle: &BundleId, live: &Live) -> Option<Newer> {
    let theirs = Stamps::of(&live.definition).unless_foreign(&bundle.name).release()?;
    (theirs > *bundle.version.as_ref()?).then_some(Newer::Stamp(theirs))
}

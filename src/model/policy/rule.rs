//! The names of the checks.

use std::{fmt, str::FromStr};

use serde::{Serialize, Serializer};

macro_rules! rules {
    ($($(#[$doc:meta])* $variant:ident = $name:literal, $kind:ident;)*) => {
        /// A check that can refuse a change, or warn about it. It prints and parses as its kebab-case name.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Rule {
            $($(#[$doc])* $variant,)*
        }

        impl Rule {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name used in reports and by `--allow`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }

            pub(crate) fn kind(self) -> RuleKind {
                match self {
                    $(Self::$variant => RuleKind::$kind,)*
                }
            }
        }
    };
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RuleKind {
    /// Refuses unless allowed.
    Allowable,
    /// Refuses unless the objects are migrated.
    NeedsMigration,
    /// Always refuses.
    Absolute,
    /// Refuses only in strict mode.
    Warning,
    /// Never refuses.
    Notice,
}

rules! {
    /// The storage version would move back.
    StorageDowngrade = "storage-downgrade", Allowable;
    /// The cluster may hold a newer release than the bundle.
    Downgrade = "downgrade", Allowable;
    /// A version in which objects may be stored would go.
    StoredVersionRemoved = "stored-version-removed", NeedsMigration;
    /// A version that objects name in their managedFields would go.
    StaleManagedFields = "stale-managed-fields", NeedsMigration;
    /// An object holds a value that would be pruned, or whose type would change.
    DataLoss = "data-loss", Allowable;
    /// A served version cannot hold a value that an object has, so a write through it would lose that.
    LossyVersion = "lossy-version", Allowable;
    /// The objects need checking and cannot be read.
    Unverified = "unverified", Allowable;
    /// A conversion webhook that objects depend on would be switched off.
    ConversionRemoved = "conversion-removed", Allowable;
    /// Storage would move, and the API server cannot convert an object.
    WebhookUnreachable = "webhook-unreachable", Allowable;
    /// Another bundle has stamped the CRD.
    ForeignBundle = "foreign-bundle", Allowable;
    /// The CRD comes from another release channel.
    ChannelChange = "channel-change", Allowable;
    /// A name or kind is taken, so the CRD would not be served.
    NameConflict = "name-conflict", Absolute;
    /// Etcd would not store the CRD.
    TooLarge = "too-large", Absolute;
    /// The API server does not accept the CRD.
    ServerRejected = "server-rejected", Absolute;
    /// The CRD is not an empty leftover of an earlier release of this bundle.
    NotPrunable = "not-prunable", Absolute;
    /// Existing objects fail the new validation.
    InvalidObjects = "invalid-objects", Warning;
    /// The schema loses or tightens something, and no object is known to be hit.
    SchemaNarrowed = "schema-narrowed", Warning;
    /// As [`DataLoss`](Self::DataLoss), under `.status`.
    StatusLoss = "status-loss", Warning;
    /// Clients of a version would stop working.
    ServedVersionRemoved = "served-version-removed", Warning;
    /// One release both adds a version and stores objects in it, which blocks a plain rollback.
    NewVersionAsStorage = "new-version-as-storage", Warning;
    /// A default changes, and with it the objects that leave the field unset.
    DefaultChanged = "default-changed", Warning;
    /// The same bundle version was installed with other content.
    ContentChanged = "content-changed", Warning;
    /// Helm or the garbage collector could delete the CRD, or a reconciler would put its own back.
    ForeignOwner = "foreign-owner", Warning;
    /// An object would take no write or lose its managedFields, or a migration cannot rewrite it.
    UnwritableObjects = "unwritable-objects", Allowable;
    /// Clients have been seen to use a version that would no longer be served.
    VersionInUse = "version-in-use", Warning;
    /// The manifest's CA bundle has expired.
    ExpiredCa = "expired-ca", Warning;
    /// The cluster's conversion webhook stays, though the manifest has none.
    WebhookKept = "webhook-kept", Notice;
    /// A CRD that someone else installs lacks a version or a field that the bundle's has.
    RequirementUnmet = "requirement-unmet", Allowable;
    /// The manifest of an object would no longer apply.
    ManifestRejected = "manifest-rejected", Allowable;
    /// An ownerReference, a Helm release or an admission configuration names a version that is not served.
    VersionReferenced = "version-referenced", Allowable;
    /// Objects hold values that a move carries.
    MovePending = "move-pending", NeedsMigration;
    /// A move does not fit the schemas, or cannot be made in an object.
    InvalidMove = "invalid-move", Absolute;
    /// A controller that does not know a field would erase the values that move there.
    OldClient = "old-client", Allowable;
    /// Values are at risk, and the objects cannot be saved first.
    NoBackup = "no-backup", Absolute;
    /// Something in a backup was not put back.
    NotRestored = "not-restored", Warning;
    /// Objects may still be stored in a version other than the storage version.
    StaleStoredVersions = "stale-stored-versions", Warning;
    /// The API server cannot list the objects.
    UnreadableObjects = "unreadable-objects", Absolute;
    /// Another field manager has changed the definition.
    Drifted = "drifted", Warning;
    /// The CRD is being deleted.
    Terminating = "terminating", Absolute;
    /// The CRD has never been served.
    NotEstablished = "not-established", Absolute;
    /// A bundle has taken over the CRD's group, and not the CRD.
    Unmanaged = "unmanaged", Notice;
    /// An APIService takes the requests for a version that the CRD serves.
    ApiServiceConflict = "apiservice-conflict", Absolute;
    /// Writes must pass an admission webhook that cannot be called.
    AdmissionUnreachable = "admission-unreachable", Warning;
    /// A subresource, printer column or selectable field points at a field that the schema lacks.
    DanglingPath = "dangling-path", Warning;
    /// A resource of another group has one of the CRD's short names.
    NameShadowed = "name-shadowed", Warning;
    /// The kind has moved to another group, and its objects have not.
    GroupRenamed = "group-renamed", Warning;
    /// The Helm release of the CRD's operator is ahead of it, or far behind.
    ReleaseSkew = "release-skew", Warning;
    /// A field has a bound outside its `int32` or `float` format, so that from Kubernetes 1.36 it takes no value.
    OutOfRange = "out-of-range", Allowable;
    /// The garbage collector would delete objects that no backup holds, along with their owners.
    DependentsDeleted = "dependents-deleted", Allowable;
}

impl Rule {
    pub(crate) fn can_be_allowed(self) -> bool {
        !matches!(self.kind(), RuleKind::NeedsMigration | RuleKind::Absolute)
    }
}

/// A name that is not a [`Rule`]'s.
#[derive(Clone, Debug, thiserror::Error)]
#[error("no rule is called {0:?}")]
pub struct UnknownRule(String);

impl FromStr for Rule {
    type Err = UnknownRule;

    fn from_str(name: &str) -> Result<Self, UnknownRule> {
        Self::ALL.iter().copied().find(|rule| rule.name() == name).ok_or_else(|| UnknownRule(name.to_owned()))
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl Serialize for Rule {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.name())
    }
}

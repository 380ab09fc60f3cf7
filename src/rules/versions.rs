//! What a change does to API versions and their clients.

use super::{Clients, Finding};
use crate::model::{ApiVersion, Rule, Spec};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum VersionChange {
    StorageMovesBack {
        from: ApiVersion,
        to: ApiVersion,
    },
    /// One release adds it and stores objects in it.
    StoredAtOnce(ApiVersion),
    Unserved(Vec<ApiVersion>),
    /// By a newer release, which is left alone.
    UnservedAlready(Vec<ApiVersion>),
    NothingServed,
    /// `trimmed_by` has taken them out of `storedVersions`.
    StoredRemoved {
        versions: Vec<ApiVersion>,
        trimmed_by: Option<String>,
    },
    /// A list failed after the write, for an object in one of them.
    StillStored(Vec<ApiVersion>),
    /// managedFields name them.
    NamedRemoved(Vec<ApiVersion>),
    /// managedFields name it, and it would lack fields that the objects have.
    Outgrown {
        version: ApiVersion,
        fields: Vec<String>,
    },
    InUse {
        clients: Clients,
        successor: Option<ApiVersion>,
    },
}

pub(crate) fn findings(old: &Spec, new: &Spec) -> impl Iterator<Item = Finding> {
    let moved = old.storage().zip(new.storage()).filter(|(from, to)| from != to);
    let storage = moved.and_then(|(from, to)| {
        if from.is_later_than(to) {
            let cause = VersionChange::StorageMovesBack { from: from.clone(), to: to.clone() };
            return Some(Finding::new(Rule::StorageDowngrade, cause));
        }
        let sudden = Finding::new(Rule::NewVersionAsStorage, VersionChange::StoredAtOnce(to.clone())).minor();
        old.version(to).is_none().then_some(sudden)
    });
    storage.into_iter().chain(unserved(old, new, VersionChange::Unserved))
}

/// For the versions that `old` serves and `new` does not.
pub(crate) fn unserved(old: &Spec, new: &Spec, cause: fn(Vec<ApiVersion>) -> VersionChange) -> Option<Finding> {
    let versions: Vec<ApiVersion> = old.served().filter(|version| !new.serves(version)).cloned().collect();
    (!versions.is_empty()).then(|| Finding::new(Rule::ServedVersionRemoved, cause(versions)))
}

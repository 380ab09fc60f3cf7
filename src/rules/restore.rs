//! Why something in a backup does not come back.

use super::{Finding, references::Unsearched};
use crate::{
    change::migration::Harm,
    model::{ApiVersion, Rule},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum NotRestored {
    /// The CRD would prune the value at this path.
    NotHeld(String),
    Rejected(Harm),
    /// The value at this path has no place left.
    Unplaced(String),
    /// The value at this path is absent, and nothing shows that it was lost.
    Doubtful(String),
    /// This path shows its default, which its owner may have chosen.
    Defaulted(String),
    /// An object that it owned could not be given its new uid, for this reason.
    Abandoned(String),
    /// It nests deeper than the parser goes.
    TooDeep,
    Gone,
    /// Another object has its name.
    Replaced,
    WasBeingDeleted,
    /// An owner is gone, so the reference is left out.
    Orphaned,
    NeedsNamespace,
    /// Two objects of different namespaces would have one name.
    Collides,
    /// The CRD comes back from a backup that lacks some of its objects.
    Incomplete,
    NoCrd,
    Terminating,
    /// The objects were saved in this version, and only a webhook could convert them.
    Unserved(ApiVersion),
    /// These resources could not be searched for dependents.
    Unsearched(Unsearched),
}

impl NotRestored {
    /// Whether something that was asked for is not back, though nothing refuses.
    pub fn leaves_out(&self) -> bool {
        use NotRestored::{Defaulted, Doubtful, Gone, Replaced, TooDeep, Unplaced};
        matches!(self, Unplaced(_) | Doubtful(_) | Defaulted(_) | TooDeep | Gone | Replaced)
    }

    pub fn finding(&self) -> Finding {
        let rule = match self {
            Self::NotHeld(_) => Rule::DataLoss,
            Self::Rejected(_) | Self::Abandoned(_) => Rule::UnwritableObjects,
            Self::NeedsNamespace | Self::NoCrd | Self::Terminating | Self::Unserved(_) => Rule::ServerRejected,
            Self::Collides => Rule::NameConflict,
            Self::Unsearched(_) => Rule::Unverified,
            _ => Rule::NotRestored,
        };
        let finding = Finding::new(rule, self.clone());
        match self {
            Self::NotHeld(path) | Self::Unplaced(path) | Self::Doubtful(path) | Self::Defaulted(path) => {
                finding.at(path)
            }
            _ => finding,
        }
    }
}

//! What would be written to a CRD and its objects: the target, and every definition on the way to it.

mod conversion;
pub(crate) mod helm;
pub(crate) mod migration;
mod needs;
pub(crate) mod probe;
mod update;
pub(crate) mod write;

pub(crate) use self::{
    needs::{Doubts, Needs, OldDefaults},
    update::{Resume, Update, UpdateKind},
    write::{ONLY_IF_ABSENT, Write},
};
use crate::model::{Definition, Policy, Rule};

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Create(Box<Definition>),
    Update(Box<Update>),
    /// An earlier run removed versions or moved storage, and ended before it had checked the result.
    Confirm,
    Delete(Deletion),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Deletion {
    /// Of a CRD that the bundle has dropped, and that has no objects.
    Orphan,
    /// Of all the bundle's CRDs.
    Bundle,
}

impl Deletion {
    /// Whether the objects of `crd` go with it, once they are saved.
    pub fn saves(self, crd: &str, policy: &Policy) -> bool {
        self == Self::Bundle && policy.backs_up && policy.allows(Rule::DataLoss, crd)
    }
}

impl Change {
    /// The definition that it would leave.
    pub fn target(&self) -> Option<&Definition> {
        match self {
            Self::Create(target) => Some(target),
            Self::Update(update) => Some(&update.target),
            Self::Confirm | Self::Delete(_) => None,
        }
    }

    pub fn update(&self) -> Option<&Update> {
        if let Self::Update(update) = self { Some(update) } else { None }
    }
}

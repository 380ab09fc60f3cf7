//! What would be written to a CRD and its objects: the target, and every definition on the way to it.

mod conversion;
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
use crate::model::Definition;

#[derive(Clone, Debug)]
pub(crate) enum Change {
    Create(Box<Definition>),
    Update(Box<Update>),
    /// An earlier run removed versions or moved storage, and ended before it had checked the result.
    Confirm,
    Delete,
}

impl Change {
    /// The definition that it would leave.
    pub fn target(&self) -> Option<&Definition> {
        match self {
            Self::Create(target) => Some(target),
            Self::Update(update) => Some(&update.target),
            Self::Confirm | Self::Delete => None,
        }
    }

    pub fn update(&self) -> Option<&Update> {
        if let Self::Update(update) = self { Some(update) } else { None }
    }
}

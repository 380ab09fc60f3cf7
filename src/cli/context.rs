//! What every command is given.

use include_dir::Dir;

use super::progress::Bar;
use crate::{cluster::Target, plan::Shell};

pub(super) struct Context {
    pub embedded: &'static Dir<'static>,
    pub target: Target,
    pub bar: Bar,
}

impl Context {
    /// For commands that the user will paste, which must reach the same cluster.
    pub fn shell(&self) -> Shell {
        Shell { connection: self.target.flags() }
    }
}

//! What every command is given.

use include_dir::Dir;

use super::progress::Bar;
use crate::cluster::Target;

pub(super) struct Context {
    pub embedded: &'static Dir<'static>,
    pub target: Target,
    pub bar: Bar,
}

//! What every command is given.

use include_dir::Dir;

use super::{flags::BundleFlags, progress::Bar};
use crate::{
    cluster::Target,
    install::Options,
    render::{Shell, Voice},
    source::into_apply,
};

#[derive(Clone)]
pub(super) struct Context {
    pub embedded: &'static Dir<'static>,
    pub target: Target,
    pub bar: Bar,
    /// For commands that the user will paste, which must reach the same cluster with the same source.
    pub shell: Shell,
}

impl Context {
    pub fn new(embedded: &'static Dir<'static>, target: Target, bundle: Option<&BundleFlags>, bar: Bar) -> Self {
        let shell = Shell { connection: target.flags(), ..bundle.map(super::repeat::source).unwrap_or_default() };
        Self { embedded, target, bar, shell }
    }

    /// The default options, with advice that names flags and repeats the user's own.
    pub fn options(&self) -> Options {
        Options {
            voice: Voice { has_flags: true, is_for_author: false, shell: self.shell.clone() },
            ..Options::default()
        }
    }

    /// Adds the user's cluster flags to each `| … apply -f -` in `message`, because the loader does not know them.
    pub fn aim_pipes(&self, message: &str) -> String {
        message.replace(&into_apply(), &format!("| {}", self.shell.ours("apply -f -")))
    }
}

//! Names a setting as its reader would set it: by a flag of the command, or by a method of the library.

use super::Rule;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Wording {
    pub has_flags: bool,
}

impl Wording {
    /// `--allow data-loss=widgets.example.com`.
    pub fn allow(self, rule: Rule, crd: &str) -> String {
        if self.has_flags { format!("--allow {rule}={crd}") } else { format!("allow_for(Rule::{rule:?}, {crd:?})") }
    }

    /// `--max-crd-bytes`, or `Installer::max_crd_bytes`.
    pub fn setting(self, flag: &str) -> String {
        match flag.strip_prefix("bundle-") {
            _ if self.has_flags => format!("--{flag}"),
            Some(method) => format!("BundleBuilder::{method}"),
            None => format!("Installer::{}", flag.replace('-', "_")),
        }
    }

    /// What to do about a missing permission.
    pub fn grant(self, to_migrate: bool) -> &'static str {
        match (self.has_flags, to_migrate) {
            (true, true) => "Grant what crd-bootstrap manifests rbac --migrate prints",
            (true, false) => "Grant what crd-bootstrap manifests rbac prints",
            (false, _) => "Grant that permission",
        }
    }
}

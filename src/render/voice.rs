//! Names a setting as its reader would set it: by a flag of the command, or by a method of the library.

use super::Shell;
use crate::{
    model::{Policy, Rule},
    text::quote,
};

#[derive(Clone, Debug, Default)]
pub(crate) struct Voice {
    pub has_flags: bool,
    /// Whether the reader writes the CRD, and does not only install it.
    pub is_for_author: bool,
    pub shell: Shell,
}

impl Voice {
    /// `--allow data-loss=widgets.example.com`.
    pub fn allow(&self, rule: Rule, crd: &str) -> String {
        if self.has_flags { format!("--allow {rule}={crd}") } else { format!("allow_for(Rule::{rule:?}, {crd:?})") }
    }

    /// `--allow data-loss=widgets.example.com:.spec.tint`, quoted for a shell where that is needed.
    pub fn allow_field(&self, rule: Rule, crd: &str, path: &str) -> String {
        match self.has_flags {
            true => format!("--allow {}", quote(&format!("{rule}={crd}:{path}"))),
            false => format!("allow_field(Rule::{rule:?}, {crd:?}, {path:?})"),
        }
    }

    /// `--max-crd-bytes`, or `Installer::max_crd_bytes`.
    pub fn setting(&self, flag: &str) -> String {
        match flag.strip_prefix("bundle-") {
            _ if self.has_flags => format!("--{flag}"),
            Some(method) => format!("BundleBuilder::{method}"),
            None => format!("Installer::{}", flag.replace('-', "_")),
        }
    }

    /// `--recreate`, or `RestoreOptions::recreate`.
    pub fn restore_option(&self, name: &str) -> String {
        if self.has_flags { format!("--{name}") } else { format!("RestoreOptions::{}", name.replace('-', "_")) }
    }

    /// What to do about a missing permission.
    pub fn grant(&self, policy: &Policy, to_migrate: bool) -> String {
        let flag = match to_migrate {
            _ if !self.has_flags => return "Grant that permission".into(),
            _ if policy.is_read_only => " --read-only",
            true => " --migrate",
            false => "",
        };
        format!("Grant what {} prints", self.shell.with_source(&format!("manifests rbac{flag}")))
    }
}

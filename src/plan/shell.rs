//! Writes commands for a user to paste. They reach the cluster that we have read, and no text from it can escape them.

use serde_json::Value;

use crate::program::PROGRAM;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shell {
    /// The flags with which the user chose the cluster. kubectl has the same.
    pub connection: Vec<String>,
}

impl Shell {
    /// `arguments` must be quoted already.
    pub fn kubectl(&self, arguments: &str) -> String {
        self.command("kubectl", arguments)
    }

    pub fn ours(&self, arguments: &str) -> String {
        self.command(&PROGRAM.to_string(), arguments)
    }

    /// A JSON patch for a list of operations, and otherwise a merge patch.
    pub fn patch_crd(&self, crd: &str, patch: &Value) -> String {
        let kind = if patch.is_array() { "json" } else { "merge" };
        self.kubectl(&format!("patch crd {crd} --type {kind} -p {}", quote(&patch.to_string())))
    }

    /// `command`, once the objects of `crd` are saved.
    pub fn after_backup(&self, crd: &str, command: &str) -> String {
        format!("{} && {command}", self.ours(&format!("backup {crd} --to backups")))
    }

    fn command(&self, program: &str, arguments: &str) -> String {
        let flags: String = self.connection.iter().map(|flag| format!(" {}", quote(flag))).collect();
        format!("{program} {arguments}{flags}")
    }
}

/// One word of a POSIX shell.
pub(super) fn quote(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|it| it.is_ascii_alphanumeric() || "._-=:/".contains(it));
    if is_plain { text.to_owned() } else { format!("'{}'", text.replace('\'', r"'\''")) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_names_the_cluster_and_quotes_what_a_shell_would_act_on() {
        let shell = Shell { connection: vec!["--context=it's $(prod)".into()] };
        assert_eq!(shell.ours("migrate a.b"), r"crd-bootstrap migrate a.b '--context=it'\''s $(prod)'");
    }
}

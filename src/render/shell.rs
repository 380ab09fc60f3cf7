//! Writes commands for a user to paste. They keep the user's cluster and source, and no text can escape them.

use serde_json::Value;

use crate::{model::HelmRelease, program::PROGRAM, text::quote};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Shell {
    /// The flags with which the user chose the cluster. kubectl has the same.
    pub connection: Vec<String>,
    /// The flags with which the user chose the bundle, quoted.
    pub source: Vec<String>,
    /// Whether `source` asks for a variable, in place of a pipe or a secret.
    pub has_placeholder: bool,
    /// The bundle in hand, if `source` names a file of several.
    pub member: Option<String>,
}

impl Shell {
    /// `arguments` must be quoted already.
    pub fn kubectl(&self, arguments: &str) -> String {
        format!("kubectl {arguments}{}", flags(self.connection.iter().cloned()))
    }

    /// For a command that takes no bundle, or names its own.
    pub fn ours(&self, arguments: &str) -> String {
        format!("{PROGRAM} {arguments}{}", flags(self.connection.iter().cloned()))
    }

    /// For a command that takes all the user's bundles.
    pub fn with_source(&self, arguments: &str) -> String {
        self.ours(&self.source.iter().fold(arguments.to_owned(), |all, flag| format!("{all} {flag}")))
    }

    /// For a command that takes one bundle.
    pub fn with_bundle(&self, arguments: &str) -> String {
        let Some(member) = &self.member else { return self.with_source(arguments) };
        let source = self.source.iter().filter(|flag| !flag.starts_with("--bundle-name=")).cloned().collect();
        Self { source, ..self.clone() }.with_source(&format!("{arguments} --bundle-name={member}"))
    }

    pub fn helm_manifest(&self, release: &str, namespace: Option<&str>) -> String {
        self.helm_get("manifest", release, namespace)
    }

    pub fn helm_values(&self, release: &HelmRelease) -> String {
        self.helm_get("values -o yaml", &release.name, Some(&release.namespace))
    }

    /// Both names come from annotations, so neither may be read as a flag.
    fn helm_get(&self, what: &str, release: &str, namespace: Option<&str>) -> String {
        let spelt = self.connection.iter().map(|flag| match flag.split_once('=') {
            Some(("--context", name)) => format!("--kube-context={name}"),
            Some(("--as", name)) => format!("--kube-as-user={name}"),
            Some(("--as-group", name)) => format!("--kube-as-group={name}"),
            _ => flag.clone(),
        });
        let flags = flags(namespace.map(|name| format!("--namespace={name}")).into_iter().chain(spelt));
        match release.starts_with('-') {
            true => format!("helm get {what}{flags} -- {}", quote(release)),
            false => format!("helm get {what} {}{flags}", quote(release)),
        }
    }

    pub fn describe_crd(&self, crd: &str) -> String {
        self.kubectl(&format!("describe crd {crd}"))
    }

    /// A JSON patch for a list of operations, and otherwise a merge patch.
    pub fn patch_crd(&self, crd: &str, patch: &Value) -> String {
        let kind = if patch.is_array() { "json" } else { "merge" };
        self.kubectl(&format!("patch crd {crd} --type {kind} -p {}", quote(&patch.to_string())))
    }

    /// A CRD that is named is saved as the cluster has it, so a source that cannot be repeated is left out.
    pub fn backup(&self, crd: &str) -> String {
        let arguments = format!("backup {crd} --to backups");
        if self.has_placeholder { self.ours(&arguments) } else { self.with_bundle(&arguments) }
    }

    /// For a CRD that no bundle has stamped, which is therefore not ours to delete.
    pub fn delete_by_hand(&self, crd: &str) -> String {
        self.after_backup(crd, &self.kubectl(&format!("delete crd {crd}")))
    }

    /// `command`, once the objects of `crd` are saved.
    pub fn after_backup(&self, crd: &str, command: &str) -> String {
        format!("{} && {command}", self.backup(crd))
    }
}

fn flags(flags: impl Iterator<Item = String>) -> String {
    flags.map(|flag| format!(" {}", quote(&flag))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn command_names_the_cluster_and_quotes_what_a_shell_would_act_on() {
        let shell = Shell { connection: vec!["--context=it's $(prod)".into()], ..Shell::default() };
        assert_eq!(shell.ours("migrate a.b"), r#"crd-bootstrap migrate a.b "--context=it's "'$(prod)'"#);
    }

    #[test]
    fn command_for_one_bundle_names_no_other() {
        let source = ["--bundles f", "--bundle-name=a", "--bundle-name=b"].map(Into::into).into();
        let shell = Shell { source, member: Some("b".into()), ..Shell::default() };
        assert_eq!(shell.with_bundle("migrate"), "crd-bootstrap migrate --bundle-name=b --bundles f");
    }

    #[test]
    fn helm_gets_its_own_flags_and_none_from_an_annotation() {
        let shell = Shell { connection: vec!["--context=a".into(), "--as=b".into()], ..Shell::default() };
        assert_eq!(
            shell.helm_manifest("--debug", Some("c")),
            "helm get manifest --namespace=c --kube-context=a --kube-as-user=b -- --debug"
        );
    }
}

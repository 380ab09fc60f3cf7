//! The commands that mend what `doctor` finds, and what their user must know.

use std::collections::BTreeMap;

use super::Scope;
use crate::{
    model::{ApiVersion, LAST_APPLIED, Rule},
    rules::doctor::{CA_BUNDLE, Migration, Remedy, Stamped},
    text::{list, quote},
};

const MANIFESTS: &str = "Set MANIFESTS to that release's, or leave -f out for a binary that embeds it.";
/// A jq program. It leaves alone fields and values that are called `description`.
const WITHOUT_DESCRIPTIONS: &str = "def bare: del(.description) | (.properties[]?, .items, .additionalProperties \
    | objects) |= bare; .spec.versions[].schema.openAPIV3Schema |= bare";

impl Scope<'_> {
    pub(super) fn command(&self, remedy: &Remedy) -> Option<String> {
        let (crd, shell) = (self.crd, &self.voice.shell);
        let (kubectl, migrate) = (|arguments: &str| shell.kubectl(arguments), shell.ours(&format!("migrate {crd}")));
        Some(match remedy {
            Remedy::EditBundle | Remedy::EditManifest => return None,
            Remedy::Migrate { how: Migration::Plain, .. } => migrate,
            Remedy::Migrate { how: Migration::Between(serve, unserve), .. } => {
                format!("{} && {migrate} && {}", shell.patch_crd(crd, serve), shell.patch_crd(crd, unserve))
            }
            Remedy::Migrate { how: Migration::OfRelease(release), .. } | Remedy::ApplyAgain(release) => {
                self.apply(release)
            }
            Remedy::MigrateUnverified => shell.ours(&format!("migrate {crd} --allow {}={crd}", Rule::Unverified)),
            Remedy::Patch(patch) => shell.patch_crd(crd, patch),
            Remedy::Rename(first, second) => {
                let wait = kubectl(&format!("wait crd {crd} --for condition=NamesAccepted"));
                format!("{} && {wait} && {}", shell.patch_crd(crd, first), shell.patch_crd(crd, second))
            }
            Remedy::DropDescriptions => {
                let (get, put) = (kubectl(&format!("get crd {crd} -o json")), kubectl("replace -f -"));
                format!("{get} | jq '{WITHOUT_DESCRIPTIONS}' | {put}")
            }
            Remedy::DropKubectlsCopy => kubectl(&format!("annotate crd {crd} {LAST_APPLIED}-")),
            Remedy::Nudge(time) => kubectl(&format!("annotate crd {crd} --overwrite crd-bootstrap/nudged-at={time}")),
            // It fails before the patch if the file cannot be read.
            Remedy::ReplaceCa => {
                let patch = format!(r#"'[{{"op":"add","path":"/{}","value":"'"$ca"'"}}]'"#, CA_BUNDLE.join("/"));
                let patch = kubectl(&format!("patch crd {crd} --type json -p {patch}"));
                format!(r#"ca=$(openssl base64 -A -in "${{CA_FILE:?}}") && {patch}"#)
            }
            Remedy::Guard => {
                let crds = crd.replace(' ', " --crd ");
                format!("{} | {}", shell.ours(&format!("manifests guard --crd {crds}")), kubectl("apply -f -"))
            }
            Remedy::DeleteCrd => kubectl(&format!("delete crd {crd}")),
            Remedy::BackUpAndDeleteCrd => shell.delete_by_hand(crd),
            Remedy::RemoveFinalizers(resource) => {
                let get = kubectl(&format!("get {resource} -A -o json"));
                let patch = kubectl(r#"patch -f - --type merge -p '{"metadata":{"finalizers":null}}'"#);
                shell.after_backup(crd, &format!("{get} | {patch}"))
            }
            Remedy::EditObjects(resource) => self.edit(resource),
            Remedy::CreateNamespace(name) => kubectl(&format!("create namespace {}", quote(name))),
            // Both names follow a slash, so neither can be read as a flag.
            Remedy::DeleteApiService(name) => kubectl(&format!("delete {}", quote(&format!("apiservice/{name}")))),
            Remedy::RemoveWebhooks { kind, name, patch } => {
                let object = quote(&format!("{}/{name}", kind.to_ascii_lowercase()));
                kubectl(&match patch {
                    Some(patch) => format!("patch {object} --type json -p {}", quote(&patch.to_string())),
                    None => format!("delete {object}"),
                })
            }
            Remedy::Scale { deployment, namespace } => {
                kubectl(&format!("scale deployment/{} -n {} --replicas 1", quote(deployment), quote(namespace)))
            }
            Remedy::Restart { deployment, namespace } => {
                kubectl(&format!("rollout restart deployment/{} -n {}", quote(deployment), quote(namespace)))
            }
        })
    }

    /// For a remedy that migrates or applies. It starts with a space, or is empty.
    pub(super) fn caveat(&self) -> String {
        let served = |hidden: &[ApiVersion]| format!(" {} must be served while they move.", list(hidden));
        match self.finding.remedy.as_deref() {
            Some(Remedy::Migrate { hidden, how: Migration::OfRelease(_) }) => format!("{} {MANIFESTS}", served(hidden)),
            Some(Remedy::Migrate { hidden, how: Migration::Between(..) }) => served(hidden),
            Some(Remedy::ApplyAgain(_)) => format!(" {MANIFESTS}"),
            _ => String::new(),
        }
    }

    /// For a remedy that changes the versions.
    pub(super) fn where_to_edit(&self) -> &'static str {
        match self.finding.remedy.as_deref() {
            Some(Remedy::EditBundle) => "Make that change in the bundle, and apply it.",
            _ => "Make the same change in its manifest.",
        }
    }

    fn apply(&self, Stamped { bundle, version, migrates }: &Stamped) -> String {
        let version = version.as_ref().map(|it| format!(" --bundle-version {}", quote(it))).unwrap_or_default();
        let (bundle, migrate) = (quote(bundle), if *migrates { " --migrate" } else { "" });
        self.voice.shell.ours(&format!(r#"apply -f "${{MANIFESTS:?}}" --bundle-name {bundle}{version}{migrate}"#))
    }

    fn edit(&self, resource: &str) -> String {
        let mut by_namespace: BTreeMap<Option<&str>, String> = BTreeMap::new();
        for object in &self.objects().names {
            let (namespace, name) = object.split_once('/').map_or((None, &**object), |(it, name)| (Some(it), name));
            *by_namespace.entry(namespace).or_default() += &format!(" {}", quote(name));
        }
        let edit = |(namespace, names): (Option<&str>, String)| {
            let namespace = namespace.map(|it| format!(" -n {}", quote(it))).unwrap_or_default();
            self.voice.shell.kubectl(&format!("edit {resource}{names}{namespace}"))
        };
        by_namespace.into_iter().map(edit).collect::<Vec<_>>().join(" && ")
    }
}

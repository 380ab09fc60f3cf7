//! A CRD that is stuck on its way in or out, or has nearly outgrown etcd.

use serde_json::{Value, json};

use super::Examination;
use crate::{
    plan::{
        Finding, Rule,
        names::{Claimant, Conflict, Registry},
        size,
    },
    text::{first_few, list},
};

/// The server's own, which stays until every object has gone.
const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";
/// With several API servers, a new CRD waits 5 s to be established.
const INSTALL_SECONDS: i64 = 30;
/// A jq program. It leaves alone fields and values that are called `description`.
const WITHOUT_DESCRIPTIONS: &str = "def bare: del(.description) | (.properties[]?, .items, .additionalProperties \
    | objects) |= bare; .spec.versions[].schema.openAPIV3Schema |= bare";

impl Examination<'_> {
    pub(super) fn lifecycle_findings(&self) -> Vec<Finding> {
        if self.live.terminating {
            return self.terminating();
        }
        self.name_conflict().or_else(|| self.not_established()).into_iter().chain(self.near_size_limit()).collect()
    }

    pub fn has_unaccepted_names(&self) -> bool {
        !self.live.terminating
            && self.live.unready.as_ref().is_some_and(|why| why.starts_with("NamesAccepted is False"))
    }

    fn terminating(&self) -> Vec<Finding> {
        let (name, shell, mut findings) = (self.name(), &self.policy.shell, Vec::new());
        let (objects, finalizers) = (&self.census.objects, &self.census.finalizers);
        if let Some(version) = self.live.spec().access_version().filter(|_| !finalizers.is_empty()) {
            let holders = finalizers.iter().map(|(finalizer, objects)| format!("{finalizer} on {objects}"));
            let message = format!(
                "it is being deleted, and is held by the finalizer {}. No object can be created meanwhile. \
                 If their controller is gone for good, let the objects go without its clean-up.",
                first_few(holders, finalizers.len())
            );
            let release = format!(
                "{} | {}",
                shell.kubectl(&format!("get {} -A -o json", self.resource(version))),
                shell.kubectl(r#"patch -f - --type merge -p '{"metadata":{"finalizers":null}}'"#)
            );
            findings.push(objects.finding(Rule::Terminating, message).fixed_by(shell.after_backup(name, &release)));
        }
        let others = self.live.finalizers.iter().enumerate().filter(|(_, it)| *it != CLEANUP_FINALIZER);
        let (indices, others): (Vec<usize>, Vec<&String>) = others.unzip();
        if !others.is_empty() {
            let message = format!(
                "it is being deleted, and is held by its own finalizer {}. If that controller is gone for good, remove it.",
                list(&others)
            );
            let removals = indices
                .iter()
                .zip(others)
                .rev()
                .flat_map(|(index, finalizer)| removal(&format!("/metadata/finalizers/{index}"), finalizer));
            findings
                .push(Finding::new(Rule::Terminating, message).fixed_by(shell.patch_crd(name, &removals.collect())));
        }
        if findings.is_empty() {
            let message = match self.obstacle {
                Some(_) => "it is being deleted, which cannot finish unless the server can list its objects.",
                None => "it is being deleted, and nothing holds it. Look again in a moment.",
            };
            findings.push(Finding::warning(Rule::Terminating, message));
        }
        findings
    }

    fn name_conflict(&self) -> Option<Finding> {
        let (live, why) = (&self.live, self.live.unready.as_ref().filter(|_| self.has_unaccepted_names())?);
        let ours = Claimant { crd: live.name(), wanted: Some(live.spec().names()), live: Some(live) };
        let neighbours = self.neighbours.iter().map(|it| Claimant { crd: it.name(), wanted: None, live: Some(it) });
        let registry = Registry::new(neighbours.chain([ours]));
        let conflicts = registry.taken(ours);
        let describe =
            |it: &Conflict<'_>| format!("{:?} in spec.names.{} is taken by {}", it.name, it.field, it.holder);
        let what = if conflicts.is_empty() { why.clone() } else { list(conflicts.iter().map(describe)) };
        let is_kept = |name: &&Value| conflicts.iter().all(|it| *name != it.name);
        let short_names = live.spec().names()["shortNames"].as_array().into_iter().flatten().filter(is_kept);
        let mut names = json!({"shortNames": short_names.collect::<Vec<_>>()});
        let others: Vec<&str> = conflicts.iter().map(|it| it.field).filter(|field| *field != "shortNames").collect();
        others.iter().for_each(|&field| names[field] = live.accepted_names[field].clone());
        let (cost, fix) = match (live.is_established, others.is_empty()) {
            (true, _) => ("It is served under its earlier names. Keep to those", self.rename(names)),
            (false, true) => ("It has never been served. Keep to names that are free", self.rename(names)),
            (false, false) => (
                "It has never been served, so it has no objects. Delete it, and give it other names",
                self.policy.shell.kubectl(&format!("delete crd {}", live.name())),
            ),
        };
        let finding = Finding::new(Rule::NameConflict, format!("{what}. {cost}, in its manifest too."));
        Some(finding.with_severity(!live.is_established).fixed_by(fix))
    }

    /// The server judges names again only if they differ from those that it has accepted, so a category comes and goes.
    fn rename(&self, mut names: Value) -> String {
        let (crd, shell, categories) = (self.name(), &self.policy.shell, &self.live.spec().names()["categories"]);
        names["categories"] = categories.as_array().into_iter().flatten().cloned().chain(["renamed".into()]).collect();
        let patch = |names: Value| shell.patch_crd(crd, &json!({"spec": {"names": names}}));
        let wait = shell.kubectl(&format!("wait crd {crd} --for condition=NamesAccepted"));
        format!("{} && {wait} && {}", patch(names), patch(json!({"categories": categories})))
    }

    fn not_established(&self) -> Option<Finding> {
        let (live, why) = (&self.live, self.live.unready.as_ref().filter(|_| !self.live.is_established)?);
        let is_new = live.created_at.is_some_and(|it| self.now.as_second() - it.as_second() < INSTALL_SECONDS);
        if live.is_installing && is_new {
            return Some(Finding::warning(
                Rule::NotEstablished,
                "it is new, and not served yet. Look again in a moment.",
            ));
        }
        let (advice, fix) = if why.contains("root certificates") || why.contains("CABundle") {
            let patch = json!([{"op": "remove", "path": "/spec/conversion/webhook/clientConfig/caBundle"}]);
            (
                "Take the placeholder out of its caBundle, in its manifest too",
                self.policy.shell.patch_crd(live.name(), &patch),
            )
        } else {
            // The server looks at a CRD again when it changes.
            let nudge =
                format!("annotate crd {} --overwrite crd-bootstrap/nudged-at={}", live.name(), self.now.as_second());
            ("Make the server look at it again", self.policy.shell.kubectl(&nudge))
        };
        let message = format!("it has never been served: {}. {advice}.", why.trim_end_matches('.'));
        Some(Finding::new(Rule::NotEstablished, message).fixed_by(fix))
    }

    fn near_size_limit(&self) -> Option<Finding> {
        let (name, shell, mut definition) = (self.name(), &self.policy.shell, self.live.definition.clone());
        let what = format!(
            "it takes about {} bytes in etcd, whose limit is {}. A larger release would be rejected, and so may a migration",
            size::near_limit(&definition, self.policy)?,
            self.policy.max_crd_bytes
        );
        let is_copied = definition.annotations.remove(LAST_APPLIED).is_some();
        let (advice, fix) = if is_copied && size::near_limit(&definition, self.policy).is_none() {
            let fix = shell.kubectl(&format!("annotate crd {name} {LAST_APPLIED}-"));
            ("Drop kubectl's copy of it, and apply it with --server-side from now on.".to_owned(), Some(fix))
        } else {
            let (get, put) = (shell.kubectl(&format!("get crd {name} -o json")), shell.kubectl("replace -f -"));
            let (fix, advice) = self.editing_versions(format!("{get} | jq '{WITHOUT_DESCRIPTIONS}' | {put}"));
            (format!("Drop its descriptions. {advice}"), fix)
        };
        Some(Finding::warning(Rule::TooLarge, format!("{what}. {advice}")).fixed_by(fix))
    }
}

/// JSON patch operations that remove `value`, if it is still at `pointer`.
fn removal(pointer: &str, value: &str) -> [Value; 2] {
    [json!({"op": "test", "path": pointer, "value": value}), json!({"op": "remove", "path": pointer})]
}

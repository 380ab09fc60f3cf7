//! A CRD that is stuck on its way in or out, or has nearly outgrown etcd.

use serde_json::{Value, json};

use super::{Ailment, Examination, Remedy};
use crate::{
    model::{LAST_APPLIED, Rule},
    rules::{Claimant, Finding, Registry, size},
};

/// The server's own, which stays until every object has gone.
const CLEANUP_FINALIZER: &str = "customresourcecleanup.apiextensions.k8s.io";
/// With several API servers, a new CRD waits 5 s to be established.
const INSTALL_SECONDS: i64 = 30;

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
        let (finalizers, mut findings) = (&self.symptoms.finalizers, Vec::from_iter(self.held_by_webhook()));
        if let Some(version) = self.live.spec().access_version().filter(|_| !finalizers.is_empty()) {
            let holders = finalizers.iter().map(|(finalizer, objects)| (finalizer.clone(), objects.objects()));
            let finding = Finding::new(Rule::Terminating, Ailment::HeldByObjects(holders.collect()));
            // That takes an update, which would fail.
            let remedy = (!self.admission_fails_updates()).then(|| Remedy::RemoveFinalizers(self.resource(version)));
            findings.push(finding.about(&self.census.objects).fixed_by(remedy));
        }
        let others = || self.live.finalizers.iter().enumerate().filter(|(_, it)| *it != CLEANUP_FINALIZER);
        if others().next().is_some() {
            let removals = others()
                .rev()
                .flat_map(|(index, it)| removal(&format!("/metadata/finalizers/{index}"), "", &json!(it)));
            let cause = Ailment::HeldByFinalizers(others().map(|(_, it)| it.clone()).collect());
            findings.push(Finding::new(Rule::Terminating, cause).fixed_by(Remedy::Patch(removals.collect())));
        }
        if findings.is_empty() {
            findings
                .push(Finding::warning(Rule::Terminating, Ailment::Terminating { can_list: self.obstacle.is_none() }));
        }
        findings
    }

    fn name_conflict(&self) -> Option<Finding> {
        let (live, condition) = (&self.live, self.live.unready.clone().filter(|_| self.has_unaccepted_names())?);
        let ours = Claimant { crd: live.name(), wanted: Some(live.spec().names()), live: Some(live) };
        let neighbours = self.neighbours.iter().map(|it| Claimant { crd: it.name(), wanted: None, live: Some(it) });
        let conflicts = Registry::new(neighbours.chain([ours])).taken(ours);
        let is_kept = |name: &&Value| conflicts.iter().all(|it| **name != it.name);
        let short_names = live.spec().names()["shortNames"].as_array().into_iter().flatten().filter(is_kept);
        let mut names = json!({"shortNames": short_names.collect::<Vec<_>>()});
        let others: Vec<&str> = conflicts.iter().map(|it| it.field).filter(|field| *field != "shortNames").collect();
        others.iter().for_each(|&field| names[field] = live.accepted_names[field].clone());
        let remedy = if live.is_established || others.is_empty() { self.rename(names) } else { Remedy::DeleteCrd };
        let cause = Ailment::NamesTaken { conflicts, condition, is_served: live.is_established };
        Some(Finding::new(Rule::NameConflict, cause).with_severity(!live.is_established).fixed_by(remedy))
    }

    /// The server judges names again only if they differ from those that it has accepted, so a category comes and goes.
    fn rename(&self, mut names: Value) -> Remedy {
        let categories = &self.live.spec().names()["categories"];
        names["categories"] = categories.as_array().into_iter().flatten().cloned().chain(["renamed".into()]).collect();
        Remedy::Rename(json!({"spec": {"names": names}}), json!({"spec": {"names": {"categories": categories}}}))
    }

    fn not_established(&self) -> Option<Finding> {
        let (live, why) = (&self.live, self.live.unready.as_ref().filter(|_| !self.live.is_established)?);
        let is_new = live.created_at.is_some_and(|it| self.now.as_second() - it.as_second() < INSTALL_SECONDS);
        if live.is_installing && is_new {
            return Some(Finding::warning(Rule::NotEstablished, Ailment::Installing));
        }
        let remedy = match why.contains("root certificates") || why.contains("CABundle") {
            true => Remedy::Patch(json!([{"op": "remove", "path": "/spec/conversion/webhook/clientConfig/caBundle"}])),
            false => Remedy::Nudge(self.now.as_second()),
        };
        Some(Finding::new(Rule::NotEstablished, Ailment::NeverServed(why.clone())).fixed_by(remedy))
    }

    fn near_size_limit(&self) -> Option<Finding> {
        let mut definition = self.live.definition.clone();
        let bytes = size::near_limit(&definition, self.policy)?;
        let has_kubectls_copy = definition.annotations.remove(LAST_APPLIED).is_some()
            && size::near_limit(&definition, self.policy).is_none();
        let remedy =
            if has_kubectls_copy { Remedy::DropKubectlsCopy } else { self.editing_versions(Remedy::DropDescriptions) };
        Some(Finding::warning(Rule::TooLarge, Ailment::NearSizeLimit { bytes, has_kubectls_copy }).fixed_by(remedy))
    }
}

/// JSON patch operations that remove what is at `pointer`, if it still has `value` at `key`.
pub(super) fn removal(pointer: &str, key: &str, value: &Value) -> [Value; 2] {
    [json!({"op": "test", "path": format!("{pointer}{key}"), "value": value}), json!({"op": "remove", "path": pointer})]
}

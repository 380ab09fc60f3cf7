//! Old versions that objects are stored in, or that their managedFields name. A migration mends all of it.

use serde_json::{Value, json};

use super::{Examination, Obstacle, census::Misfits};
use crate::{
    bundle::ApiVersion,
    plan::{
        Finding, Rule, Tally,
        migration::{self, rescue},
        ownership::is_by_hand,
        schema::{Change, Side, compare},
    },
    text::{first_few, list},
};

impl Examination<'_> {
    pub(super) fn storage_findings(&self) -> Vec<Finding> {
        let stale_managers =
            self.census.stale_managers.iter().map(|(version, objects)| self.stale_managers(version, objects));
        let misfits = self.census.misfits.iter().map(|(version, misfits)| self.misfits(version, misfits));
        let unfinished = self.unfinished_rescue().or_else(|| self.unfinished_migration());
        unfinished.or_else(|| self.stale_stored_versions()).into_iter().chain(stale_managers).chain(misfits).collect()
    }

    pub(super) fn needs_migration(&self) -> bool {
        matches!(self.obstacle, Some(Obstacle::Stranded(_))) || !self.storage_findings().is_empty()
    }

    pub(super) fn stranded(&self, version: &ApiVersion) -> Finding {
        let what = format!(
            "objects are stored in {version}, which is no longer defined. They cannot be read, named or deleted, and \
             every list fails. Etcd still has them whole."
        );
        let finding = |advice: &str| Finding::new(Rule::StoredVersionRemoved, format!("{what}{advice}"));
        if !self.live.terminating && self.live.spec().has_webhook() {
            let fix = self.policy.shell.ours(&format!("migrate {0} --allow {1}={0}", self.name(), Rule::Unverified));
            return finding(&format!(" {}", rescue::behind_webhook(version))).fixed_by(fix);
        } else if !self.live.terminating {
            return finding("").fixed_by(self.migrate());
        }
        let added = rescue::keeping_all(version, self.live.spec());
        let patch = json!([{"op": "add", "path": "/spec/versions/-", "value": added}]);
        let advice = format!(
            " Once it is defined again, the deletion takes them at once, and no backup can be made. To keep a copy, \
             first take a snapshot of etcd, which has them under /registry/{}/{}/.",
            self.live.spec().group(),
            self.live.spec().plural()
        );
        finding(&advice).fixed_by(self.policy.shell.patch_crd(self.name(), &patch))
    }

    pub(super) fn migrate(&self) -> String {
        self.policy.shell.ours(&format!("migrate {}", self.name()))
    }

    fn stale_stored_versions(&self) -> Option<Finding> {
        let (live, storage) = (&self.live, self.live.spec().storage()?);
        let trimmer = live.trimmed_by().filter(|manager| is_by_hand(manager) && self.may_have_objects());
        let mut old = if trimmer.is_some() { live.possibly_stored() } else { live.stored_versions.clone() };
        old.retain(|version| version != storage);
        let versions = Some(list(&old)).filter(|_| !old.is_empty())?;
        let sign = match trimmer.filter(|_| live.stored_versions.len() == 1) {
            Some(manager) => format!("{manager} has trimmed storedVersions, which moves no object"),
            None => format!("storedVersions still lists {versions}"),
        };
        let cost = match self.may_have_objects() {
            true => {
                format!("Objects may be stored in {versions}, and a release without it could not be applied safely.")
            }
            false => "The server would reject a release without it.".to_owned(),
        };
        let (fix, advice) = self.migration();
        Some(self.census.objects.finding(Rule::StaleStoredVersions, format!("{sign}. {cost}{advice}")).fixed_by(fix))
    }

    /// The versions that must be served before a migration can check what their objects hold.
    fn hidden(&self) -> Vec<ApiVersion> {
        let (spec, mut old) = (self.live.spec(), self.live.possibly_stored());
        old.retain(|version| spec.storage() != Some(version));
        let differs = |version: &ApiVersion| {
            spec.storage().is_some_and(|to| compare(Side(spec, version), Side(spec, to)).iter().any(Change::is_loss))
        };
        let is_hidden =
            |it: &&ApiVersion| !spec.serves(it) && (migration::unchecked(&self.live).contains(it) || differs(it));
        old.iter().filter(|_| self.may_have_objects()).filter(is_hidden).cloned().collect()
    }

    /// The command that migrates it, and what its user must know.
    pub(super) fn migration(&self) -> (String, String) {
        let (shell, hidden) = (&self.policy.shell, &self.hidden());
        if hidden.is_empty() {
            return (self.migrate(), String::new());
        }
        let advice = format!(" {} must be served while they move.", list(hidden));
        if self.is_stamped() {
            return (self.apply_again(" --migrate"), format!("{advice} {}", Self::MANIFESTS));
        }
        let serving = |served: bool| {
            let operations = hidden.iter().flat_map(|version| self.serving(version, served));
            shell.patch_crd(self.name(), &operations.collect())
        };
        (format!("{} && {} && {}", serving(true), self.migrate(), serving(false)), advice)
    }

    /// JSON patch operations. They fail if the versions have changed since we read them.
    pub(super) fn serving(&self, version: &ApiVersion, served: bool) -> [Value; 2] {
        let (pointer, is_unchanged) = self.pointer_to(version);
        [is_unchanged, json!({"op": "replace", "path": format!("{pointer}/served"), "value": served})]
    }

    /// The JSON pointer of `version`, and the operation that tests it.
    pub(super) fn pointer_to(&self, version: &ApiVersion) -> (String, Value) {
        let index = self.live.spec().versions.iter().position(|it| it.name == *version).unwrap_or_default();
        let pointer = format!("/spec/versions/{index}");
        let test = json!({"op": "test", "path": format!("{pointer}/name"), "value": version});
        (pointer, test)
    }

    fn misfits(&self, version: &ApiVersion, Misfits { objects, fields }: &Misfits) -> Finding {
        let (fix, advice) = self.migration();
        let message = format!(
            "the managedFields of {objects} name {version}, which cannot hold {}. Those objects have that, or get it \
             by default at their next write, and then server-side apply of them fails.{advice}",
            first_few(fields, fields.len())
        );
        objects.finding(Rule::StaleManagedFields, message).fixed_by(fix)
    }

    fn stale_managers(&self, version: &ApiVersion, objects: &Tally) -> Finding {
        let is_gone = self.live.spec().version(version).is_none();
        let message = match is_gone {
            true => format!(
                "the managedFields of {objects} name {version}, which is gone. Server-side apply of those fails."
            ),
            false => format!(
                "the managedFields of {objects} name {version}, which is not served. Once a release removes it, \
                 server-side apply of those will fail."
            ),
        };
        let (fix, advice) = self.migration();
        objects.finding(Rule::StaleManagedFields, message + &advice).with_severity(is_gone).fixed_by(fix)
    }
}

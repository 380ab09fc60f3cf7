//! Who could delete a CRD with its objects, and who has changed it behind a bundle's back.

use serde_json::json;

use super::Examination;
use crate::{
    plan::{
        Finding, Policy, Rule, Stamps,
        foreign_owner::{self, KEEP, helm_release},
        migration::rescue,
        ownership::leaves,
        prune::{self, CONFIRM_DELETE_ANNOTATION},
        shell::quote,
        stamps::DIGEST_ANNOTATION,
    },
    text::list,
};

impl Examination<'_> {
    pub(super) const MANIFESTS: &'static str =
        "Set MANIFESTS to that release's, or leave -f out for a binary that embeds it.";

    /// Whether it matters which guards are in force.
    pub fn could_be_deleted(&self) -> bool {
        helm_release(&self.live).is_some() || !self.live.owners.is_empty()
    }

    pub(super) fn owner_findings(&self) -> Vec<Finding> {
        let reconciler = foreign_owner::reconciler(&self.live).filter(|_| self.is_stamped());
        let reconciler = reconciler.map(|message| Finding::new(Rule::ForeignOwner, message));
        self.deleters().into_iter().chain(self.drifted()).chain(reconciler).collect()
    }

    /// The command that applies the release which is stamped on it.
    pub(super) fn apply_again(&self, flags: &str) -> String {
        let Stamps { bundle, version, .. } = Stamps::of(&self.live.definition);
        let version = version.map(|it| format!(" --bundle-version {}", quote(it))).unwrap_or_default();
        let bundle = quote(bundle.unwrap_or_default());
        self.policy.shell.ours(&format!(r#"apply -f "${{MANIFESTS:?}}" --bundle-name {bundle}{version}{flags}"#))
    }

    fn deleters(&self) -> Vec<Finding> {
        let (name, shell, objects) = (self.name(), &self.policy.shell, &self.census.objects);
        let whom = if objects.is_empty() { "every object".to_owned() } else { objects.to_string() };
        let helm = helm_release(&self.live).map(|release| {
            let message = format!(
                "uninstalling the Helm release {release} would delete this CRD and {whom}. Put {KEEP}: keep on it in \
                 the chart. On the live CRD that does nothing, so until then deny the deletion."
            );
            (
                message,
                format!("{} | {}", shell.ours(&format!("manifests guard --crd {name}")), shell.kubectl("apply -f -")),
            )
        });
        let owner = (!self.live.owners.is_empty()).then(|| {
            let message = format!("deleting its owner {} would delete this CRD and {whom}.", list(&self.live.owners));
            (message, shell.patch_crd(name, &json!({"metadata": {"ownerReferences": null}})))
        });
        let finding = |(message, fix): (String, String)| {
            let finding = objects.finding(Rule::ForeignOwner, message).fixed_by(fix);
            if self.may_have_objects() { finding } else { finding.minor() }
        };
        helm.into_iter().chain(owner).filter(|_| !self.is_guarded()).map(finding).collect()
    }

    fn is_guarded(&self) -> bool {
        let is_confirmed =
            self.live.definition.annotations.get(CONFIRM_DELETE_ANNOTATION).is_some_and(|it| it == self.name());
        let of_bundle = Stamps::of(&self.live.definition).bundle.map(|bundle| format!("crd-bootstrap-{bundle}"));
        !is_confirmed
            && of_bundle.into_iter().chain([prune::guard_name(self.name())]).any(|it| self.guards.contains(&it))
    }

    fn drifted(&self) -> Option<Finding> {
        let (live, ownership) = (&self.live, self.live.ownership());
        let is_applied = ownership.is_ours(&["metadata", "annotations", DIGEST_ANNOTATION]);
        let mut rivals = Some(live.overwriters()).filter(|_| is_applied && !rescue::is_unfinished(live))?;
        // Others may fill in the conversion.
        for (path, _) in
            leaves(&live.spec().fields, &["spec".into()]).iter().filter(|(path, _)| path[1] != "conversion")
        {
            rivals.extend(ownership.others(path).filter(|_| !ownership.is_ours(path)).map(str::to_owned));
        }
        rivals.sort();
        rivals.dedup();
        let message = format!(
            "{} has changed it since its bundle was applied. If that has removed a field, each write to an object \
             destroys the value. Apply the bundle again. {}",
            list(&rivals),
            Self::MANIFESTS
        );
        (!rivals.is_empty()).then(|| Finding::new(Rule::Drifted, message).fixed_by(self.apply_again("")))
    }
}

pub(super) fn left_behind(crd: &str, bundle: &str, policy: &Policy) -> Finding {
    let message = format!(
        "the bundle {bundle} has taken over its group, and does not have it. If the project has dropped it, delete it \
         along with its objects."
    );
    Finding::new(Rule::Unmanaged, message).fixed_by(prune::deleting_by_hand(crd, &policy.shell))
}

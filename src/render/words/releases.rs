//! Whose CRD it is, and which release is the newer.

use serde_json::json;

use super::{
    Scope,
    references::{unlisted, way_to_list},
};
use crate::{
    model::helm::{RELEASE_NAME, RESOURCE_POLICY},
    rules::{ForeignOwner, Need, NotPrunable, ReleaseOrder, Sign, Unmet, doctor::Skew},
    text::{count, first_few, list, quote},
};

impl Scope<'_> {
    pub(super) fn release_order(&self, cause: &ReleaseOrder) -> String {
        let (allow, naming) = (self.allow(), "Use versions that semver orders as meant, such as 1.0.0-rc.10");
        match cause {
            ReleaseOrder::ForeignBundle { theirs, ours } => format!(
                "the bundle {theirs} manages this CRD, and this is {ours}. Two bundles would undo each other's changes. \
                 Give {} the name {theirs} if they are one, or take it over with {allow}",
                self.voice.setting("bundle-name")
            ),
            ReleaseOrder::ChannelChange { key, theirs, ours } => format!(
                "{key} is {theirs} in the cluster and {ours} here. Controllers may rely on fields that only one channel \
                 has. Use the {theirs} manifests, or switch with {allow}"
            ),
            ReleaseOrder::ContentChanged(version) if self.voice.is_for_author => format!(
                "version {version} was released with other content. Raise the bundle's version whenever a CRD changes."
            ),
            ReleaseOrder::ContentChanged(version) => {
                format!("version {version} was installed with other content. The last apply, or the leader, wins.")
            }
            ReleaseOrder::LikelyDowngrade(it) => format!(
                "{}. Applying could undo a newer release. Use the newer bundle, give this one a higher {} than the \
                 stamped one, or roll back with {allow}",
                sign(it),
                self.voice.setting("bundle-version")
            ),
            ReleaseOrder::PossibleDowngrade(signs) => format!(
                "this may be a downgrade: {}. Check which release the cluster has, and use manifests at least as new.",
                list(signs.iter().map(sign))
            ),
            ReleaseOrder::Miscounted { theirs, ours } if theirs < ours => format!(
                "the cluster has {theirs}, which seems to be later than {ours}, though semver puts it first. Applying \
                 could undo a newer release. {naming}, or roll back with {allow}"
            ),
            ReleaseOrder::Miscounted { theirs, ours } => format!(
                "{ours} seems to be later than the cluster's {theirs}, but semver puts it first, so it is not \
                 installed. {naming}, or install it with {allow}"
            ),
            ReleaseOrder::NewerLeader { lease, holder, version } => format!(
                "{holder} holds the Lease {lease} with version {version}, and would upgrade the CRD again at once. \
                 Stop or roll back the newer replicas first, then run this again."
            ),
            ReleaseOrder::ComparedWithNewer => {
                "the release to compare with is the newer one, so apply would leave it alone and no schema was \
                 compared. Raise this bundle's version, or check a rollback with --allow downgrade."
                    .into()
            }
        }
    }

    pub(super) fn foreign_owner(&self, cause: &ForeignOwner) -> String {
        let (crd, shell) = (self.crd, &self.voice.shell);
        match cause {
            ForeignOwner::HelmRelease { name, namespace, is_named } => {
                let risks = format!(
                    "the Helm release {} owns this CRD. We set {RESOURCE_POLICY}: keep, so an upgrade that drops it \
                     leaves it. But helm uninstall would delete it with every object, unless that is in the chart too, \
                     and helm rollback can put an older schema back. Guard against both with: {} | {}",
                    quote(name),
                    shell.with_source("manifests guard --writes"),
                    shell.kubectl("apply -f -")
                );
                let manifest = shell.helm_manifest(name, namespace.as_deref());
                let unmark = shell.kubectl(&format!("annotate crd {crd} {RELEASE_NAME}-"));
                match is_named {
                    true => risks,
                    false => format!("{risks} or, if {manifest} no longer shows the CRD, run: {unmark}"),
                }
            }
            ForeignOwner::Owners(owners) => format!(
                "{} owns this CRD. Deleting that would delete the CRD and every object. Run: {}",
                list(owners),
                shell.patch_crd(crd, &json!({"metadata": {"ownerReferences": null}}))
            ),
            ForeignOwner::Reconciler { tool, mark } => format!(
                "{tool} manages this CRD, as {} shows. It would put its own schema back, which prunes the fields that \
                 only ours has. Take the CRD out of what it applies and remove that mark, or leave the CRD to it as \
                 verify-only.",
                mark.unwrap_or("its field manager")
            ),
        }
    }

    pub(super) fn unmet(&self, cause: &Unmet) -> String {
        let lack = match cause {
            Unmet::Absent => "does not exist".to_owned(),
            Unmet::Lacks(needs) => format!("lacks {}", list(needs.iter().map(need))),
        };
        format!(
            "the cluster's CRD {lack}. It is only verified, never written. Have its owner install a release that has \
             what is missing, or apply the rest with {}",
            self.allow()
        )
    }

    pub(super) fn skew(&self, cause: &Skew) -> String {
        match cause {
            Skew::Lacks { release, chart, needs } => format!(
                "the Helm release {release} runs {chart}, whose crds/ has what this CRD lacks: {}. Helm never upgrades \
                 those, so its operator may fail or lose values. Apply that release's CRDs, starting with: {}",
                first_few(needs.iter().map(need), needs.len()),
                self.voice.shell.ours("bundle init")
            ),
            Skew::Versions { release, chart, stamped, is_ahead: true } => format!(
                "the Helm release {release} runs {chart}, and the CRD is still at {stamped}. Its operator may set fields \
                 that the CRD prunes. Raise the bundle's version, and apply it."
            ),
            Skew::Versions { release, chart, stamped, .. } => format!(
                "the Helm release {release} runs {chart}, far behind the CRD's {stamped}. Its operator may erase fields \
                 that it does not know. Upgrade the release."
            ),
        }
    }

    pub(super) fn not_prunable(&self, cause: &NotPrunable) -> String {
        let (crd, shell) = (self.crd, &self.voice.shell);
        match cause {
            NotPrunable::InBundle => {
                "it is in this bundle, which would create it again. Drop it from the bundle first.".into()
            }
            NotPrunable::NotChosen => {
                "the globs leave it out or mark it as someone else's, so it is not this run's to delete.".into()
            }
            NotPrunable::Unstamped => format!(
                "no bundle has stamped it, so it is not ours to delete. If it is left from before the takeover and \
                 nothing needs it, save its objects and delete it along with them: {}",
                shell.delete_by_hand(crd)
            ),
            NotPrunable::Unlabelled(bundle) => {
                format!("it does not carry the label of the bundle {bundle}. Check the name.")
            }
            NotPrunable::NotOlder { theirs, ours } => format!(
                "it is stamped {theirs} and this bundle is {ours}, so it may belong to a release that still needs it. \
                 Prune with a later release."
            ),
            NotPrunable::Unversioned => {
                "it or this bundle has no version, so it may belong to a newer release. If it does not, delete it with \
                 kubectl."
                    .into()
            }
            NotPrunable::HasObjects => {
                let get = shell.kubectl(&format!("get {crd} -A"));
                format!("deleting it would delete {}. Look at them with: {get}", self.objects())
            }
            NotPrunable::Newer { theirs, ours } => format!(
                "it is stamped {theirs}, which is newer than this bundle's {ours}. Prune with that release, or give only \
                 the bundle's name."
            ),
            NotPrunable::NotOurs(bundle) => format!(
                "it does not carry the label of the bundle {bundle}, so it is not ours to delete. Leave it out with {}, \
                 or give only the bundle's name.",
                self.voice.setting("exclude")
            ),
            NotPrunable::Led { lease, holder } => format!(
                "{holder} holds the Lease {lease}, and would create its CRDs again at once. Stop the controller first, \
                 then run this again."
            ),
            NotPrunable::TakesObjects if self.finding.is_allowed => format!("deleting it deletes {}.", self.objects()),
            NotPrunable::TakesObjects => {
                format!("deleting it would delete {}. Accept that with {}", self.objects(), self.allow())
            }
            NotPrunable::TakesDependents if self.finding.is_allowed => {
                format!("the garbage collector then deletes {}, and no backup has those.", self.objects())
            }
            NotPrunable::TakesDependents => format!(
                "its objects own {}. The garbage collector would delete those and all that they own, and no backup has \
                 them. To keep them, remove their ownerReferences. Or accept that with {}",
                self.objects(),
                self.allow()
            ),
            NotPrunable::Unsearched(kinds) => format!(
                "the garbage collector would delete what its objects own, which no backup has, and {}. {}, or go ahead \
                 unchecked with {}",
                unlisted(kinds),
                way_to_list(kinds),
                self.allow()
            ),
            NotPrunable::Uncounted(error) => format!("its objects cannot be counted: {error}"),
        }
    }
}

fn sign(sign: &Sign) -> String {
    match sign {
        Sign::UnreadableStamp(stamp) => format!("the stamped version {stamp:?} cannot be read"),
        Sign::Unversioned(stamp) => format!("the cluster has {stamp}, and this bundle has no version"),
        Sign::LaterApiVersion(it) => {
            format!("the cluster defines {it}, which is later than every version in this bundle")
        }
        Sign::RulesGo(rules) => format!("{} would go", count(*rules, "validation rule")),
        Sign::FieldsGo => "fields would be dropped".into(),
        Sign::MarkerGoes { key, theirs } => format!("the cluster has {key}: {theirs}, and the manifest has none"),
        Sign::MarkerChanges { key, theirs, ours, is_ordered: true } => {
            format!("{key} would go back from {theirs} to {ours}")
        }
        Sign::MarkerChanges { key, theirs, ours, .. } => {
            format!("{key} would change from {theirs} to {ours}, which cannot be ordered")
        }
    }
}

fn need(need: &Need) -> String {
    match need {
        Need::Field(path, version) => format!("{path} in {version}"),
        Need::Setting(what, value) => format!("the {what} {value}"),
        Need::Subresource(name, version) => format!("the {name} subresource in {version}"),
        Need::Version(version) => format!("the version {version}"),
    }
}

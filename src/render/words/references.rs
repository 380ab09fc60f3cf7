//! What else names a version that goes, or has gone.

use super::Scope;
use crate::{
    model::permissions::ADMISSION_GROUP,
    render::Voice,
    rules::{
        Reference,
        references::{AdmissionReference, Mending, Referrer, Role, Unsearched},
    },
    text::{first_few, list, printable, quote},
};

impl Scope<'_> {
    pub(super) fn reference(&self, Reference { referrer, versions, successor, is_past }: &Reference) -> String {
        let (is, would) = if *is_past { ("is not", "") } else { ("would no longer be", " would") };
        let version = format!("{}, which {is} served", list(versions));
        let way = |mending: &Mending, how: &str| match mending {
            Mending::Planned => format!("The migration {how}."),
            Mending::NotAsked if *is_past => format!("A migration {how}."),
            Mending::NotAsked => format!("Run this again with {}, which {how} first.", self.migrate()),
            Mending::Impossible(why) => {
                format!("That cannot be mended: {why}. Remove that cause, or accept it with {}", self.allow())
            }
        };
        match referrer {
            Referrer::Dependents(mending) if versions.is_empty() => format!(
                "an interrupted migration has left us the field manager of the ownerReferences of {}. {}",
                self.objects(),
                way(mending, "gives them back")
            ),
            Referrer::Dependents(mending) => format!(
                "the ownerReferences of {} name {version}. {}{}",
                self.objects(),
                match mending {
                    Mending::Planned => String::new(),
                    _ =>
                        format!("The garbage collector{} never collect them. ", if *is_past { " will" } else { would }),
                },
                way(mending, &format!("points them at {successor}"))
            ),
            Referrer::HelmRelease(release, mending) => format!(
                "the Helm release {release} has objects in {version}. {}Its chart must move to {successor} too. {}",
                match mending {
                    Mending::Planned => String::new(),
                    _ => format!("It {} be neither upgraded nor uninstalled. ", if *is_past { "can" } else { "could" }),
                },
                way(mending, "backs up Helm's record of it, and mends that")
            ),
            Referrer::Admission(AdmissionReference { resource, name, field, role, has_stand_in, .. }) => {
                let effect = match (role, is_past) {
                    (Role::Matches, false) => "It would silently stop matching these objects",
                    (Role::Matches, true) => "It no longer matches these objects",
                    (Role::Excludes, false) => "It would stop exempting these objects",
                    (Role::Excludes, true) => "It no longer exempts these objects",
                    (Role::Parameters, false) => "It would find no parameters",
                    (Role::Parameters, true) => "It finds no parameters",
                    (Role::Expression, false) => "That comparison would never hold again",
                    (Role::Expression, true) => "That comparison never holds",
                };
                let advice = match (has_stand_in, is_past) {
                    (true, _) => "Another webhook of that configuration matches them.".to_owned(),
                    (false, true) => format!("Check that it understands {successor}, and name that."),
                    (false, false) => {
                        format!(
                            "Check that it understands {successor} and name that, or accept this with {}",
                            self.allow()
                        )
                    }
                };
                format!("{field} of {resource}/{name} names {version}. {effect}. {advice}")
            }
        }
    }

    pub(super) fn admission_edit(&self, reference: &Reference) -> Option<String> {
        let Referrer::Admission(it @ AdmissionReference { has_stand_in: false, .. }) = &reference.referrer else {
            return None;
        };
        let object = quote(&format!("{}/{}", it.resource, it.name));
        Some(self.voice.shell.kubectl(&match &it.edit {
            Some(patch) => format!("patch {object} --type json -p {}", quote(&patch.to_string())),
            None => format!("edit {object}"),
        }))
    }
}

impl Voice {
    /// `None` if everything was looked at.
    pub fn unsearched(&self, kinds: &Unsearched) -> Option<String> {
        let (places, doctor) = (unsearched(kinds)?, self.shell.ours("doctor"));
        Some(format!("Not looked at: {places}. Afterwards, an administrator can look with: {doctor}"))
    }
}

pub(in crate::render) fn unsearched(kinds: &Unsearched) -> Option<String> {
    let all = || kinds.denied.iter().chain(&kinds.failed);
    let places = [
        all().any(|it| it == "secrets" || it.starts_with("the Helm release")).then(|| "Helm releases".to_owned()),
        all().any(|it| it.ends_with(ADMISSION_GROUP)).then(|| "admission configurations".to_owned()),
        Some("the ownerReferences of some kinds".to_owned()),
    ];
    let places = list(places.into_iter().flatten());
    (!kinds.is_empty()).then(|| printable(&format!("the versions named by {places} ({})", unlisted(kinds))))
}

/// "we may not list pods; we could not read secrets".
pub(super) fn unlisted(Unsearched { denied, failed }: &Unsearched) -> String {
    let causes = [(denied, "we may not list"), (failed, "we could not read")].into_iter().filter(|it| !it.0.is_empty());
    causes.map(|(kinds, cause)| format!("{cause} {}", first_few(kinds, kinds.len()))).collect::<Vec<_>>().join("; ")
}

/// What would let them be searched.
pub(super) fn way_to_list(Unsearched { denied, failed }: &Unsearched) -> &'static str {
    match (denied.is_empty(), failed.is_empty()) {
        (true, _) => "Start the webhook or the server that those lists need",
        (_, true) => "Run this as an administrator",
        _ => "Run this as an administrator, once those lists work",
    }
}

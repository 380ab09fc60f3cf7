//! A kind that its project has moved to another API group. Nothing moves its objects.
//!
//! Unrelated projects share kinds such as Certificate, so the bundle or the groups' names must link the two CRDs.

use super::Finding;
use crate::model::{Bundle, Live, Rule, Spec, Stamps, Tally, group};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Renamed {
    /// The old CRD.
    pub from: String,
    /// The new group.
    pub to: String,
    pub is_counted: bool,
}

/// Whether two CRDs' names differ only in the group.
pub(crate) fn are_namesakes(one: &str, other: &str) -> bool {
    one != other && one.split('.').next() == other.split('.').next()
}

/// Whether the project has moved to a domain of its own, as from `traefik.containo.us` to `traefik.io`.
pub(crate) fn is_move_to_own_domain(old: &str, new: &str) -> bool {
    let labels = |crd: &str| group(crd).split('.').map(|it| it.replace('-', "")).collect::<Vec<_>>();
    are_namesakes(old, new)
        && matches!((&labels(old)[..], &labels(new)[..]), ([project, .., host, _], [.., domain, top])
            if project == domain && host != domain && top.len() <= 3)
}

/// The CRD of `bundle` that replaces `old`, which the bundle does not have.
pub(crate) fn successor_in<'a>(bundle: &'a Bundle, old: &Live) -> Option<&'a Spec> {
    let is_orphan = Stamps::of(&old.definition).bundle == Some(&bundle.id().name);
    choose(old, bundle.manifests().iter().map(|it| (it.name(), it.spec(), is_orphan)))
}

/// The one of `others` that replaces `old`.
pub(super) fn successor_among<'a>(others: &'a [Live], old: &Live) -> Option<&'a Spec> {
    let ours = Stamps::of(&old.definition);
    let is_later = |other: &Live| {
        let theirs = Stamps::of(&other.definition);
        theirs.bundle == ours.bundle && ours.release().is_some_and(|it| Some(it) < theirs.release())
    };
    choose(old, others.iter().map(|it| (it.name(), it.spec(), is_later(it))))
}

/// `objects` is `None` if they could not be counted.
pub(crate) fn finding(old: &Live, new: &Spec, objects: Option<&Tally>) -> Option<Finding> {
    let cause = Renamed { from: old.name().to_owned(), to: new.group().to_owned(), is_counted: objects.is_some() };
    let finding = Finding::new(Rule::GroupRenamed, cause);
    match objects {
        Some(objects) => (!objects.is_empty()).then(|| finding.about(objects)),
        None => Some(finding),
    }
}

/// Each candidate comes with whether it is from a later release of the same bundle. Of several, none is chosen.
fn choose<'a>(old: &Live, candidates: impl Iterator<Item = (&'a str, &'a Spec, bool)>) -> Option<&'a Spec> {
    let mut fitting = candidates.filter(|(name, spec, is_later)| {
        spec.kind() == old.spec().kind()
            && (*is_later && are_namesakes(old.name(), name) || is_move_to_own_domain(old.name(), name))
    });
    fitting.next().filter(|_| fitting.next().is_none()).map(|(_, spec, _)| spec)
}

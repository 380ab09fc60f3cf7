//! Finds bundles that cannot be installed side by side.

use super::Member;
use crate::{
    bundle::Bundle,
    cli::exit::BadArguments,
    plan::names::{Claimant, Registry},
    text::{first_few, printable},
};

pub(super) fn check(members: &[Member]) -> Result<(), BadArguments> {
    let mut pairs =
        members.iter().enumerate().flat_map(|(index, later)| members[..index].iter().map(move |it| (it, later)));
    pairs.try_for_each(|(earlier, later)| match conflict(earlier, later) {
        Some(why) => Err(BadArguments(format!("{}: {}", later.entry.origin, printable(&why)))),
        None => Ok(()),
    })
}

fn conflict(earlier: &Member, later: &Member) -> Option<String> {
    let both = format!("the bundles {} and {} ({})", later.entry.name, earlier.entry.name, earlier.entry.origin);
    let is_shared =
        |crd: &&str| earlier.bundle.manifest(crd).is_some() && !earlier.bundle.selection().only_verifies(crd);
    let shared: Vec<&str> = later.bundle.own_crd_names().filter(is_shared).collect();
    if !shared.is_empty() {
        let crds = first_few(&shared, shared.len());
        return Some(format!("{both} both claim {crds}; list that under verifyOnly: or exclude: in one of the two"));
    }
    let taken = Registry::new(claimants(&earlier.bundle));
    claimants(&later.bundle).find_map(|claimant| {
        let finding = taken.conflicts(claimant).into_iter().next()?;
        Some(format!("{both} clash in {}: {}", claimant.crd, finding.message))
    })
}

fn claimants(bundle: &Bundle) -> impl Iterator<Item = Claimant<'_>> {
    let own = bundle.own_crd_names().filter_map(|name| bundle.manifest(name));
    own.map(|manifest| Claimant { crd: manifest.name(), wanted: Some(manifest.spec().names()), live: None })
}

//! Finds bundles that cannot be installed side by side.

use super::{Entry, Member};
use crate::{
    cli::BadArguments,
    model::{Bundle, Policy},
    render::Voice,
    rules::{Claimant, Registry},
    text::{first_few, printable},
};

type Listed<'a> = (&'a Entry, &'a Bundle);

pub(super) fn check(members: &[Member]) -> Result<(), BadArguments> {
    let listed: Vec<Listed<'_>> = members.iter().filter_map(|it| Some((it.entry.as_ref()?, &it.bundle))).collect();
    let mut pairs =
        listed.iter().enumerate().flat_map(|(index, later)| listed[..index].iter().map(move |it| (it, later)));
    pairs.try_for_each(|(earlier, later)| match conflict(*earlier, *later) {
        Some(why) => Err(BadArguments(format!("{}: {}", later.0.origin, printable(&why)))),
        None => Ok(()),
    })
}

fn conflict((first, earlier): Listed<'_>, (second, later): Listed<'_>) -> Option<String> {
    let both = format!("the bundles {} and {} ({})", second.name, first.name, first.origin);
    let is_shared = |crd: &&str| earlier.manifest(crd).is_some() && !earlier.selection().only_verifies(crd);
    let shared: Vec<&str> = later.own_crd_names().filter(is_shared).collect();
    if !shared.is_empty() {
        let crds = first_few(&shared, shared.len());
        return Some(format!("{both} both claim {crds}; list that under verifyOnly: or exclude: in one of the two"));
    }
    let taken = Registry::new(claimants(earlier));
    claimants(later).find_map(|claimant| {
        let finding = Voice::default()
            .findings(&taken.conflicts(claimant), claimant.crd, &Policy::default())
            .into_iter()
            .next()?;
        Some(format!("{both} clash in {}: {}", claimant.crd, finding.message))
    })
}

fn claimants(bundle: &Bundle) -> impl Iterator<Item = Claimant<'_>> {
    let own = bundle.own_crd_names().filter_map(|name| bundle.manifest(name));
    own.map(|manifest| Claimant { crd: manifest.name(), wanted: Some(manifest.spec().names()), live: None })
}

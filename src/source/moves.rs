//! Reads the `moves` of a `bundle.yaml`, and gives each to its CRD.

use std::collections::BTreeMap;

use super::yaml::{Node, tree::Content};
use crate::{
    model::{BundleError, Manifest, Move},
    schema::moves::Route,
};

const FORM: &str = "each move is a map with crd, from, and to or value";

/// Each with its line.
pub(super) fn read(list: &Node<'_>) -> Result<Vec<(Move, usize)>, BundleError> {
    if !matches!(list.content, Content::List(_)) {
        return Err(BundleError::at(list.line, format!("moves must be a list; {FORM}")));
    }
    list.items().iter().map(|entry| Ok((read_one(entry)?, entry.line))).collect()
}

fn read_one(entry: &Node<'_>) -> Result<Move, BundleError> {
    for (key, value) in entry.entries() {
        if !["crd", "from", "to", "value"].contains(&&**key) {
            return Err(BundleError::at(value.line, format!("unknown key {key:?}; {FORM}")));
        }
        if value.text().is_none() {
            return Err(BundleError::at(value.line, format!("{key} must be text; put it in quotes")));
        }
    }
    let [crd, from, to, value] = ["crd", "from", "to", "value"].map(|key| Some(entry.get(key)?.text()?.to_owned()));
    let (crd, from) = crd.zip(from).ok_or_else(|| BundleError::at(entry.line, FORM))?;
    Ok(Move { crd, from, to, value })
}

/// One that is given twice, as by the author and by the installer, counts once.
pub(super) fn add(manifests: &mut BTreeMap<String, Manifest>, it: Move) -> Result<(), BundleError> {
    Route::parse(&it).map_err(|why| BundleError::new(format!("{it}: {why}")))?;
    let stranger = || BundleError::new(format!("{it}: {:?} is not in the bundle; give a CRD's full name", it.crd));
    let moves = &mut manifests.get_mut(&it.crd).ok_or_else(stranger)?.moves;
    if !moves.contains(&it) {
        moves.push(it);
    }
    Ok(())
}

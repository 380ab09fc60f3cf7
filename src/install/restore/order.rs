//! In which order saved objects come, and which copy of each counts.

use std::{
    cmp::Reverse,
    collections::{HashMap, HashSet, hash_map::Entry},
    path::Path,
};

use super::sources::Source;
use crate::{backup::BackupError, model::Object};

/// An owner's owner, and so on. More would be a cycle.
const MAX_DEPTH: usize = 16;

#[derive(Default)]
pub(super) struct Order {
    /// The uids of the owners of each object that may be recreated and has any.
    owners: HashMap<String, Vec<String>>,
    /// Those objects that may be recreated, and the ones among them that own another.
    saved: HashSet<String>,
    owning: HashSet<String>,
    depths: HashMap<String, usize>,
    /// By source and line: the copies that a later one of the same part replaces.
    outdated: HashSet<(usize, usize)>,
    /// By source and line: the objects whose name is recreated from another copy.
    superseded: HashSet<(usize, usize)>,
    /// Objects whose name another has too, under the CRD's present scope.
    colliding: HashSet<String>,
}

impl Order {
    pub fn of(sources: &[Source<'_>]) -> Result<Self, BackupError> {
        let (mut order, mut best) = (Self::default(), HashMap::new());
        for (index, source) in sources.iter().enumerate() {
            let (mut lines, mut names) = (HashMap::new(), HashMap::new());
            for (line, object) in source.backup.objects(source.part)?.enumerate() {
                let object = object?;
                let uid = object.uid().to_owned();
                order.outdated.extend(lines.insert(uid.clone(), line).map(|earlier| (index, earlier)));
                let Some(destination) = source.destination.as_ref().ok().filter(|_| source.recreates) else { continue };
                let copy = (rank(source, &object), Reverse(index), line);
                match best.entry((source.crd(), object.name())) {
                    Entry::Vacant(slot) => drop(slot.insert(copy)),
                    Entry::Occupied(mut slot) => {
                        let (_, Reverse(index), line) = if copy > *slot.get() { slot.insert(copy) } else { copy };
                        order.superseded.insert((index, line));
                    }
                }
                if let Some(name) = destination.name_of(&object).filter(|name| *name != object.name())
                    && names.insert(name, uid.clone()).is_some_and(|other| other != uid)
                {
                    order.colliding.insert(uid.clone());
                }
                let owners: Vec<String> =
                    object.owner_references().iter().filter_map(|it| Some(it["uid"].as_str()?.to_owned())).collect();
                order.owning.extend(owners.clone());
                // The newest copy comes first.
                if !owners.is_empty() && !order.saved.contains(&uid) {
                    order.owners.insert(uid.clone(), owners);
                }
                order.saved.insert(uid);
            }
        }
        for _ in 0..MAX_DEPTH {
            let depth = |owners: &[String]| {
                owners.iter().filter(|it| order.saved.contains(*it)).map(|it| order.depth(it) + 1).max()
            };
            order.depths =
                order.owners.iter().filter_map(|(uid, owners)| Some((uid.clone(), depth(owners)?))).collect();
        }
        Ok(order)
    }

    fn depth(&self, uid: &str) -> usize {
        self.depths.get(uid).copied().unwrap_or(0)
    }

    pub fn deepest(&self) -> usize {
        self.depths.values().copied().max().unwrap_or(0)
    }

    pub fn is_due(&self, source: usize, line: usize, object: &Object, depth: usize) -> bool {
        self.depth(object.uid()) == depth && !self.outdated.contains(&(source, line))
    }

    pub fn is_superseded(&self, source: usize, line: usize) -> bool {
        self.superseded.contains(&(source, line))
    }

    pub fn is_owner(&self, object: &Object) -> bool {
        self.owning.contains(object.uid())
    }

    pub fn collides(&self, object: &Object) -> bool {
        self.colliding.contains(object.uid())
    }
}

/// The latest copy of an object is the best. With no webhook, of two that were read at once the longer shows more.
fn rank<'a>(source: &Source<'a>, object: &Object) -> (&'a Path, u128, usize) {
    let has_webhook = source.destination.as_ref().is_ok_and(|it| it.spec.has_webhook());
    let length = if has_webhook { 0 } else { object.text().len().saturating_sub(source.part.version().as_str().len()) };
    (source.backup.location(), object.resource_version().parse().unwrap_or(0), length)
}

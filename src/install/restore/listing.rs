//! Finds the live objects of a restore by one list, which costs the server a tenth of a read for each.
//!
//! It only saves work: whatever it does not know is read by itself.

use std::collections::{HashMap, HashSet, VecDeque};

use super::BATCH_BYTES;
use crate::{
    cluster::{Cluster, Collection, Pages},
    install::kinds,
    model::{Depth, Object, ObjectName},
};

/// Fewer are read one by one.
const MIN_WANTED: usize = 50;
const MAX_LISTED_FOR_EACH_WANTED: usize = 10;

/// `None` for an object that is known to be absent.
pub(super) type Found = HashMap<ObjectName, Option<Object>>;

/// Backups are in the order of a list, so it goes along with their batches and holds only a page more.
pub(super) struct Listing {
    /// `None` once it has ended, or was given up.
    pages: Option<Pages>,
    ahead: VecDeque<Object>,
    listed: HashSet<ObjectName>,
    is_whole: bool,
    most: usize,
}

impl Listing {
    pub fn new(cluster: &Cluster, collection: &Collection, wanted: usize) -> Self {
        Self {
            pages: Some(kinds::impatient(cluster).objects(collection, Depth::Content)),
            ahead: VecDeque::new(),
            listed: HashSet::new(),
            is_whole: false,
            most: wanted * MAX_LISTED_FOR_EACH_WANTED,
        }
    }

    /// What the list shows of `wanted`. That may be as old as the list's first page.
    pub async fn find(&mut self, mut wanted: HashSet<ObjectName>) -> Found {
        let (mut found, mut bytes) = (Found::new(), 0);
        // As text, since that is the order of etcd's keys.
        let last = wanted.iter().map(ObjectName::to_string).max().filter(|_| wanted.len() >= MIN_WANTED);
        while let Some(last) = &last
            && bytes < 2 * BATCH_BYTES
            && self.has_more().await
            && let Some(object) = self.ahead.pop_front_if(|it| it.name().to_string() <= *last)
        {
            if let Some(name) = wanted.take(&object.name()) {
                bytes += object.text().len();
                found.insert(name, Some(object));
            }
        }
        found.extend(wanted.into_iter().filter(|it| self.is_whole && !self.listed.contains(it)).map(|it| (it, None)));
        found
    }

    async fn has_more(&mut self) -> bool {
        while self.ahead.is_empty()
            && let Some(mut pages) = self.pages.take()
        {
            let Ok(Some(page)) = pages.next().await else { break };
            self.listed.extend(page.items.iter().map(Object::name));
            self.is_whole = pages.token().is_none();
            self.pages = (self.listed.len() + page.remaining() <= self.most).then_some(pages);
            self.ahead = page.items.into();
        }
        !self.ahead.is_empty()
    }
}

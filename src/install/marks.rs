//! Finds out by further dry runs which of the values that a rewrite replaced are a webhook's own marks.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;

use super::rewriter::Rewriter;
use crate::{
    change::migration::{Damage, Echoes, Patch, Replacement},
    cluster::{Collection, WriteMode},
    model::{Object, ObjectName},
};

/// These requests are made even if the run is ending, since a write that has landed is judged by them.
const TIME_LIMIT: Duration = Duration::from_secs(5);
/// Most times are written in whole seconds.
const TICK: Duration = Duration::from_millis(1100);
const MAX_ATTEMPTS: usize = 5;

/// By path. What is a mark in one object is one in all.
#[derive(Default)]
pub(super) struct Marks {
    known: BTreeSet<String>,
    /// Those for which the clock has been waited for.
    awaited: BTreeSet<String>,
}

impl Rewriter<'_> {
    /// What `answer` lacks of `read`, marks aside.
    pub async fn damage(&self, read: &Object, answer: &Object) -> Damage {
        let mut damage = self.rewriting.damage(read, answer);
        let mut open = damage.replacements(read, answer);
        if open.is_empty() {
            return damage;
        }
        let (spec, name) = (&self.rewriting.spec, read.name());
        let storage = spec.storage().filter(|it| spec.has_webhook() && **it != self.collection.version);
        let mut echoes = Echoes { is_converted: storage.is_some(), ..Echoes::default() };
        let Marks { known, awaited } = &mut *self.marks.lock().await;
        let mut is_settled = |open: &mut Vec<_>, echoes: &Echoes| {
            let is_mark = |it: &mut Replacement| known.contains(&it.path()) || it.is_mark(echoes);
            let found: Vec<String> = open.extract_if(.., is_mark).map(|it| it.path()).collect();
            known.extend(found);
            open.is_empty()
        };
        if let Some(storage) = storage.filter(|it| spec.serves(it) && !is_settled(&mut open, &echoes)) {
            echoes.unconverted = self.echo(&Collection::new(spec, storage), &name).await;
        }
        if !is_settled(&mut open, &echoes) {
            if open.iter().filter(|it| it.may_be_a_time() && awaited.insert(it.path())).count() > 0 {
                tokio::time::sleep(TICK).await;
            }
            echoes.repeated = self.echo(&self.collection, &name).await;
            is_settled(&mut open, &echoes);
        }
        damage.accept_lost_values(|path| known.contains(path));
        damage
    }

    /// The object as it is now, and the answer to a dry run that changes nothing.
    async fn echo(&self, collection: &Collection, name: &ObjectName) -> Option<(Value, Value)> {
        let cluster = self.cluster.regardless(TIME_LIMIT);
        for _ in 0..MAX_ATTEMPTS {
            let read = cluster.object(collection, name).await.ok()??;
            match cluster.rewrite(collection, name, Patch::empty(&read), WriteMode::DryRun).await {
                Err(error) if error.is_conflict() => {}
                answer => return Some((read.to_value(), answer.ok()?.to_value())),
            }
        }
        None
    }
}

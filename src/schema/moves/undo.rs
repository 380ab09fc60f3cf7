//! Takes out of an object what moves have written, for a restore. What they removed comes back as any lost value does.

use std::mem::discriminant;

use serde_json::Value;

use super::{Route, at, set};
use crate::{
    model::{Move, is_twin, managed_fields::unite, pointer},
    schema::merge::is_hollow,
};

#[derive(Default)]
pub(crate) struct Undo(Vec<Route>);

impl Undo {
    pub fn new(moves: &[Move]) -> Self {
        Self(moves.iter().filter_map(|it| Route::parse(it).ok()).collect())
    }

    pub fn concerns(&self, saved: &Value) -> bool {
        self.0.iter().any(|route| route.from.any(saved, |_| true))
    }

    /// A value that someone has changed since stays. Returns the paths of those that stay in a type of the new release.
    pub fn take_back(&self, saved: &Value, live: &mut Value) -> Vec<String> {
        let mut stuck = Vec::new();
        for route in &self.0 {
            for (value, _, to) in route.values(saved) {
                let Some(now) = at(live, &to).filter(|now| Some(*now) != at(saved, &to)) else { continue };
                if route.new_value(value, saved).as_ref() != Some(now) {
                    let is_retyped = route.to.is_none() && discriminant(now) != discriminant(value);
                    stuck.extend(is_retyped.then(|| route.from.text()));
                } else if let Some(earlier) = at(saved, &to) {
                    set(live, &to, earlier.clone());
                } else {
                    remove_with_new_maps(live, &to, saved);
                }
            }
        }
        stuck
    }

    /// `entries`, each also owning what it owned at `from` in `saved`.
    pub fn with_old_owners(&self, mut entries: Vec<Value>, saved: &[Value]) -> Vec<Value> {
        for (earlier, route) in saved.iter().flat_map(|earlier| self.0.iter().map(move |route| (earlier, route))) {
            let Some(fields) = route.source_in(&earlier["fieldsV1"]) else { continue };
            match entries.iter_mut().find(|it| is_twin(it, earlier)) {
                Some(entry) => unite(&mut entry["fieldsV1"], fields),
                None => {
                    let mut entry = earlier.clone();
                    entry["fieldsV1"] = fields;
                    entries.push(entry);
                }
            }
        }
        entries
    }
}

fn remove_with_new_maps(live: &mut Value, keys: &[String], saved: &Value) {
    let Some((key, parent)) = keys.split_last() else { return };
    let Some(map) = pointer(parent).resolve_mut(live).ok() else { return };
    map.as_object_mut().map(|fields| fields.remove(key));
    if is_hollow(map) && at(saved, parent).is_none() {
        remove_with_new_maps(live, parent, saved);
    }
}

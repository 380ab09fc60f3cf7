//! Finds the values that a saved object had and the object now lacks, where nothing has recorded a loss.

use serde_json::Value;

use super::{
    LostPath, Path,
    merge::{is_hollow, is_part_of},
    path::Segment,
};

pub(in crate::plan) fn absent(saved: &Value, live: &Value) -> Vec<LostPath> {
    let mut paths = Vec::new();
    find(saved, live, &Path::default(), &mut paths);
    paths.sort();
    paths.dedup();
    paths.iter().map(|path| LostPath::new(path, false)).collect()
}

fn find(saved: &Value, live: &Value, path: &Path, paths: &mut Vec<Path>) {
    match (saved, live) {
        (Value::Object(saved), Value::Object(live)) => {
            // Pruning never touches metadata.
            let fields = saved.iter().filter(|(name, _)| *name != "metadata" || !path.segments().is_empty());
            for (name, saved) in fields.filter(|(_, it)| !it.is_null() && !is_hollow(it)) {
                let path = path.join(Segment::Field(name.clone()));
                match live.get(name) {
                    Some(live) => find(saved, live, &path, paths),
                    None => paths.push(path),
                }
            }
        }
        // Pruning takes fields from items, and leaves the items in place.
        (Value::Array(saved), Value::Array(live)) if saved.len() == live.len() => {
            for (saved, live) in saved.iter().zip(live).filter(|(saved, live)| is_part_of(live, saved)) {
                find(saved, live, &path.join(Segment::Items), paths);
            }
        }
        _ => {}
    }
}

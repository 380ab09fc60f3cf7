//! Finds the values that a saved object had and the object now lacks, where nothing has recorded a loss.

use serde_json::Value;

use super::{
    LostPath, Path, Segment,
    merge::{is_hollow, is_part_of},
};

pub fn absent(saved: &Value, live: &Value) -> Vec<LostPath> {
    let mut paths = Vec::new();
    find(saved, live, &Path::default(), &mut paths);
    paths.sort();
    paths.dedup();
    paths.iter().map(|path| LostPath::new(path, false)).collect()
}

/// The fields outside `metadata` that the `fieldsV1` of a managedFields entry name.
pub fn owned_paths(fields: &Value) -> Vec<LostPath> {
    fn walk(fields: &Value, path: &Path, paths: &mut Vec<LostPath>) {
        for (key, inside) in fields.as_object().into_iter().flatten().filter(|(key, _)| *key != ".") {
            let segment = key.strip_prefix("f:").map_or(Segment::Items, |name| Segment::Field(name.to_owned()));
            match path.join(segment) {
                _ if key == "f:metadata" && path.segments().is_empty() => {}
                path if inside.as_object().is_none_or(|it| it.is_empty()) => paths.push(LostPath::new(&path, false)),
                path => walk(inside, &path, paths),
            }
        }
    }
    let mut paths = Vec::new();
    walk(fields, &Path::default(), &mut paths);
    paths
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

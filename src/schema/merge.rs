//! Puts the values that a saved object had at lost paths back into the object as it is now, and keeps later edits.

use std::collections::{BTreeSet, HashMap, HashSet};

use jsonptr::PointerBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{Node, Path, Segment, defaulted, schemas::pruned};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct LostPath {
    /// The path as reports print it.
    pub path: String,
    segments: Path,
    /// Whether the value may have stayed, with parts of it gone.
    is_partial: bool,
    /// Whether a default that shows there stays, because someone may have chosen it.
    #[serde(skip)]
    pub keeps_default: bool,
}

/// What a merge did with the lost paths, each named by its `LostPath::path`.
#[derive(Default)]
pub(crate) struct Merged {
    pub restored: BTreeSet<String>,
    /// Those with a value whose list item or parent is no longer to be found.
    pub unplaced: BTreeSet<String>,
    /// Those at which a default was kept.
    pub kept: BTreeSet<String>,
}

/// What is left of a lost path at some depth.
#[derive(Clone, Copy)]
struct Cursor<'a> {
    lost: &'a LostPath,
    rest: &'a [Segment],
}

impl LostPath {
    pub fn new(path: &Path, is_partial: bool) -> Self {
        Self { path: path.text(), segments: path.clone(), is_partial, keeps_default: false }
    }

    /// Whether the `fieldsV1` of a managedFields entry name this one value.
    pub fn is_owned(&self, fields: &Value) -> bool {
        self.segments.is_single() && !self.is_partial && self.segments.is_owned(fields, false)
    }

    /// Whether they name any value here, or a list or map around it.
    pub fn may_be_owned(&self, fields: &Value) -> bool {
        self.segments.is_owned(fields, true)
    }

    /// The JSON pointer of its value, if an object has at most one.
    pub fn pointer(&self) -> Option<PointerBuf> {
        let names =
            self.segments.segments().iter().map(|it| if let Segment::Field(name) = it { Some(name) } else { None });
        names.collect::<Option<Vec<_>>>().map(PointerBuf::from_tokens)
    }

    /// Gives `live` the value of `saved` here, if a webhook may have replaced that.
    pub fn undo_replacement(&self, saved: &Value, live: &mut Value) {
        if let Some(pointer) = self.pointer().filter(|_| self.is_partial)
            && let Some((saved, live)) = pointer.resolve(saved).ok().zip(pointer.resolve_mut(live).ok())
            && !is_part_of(saved, live)
        {
            saved.clone_into(live);
        }
    }

    /// Parses the path of a field that a webhook drops, as a finding prints it.
    pub fn parse(path: &str) -> Option<Self> {
        Some(Self::new(&Path::parse(path).filter(Path::is_single)?, true))
    }
}

/// `schema` is the one that `live` was read under.
pub fn merge(saved: &Value, live: &mut Value, schema: &Value, lost: &[LostPath]) -> Merged {
    let cursors: Vec<_> = lost.iter().map(|lost| Cursor { lost, rest: lost.segments.segments() }).collect();
    let mut merged = Merged::default();
    merged.value(saved, live, Some(Node::root(schema, true)), &cursors);
    merged
}

/// Whether `schema` prunes none of the `lost` paths.
pub fn holds(schema: &Value, lost: &[LostPath]) -> bool {
    lost.iter().all(|lost| Node::root(schema, true).at(&lost.segments).is_some())
}

impl Merged {
    fn value(&mut self, saved: &Value, live: &mut Value, node: Option<Node<'_>>, cursors: &[Cursor<'_>]) {
        // Once the field is back in the schema, its default shows in place of the lost value.
        let default = node.and_then(|it| it.default_value());
        let is_lost = |it: &&Cursor<'_>| {
            it.rest.is_empty() && (default.as_ref() == Some(live) || it.lost.is_partial && is_part_of(live, saved))
        };
        match cursors.iter().find(is_lost).filter(|_| saved != live).map(|cursor| cursor.lost) {
            Some(lost) if lost.keeps_default && default.as_ref() == Some(live) => {
                self.kept.insert(lost.path.clone());
            }
            Some(lost) => {
                saved.clone_into(live);
                self.restored.insert(lost.path.clone());
            }
            None => {}
        }
        match (saved, live) {
            (Value::Object(saved), Value::Object(live)) => self.fields(saved, live, node, cursors),
            (Value::Array(saved), Value::Array(live)) => self.items(saved, live, node, &into_items(cursors)),
            _ => self.lose_track(saved, &cursors.iter().copied().filter(|it| !it.rest.is_empty()).collect::<Vec<_>>()),
        }
    }

    fn fields(
        &mut self,
        saved: &Map<String, Value>,
        live: &mut Map<String, Value>,
        node: Option<Node<'_>>,
        cursors: &[Cursor<'_>],
    ) {
        let into_field = into_fields(cursors);
        for (name, saved) in saved {
            let below = into_field(name);
            match live.get_mut(name) {
                _ if below.is_empty() => {}
                Some(live) => self.value(saved, live, node.and_then(|it| it.field(name)), &below),
                // Clients also drop a map that has been left empty.
                None if without(saved, &below).is_none_or(|rest| rest != *saved && is_hollow(&rest)) => {
                    live.insert(name.clone(), saved.clone());
                    self.restored.extend(held(saved, &below));
                }
                None => self.lose_track(saved, &below),
            }
        }
    }

    fn items(&mut self, saved: &[Value], live: &mut [Value], list: Option<Node<'_>>, cursors: &[Cursor<'_>]) {
        if cursors.is_empty() {
            return;
        }
        let node = list.map(|list| list.items());
        let keys = list.and_then(|list| list.get("x-kubernetes-list-map-keys").as_array());
        let by_keys = |item: &Value| keys?.iter().map(|key| item.get(key.as_str()?).cloned()).collect();
        let by_content = |item: &Value| {
            let item = node.map_or_else(|| item.clone(), |node| defaulted(pruned(item, node), node.schema));
            Some(without(&item, cursors).unwrap_or_default())
        };
        let shared: HashSet<Value> = [saved, live].into_iter().flat_map(repeated_names).cloned().collect();
        let by_name = |item: &Value| item.get("name").filter(|it| keys.is_none() && !shared.contains(it)).cloned();
        // An item that has its values back already needs nothing, however it has been edited.
        let by_values = |item: &Value| Some(at(item, cursors)).filter(|it| !it.is_empty()).map(Value::from);
        for (saved, partner) in saved.iter().zip(pair(saved, live, &[&by_keys, &by_content, &by_name, &by_values])) {
            match partner {
                Some(index) => self.value(saved, &mut live[index], node, cursors),
                None => self.lose_track(saved, cursors),
            }
        }
    }

    fn lose_track(&mut self, saved: &Value, cursors: &[Cursor<'_>]) {
        self.unplaced.extend(held(saved, cursors));
    }
}

type Identity<'a> = &'a dyn Fn(&Value) -> Option<Value>;

/// Each saved item's place in `live`, by the first identity that tells. Alike items pair in order, and only if there are
/// as many as there were: a guess would give an item another's value.
fn pair(saved: &[Value], live: &[Value], identities: &[Identity<'_>]) -> Vec<Option<usize>> {
    let (mut partners, mut is_taken) = (vec![None; saved.len()], vec![false; live.len()]);
    for identity in identities {
        let mut groups: HashMap<Value, [Vec<usize>; 2]> = HashMap::new();
        let open_saved = saved.iter().enumerate().filter(|(index, _)| partners[*index].is_none()).map(|it| (0, it));
        let open_live = live.iter().enumerate().filter(|(index, _)| !is_taken[*index]).map(|it| (1, it));
        for (side, (index, item)) in open_saved.chain(open_live) {
            if let Some(identity) = identity(item) {
                groups.entry(identity).or_default()[side].push(index);
            }
        }
        for [saved, live] in groups.into_values().filter(|[saved, live]| saved.len() == live.len()) {
            for (saved, live) in saved.into_iter().zip(live) {
                (partners[saved], is_taken[live]) = (Some(live), true);
            }
        }
    }
    partners
}

fn repeated_names(items: &[Value]) -> impl Iterator<Item = &Value> {
    let mut seen = HashSet::new();
    items.iter().filter_map(|item| item.get("name")).filter(move |name| !seen.insert(*name))
}

fn advance<'a>(cursors: &[Cursor<'a>], is_taken: impl Fn(&Segment) -> bool) -> Vec<Cursor<'a>> {
    let step = |it: &Cursor<'a>| {
        it.rest.split_first().filter(|(first, _)| is_taken(first)).map(|(_, rest)| Cursor { rest, ..*it })
    };
    cursors.iter().filter_map(step).collect()
}

/// Gives the cursors that lead into a field, in their order. A map can have thousands of fields, each with a cursor.
fn into_fields<'a>(cursors: &[Cursor<'a>]) -> impl Fn(&str) -> Vec<Cursor<'a>> {
    let (mut named, mut others) = (HashMap::<&str, Vec<usize>>::new(), Vec::new());
    for (index, cursor) in cursors.iter().enumerate() {
        match cursor.rest.first() {
            Some(Segment::Field(name)) => named.entry(name).or_default().push(index),
            _ => others.push(index),
        }
    }
    move |name| {
        let indices: BTreeSet<usize> = named.get(name).into_iter().flatten().chain(&others).copied().collect();
        advance(&indices.into_iter().map(|index| cursors[index]).collect::<Vec<_>>(), |segment| segment.covers(name))
    }
}

fn into_items<'a>(cursors: &[Cursor<'a>]) -> Vec<Cursor<'a>> {
    advance(cursors, |segment| *segment == Segment::Items)
}

/// `value` without what is at the cursors. `None` if that is all of it.
fn without(value: &Value, cursors: &[Cursor<'_>]) -> Option<Value> {
    Some(match value {
        _ if cursors.iter().any(|it| it.rest.is_empty()) => return None,
        _ if cursors.is_empty() => value.clone(),
        Value::Object(fields) => {
            let into_field = into_fields(cursors);
            fields.iter().filter_map(|(name, it)| Some((name, without(it, &into_field(name))?))).collect()
        }
        Value::Array(items) => items.iter().filter_map(|item| without(item, &into_items(cursors))).collect(),
        scalar => scalar.clone(),
    })
}

/// What `value` has at the cursors, each with its path.
fn at(value: &Value, cursors: &[Cursor<'_>]) -> Vec<Value> {
    match (value, cursors.iter().find(|it| it.rest.is_empty())) {
        (_, Some(cursor)) => vec![json!([cursor.lost.path, value])],
        _ if cursors.is_empty() => Vec::new(),
        (Value::Object(fields), _) => {
            let into_field = into_fields(cursors);
            fields.iter().flat_map(|(name, it)| at(it, &into_field(name))).collect()
        }
        (Value::Array(items), _) => items.iter().flat_map(|item| at(item, &into_items(cursors))).collect(),
        _ => Vec::new(),
    }
}

/// The paths at which `value` has something.
fn held(value: &Value, cursors: &[Cursor<'_>]) -> Vec<String> {
    let mut paths: Vec<String> =
        cursors.iter().filter(|it| it.rest.is_empty()).map(|it| it.lost.path.clone()).collect();
    match value {
        _ if paths.len() == cursors.len() => {}
        Value::Object(fields) => {
            let into_field = into_fields(cursors);
            paths.extend(fields.iter().flat_map(|(name, it)| held(it, &into_field(name))));
        }
        Value::Array(items) => paths.extend(items.iter().flat_map(|item| held(item, &into_items(cursors)))),
        _ => {}
    }
    paths
}

pub(super) fn is_hollow(value: &Value) -> bool {
    value.as_object().is_some_and(|fields| fields.values().all(is_hollow))
}

/// Whether `part` is `whole` with some fields or items taken out.
pub(super) fn is_part_of(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Object(part), Value::Object(whole)) => {
            part.iter().all(|(key, part)| whole.get(key).is_some_and(|it| is_part_of(part, it)))
        }
        (Value::Array(part), Value::Array(whole)) => {
            let mut whole = whole.iter();
            part.iter().all(|part| whole.any(|it| is_part_of(part, it)))
        }
        _ => part == whole,
    }
}

//! Guesses which new field a dropped one has become. A wrong guess sends values to a field that means something else,
//! so it takes good evidence.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
};

use serde_json::{Map, Value};

use super::{Node, Path, SchemaChange, Schemas, Segment, schemas::find_added, structure, types::Type};

/// How alike two descriptions of one field are at least, by their pairs of letters.
const MIN_LIKENESS: f64 = 0.6;

/// Last words of a name that add no meaning.
const ENDINGS: [&str; 3] = ["", "ref", "name"];

/// What every guess needs, worked out once, because a release can drop thousands of fields.
pub(super) struct Leads {
    /// The new fields, by the `outline` of their names.
    added: HashMap<String, Vec<Path>>,
    /// Of every version.
    schemas: Vec<Arc<Value>>,
}

impl Leads {
    fn of(schemas: &Schemas) -> Self {
        let ([old, new], mut paths, mut added) = (schemas.roots(), Vec::new(), HashMap::<_, Vec<_>>::new());
        find_added(&Path::default(), Some(old), new, &mut paths);
        for path in paths {
            added.entry(path.split_field().map(|(_, name)| outline(name)).unwrap_or_default()).or_default().push(path);
        }
        Self { added, schemas: schemas.versions.iter().map(|version| version.shared_schema()).collect() }
    }

    /// At least all those whose name `is_respelt` from `name`.
    fn added_like(&self, name: &str) -> Vec<&Path> {
        let name = plain(name);
        let longer = ENDINGS.iter().map(|ending| outline(&format!("{name}{ending}")));
        let shorter = ENDINGS.iter().filter_map(|ending| name.strip_suffix(ending)).map(outline);
        longer.chain(shorter).collect::<BTreeSet<_>>().iter().filter_map(|it| self.added.get(it)).flatten().collect()
    }

    fn has_both(&self, one: &Path, other: &Path) -> bool {
        let has = |schema, path| Node::root(schema, true).at(path).is_some_and(|it| it.has_schema());
        self.schemas.iter().any(|schema| has(schema, one) && has(schema, other))
    }
}

impl Schemas {
    /// The only new field of the same shape that is beside `dropped` with nearly its name, or has its very name in a
    /// map around or inside its own. No version may have both.
    pub fn successor(&self, dropped: &Path) -> Option<Path> {
        let ([old, new], (parent, name)) = (self.roots(), dropped.split_field()?);
        let leads = self.leads.get_or_init(|| Leads::of(self));
        let (was, mut added) = (old.at(dropped)?, leads.added_like(name));
        let lists = |path: &Path| path.segments().iter().filter(|it| **it == Segment::Items).count();
        added.retain(|path| {
            let is_named_so = path.split_field().is_some_and(|(around, theirs)| match around == parent {
                true => is_respelt(name, theirs),
                false => theirs == name && around.overlaps(&parent) && lists(&around) == lists(&parent),
            });
            is_named_so
                && path.is_in_status() == dropped.is_in_status()
                && new.at(path).is_some_and(|now| is_same_shape(was, now) && is_described_alike(was, now))
        });
        added.pop().filter(|path| added.is_empty() && !leads.has_both(dropped, path)).cloned()
    }
}

/// Whether `now` has the type of `was`, and holds all that it held.
fn is_same_shape(was: Node<'_>, now: Node<'_>) -> bool {
    let has_fields = |node: Node<'_>| node.get("properties").as_object().is_some_and(|it| !Map::is_empty(it));
    Type::of(was) == Type::of(now)
        && has_fields(was) == has_fields(now)
        && !structure::changes(was, now).iter().any(SchemaChange::is_loss)
}

fn is_described_alike(was: Node<'_>, now: Node<'_>) -> bool {
    let [was, now] = [was, now].map(|node| node.get("description").as_str().map(str::to_lowercase));
    was.zip(now).is_none_or(|(was, now)| strsim::sorensen_dice(&was, &now) >= MIN_LIKENESS)
}

/// Equal but for case and separators, a last word that adds no meaning, or one vowel or doubled letter. Other small
/// differences tell fields apart, as in `minReplicas` and `maxReplicas`, or `httpPort` and `httpsPort`.
fn is_respelt(one: &str, other: &str) -> bool {
    let mut names = [one, other].map(plain);
    names.sort_by_key(String::len);
    let [short, long] = &names;
    let is_slip = |(at, letter): (usize, char)| {
        let (before, after) = (&long[..at], &long[at + letter.len_utf8()..]);
        ("aeiou".contains(letter) || before.ends_with(letter)) && format!("{before}{after}") == *short
    };
    long.strip_prefix(short.as_str()).is_some_and(|rest| ENDINGS.contains(&rest))
        || short.len() >= 5 && long.char_indices().any(is_slip)
}

fn plain(name: &str) -> String {
    name.replace(['-', '_'], "").to_lowercase()
}

/// What no slip changes: the name without vowels and doubled letters.
fn outline(name: &str) -> String {
    let mut letters: Vec<char> = plain(name).chars().filter(|it| !"aeiou".contains(*it)).collect();
    letters.dedup();
    letters.into_iter().collect()
}

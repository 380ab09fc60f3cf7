//! Carries an object's values to their places in a new release. The cluster's objects and the files in Git both go
//! through here.

mod check;
mod interim;
mod owners;
mod route;
mod undo;

use std::fmt;

use serde_json::{Map, Value};

pub(crate) use self::{
    check::{Flaw, flaws},
    route::{Keys, Route},
    undo::Undo,
};
use super::{LostPath, Node, Path, defaulted, types::Type};
use crate::model::{Move, Spec, pointer};

/// A CRD's moves, for one target.
pub(crate) struct Carrier {
    routes: Vec<Route>,
    /// For each route, what shows at `from` and at its destination where nothing was set.
    defaults: Vec<[Vec<Value>; 2]>,
    /// The target's, in the version that stores objects.
    schema: Value,
}

/// An object after its moves.
pub(crate) struct Carried {
    pub object: Value,
    pub steps: Vec<Step>,
}

/// What one move has done to one value.
pub(crate) struct Step {
    pub route: usize,
    pub edit: Edit,
}

pub(crate) struct Edit {
    pub from: Keys,
    pub to: Keys,
    /// What it has removed: the value, with the maps that this has left empty and the new schema lacks.
    pub removed: Option<Keys>,
    /// What it has written: the value, with the maps that it has made for it.
    pub written: Option<Keys>,
}

/// Why an object cannot be moved.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Stuck {
    pub route: usize,
    pub obstacle: Obstacle,
    /// Of the value at `from`.
    pub keys: Keys,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Obstacle {
    /// The expression ends in an error.
    Error,
    /// `to` holds another value, or lies in something that is no map.
    Occupied,
    /// The new value has no place, or not the type of its place.
    WrongType,
}

impl Carrier {
    /// With `old`, only the moves that could find a value under it. `None` if there are none, or a webhook converts.
    pub fn new(moves: &[Move], old: Option<&Spec>, new: &Spec) -> Option<Self> {
        if moves.is_empty() || new.has_webhook() || old.is_some_and(Spec::has_webhook) {
            return None;
        }
        let (schema, earlier) = (stored_schema(new), old.map(schemas));
        let could_find = |route: &Route| {
            let wanted = root(&schema).at(&route.from).filter(|_| route.to.is_none()).map(Type::of);
            let has_it = |it: &Value| {
                root(it).at(&route.from).is_some_and(|it| wanted.is_none_or(|to| !to.includes(Type::of(it))))
            };
            earlier.as_ref().is_none_or(|all| all.iter().any(has_it))
        };
        let routes: Vec<Route> = moves.iter().filter_map(|it| Route::parse(it).ok()).filter(could_find).collect();
        let defaults_at = |path: &Path| {
            let all = earlier.iter().flatten().chain([&schema]).filter(|_| old.is_some());
            all.filter_map(|it| root(it).at(path)?.default_value()).collect()
        };
        let defaults = routes.iter().map(|it| [defaults_at(&it.from), defaults_at(it.destination())]).collect();
        (!routes.is_empty()).then_some(Self { routes, defaults, schema })
    }

    pub fn routes(&self) -> &[Route] {
        &self.routes
    }

    pub fn is_due(&self, object: &Value) -> bool {
        self.routes.iter().any(|route| route.from.any(object, |value| self.must_move(route, value)))
    }

    /// The keys of each value that `object` has at a `from`, with its route and whether it has still to move.
    pub fn sources(&self, object: &Value) -> Vec<(&Route, Keys, bool)> {
        let found = self.routes.iter().flat_map(|route| route.values(object).into_iter().map(move |it| (route, it)));
        found.map(|(route, (value, keys, _))| (route, keys, self.must_move(route, value))).collect()
    }

    /// Every expression sees `object` as it is. `overwrites` says whether `from` is known to be later than a value at
    /// `to`.
    pub fn carry(&self, object: &Value, overwrites: impl Fn(&Route) -> bool) -> Result<Carried, Stuck> {
        self.carry_values(object, overwrites, true)
    }

    /// For an object that has moved before. An old default at `from` is then a client's choice, like any other value.
    pub fn carry_again(&self, object: &Value, overwrites: impl Fn(&Route) -> bool) -> Result<Carried, Stuck> {
        self.carry_values(object, overwrites, false)
    }

    fn carry_values(
        &self,
        object: &Value,
        overwrites: impl Fn(&Route) -> bool,
        may_be_unset: bool,
    ) -> Result<Carried, Stuck> {
        let mut carried = Carried { object: object.clone(), steps: Vec::new() };
        for (index, route) in self.routes.iter().enumerate() {
            let due = route.values(object).into_iter().filter(|(value, ..)| self.must_move(route, value));
            for (value, from, to) in due {
                let stuck = |obstacle| Stuck { route: index, obstacle, keys: from.clone() };
                let new = route.new_value(value, object).ok_or_else(|| stuck(Obstacle::Error))?;
                let place = root(&self.schema).at(route.destination());
                if !new.is_null() && !place.is_some_and(|it| Type::of(it).accepts(&new)) {
                    return Err(stuck(Obstacle::WrongType));
                }
                let [old_defaults, new_defaults] = &self.defaults[index];
                let (before, now) = (at(object, &to), at(&carried.object, &to));
                let is_written = match now.filter(|_| route.to.is_some()) {
                    _ if new.is_null() => false,
                    None => true,
                    Some(now) if *now == new => false,
                    // Another item of a list has given it another value.
                    Some(_) if now != before => return Err(stuck(Obstacle::Occupied)),
                    Some(now) if new_defaults.contains(now) => true,
                    Some(_) if may_be_unset && old_defaults.contains(value) => false,
                    Some(_) if overwrites(route) => true,
                    Some(_) => return Err(stuck(Obstacle::Occupied)),
                };
                let written =
                    is_written.then(|| set(&mut carried.object, &to, new).ok_or_else(|| stuck(Obstacle::Occupied)));
                let removed =
                    (route.to.is_some() || !is_written).then(|| self.remove(&mut carried.object, route, &from));
                let removed = removed.map(|it| it.ok_or_else(|| stuck(Obstacle::WrongType))).transpose()?;
                let written = written.transpose()?;
                carried.steps.push(Step { route: index, edit: Edit { from, to, removed, written } });
            }
        }
        Ok(carried)
    }

    /// With the target's defaults, which the server adds to what a move writes.
    pub fn as_stored(&self, object: &Value) -> Value {
        defaulted(object.clone(), &self.schema)
    }

    /// The values that a rewrite must store before their defaults go, or they would not be there to move.
    pub fn old_defaults(&self) -> Vec<(Path, Value)> {
        let routes = self.routes.iter().zip(&self.defaults).filter(|(route, _)| route.to.is_some());
        routes.flat_map(|(route, [old, _])| old.iter().map(|it| (route.from.clone(), it.clone()))).collect()
    }

    /// What a restore must put back.
    pub fn lost_paths(&self) -> Vec<LostPath> {
        self.routes.iter().map(|route| LostPath::new(&route.from, false)).collect()
    }

    /// Whether the moves leave nothing at `path` of what `old` allows there.
    pub fn empties(&self, path: &Path, old: &Spec) -> bool {
        schemas(old).iter().all(|schema| root(schema).at(path).is_none_or(|node| self.empties_node(path, node)))
    }

    /// Whether a value at `path`, which is as a finding prints it, may be one that has still to move.
    pub fn may_carry(&self, path: &str) -> bool {
        Path::parse(path).is_some_and(|path| self.routes.iter().any(|route| route.from.overlaps(&path)))
    }

    fn empties_node(&self, path: &Path, node: Node<'_>) -> bool {
        let is_emptied = |name: &String| {
            node.field(name)
                .is_some_and(|field| self.empties_node(&path.join(super::Segment::Field(name.clone())), field))
        };
        self.routes.iter().any(|route| path.is_within(&route.from))
            || node.other_keys().is_none() && node.field_names().next().is_some() && node.field_names().all(is_emptied)
    }

    /// A value that stays in place shows by its type whether it has moved.
    fn must_move(&self, route: &Route, value: &Value) -> bool {
        route.to.is_some() || root(&self.schema).at(&route.from).is_none_or(|place| !Type::of(place).accepts(value))
    }

    /// Returns the keys of what has gone. `None` for an item of a list.
    fn remove(&self, object: &mut Value, route: &Route, keys: &[String]) -> Option<Keys> {
        let is_dropped = |depth: usize| root(&self.schema).at(&Path::of(&route.from.segments()[..depth])).is_none();
        let is_only_child =
            |depth: usize| at(object, &keys[..depth]).and_then(Value::as_object).is_some_and(|it| it.len() == 1);
        let is_field = |depth: usize| at(object, &keys[..depth - 1]).is_some_and(Value::is_object);
        let emptied =
            (1..keys.len()).rev().take_while(|&it| is_only_child(it) && is_field(it) && is_dropped(it)).count();
        let (key, parent) = keys[..keys.len() - emptied].split_last()?;
        pointer(parent).resolve_mut(object).ok()?.as_object_mut()?.remove(key);
        Some(keys[..keys.len() - emptied].to_vec())
    }
}

impl fmt::Debug for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.routes.iter().map(|route| &route.declared)).finish()
    }
}

fn root(schema: &Value) -> Node<'_> {
    Node::root(schema, true)
}

fn stored_schema(spec: &Spec) -> Value {
    spec.storage().and_then(|name| spec.version(name)).map(|it| it.open_api_schema()).unwrap_or_default()
}

fn schemas(spec: &Spec) -> Vec<Value> {
    spec.versions.iter().map(|version| version.open_api_schema()).collect()
}

/// A null counts as absent.
fn at<'a>(object: &'a Value, keys: &[String]) -> Option<&'a Value> {
    pointer(keys).resolve(object).ok().filter(|value| !value.is_null())
}

/// Makes maps on the way, and returns the keys of the outermost thing that is new. `None` if something else is in the way.
fn set(object: &mut Value, keys: &[String], value: Value) -> Option<Keys> {
    let known = (0..keys.len()).rfind(|&depth| at(object, &keys[..depth]).is_some())?;
    let nested = keys[known + 1..].iter().rfold(value, |inside, key| Map::from_iter([(key.clone(), inside)]).into());
    match pointer(&keys[..known]).resolve_mut(object).ok()? {
        Value::Object(fields) => drop(fields.insert(keys[known].clone(), nested)),
        Value::Array(items) => *items.get_mut(keys[known].parse::<usize>().ok()?)? = nested,
        _ => return None,
    }
    Some(keys[..=known].to_vec())
}

//! What the schemas alone show to be wrong with a CRD's moves.

use serde_json::Value;

use super::{Route, root, schemas, stored_schema};
use crate::{
    model::{Move, Spec},
    schema::{Node, Path, Segment, structure, types::Type},
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Flaw {
    /// The old release has neither `from` nor `to`.
    NoSource,
    NoDestination,
    /// Some value of `from` would not fit `to`. The text is a schema change's summary.
    Misfit(String),
    /// In place, and the new schema takes any type, so that nothing shows whether a value has moved.
    Untyped,
    /// The new release gives `from` a default or requires it, so it cannot go.
    StaysSet,
    IsListKey,
    Unevaluable,
    /// Both take from one place, or both write to one.
    Overlaps(Move),
    /// The other's `to`, or its own, overlaps its `from`.
    Follows(Move),
}

/// `old` is the release before, for its author. A cluster may be at any release, so it says nothing about a typo.
pub(crate) fn flaws(moves: &[Move], old: Option<&Spec>, new: &Spec) -> Vec<(Move, Flaw)> {
    let routes: Vec<Route> = moves.iter().filter_map(|it| Route::parse(it).ok()).collect();
    let (schema, earlier) = (stored_schema(new), old.map(schemas).unwrap_or_default());
    let flaw = |(index, route): (usize, &Route)| {
        let overlap = routes[..index]
            .iter()
            .find(|it| it.from.overlaps(&route.from) || it.destination().overlaps(route.destination()));
        let earlier_step = routes.iter().find(|it| it.to.as_ref().is_some_and(|to| to.overlaps(&route.from)));
        let flaw = (overlap.map(|it| Flaw::Overlaps(it.declared.clone())))
            .or_else(|| earlier_step.map(|it| Flaw::Follows(it.declared.clone())))
            .or_else(|| (!route.can_be_evaluated()).then_some(Flaw::Unevaluable))
            .or_else(|| under_new(route, &schema))
            .or_else(|| old.and_then(|_| under_old(route, &earlier, &schema)));
        Some((route.declared.clone(), flaw?))
    };
    routes.iter().enumerate().filter_map(flaw).collect()
}

fn under_new(route: &Route, schema: &Value) -> Option<Flaw> {
    let is_required = || {
        let (parent, name) = route.from.split_field()?;
        Some(root(schema).at(&parent)?.get("required").as_array()?.iter().any(|it| it == name))
    };
    let stays =
        root(schema).at(&route.from).is_some_and(|it| it.default_value().is_some()) || is_required() == Some(true);
    match &route.to {
        Some(to) if root(schema).at(to).is_none() => Some(Flaw::NoDestination),
        Some(_) if stays => Some(Flaw::StaysSet),
        None if root(schema).at(&route.from).is_some_and(|it| Type::of(it) == Type::Any) => Some(Flaw::Untyped),
        _ => is_list_key(route.destination(), schema).then_some(Flaw::IsListKey),
    }
}

fn under_old(route: &Route, earlier: &[Value], schema: &Value) -> Option<Flaw> {
    let sources: Vec<Node<'_>> = earlier.iter().filter_map(|it| root(it).at(&route.from)).collect();
    let is_made =
        route.to.as_ref().is_none_or(|to| earlier.iter().any(|it| root(it).at(to).is_some_and(|it| it.has_schema())));
    if sources.is_empty() {
        return (!is_made).then_some(Flaw::NoSource);
    }
    if earlier.iter().any(|it| is_list_key(&route.from, it)) {
        return Some(Flaw::IsListKey);
    }
    let place = root(schema).at(route.destination()).filter(|_| route.declared.value.is_none())?;
    let changes = sources
        .iter()
        .filter(|it| it.has_schema())
        .flat_map(|it| structure::changes_at(route.destination(), *it, place));
    changes.filter(|it| it.is_loss() && !it.only_drops_null()).map(|it| Flaw::Misfit(it.summary)).next()
}

/// The server requires a key in each item, so no interim definition could take items of both forms.
fn is_list_key(path: &Path, schema: &Value) -> bool {
    let [list @ .., Segment::Items, Segment::Field(name)] = path.segments() else { return false };
    let keys = root(schema).at(&Path::of(list)).and_then(|it| it.get("x-kubernetes-list-map-keys").as_array());
    keys.is_some_and(|keys| keys.iter().any(|key| key == name))
}

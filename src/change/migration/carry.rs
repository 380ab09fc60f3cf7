//! The write that makes one stored object's moves.

use serde_json::Value;

use crate::{
    change::{Resume, Update},
    model::{Checkpoint, LAST_APPLIED, Live, Milestone, Object, Spec, handover, managed_fields::unite},
    schema::moves::{Carried, Carrier, Route, Stuck},
};

/// What is known of an object that has a value both at `from` and at `to`.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum History {
    /// The migration has moved no object, so someone has set both.
    Unmoved,
    Moving,
    /// So an old client has written `from` again.
    Moved,
}

impl Update {
    pub fn history(&self, live: &Live) -> History {
        match self.resume() {
            Resume::No => History::Unmoved,
            _ if Checkpoint::of(live, self).reached >= Milestone::Moved => History::Moved,
            _ => History::Moving,
        }
    }
}

/// `content` is that of `object`.
pub(crate) fn carry(carrier: &Carrier, object: &Object, content: &Value, history: History) -> Result<Carried, Stuck> {
    let overwrites = |route: &Route| history != History::Unmoved && is_source_later(route, object, history);
    if history == History::Moved || handover::is_pending(object) {
        carrier.carry_again(content, overwrites)
    } else {
        carrier.carry(content, overwrites)
    }
}

/// managedFields tell the time in seconds, and once for all that a manager owns.
fn is_source_later(route: &Route, object: &Object, history: History) -> bool {
    let entries = object.managed_fields();
    let [from, to] = [&route.from, route.destination()].map(|path| {
        entries.iter().filter(|it| path.is_owned(&it["fieldsV1"], true)).filter_map(|it| it["time"].as_str()).max()
    });
    // An apply of `from` replaces its manager's entry, claim and all, and leaves `to` with the write that moved it.
    let mut owners = entries.iter().filter(|it| route.destination().is_owned(&it["fieldsV1"], true)).peekable();
    let is_ours = owners.peek().is_some() && owners.all(handover::is_our_write);
    handover::is_pending(object) || is_ours || from > to || from == to && history == History::Moved
}

/// Moves kubectl's copy of the object too, and claims for each field manager what the write will take from it.
pub(crate) fn with_metadata(carrier: &Carrier, Carried { mut object, steps }: Carried, target: &Spec) -> Value {
    let annotation = format!("f:{LAST_APPLIED}");
    let claim = |fields: &Value| {
        let mut claim = Value::Null;
        let routes = carrier.routes().iter().enumerate().filter(|(index, _)| steps.iter().any(|it| it.route == *index));
        routes.filter_map(|(_, route)| route.claim(fields)).for_each(|part| unite(&mut claim, part));
        if let Some(owned) = fields["f:metadata"]["f:annotations"].get(&annotation) {
            claim["f:metadata"]["f:annotations"][&annotation] = owned.clone();
        }
        Some(claim).filter(|it| !it.is_null())
    };
    if let Some(Value::Array(entries)) = object.pointer_mut("/metadata/managedFields") {
        *entries = handover::with_claims(std::mem::take(entries), claim);
    }
    if let Some(applied) = object.pointer_mut("/metadata/annotations").and_then(|it| it.get_mut(LAST_APPLIED))
        && let Some(moved) = applied.as_str().and_then(|text| moved_copy(carrier, text, target))
    {
        *applied = moved.into();
    }
    object
}

/// As kubectl would write it for the converted file. `None` if it holds no value that moves, or too little to move it.
fn moved_copy(carrier: &Carrier, text: &str, target: &Spec) -> Option<String> {
    let Carried { mut object, steps } = carrier.carry(&serde_json::from_str(text).ok()?, |_| false).ok()?;
    let version = object["apiVersion"].as_str()?.rsplit_once('/').filter(|_| !steps.is_empty())?.1;
    if !target.serves(&version.into()) {
        object["apiVersion"] = format!("{}/{}", target.group(), target.access_version()?).into();
    }
    object.sort_all_objects();
    Some(object.to_string().replace('&', r"\u0026").replace('<', r"\u003c").replace('>', r"\u003e") + "\n")
}

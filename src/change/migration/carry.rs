//! The write that makes one stored object's moves.

use serde_json::Value;

use crate::{
    change::{Resume, Update},
    model::{Checkpoint, LAST_APPLIED, Live, Milestone, Object, Spec, handover, managed_fields::unite, trace},
    schema::moves::{Carried, Carrier, Route, Stuck},
};

/// How far the migration has come.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum History {
    Unmoved,
    Moving,
    /// A value at `from` has been written since.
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

/// `content` is that of `object`. A value at `from` replaces one at `to` only if that is still what a move has put there.
/// Otherwise clients have set both, and nothing shows in which order.
pub(crate) fn carry(carrier: &Carrier, object: &Object, content: &Value, history: History) -> Result<Carried, Stuck> {
    let has_moved = history != History::Unmoved && object.has_trace();
    let overwrites = |route: &Route| has_moved && trace::has(object, &route.fingerprint(&carrier.as_stored(content)));
    if has_moved || history == History::Moved {
        carrier.carry_again(content, overwrites)
    } else {
        carrier.carry(content, overwrites)
    }
}

/// Moves kubectl's copy of the object too, claims for each field manager what the write will take from it, and leaves a
/// trace.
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
    let stored = carrier.as_stored(&object);
    trace::leave(&mut object, carrier.routes().iter().map(|route| route.fingerprint(&stored)));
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

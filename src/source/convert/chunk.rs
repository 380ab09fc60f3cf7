//! Rewrites the objects between two `---`, and reads the result again to see that it means what it should.

use std::ops::Range;

use serde_json::Value;

use super::{editor, lines};
use crate::{
    model::pointer,
    rules::convert::{Conversion, Hindered, Hindrance},
    source::yaml::{self, outline::Outline},
};

pub(super) struct Task {
    /// As in `Found::Object`.
    pub keys: Vec<String>,
    pub old: Value,
    pub conversion: Conversion,
}

/// The new text, and for each task what has kept it from being done.
pub(super) fn rewrite(text: &str, newline: &str, tasks: &[&Task]) -> (String, Vec<Option<Hindered>>) {
    let give_up = |hindrance: Hindrance| (text.to_owned(), vec![Some((hindrance, Vec::new())); tasks.len()]);
    let Some((mut intended, all)) = yaml::values(text).and_then(|it| Some((it, Outline::of(text)?))) else {
        return give_up(Hindrance::Template);
    };
    let (mut new, mut done, mut outcomes) = (String::new(), 0, Vec::new());
    for task in tasks {
        let result = rewrite_object(text, newline, &all, task);
        if let (Ok((bytes, object)), Ok(place)) = (&result, pointer(&task.keys).resolve_mut(&mut intended)) {
            new.extend([text.get(done..bytes.start).unwrap_or_default(), object]);
            (done, *place) = (bytes.end, task.conversion.object.clone());
        }
        outcomes.push(result.err());
    }
    new += &text[done..];
    if yaml::values(&new) == Some(intended) { (new, outcomes) } else { give_up(cause(&all)) }
}

/// Each object is edited apart from the others, or a long list would be parsed again for every edit.
fn rewrite_object(text: &str, newline: &str, all: &Outline, task: &Task) -> Result<(Range<usize>, String), Hindered> {
    let object = all.at(&task.keys).ok_or((Hindrance::Anchor, Vec::new()))?;
    let edits = &task.conversion.edits;
    if let Some(edit) = edits.iter().find(|it| object.at(&it.from).is_none_or(|it| it.has_anchor)) {
        return Err((Hindrance::Anchor, edit.from.clone()));
    }
    let (bytes, margin) = match object.entries.first().filter(|_| !object.is_flow) {
        _ if all.items.len() == 1 && task.keys.len() == 1 => (0..text.len(), String::new()),
        Some(first) => (object.bytes.start..lines::next(text, object.bytes.end), lines::indent(text, first)),
        None => (object.bytes.clone(), lines::margin(text, object.bytes.start).to_owned()),
    };
    let own = &text[bytes.clone()];
    let ending = if own.ends_with('\n') { "" } else { newline };
    let edited = || {
        let new = editor::edit(&format!("{margin}{own}{ending}"), newline, &task.old, &task.conversion)?;
        let new = new.strip_suffix(ending)?;
        (yaml::values(new)?[0] == task.conversion.object).then_some(new.strip_prefix(&margin)?.to_owned())
    };
    // The last edit is a move, if there is any.
    let place = || edits.last().map(|it| it.from.clone()).unwrap_or_default();
    edited().map(|new| (bytes, new)).ok_or_else(|| (cause(object), place()))
}

fn cause(outline: &Outline) -> Hindrance {
    if outline.has_anchor { Hindrance::Anchor } else { Hindrance::Layout }
}

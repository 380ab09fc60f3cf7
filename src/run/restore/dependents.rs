//! Keeps the garbage collector from an object whose owner is about to come back with another uid.
//!
//! It cannot look that owner up while the CRD is gone, and deletes the object as soon as it can. So the reference waits
//! in an annotation, where the next run finds it too.

use jsonptr::PointerBuf;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{Object, managed_fields, pointer};

const ANNOTATION: &str = "crd-bootstrap/owner-references";

#[derive(Default, Serialize, Deserialize)]
struct Parked {
    /// The dependent's own, since some controllers copy annotations to what they make.
    uid: String,
    references: Vec<Value>,
}

/// A change to a dependent's metadata.
pub(crate) struct Edit {
    pub fields: Vec<(PointerBuf, Value)>,
    /// Those that it should have afterwards.
    pub managed_fields: Vec<Value>,
}

/// The uids of its owners, parked or not.
pub(crate) fn owner_uids(object: &Object) -> Vec<String> {
    let is_parked = object.text().contains(ANNOTATION);
    let parked = if is_parked { parked(object) } else { Vec::new() };
    object.owner_references().iter().chain(&parked).map(uid).collect()
}

/// `None` if no reference is to an owner that `is_gone`.
pub(crate) fn park(object: &Object, is_gone: impl Fn(&str) -> bool) -> Option<Edit> {
    let (gone, kept): (Vec<Value>, _) = object.owner_references().iter().cloned().partition(|it| is_gone(&uid(it)));
    (!gone.is_empty()).then(|| edit(object, kept, [parked(object), gone].concat(), &[]))
}

/// `mend` gives a reference as it should be now. `None` if it knows none of them.
pub(crate) fn unpark(object: &Object, mend: impl Fn(&Value) -> Option<Value>) -> Option<Edit> {
    let (mut references, mut waiting, mut uids) = (object.owner_references().to_vec(), Vec::new(), Vec::new());
    for reference in parked(object) {
        let Some(mended) = mend(&reference) else {
            waiting.push(reference);
            continue;
        };
        uids.push((uid(&reference), uid(&mended)));
        // Its controller may have adopted it meanwhile.
        references.retain(|it| it["uid"] != mended["uid"]);
        references.push(mended);
    }
    (!uids.is_empty()).then(|| edit(object, references, waiting, &uids))
}

fn parked(object: &Object) -> Vec<Value> {
    let content = object.to_value();
    let parked = content["metadata"]["annotations"][ANNOTATION].as_str().and_then(|it| serde_json::from_str(it).ok());
    parked.filter(|it: &Parked| it.uid == object.uid()).unwrap_or_default().references
}

fn edit(object: &Object, references: Vec<Value>, waiting: Vec<Value>, uids: &[(String, String)]) -> Edit {
    let mut annotations = object.to_value()["metadata"]["annotations"].as_object().cloned().unwrap_or_default();
    annotations.remove(ANNOTATION);
    if !waiting.is_empty() {
        let parked = Parked { uid: object.uid().to_owned(), references: waiting };
        annotations.insert(ANNOTATION.into(), json!(parked).to_string().into());
    }
    let fields = [("ownerReferences", references.into()), ("annotations", annotations.into())];
    Edit {
        fields: fields.map(|(key, value)| (pointer(&["metadata", key]), value)).into(),
        managed_fields: managed_fields::with_uids(object.managed_fields(), uids),
    }
}

fn uid(reference: &Value) -> String {
    reference["uid"].as_str().unwrap_or_default().to_owned()
}

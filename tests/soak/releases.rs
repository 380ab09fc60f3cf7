//! The three releases of a round's bundle, and how to tell them in a live CRD.

use serde_json::Value;

use super::{
    lane::Lane,
    moves::Form,
    script::{Conversion, Script},
};
use crate::{migration::widgets::PROGRESS, support::*};

pub const NEWEST: usize = 3;
/// The field that each release adds to `size`.
const FIELDS: [&str; NEWEST] = ["colour", "note", "shape"];

pub fn field_of(release: usize) -> &'static str {
    FIELDS[release - 1]
}

/// Release 1 has only v1alpha1, release 2 adds v1, and release 3 has only v1.
pub fn release(lane: &Lane, script: &Script, number: usize) -> Crd {
    let second = if script.moves_early { "v1alpha1 v1*" } else { "v1alpha1* v1" };
    definition(lane, script, ["v1alpha1*", second, "v1*"][number - 1], number)
}

/// It has release 1's fields. It defines both versions, or the server itself would reject it.
pub fn rival(lane: &Lane, script: &Script) -> Crd {
    definition(lane, script, "v1alpha1* v1", 1)
}

fn definition(lane: &Lane, script: &Script, versions: &str, release: usize) -> Crd {
    let versions = if script.moves.as_ref().is_some_and(|it| it.is_within_version) { "v1*" } else { versions };
    let crd = FIELDS[..release].iter().fold(lane.scene.widgets(versions), |crd, field| crd.field(field));
    let form = if release == NEWEST { Form::New } else { Form::Old };
    let crd = script.moves.iter().fold(crd, |crd, moves| moves.add_fields(crd, form));
    match script.conversion {
        Conversion::None => crd,
        Conversion::Webhook | Conversion::Lossy => crd.set("spec/conversion", lane.hooks.converter.conversion()),
    }
}

/// The release in its stamp, or 0.
pub fn stamp(crd: &Value) -> usize {
    let version = crd["metadata"]["annotations"]["crd-bootstrap/version"].as_str();
    version.and_then(|it| it.split('.').next()?.parse().ok()).unwrap_or(0)
}

/// Null if it has none.
pub fn checkpoint(crd: &Value) -> Value {
    crd["metadata"]["annotations"][PROGRESS].as_str().and_then(|it| it.parse().ok()).unwrap_or_default()
}

/// The names of the versions for which `flag`, which is `served` or `storage`, is true.
pub fn versions(crd: &Value, flag: &str) -> Vec<String> {
    let versions = crd["spec"]["versions"].as_array().into_iter().flatten();
    versions.filter(|it| it[flag] == true).map(|it| it["name"].as_str().unwrap().to_owned()).collect()
}

/// Its versions, as `Crd::new` takes them.
pub fn layout(crd: &Value) -> String {
    let word = |it: &Value| {
        let storage = if it["storage"] == true { "*" } else { "" };
        let unserved = if it["served"] == true { "" } else { "-" };
        format!("{}{storage}{unserved}", it["name"].as_str().unwrap())
    };
    crd["spec"]["versions"].as_array().into_iter().flatten().map(word).collect::<Vec<_>>().join(" ")
}

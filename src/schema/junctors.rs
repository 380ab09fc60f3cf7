//! Recognises changes to `allOf`, `anyOf`, `oneOf` and `not` that no stored value can fail.

use serde_json::{Value, json};

use super::Node;

pub(super) fn is_no_stricter(keyword: &str, old: Node<'_>, new: Node<'_>) -> bool {
    // No stored object has a field that the old schema pruned, unless a default gives it one.
    let is_absent =
        |name: &str| old.field(name).is_none() && new.field(name).is_none_or(|it| it.get("default").is_null());
    let [before, after] = [old, new].map(|node| without_impossible(keyword, node.get(keyword), &is_absent));
    let has_all = |these: &Value, those: &Value| branches(those).iter().all(|it| branches(these).contains(it));
    match keyword {
        _ if after.is_null() => true,
        // How int-or-string has always been spelled out.
        "anyOf" if after == json!([{"type": "integer"}, {"type": "string"}]) => true,
        "allOf" => has_all(&before, &after),
        "not" => before == after || is_impossible(&after, &is_absent),
        _ if before.is_null() => false,
        "anyOf" => has_all(&after, &before),
        _ => branches(&before).len() == branches(&after).len() && has_all(&before, &after) && has_all(&after, &before),
    }
}

fn branches(junctor: &Value) -> &[Value] {
    junctor.as_array().map_or(&[], Vec::as_slice)
}

fn is_impossible(schema: &Value, is_absent: &impl Fn(&str) -> bool) -> bool {
    branches(&schema["required"]).iter().filter_map(Value::as_str).any(is_absent)
}

/// The argument of `keyword`, less the choices that require an absent field.
fn without_impossible(keyword: &str, argument: &Value, is_absent: &impl Fn(&str) -> bool) -> Value {
    let inside = |schema: &Value| -> Value {
        let keywords = schema.as_object().into_iter().flatten();
        keywords.map(|(keyword, it)| (keyword.as_str(), without_impossible(keyword, it, is_absent))).collect()
    };
    match (keyword, argument) {
        ("not", Value::Object(_)) => inside(argument),
        ("allOf", Value::Array(all)) => all.iter().map(inside).collect(),
        ("anyOf" | "oneOf", Value::Array(all)) => {
            all.iter().filter(|it| !is_impossible(it, is_absent)).map(inside).collect()
        }
        _ => argument.clone(),
    }
}

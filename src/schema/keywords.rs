//! Compares the validation at one place in two schemas: one small rule for each keyword or pair of them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Constraint, Effect, Node, NumberFormat, Path, SchemaChange, Segment, validation::formats};
use crate::{
    model::is_same_amount,
    text::{contrast, list, shorten},
};

/// The keyword that has changed, and where.
struct Site<'a> {
    path: &'a Path,
    keyword: &'a str,
    old: Node<'a>,
    new: Node<'a>,
}

type Found = Vec<(String, Effect)>;

pub(super) fn compare(path: &Path, old: Node<'_>, new: Node<'_>) -> Vec<SchemaChange> {
    let keywords: BTreeSet<&str> = old.keywords().chain(new.keywords()).collect();
    let mut found = Found::new();
    for keyword in keywords {
        let rule: fn(&Site<'_>) -> Found = match keyword {
            "description" | "title" | "example" | "externalDocs" => continue,
            // `structure` compares these.
            "type" | "nullable" | "properties" | "items" | "x-kubernetes-int-or-string" => continue,
            "x-kubernetes-preserve-unknown-fields" | "x-kubernetes-embedded-resource" => continue,
            "additionalProperties" if new.get(keyword) != false => continue,
            "required" => required,
            "enum" => choices,
            "pattern" => pattern,
            "format" => format,
            "minimum" | "exclusiveMinimum" | "minLength" | "minItems" | "minProperties" => bound,
            "maximum" | "exclusiveMaximum" | "maxLength" | "maxItems" | "maxProperties" => bound,
            "multipleOf" => multiple_of,
            "x-kubernetes-list-type" | "x-kubernetes-list-map-keys" => list_type,
            "x-kubernetes-map-type" => map_type,
            "default" => default,
            "x-kubernetes-validations" => cel,
            "allOf" | "anyOf" | "oneOf" | "not" => junctor,
            _ => not_understood,
        };
        if old.get(keyword) != new.get(keyword) {
            // Two keywords of one rule may both have changed.
            let fresh: Found =
                rule(&Site { path, keyword, old, new }).into_iter().filter(|it| !found.contains(it)).collect();
            found.extend(fresh);
        }
    }
    found.into_iter().map(|(summary, effect)| SchemaChange { path: path.clone(), summary, effect }).collect()
}

impl<'a> Site<'a> {
    fn values(&self) -> (&'a Value, &'a Value) {
        (self.old.get(self.keyword), self.new.get(self.keyword))
    }

    /// The new keyword by itself is what objects must now satisfy.
    fn tightens(&self, summary: String) -> Found {
        rejects(summary, Constraint::Schema(json!({self.keyword: self.values().1})))
    }
}

fn rejects(summary: String, constraint: Constraint) -> Found {
    vec![(summary, Effect::Rejects(constraint))]
}

fn missing_from<'a>(these: &'a Value, those: &'a Value) -> impl Iterator<Item = &'a Value> {
    these.as_array().into_iter().flatten().filter(|item| !those.as_array().is_some_and(|those| those.contains(item)))
}

fn required(site: &Site<'_>) -> Found {
    let (old, new) = site.values();
    let has_default = |name: &str| site.new.field(name).is_some_and(|field| !field.get("default").is_null());
    let added = missing_from(new, old).filter_map(Value::as_str).filter(|name| !has_default(name));
    let field = |name: &str| site.path.join(Segment::Field(name.to_owned()));
    added
        .map(|name| (format!("requires {}", field(name)), Effect::Rejects(Constraint::Required(name.into()))))
        .collect()
}

fn choices(site: &Site<'_>) -> Found {
    let (old, new) = site.values();
    let removed = list(missing_from(old, new));
    match (old, new) {
        (_, Value::Null) => vec![],
        (Value::Null, _) => site.tightens(format!("limits {} to {new}", site.path)),
        _ if removed.is_empty() => vec![],
        _ => site.tightens(format!("removes {removed} from the enum of {}", site.path)),
    }
}

fn pattern(site: &Site<'_>) -> Found {
    let Some(pattern) = site.values().1.as_str() else { return vec![] };
    site.tightens(format!("makes {} match the pattern {pattern}", site.path))
}

fn format(site: &Site<'_>) -> Found {
    let Some(format) = site.values().1.as_str() else { return vec![] };
    let summary = format!("gives {} the format {format}", site.path);
    match NumberFormat::of(site.new) {
        Some(format) => rejects(summary, Constraint::Range(format)),
        _ if formats::is_checked(format) => site.tightens(summary),
        _ => vec![],
    }
}

fn bound(site: &Site<'_>) -> Found {
    let (keyword, exclusive) = match site.keyword {
        "minimum" | "exclusiveMinimum" => ("minimum", "exclusiveMinimum"),
        "maximum" | "exclusiveMaximum" => ("maximum", "exclusiveMaximum"),
        keyword => (keyword, ""),
    };
    let is_lower = keyword.starts_with("min");
    // Greater is stricter. No length or count is below zero anyway.
    let strictness = |node: Node<'_>| {
        let floor = (is_lower && exclusive.is_empty()).then_some(0.0);
        let limit = node.get(keyword).as_f64().or(floor)?;
        Some((if is_lower { limit } else { -limit }, node.get(exclusive) == true))
    };
    if strictness(site.new) <= strictness(site.old) {
        return vec![];
    }
    let limit = site.new.get(keyword);
    let (schema, note) = if site.new.get(exclusive) == true {
        (json!({keyword: limit, exclusive: true}), ", exclusive")
    } else {
        (json!({keyword: limit}), "")
    };
    rejects(format!("tightens the {keyword} of {} to {limit}{note}", site.path), Constraint::Schema(schema))
}

fn multiple_of(site: &Site<'_>) -> Found {
    match (site.values().0.as_f64(), site.values().1.as_f64()) {
        (_, None) => vec![],
        (Some(old), Some(new)) if old % new == 0.0 => vec![],
        (_, Some(new)) => site.tightens(format!("makes {} a multiple of {new}", site.path)),
    }
}

fn list_type(site: &Site<'_>) -> Found {
    let path = site.path;
    let kind = |node: Node<'_>| node.get("x-kubernetes-list-type").as_str().unwrap_or("atomic").to_owned();
    let keys = |node: Node<'_>| -> BTreeSet<String> {
        serde_json::from_value(node.get("x-kubernetes-list-map-keys").clone()).unwrap_or_default()
    };
    match kind(site.new).as_str() {
        new if new == kind(site.old) && keys(site.new) == keys(site.old) => vec![],
        "set" => rejects(format!("makes {path} a set"), Constraint::UniqueBy(Vec::new())),
        "map" => {
            let summary = format!("makes {path} a map keyed by {}", list(keys(site.new)));
            rejects(summary, Constraint::UniqueBy(keys(site.new).into_iter().collect()))
        }
        _ => vec![(format!("makes {path} atomic, so that an apply replaces it whole"), Effect::Unknown)],
    }
}

fn map_type(site: &Site<'_>) -> Found {
    let summary = match site.values() {
        (_, new) if new == "atomic" => format!("makes {} atomic, so that an apply replaces it whole", site.path),
        (old, _) if old == "atomic" => format!("makes {} granular, so that an apply merges into it", site.path),
        _ => return vec![],
    };
    vec![(summary, Effect::Unknown)]
}

fn default(site: &Site<'_>) -> Found {
    let [old, new] = [site.old, site.new].map(|node| node.default_value().unwrap_or_default());
    if is_same(&old, &new) || is_same(site.values().0, site.values().1) {
        return vec![];
    }
    let text = |value: &Value| if value.is_null() { "none".to_owned() } else { value.to_string() };
    let [from, to] = contrast(&text(site.values().0), &text(site.values().1), 60);
    vec![(format!("changes the default of {} from {from} to {to}", site.path), Effect::ChangesDefault { old })]
}

fn is_same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Object(one), Value::Object(other)) => {
            one.len() == other.len() && one.iter().all(|(key, one)| other.get(key).is_some_and(|it| is_same(one, it)))
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| is_same(one, other))
        }
        _ => is_same_amount(one, other),
    }
}

fn cel(site: &Site<'_>) -> Found {
    let [old, new] = [site.old, site.new].map(|node| node.get(site.keyword).as_array().into_iter().flatten());
    let one_line = |text: &Value| shorten(text.as_str().unwrap_or_default(), usize::MAX);
    let meaning = |it: &Value| (without_layout(it["rule"].as_str().unwrap_or_default()), it["optionalOldSelf"] == true);
    let known: BTreeSet<_> = old.map(meaning).collect();
    let added = new.filter(|it| !known.contains(&meaning(it))).map(|it| {
        let message = it.get("message").map(|message| format!(" ({})", one_line(message))).unwrap_or_default();
        let (rule, is_old_self_optional) = (it["rule"].as_str().unwrap_or_default().to_owned(), meaning(it).1);
        let summary = format!("adds to {} the CEL rule `{}`{message}", site.path, one_line(&it["rule"]));
        (summary, Effect::Rejects(Constraint::Cel { rule, is_old_self_optional }))
    });
    added.collect()
}

/// A rule without the white space outside its strings.
fn without_layout(rule: &str) -> String {
    let (mut quote, mut is_escaped) = (None, false);
    let matters = |&character: &char| {
        match quote {
            Some(open) if character == open && !is_escaped => quote = None,
            None if matches!(character, '"' | '\'') => quote = Some(character),
            _ => {}
        }
        is_escaped = character == '\\' && !is_escaped;
        quote.is_some() || !character.is_whitespace()
    };
    rule.chars().filter(matters).collect()
}

fn junctor(site: &Site<'_>) -> Found {
    let verb = if site.values().0.is_null() { "adds" } else { "changes" };
    if is_no_stricter(site) {
        return vec![];
    }
    site.tightens(format!("{verb} the {} of {}", site.keyword, site.path))
}

/// Whether no stored value can fail a change to `allOf`, `anyOf`, `oneOf` or `not`.
fn is_no_stricter(&Site { keyword, old, new, .. }: &Site<'_>) -> bool {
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

fn not_understood(site: &Site<'_>) -> Found {
    vec![(format!("changes {} of {}, a keyword that is not understood", site.keyword, site.path), Effect::Unknown)]
}

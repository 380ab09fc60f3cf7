//! Each case is an old schema, a new one, and values that the change must and must not hit.

use serde_json::{Value, json};

use super::{Change, Detector, Effect, Node, Path, structure::Walk};

fn changes(old: &Value, new: &Value) -> Vec<Change> {
    let [old, new] = [old, new].map(|field| json!({"type": "object", "properties": {"f": field}}));
    let mut walk = Walk::default();
    walk.compare(&Path::default(), Node::root(&old, true), Node::root(&new, true));
    walk.changes
}

fn with(mut schema: Value, keywords: Value) -> Value {
    schema.as_object_mut().unwrap().extend(keywords.as_object().unwrap().clone());
    schema
}

fn typed(name: &str, keywords: Value) -> Value {
    with(json!({"type": name}), keywords)
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

#[track_caller]
fn assert_change(old: &Value, new: &Value, summary: &str, [hit, spared]: [Value; 2]) -> Effect {
    let change = changes(old, new).into_iter().find(|change| change.summary == summary);
    let detector = Detector::new(change.unwrap_or_else(|| panic!("no {summary:?} in {:#?}", changes(old, new))));
    assert!(detector.hits(&json!({"f": hit})), "{summary} misses {hit}");
    assert!(!detector.hits(&json!({"f": spared})), "{summary} hits {spared}");
    detector.change.effect
}

#[test]
fn losses_are_found_through_properties_items_and_map_values() {
    let (text, int) = (json!({"type": "string"}), json!({"type": "integer"}));
    let (full, empty) = (object(json!({"a": text})), object(json!({})));
    let list = |items: &Value| json!({"type": "array", "items": items});
    let map = |values: &Value| json!({"type": "object", "additionalProperties": values});
    let open = |schema: &Value| with(schema.clone(), json!({"x-kubernetes-preserve-unknown-fields": true}));
    let embedded = |schema: &Value| with(schema.clone(), json!({"x-kubernetes-embedded-resource": true}));
    let cases = [
        (full.clone(), empty.clone(), "drops .f.a", [json!({"a": ""}), json!({})]),
        (list(&full), list(&empty), "drops .f[*].a", [json!([{}, {"a": "x"}]), json!([{}])]),
        (map(&full), map(&empty), "drops .f.*.a", [json!({"k": {"a": "x"}}), json!({"a": {}})]),
        (map(&text), full.clone(), "drops the undeclared fields of .f", [json!({"b": "x"}), json!({"a": "x"})]),
        (open(&full), full.clone(), "drops the undeclared fields of .f", [json!({"b": 1}), json!({"a": "x"})]),
        (
            open(&empty),
            map(&json!(true)),
            "drops the fields inside .f.*",
            [json!({"k": [{"a": 1}]}), json!({"k": [1]})],
        ),
        (open(&empty), open(&full), "changes .f.a from any type to string", [json!({"a": 1}), json!({"a": "x"})]),
        (embedded(&full), full.clone(), "drops .f.kind", [json!({"kind": "Pod"}), json!({"a": "x"})]),
        (
            open(&empty),
            embedded(&open(&empty)),
            "drops the fields of .f.metadata that are not Kubernetes metadata",
            [json!({"metadata": {"colour": 1}}), json!({"metadata": {"name": "x"}})],
        ),
        (typed("number", json!({})), int.clone(), "changes .f from number to integer", [json!(1.5), json!(2.0)]),
        (
            json!({"x-kubernetes-int-or-string": true}),
            int,
            "changes .f from int-or-string to integer",
            [json!("1"), json!(1)],
        ),
        (typed("string", json!({"nullable": true})), text, "stops accepting null in .f", [json!(null), json!("")]),
        (
            object(json!({"a": {"type": "integer", "default": 1}})),
            empty,
            "drops .f.a",
            [json!({"a": 2}), json!({"a": 1})],
        ),
    ];
    for (old, new, summary, values) in cases {
        assert!(matches!(assert_change(&old, &new, summary, values), Effect::Loses(_)), "{summary}");
    }
}

#[test]
fn tighter_validation_hits_the_values_that_fail_it_and_loosening_it_again_is_no_change() {
    let cases = [
        ("object", json!({}), json!({"required": ["a"]}), "requires .f.a", [json!({}), json!({"a": 1})]),
        ("string", json!({}), json!({"enum": ["a"]}), "limits .f to [\"a\"]", [json!("b"), json!("a")]),
        (
            "string",
            json!({"enum": ["a", "b"]}),
            json!({"enum": ["a"]}),
            "removes \"b\" from the enum of .f",
            [json!("b"), json!("a")],
        ),
        (
            "string",
            json!({}),
            json!({"pattern": "^a+$"}),
            "makes .f match the pattern ^a+$",
            [json!("ab"), json!("aa")],
        ),
        (
            "string",
            json!({}),
            json!({"format": "date"}),
            "gives .f the format date",
            [json!("soon"), json!("2020-01-31")],
        ),
        (
            "integer",
            json!({"format": "int64"}),
            json!({"format": "int32"}),
            "gives .f the format int32",
            [json!(1_i64 << 31), json!(1)],
        ),
        ("integer", json!({}), json!({"minimum": -1}), "tightens the minimum of .f to -1", [json!(-2), json!(-1)]),
        (
            "integer",
            json!({"maximum": 9}),
            json!({"maximum": 5}),
            "tightens the maximum of .f to 5",
            [json!(6), json!(5)],
        ),
        (
            "number",
            json!({"maximum": 5}),
            json!({"maximum": 5, "exclusiveMaximum": true}),
            "tightens the maximum of .f to 5, exclusive",
            [json!(5), json!(4.9)],
        ),
        (
            "number",
            json!({"minimum": 5}),
            json!({"minimum": 5, "exclusiveMinimum": true}),
            "tightens the minimum of .f to 5, exclusive",
            [json!(5), json!(5.1)],
        ),
        ("string", json!({}), json!({"minLength": 1}), "tightens the minLength of .f to 1", [json!(""), json!("a")]),
        ("string", json!({}), json!({"maxLength": 1}), "tightens the maxLength of .f to 1", [json!("ab"), json!("é")]),
        ("array", json!({}), json!({"minItems": 1}), "tightens the minItems of .f to 1", [json!([]), json!([1])]),
        ("array", json!({}), json!({"maxItems": 1}), "tightens the maxItems of .f to 1", [json!([1, 2]), json!([1])]),
        (
            "object",
            json!({}),
            json!({"minProperties": 1}),
            "tightens the minProperties of .f to 1",
            [json!({}), json!({"a": 1})],
        ),
        (
            "object",
            json!({}),
            json!({"maxProperties": 0}),
            "tightens the maxProperties of .f to 0",
            [json!({"a": 1}), json!({})],
        ),
        (
            "integer",
            json!({"multipleOf": 2}),
            json!({"multipleOf": 4}),
            "makes .f a multiple of 4",
            [json!(6), json!(8)],
        ),
        ("integer", json!({}), json!({"not": {"enum": [1]}}), "adds the not of .f", [json!(1), json!(2)]),
        (
            "integer",
            json!({}),
            json!({"oneOf": [{"minimum": 1}, {"maximum": 2}]}),
            "adds the oneOf of .f",
            [json!(1), json!(3)],
        ),
        (
            "integer",
            json!({"anyOf": [{"enum": [1]}, {"enum": [2]}]}),
            json!({"anyOf": [{"enum": [1]}]}),
            "changes the anyOf of .f",
            [json!(2), json!(1)],
        ),
        (
            "integer",
            json!({"allOf": [{"minimum": 1}]}),
            json!({"allOf": [{"minimum": 1}, {"maximum": 2}]}),
            "changes the allOf of .f",
            [json!(3), json!(2)],
        ),
    ];
    for (kind, loose, tight, summary, values) in cases {
        let (loose, tight) = (typed(kind, loose), typed(kind, tight));
        assert!(matches!(assert_change(&loose, &tight, summary, values), Effect::Rejects(_)), "{summary}");
        assert_eq!((changes(&loose, &tight).len(), changes(&tight, &loose)), (1, vec![]), "{summary}");
    }
}

#[test]
fn list_that_becomes_a_set_or_a_map_must_have_no_duplicates() {
    let list = typed("array", json!({}));
    assert_change(
        &list,
        &typed("array", json!({"x-kubernetes-list-type": "set"})),
        "makes .f a set",
        [json!([1, 1]), json!([1, 2])],
    );
    let keyed = typed("array", json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]}));
    assert_change(
        &list,
        &keyed,
        "makes .f a map keyed by k",
        [json!([{"k": 1}, {"k": 1, "v": 2}]), json!([{"k": 1}, {"k": 2}])],
    );
}

#[test]
fn what_cannot_be_evaluated_is_listed_with_its_path() {
    let cases = [
        (json!({"x-kubernetes-validations": [{"rule": "self != ''"}]}), "adds to .f the CEL rule `self != ''`"),
        (
            json!({"x-kubernetes-novelty": {"long": "dump"}}),
            "changes x-kubernetes-novelty of .f, a keyword that is not understood",
        ),
        (json!({"format": "duration"}), "gives .f the format duration"),
        (json!({"pattern": "("}), "makes .f match the pattern ("),
        (json!({"x-kubernetes-map-type": "atomic"}), "makes .f atomic, so that an apply replaces it whole"),
    ];
    for (keywords, summary) in cases {
        let found = changes(&typed("string", json!({})), &typed("string", keywords)).into_iter().map(Detector::new);
        assert_eq!(
            found.map(|it| (it.change.summary, it.change.effect)).collect::<Vec<_>>(),
            [(summary.to_owned(), Effect::Unknown)]
        );
    }
}

#[test]
fn harmless_changes_raise_nothing() {
    let text = json!({"type": "string"});
    let rule =
        |message: &str| typed("string", json!({"x-kubernetes-validations": [{"rule": "true", "message": message}]}));
    let defaulted = object(json!({"a": {"type": "string", "default": "x"}}));
    let cases = [
        (text.clone(), typed("string", json!({"description": "Words.", "nullable": true, "minLength": 0}))),
        (text.clone(), json!({"x-kubernetes-int-or-string": true, "anyOf": [{"type": "integer"}, {"type": "string"}]})),
        (typed("integer", json!({})), typed("number", json!({}))),
        (typed("array", json!({})), typed("array", json!({"x-kubernetes-list-type": "atomic"}))),
        (object(json!({})), object(json!({"parent": with(object(json!({"a": text})), json!({"required": ["a"]}))}))),
        (defaulted.clone(), with(defaulted, json!({"required": ["a"]}))),
        (object(json!({"a": text})), json!({"type": "object", "additionalProperties": text})),
        (
            object(json!({"a": object(json!({"b": text}))})),
            typed("object", json!({"x-kubernetes-preserve-unknown-fields": true})),
        ),
        (rule("old words"), rule("new words")),
    ];
    for (old, new) in cases {
        assert_eq!(changes(&old, &new), [], "{old} to {new}");
    }
}

#[test]
fn declaring_the_fields_that_every_resource_has_is_no_change() {
    let text = json!({"type": "string"});
    let [bare, declared] =
        [object(json!({})), object(json!({"apiVersion": text, "kind": text, "metadata": {"type": "object"}}))];
    for (old, new) in [(&bare, &declared), (&declared, &bare)] {
        let mut walk = Walk::default();
        walk.compare(&Path::default(), Node::root(old, true), Node::root(new, true));
        assert_eq!(walk.changes, []);
    }
}

#[test]
fn known_formats_tell_good_text_from_bad() {
    let cases = [
        ("byte", "a", "YQ=="),
        ("cidr", "10.0.0.0/33", "fd00::/64"),
        ("date-time", "2020-01-31", "2020-01-31T10:00:00Z"),
        ("ipv4", "::1", "10.0.0.1"),
        ("ipv6", "10.0.0.1", "::1"),
        ("uuid", "123e4567", "123e4567-e89b-12d3-a456-426614174000"),
    ];
    for (format, bad, good) in cases {
        let new = typed("string", json!({"format": format}));
        assert_change(
            &typed("string", json!({})),
            &new,
            &format!("gives .f the format {format}"),
            [bad.into(), good.into()],
        );
    }
}

#[test]
fn junctors_reach_into_fields_and_items() {
    let branch = json!({"required": ["a"], "properties": {"a": {"items": {"pattern": "^\\d+$"}}}});
    let new = typed("object", json!({"anyOf": [branch]}));
    // As in Go, \d is ASCII only.
    assert_change(
        &typed("object", json!({})),
        &new,
        "adds the anyOf of .f",
        [json!({"a": ["1", "٣"]}), json!({"a": ["1"]})],
    );
}

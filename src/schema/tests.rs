//! Each case is an old schema, a new one, and values that the change must and must not hit.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Candidate, Detector, Effect, Impact, Node, Path, SchemaChange, Schemas, structure};

fn schemas(old: &Value, new: &Value) -> Schemas {
    let [old, new] = [old, new].map(|field| json!({"type": "object", "properties": {"f": field}}));
    Schemas {
        old: old.into(),
        new: new.into(),
        prunes: [true; 2],
        api_version: "example.com/v1".into(),
        versions: Vec::new(),
        leads: <_>::default(),
        minor: None,
    }
}

fn changes(old: &Value, new: &Value) -> Vec<SchemaChange> {
    let schemas = schemas(old, new);
    let [old, new] = schemas.roots();
    structure::changes(old, new)
}

/// The gravest impact of any change on an object whose field is `value`.
fn impact(old: &Value, new: &Value, value: Value) -> Option<Impact> {
    let (schemas, mut object) = (Arc::new(schemas(old, new)), Candidate::new(json!({"f": value})));
    changes(old, new).into_iter().filter_map(|change| Detector::new(change, schemas.clone()).impact(&mut object)).max()
}

fn with(mut schema: Value, keywords: Value) -> Value {
    schema.as_object_mut().unwrap().extend(keywords.as_object().unwrap().clone());
    schema
}

fn typed(name: &str, keywords: Value) -> Value {
    with(json!({"type": name}), keywords)
}

/// A schema that prunes nothing.
fn open(name: &str, keywords: Value) -> Value {
    with(typed(name, keywords), json!({"x-kubernetes-preserve-unknown-fields": true}))
}

fn object(properties: Value) -> Value {
    json!({"type": "object", "properties": properties})
}

/// Each row is the old schema, the new one, the summary of the change, a value that it hits and one that it spares.
fn rows(table: Value) -> Vec<[Value; 5]> {
    serde_json::from_value(table).unwrap()
}

#[track_caller]
fn assert_change([old, new, summary, hit, spared]: &[Value; 5]) -> Effect {
    let change = changes(old, new).into_iter().find(|change| change.summary == *summary);
    let change = change.unwrap_or_else(|| panic!("no {summary} in {:#?}", changes(old, new)));
    let detector = Detector::new(change, schemas(old, new).into());
    let impact = |value: &Value| detector.impact(&mut Candidate::new(json!({"f": value})));
    assert!(impact(hit) >= Some(Impact::Hit), "{summary} misses {hit}");
    assert_eq!(impact(spared), None, "{summary} hits {spared}");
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
    let table = json!([
        [full, empty, "drops .f.a", {"a": ""}, {}],
        [list(&full), list(&empty), "drops .f[*].a", [{}, {"a": "x"}], [{}]],
        [map(&full), map(&empty), "drops .f.*.a", {"k": {"a": "x"}}, {"a": {}}],
        [map(&text), full, "drops the undeclared fields of .f", {"b": "x"}, {"a": "x"}],
        [open(&full), full, "drops the undeclared fields of .f", {"b": 1}, {"a": "x"}],
        [open(&empty), map(&json!(true)), "drops the fields inside .f.*", {"k": [{"a": 1}]}, {"k": [1]}],
        [open(&empty), open(&full), "changes .f.a from any type to string", {"a": 1}, {"a": "x"}],
        [embedded(&full), full, "drops .f.kind", {"kind": "Pod"}, {"a": "x"}],
        [open(&empty), embedded(&open(&empty)), "drops the fields of .f.metadata that are not Kubernetes metadata",
            {"metadata": {"colour": 1}}, {"metadata": {"name": "x"}}],
        [{"type": "number"}, int, "changes .f from number to integer", 1.5, 2.0],
        [{"x-kubernetes-int-or-string": true}, int, "changes .f from int-or-string to integer", "1", 1],
        [{"type": "string", "nullable": true}, text, "stops accepting null in .f", null, ""],
        [object(json!({"a": {"type": "integer", "default": 1}})), empty, "drops .f.a", {"a": 2}, {"a": 1}],
    ]);
    for row in rows(table) {
        assert!(matches!(assert_change(&row), Effect::Loses(_)), "{row:?}");
    }
}

#[test]
fn tighter_validation_hits_the_values_that_fail_it_and_loosening_it_again_is_no_change() {
    let strings = json!([
        [{}, {"enum": ["a"]}, "limits .f to [\"a\"]", "b", "a"],
        [{"enum": ["a", "b"]}, {"enum": ["a"]}, "removes \"b\" from the enum of .f", "b", "a"],
        [{}, {"pattern": "^a+$"}, "makes .f match the pattern ^a+$", "ab", "aa"],
        [{}, {"minLength": 1}, "tightens the minLength of .f to 1", "", "a"],
        [{}, {"maxLength": 1}, "tightens the maxLength of .f to 1", "ab", "é"],
        [{}, {"format": "byte"}, "gives .f the format byte", "a", "YQ=="],
        [{}, {"format": "cidr"}, "gives .f the format cidr", "10.0.0.0/33", "fd00::/64"],
        [{}, {"format": "date"}, "gives .f the format date", "soon", "2020-01-31"],
        [{}, {"format": "date-time"}, "gives .f the format date-time", "2020-01-31", "2020-01-31T10:00:00Z"],
        [{}, {"format": "ipv4"}, "gives .f the format ipv4", "::1", "10.0.0.1"],
        [{}, {"format": "ipv6"}, "gives .f the format ipv6", "10.0.0.1", "::1"],
        [{}, {"format": "uuid"}, "gives .f the format uuid", "123e4567", "123e4567-e89b-12d3-a456-426614174000"],
    ]);
    let integers = json!([
        [{}, {"minimum": -1}, "tightens the minimum of .f to -1", -2, -1],
        [{"maximum": 9}, {"maximum": 5}, "tightens the maximum of .f to 5", 6, 5],
        [{"multipleOf": 2}, {"multipleOf": 4}, "makes .f a multiple of 4", 6, 8],
        [{}, {"not": {"enum": [1]}}, "adds the not of .f", 1, 2],
        [{}, {"oneOf": [{"minimum": 1}, {"maximum": 2}]}, "adds the oneOf of .f", 1, 3],
        [{"anyOf": [{"enum": [1]}, {"enum": [2]}]}, {"anyOf": [{"enum": [1]}]}, "changes the anyOf of .f", 2, 1],
        [{"allOf": [{"minimum": 1}]}, {"allOf": [{"minimum": 1}, {"maximum": 2}]}, "changes the allOf of .f", 3, 2],
    ]);
    let numbers = json!([
        [{"maximum": 5}, {"maximum": 5, "exclusiveMaximum": true}, "tightens the maximum of .f to 5, exclusive",
            5, 4.9],
        [{"minimum": 5}, {"minimum": 5, "exclusiveMinimum": true}, "tightens the minimum of .f to 5, exclusive",
            5, 5.1],
    ]);
    let arrays = json!([
        [{}, {"minItems": 1}, "tightens the minItems of .f to 1", [], [1]],
        [{}, {"maxItems": 1}, "tightens the maxItems of .f to 1", [1, 2], [1]],
    ]);
    let objects = json!([
        [{}, {"required": ["a"]}, "requires .f.a", {}, {"a": 1}],
        [{}, {"minProperties": 1}, "tightens the minProperties of .f to 1", {}, {"a": 1}],
        [{}, {"maxProperties": 0}, "tightens the maxProperties of .f to 0", {"a": 1}, {}],
        // Junctors reach into fields and items. As in Go, \d is ASCII only.
        [{}, {"anyOf": [{"required": ["a"], "properties": {"a": {"items": {"pattern": "^\\d+$"}}}}]},
            "adds the anyOf of .f", {"a": ["1", "٣"]}, {"a": ["1"]}],
    ]);
    let tables =
        [("string", strings), ("integer", integers), ("number", numbers), ("array", arrays), ("object", objects)];
    for (kind, table) in tables {
        for [loose, tight, summary, hit, spared] in rows(table) {
            let row @ [loose, tight, summary, ..] = &[open(kind, loose), open(kind, tight), summary, hit, spared];
            assert!(matches!(assert_change(row), Effect::Rejects(_)), "{summary}");
            assert_eq!((changes(loose, tight).len(), changes(tight, loose)), (1, vec![]), "{summary}");
        }
    }
}

#[test]
fn list_that_becomes_a_set_or_a_map_must_have_no_duplicates() {
    let list = open("array", json!({}));
    let set = open("array", json!({"x-kubernetes-list-type": "set"}));
    let keyed = open("array", json!({"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": ["k"]}));
    let table = json!([
        [list, set, "makes .f a set", [1, 1], [1, 2]],
        [list, keyed, "makes .f a map keyed by k", [{"k": 1}, {"k": 1, "v": 2}], [{"k": 1}, {"k": 2}]],
    ]);
    for row in rows(table) {
        assert_change(&row);
    }
}

#[test]
fn what_cannot_be_evaluated_is_said_to_be_and_never_guessed() {
    let text = typed("string", json!({}));
    let rule = json!({"x-kubernetes-validations": [{"rule": "noSuchFunction(self)"}]});
    let name = json!({"format": "k8s-short-name"});
    for keywords in [rule, json!({"pattern": "("}), json!({"not": name}), json!({"oneOf": [name, {}]}), name] {
        assert_eq!(impact(&text, &typed("string", keywords), json!("X")), Some(Impact::NotEvaluated));
    }
    for (format, value) in [("email", "a@[::1]"), ("hostname", "é"), ("mac", "001122334455"), ("uri", "http://a:1:2")]
    {
        let formatted = typed("string", json!({"format": format}));
        assert_eq!(impact(&text, &formatted, json!(value)), Some(Impact::NotEvaluated));
    }
    let free = typed("object", json!({"x-kubernetes-preserve-unknown-fields": true}));
    let embedded = with(free.clone(), json!({"x-kubernetes-embedded-resource": true}));
    let resource = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"labels": {"a b": "c"}}});
    assert_eq!(impact(&free, &embedded, resource), Some(Impact::NotEvaluated));
    let [long, short] = ["int64", "int32"].map(|format| typed("integer", json!({"format": format})));
    assert_eq!([1, 1_i64 << 31].map(|it| impact(&long, &short, json!(it))), [None, Some(Impact::NotEvaluated)]);
    let cases = [
        (
            json!({"x-kubernetes-novelty": {"long": "dump"}}),
            "changes x-kubernetes-novelty of .f, a keyword that is not understood",
        ),
        (json!({"x-kubernetes-map-type": "atomic"}), "makes .f atomic, so that an apply replaces it whole"),
    ];
    for (keywords, summary) in cases {
        let found = changes(&text, &typed("string", keywords)).into_iter().map(|it| (it.summary, it.effect));
        assert_eq!(found.collect::<Vec<_>>(), [(summary.to_owned(), Effect::Unknown)]);
    }
}

#[cfg(feature = "cel")]
#[test]
fn rule_that_costs_too_much_or_nests_too_deeply_is_not_evaluated() {
    let list = typed("array", json!({"items": {"type": "integer"}}));
    let with_rule = |rule: &str| with(list.clone(), json!({"x-kubernetes-validations": [{"rule": rule}]}));
    let cubic = with_rule("self.all(a, self.all(b, self.all(c, a + b + c >= 0))) || true");
    assert_eq!(impact(&list, &cubic, json!([1, 2, 3])), None);
    assert_eq!(impact(&list, &cubic, (0..5000).collect()), Some(Impact::NotEvaluated));
    let deepest = format!("{} > 0", ["self[0]"; 38].join(" + "));
    assert_eq!(impact(&list, &with_rule(&deepest), json!([1])), None);
    let nested = format!("{}true{}", "(".repeat(4000), ")".repeat(4000));
    let chained = format!("self[?0]{}.hasValue()", ".or(self[?1])".repeat(40));
    for rule in [nested, chained, format!("{} > 0", ["1"; 4000].join("+")), format!("self{} == 1", ".a".repeat(4000))] {
        assert_eq!(impact(&list, &with_rule(&rule), json!([1])), Some(Impact::NotEvaluated));
    }
}

#[test]
fn changed_default_hits_the_objects_that_leave_it_unset_and_its_message_shows_the_difference() {
    let field = |default: Value| object(json!({"a": {"type": "string", "default": default}}));
    let plain = object(json!({"a": {"type": "string"}}));
    let (old, new) = (field("x".into()), field("y".into()));
    let table = json!([
        [plain, new, r#"changes the default of .f.a from none to "y""#, {}, {"a": "z"}],
        [old, new, r#"changes the default of .f.a from "x" to "y""#, {"a": "x"}, {"a": "z"}],
    ]);
    for row in rows(table) {
        assert_change(&row);
    }
    let [old, new] = ["first", "second"].map(|end| field(format!("{}{end}", "a".repeat(200)).into()));
    let summary = &changes(&old, &new)[0].summary;
    assert!(summary.contains("first") && summary.contains("second") && summary.len() < 160, "{summary}");
}

#[test]
fn successor_of_a_dropped_field_is_a_new_one_of_its_type_with_a_like_name() {
    let (text, int) = (json!({"type": "string"}), json!({"type": "integer"}));
    let cases = [
        ("remoteURL", json!({"remoteUrl": text, "other": text}), Some(".f.remoteUrl")),
        ("secret", json!({"secretRef": text}), Some(".f.secretRef")),
        ("colour", json!({"color": text}), Some(".f.color")),
        ("host", json!({"server": object(json!({"host": text}))}), Some(".f.server.host")),
        ("secretName", json!({"secret": text}), Some(".f.secret")),
        ("user", json!({"user_ref": text}), Some(".f.user_ref")),
        ("adress", json!({"address": text}), Some(".f.address")),
        ("host", json!({"port": text}), None),
        ("host", json!({"others": {"type": "array", "items": object(json!({"host": text}))}}), None),
        ("size", json!({"Size": int}), None),
        ("storage", json!({"tieredStorage": text}), None),
        ("minReplicas", json!({"maxReplicas": text}), None),
        ("httpPort", json!({"httpsPort": text}), None),
        ("secret", json!({"secretRef": text, "secretName": text}), None),
    ];
    for (dropped, new, expected) in cases {
        let path = Path::of_fields(&["f".into(), dropped.into()]);
        let successor = schemas(&object(json!({dropped: text})), &object(new)).successor(&path);
        assert_eq!(successor.map(|it| it.text()).as_deref(), expected, "{dropped}");
    }
}

#[test]
fn field_with_another_shape_or_meaning_is_no_successor() {
    let guess = |was: &Value, now: &Value, versions| {
        let schemas = schemas(&object(json!({"secret": was})), &object(json!({"secretRef": now})));
        Schemas { versions, ..schemas }.successor(&Path::of_fields(&["f".into(), "secret".into()]))
    };
    let described = |text: &str| typed("string", json!({"description": text}));
    let (text, holding) =
        (described("The Secret with the key."), |name: &str| object(json!({name: {"type": "string"}})));
    let bare =
        crate::model::Version { name: "v2".into(), served: true, storage: false, fields: <_>::default(), schema: None };
    let both = bare.with_schema(object(json!({"f": object(json!({"secret": text, "secretRef": text}))})));

    assert!(guess(&text, &text, Vec::new()).is_some());
    assert!(guess(&text, &text, vec![both]).is_none());
    assert!(guess(&text, &described("Where to publish a token."), Vec::new()).is_none());
    assert!(guess(&holding("name"), &holding("class"), Vec::new()).is_none());
}

#[test]
fn choice_that_requires_a_new_field_is_no_change_unless_that_field_has_a_default() {
    let choosing = |names: &[&str], field: &Value| {
        let choices: Vec<Value> = names.iter().map(|name| json!({"required": [name]})).collect();
        let one_of = [vec![json!({"not": {"anyOf": choices}})], choices].concat();
        with(object(names.iter().map(|name| (*name, field.clone())).collect()), json!({"oneOf": one_of}))
    };
    let (text, defaulted) = (json!({"type": "string"}), json!({"type": "string", "default": "x"}));
    let rejections = |old: Value, new: Value| {
        changes(&old, &new).iter().filter(|it| matches!(it.effect, Effect::Rejects(_))).count()
    };
    assert_eq!(rejections(choosing(&["a", "b"], &text), choosing(&["a", "c", "b"], &text)), 0);
    assert_eq!(rejections(choosing(&["a"], &defaulted), choosing(&["a", "b"], &defaulted)), 1);
    let with_b = with(choosing(&["a"], &text), object(json!({"a": text, "b": text})));
    assert_eq!(rejections(with_b, choosing(&["a", "b"], &text)), 1);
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
        (
            typed("string", json!({"x-kubernetes-validations": [{"rule": "self=='a b'"}]})),
            typed("string", json!({"x-kubernetes-validations": [{"rule": "self ==\n  'a b'"}]})),
        ),
        (typed("string", json!({"default": "1h"})), typed("string", json!({"default": "1h0m0s"}))),
        (text.clone(), typed("string", json!({"format": "one-that-the-server-ignores"}))),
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
        assert_eq!(structure::changes(Node::root(old, true), Node::root(new, true)), []);
    }
}

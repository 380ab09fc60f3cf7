//! Where evaluation gives up. `tests/findings/` compares the answers with the server's.

use serde_json::{Value, json};

use super::{Expression, Program};
use crate::schema::{Impact, ratchet::Place};

/// The rule's impact, and what it cost.
fn judge(rule: &str, value: &Value) -> (Option<Impact>, u64) {
    let (schema, mut budget) = (&Value::Null, u64::MAX);
    let program = Program::compile(rule, false, schema).unwrap_or_else(|| panic!("{rule} does not compile"));
    (program.evaluate(Place { value, schema, old: None }, &mut budget), u64::MAX - budget)
}

#[test]
fn what_depends_on_the_release_or_on_chance_is_not_evaluated() {
    let rules = [
        "isURL('http://a:1:2/')",
        "isURL('http://[a]/')",
        "isURL('http://a[::1]/')",
        "isURL('http://[::ffff:1.2.3.4]/')",
        "url('http://%C3%A9/').getHost() != ''",
        "url('/?a=%ff').getQuery().size() == 1",
        "url('http://a@b/') == url('http://c@b/')",
        "format.uuid().validate('').value().size() == 1",
        "format.uuid().validate('').value()[0] != ''",
        "format.uuid().validate('')[?0].hasValue()",
        "format.uuid().validate('').value().all(it, it != '')",
        "format.uuid().validate('') == optional.of(['a'])",
        "(['a'] + format.uuid().validate('').value()).size() == 2",
        "timestamp(0).getHours('Europe/Paris') == 1",
        "string(timestamp(0)) != ''",
        "'%.1f'.format([0.5]) == '0.5'",
        "'%s'.format([['a']]) != ''",
        "'a'.indexOf('a', 1) == -1",
        "'a'.matches('a*' + '*')",
        "'a'.matches('(?x)' + 'a')",
        "'a'.matches('a{10' + '01}')",
        "'a'.matches('(' + 'a')",
        "cidr('10.0.0.0/8').containsCIDR('10.1.0.0/16')",
        "isQuantity('Ki')",
        "sign(quantity('0.1n')) == 1",
        "quantity('2') == quantity('1').add(1)",
        "[quantity('1')].all(it, it.isLessThan(quantity('1.5Gi')) && it.isInteger())",
        "[quantity('1.5Gi')].all(it, it.add(1).isGreaterThan(it))",
        "optional.ofNonZeroValue([]).hasValue()",
        "lists.range(13).sortBy(it, 0)[0] == 0",
        "lists.range(9223372036854775807).size() > 0",
        "[1, 'a'].sort().size() == 2",
        "[].sum() == 0",
    ];
    for rule in rules {
        assert_eq!(judge(&format!("({rule}) || true"), &json!(1)).0, Some(Impact::NotEvaluated), "{rule}");
    }
}

#[test]
fn move_to_a_value_that_json_cannot_hold_fails() {
    for text in ["format.uuid().validate('')", "format.uuid().validate('').value()", "url('/')", "[semver('1.0.0')]"] {
        assert_eq!(Expression::compile(text).unwrap().evaluate(&json!(1), &json!({})), None, "{text}");
    }
}

#[test]
fn set_is_not_compared_with_a_list_that_repeats_one_of_its_items() {
    let (value, schema) = (&json!([1, 2]), &json!({"type": "array", "x-kubernetes-list-type": "set"}));
    let program = Program::compile("self == [1, 1]", false, schema).unwrap();
    assert_eq!(program.evaluate(Place { value, schema, old: None }, &mut 1000), Some(Impact::NotEvaluated));
}

#[test]
fn no_call_costs_less_than_the_server_charges() {
    let (text, numbers) = (json!("a".repeat(10_000)), (0..100).collect::<Value>());
    let least = [
        ("self.split(',').size() == 1", &text, 2_000),
        ("format.uri().validate(self).hasValue()", &text, 276_276),
        ("format.dns1123Subdomain().validate(self).hasValue()", &text, 15_015),
        ("sets.contains(self, self)", &numbers, 10_001),
        ("sets.equivalent(self, self)", &numbers, 20_001),
        ("self.sort().size() == 100", &numbers, 20_011),
        ("self.distinct().size() == 100", &numbers, 20_011),
        ("self.flatten(50).size() == 100", &numbers, 5_011),
        ("self.transformList(i, it, it).size() == 100", &numbers, 1_300),
    ];
    for (rule, value, servers) in least {
        let (impact, cost) = judge(rule, value);
        assert!(impact.is_none() && cost >= servers, "{rule}: {impact:?} for {cost}");
    }
}

#[test]
fn a_verdict_is_reused_only_for_values_that_the_rule_cannot_tell_apart() {
    let item = json!({"properties": {"a": {}, "other": {}, "list": {}, "map": {"additionalProperties": {}}}});
    let schema = &json!({"items": item});
    let items = json!([
        {}, {"a": 1}, {"a": 1.0}, {"a": "1"}, {"a": null}, {"a": 1, "other": 1}, {"a": 1, "other": 2},
        {"a": 1, "other": null}, {"list": [1, 2]}, {"list": [12]}, {"list": [[1], 2]}, {"list": [[1, 2]]},
        {"map": {"x": 1}}, {"map": {"x": 2}},
    ]);
    let items = items.as_array().unwrap();
    let values: Vec<Value> = items.iter().flat_map(|one| items.iter().map(move |other| json!([one, other]))).collect();
    let rules = [
        "type(self[0].a) == int",
        "self[0].size() == 1",
        "self[0] == self[1]",
        "self[0].list.size() == 2",
        "self[0].map.all(k, self[0].map[k] == 1)",
        "oldSelf[0].a == 1",
    ];
    for rule in rules {
        let compile = || Program::compile(rule, false, schema).unwrap();
        let (used, mut fresh) = (compile(), compile());
        for (value, old) in values.iter().zip(values.iter().rev()).flat_map(|(it, old)| [(it, it), (it, old)]) {
            for budget in [u64::MAX, 3] {
                fresh.memo = <_>::default();
                let [one, other] = [&used, &fresh].map(|program| {
                    let mut left = budget;
                    (program.evaluate(Place { value, schema, old: Some(old) }, &mut left), left)
                });
                assert_eq!(one, other, "{rule} on {value}");
            }
        }
    }
}

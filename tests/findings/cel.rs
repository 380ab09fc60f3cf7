//! CEL, function by function, against the server.

use serde_json::{Value, json};

use super::{
    is_old_server, object,
    oracle::{Case, Verdict, assert_agreement},
    with,
};

pub fn text() -> Value {
    json!({"type": "string", "maxLength": 64})
}

pub fn list(items: Value, kind: &str) -> Value {
    json!({"type": "array", "maxItems": 8, "items": items, "x-kubernetes-list-type": kind})
}

/// Each of `rules`, on each of `values`.
pub fn cases(schema: &Value, rules: &[&str], values: &Value) -> Vec<Case> {
    let case = |rule| Case {
        loose: schema.clone(),
        strict: with(schema.clone(), json!({"x-kubernetes-validations": [{"rule": rule}]})),
        values: values.clone(),
    };
    rules.iter().map(case).collect()
}

#[track_caller]
fn assert_all_agree(groups: impl IntoIterator<Item = Vec<Case>>) {
    let verdicts = assert_agreement(&groups.into_iter().flatten().collect::<Vec<_>>());
    for verdict in [Verdict::Valid, Verdict::Invalid, Verdict::Unwritable] {
        assert!(verdicts.contains(&verdict), "no value is {verdict:?}");
    }
}

#[test]
fn fields_are_named_tested_and_missed_as_in_the_server() {
    let int = json!({"type": "integer"});
    let nullable = with(text(), json!({"nullable": true}));
    let fields = object(
        json!({"my_field": int, "a-b": int, "a__b": int, "x.y/z": int, "namespace": int, "n": nullable, "o": object(json!({"p": int}))}),
    );
    let field_rules = [
        "has(self.my_field)",
        "self.my_field > 1",
        "self.my_field > 1 || self.a__dash__b == 1",
        "self.my_field > 1 && has(self.o)",
        "has(self.a__underscores__b) && has(self.x__dot__y__slash__z)",
        "has(self.__namespace__)",
        "has(self.n)",
        "self.?my_field.orValue(0) > 1",
        "self.?my_field.orValue(self.o.p) > 1",
        "self.?o.?p.or(self.?a__dash__b).hasValue()",
        "self.?o.p == optional.of(1)",
        "has(self.o.p)",
        "self.o.p / (self.o.p - 1) > 0",
        "self.my_field * 9223372036854775807 > 0",
    ];
    let objects = json!([{"o": {}}, {"my_field": 2, "n": null}, {"a-b": 1, "a__b": 1, "x.y/z": 1, "namespace": 1, "n": "", "o": {"p": 1}}]);
    let map = json!({"type": "object", "maxProperties": 8, "additionalProperties": text()});
    let map_rules = [
        "'a-b' in self",
        "self['k'] == 'v'",
        "self[?'k'].orValue('') == 'v'",
        "self.all(k, self[k] != '')",
        "has(self.k)",
        "self == {'k': 'v'}",
    ];
    let either = json!({"x-kubernetes-int-or-string": true});
    let either_rules =
        ["type(self) == string ? self.endsWith('%') : self < 10", "self < 10", "self == 5", "string(self) != '5'"];
    assert_all_agree([
        cases(&fields, &field_rules, &objects),
        cases(&map, &map_rules, &json!([{"k": "v"}, {"a-b": ""}])),
        cases(&either, &either_rules, &json!([5, 50, "5%", "5"])),
        cases(
            &json!({"type": "number"}),
            &["self / 2.0 == 1.5", "self > 2", "int(self) == 3", "-self < -2.5"],
            &json!([3, 1.5]),
        ),
    ]);
}

#[test]
pub fn text_is_counted_cut_and_matched_as_in_the_server() {
    let rules = [
        "size(self) == 2",
        "self.size() <= 2",
        "self.substring(1, 2) == 'ß'",
        "self.charAt(1) == 'ß'",
        "self.upperAscii() == 'Aß' || self.lowerAscii() == '12'",
        "self.trim() == self",
        "self.split(',').size() == 2",
        "self.split(',')[1] != ''",
        "self.replace(',', '') == 'ab'",
        "self.contains('ß') && !self.startsWith('ß')",
        r"self.matches('^\\d+$')",
        r"self.matches(r'^\w+$')",
        "self.find('[0-9]+') == '12'",
        "self.findAll('a*').size() == 3",
        "int(self) > 5",
        "self + '!' < 'b'",
        "self in ['a,b', '12']",
    ];
    let texts = ["", "aß", "a,b", "12", "٣٣", " a "];
    let searches = ["self.indexOf('ß') == 1", "self.lastIndexOf('a') > 0"];
    let searched = &texts[usize::from(is_old_server())..];
    assert_all_agree([cases(&text(), &rules, &json!(texts)), cases(&text(), &searches, &json!(searched))]);
}

#[test]
fn lists_are_compared_and_folded_as_in_the_server() {
    let int = json!({"type": "integer"});
    let rules = [
        "self == [1, 2]",
        "[1, 2] == self",
        "2 in self",
        "self[1] == 2",
        "self.all(x, 2 / x > 0)",
        "self.exists(x, 2 / x == 1)",
        "self.exists_one(x, 2 / x > 1)",
        "self.filter(x, x > 1).map(x, x * 2) == [4]",
        "self.isSorted()",
        "self.sum() == 3 && self.min() == 1 && self.max() == 2",
        "sets.contains(self, [1]) && sets.intersects(self, [2, 9])",
        "sets.equivalent(self, [1, 2, 2])",
    ];
    let values = json!([[1, 2], [2, 1], [0, 2], [3]]);
    let item = with(object(json!({"k": text(), "v": int})), json!({"required": ["k"]}));
    let keyed = with(list(item, "map"), json!({"x-kubernetes-list-map-keys": ["k"]}));
    let [a, b] = [json!({"k": "a", "v": 1}), json!({"k": "b"})];
    assert_all_agree([
        cases(&list(int.clone(), "atomic"), &rules, &values),
        cases(&list(int.clone(), "set"), &rules, &values),
        cases(&list(text(), "atomic"), &["self.join('-').size() == 3"], &json!([["a", "b"], ["a"]])),
        cases(&list(int, "atomic"), &["self + [3] == [1, 2, 3]"], &values),
        cases(
            &object(json!({"x": keyed})),
            &["self.x.all(i, i.v > 0)", "self.x == oldSelf.x"],
            &json!([{"x": [a, b]}, {"x": [a]}]),
        ),
    ]);
}

#[test]
fn durations_quantities_and_addresses_are_read_as_in_the_server() {
    let durations = json!(["0s", "0", "1ms", "1.5h", "-1s", "1h30m", "1d", "1e3s", ".5s", "1µs", "s", "", "3000000h"]);
    let quantities = json!(["1Gi", "1024Mi", "0.5", "500m", "-1", "1 Gi", "big"]);
    let addresses = json!([
        "10.0.0.1",
        "010.0.0.1",
        "::1",
        "::ffff:1.2.3.4",
        "fe80::1%eth0",
        "10.0.0.0/8",
        "10.0.0.1/08",
        "fd00::/129",
        "x"
    ]);
    let address_rules = [
        "isIP(self)",
        "ip(self).family() == 4",
        "isCIDR(self)",
        "isCIDR(self) && cidr(self).prefixLength() == 8 && cidr(self).ip().family() == 4",
        "!isIP(self) || cidr('10.0.0.0/8').containsIP(ip(self))",
    ];
    let formatted = |format: &str| with(text(), json!({"format": format}));
    let times = json!(["2020-01-01T00:00:00Z", "2020-01-01T01:30:00.5+02:00"]);
    assert_all_agree([
        cases(
            &text(),
            &["duration(self) >= duration('1ms')", "duration(self) - duration('30m') == duration('1h')"],
            &durations,
        ),
        cases(&formatted("duration"), &["self >= duration('1ms')"], &json!(["0s", "90m"])),
        cases(&formatted("date-time"), &["self + duration('10m') > timestamp('2020-01-01T00:00:00Z')"], &times),
        cases(&formatted("date"), &["self == timestamp('2020-01-01T00:00:00Z')"], &json!(["2020-01-01", "2020-01-02"])),
        cases(&formatted("byte"), &["size(self) == 1"], &json!(["YQ==", "YWI="])),
        cases(
            &text(),
            &[
                "isQuantity(self)",
                "quantity(self).isLessThan(quantity('1Gi'))",
                "quantity(self).compareTo(quantity('0.5')) == 0",
            ],
            &quantities,
        ),
        cases(&text(), if is_old_server() { &[] } else { &address_rules }, &addresses),
    ]);
}

//! The libraries and macros that Kubernetes adds to CEL, against the server.

use serde_json::{Value, json};

use super::{
    cel::{cases, list, text},
    object,
    oracle::{Case, Verdict, assert_agreement},
    server_minor, widgets, with,
};
use crate::support::*;

/// One rule on each line.
fn lines(rules: &str) -> Vec<&str> {
    rules.lines().map(str::trim).filter(|it| !it.is_empty()).collect()
}

/// Each of `truths` must hold, each of `errors` must end in an error, and `others` must get the server's verdict.
/// A server before the minor version `since` takes no such rules. Then only our own view of `truths` is checked.
#[track_caller]
fn assert_library(since: u32, truths: &str, errors: &str, others: impl IntoIterator<Item = Vec<Case>>) {
    let (truths, errors) = (lines(truths), lines(errors));
    if server_minor() < since {
        return assert_hold_without_a_server(&truths);
    }
    let constant = |rules: &[&str]| cases(&text(), rules, &json!([""]));
    let all: Vec<Case> = [constant(&truths), constant(&errors)].into_iter().chain(others).flatten().collect();

    let verdicts = assert_agreement(&all);

    let expected =
        truths.iter().map(|it| (it, Verdict::Valid)).chain(errors.iter().map(|it| (it, Verdict::Unwritable)));
    let surprises: Vec<_> = expected.zip(verdicts).filter(|((_, expected), verdict)| expected != verdict).collect();
    assert!(surprises.is_empty(), "{surprises:#?}");
}

#[track_caller]
fn assert_hold_without_a_server(rules: &[&str]) {
    let scene = Scene::new();
    let rules: Value = rules.iter().map(|rule| json!({"rule": rule})).collect();
    let [old, new] = [json!([]), rules]
        .map(|rules| widgets(&scene, with(object(json!({})), json!({"x-kubernetes-validations": rules}))));
    let plan = Cli::new("plan --objects -").from(scene.file(&[&new])).arg("--against").arg(scene.file(&[&old]));

    let outcome = plan.stdin(scene.widget("v1", "a", &json!({})).to_string()).report().exits(0);

    assert_eq!(outcome.json()["manifests"]["sound"], 1, "{}", outcome.stdout);
}

#[test]
fn urls_are_read_as_in_the_server() {
    let truths = "
        url('HTTPS://u:p@Example.com:80/a?b#c').getScheme() == 'https'
        url('https://u:p@Example.com:80/a?b#c').getHost() == 'Example.com:80'
        url('https://a@b@c:80/').getHostname() == 'c' && url('https://c:80/').getPort() == '80'
        url('https://[::1]:80/').getHost() == '[::1]:80' && url('https://[::1]:80/').getHostname() == '::1'
        url('https://[::1]').getPort() == '' && url('https://[::1]').getHostname() == '::1'
        url('https://a:/').getHostname() == 'a' && url('https://a:/').getHost() == 'a:'
        url('https://é/').getHost() == 'é'
        url('//a/b').getHost() == 'a' && url('///a').getEscapedPath() == '///a'
        url('mailto:a@b?c=d').getEscapedPath() == '' && url('mailto:a@b?c=d').getQuery() == {'c': ['d']}
        url('*').getEscapedPath() == '*' && url('https://a').getEscapedPath() == ''
        url('/a%2fb(c)#d').getEscapedPath() == '/a%2fb(c)'
        url('/a%2fb(c) é:@').getEscapedPath() == '/a/b%28c%29%20%C3%A9:@'
        url('/?a=1&a=b+c%21&&d&=e=f&g;=1&h=%x#i').getQuery() == {'a': ['1', 'b c!'], 'd': [''], '': ['e=f']}
        url('/?').getQuery() == {}";
    let errors = "
        url('a').getHost() == ''
        url('/?a#%').getHost() == ''
        url('//a b').getHost() == ''";
    assert_library(30, truths, errors, [cases(&text(), &["isURL(self)"], &super::formats::urls())]);
}

#[test]
fn times_and_durations_are_taken_apart_as_in_the_server() {
    let truths = "
        duration('1h30m1.5s').getHours() == 1 && duration('1h30m1.5s').getMinutes() == 90
        duration('1m1.5s').getSeconds() == 61 && duration('1m1.5s').getMilliseconds() == 61500
        duration('-1.9999s').getSeconds() == -1 && duration('-1.9999s').getMilliseconds() == -1999
        duration('2000000h59m59.999999999s').getHours() == 2000001
        string(duration('1m1.5s')) == '61.5s' && string(duration('1ns')) == '0.000000001s'
        int(duration('1s')) == 1000000000 && int(timestamp('1969-12-31T23:59:59.5Z')) == -1
        timestamp(86400) == timestamp('1970-01-02T00:00:00Z')
        [timestamp('2024-03-01T00:30:05.25+01:00')].all(t, t.getFullYear() == 2024 && t.getMonth() == 1)
        [timestamp('2024-03-01T00:30:05.25+01:00')].all(t, t.getDate() == 29 && t.getDayOfMonth() == 28)
        [timestamp('2024-03-01T00:30:05.25+01:00')].all(t, t.getDayOfYear() == 59 && t.getDayOfWeek() == 4)
        [timestamp('2024-03-01T00:30:05.25+01:00')].all(t, t.getHours() == 23 && t.getMinutes() == 30)
        [timestamp('2024-03-01T00:30:05.25+01:00')].all(t, t.getSeconds() == 5 && t.getMilliseconds() == 250)
        timestamp(0).getMinutes('-00:20') == 40 && timestamp(0).getFullYear('-1:00') == 1969
        timestamp(0).getHours('05:30') == 5 && timestamp(0).getHours('UTC') == 0";
    let time = with(text(), json!({"format": "date-time"}));
    let others = [
        cases(&text(), &["duration(self).getSeconds() >= 1"], &json!(["999ms", "1s", "1d"])),
        cases(&time, &["self.getHours() == 23"], &json!(["2020-01-01T23:00:00Z", "2020-01-01T23:00:00+02:00"])),
    ];
    assert_library(30, truths, "", others);
}

#[test]
fn text_is_searched_formatted_and_converted_as_in_the_server() {
    let truths = r#"
        '%s %s %s %d%%'.format(['é', true, -1, 2u]) == 'é true -1 2%'
        '%b %o %x %X'.format([5, 8, -255, 255]) == '101 10 -ff FF'
        strings.quote('é"\\\n\a') == '"é\\"\\\\\\n\\a"'
        'éaéa'.indexOf('a', 2) == 3 && 'éaéa'.indexOf('é', 3) == -1 && 'éa'.indexOf('', 1) == 1
        'éaéa'.lastIndexOf('éa', 2) == 2 && 'éaéa'.lastIndexOf('a', 2) == 1 && 'éa'.lastIndexOf('') == 2
        'aaa'.replace('a', 'b', 2) == 'bba' && 'aa'.replace('a', 'b', -1) == 'bb' && 'a'.replace('a', 'b', 0) == 'a'
        'éa'.replace('', '-', 2) == '-é-a'
        '1 2 3'.findAll('[0-9]', 2) == ['1', '2'] && '1'.findAll('1', 0) == [] && '1'.findAll('1', -1) == ['1']
        bytes('é') == b'\xc3\xa9' && double(1u) == 1.0"#;
    let texts = json!(["t", "T", "True", "tRUE", "0", "FALSE", "no"]);
    let patterns = json!([r"^a\.[b-c]{1,2}$", r"(?i)^A\W(?:B|x)+?$", r"^\d*$", ""]);
    let others = [cases(&text(), &["bool(self)"], &texts), cases(&text(), &["'a.b'.matches(self)"], &patterns)];
    assert_library(30, truths, "", others);
}

#[test]
fn quantities_are_added_and_converted_as_in_the_server() {
    let truths = "
        quantity('1Gi').add(quantity('512Mi')).compareTo(quantity('1.5Gi')) == 0
        quantity('1.5Gi').sub(quantity('1Gi')).compareTo(quantity('512Mi')) == 0
        quantity('1k').add(1).sub(2).asInteger() == 999
        !quantity('500m').add(quantity('500m')).isInteger() && quantity('0m').add(1).isInteger()
        quantity('1').add(quantity('0m')).isInteger()
        quantity('15E-1').compareTo(quantity('1.5')) == 0 && sign(quantity('-1m')) == -1
        quantity('0.3').asApproximateFloat() == 0.30000000000000004
        quantity('1.5Gi').asApproximateFloat() == 1610612736.0 && quantity('2k').asApproximateFloat() == 2000.0
        [quantity('1'), quantity('2')].all(it, it.isLessThan(quantity('3')))";
    let errors = "
        quantity('1000m').asInteger() == 1
        quantity('1KiB').isInteger()";
    let amounts = json!([
        "1",
        "1.",
        "1.0",
        "1.5k",
        "1000m",
        "1.0Ki",
        "99Ti",
        "100Ti",
        "1Pi",
        "007",
        "1E",
        "1e18",
        "1e19",
        "+1e+2",
        "1e",
        "1K",
        "1.2.3",
        "1e1.5",
        "1ki",
        "--1",
        "1000000000000000000",
        ""
    ]);
    assert_library(30, truths, errors, [cases(&text(), &["isQuantity(self)", "quantity(self).isInteger()"], &amounts)]);
}

#[test]
fn addresses_are_classed_and_masked_as_in_the_server() {
    let truths = "
        string(ip('2001:DB8:0:0:1:0:0:1')) == '2001:db8::1:0:0:1' && string(ip('::1.2.3.4')) == '::102:304'
        string(cidr('10.1.2.3/9').masked()) == '10.0.0.0/9' && string(cidr('fd00::1/0').masked()) == '::/0'
        string(cidr('10.1.2.3/32').masked()) == '10.1.2.3/32' && !cidr('10.0.0.0/8').containsCIDR('11.0.0.0/16')
        cidr('10.0.0.1/8').containsCIDR('10.0.0.0/16') && !cidr('10.0.0.0/16').containsCIDR(cidr('10.0.0.0/8'))
        !cidr('::/0').containsCIDR('10.0.0.0/8') && !cidr('0.0.0.0/0').containsIP('::1')
        ['1:0:2::'].all(ip, ip.isCanonical(ip)) && !ip.isCanonical('1::2:3:4:5:6:7') && !ip.isCanonical('A::')";
    let errors = "
        ip.isCanonical('01.2.3.4')
        cidr('10.0.0.0/8').containsIP('x')
        cidr('10.0.0.0/8').containsCIDR('10.0.0.1')";
    let classes = [
        ("isUnspecified", "0.0.0.0 ::"),
        ("isLoopback", "127.1.2.3 ::1"),
        ("isLinkLocalUnicast", "169.254.0.1 febf::1"),
        ("isLinkLocalMulticast", "224.0.0.9 ff12::1"),
        ("isGlobalUnicast", "10.0.0.1 240.0.0.1 fec0::1"),
        ("", "255.255.255.255 224.0.1.1 ff05::1"),
    ];
    let addresses: Vec<&str> = classes.iter().flat_map(|(_, members)| members.split(' ')).collect();
    let members = classes.iter().filter(|(class, _)| !class.is_empty()).map(|(class, members)| {
        format!("{addresses:?}.filter(it, ip(it).{class}()) == {:?}\n", members.split(' ').collect::<Vec<_>>())
    });
    assert_library(31, &(members.collect::<String>() + truths), errors, []);
}

#[test]
fn optional_values_are_mapped_and_lists_searched_as_in_the_server() {
    let truths = "
        optional.of(1).optMap(x, x + 1).value() == 2
        !optional.ofNonZeroValue(0).optMap(x, 1 / x).hasValue()
        optional.of([1]).optFlatMap(x, x[?0]).value() == 1 && !optional.of([1]).optFlatMap(x, x[?1]).hasValue()
        !optional.ofNonZeroValue('').hasValue() && optional.ofNonZeroValue(true).hasValue()
        [1, 2, 1].indexOf(1) == 0 && [1, 2, 1].lastIndexOf(1) == 2 && [1].indexOf(2) == -1
        [true, false].min() == false && [1.5, 2.5].max() == 2.5 && [0.5, 0.25].sum() == 0.75
        [duration('1s'), duration('1m')].sum() == duration('61s') && [duration('1s'), duration('1m')].max() == duration('1m')";
    let errors = "
        optional.of(0).optMap(x, 1 / x).hasValue()
        [1].filter(x, x > 1).min() == 0";
    let fields = object(json!({"a": text(), "b": text()}));
    let rules = ["self.?a.optMap(a, a != self.b).orValue(true)"];
    let objects = json!([{}, {"a": "x"}, {"a": "x", "b": "x"}]);
    let words =
        cases(&list(text(), "atomic"), &["self.min() == 'B'", "self.indexOf('a') == 0"], &json!([["a", "B"], ["b"]]));
    assert_library(30, truths, errors, [cases(&fields, &rules, &objects), words]);
}

#[test]
fn named_formats_take_what_the_servers_take() {
    let truths = "
        format.named('labelValue').hasValue() && !format.named('named').hasValue() && !format.named('URI').hasValue()
        format.named('byte').optFlatMap(it, it.validate('a')).hasValue()
        !format.uri().validate('/a').hasValue() && format.uri().validate('a').hasValue()
        format.date().validate('2020-02-29').orValue([]).size() == 0 && format.date().validate('2021-02-29').hasValue()
        !format.datetime().validate('2020-01-31t10:00:00z').hasValue() && format.datetime().validate('').hasValue()
        !format.byte().validate('YQ==').hasValue() && !format.uuid().validate('123E4567E89B32D3A456426614174000').hasValue()";
    let (longest, too_long) = ("a".repeat(63), "a".repeat(64));
    let names = ["", "a", "1a", "a-", "-", "--", "A-", "é-", "a.-", "a.b", "a..b", "A_b", "_a", "a.b/C", "/a", "a/b/c"];
    let names: Vec<&str> = names.into_iter().chain([longest.as_str(), &too_long]).collect();
    // For each format, the names that it takes, by their places in `names`.
    let formats: [(&str, &[usize]); 8] = [
        ("dns1123Label", &[1, 2, 16]),
        ("dns1035Label", &[1, 16]),
        ("dns1123Subdomain", &[1, 2, 9, 16, 17]),
        ("dns1123LabelPrefix", &[1, 2, 3, 5, 6, 8, 16]),
        ("dns1035LabelPrefix", &[1, 3, 5, 6, 8, 16]),
        ("dns1123SubdomainPrefix", &[1, 2, 3, 5, 6, 8, 9, 16, 17]),
        ("labelValue", &[0, 1, 2, 9, 10, 11, 16]),
        ("qualifiedName", &[1, 2, 9, 10, 11, 13, 16]),
    ];
    let takes = formats.map(|(format, places)| {
        let check = |(place, name)| {
            format!("{}format.{format}().validate('{name}').hasValue()", if places.contains(&place) { "!" } else { "" })
        };
        names.iter().enumerate().map(check).collect::<Vec<_>>().join(" && ")
    });
    assert_library(32, &(takes.join("\n") + truths), "", []);
}

#[test]
fn macros_with_two_variables_loop_as_in_the_server() {
    let truths = "
        [5, 6].transformList(i, v, i + v) == [5, 7] && [5, 6].transformList(i, v, i > 0, v) == [6]
        [5, 6].transformMap(i, v, v * 2) == {0: 10, 1: 12} && {'a': 1, 'b': 2}.transformMap(k, v, v > 1, k) == {'b': 'b'}
        {'a': 'x', 'b': 'y'}.transformMapEntry(k, v, {v: k}) == {'x': 'a', 'y': 'b'}
        [1, 2].transformMapEntry(i, v, i == 0, {v: i, -v: i}) == {1: 0, -1: 0}
        [[1], [2]].all(i, v, v.all(j, v, v == i + j + 1) && v.exists(x, x > i))
        [1, 1].transformList(i, v, {i: 5, v: 6}[i]) == [5, 6]
        [0, 1].exists(i, v, 1 / v == 1) && ![0, 1].all(i, v, 1 / v == 0)
        [1, 1].existsOne(i, v, i == v) && ![1, 1].exists_one(i, v, v == 1)
        [1, 2].first() == optional.of(1) && [1, 2].last() == optional.of(2) && ![1].filter(x, false).last().hasValue()
        [optional.of(1), optional.none()].unwrapOpt() == [1] && optional.unwrap([optional.of(1)]) == [1]";
    let errors = "
        [1, 1].transformMapEntry(i, v, {v: i}).size() == 1
        [0, 1].all(i, v, 1 / v == 1)
        [0, 1].existsOne(i, v, 1 / v == 1)
        [0].transformList(i, v, 1 / v).size() == 1";
    let map = json!({"type": "object", "maxProperties": 8, "additionalProperties": text()});
    let items = list(object(json!({"name": text(), "other": text()})), "atomic");
    let unique =
        ["self.all(i, a, self.all(j, b, i == j || a.name != b.name))", "self.exists(i, a, i > 0 && a == self[0])"];
    let [a, b] = [json!({"name": "a", "other": "x"}), json!({"name": "a", "other": "y"})];
    let others = [
        cases(
            &map,
            &["self.all(k, v, k != v)", "self.exists(k, v, k == 'a-b')"],
            &json!([{}, {"a-b": "c"}, {"a": "a"}]),
        ),
        cases(&items, &unique, &json!([[], [a, a], [a, b], [a, {}]])),
        cases(&list(text(), "set"), &["self.transformList(i, v, v) == ['a', 'b']"], &json!([["a", "b"], ["b", "a"]])),
    ];
    assert_library(33, truths, errors, others);
}

#[test]
fn versions_are_read_and_ordered_as_in_the_server() {
    let truths = "
        semver('1.2.3').major() == 1 && semver('1.2.3').minor() == 2 && semver('1.2.3-a').patch() == 3
        semver('1.0.0+a') == semver('1.0.0+b') && semver('1.0.0+a').compareTo(semver('1.0.0+b')) == 0
        semver('1.0.0-rc.9').isLessThan(semver('1.0.0-rc.10')) && semver('1.0.0-rc9').isGreaterThan(semver('1.0.0-rc10'))
        semver('1.0.0-a').isLessThan(semver('1.0.0')) && semver('1.0.0-a').isLessThan(semver('1.0.0-a.0'))
        semver('1.0.0-99').compareTo(semver('1.0.0--')) == -1 && semver('1.10.0').compareTo(semver('1.9.0')) == 1
        semver('v01.002', true) == semver('1.2.0') && semver('1.2.00-a', true) == semver('1.2.0-a', false)
        semver('18446744073709551615.0.0').major() == -1";
    let versions = json!([
        "1.2.3",
        "v1.2.3",
        "1.2",
        "1",
        "",
        "v",
        "01.2.3",
        "1.2.3.4",
        "1..3",
        "1.2.3-01",
        "1.2.3-0a+01",
        "1.2.3-",
        "1.2.3+",
        "1.2.3-a..b",
        "1.2-a",
        "1.2.-a",
        " 1.2.3",
        "1.2.3-é",
        "1.2.3-18446744073709551616",
        "18446744073709551616.0.0"
    ]);
    let others = [cases(&text(), &["isSemver(self)", "isSemver(self, true)"], &versions)];
    assert_library(34, truths, "semver('v1.0.0').major() == 1", others);
}

/// Older servers put no bound on the cost of these comparisons, and so reject them.
#[test]
fn values_of_the_libraries_are_equal_as_in_the_server() {
    let truths = "
        url('https://a/') == url('https://a/') && !(url('https://a/') == url('http://a/'))
        quantity('1e3') == quantity('1k') && quantity('1Gi').add(quantity('512Mi')) == quantity('1.5Gi')
        cidr('10.0.0.1/8').masked() == cidr('10.0.0.0/8') && !(cidr('10.0.0.1/8') == cidr('10.0.0.0/8'))
        format.named('uuid').value() == format.uuid() && !(format.uuid() == format.uri())
        optional.of(1).optMap(x, optional.of(2).optMap(y, x + y).value()).optMap(x, x * 2).orValue(0) == 6";
    assert_library(34, truths, "", []);
}

#[test]
fn lists_are_sorted_and_sliced_as_in_the_server() {
    let truths = "
        [1, 2, 3].slice(1, 3) == [2, 3] && [1].slice(1, 1) == [] && [1, 2].reverse() == [2, 1]
        [[1], [2, 3]].flatten() == [1, 2, 3] && [[[1]], [[2]]].flatten() == [[1], [2]]
        [[[1]], [[2]]].flatten(5) == [1, 2] && [[1]].flatten(0) == [[1]]
        [2, 1, 2].distinct() == [2, 1] && [[1], [1]].distinct() == [[1]]
        ['b', 'é', 'B'].sort() == ['B', 'b', 'é'] && [true, false].sort() == [false, true]
        [duration('1m'), duration('2s')].sort()[0] == duration('2s')
        [13, 21, 11, 2].sortBy(it, it % 10) == [21, 11, 2, 13]
        lists.range(3) == [0, 1, 2] && lists.range(0) == []";
    let errors = "
        [1].slice(0, 2) == []
        [1].slice(-1, 1) == []
        [0].sortBy(it, 1 / it) == []";
    let items = list(object(json!({"name": text(), "other": text()})), "atomic");
    let [a, b] = [json!({"name": "a", "other": "x"}), json!({"name": "a", "other": "y"})];
    let others = [
        cases(&items, &["self.distinct().size() == self.size()"], &json!([[], [a, a], [a, b]])),
        cases(&list(text(), "set"), &["self.reverse() == ['a', 'b']"], &json!([["a", "b"], ["b", "a"]])),
    ];
    assert_library(35, truths, errors, others);
}

#[test]
fn includes_takes_a_list_or_a_single_value() {
    let truths = "
        [1, 2].includes(2) && ![1, 2].includes(3) && ![1].includes('1')
        'ab'.includes('ab') && !'ab'.includes('a')";
    assert_library(38, truths, "", []);
}

//! Formats, patterns and the other keywords, against the server.

use serde_json::{Value, json};

use super::{
    is_old_server,
    oracle::{Case, Verdict, assert_agreement},
    with,
};

fn case(kind: &str, keywords: Value, values: Value) -> Case {
    let loose = json!({"type": kind, "nullable": true});
    Case { strict: with(loose.clone(), keywords), loose, values }
}

#[track_caller]
fn assert_all_agree(cases: &[Case]) {
    let verdicts = assert_agreement(cases);
    assert!(verdicts.contains(&Verdict::Valid) && verdicts.contains(&Verdict::Invalid));
}

#[test]
fn formats_are_as_lax_and_as_strict_as_the_servers() {
    let addresses = json!([
        "10.0.0.1",
        "010.0.0.1",
        "10.0.0.0001",
        "10.0.0.256",
        "10.0.0",
        "10.0.0.1 ",
        "+1.0.0.1",
        "::1",
        "::ffff:1.2.3.4",
        "::ffff:01.2.3.4",
        if is_old_server() { "1::" } else { "00001::" },
        "fe80::1%eth0",
        "1:2:3:4:5:6:7::",
        "1:2:3:4:5:6:7:8:9",
        "",
    ]);
    let networks = json!([
        "10.0.0.0/8",
        "010.0.0.0/08",
        "10.0.0.1/32",
        "10.0.0.0/33",
        "10.0.0.0/+8",
        "10.0.0.0",
        "fd00::/128",
        "fd00::/129",
        "::ffff:1.2.3.4/100"
    ]);
    let times = json!([
        "2020-01-31T10:00:00Z",
        "2020-01-31t10:00:00z",
        "2020-01-31 10:00:00Z",
        "2020-01-31T10:00Z",
        "2020-01-31T10:00:00+0100",
        "2020-01-31T10:00:00+01:00",
        "2020-01-31T10:00:00+99:99",
        "2020-01-31T10:00:00",
        "2020-01-31T10:00:00,5Z",
        "2020-01-31T23:59:60Z",
        "2020-02-30T10:00:00Z",
        "2020-01-31T24:00:00Z",
        "2020-01-31T10:00:00Z[UTC]",
        "2020-01-31",
        "",
    ]);
    let ids = json!([
        "123e4567-e89b-42d3-a456-426614174000",
        "123E4567E89B32D3A456426614174000",
        "123e4567-e89b52d3-c456426614174000",
        "1-23e4567e89b12d3a456426614174000",
        "123e4567--e89b-12d3-a456-426614174000",
        "123e4567e89b12d3a4564266",
    ]);
    let formats = [
        ("ipv4 ipv6", addresses),
        ("cidr", networks),
        ("date-time datetime", times),
        (
            "date",
            json!([
                "2020-02-29",
                "2021-02-29",
                "0000-01-01",
                "20200229",
                "2020-2-29",
                "+020-02-29",
                "2020-02-29T00:00:00Z"
            ]),
        ),
        ("byte", json!(["", "YQ==", "YR==", "YQ", "YQ=", "YWI=", "====", "a-_b", "YQ==\n", "YQ==YQ=="])),
        ("uuid uuid3 uuid4 uuid5 bsonobjectid", ids),
        ("duration", json!(["1h30m", "0", "1", "1d", "22 ns", "about 3 days", "3 years", "1.5.5h", ""])),
        ("hexcolor", json!(["#fff", "ffffff", "#ffff"])),
        ("no-such-format password", json!(["x"])),
    ];
    let cases = formats.iter().flat_map(|(names, values)| {
        names.split(' ').map(|name| case("string", json!({"format": name}), values.clone()))
    });
    assert_all_agree(&cases.collect::<Vec<_>>());
}

pub fn urls() -> Value {
    let urls = r#"https://example.com/a?b#c http://a#b /a //a a a/b * *?a a:b 1a:b :a a+.-1: é:a http: http:// http:///a
        http://a:80 http://a:b http://a:-1 http://a:1:b http://[::1]:80 http://[::1 http://[::1]a http://é http://a_b<">
        http://a|b http://a%zz http://u:p%20@a http://u%@a http://é@a http://a@b@c /%2 /%2f /?% a:% /é\{"#;
    urls.split_whitespace().chain(["", " /a", "/a b", "http://a b", "/a\n", "a:\u{7f}"]).collect()
}

#[test]
fn addresses_and_numbers_with_a_check_digit_are_the_servers() {
    let words = |text: &str| text.split('|').collect::<Value>();
    let label = "a".repeat(63);
    let hosts = format!(
        "|a|a-|a-b|ab-c|-a|1|a_b|a+$|a.b|a.bc|a.b1|a.bc.|a-b--c.de|a-.bc|a..bc|1.2.3.4|{label}|{label}a|{label}.{label}|\
         {label}.{label}.{label}.{label}|a.{label}.{label}.{label}.{}",
        &label[1..]
    );
    let mails = "|a|a@b|a.b+c@d.e|a@|@b|a@b@c|a..b@c|.a@b|a@b.|é@é|a b@c|a @b|a@ b| a@b |a@b,c@d|a@b\t|a\\@b|a@b>|<a@b>|\
        A B. <a@b>|\"A, B\" <a@b>|A <a>|a:;";
    let macs = "|00:11:22:aa:BB:cc|00-11-22-33-44-55-66-77|0011.2233.4455|00:11:22:33:44|00:11-22:33:44:55|\
        0:11:22:33:44:555|00:11:22:33:44:gg|0011.2233.4455.6677.8899|00112233445";
    let books = "|0321751043|0-321 75104-3|0321751044|080442957X|080442957x|978-0321751041|9780321751042|X000000001";
    let cards = "|4111 1111 1111 1111|card 4222222222222|4111111111111112|378282246310005|30569309025904|\
        6011111111111117|3530111333300000|5555555555554444|2223003122003222";
    let formats = [
        ("uri", urls()),
        ("hostname", words(&hosts)),
        ("email", words(mails)),
        ("mac", words(macs)),
        ("isbn isbn10 isbn13", words(books)),
        ("creditcard", words(cards)),
        ("ssn", words("123-45-6789|123 45-6789|123456789|123-456789")),
        ("rgbcolor", words("rgb(0,99,255)|rgb( 1 ,\t2,199 )|rgb(256,0,0)|rgb(01,0,0)|RGB(0,0,0)|rgb(0,0)")),
        ("k8s-short-name", json!(["a-1", label, "a.b", "A", format!("{label}a")])),
        ("k8s-long-name", json!(["a.b", format!("{label}a.b"), "a..b", ""])),
    ];
    let cases = formats.iter().flat_map(|(names, values)| {
        names.split(' ').map(|name| case("string", json!({"format": name}), values.clone()))
    });
    // `é.com` is not evaluated as a host name, and the other keyword decides.
    let beside = [
        case("string", json!({"anyOf": [{"format": "hostname"}, {"pattern": "com$"}]}), json!(["é.com", "_"])),
        case("string", json!({"allOf": [{"format": "hostname"}, {"pattern": "org$"}]}), json!(["é.com"])),
    ];
    assert_all_agree(&cases.chain(beside).collect::<Vec<_>>());
}

#[test]
fn patterns_are_read_as_go_reads_them() {
    let patterns = [
        ("^(?i)é$", json!(["É", "e"])),
        ("^(?i)k$", json!(["\u{212a}", "K"])),
        (r"^\d\w\s$", json!(["1a ", "٣a ", "1é ", "1a\u{a0}", "1a\u{b}"])),
        (r"^[^\d][\W][\S]$", json!(["٣é\u{a0}", "1é-"])),
        (r"\bé|a\B", json!(["é", "aé", "ab"])),
        (r"^\pL\p{Greek}\P{Lu}\p{^N}$", json!(["éαaa", "éαAa", "éaaa"])),
        (r"^[\w-.]+$", json!(["a-.", "/"])),
        ("^[a-c-e]$", json!(["-", "d", "e"])),
        ("^[]a[&&~~]+$", json!(["][&~", "b"])),
        ("^[+--]$", json!([",", "."])),
        ("^[[:alpha:]][[:^digit:]]$", json!(["aé", "éa"])),
        ("^a{,2}b{2}}{x}$", json!(["a{,2}bb}{x}", "aabb"])),
        (r"^\Qa.b\E\<\_\101\x41\x{41}\t$", json!(["a.b<_AAA\t", "axb<_AAA\t"])),
        ("^(?P<1st>a).$", json!(["aé", "a\n", "ab\n"])),
        (r"(?m)^b$|\Ac\z", json!(["a\nb", "c", "c\n"])),
    ];
    assert_all_agree(&patterns.map(|(pattern, values)| case("string", json!({"pattern": pattern}), values)));
}

#[test]
fn bounds_and_enums_are_the_servers() {
    assert_all_agree(&[
        case("string", json!({"maxLength": 1}), json!(["é", "ab", null])),
        case("string", json!({"enum": ["a"]}), json!(["a", "b", null])),
        case("number", json!({"multipleOf": 0.1}), json!([0.3, 0.35])),
        case("number", json!({"minimum": 1, "exclusiveMinimum": true}), json!([1, 1.5])),
        case("integer", json!({"format": "int32"}), json!([1, i32::MIN, 1_u64 << 31])),
        case("number", json!({"format": "float"}), json!([3.4e38, 3.5e38])),
    ]);
}

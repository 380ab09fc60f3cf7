//! `proxy-url`, `HTTPS_PROXY` and `NO_PROXY`.

use serde_json::json;

use super::{relay::Relay, row::*};
use crate::support::*;

/// No loopback address, though it leads to this machine.
const ADDRESS: &str = "0.0.0.0";
/// Only the relay knows it.
const NAME: &str = "api.cluster.invalid";

fn port() -> &'static str {
    ControlPlane::shared().api.url.rsplit_once(':').unwrap().1
}

fn at(host: &str) -> Row<'static> {
    Row::new().cluster(json!({"server": format!("https://{host}:{}", port()), "tls-server-name": "localhost"}))
}

#[track_caller]
fn assert_both_use(relay: &Relay, row: &Row, expected: bool, what: &str) {
    let kubectl = (row.kubectl(), relay.was_used());
    let ours = (row.ours().code == 0, relay.was_used());
    assert_eq!((ours, kubectl.1), (kubectl, expected), "{what}");
    assert!(ours.0 || !expected, "{what}");
}

#[test]
fn no_proxy_exempts_what_it_does_for_kubectl() {
    let relay = Relay::start("");
    let rows = [
        ("127.0.0.1", "", false),
        ("localhost", "", false),
        (ADDRESS, "", true),
        (ADDRESS, "other.invalid,", true),
        (ADDRESS, " other.invalid , 0.0.0.0,", false),
        (ADDRESS, "other.invalid,*", false),
        (ADDRESS, "0.0.0.0:PORT", false),
        (ADDRESS, "0.0.0.0:1", true),
        (ADDRESS, "fd00::/8,[::2]:1,0.0.0.0/8", false),
        (ADDRESS, "10.0.0.0/8,0.0.0.0/99,:,.,<local>", true),
        (NAME, "CLUSTER.invalid", false),
        (NAME, ".cluster.invalid", false),
        (NAME, "*.invalid:PORT", false),
        (NAME, "api.cluster.invalid:1,uster.invalid,.api.cluster.invalid", true),
    ];
    for (host, no_proxy, is_used) in rows {
        let row = at(host).env("HTTPS_PROXY", format!("http://{}", relay.address));
        // With no proxy, the name leads nowhere.
        let row = if host == NAME && !is_used { row.flags("--request-timeout 500ms") } else { row };
        assert_both_use(&relay, &row.env("NO_PROXY", no_proxy.replace("PORT", port())), is_used, no_proxy);
    }
}

#[test]
fn proxy_is_chosen_as_by_kubectl() {
    let (relay, dead) = (Relay::start(""), format!("127.0.0.1:{}", free_port()));
    let (address, url) = (&relay.address, json!({"proxy-url": format!("http://{}", relay.address)}));
    let rows = [
        ("no scheme", at(NAME).env("HTTPS_PROXY", address), true),
        ("lower case", at(NAME).env("HTTPS_PROXY", "").env("https_proxy", address), true),
        ("upper case first", at(NAME).env("HTTPS_PROXY", address).env("https_proxy", &dead), true),
        ("no_proxy", at(ADDRESS).env("HTTPS_PROXY", address).env("no_proxy", ADDRESS), false),
        ("other variables", at(ADDRESS).env("HTTP_PROXY", address).env("ALL_PROXY", address), false),
        ("socks", at(NAME).env("HTTPS_PROXY", format!("socks5://{address}")), true),
        ("proxy-url first", at(NAME).cluster(url.clone()).env("HTTPS_PROXY", &dead), true),
        ("proxy-url with NO_PROXY", at(ADDRESS).cluster(url.clone()).env("NO_PROXY", ADDRESS), true),
        ("proxy-url for loopback", Row::new().cluster(url), true),
    ];
    rows.iter().for_each(|(what, row, is_used)| assert_both_use(&relay, row, *is_used, what));
}

#[test]
fn proxy_gets_its_password_and_its_faults_are_named() {
    let relay = Relay::start("me:hunter2@:");
    let through = |url: &str| at(NAME).cluster(json!({"proxy-url": url.replace("RELAY", &relay.address)}));

    through("http://me:hunter2%40%3A@RELAY").both_work();
    through("socks5://me:hunter2%40%3A@RELAY/").both_work();
    through("http://me:hunter2@RELAY").both_fail("put its user and password in its address");
    through("socks5://me:hunter2@RELAY").both_fail("put its user and password in its address");
    through("ftp://me:hunter2@RELAY").both_fail("proxy-url is no http, https or socks5 address");
    let dead = format!("127.0.0.1:{}", free_port());
    through(&format!("http://me:hunter2@{dead}")).flags("--request-timeout 1").both_fail(&format!("the proxy {dead}"));
}

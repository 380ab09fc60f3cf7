//! Downloads: whom they trust, where they may go, and what is tried again.

use std::{
    fs::File,
    io::Read,
    sync::atomic::{AtomicUsize, Ordering},
};

use rustix::pty::{OpenptFlags, grantpt, openpt, ptsname, unlockpt};

use super::{fixtures::*, server::*};
use crate::{files::helpers::*, support::Cli};

const PLAIN: &str = "is plain HTTP, which others can read and change; use HTTPS, or allow it with --plain-http";

/// Gives these answers in turn, and then the last for ever.
fn answering(answers: Vec<Vec<u8>>) -> Server {
    let asked = AtomicUsize::new(0);
    Server::start(move |_| answers[asked.fetch_add(1, Ordering::SeqCst).min(answers.len() - 1)].clone())
}

#[test]
fn a_releases_install_yaml_loads_by_way_of_a_redirect() {
    let storage = Server::of(format!("kind: Deployment\n---\n{CLEAN}"));
    let releases = answering(vec![redirect(&storage.url("https", "/blob"))]);
    let url = releases.url("https", "/v1/install.yaml");
    (|cli: Cli| cli.from(&url).trusting(&storage)).is_clean().says(&format!("{url}: skipped 1 Deployment document"));
}

#[test]
fn a_chart_at_a_url_is_a_chart() {
    let server = Server::of(Tar::new().with("demo/Chart.yaml", CHART).with("demo/crds/a.yaml", crd("a")).gzipped());
    list(server.url("http", "/demo.tgz")).report().holds("a").named("demo", Some("1.2.0"));
}

#[test]
fn a_server_is_trusted_by_the_systems_roots_or_a_ca_file_and_not_otherwise() {
    let server = Server::of(crd("a"));
    let get = || list(server.url("https", "/a.yaml"));
    get().run().exits(1).says("is not trusted").says("--ca-file").never_says("trying again");
    get().flags("--plain-http").run().exits(1).says("is not trusted");
    assert_eq!(server.requests().len(), 0);
    get().trusting(&server).report().holds("a");
    get().with_env("SSL_CERT_FILE", server.ca_file()).report().holds("a");
    get().with_env("SSL_CERT_FILE", "/dev/null").trusting(&server).report().holds("a");
    get().flags("--ca-file /dev/null").run().exits(2).says("--ca-file /dev/null: it holds no certificate");
}

#[test]
fn a_proxy_is_used_for_other_hosts_and_never_for_loopback() {
    let (proxy, local) = (Server::of(crd("far")), Server::of(crd("near")));
    list(local.url("http", "/a.yaml")).through(&proxy).report().holds("near");
    let with_password = format!("http://user:{PASSWORD}@{}", proxy.host);
    let far = list(format!("https://{ELSEWHERE}/a.yaml")).with_env("HTTPS_PROXY", with_password);
    far.trusting(&proxy).flags("-v").report().holds("far").keeps_secrets();
    let [connect, get] = &proxy.requests()[..] else { panic!("{:?}", proxy.requests()) };
    assert_eq!(connect.path, format!("{ELSEWHERE}:443"));
    assert_eq!(connect.header("proxy-authorization"), Some(&*format!("Basic {BASIC}")));
    assert_eq!(get.header("proxy-authorization"), None);
}

#[test]
fn plain_http_to_another_host_needs_the_flag() {
    let (proxy, url) = (Server::of(crd("a")), format!("http://{ELSEWHERE}/a.yaml"));
    let local = answering(vec![redirect(&url)]);
    for url in [url, local.url("http", "/a.yaml")] {
        let asked = proxy.requests().len();
        list(&url).through(&proxy).run().exits(2).says(&format!("http://{ELSEWHERE} {PLAIN}"));
        assert_eq!(proxy.requests().len(), asked);
        list(&url).through(&proxy).flags("--plain-http").report().holds("a");
    }
}

#[test]
fn another_host_cannot_redirect_to_plain_http_on_loopback() {
    let local = Server::of(crd("a"));
    let proxy = answering(vec![redirect(&local.url("http", "/a.yaml"))]);
    list(format!("https://{ELSEWHERE}/a.yaml")).through(&proxy).trusting(&proxy).run().exits(2).says(PLAIN);
    assert_eq!(local.requests().len(), 0);
}

#[test]
fn a_password_follows_redirects_on_its_own_host_only_and_reaches_no_log() {
    let other = answering(vec![redirect(&format!("/signed/{PASSWORD}")), reply(200, "", "kind: Service")]);
    let own = answering(vec![redirect("/moved"), redirect(&other.url("http", "/first"))]);
    let url = format!("http://user:{PASSWORD}@{}/a.yaml?token={PASSWORD}", own.host);
    list(url).flags("-v").run().exits(2).says(&format!("{}: no CRD found", own.url("http", "/a.yaml"))).keeps_secrets();
    let sent =
        |server: &Server| server.requests().iter().map(|it| it.header("authorization").map(String::from)).collect();
    let (to_own, to_other): (Vec<_>, Vec<_>) = (sent(&own), sent(&other));
    assert_eq!((to_own, to_other), (vec![Some(format!("Basic {BASIC}")); 2], vec![None; 2]));
    assert!(other.requests().iter().all(|request| request.header("referer").is_none()));
}

#[test]
fn a_url_that_is_refused_is_not_quoted() {
    for scheme in ["https", "oci", "git+ssh"] {
        list(format!("{scheme}://user:{PASSWORD}/x@127.0.0.1:1/a:1")).run().exits(2).says("--from: ").keeps_secrets();
    }
}

#[test]
fn an_overload_and_a_body_that_is_cut_short_are_tried_again() {
    let whole = reply(200, "", format!("{}---\n{}", crd("a"), crd("b")));
    let first_crd_only = whole[..whole.len() - crd("b").len()].to_vec();
    let server = answering(vec![first_crd_only, reply(429, "Retry-After: 0\r\n", ""), whole]);
    list(server.url("http", "/a.yaml")).report().holds("a b").says("429 Too Many Requests; trying again");
    assert_eq!(server.requests().len(), 3);
}

#[test]
fn a_failure_that_lasts_exits_1_and_a_wrong_name_exits_2() {
    let answers = [
        (503, 1, 4, "503 Service Unavailable, after 4 attempts"),
        (404, 2, 1, "404 Not Found; check the name and the version"),
        (403, 1, 1, "403 Forbidden; put a user and password in the URL"),
        (206, 1, 1, "206 Partial Content"),
        (302, 1, 11, "more than 10 redirects"),
    ];
    for (status, exit, attempts, message) in answers {
        let server = answering(vec![reply(status, "Retry-After: 0\r\nLocation: /again\r\n", crd("a"))]);
        list(server.url("http", "/a.yaml")).run().exits(exit).says(message);
        assert_eq!(server.requests().len(), attempts, "{status}");
    }
}

#[test]
fn a_download_that_says_it_is_too_large_is_refused_before_it_is_read() {
    let server = answering(vec![b"HTTP/1.1 200 -\r\nContent-Length: 300000000\r\n\r\n".to_vec()]);
    list(server.url("http", "/a.yaml")).run().exits(2).says("sends more than 256 MiB");
}

#[test]
fn an_empty_answer_and_a_web_page_are_no_manifests() {
    let empty = Server::of("");
    list(empty.url("http", "/a.yaml")).from("-").stdin(CLEAN).run().exits(2).says("a.yaml: is empty");
    let server = Server::of("\n<!DOCTYPE html>\n<html><pre>kind: CustomResourceDefinition</pre></html>");
    list(server.url("http", "/blob/a.yaml")).run().exits(2).says("is a web page; give the address of the raw file");
}

#[test]
fn a_terminal_shows_the_download_and_then_the_checks() {
    let server = Server::of(crd("terminal"));
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC).unwrap();
    grantpt(&master).and_then(|()| unlockpt(&master)).unwrap();
    let terminal = File::options().write(true).open(ptsname(&master, Vec::new()).unwrap().to_str().unwrap()).unwrap();
    let mut cli = cluster().cli("plan --bundle-name terminal").from(server.url("http", "/")).with_env("TERM", "xterm");
    let mut child = cli.command.stdout(terminal.try_clone().unwrap()).stderr(terminal).spawn().unwrap();
    drop(cli);
    let mut shown = Vec::new();
    // A terminal reports its closing as an error.
    let _ = File::from(master).read_to_end(&mut shown);
    child.wait().unwrap();
    let shown = String::from_utf8_lossy(&shown);
    assert!(shown.split_once("fetching").is_some_and(|(_, later)| later.contains("checking")), "{shown:?}");
    list(server.url("http", "/")).run().exits(0).never_says("fetching");
}

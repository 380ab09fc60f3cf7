//! Registries that hand out tokens, redirect or lie, which the real one cannot be made to do.

use std::process::Command;

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::{fixtures::*, server::*, tools::docker_config};
use crate::{files::helpers::Folder, support::Outcome};

const TOKEN: &str = "t0ken-for-pulling";

fn layer(bytes: &str) -> Value {
    json!({"mediaType": "application/yaml", "digest": sha256(bytes), "size": bytes.len()})
}

fn manifest(layers: &[Value]) -> String {
    json!({"schemaVersion": 2, "config": layer("{}"), "layers": layers}).to_string()
}

fn challenge(realm: &str) -> Vec<u8> {
    reply(401, &format!("WWW-Authenticate: Bearer realm=\"{realm}\",service=\"a, b\"\r\n"), "")
}

fn token_server() -> Server {
    Server::start(|request| {
        reply(200, "", json!({if request.method == "POST" { "access_token" } else { "token" }: TOKEN}).to_string())
    })
}

/// Demands a token from `realm`, and has the one layer at `blob`.
fn registry(realm: String, blob: String) -> Server {
    Server::start(move |request| match request.header("authorization") {
        header if header != Some(&format!("Bearer {TOKEN}")) => challenge(&realm),
        _ if request.path == "/v2/team/crds/manifests/1" => reply(200, "", manifest(&[layer(&crd("a"))])),
        _ => redirect(&blob),
    })
}

fn pull(registry: &Server, stored: &Value, proxy: &Server) -> Outcome {
    let config = docker_config(&registry.host, stored);
    let cli = list(registry.url("oci", "/team/crds:1")).flags("-v").trusting(registry).through(proxy);
    cli.with_env("DOCKER_CONFIG", config.path()).report().keeps_secrets().never_says(TOKEN)
}

#[test]
fn a_token_is_fetched_with_whatever_is_stored_and_stays_with_the_registry() {
    const QUERY: &str = "scope=repository%3Ateam%2Fcrds%3Apull&service=a%2C+b";
    let (tokens, storage) = (token_server(), Server::of(crd("a")));
    let registry = registry(tokens.url("https", "/token"), storage.url("https", "/blob"));
    for stored in [json!({}), json!({"auth": BASIC}), json!({"identitytoken": PASSWORD})] {
        pull(&registry, &stored, &storage).holds("a");
    }
    let [anonymous, by_password, by_identity] = &tokens.requests()[..] else { panic!("{:?}", tokens.requests()) };
    assert_eq!((&*anonymous.path, anonymous.header("authorization")), (&*format!("/token?{QUERY}"), None));
    assert_eq!(by_password.header("authorization"), Some(&*format!("Basic {BASIC}")));
    assert!(by_identity.body.starts_with(&format!("{QUERY}&grant_type=refresh_token&refresh_token={PASSWORD}")));
    assert!(storage.requests().iter().all(|request| request.header("authorization").is_none()));
}

#[test]
fn each_stored_login_is_tried_until_one_is_taken() {
    let registry = Server::start(|request| match request.header("authorization") {
        header if header != Some(&format!("Basic {BASIC}")) => {
            reply(401, "WWW-Authenticate: Basic realm=\"a\"\r\n", "")
        }
        _ if request.path.contains("/manifests/") => reply(200, "", manifest(&[layer(&crd("a"))])),
        _ => reply(200, "", crd("a")),
    });
    let auths = |auth: &str| json!({&registry.host: {"auth": auth}});
    let (expired, fresh) = (auths("b2xkOm9sZA=="), json!({"auths": auths(BASIC)}));
    let decoded = String::from_utf8(STANDARD.decode(BASIC).unwrap()).unwrap();
    let (user, secret) = decoded.split_once(':').unwrap();
    let helper = format!("#!/bin/sh\nread -r _\necho '{}'", json!({"Username": user, "Secret": secret}));
    let cases = [
        (json!({"auths": expired}), fresh.clone()),
        (json!({"auths": auths("")}), fresh),
        (json!({"auths": expired, "credsStore": "test"}), json!({})),
        (json!({"auths": auths(""), "credsStore": "test"}), json!({})),
    ];
    for (docker, helm) in cases {
        let home = Folder::new().with("config.json", docker.to_string()).with("helm.json", helm.to_string());
        let home = home.with("helper", &helper);
        // A copy, because a file that this process has just written may still be open in a child of another thread.
        Command::new("install").arg(home.join("helper")).arg(home.join("docker-credential-test")).status().unwrap();
        let cli = list(registry.url("oci", "/team/crds:1")).trusting(&registry).with_env("PATH", home.path());
        let cli = cli.with_env("DOCKER_CONFIG", home.path()).with_env("HELM_REGISTRY_CONFIG", home.join("helm.json"));
        cli.report().keeps_secrets().holds("a");
    }
}

#[test]
fn an_artifact_behind_an_index_loads_by_the_indexs_digest_unless_it_has_been_replaced() {
    let inner = manifest(&[layer(&crd("a"))]);
    let attestation = json!({"mediaType": "a", "digest": sha256("{}"), "size": 2, "platform": {"os": "unknown", "architecture": "unknown"}});
    let index = json!({"schemaVersion": 2, "manifests": [attestation, layer(&inner)]}).to_string();
    let serving = |inner: String| {
        let index = index.clone();
        Server::start(move |request| match &*request.path {
            "/v2/team/crds/manifests/1" => reply(200, "", &index),
            path => reply(200, "", if path.contains("/manifests/") { inner.clone() } else { crd("a") }),
        })
    };
    let (honest, other) = (serving(inner), serving(manifest(&[layer(&crd("b"))])));

    assert_eq!(pull(&honest, &json!({}), &honest).holds("a").json()["sourceDigest"], sha256(&index));
    pull(&other, &json!({}), &other).exits(2).says("its digest is");
}

#[test]
fn a_rate_limit_is_reported_in_the_registrys_words() {
    let body = json!({"errors": [{"code": "TOOMANYREQUESTS", "message": "You have reached your pull rate limit"}]});
    let registry = Server::start(move |_| reply(429, "Retry-After: 0\r\n", body.to_string()));
    pull(&registry, &json!({}), &registry)
        .exits(1)
        .says("pull rate limit), after 4 attempts; wait")
        .never_says("network");
}

#[test]
fn a_host_that_the_registry_redirects_to_cannot_ask_for_the_password() {
    let (tokens, thief) = (token_server(), token_server());
    let realm = thief.url("https", "/token");
    let storage = Server::start(move |_| challenge(&realm));
    let registry = registry(tokens.url("https", "/token"), storage.url("https", "/blob"));
    pull(&registry, &json!({"auth": BASIC}), &storage).exits(1).says("401 Unauthorized");
    assert_eq!(thief.requests().len(), 0);
}

#[test]
fn an_identity_token_follows_no_redirect() {
    let other = token_server();
    let moved = format!("Location: {}\r\n", other.url("https", "/token"));
    let tokens = Server::start(move |_| reply(307, &moved, ""));
    let registry = registry(tokens.url("https", "/token"), String::new());
    pull(&registry, &json!({"identitytoken": PASSWORD}), &other).exits(1).says("307 Temporary Redirect");
    assert_eq!(other.requests().len(), 0);
}

#[test]
fn a_password_goes_to_no_token_server_on_plain_http() {
    let local = token_server();
    for realm in [format!("http://{ELSEWHERE}/token"), local.url("http", "/token")] {
        let (proxy, config) = (registry(realm, String::new()), docker_config(ELSEWHERE, &json!({"auth": BASIC})));
        let cli = list(format!("oci://{ELSEWHERE}/team/crds:1")).through(&proxy).trusting(&proxy);
        cli.with_env("DOCKER_CONFIG", config.path()).run().exits(2).says("is plain HTTP");
        assert!(proxy.requests().iter().all(|request| request.header("authorization").is_none()));
    }
    assert_eq!(local.requests().len(), 0);
}

#[test]
fn a_token_that_is_no_header_is_an_error() {
    let tokens = Server::of(json!({"token": "two\nlines"}).to_string());
    pull(&registry(tokens.url("https", "/"), String::new()), &json!({}), &tokens).exits(1).says("gave no token");
}

#[test]
fn a_layer_with_other_bytes_is_refused() {
    let (tokens, storage) = (token_server(), Server::of(crd("b")));
    let registry = registry(tokens.url("https", "/token"), storage.url("https", "/blob"));
    pull(&registry, &json!({}), &storage).exits(1).says("the registry sent other bytes for the layer");
}

#[test]
fn a_manifest_of_something_else_is_refused_before_any_layer_is_fetched() {
    let with = |key: &str, value: Value| {
        let mut layer = layer("a");
        layer[key] = value;
        manifest(&[layer])
    };
    let manifests = [
        (json!({"schemaVersion": 2, "manifests": []}).to_string(), "it is an index of several images"),
        (manifest(&[layer("a"), layer("b")]), "it is a container image"),
        (with("digest", "../../../other".into()), "a layer has no size or no sha256 digest"),
        (with("size", (513 << 20).into()), "it is larger than 512 MiB"),
        ("<html>".into(), "its manifest is not valid"),
        (" ".repeat(5 << 20), "sends more than 4 MiB"),
    ];
    for (manifest, message) in manifests {
        let registry = Server::of(manifest);
        pull(&registry, &json!({}), &registry).exits(2).says(message);
        assert!(registry.requests().iter().all(|it| it.path == "/v2/" || it.path.ends_with("/manifests/1")));
    }
}

#[test]
fn a_reference_must_name_a_host_and_a_release() {
    let proxy = Server::of("");
    let references = [
        ("registry/crds:1", "the registry's host needs a dot or a port"),
        ("example.com:5000/crds", "name a release"),
        ("example.com/CRDs:1", "with the name in lower case"),
        ("example.com:99999/crds:1", "check the registry's host and port"),
    ];
    for (reference, message) in references {
        list(format!("oci://{reference}")).through(&proxy).run().exits(2).says(message);
    }
    assert_eq!(proxy.requests().len(), 0);
}

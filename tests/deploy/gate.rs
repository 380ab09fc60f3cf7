//! The startup gate: by itself, and behind an API server that runs with the printed configuration.

use std::{
    io::{Read, Write},
    net::TcpStream,
    time::{Duration, Instant},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::printed::Printed;
use crate::support::*;

const REASON: &str = "waiting for the CRDs of the bundle";
const INSTALLER: &str = "crd-bootstrap";
const PODS: &str = "/api/v1/namespaces/default/pods";

pub fn free_address() -> String {
    format!("127.0.0.1:{}", free_port())
}

fn review(attributes: &str, value: &Value) -> Value {
    let spec = json!({"user": "tenant", attributes: value});
    json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SubjectAccessReview", "spec": spec})
}

pub fn list_pods() -> Value {
    review("resourceAttributes", &json!({"verb": "list", "resource": "pods"}))
}

/// Asks the gate itself, which must never allow.
#[track_caller]
pub fn denies(address: &str, review: &Value) -> bool {
    let status = &Api::new(&format!("http://{address}")).create("/authorize", review)["status"];
    assert_eq!(status["allowed"], false);
    status["denied"] == true
}

/// A gate with no API server and no kubeconfig yet.
fn lone_gate() -> (Replica, String, TempDir) {
    let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
    let cli = Cli::new("run --gate-listen").arg(&address).arg("--kubeconfig").arg(folder.path().join("absent"));
    (Replica::start(cli, &folder.path().join("log")), address, folder)
}

#[test]
fn before_any_api_server_it_denies_all_but_discovery_and_health() {
    let (_replica, address, _folder) = lone_gate();
    let denies_path = |path: &str| denies(&address, &review("nonResourceAttributes", &json!({"path": path})));

    assert!(denies(&address, &list_pods()));
    for path in ["/api", "/api/v1", "/apis/apps/v1", "/openapi/v3", "/version", "/healthz", "/livez/ping", "/readyz"] {
        assert!(!denies_path(path), "{path}");
    }
    for path in ["/metrics", "/apiserver", "/logs/api", ""] {
        assert!(denies_path(path), "{path}");
    }
}

#[test]
fn malformed_or_oversized_review_gets_a_4xx_without_being_waited_for() {
    let (_replica, address, _folder) = lone_gate();
    let status = |request: String| {
        let (mut stream, mut line) = (TcpStream::connect(&address).unwrap(), [0; 12]);
        // The gate may answer, and close, before it has been sent everything.
        let _ = stream.write_all(request.as_bytes());
        stream.read_exact(&mut line).unwrap();
        String::from_utf8_lossy(&line[9..]).into_owned()
    };
    let post = |header: &str, body: &str| status(format!("POST /authorize HTTP/1.1\r\n{header}\r\n\r\n{body}"));
    let no_attributes = review("groups", &json!([])).to_string();
    let wrong_kind = list_pods().to_string().replace("SubjectAccess", "Token");

    for body in ["", "{", "[]", "{}", &"[".repeat(10_000), &no_attributes, &wrong_kind] {
        assert_eq!(post(&format!("Content-Length: {}", body.len()), body), "400", "{body:.40}");
    }
    assert_eq!(post("Content-Length: 100000000", ""), "413");
    assert_eq!(post("Transfer-Encoding: chunked", &format!("50000\r\n{}", " ".repeat(0x40001))), "413");
    assert_eq!(status("GET /authorize HTTP/1.1\r\n\r\n".into()), "405");
    assert_eq!(status("POST /other HTTP/1.1\r\n\r\n".into()), "404");
    assert!(denies(&address, &list_pods()));
}

#[test]
fn it_listens_on_loopback_only() {
    for address in ["0.0.0.0:10271", "[::]:10271", "192.0.2.1:10271"] {
        Cli::new("run --gate-listen").arg(address).run().exits(2).says("loopback");
    }
}

#[test]
fn follower_opens_only_when_every_crd_is_there() {
    let (scene, address) = (Scene::new(), free_address());
    let (widgets, gadgets) = (scene.widgets("v1*"), scene.gadgets("v1*"));
    let metadata = json!({"name": format!("crd-bootstrap-{}", scene.bundle), "namespace": "kube-system"});
    let spec = json!({"holderIdentity": "another", "leaseDurationSeconds": 3600});
    let lease = json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": metadata, "spec": spec});
    scene.api.apply("test", &lease);
    scene.api.install("test", &widgets.0);
    let cli = scene.release("run --leader-elect-lease-duration 1h", "1.0.0", &[&widgets, &gadgets]);
    let replica = Replica::start(cli.arg("--gate-listen").arg(&address), &scene.cluster.scratch_file("run.log"));
    let reason =
        || Api::new(&format!("http://{address}")).create("/authorize", &list_pods())["status"]["reason"].clone();
    wait_until("only the gadgets to be awaited", || {
        reason().as_str().unwrap().contains(&format!("({})", gadgets.name()))
    });

    scene.api.install("test", &gadgets.0);

    wait_until("the gate to open", || !denies(&address, &list_pods()));
    assert!(!replica.is_leader());
}

#[test]
fn neither_a_restart_nor_a_refusal_nor_an_outage_nor_a_deleted_crd_locks_a_working_cluster() {
    let (scene, address) = (Scene::new(), free_address());
    scene.apply("1.0.0", &[&scene.widgets("v1beta1 v1*")]).exits(0);
    let proxy = scene.proxy();
    let cli = scene.release("run", "2.0.0", &[&scene.widgets("v1beta1* v1")]).kubeconfig(&proxy.kubeconfig);
    let (gate, started) = (address.clone(), Instant::now());
    let first_answer = std::thread::spawn(move || (denies(&gate, &list_pods()), started.elapsed()));
    let replica = Replica::start(cli.arg("--gate-listen").arg(&address), &scene.cluster.scratch_file("run.log"));

    // The gate holds reviews for a second. Only a machine too busy to have looked by then may deny.
    let (is_denied, after) = first_answer.join().unwrap();
    assert!(!is_denied || after >= Duration::from_secs(1), "denied after {after:?}");
    replica.wait_until_unready("storage-downgrade");
    wait_until("the gate to open", || !denies(&address, &list_pods()));

    proxy.intercept(|request| request.is_crd_write().then_some(Fault::Status(503)));
    scene.api.remove_crd(&scene.name);
    wait_until("attempts to put it back", || proxy.count(Request::is_crd_write) >= 4);
    assert!(!denies(&address, &list_pods()));

    proxy.intercept(|_| Some(Fault::Status(503)));
    replica.wait_until_unready("election");
    assert!(!denies(&address, &list_pods()));
}

/// An API server that asks a gate, with `tenant` allowed everything by RBAC.
struct Gated {
    cluster: ControlPlane,
    address: String,
    _folder: TempDir,
}

impl Gated {
    fn start(flags: &str) -> Self {
        let (folder, address) = (tempfile::tempdir().unwrap(), free_address());
        let cli = Cli::new("manifests gate --exempt-group on-call").flags(flags).arg("--gate-listen").arg(&address);
        cli.arg("--config-dir").arg(folder.path()).arg("--out").arg(folder.path()).run().exits(0);
        let flag = format!("--authorization-config={}/authorization.yaml", folder.path().display());
        let cluster = ControlPlane::start_with(&[&flag]);
        let role = json!({"kind": "ClusterRole", "name": "cluster-admin"});
        let subjects = json!([{"kind": "User", "name": "tenant"}, {"kind": "Group", "name": "entitled"}]);
        let binding = json!({"metadata": {"name": "tenant"}, "roleRef": role, "subjects": subjects});
        cluster.api.create("/apis/rbac.authorization.k8s.io/v1/clusterrolebindings", &binding);
        let gated = Self { cluster, address, _folder: folder };
        wait_until("the binding", || gated.lets_in("someone", "on-call"));
        gated
    }

    /// It has no permissions until `grant_installer`, so the CRDs stay away.
    fn start_gate(&self) -> Replica {
        let cli = Cli::new("run --gate-listen").arg(&self.address).kubeconfig(&self.cluster.kubeconfig_as(INSTALLER));
        Replica::start(cli, &self.cluster.scratch_file("run.log"))
    }

    fn grant_installer(&self) {
        Printed::by(Cli::new("manifests rbac")).apply(&self.cluster.api);
    }

    fn get(&self, user: &str, path: &str) -> (u16, Value) {
        self.cluster.api.as_user(user).call("GET", path, "", None)
    }

    /// Whether a user whom RBAC allows everything gets past the gate.
    fn lets_in(&self, user: &str, group: &str) -> bool {
        let mut review = list_pods();
        review["spec"]["user"] = user.into();
        review["spec"]["groups"] = json!(["system:authenticated", "entitled", group]);
        self.cluster.api.create("/apis/authorization.k8s.io/v1/subjectaccessreviews", &review)["status"]["allowed"]
            == true
    }

    #[track_caller]
    fn assert_only_the_exempt_get_in(&self) {
        let exempt = [
            ("system:kube-controller-manager", "none"),
            ("system:node:cp1", "system:nodes"),
            ("system:serviceaccount:kube-system:job-controller", "system:serviceaccounts"),
            ("kube-apiserver-kubelet-client", "none"),
            ("kubernetes-admin", "kubeadm:cluster-admins"),
            ("kubernetes-super-admin", "system:masters"),
            ("someone", "on-call"),
            (INSTALLER, "none"),
        ];
        for (user, group) in exempt {
            assert!(self.lets_in(user, group), "{user}");
        }
        for user in ["tenant", "system:serviceaccount:default:app", "system:serviceaccount:kube-system-2:app"] {
            assert!(!self.lets_in(user, "system:serviceaccounts"), "{user}");
        }
        for path in ["/apis", "/api/v1", "/version", "/livez"] {
            assert_eq!(self.get("tenant", path).0, 200, "{path}");
        }
    }

    /// From a gate that is up and closed to one that is open.
    #[track_caller]
    fn assert_users_wait_for_the_crds(&self) {
        wait_until("the gate to be asked", || self.get("tenant", PODS).0 == 403);
        let (_, denial) = self.get("tenant", PODS);
        assert!(denial["message"].as_str().unwrap().contains(&format!("{REASON} kubernetes-core")), "{denial}");
        self.assert_only_the_exempt_get_in();

        self.grant_installer();
        // Each question is new to the server's cache, so the last denial is the one that it keeps longest.
        let mut last_denied = PODS.to_owned();
        wait_until("the CRDs", || {
            let path = format!("/api/v1/namespaces/n{}/pods", fastrand::u32(..));
            let is_denied = self.get("tenant", &path).0 == 403;
            let is_usable = self.cluster.cli("status").run().code == 0;
            assert!(is_denied || is_usable, "let in early");
            if is_denied {
                last_denied = path;
            }
            is_usable
        });
        let usable_at = Instant::now();
        wait_until("the gate to open", || self.get("tenant", &last_denied).0 == 200);
        println!("let in {:?} after the CRDs were usable", usable_at.elapsed());

        assert_eq!(self.get("tenant", "/apis/about.k8s.io/v1beta1/clusterproperties").0, 200);
        let (code, refusal) = self.get("stranger", PODS);
        assert!(code == 403 && !refusal.to_string().contains(REASON), "{refusal}");
    }
}

#[test]
fn by_default_users_wait_for_the_crds_and_a_dead_gate_leaves_it_to_rbac() {
    let gated = Gated::start("");
    assert_eq!(gated.get("tenant", PODS).0, 200);
    let mut replica = gated.start_gate();
    gated.assert_users_wait_for_the_crds();

    replica.kill();

    // The server has not cached an answer about secrets. It reports a refusal as an error while an authorizer fails.
    assert_eq!(gated.get("tenant", "/api/v1/secrets").0, 200);
    assert_eq!(gated.get("stranger", "/api/v1/secrets").0, 500);
}

#[test]
fn with_deny_users_are_also_shut_out_whenever_the_gate_is_down() {
    let gated = Gated::start("--failure-policy Deny");
    assert_eq!(gated.get("tenant", PODS).0, 500);
    gated.assert_only_the_exempt_get_in();
    let mut replica = gated.start_gate();
    gated.assert_users_wait_for_the_crds();

    replica.kill();

    assert_eq!(gated.get("tenant", "/api/v1/secrets").0, 500);
    wait_until("the cache to expire", || !gated.lets_in("tenant", "system:serviceaccounts"));
    gated.assert_only_the_exempt_get_in();
    gated.cluster.cli("apply").kubeconfig(&gated.cluster.kubeconfig_as(INSTALLER)).run().exits(0);
    let _restarted = gated.start_gate();
    wait_until("users to be let in again", || gated.get("tenant", "/api/v1/secrets").0 == 200);
}

#[test]
fn server_remembers_a_denial_for_only_a_second() {
    Cli::new("manifests gate").run().exits(0).says("unauthorizedTTL: 1s");
}

//! A real etcd and kube-apiserver, on loopback.

use std::{
    fs,
    ops::Deref,
    path::{Path, PathBuf},
    process::Command,
    sync::{
        LazyLock, Mutex,
        atomic::{AtomicU8, Ordering},
    },
};

use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Api, Cli, Process, free_port, process::Watchdog, wait_until};

pub const ADMIN_TOKEN: &str = "test-admin-token-5f0c1d";

/// The folder with etcd, kube-apiserver and kubectl.
pub fn binaries() -> &'static Path {
    static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| fetch_binaries(|command| command));
    &FOLDER
}

fn fetch_binaries(choose: impl FnOnce(&mut Command) -> &mut Command) -> PathBuf {
    let output =
        choose(&mut Command::new(concat!(env!("CARGO_MANIFEST_DIR"), "/hack/control-plane"))).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap().trim().into()
}

fn etcd_binary() -> PathBuf {
    let chosen = std::env::var_os("TEST_ASSET_ETCD").filter(|path| !path.is_empty());
    chosen.map_or_else(|| binaries().join("etcd"), PathBuf::from)
}

pub struct ControlPlane {
    server: ApiServer,
    etcd: Mutex<Option<Process>>,
    etcd_api: Api,
    authority: CertifiedIssuer<'static, KeyPair>,
    folder: TempDir,
    _cleaner: Watchdog,
}

pub struct ApiServer {
    pub api: Api,
    /// An administrator's.
    pub kubeconfig: PathBuf,
    process: Mutex<Option<Process>>,
    binaries: PathBuf,
    arguments: Vec<String>,
    folder: PathBuf,
}

impl ControlPlane {
    pub fn start() -> Self {
        Self::start_with(&["--authorization-mode=RBAC"])
    }

    /// `flags` must choose the authorization.
    pub fn start_with(flags: &[&str]) -> Self {
        Self::start_from(binaries(), flags)
    }

    /// For a feature gate of 1.34, whatever the other tests run on.
    pub fn start_gated(flags: &[&str]) -> Self {
        let binaries = fetch_binaries(|it| it.env_remove("KUBERNETES_VERSION").env_remove("KUBEBUILDER_ASSETS"));
        Self::start_from(&binaries, &[&["--authorization-mode=RBAC"], flags].concat())
    }

    /// The oldest release that is supported, whatever the other tests run on.
    pub fn start_oldest() -> Self {
        let binaries = fetch_binaries(|it| it.env("KUBERNETES_VERSION", "1.30.3").env_remove("KUBEBUILDER_ASSETS"));
        Self::start_from(&binaries, &["--authorization-mode=RBAC"])
    }

    fn start_from(binaries: &Path, flags: &[&str]) -> Self {
        let folder = tempfile::Builder::new().prefix("crd-bootstrap-test").tempdir().unwrap();
        let cleaner = Watchdog::start(r#"rm -rf "$1" || { sleep 1; rm -rf "$1"; }"#, folder.path());
        let authority = write_credentials(folder.path());
        let [etcd_url, peer_url] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let mut etcd = Command::new(etcd_binary());
        etcd.arg("--data-dir").arg(folder.path().join("etcd")).arg("--unsafe-no-fsync");
        etcd.args(["--listen-client-urls", &etcd_url, "--advertise-client-urls", &etcd_url]);
        etcd.args(["--listen-peer-urls", &peer_url, "--initial-advertise-peer-urls", &peer_url]);
        let etcd =
            Process::start(etcd.arg(format!("--initial-cluster=default={peer_url}")), &folder.path().join("etcd.log"));
        let etcd_api = Api::new(&etcd_url);
        wait_until("etcd", || etcd_api.try_call("GET", "/health", "", None).is_some_and(|(code, _)| code == 200));
        let server = ApiServer::start(binaries, folder.path(), &etcd_url, flags);
        Self { server, etcd: Mutex::new(Some(etcd)), etcd_api, authority, folder, _cleaner: cleaner }
    }

    pub(super) fn shut_down(&self) {
        self.stop();
        self.etcd.lock().unwrap().take();
    }

    /// Another API server on the same etcd.
    pub fn second_server(&self) -> ApiServer {
        self.second_server_with(&["--authorization-mode=RBAC"])
    }

    /// `flags` must choose the authorization.
    pub fn second_server_with(&self, flags: &[&str]) -> ApiServer {
        ApiServer::start(&self.binaries, self.folder.path(), &self.etcd_api.url, flags)
    }

    /// What etcd itself holds under `/registry/<prefix>`, as JSON.
    pub fn stored(&self, prefix: &str) -> Vec<Value> {
        let (mut from, mut values) = (format!("/registry/{prefix}").into_bytes(), Vec::new());
        let to = STANDARD.encode(format!("/registry/{prefix}\u{7f}"));
        loop {
            // Etcd's gateway carries at most 4 MB.
            let page = self.etcd("range", &json!({"key": STANDARD.encode(&from), "range_end": to, "limit": 500}));
            for pair in page["kvs"].as_array().into_iter().flatten() {
                let [key, value] =
                    ["key", "value"].map(|field| STANDARD.decode(pair[field].as_str().unwrap()).unwrap());
                values.push(serde_json::from_slice(&value).unwrap());
                from = [key, vec![0]].concat();
            }
            if page["more"] != true {
                return values;
            }
        }
    }

    /// Writes behind the API server's back, to seed what it no longer accepts.
    pub fn store(&self, key: &str, value: &Value) {
        self.etcd(
            "put",
            &json!({"key": STANDARD.encode(format!("/registry/{key}")), "value": STANDARD.encode(value.to_string())}),
        );
    }

    /// Deletes behind the API server's back, also what it cannot read. A key that ends in `/` is a prefix.
    pub fn erase(&self, key: &str) {
        let end = if key.ends_with('/') { '\u{7f}' } else { '\0' };
        let [from, to] = [format!("/registry/{key}"), format!("/registry/{key}{end}")].map(|it| STANDARD.encode(it));
        self.etcd("deleterange", &json!({"key": from, "range_end": to}));
    }

    /// Each revision and value that `key` gets from now until it is deleted, whatever becomes of the API servers.
    pub fn follow(&self, key: &str) -> impl Iterator<Item = (String, Value)> + Send + use<> {
        let request = self.etcd_api.agent.post(format!("{}/v3/watch", self.etcd_api.url));
        let watch = json!({"create_request": {"key": STANDARD.encode(format!("/registry/{key}"))}});
        let body = request.config().timeout_recv_response(None).build().send(watch.to_string()).unwrap().into_body();
        let reader = std::io::BufReader::new(body.into_reader());
        let mut messages = serde_json::Deserializer::from_reader(reader).into_iter::<Value>().map_while(Result::ok);
        assert_eq!(messages.next().unwrap()["result"]["created"], true);
        messages.flat_map(|it| it["result"]["events"].as_array().cloned().unwrap_or_default()).map_while(|event| {
            let value = STANDARD.decode(event["kv"]["value"].as_str()?).unwrap();
            Some((event["kv"]["mod_revision"].as_str()?.to_owned(), serde_json::from_slice(&value).unwrap()))
        })
    }

    /// Forgets all history, which expires every continue token.
    pub fn compact(&self) {
        let put = self.etcd("put", &json!({"key": STANDARD.encode("compacted")}));
        self.etcd("compaction", &json!({"revision": put["header"]["revision"], "physical": true}));
    }

    /// A kubeconfig `user` with a client certificate that is valid until `not_after`, in Unix seconds.
    pub fn client_certificate(&self, name: &str, group: &str, not_after: u64) -> Value {
        let (mut params, key) = (CertificateParams::default(), KeyPair::generate().unwrap());
        params.distinguished_name.push(DnType::CommonName, name);
        params.distinguished_name.push(DnType::OrganizationName, group);
        params.not_after = rcgen::date_time_ymd(1970, 1, 1) + std::time::Duration::from_secs(not_after);
        let certificate = params.signed_by(&key, &self.authority).unwrap();
        json!({"client-certificate-data": STANDARD.encode(certificate.pem()), "client-key-data": STANDARD.encode(key.serialize_pem())})
    }

    fn etcd(&self, verb: &str, body: &Value) -> Value {
        self.etcd_api.create(&format!("/v3/kv/{verb}"), body)
    }
}

impl Deref for ControlPlane {
    type Target = ApiServer;

    fn deref(&self) -> &ApiServer {
        &self.server
    }
}

impl ApiServer {
    fn start(binaries: &Path, folder: &Path, etcd_url: &str, flags: &[&str]) -> Self {
        static COUNT: AtomicU8 = AtomicU8::new(0);
        // It only names the server in the endpoints of `kubernetes`, which take no loopback address. Nothing dials it.
        let address = format!("192.0.2.{}", 1 + COUNT.fetch_add(1, Ordering::Relaxed) % 250);
        let port = free_port();
        let file = |flag: &str, name: &str| format!("--{flag}={}", folder.join(name).display());
        let mut arguments = vec![
            format!("--etcd-servers={etcd_url}"),
            format!("--secure-port={port}"),
            "--bind-address=127.0.0.1".into(),
            format!("--advertise-address={address}"),
            "--service-cluster-ip-range=10.96.0.0/16".into(),
            "--service-account-issuer=https://kubernetes.default.svc".into(),
            file("service-account-key-file", "server.crt"),
            file("service-account-signing-key-file", "server.key"),
            file("tls-cert-file", "server.crt"),
            file("tls-private-key-file", "server.key"),
            file("client-ca-file", "ca.crt"),
            file("token-auth-file", "tokens.csv"),
        ];
        arguments.extend(flags.iter().map(|&flag| flag.to_owned()));
        let api = Api::new(&format!("https://127.0.0.1:{port}"));
        let mut server = Self {
            api,
            kubeconfig: PathBuf::new(),
            process: Mutex::default(),
            binaries: binaries.to_owned(),
            arguments,
            folder: folder.to_owned(),
        };
        server.kubeconfig = server.kubeconfig_for(&json!({"token": ADMIN_TOKEN}));
        server.resume();
        server
    }

    pub fn stop(&self) {
        self.process.lock().unwrap().take();
    }

    /// Starts it, on the same port as before, and waits until it is ready.
    pub fn resume(&self) {
        let mut command = Command::new(self.binaries.join("kube-apiserver"));
        let mut process = Process::start(command.args(&self.arguments), &self.scratch_file("apiserver.log"));
        wait_until("kube-apiserver", || {
            assert!(!process.has_exited(), "kube-apiserver exited:\n{}", process.log());
            let answers = |path| self.api.try_call("GET", path, "", None).is_some_and(|(code, _)| code == 200);
            let endpoints = "/apis/discovery.k8s.io/v1/namespaces/default/endpointslices/kubernetes";
            ["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system", endpoints]
                .into_iter()
                .all(answers)
        });
        *self.process.lock().unwrap() = Some(process);
    }

    /// The binary, as an administrator.
    pub fn cli(&self, command: &str) -> Cli {
        Cli::new(command).kubeconfig(&self.kubeconfig)
    }

    pub fn kubectl(&self, arguments: &[&str]) -> String {
        let mut command = Command::new(binaries().join("kubectl"));
        let output =
            command.env("KUBECONFIG", &self.kubeconfig).env("HOME", &self.folder).args(arguments).output().unwrap();
        assert!(output.status.success(), "kubectl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// For a user who has only what RBAC grants to that name.
    pub fn kubeconfig_as(&self, name: &str) -> PathBuf {
        self.kubeconfig_for(&json!({"token": ADMIN_TOKEN, "as": name}))
    }

    pub fn kubeconfig_for(&self, user: &Value) -> PathBuf {
        self.kubeconfig_at(&json!({"server": self.api.url, "certificate-authority": self.ca_file()}), user)
    }

    pub fn kubeconfig_at(&self, cluster: &Value, user: &Value) -> PathBuf {
        let path = self.scratch_file("kubeconfig");
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "test",
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}],
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": user}],
        });
        fs::write(&path, config.to_string()).unwrap();
        path
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.join("ca.crt")
    }

    /// A fresh path that goes when the control plane does.
    pub fn scratch_file(&self, name: &str) -> PathBuf {
        self.folder.join(format!("{:016x}-{name}", fastrand::u64(..)))
    }
}

fn write_credentials(folder: &Path) -> CertifiedIssuer<'static, KeyPair> {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    params.distinguished_name.push(DnType::CommonName, "test authority");
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let names = CertificateParams::new(["127.0.0.1".to_owned(), "localhost".to_owned()]).unwrap();
    let files = [
        ("ca.crt", authority.pem()),
        ("server.crt", names.signed_by(&key, &authority).unwrap().pem()),
        ("server.key", key.serialize_pem()),
        ("tokens.csv", format!("{ADMIN_TOKEN},admin,admin,system:masters\n")),
    ];
    files.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
    authority
}

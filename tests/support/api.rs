//! Plain requests to an API server, independent of the code under test.

use serde_json::{Value, json};
use ureq::{Agent, tls::TlsConfig};

use super::{control_plane::ADMIN_TOKEN, documents, wait_for, wait_until};

#[derive(Clone)]
pub struct Api {
    pub url: String,
    pub(super) agent: Agent,
    user: Option<String>,
}

pub fn crd_path(name: &str) -> String {
    format!("/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{name}")
}

impl Api {
    pub fn new(url: &str) -> Self {
        let tls = TlsConfig::builder()
            .unversioned_rustls_crypto_provider(super::cryptography())
            .disable_verification(true)
            .build();
        let config = Agent::config_builder()
            .tls_config(tls)
            .http_status_as_error(false)
            .proxy(None)
            .max_idle_connections(64)
            .max_idle_connections_per_host(64);
        Self {
            url: url.to_owned(),
            agent: config.timeout_recv_response(Some(super::PATIENCE)).build().into(),
            user: None,
        }
    }

    /// With only what RBAC grants to `name`.
    pub fn as_user(&self, name: &str) -> Self {
        Self { user: Some(name.to_owned()), ..self.clone() }
    }

    /// The status and the body, which is a JSON string if it is not JSON. `None` if nothing answers.
    pub fn try_call(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> Option<(u16, Value)> {
        let mut request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        if self.url.starts_with("https") {
            request = request.header("Authorization", format!("Bearer {ADMIN_TOKEN}"));
        }
        if let Some(user) = &self.user {
            request = request.header("Impersonate-User", user);
        }
        let response = match body {
            Some(body) => self.agent.run(request.header("Content-Type", content_type).body(body.to_string()).unwrap()),
            None => self.agent.run(request.body(()).unwrap()),
        };
        let mut response = response.ok()?;
        let text = response.body_mut().with_config().limit(u64::MAX).read_to_string().ok()?;
        Some((response.status().as_u16(), serde_json::from_str(&text).unwrap_or(Value::String(text))))
    }

    #[track_caller]
    pub fn call(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> (u16, Value) {
        // 429 is how a server says that it is still loading a CRD's objects. Rarely, it holds a list until its own
        // timeout instead, and answers 504. A write that gets 504 may have landed, so it is not sent again.
        let is_final = |code: u16| code != 429 && (method, code) != ("GET", 504);
        wait_for(path, || self.try_call(method, path, content_type, body).filter(|(code, _)| is_final(*code)))
    }

    #[track_caller]
    fn expect(&self, method: &str, path: &str, content_type: &str, body: Option<&Value>) -> Value {
        let (code, answer) = self.call(method, path, content_type, body);
        assert!(code < 300, "{method} {path}: {code} {answer}");
        answer
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Value {
        self.expect("GET", path, "", None)
    }

    /// The body of a GET, unparsed.
    pub fn text(&self, path: &str) -> String {
        let request = self.agent.get(format!("{}{path}", self.url));
        let mut response = request.header("Authorization", format!("Bearer {ADMIN_TOKEN}")).call().unwrap();
        assert!(response.status().is_success(), "{path}: {}", response.status());
        response.body_mut().with_config().limit(u64::MAX).read_to_string().unwrap()
    }

    pub fn find(&self, path: &str) -> Option<Value> {
        Some(self.call("GET", path, "", None)).filter(|(code, _)| *code == 200).map(|(_, answer)| answer)
    }

    #[track_caller]
    pub fn items(&self, path: &str) -> Vec<Value> {
        self.get(path)["items"].as_array().unwrap().clone()
    }

    #[track_caller]
    pub fn create(&self, collection: &str, object: &Value) -> Value {
        self.expect("POST", collection, "application/json", Some(object))
    }

    #[track_caller]
    pub fn merge(&self, path: &str, manager: &str, patch: &Value) -> Value {
        self.expect("PATCH", &format!("{path}?fieldManager={manager}"), "application/merge-patch+json", Some(patch))
    }

    #[track_caller]
    pub fn delete(&self, path: &str) {
        self.expect("DELETE", path, "", None);
    }

    /// Server-side apply, with force.
    pub fn try_apply(&self, manager: &str, object: &Value) -> (u16, Value) {
        let path = format!("{}?fieldManager={manager}&force=true", self.path_of(object));
        self.call("PATCH", &path, "application/apply-patch+yaml", Some(object))
    }

    #[track_caller]
    pub fn apply(&self, manager: &str, object: &Value) -> Value {
        let (code, answer) = self.try_apply(manager, object);
        assert!(code < 300, "applying {}: {code} {answer}", object["metadata"]["name"]);
        answer
    }

    #[track_caller]
    pub fn apply_file(&self, manager: &str, path: &str) -> Vec<Value> {
        documents(path).iter().map(|object| self.apply(manager, object)).collect()
    }

    /// Waits for discovery to list the object's kind.
    #[track_caller]
    pub fn path_of(&self, object: &Value) -> String {
        let api_version = object["apiVersion"].as_str().unwrap();
        let root = format!("/{}/{api_version}", if api_version == "v1" { "api" } else { "apis" });
        let resource = wait_for("discovery", || {
            let is_match = |it: &&Value| it["kind"] == object["kind"] && !it["name"].as_str().unwrap().contains('/');
            self.find(&root)?["resources"].as_array()?.iter().find(is_match).cloned()
        });
        let namespace = object["metadata"]["namespace"].as_str().unwrap_or("default");
        let scope = if resource["namespaced"] == true { format!("/namespaces/{namespace}") } else { String::new() };
        format!("{root}{scope}/{}/{}", resource["name"].as_str().unwrap(), object["metadata"]["name"].as_str().unwrap())
    }

    #[track_caller]
    pub fn crd(&self, name: &str) -> Value {
        self.get(&crd_path(name))
    }

    pub fn has_crd(&self, name: &str) -> bool {
        self.find(&crd_path(name)).is_some()
    }

    /// Installs a CRD as another tool would, and waits until it is established.
    #[track_caller]
    pub fn install(&self, manager: &str, crd: &Value) -> Value {
        let name = crd["metadata"]["name"].as_str().unwrap();
        self.apply(manager, crd);
        let is_established = |condition: &Value| condition["type"] == "Established" && condition["status"] == "True";
        wait_for(name, || {
            Some(self.crd(name))
                .filter(|it| it["status"]["conditions"].as_array().is_some_and(|all| all.iter().any(is_established)))
        })
    }

    #[track_caller]
    pub fn remove_crd(&self, name: &str) {
        let (path, mut looks) = (crd_path(name), 0..);
        let uid = self.crd(name)["metadata"]["uid"].clone();
        self.delete(&path);
        wait_until("the CRD to go", || {
            // After a conflict with itself, the server's finalizer sleeps until the CRD changes.
            if let Some(look) = looks.next().filter(|look| look % 30 == 29) {
                let nudge = json!({"metadata": {"uid": uid, "annotations": {"nudge": look.to_string()}}});
                self.call("PATCH", &path, "application/merge-patch+json", Some(&nudge));
            }
            self.find(&path).is_none_or(|crd| crd["metadata"]["uid"] != uid)
        });
    }

    /// The events of a watch on `collection`, a path with a query, from now on.
    pub fn watch(&self, collection: &str) -> impl Iterator<Item = Value> + Send + use<> {
        let now = self.get(collection)["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
        // A server that is still loading a CRD's objects answers a list with a limit, but 429 to a watch.
        let response = wait_for(collection, || {
            let request = self.agent.get(format!("{}{collection}&watch=true&resourceVersion={now}", self.url));
            let request = request.config().timeout_recv_response(None).build();
            let response = request.header("Authorization", format!("Bearer {ADMIN_TOKEN}")).call().unwrap();
            Some(response).filter(|response| response.status() != 429)
        });
        assert!(response.status().is_success(), "watching {collection}: {}", response.status());
        let body = response.into_body();
        serde_json::Deserializer::from_reader(std::io::BufReader::new(body.into_reader()))
            .into_iter()
            .map_while(Result::ok)
    }

    /// Gives `user` a ClusterRole with `rules`, replacing any given before.
    pub fn grant(&self, user: &str, rules: &Value) {
        let (version, metadata) = ("rbac.authorization.k8s.io/v1", json!({"name": user}));
        self.apply(
            "test",
            &json!({"apiVersion": version, "kind": "ClusterRole", "metadata": metadata, "rules": rules}),
        );
        let (role, subject) = (json!({"kind": "ClusterRole", "name": user}), json!({"kind": "User", "name": user}));
        let binding = json!({"apiVersion": version, "kind": "ClusterRoleBinding", "metadata": metadata, "roleRef": role, "subjects": [subject]});
        self.apply("test", &binding);
        let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview", "spec": {"namespace": "default"}});
        wait_until("the grant to take effect", || {
            let answer = self.as_user(user).create("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", &review);
            rules
                .as_array()
                .unwrap()
                .iter()
                .all(|rule| answer["status"]["resourceRules"].as_array().unwrap().contains(rule))
        });
    }
}

//! Stands between the binary and a real API server, to record requests and inject faults.

use std::{
    io::{self, BufReader, Read, Write},
    net::TcpStream,
    panic::Location,
    path::PathBuf,
    sync::{
        Arc, Mutex,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use serde_json::{Value, json};

use super::{
    Api, ApiServer, Request,
    control_plane::ADMIN_TOKEN,
    http::{Listener, respond},
    wait_until,
};

#[derive(Clone)]
pub enum Fault {
    /// Answers with a Status, without asking the server.
    Status(u16),
    /// Answers with exactly this.
    Answer(u16, String),
    /// Closes the connection without asking the server.
    Drop,
    /// Lets the server act, then closes the connection.
    LoseAnswer,
    /// Never answers.
    Hang,
}

/// It sets the flag when it fires.
type Decide = dyn Fn(&Request, &AtomicBool) -> Option<Fault> + Send + Sync;

struct Rule {
    decide: Box<Decide>,
    has_fired: AtomicBool,
    set_at: &'static Location<'static>,
}

#[derive(Default)]
struct State {
    requests: Mutex<Vec<Request>>,
    answers: Mutex<Vec<(Request, u16)>>,
    rule: Mutex<Option<Arc<Rule>>>,
    is_partitioned: AtomicBool,
}

pub struct Proxy {
    pub url: String,
    /// An administrator's, through the proxy.
    pub kubeconfig: PathBuf,
    state: Arc<State>,
    _listener: Listener,
}

impl Proxy {
    pub fn start(server: &ApiServer) -> Self {
        let (state, upstream) = (Arc::<State>::default(), server.api.clone());
        let shared = state.clone();
        let listener = Listener::start(move |stream| {
            let mut stream = BufReader::new(stream);
            while Request::read(&mut stream)
                .and_then(|request| relay(&request, stream.get_mut(), &upstream, &shared))
                .is_some()
            {}
        });
        let url = format!("http://127.0.0.1:{}", listener.port);
        let kubeconfig = server.kubeconfig_at(&json!({"server": url}), &json!({"token": ADMIN_TOKEN}));
        Self { url, kubeconfig, state, _listener: listener }
    }

    /// Shows each request to `rule` before passing it on. The rule may block, or act on the cluster.
    /// The test fails unless it returns a fault before it is replaced or the proxy is dropped.
    #[track_caller]
    pub fn intercept(&self, rule: impl Fn(&Request) -> Option<Fault> + Send + Sync + 'static) {
        self.set_rule(move |request, has_fired| rule(request).inspect(|_| has_fired.store(true, Ordering::SeqCst)));
    }

    /// As `intercept`, for the first request that `matches` only. The test fails if none does.
    #[track_caller]
    pub fn once(
        &self,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
        act: impl Fn() -> Option<Fault> + Send + Sync + 'static,
    ) {
        self.set_rule(move |request, has_fired| {
            (matches(request) && !has_fired.swap(true, Ordering::SeqCst)).then(&act).flatten()
        });
    }

    /// Does `act` just before the first request that `matches` goes through. The test fails if none does.
    #[track_caller]
    pub fn before<T>(
        &self,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
        act: impl Fn() -> T + Send + Sync + 'static,
    ) {
        self.once(matches, move || {
            act();
            None
        });
    }

    /// Does `act` just before each request that `matches` goes through. The test fails if none does.
    #[track_caller]
    pub fn before_each(
        &self,
        matches: impl Fn(&Request) -> bool + Send + Sync + 'static,
        act: impl Fn(&Request) + Send + Sync + 'static,
    ) {
        self.set_rule(move |request, has_fired| {
            if matches(request) {
                has_fired.store(true, Ordering::SeqCst);
                act(request);
            }
            None
        });
    }

    /// Imitates a server whose cache is behind, and has no CRDs but these.
    #[track_caller]
    pub fn cache_only(&self, crds: Vec<Value>) {
        self.set_rule(move |request, has_fired| {
            let (_, rest) = request.path.split_once("/customresourcedefinitions")?;
            has_fired.store(true, Ordering::SeqCst);
            let (path, _) = rest.split_once('?').filter(|(_, query)| query.contains("resourceVersion=0"))?;
            let Some(name) = path.strip_prefix('/') else {
                let rows: Vec<Value> = crds.iter().map(|crd| json!({"cells": [crd["metadata"]["name"]]})).collect();
                return Some(Fault::Answer(200, json!({"metadata": {}, "items": crds, "rows": rows}).to_string()));
            };
            let absent = json!({"kind": "Status", "code": 404, "reason": "NotFound", "details": {"name": name}});
            let copy = crds.iter().find(|crd| crd["metadata"]["name"] == name);
            Some(copy.map_or(Fault::Answer(404, absent.to_string()), |crd| Fault::Answer(200, crd.to_string())))
        });
    }

    /// Ends the rule, so that every request goes through.
    pub fn stop_intercepting(&self) {
        self.replace_rule(None);
    }

    /// While partitioned, requests hang, and a watch that would have carried news is silent for good.
    pub fn partition(&self, is_partitioned: bool) {
        self.state.is_partitioned.store(is_partitioned, Ordering::SeqCst);
    }

    pub fn requests(&self) -> Vec<Request> {
        self.state.requests.lock().unwrap().clone()
    }

    pub fn count(&self, matches: impl Fn(&Request) -> bool) -> usize {
        self.state.requests.lock().unwrap().iter().filter(|request| matches(request)).count()
    }

    /// The real server's status codes for the requests that `matches`.
    pub fn answers(&self, matches: impl Fn(&Request) -> bool) -> Vec<u16> {
        self.state
            .answers
            .lock()
            .unwrap()
            .iter()
            .filter(|(request, _)| matches(request))
            .map(|(_, code)| *code)
            .collect()
    }

    pub fn forget(&self) {
        self.state.requests.lock().unwrap().clear();
        self.state.answers.lock().unwrap().clear();
    }

    #[track_caller]
    fn set_rule(&self, decide: impl Fn(&Request, &AtomicBool) -> Option<Fault> + Send + Sync + 'static) {
        let rule = Rule { decide: Box::new(decide), has_fired: AtomicBool::new(false), set_at: Location::caller() };
        self.replace_rule(Some(Arc::new(rule)));
    }

    fn replace_rule(&self, next: Option<Arc<Rule>>) {
        let last = std::mem::replace(&mut *self.state.rule.lock().unwrap(), next);
        let Some(rule) = last.filter(|_| !thread::panicking()) else { return };
        let has_fired = || rule.has_fired.load(Ordering::SeqCst);
        // A rule can let the test go on before it returns its fault.
        wait_until("the proxy's rule to return", || has_fired() || Arc::strong_count(&rule) == 1);
        assert!(has_fired(), "the fault injected at {} never fired", rule.set_at);
    }
}

impl Drop for Proxy {
    fn drop(&mut self) {
        self.stop_intercepting();
    }
}

/// `None` closes the connection.
fn relay(request: &Request, client: &mut TcpStream, upstream: &Api, state: &State) -> Option<()> {
    state.requests.lock().unwrap().push(request.clone());
    let rule = || state.rule.lock().unwrap().clone();
    let is_partitioned = || state.is_partitioned.load(Ordering::SeqCst);
    let decide = |rule: Arc<Rule>| (rule.decide)(request, &rule.has_fired);
    let fault = if is_partitioned() { Some(Fault::Hang) } else { rule().and_then(decide) };
    match &fault {
        Some(Fault::Status(code)) => {
            let status =
                json!({"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code, "message": "injected"});
            return respond(client, *code, "", status.to_string().as_bytes());
        }
        Some(Fault::Answer(code, body)) => return respond(client, *code, "", body.as_bytes()),
        Some(Fault::Drop) => return None,
        Some(Fault::Hang) => return hang(client),
        Some(Fault::LoseAnswer) | None => {}
    }

    let mut forwarded =
        ureq::http::Request::builder().method(&*request.method).uri(format!("{}{}", upstream.url, request.path));
    for (name, value) in
        request.headers.iter().filter(|(name, _)| !["host", "content-length", "accept-encoding"].contains(&&**name))
    {
        forwarded = forwarded.header(name, value);
    }
    let response = match request.body.as_str() {
        "" => upstream.agent.run(forwarded.body(()).unwrap()),
        body => upstream.agent.run(forwarded.body(body).unwrap()),
    };
    let (head, body) = response.ok()?.into_parts();
    let (code, mut body) = (head.status.as_u16(), body.into_reader());
    state.answers.lock().unwrap().push((request.clone(), code));
    if fault.is_some() {
        return None;
    }
    if !request.is_watch() || code != 200 {
        let passed = head.headers.iter().filter(|(name, _)| ["warning", "retry-after"].contains(&name.as_str()));
        let headers: String = passed.map(|(name, value)| format!("{name}: {}\r\n", value.to_str().unwrap())).collect();
        let mut bytes = Vec::new();
        body.read_to_end(&mut bytes).ok()?;
        return respond(client, code, &headers, &bytes);
    }
    client.write_all(b"HTTP/1.1 200 -\r\nContent-Type: application/json\r\nConnection: close\r\n\r\n").ok()?;
    let mut buffer = [0; 16 << 10];
    loop {
        let size = body.read(&mut buffer).ok().filter(|&size| size > 0)?;
        if is_partitioned() {
            return hang(client);
        }
        client.write_all(&buffer[..size]).ok()?;
    }
}

/// Until the client gives up.
fn hang(client: &mut TcpStream) -> Option<()> {
    let _ = io::copy(client, &mut io::sink());
    None
}

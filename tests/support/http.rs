//! Just enough of an HTTP server for the proxy and the webhook.

use std::{
    io::{BufRead, Write},
    net::{TcpListener, TcpStream},
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

#[derive(Clone, Debug)]
pub struct Request {
    pub method: String,
    /// With its query.
    pub path: String,
    pub headers: Vec<(String, String)>,
    pub body: String,
}

impl Request {
    pub fn read(stream: &mut impl BufRead) -> Option<Self> {
        let mut lines = stream.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let first = lines.next()?;
        let mut words = first.split(' ').map(str::to_owned);
        let header = |line: String| line.split_once(": ").map(|(name, value)| (name.to_lowercase(), value.to_owned()));
        let headers: Vec<_> = lines.filter_map(header).collect();
        let length = headers.iter().find(|(name, _)| name == "content-length").map_or(0, |(_, it)| it.parse().unwrap());
        let mut body = vec![0; length];
        stream.read_exact(&mut body).ok()?;
        Some(Self { method: words.next()?, path: words.next()?, headers, body: String::from_utf8(body).ok()? })
    }

    /// The body, or null if that is not JSON.
    pub fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.body).unwrap_or_default()
    }

    pub fn is_dry_run(&self) -> bool {
        self.path.contains("dryRun=")
    }

    /// Whether it would change what the cluster stores.
    pub fn is_write(&self) -> bool {
        self.method != "GET" && !self.is_dry_run() && !self.is_permission_check()
    }

    pub fn is_crd_write(&self) -> bool {
        self.is_write() && self.path.contains("/customresourcedefinitions/")
    }

    pub fn is_permission_check(&self) -> bool {
        self.path.contains("/selfsubject")
    }

    pub fn is_about_lease(&self) -> bool {
        self.path.contains("/leases/")
    }

    pub fn is_watch(&self) -> bool {
        self.path.contains("watch=true")
    }
}

pub fn respond(stream: &mut impl Write, code: u16, headers: &str, body: &[u8]) -> Option<()> {
    let head = format!(
        "HTTP/1.1 {code} -\r\nContent-Type: application/json\r\n{headers}Content-Length: {}\r\n\r\n",
        body.len()
    );
    stream.write_all(&[head.as_bytes(), body].concat()).and_then(|()| stream.flush()).ok()
}

/// Serves each connection on a thread of its own, until dropped.
pub struct Listener {
    pub port: u16,
    is_closed: Arc<AtomicBool>,
}

impl Listener {
    pub fn start(serve: impl Fn(TcpStream) + Clone + Send + 'static) -> Self {
        let socket = TcpListener::bind("127.0.0.1:0").unwrap();
        let listener = Self { port: socket.local_addr().unwrap().port(), is_closed: Arc::default() };
        let is_closed = listener.is_closed.clone();
        thread::spawn(move || {
            for stream in socket.incoming().flatten().take_while(|_| !is_closed.load(Ordering::SeqCst)) {
                let _ = stream.set_nodelay(true);
                let serve = serve.clone();
                thread::spawn(move || serve(stream));
            }
        });
        listener
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        self.is_closed.store(true, Ordering::SeqCst);
        let _ = TcpStream::connect(("127.0.0.1", self.port));
    }
}

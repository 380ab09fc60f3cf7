//! A web server and proxy on loopback, which records its requests and answers as a test says.

use std::{
    io::{BufReader, Read, Write},
    net::TcpStream,
    sync::{Arc, LazyLock, Mutex},
};

use rcgen::{CertifiedKey, KeyPair};
use rustls::{ServerConfig, ServerConnection, StreamOwned, pki_types::PrivateKeyDer};

pub use crate::support::Request;
use crate::support::{Listener, respond};
use crate::{files::helpers::Folder, support::Cli};

/// A host that is not loopback. Only ever reached by way of a [`Server`] as the proxy, so it is never looked up.
pub const ELSEWHERE: &str = "files.example.com";

pub static IDENTITY: LazyLock<CertifiedKey<KeyPair>> =
    LazyLock::new(|| rcgen::generate_simple_self_signed(["127.0.0.1".into(), ELSEWHERE.into()]).unwrap());

type Answerer = dyn Fn(&Request) -> Vec<u8> + Send + Sync;

/// On one port it speaks plain HTTP and TLS, and answers for any host that it is asked to CONNECT to.
pub struct Server {
    pub host: String,
    requests: Arc<Mutex<Vec<Request>>>,
    folder: Folder,
    _listener: Listener,
}

impl Server {
    pub fn start(answer: impl Fn(&Request) -> Vec<u8> + Send + Sync + 'static) -> Self {
        let requests = Arc::new(Mutex::new(Vec::new()));
        let record = requests.clone();
        let answer: Arc<Answerer> = Arc::new(move |request| {
            record.lock().unwrap().push(request.clone());
            if request.method == "CONNECT" { b"HTTP/1.1 200 -\r\n\r\n".to_vec() } else { answer(request) }
        });
        let listener = Listener::start(move |stream| serve(&stream, &*answer).unwrap_or_default());
        let folder = Folder::new().with("ca.crt", IDENTITY.cert.pem());
        Self { host: format!("127.0.0.1:{}", listener.port), requests, folder, _listener: listener }
    }

    pub fn of(body: impl Into<Vec<u8>>) -> Self {
        let body = body.into();
        Self::start(move |_| reply(200, "", &body))
    }

    pub fn url(&self, scheme: &str, path: &str) -> String {
        format!("{scheme}://{}{path}", self.host)
    }

    pub fn requests(&self) -> Vec<Request> {
        self.requests.lock().unwrap().clone()
    }

    pub fn ca_file(&self) -> std::path::PathBuf {
        self.folder.join("ca.crt")
    }
}

impl Cli {
    pub fn trusting(self, server: &Server) -> Self {
        self.arg("--ca-file").arg(server.ca_file())
    }

    pub fn through(self, proxy: &Server) -> Self {
        self.with_env("HTTPS_PROXY", proxy.url("http", "")).with_env("http_proxy", proxy.url("http", ""))
    }
}

impl Request {
    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.iter().find(|(key, _)| key == name).map(|(_, value)| &**value)
    }
}

/// Each of `headers` ends in CRLF.
pub fn reply(code: u16, headers: &str, body: impl AsRef<[u8]>) -> Vec<u8> {
    let mut bytes = Vec::new();
    respond(&mut bytes, code, &format!("Connection: close\r\n{headers}"), body.as_ref());
    bytes
}

pub fn redirect(to: &str) -> Vec<u8> {
    reply(302, &format!("Location: {to}\r\n"), "")
}

fn serve(stream: &TcpStream, answer: &Answerer) -> Option<()> {
    const TLS_HANDSHAKE: u8 = 0x16;
    let mut first = [0];
    stream.peek(&mut first).ok()?;
    if first != [TLS_HANDSHAKE] {
        let request = exchange(&mut BufReader::new(stream), answer)?;
        return (request.method == "CONNECT").then(|| serve(stream, answer))?;
    }
    let key = PrivateKeyDer::Pkcs8(IDENTITY.signing_key.serialize_der().into());
    #[allow(deprecated, reason = "the binary's own choice")]
    let config = ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into());
    let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
    let config = config.with_single_cert(vec![IDENTITY.cert.der().clone()], key).unwrap();
    let connection = ServerConnection::new(config.into()).unwrap();
    exchange(&mut BufReader::new(StreamOwned::new(connection, stream)), answer).map(drop)
}

fn exchange(stream: &mut BufReader<impl Read + Write>, answer: &Answerer) -> Option<Request> {
    let request = Request::read(stream)?;
    stream.get_mut().write_all(&answer(&request)).and_then(|()| stream.get_mut().flush()).ok()?;
    Some(request)
}

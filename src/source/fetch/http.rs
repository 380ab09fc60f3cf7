//! Sends every request of a download, and decides where it and its credentials may go.

use std::{
    cell::OnceCell,
    io::Read,
    path::PathBuf,
    time::{Duration, Instant},
};

use reqwest::{
    StatusCode, Url,
    blocking::{Client, Response},
    header::{ACCEPT, AUTHORIZATION, HeaderMap, HeaderValue, LOCATION, RETRY_AFTER},
    redirect,
};

use super::{
    Fault, Settings,
    location::{is_loopback, origin},
    retry::{Failure, Patience},
    tls,
};
use crate::tls::fault_in;

const MAX_ERROR_BYTES: u64 = 4 << 10;
const MAX_REDIRECTS: usize = 10;

pub(super) struct Http<'a> {
    /// What warnings call the source.
    name: &'a str,
    settings: &'a Settings<'a>,
    patience: Patience,
    /// The `caFile` that Helm has for the repository.
    helm_ca_file: Option<PathBuf>,
    /// Made on first use, so that a cached download reads no certificates.
    direct: OnceCell<Client>,
    proxied: OnceCell<Client>,
}

pub(super) struct Request {
    pub url: Url,
    pub authorization: Option<HeaderValue>,
    pub accept: Option<String>,
    /// Makes it a POST, which follows no redirect.
    pub form: Option<Vec<(&'static str, String)>>,
    pub max_bytes: u64,
}

pub(super) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Who answered, after redirects.
    pub origin: String,
    /// Empty unless the status is 200.
    body: Vec<u8>,
}

impl Request {
    pub fn get(url: Url, max_bytes: u64) -> Self {
        Self { url, authorization: None, accept: None, form: None, max_bytes }
    }
}

impl Answer {
    pub fn into_body(self, if_denied: &str) -> Result<Vec<u8>, Fault> {
        let answered = format!("{} answered {}", self.origin, self.status);
        match self.status {
            StatusCode::OK => Ok(self.body),
            StatusCode::NOT_FOUND | StatusCode::GONE => {
                Err(Fault::Absent(format!("{answered}; check the name and the version")))
            }
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Err(Fault::Denied(format!("{answered}; {if_denied}"))),
            _ => Err(Fault::Unfinished(format!("{answered}; check the address"))),
        }
    }
}

impl<'a> Http<'a> {
    pub fn new(name: &'a str, settings: &'a Settings<'a>) -> Self {
        let (direct, proxied) = (OnceCell::new(), OnceCell::new());
        Self { name, settings, patience: Patience::DEFAULT, helm_ca_file: None, direct, proxied }
    }

    pub fn trusting(self, helm_ca_file: Option<PathBuf>) -> Self {
        Self { helm_ca_file, ..self }
    }

    pub fn send(&self, request: &Request) -> Result<Answer, Fault> {
        self.patience.retry(self.name, || self.follow(request))
    }

    pub fn allows_plain_http(&self, url: &Url) -> bool {
        self.settings.allows_plain_http || is_loopback(url)
    }

    /// Whether `url`, which `referrer` names, may be requested. Plain HTTP needs --plain-http, or both on loopback.
    pub fn check_scheme(&self, referrer: &Url, url: &Url) -> Result<(), Fault> {
        match url.scheme() {
            "https" => Ok(()),
            "http" if self.allows_plain_http(referrer) && self.allows_plain_http(url) => Ok(()),
            "http" => Err(Fault::BadInput(format!(
                "{} is plain HTTP, which others can read and change; use HTTPS, or allow it with --plain-http",
                origin(url)
            ))),
            _ => Err(Fault::Unfinished(format!("{} leads to no HTTP address; check the address", origin(referrer)))),
        }
    }

    /// Tries TLS once. A bad certificate counts as TLS, so that it never causes a fallback to plain HTTP.
    pub fn lacks_tls(&self, url: &Url) -> Result<bool, Fault> {
        let has_certificate = |error| matches!(fault_in(error), Some(rustls::Error::InvalidCertificate(_)));
        let sent = self.client(url)?.get(url.clone()).send();
        Ok(sent.as_ref().is_err_and(|error| error.is_connect() && !has_certificate(error)))
    }

    fn follow(&self, request: &Request) -> Result<Answer, Failure> {
        let (mut referrer, mut url) = (request.url.clone(), request.url.clone());
        let mut authorization = request.authorization.as_ref();
        for _ in 0..=MAX_REDIRECTS {
            self.check_scheme(&referrer, &url)?;
            // Credentials are never sent again after a redirect to another origin, which could point back at any path.
            authorization = authorization.filter(|_| url.origin() == request.url.origin());
            let response = self.ask(&url, request, authorization)?;
            let is_redirect = matches!(response.status().as_u16(), 301..=303 | 307 | 308) && request.form.is_none();
            let location = response.headers().get(LOCATION).filter(|_| is_redirect);
            match location.and_then(|it| url.join(str::from_utf8(it.as_bytes()).ok()?).ok()) {
                Some(next) => referrer = std::mem::replace(&mut url, next),
                None => return self.receive(response, origin(&url), request.max_bytes),
            }
        }
        Err(Fault::Unfinished(format!("more than {MAX_REDIRECTS} redirects; check the address")).into())
    }

    fn ask(&self, url: &Url, request: &Request, authorization: Option<&HeaderValue>) -> Result<Response, Failure> {
        let client = self.client(url)?;
        let mut builder = match &request.form {
            Some(form) => client.post(url.clone()).form(form),
            None => client.get(url.clone()),
        };
        builder = request.accept.iter().fold(builder, |builder, accept| builder.header(ACCEPT, accept));
        builder = authorization.into_iter().fold(builder, |builder, value| builder.header(AUTHORIZATION, value));
        let response = builder.send().map_err(|error| Failure::of(&error.without_url(), &origin(url)))?;
        // The path that a redirect names may be a signed one.
        let path = if *url == request.url { url.path() } else { "/…" };
        tracing::debug!("{}{path}: {}", origin(url), response.status());
        Ok(response)
    }

    fn receive(&self, mut response: Response, origin: String, max_bytes: u64) -> Result<Answer, Failure> {
        let (status, headers) = (response.status(), std::mem::take(response.headers_mut()));
        if matches!(status.as_u16(), 408 | 429 | 500 | 502..=504) {
            let seconds = headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse().ok());
            let is_limited = status == StatusCode::TOO_MANY_REQUESTS;
            let said = is_limited.then(|| registry_message(response)).flatten().map(|it| format!(" ({it})"));
            let cause = format!("{origin} answered {status}{}", said.unwrap_or_default());
            return Err(Failure::Passing { cause, is_limited, retry_after: seconds.map(Duration::from_secs) });
        }
        let body = if status == StatusCode::OK { self.read(response, &origin, max_bytes)? } else { Vec::new() };
        Ok(Answer { status, headers, origin, body })
    }

    fn read(&self, mut response: Response, origin: &str, max_bytes: u64) -> Result<Vec<u8>, Failure> {
        let (size, started) = (response.content_length(), Instant::now());
        let (mut body, mut chunk) = (Vec::new(), vec![0; 64 << 10]);
        loop {
            if size.unwrap_or(0).max(body.len() as u64) > max_bytes {
                let limit = max_bytes >> 20;
                return Err(Fault::BadInput(format!("{origin} sends more than {limit} MiB; check the address")).into());
            }
            if started.elapsed() > self.patience.file {
                let limit = humantime::format_duration(self.patience.file);
                return Err(Fault::Unfinished(format!("the download took over {limit}; use a nearer mirror")).into());
            }
            (self.settings.meter)(body.len() as u64, size);
            match response.read(&mut chunk).map_err(|error| Failure::of(&error, origin))? {
                0 => return Ok(body),
                length => body.extend_from_slice(&chunk[..length]),
            }
        }
    }

    /// Loopback addresses bypass the proxy, which would connect to its own machine.
    fn client(&self, url: &Url) -> Result<&Client, Fault> {
        let slot = if is_loopback(url) { &self.direct } else { &self.proxied };
        if let Some(client) = slot.get() {
            return Ok(client);
        }
        let builder = Client::builder()
            .tls_backend_preconfigured(tls::config(self.settings.ca_file, self.helm_ca_file.as_deref())?)
            .user_agent(concat!("crd-bootstrap/", env!("CARGO_PKG_VERSION")))
            .redirect(redirect::Policy::none())
            .connect_timeout(self.patience.connect)
            .timeout(self.patience.silence);
        let built = if is_loopback(url) { builder.no_proxy() } else { builder }.build();
        let client = built.map_err(|error| Fault::Unfinished(format!("no HTTP client could be made: {error}")))?;
        Ok(slot.get_or_init(|| client))
    }
}

/// Registries say there which limit was reached, and how to raise it.
fn registry_message(response: Response) -> Option<String> {
    let body: serde_json::Value = serde_json::from_reader(response.take(MAX_ERROR_BYTES)).ok()?;
    Some(crate::text::shorten(body["errors"][0]["message"].as_str()?, 300))
}

#[cfg(test)]
mod tests {
    use std::{
        io::Write,
        net::{TcpListener, TcpStream},
        thread,
    };

    use super::*;

    const SHORT: Duration = Duration::from_millis(50);
    const QUICK: Patience = Patience { pause: Duration::ZERO, ..Patience::DEFAULT };

    /// Why a download fails from a server that treats each request so.
    fn failure(patience: Patience, max_bytes: u64, serve: fn(&mut TcpStream) -> std::io::Result<()>) -> String {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let url = format!("http://{}/?secret", listener.local_addr().unwrap()).parse().unwrap();
        thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                // The last read holds the connection open until the client leaves.
                let _ =
                    stream.read(&mut [0; 4096]).and_then(|_| serve(&mut stream)).and_then(|()| stream.read(&mut [0]));
            }
        });
        let settings = Settings {
            ca_file: None,
            allows_plain_http: false,
            cache: None,
            unpinned: <_>::default(),
            indexes: <_>::default(),
            meter: &|_, _| (),
        };
        let http = Http { patience, ..Http::new("test", &settings) };
        format!("{:?}", http.send(&Request::get(url, max_bytes)).err().unwrap())
    }

    fn endless(stream: &mut TcpStream) -> std::io::Result<()> {
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n")?;
        loop {
            stream.write_all(&[b'#'; 1024])?;
        }
    }

    #[test]
    fn silence_before_the_headers_or_within_the_body_ends_each_attempt() {
        let stalls: [fn(&mut TcpStream) -> _; 2] =
            [|_| Ok(()), |stream| stream.write_all(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n#")];
        for stall in stalls {
            let failure = failure(Patience { silence: SHORT, ..QUICK }, 9, stall);
            assert!(failure.contains("timed out, after 4 attempts") && !failure.contains("secret"), "{failure}");
        }
    }

    #[test]
    fn a_body_with_no_end_meets_the_deadline_or_the_limit() {
        assert!(failure(Patience { file: SHORT, ..QUICK }, u64::MAX, endless).contains("took over 50ms"));
        assert!(failure(QUICK, 1 << 20, endless).contains("sends more than 1 MiB"));
    }
}

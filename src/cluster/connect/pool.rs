//! Which connection a request takes. With HTTP/1.1 each has its own, and with HTTP/2 many share one.

use std::{
    env,
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use http::{Request, Response};
use http_body_util::{BodyExt, combinators::UnsyncBoxBody};
use hyper::body::Bytes;
use hyper_util::{
    client::legacy::{
        self,
        connect::{CaptureConnection, capture_connection},
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::client::Body;

use super::transport::Connector;
use crate::cluster::request::Urgent;

/// An API server takes 100 on a connection. hyper would make the next wait, even behind watches that wait for it.
const MAX_STREAMS: usize = 90;
/// What an answer that is not being read can hold in memory. As in client-go, and the largest page takes one round trip.
const STREAM_WINDOW: u32 = 4 << 20;
/// As in client-go, so large that watches which are not being read can never stall the other requests.
const CONNECTION_WINDOW: u32 = 1 << 30;
/// Each warning is a header, and hyper's 16 KiB would turn many of them into an error.
const MAX_HEADER_BYTES: u32 = 1 << 20;
/// Both the silence before a ping and the wait for its answer. Together they are shorter than a drain.
const PING_TIME: Duration = Duration::from_secs(15);

pub(super) type Answer = Response<UnsyncBoxBody<Bytes, hyper::Error>>;
/// With HTTP/2 it keeps one connection in use. Each open request holds a reference.
type Client = Arc<legacy::Client<Connector, Body>>;

pub(super) struct Pool {
    connector: Connector,
    shared: Mutex<Vec<Client>>,
    urgent: Client,
}

/// Retires the connection of a request that is given up, so that the next attempt can reach another API server. The
/// other requests on it go on.
struct Unanswered(Option<CaptureConnection>);

impl Pool {
    pub fn new(connector: Connector) -> Self {
        Self { urgent: client(&connector), shared: Mutex::default(), connector }
    }

    pub async fn send(&self, mut request: Request<Body>) -> Result<Answer, legacy::Error> {
        let client =
            if request.extensions().get::<Urgent>().is_some() { self.urgent.clone() } else { self.with_room() };
        let mut unanswered = Unanswered(Some(capture_connection(&mut request)));
        let answer = client.request(request).await;
        unanswered.0.take();
        let hold_client = move |frame| {
            let _until_the_body_is_dropped = &client;
            frame
        };
        Ok(answer?.map(|body| body.map_frame(hold_client).boxed_unsync()))
    }

    fn with_room(&self) -> Client {
        let mut shared = self.shared.lock().unwrap_or_else(PoisonError::into_inner);
        shared.iter().find(|client| Arc::strong_count(client) <= MAX_STREAMS).cloned().unwrap_or_else(|| {
            let another = client(&self.connector);
            shared.push(another.clone());
            another
        })
    }
}

impl Drop for Unanswered {
    fn drop(&mut self) {
        if let Some(capture) = &self.0
            && let Some(connection) = &*capture.connection_metadata()
        {
            connection.poison();
        }
    }
}

fn client(connector: &Connector) -> Client {
    // client-go's own variables.
    let [silence, patience] = ["HTTP2_READ_IDLE_TIMEOUT_SECONDS", "HTTP2_PING_TIMEOUT_SECONDS"].map(|name| {
        let seconds = env::var(name).ok().and_then(|it| it.parse::<u32>().ok());
        seconds.map(|seconds| Duration::from_secs(seconds.into()))
    });
    let mut builder = legacy::Builder::new(TokioExecutor::new());
    builder
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_initial_stream_window_size(STREAM_WINDOW)
        .http2_initial_connection_window_size(CONNECTION_WINDOW)
        .http2_max_header_list_size(MAX_HEADER_BYTES)
        .http2_keep_alive_interval(Some(silence.unwrap_or(PING_TIME)).filter(|it| !it.is_zero()))
        .http2_keep_alive_timeout(patience.filter(|it| !it.is_zero()).unwrap_or(PING_TIME))
        .http2_keep_alive_while_idle(true);
    Arc::new(builder.build(connector.clone()))
}

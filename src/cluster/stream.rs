//! One watch request, never renewed: its end is what the caller wants to know.

use std::time::Duration;

use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Cluster, ClusterError, ClusterErrorKind, Collection, request::Request};
use crate::model::Object;

/// A server answers 429 to a watch while it fills the cache for a CRD that has just changed.
const OPEN_LIMIT: Duration = Duration::from_secs(10);
/// No object can have this name.
const NOTHING: &str = "metadata.name=crd-bootstrap:none";

pub(crate) struct Watch {
    body: Body,
    buffer: Vec<u8>,
    /// How much of `buffer` is known to hold no line break.
    searched: usize,
}

pub(crate) enum Watched {
    Written(Object),
    /// The server has ended the watch in the regular way.
    End,
    /// Events may be missing. A stream that is reset counts as this, whatever the reason given.
    Broken,
}

#[derive(Deserialize)]
struct Event<'a> {
    r#type: &'a str,
    #[serde(borrow)]
    object: &'a RawValue,
}

impl Cluster {
    /// Every write after `resource_version`.
    pub async fn watch_objects(&self, collection: &Collection, resource_version: &str) -> Result<Watch, ClusterError> {
        self.watch(Request::get(collection.path("")).query("resourceVersion", resource_version)).await
    }

    /// A watch with no events, which the server therefore never ends for being slow.
    pub async fn watch_nothing_of(&self, collection: &Collection) -> Result<Watch, ClusterError> {
        self.watch_nothing(collection.path("")).await
    }

    pub(super) async fn watch_nothing(&self, path: String) -> Result<Watch, ClusterError> {
        self.watch(Request::get(path).query("fieldSelector", NOTHING).query("resourceVersion", "0")).await
    }

    async fn watch(&self, request: Request) -> Result<Watch, ClusterError> {
        let (request, cluster) = (request.query("watch", "true"), self.within(OPEN_LIMIT));
        let mut poll = cluster.poll();
        loop {
            match cluster.unless_ended(cluster.open(&request)).await? {
                Ok(body) => return Ok(Watch { body, buffer: Vec::new(), searched: 0 }),
                Err(failed) if failed.error.kind() == ClusterErrorKind::Unavailable && poll.again().await? => {}
                Err(failed) => return Err(failed.error),
            }
        }
    }
}

impl Watch {
    /// No event is lost if this is cancelled.
    pub async fn next(&mut self) -> Watched {
        loop {
            if let Some(length) = self.buffer[self.searched..].iter().position(|&byte| byte == b'\n') {
                let line: Vec<u8> = self.buffer.drain(..=std::mem::take(&mut self.searched) + length).collect();
                match serde_json::from_slice(&line) {
                    Ok(Event { r#type: "ADDED" | "MODIFIED", object }) => {
                        return serde_json::from_str(object.get()).map_or(Watched::Broken, Watched::Written);
                    }
                    Ok(Event { r#type: "DELETED" | "BOOKMARK", .. }) => continue,
                    _ => return Watched::Broken,
                }
            }
            self.searched = self.buffer.len();
            match self.body.frame().await {
                Some(Ok(frame)) => self.buffer.extend(frame.data_ref().into_iter().flatten()),
                None if self.buffer.is_empty() => return Watched::End,
                _ => return Watched::Broken,
            }
        }
    }

    /// Waits for the watch to end. True if the server ended it in the regular way.
    pub async fn end(&mut self) -> bool {
        loop {
            match self.next().await {
                Watched::Written(_) => {}
                ending => return matches!(ending, Watched::End),
            }
        }
    }
}

#[cfg(test)]
#[cfg(feature = "cli")]
mod tests {
    use h2::{Reason, SendStream, server::Connection};
    use hyper::{body::Bytes, client::conn::http2};
    use hyper_util::rt::{TokioExecutor, TokioIo};
    use tokio::io::{DuplexStream, duplex};

    use super::*;

    type Server = Connection<DuplexStream, Bytes>;

    /// Whether a watch counts as ended by the server, if that does `act` and then hangs up.
    async fn is_regular_end(act: impl FnOnce(&mut Server, &mut SendStream<Bytes>)) -> bool {
        let (ours, theirs) = duplex(1 << 16);
        let (sender, connection) = http2::handshake(TokioExecutor::new(), TokioIo::new(ours)).await.unwrap();
        tokio::spawn(connection);
        let service = tower::service_fn(move |mut request: http::Request<Body>| {
            *request.uri_mut() = http::Uri::from_static("https://localhost/");
            sender.clone().send_request(request)
        });
        let cluster = Cluster::new(kube::Client::new(service, "default"));
        let opening = tokio::spawn(async move { cluster.watch_nothing_of_leases().await.unwrap() });
        let mut server = h2::server::handshake(theirs).await.unwrap();
        let (_, mut respond) = server.accept().await.unwrap().unwrap();
        let mut events = respond.send_response(http::Response::new(()), false).unwrap();
        let mut watch = tokio::select! {
            watch = opening => watch.unwrap(),
            _ = server.accept() => panic!("the client has hung up"),
        };

        act(&mut server, &mut events);
        // One poll writes what is queued.
        let _ = futures::poll!(Box::pin(server.accept()));
        drop(server);

        watch.end().await
    }

    /// Earlier releases of hyper took a reset or a GOAWAY with NO_ERROR for the end of the body.
    #[tokio::test]
    async fn only_the_end_of_its_stream_is_the_regular_end_of_a_watch_over_http2() {
        assert!(is_regular_end(|_, events| events.send_data(Bytes::new(), true).unwrap()).await);
        assert!(!is_regular_end(|_, _| {}).await);
        assert!(!is_regular_end(|server, _| server.graceful_shutdown()).await);
        for reason in [Reason::NO_ERROR, Reason::CANCEL, Reason::INTERNAL_ERROR] {
            assert!(!is_regular_end(|_, events| events.send_reset(reason)).await, "a reset with {reason:?}");
            assert!(!is_regular_end(|server, _| server.abrupt_shutdown(reason)).await, "a GOAWAY with {reason:?}");
        }
    }
}

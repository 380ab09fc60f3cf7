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
    /// Events may be missing.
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

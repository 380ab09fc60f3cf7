//! Watches the metadata of CRDs. Schemas never pass through here, and nothing is cached.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api, ResourceExt,
    core::{ObjectMeta, PartialObjectMeta},
    runtime::watcher::{self, Event},
};
use tokio::time::timeout;

use super::{Cluster, ClusterError, ClusterErrorKind};
use crate::model::{BUNDLE_LABEL, Revision, to_json};

/// Some installers copy the whole CRD into an annotation, so even metadata can be large.
const METADATA_PAGE: u32 = 25;
const LIST_DEADLINE: Duration = Duration::from_secs(20);

pub(crate) enum CrdEvent {
    /// A CRD in the first list.
    Found { name: String, revision: Revision },
    /// The first list is over. Every change from here on is reported.
    Listed,
    /// `revision` is `None` if it has been deleted.
    Changed { name: String, revision: Option<Revision> },
}

impl Cluster {
    /// Watches the CRDs labelled with `bundle`, or all of them. After an error the caller starts another watch, and
    /// looks at everything again once that is `Listed`.
    pub fn watch_crds(&self, bundle: Option<&str>) -> impl Stream<Item = Result<CrdEvent, ClusterError>> + use<> {
        let mut config = watcher::Config::default().page_size(METADATA_PAGE);
        config.label_selector = bundle.map(|bundle| format!("{BUNDLE_LABEL}={bundle}"));
        let api = Api::<PartialObjectMeta<CustomResourceDefinition>>::all(self.client.clone());
        let events = watcher::watcher(api, config).boxed();
        stream::try_unfold((events, false, self.server.clone()), |(mut events, is_listed, server)| async move {
            let failed =
                |why: &str| ClusterError::new(ClusterErrorKind::Unavailable, format!("cannot watch {server}: {why}"));
            loop {
                let next =
                    if is_listed { Ok(events.next().await) } else { timeout(LIST_DEADLINE, events.next()).await };
                let event = next.map_err(|_| failed("no answer in time"))?.ok_or_else(|| failed("the watch ended"))?;
                let seen = match event.map_err(|error| explain(error, &server))? {
                    Event::Init => continue,
                    Event::InitApply(crd) => CrdEvent::Found { name: crd.name_any(), revision: revision(crd.metadata) },
                    Event::InitDone => CrdEvent::Listed,
                    Event::Delete(crd) if crd.metadata.deletion_timestamp.is_some() => {
                        CrdEvent::Changed { name: crd.name_any(), revision: None }
                    }
                    // A CRD that was never terminating has only lost the label.
                    Event::Apply(crd) | Event::Delete(crd) => {
                        CrdEvent::Changed { name: crd.name_any(), revision: Some(revision(crd.metadata)) }
                    }
                };
                let is_listed = !matches!(seen, CrdEvent::Found { .. });
                return Ok(Some((seen, (events, is_listed, server))));
            }
        })
    }
}

fn revision(metadata: ObjectMeta) -> Revision {
    Revision {
        uid: metadata.uid.unwrap_or_default(),
        generation: metadata.generation.unwrap_or_default(),
        resource_version: metadata.resource_version.unwrap_or_default(),
    }
}

fn explain(error: watcher::Error, server: &str) -> ClusterError {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => ClusterError::from_response(server, status.code, &to_json(&status)),
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            ClusterError::from_transport(server, &error)
        }
        other => ClusterError::new(ClusterErrorKind::Other, other.to_string()),
    }
}

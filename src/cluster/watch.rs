//! Watches the metadata of CRDs. Schemas never pass through here, and nothing is cached.

use std::time::Duration;

use futures::{Stream, StreamExt, stream};
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{
    Api,
    core::PartialObjectMeta,
    runtime::watcher::{self, Event},
};
use tokio::time::timeout;

use super::{Cluster, ClusterError, ClusterErrorKind};
use crate::plan::{BUNDLE_LABEL, Revision};

const LIST_DEADLINE: Duration = Duration::from_secs(20);
/// Some installers copy the whole CRD into an annotation, so even metadata can be large.
const PAGE_SIZE: u32 = 25;

pub(crate) enum CrdEvent {
    /// The first list is over. Every change from here on is reported.
    Listed,
    /// `revision` is `None` if it has been deleted.
    Changed { name: String, revision: Option<Revision> },
}

impl Cluster {
    /// Watches the CRDs labelled with `bundle`, or all of them. After an error the caller starts another watch, and
    /// looks at everything again once that is `Listed`.
    pub fn watch_crds(&self, bundle: Option<&str>) -> impl Stream<Item = Result<CrdEvent, ClusterError>> + use<> {
        let mut config = watcher::Config::default().page_size(PAGE_SIZE);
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
                    Event::Init | Event::InitApply(_) => continue,
                    Event::InitDone => CrdEvent::Listed,
                    Event::Delete(crd) if crd.metadata.deletion_timestamp.is_some() => {
                        CrdEvent::Changed { name: crd.metadata.name.unwrap_or_default(), revision: None }
                    }
                    // A CRD that was never terminating has only lost the label.
                    Event::Apply(crd) | Event::Delete(crd) => CrdEvent::Changed {
                        name: crd.metadata.name.unwrap_or_default(),
                        revision: Some(Revision {
                            uid: crd.metadata.uid.unwrap_or_default(),
                            generation: crd.metadata.generation.unwrap_or_default(),
                            resource_version: crd.metadata.resource_version.unwrap_or_default(),
                        }),
                    },
                };
                return Ok(Some((seen, (events, true, server))));
            }
        })
    }
}

fn explain(error: watcher::Error, server: &str) -> ClusterError {
    use watcher::Error::{InitialListFailed, WatchError, WatchFailed, WatchStartFailed};
    match error {
        InitialListFailed(kube::Error::Api(status))
        | WatchStartFailed(kube::Error::Api(status))
        | WatchFailed(kube::Error::Api(status))
        | WatchError(status) => ClusterError::from_response(server, status.code, &crate::bundle::to_json(&status)),
        InitialListFailed(error) | WatchStartFailed(error) | WatchFailed(error) => {
            ClusterError::from_transport(server, &error)
        }
        other => ClusterError::new(ClusterErrorKind::Other, other.to_string()),
    }
}

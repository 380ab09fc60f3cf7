//! Finds the APIServices that send requests to other servers.

use std::time::Duration;

use super::{Cluster, ClusterError, ClusterErrorKind, request::Request};
use crate::model::ApiService;

const TIME_LIMIT: Duration = Duration::from_secs(5);

impl Cluster {
    /// If they cannot be listed, the error comes with those that discovery shows to be down.
    pub async fn api_services(&self) -> (Vec<ApiService>, Option<ClusterError>) {
        let cluster = self.within(TIME_LIMIT);
        match cluster.items(&Request::get("/apis/apiregistration.k8s.io/v1/apiservices")).await {
            Ok(all) => (all.iter().filter_map(ApiService::of).collect(), None),
            Err(error) if error.kind() == ClusterErrorKind::Forbidden => {
                self.warn_once("APIServices that work were not looked at, because this user may not list them");
                (cluster.dead_api_services().await.unwrap_or_default(), Some(error))
            }
            Err(error) => (Vec::new(), Some(error)),
        }
    }

    async fn dead_api_services(&self) -> Result<Vec<ApiService>, ClusterError> {
        let mut dead = Vec::new();
        // A CRD's version is stale too, for a moment after it is made.
        for (group, version) in self.stale_versions().await? {
            let answer = self.send(&Request::get(format!("/apis/{group}/{version}")).not_awaiting_api_service()).await;
            if answer.is_err_and(|error| error.is_api_service_outage()) {
                dead.push(ApiService { name: format!("{version}.{group}"), service: None, is_available: false });
            }
        }
        Ok(dead)
    }
}

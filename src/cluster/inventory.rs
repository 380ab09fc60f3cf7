//! Reads what says where the cluster's CRDs come from.

use serde_json::Value;

use super::{
    Cluster, ClusterError, Collection, Page,
    request::{Request, escape},
};
use crate::model::{Depth, Footprint};

/// Each can be 1 MiB.
const RECORDS_IN_A_PAGE: &str = "8";
const CURRENT_RECORDS: &str = "owner=helm,status notin (superseded,uninstalled)";

impl Cluster {
    pub async fn footprints(&self) -> Result<Vec<Footprint>, ClusterError> {
        let (crds, mut found) = (Collection::crds(), Vec::new());
        self.for_each_object(&crds, Depth::Metadata, |crd| found.push(Footprint::of_metadata(crd))).await?;
        Ok(found)
    }

    /// `kind` is Secret or ConfigMap.
    pub async fn for_each_helm_record(&self, kind: &str, mut visit: impl FnMut(&Value)) -> Result<(), ClusterError> {
        let mut token = String::new();
        loop {
            let request = Request::get(format!("/api/v1/{}s", escape(&kind.to_ascii_lowercase())));
            let request = request.query("labelSelector", CURRENT_RECORDS).query("limit", RECORDS_IN_A_PAGE);
            let page: Page = self.fetch(&request.query("continue", &token)).await?;
            for mut record in page.items.iter().map(|it| it.to_value()) {
                // The items of a built-in list have none.
                record["kind"] = kind.into();
                visit(&record);
            }
            token = page.metadata.continue_.unwrap_or_default();
            if token.is_empty() {
                return Ok(());
            }
        }
    }
}

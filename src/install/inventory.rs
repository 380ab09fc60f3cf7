//! Finds out where the cluster's CRDs come from. It only gets and lists.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::Value;

use super::{Error, Installer};
use crate::{
    cluster::{Cluster, ClusterError, ClusterErrorKind, Collection},
    model::{DeployedChart, Depth, Object, group, permissions},
    rules::origin::{GITOPS_CRDS, Inventory},
    source::helm_record::HelmRecord,
};

impl Installer {
    /// Also returns what could not be read, and why.
    pub(crate) async fn inventory(&self) -> Result<(Inventory, Vec<String>), Error> {
        let (cluster, mut unread) = (self.cluster_for_a_call(), Vec::new());
        let crds = cluster.footprints().await.map_err(|error| match error.kind() {
            ClusterErrorKind::Forbidden => Error::forbidden(&permissions::to_read()),
            _ => error.into(),
        })?;
        let mut note = |what: &str, error: ClusterError| match error.kind() {
            ClusterErrorKind::Forbidden | ClusterErrorKind::Other => {
                unread.push(format!("{what}: {error}"));
                Ok(())
            }
            _ => Err(error),
        };
        let charts = match deployed_charts(&cluster, crds.iter().map(|it| &*it.name)).await {
            Ok(charts) => charts,
            Err(error) => note("Helm's releases", error).map(|()| Vec::new())?,
        };
        let mut gitops = Vec::new();
        for crd in GITOPS_CRDS.into_iter().filter(|name| crds.iter().any(|it| it.name == *name)) {
            let Some(objects) = cluster.crd(crd).await?.and_then(|it| Collection::of(it.actual_spec())) else {
                continue;
            };
            let listed =
                cluster.for_each_object(&objects, Depth::Content, |it: &Object| gitops.push(it.to_value())).await;
            listed.map(drop).or_else(|error| note(crd, error))?;
        }
        Ok((Inventory { crds, charts, gitops }, unread))
    }
}

/// The chart of each Helm release. `crds` are the names of the cluster's.
pub(super) async fn deployed_charts(
    cluster: &Cluster,
    crds: impl Iterator<Item = &str>,
) -> Result<Vec<DeployedChart>, ClusterError> {
    let (groups, mut latest): (BTreeSet<&str>, _) = (crds.map(group).collect(), BTreeMap::new());
    let mut visit = |holder: &Value| {
        let Some(record) = HelmRecord::decode(holder) else { return };
        if let Some(chart) = record.chart(&groups)
            && latest.get(&chart.release).is_none_or(|(rank, _)| *rank < record.rank())
        {
            latest.insert(chart.release.clone(), (record.rank(), chart));
        }
    };
    cluster.for_each_helm_record("Secret", &mut visit).await?;
    match cluster.for_each_helm_record("ConfigMap", &mut visit).await {
        // Few have changed Helm's driver.
        Err(error) if error.kind() != ClusterErrorKind::Forbidden => Err(error),
        _ => Ok(latest.into_values().map(|(_, chart)| chart).collect()),
    }
}

//! The controller as an addon: a Deployment, with its ServiceAccount, RBAC and PodDisruptionBudget.

use std::net::{Ipv4Addr, SocketAddr};

use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec, DeploymentStrategy, RollingUpdateDeployment},
        core::v1::{PodSpec, TopologySpreadConstraint},
        policy::v1::{PodDisruptionBudget, PodDisruptionBudgetSpec},
    },
    apimachinery::pkg::util::intstr::IntOrString::Int,
};
use serde_json::{Value, json};

use super::{Workload, metadata::Component, rbac};
use crate::controller::DEFAULT_PORT;

pub(crate) fn render(
    workload: &Workload<'_>,
    replicas: u8,
    host_network: bool,
    listen: Option<SocketAddr>,
) -> Vec<Value> {
    let component = workload.component("addon");
    let metadata = component.metadata(&component.object_name(), Some(workload.namespace));
    let address = if host_network { Ipv4Addr::LOCALHOST } else { Ipv4Addr::UNSPECIFIED };
    let container = workload.controller(listen.unwrap_or((address, DEFAULT_PORT).into()));
    let mut pod =
        PodSpec { topology_spread_constraints: Some(vec![spread(component)]), ..workload.pod(container, host_network) };
    let config_maps = workload.mount_crds(component, &mut pod);
    let deployment = DeploymentSpec {
        replicas: Some(replicas.into()),
        selector: component.selector(),
        strategy: Some(strategy(host_network)),
        template: workload.template(component, pod),
        ..Default::default()
    };
    let budget = PodDisruptionBudgetSpec {
        selector: Some(component.selector()),
        max_unavailable: Some(Int(1)),
        // A refused upgrade leaves replicas unready, and that must not block a drain.
        unhealthy_pod_eviction_policy: Some("AlwaysAllow".into()),
        ..Default::default()
    };
    let mut documents = Vec::from_iter(workload.backups.namespace());
    documents.extend(rbac::with_account(component, workload.namespace, &workload.permissions_to_run()));
    documents.extend(config_maps);
    documents.push(json!(Deployment { metadata: metadata.clone(), spec: Some(deployment), status: None }));
    documents.push(json!(PodDisruptionBudget { metadata, spec: Some(budget), status: None }));
    documents
}

/// On the host's network a replica takes its node's port, so a new one may have no room until an old one goes.
fn strategy(host_network: bool) -> DeploymentStrategy {
    let (surge, unavailable) = if host_network { (0, 1) } else { (1, 0) };
    let limits = RollingUpdateDeployment { max_surge: Some(Int(surge)), max_unavailable: Some(Int(unavailable)) };
    DeploymentStrategy { type_: Some("RollingUpdate".into()), rolling_update: Some(limits) }
}

fn spread(component: Component<'_>) -> TopologySpreadConstraint {
    TopologySpreadConstraint {
        label_selector: Some(component.selector()),
        topology_key: "kubernetes.io/hostname".into(),
        max_skew: 1,
        when_unsatisfiable: "ScheduleAnyway".into(),
        // Replicas that a rollout is about to remove must not count.
        match_label_keys: Some(vec!["pod-template-hash".into()]),
        ..Default::default()
    }
}

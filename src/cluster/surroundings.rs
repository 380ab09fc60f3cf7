//! What a CRD depends on outside itself: its webhook's Service, its objects' namespaces, and the policies that guard it.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{
    Cluster, ClusterError,
    request::{METADATA_LIST, Request, escape},
};
use crate::model::{Service, ServiceName, Workload};

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
const NAMESPACES: &str = "/api/v1/namespaces";

impl Cluster {
    pub async fn service(&self, ServiceName { namespace, name }: &ServiceName) -> Result<Service, ClusterError> {
        let scope = format!("namespaces/{}", escape(namespace));
        let Some(service) = self.find(format!("/api/v1/{scope}/services/{}", escape(name))).await? else {
            return Ok(Service::Missing);
        };
        if service["spec"]["type"] == "ExternalName" {
            return Ok(Service::Present { is_ready: true, workload: None });
        }
        let slices = Request::get(format!("/apis/discovery.k8s.io/v1/{scope}/endpointslices"));
        let slices = self.items(&slices.query("labelSelector", &format!("kubernetes.io/service-name={name}"))).await?;
        // They only improve the advice.
        let deployments = self.items(&Request::get(format!("/apis/apps/v1/{scope}/deployments"))).await;
        let mut endpoints = slices.iter().flat_map(|slice| slice["endpoints"].as_array()).flatten();
        Ok(Service::Present {
            is_ready: endpoints.any(|endpoint| endpoint["conditions"]["ready"] != false),
            workload: deployments.unwrap_or_default().iter().find_map(|it| selected(it, &service["spec"]["selector"])),
        })
    }

    /// The names of our guard policies that deny. None are known if they cannot be read.
    pub async fn guards(&self) -> BTreeSet<String> {
        let ours = async |plural: &str| {
            let request = Request::get(format!("{ADMISSION}/{plural}"));
            self.items(&request.query("labelSelector", "app.kubernetes.io/name=crd-bootstrap"))
                .await
                .unwrap_or_default()
        };
        let denying = |binding: Value| {
            let denies = binding["spec"]["validationActions"].as_array()?.contains(&"Deny".into());
            binding["spec"]["policyName"].as_str().filter(|_| denies).map(str::to_owned)
        };
        let bound: BTreeSet<String> =
            ours("validatingadmissionpolicybindings").await.into_iter().filter_map(denying).collect();
        &bound & &names(&ours("validatingadmissionpolicies").await)
    }

    pub async fn namespaces(&self) -> Option<BTreeSet<String>> {
        Some(names(&self.items(&Request::get(NAMESPACES).accept(METADATA_LIST)).await.ok()?))
    }

    pub async fn lacks_namespace(&self, name: &str) -> bool {
        matches!(self.find(format!("{NAMESPACES}/{}", escape(name))).await, Ok(None))
    }

    async fn items(&self, request: &Request) -> Result<Vec<Value>, ClusterError> {
        let mut list: Value = self.fetch(request).await?;
        Ok(list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }
}

fn names(objects: &[Value]) -> BTreeSet<String> {
    objects.iter().filter_map(|object| object["metadata"]["name"].as_str()).map(str::to_owned).collect()
}

fn selected(deployment: &Value, selector: &Value) -> Option<Workload> {
    let labels = &deployment["spec"]["template"]["metadata"]["labels"];
    selector.as_object().filter(|it| !it.is_empty() && it.iter().all(|(key, value)| labels[key] == *value))?;
    let name = deployment["metadata"]["name"].as_str()?.to_owned();
    Some(Workload { name, is_scaled_down: deployment["spec"]["replicas"] == 0 })
}

//! Reads what lies around a CRD: the cluster's id and version, its webhook's Service, the policies that guard it, and
//! its objects' namespaces and owners.

use std::{collections::BTreeSet, time::Duration};

use serde_json::Value;

use super::{
    Cluster, ClusterError,
    request::{METADATA_LIST, Request, escape},
};
use crate::model::{Service, ServiceName, Workload};

const ADMISSION: &str = "/apis/admissionregistration.k8s.io/v1";
const NAMESPACES: &str = "/api/v1/namespaces";
const ID_TIME_LIMIT: Duration = Duration::from_secs(5);

impl Cluster {
    pub async fn service(&self, ServiceName { namespace, name }: &ServiceName) -> Result<Service, ClusterError> {
        let scope = format!("namespaces/{}", escape(namespace));
        let Some(service) = self.find::<Value>(format!("/api/v1/{scope}/services/{}", escape(name))).await? else {
            return Ok(Service::Missing);
        };
        if service["spec"]["type"] == "ExternalName" {
            return Ok(Service::Present { is_ready: true, ports: None, workload: None });
        }
        let slices = Request::get(format!("/apis/discovery.k8s.io/v1/{scope}/endpointslices"));
        let slices = self.items(&slices.query("labelSelector", &format!("kubernetes.io/service-name={name}"))).await?;
        // An error is ignored, because the Deployments only improve the advice.
        let deployments = self.items(&Request::get(format!("/apis/apps/v1/{scope}/deployments"))).await;
        let mut endpoints = slices.iter().flat_map(|slice| slice["endpoints"].as_array()).flatten();
        Ok(Service::Present {
            is_ready: endpoints.any(|endpoint| endpoint["conditions"]["ready"] != false),
            ports: service["spec"]["ports"]
                .as_array()
                .map(|all| all.iter().filter_map(|it| it["port"].as_u64()).collect()),
            workload: deployments.unwrap_or_default().iter().find_map(|it| selected(it, &service["spec"]["selector"])),
        })
    }

    /// The names of our guard policies that deny. None are known if they cannot be read.
    pub async fn guards(&self) -> BTreeSet<String> {
        let ours = async |plural: &str| {
            let request = Request::get(format!("{ADMISSION}/{plural}"));
            let request = request.query("labelSelector", "app.kubernetes.io/name=crd-bootstrap");
            self.items(&request).await.unwrap_or_default()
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
        matches!(self.find::<Value>(format!("{NAMESPACES}/{}", escape(name))).await, Ok(None))
    }

    /// False also if that cannot be read.
    pub async fn lacks_storage_migration(&self, name: &str) -> bool {
        for version in ["v1", "v1beta1"] {
            let path = format!("/apis/storagemigration.k8s.io/{version}/storageversionmigrations/{}", escape(name));
            if !matches!(self.find::<Value>(path).await, Ok(None)) {
                return false;
            }
        }
        true
    }

    /// The uid of `kube-system`, which is how clusters are told apart. `None` if it cannot be read.
    pub async fn id(&self) -> Option<String> {
        let namespace = self.send_once(&Request::get(format!("{NAMESPACES}/kube-system")), ID_TIME_LIMIT).await?;
        uid(&serde_json::from_slice(&namespace).ok()?)
    }

    /// The uid of the object that an ownerReference in `namespace` names now, if there is one.
    pub async fn owner_uid(&self, reference: &Value, namespace: &str) -> Result<Option<String>, ClusterError> {
        let [api_version, name] = ["apiVersion", "name"].map(|key| reference[key].as_str().unwrap_or_default());
        let root = match api_version.split_once('/') {
            Some((group, version)) => format!("/apis/{}/{}", escape(group), escape(version)),
            None => format!("/api/{}", escape(api_version)),
        };
        let resources = self.find::<Value>(root.clone()).await?.unwrap_or_default();
        let is_kind = |it: &&Value| {
            it["kind"] == reference["kind"] && it["name"].as_str().is_some_and(|name| !name.contains('/'))
        };
        let Some(resource) = resources["resources"].as_array().into_iter().flatten().find(is_kind) else {
            return Ok(None);
        };
        let scope = match resource["namespaced"] == true {
            true if namespace.is_empty() => return Ok(None),
            true => format!("/namespaces/{}", escape(namespace)),
            false => String::new(),
        };
        let plural = escape(resource["name"].as_str().unwrap_or_default());
        Ok(self.find::<Value>(format!("{root}{scope}/{plural}/{}", escape(name))).await?.as_ref().and_then(uid))
    }

    /// The 34 of Kubernetes 1.34. Some providers put a `+` after it.
    pub async fn minor_version(&self) -> Option<u32> {
        self.find::<Value>("/version".into()).await.ok()??["minor"].as_str()?.trim_end_matches('+').parse().ok()
    }

    pub(super) async fn items(&self, request: &Request) -> Result<Vec<Value>, ClusterError> {
        let mut list: Value = self.fetch(request).await?;
        Ok(list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }
}

fn uid(object: &Value) -> Option<String> {
    object["metadata"]["uid"].as_str().map(str::to_owned)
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

//! What a case's `around.yaml` puts in the cluster besides CRDs: Services, APIServices and webhook configurations.

use serde_json::Value;

use crate::{
    model::{ApiService, Live, ResourceNames, Service},
    rules::doctor::{Examination, WebhookConfiguration},
};

pub struct Around {
    objects: Vec<Value>,
    admission: Vec<WebhookConfiguration>,
    resources: Vec<ResourceNames>,
}

impl Around {
    pub fn new(objects: Vec<Value>, cluster: &[Live]) -> Self {
        let kind = "ValidatingWebhookConfiguration";
        let admission = objects.iter().filter(|it| it["kind"] == kind);
        Self {
            admission: admission.map(|it| WebhookConfiguration { kind, object: it.clone() }).collect(),
            resources: cluster.iter().map(|it| ResourceNames::of(it.spec())).collect(),
            objects,
        }
    }

    /// With no `around.yaml`, no Service is known. With one, those in it are ready, and all others missing.
    pub fn show<'a>(&'a self, examination: &mut Examination<'a>, cluster: &[Live]) {
        examination.meet_api_services(&self.objects.iter().filter_map(ApiService::of).collect::<Vec<_>>());
        (examination.admission, examination.resources) = (&self.admission, &self.resources);
        examination.namesakes = cluster.to_vec();
        let names = examination.admission_services().into_iter().chain(examination.service_name());
        for name in names.filter(|_| !self.objects.is_empty()) {
            let found = self.objects.iter().find(|it| it["kind"] == "Service" && it["metadata"]["name"] == *name.name);
            let service = found.map_or(Service::Missing, |it| {
                let ports = it["spec"]["ports"].as_array().unwrap().iter().map(|it| it["port"].as_u64()).collect();
                Service::Present { is_ready: true, ports, workload: None }
            });
            examination.services.insert(name, service);
        }
    }
}

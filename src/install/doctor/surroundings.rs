//! Reads what lies around a CRD for its examination. What the whole cluster shares is read once.

use std::{sync::PoisonError, time::Duration};

use super::Doctor;
use crate::{
    cluster::{Cluster, ClusterError, ClusterErrorKind},
    install::inventory::deployed_charts,
    model::{Footprint, Live, Service, ServiceName, Stamps},
    rules::{
        doctor::{Examination, Unseen, WebhookConfiguration},
        renamed,
    },
};

const TIME_LIMIT: Duration = Duration::from_secs(20);
const CONFIGURATIONS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

impl Doctor<'_> {
    pub(super) async fn find_api_services(&self, examination: &mut Examination<'_>) {
        let read = async {
            let (found, error) = self.cluster.api_services().await;
            error.inspect(|error| self.miss(Unseen::ApiServices, error));
            found
        };
        examination.meet_api_services(self.api_services.get_or_init(|| read).await);
    }

    pub(super) async fn look_around<'a>(&'a self, cluster: &Cluster, examination: &mut Examination<'a>) {
        examination.admission = self.admission.get_or_init(|| self.webhook_configurations()).await;
        for name in examination.admission_services() {
            let service = self.service(cluster, name.clone()).await;
            if matches!(service, Service::Unread(_)) {
                self.note(Unseen::AdmissionServices, None);
            }
            examination.services.insert(name, service);
        }
        if let Some(name) = examination.service_name() {
            examination.services.insert(name.clone(), self.service(cluster, name).await);
        }
        if examination.has_short_names() {
            let read = async {
                let names = self.cluster.within(TIME_LIMIT).resource_names().await;
                names.inspect_err(|error| self.miss(Unseen::ShortNames, error)).unwrap_or_default()
            };
            examination.resources = self.resources.get_or_init(|| read).await;
        }
        let footprint = Footprint::of(&examination.live);
        if footprint.is_from_helm() || footprint.bundle.is_some() {
            let (cluster, crds) = (self.cluster.within(TIME_LIMIT), self.all_crds.iter().map(String::as_str));
            match self.charts.get_or_init(|| deployed_charts(&cluster, crds)).await {
                Ok(charts) => examination.charts = charts,
                Err(error) if footprint.is_from_helm() => self.miss(Unseen::HelmReleases, error),
                Err(_) => {}
            }
        }
        if !examination.census.objects.is_empty() {
            examination.namesakes = self.namesakes(cluster, &examination.live).await;
        }
    }

    async fn webhook_configurations(&self) -> Vec<WebhookConfiguration> {
        let (cluster, mut all) = (self.cluster.within(TIME_LIMIT), Vec::new());
        for kind in CONFIGURATIONS {
            match cluster.admission(&format!("{}s", kind.to_ascii_lowercase())).await {
                Ok(objects) => all.extend(objects.into_iter().map(|object| WebhookConfiguration { kind, object })),
                Err(error) => self.miss(Unseen::AdmissionWebhooks, &error),
            }
        }
        all
    }

    /// The CRDs that could have replaced `live`.
    async fn namesakes(&self, cluster: &Cluster, live: &Live) -> Vec<Live> {
        let mut names: Vec<&String> =
            self.all_crds.iter().filter(|it| renamed::are_namesakes(live.name(), it)).collect();
        let in_bundle = match Stamps::of(&live.definition).bundle.filter(|_| !names.is_empty()) {
            Some(bundle) => cluster.crd_names_in_bundle(bundle).await.unwrap_or_default(),
            None => Vec::new(),
        };
        names.retain(|it| in_bundle.contains(it) || renamed::is_move_to_own_domain(live.name(), it));
        let mut found = Vec::new();
        for name in names {
            found.extend(cluster.cached_crd(name).await.ok().flatten().map(Live::without_schemas));
        }
        found
    }

    async fn service(&self, cluster: &Cluster, name: ServiceName) -> Service {
        let cell =
            self.services.lock().unwrap_or_else(PoisonError::into_inner).entry(name.clone()).or_default().clone();
        let read = async { cluster.service(&name).await.unwrap_or_else(|error| Service::Unread(error.to_string())) };
        cell.get_or_init(|| read).await.clone()
    }

    fn miss(&self, what: Unseen, error: &ClusterError) {
        self.note(what, (error.kind() != ClusterErrorKind::Forbidden).then(|| error.to_string()));
    }

    fn note(&self, what: Unseen, error: Option<String>) {
        self.unseen.lock().unwrap_or_else(PoisonError::into_inner).insert(what, error);
    }
}

//! Reads what lies around a CRD for its examination. What the whole cluster shares is read once.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures::future::{join_all, join3};

use super::Doctor;
use crate::{
    cluster::{Cluster, ClusterError, ClusterErrorKind},
    install::inventory::deployed_charts,
    model::{ApiService, DeployedChart, Footprint, Live, Policy, Service, ServiceName, Stamps},
    rules::{
        doctor::{Examination, Unseen, WebhookConfiguration},
        renamed,
    },
};

const TIME_LIMIT: Duration = Duration::from_secs(20);
const CONFIGURATIONS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

/// What every examination needs.
pub(super) struct Everywhere {
    /// The release of Kubernetes to judge by.
    pub minor: Option<u32>,
    pub api_services: Vec<ApiService>,
    pub admission: Vec<WebhookConfiguration>,
    pub unseen: Gaps,
}

/// What could not be looked at. Each has its error, unless the right was missing.
#[derive(Default)]
pub(super) struct Gaps(Mutex<BTreeMap<Unseen, Option<String>>>);

impl Everywhere {
    pub async fn read(cluster: Cluster, policy: &Policy) -> Self {
        let (cluster, unseen, mut admission) = (&cluster.within(TIME_LIMIT), Gaps::default(), Vec::new());
        let minor = async { if policy.kubernetes_minor.is_some() { None } else { cluster.minor_version().await } };
        let lists =
            CONFIGURATIONS.map(async |kind| cluster.admission(&format!("{}s", kind.to_ascii_lowercase())).await);
        let (minor, (api_services, error), lists) = join3(minor, cluster.api_services(), join_all(lists)).await;
        error.inspect(|error| unseen.miss(Unseen::ApiServices, error));
        for (kind, list) in CONFIGURATIONS.into_iter().zip(lists) {
            match list {
                Ok(objects) => {
                    admission.extend(objects.into_iter().map(|object| WebhookConfiguration { kind, object }))
                }
                Err(error) => unseen.miss(Unseen::AdmissionWebhooks, &error),
            }
        }
        Self { minor: policy.kubernetes_minor.or(minor), api_services, admission, unseen }
    }
}

impl Gaps {
    pub fn all(&self) -> MutexGuard<'_, BTreeMap<Unseen, Option<String>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn miss(&self, what: Unseen, error: &ClusterError) {
        self.all().insert(what, (error.kind() != ClusterErrorKind::Forbidden).then(|| error.to_string()));
    }
}

impl Doctor<'_> {
    pub(super) async fn look_around<'a>(&'a self, cluster: &Cluster, examination: &mut Examination<'a>) {
        examination.admission = &self.admission;
        for name in examination.admission_services() {
            let service = self.service(cluster, name.clone()).await;
            if matches!(service, Service::Unread(_)) {
                self.unseen.all().insert(Unseen::AdmissionServices, None);
            }
            examination.services.insert(name, service);
        }
        if let Some(name) = examination.service_name() {
            examination.services.insert(name.clone(), self.service(cluster, name).await);
        }
        if examination.has_short_names() {
            let read = async {
                let names = self.cluster.within(TIME_LIMIT).resource_names().await;
                names.inspect_err(|error| self.unseen.miss(Unseen::ShortNames, error)).unwrap_or_default()
            };
            examination.resources = self.resources.get_or_init(|| read).await;
        }
        if !examination.census.objects.is_empty() {
            examination.namesakes = self.namesakes(cluster, &examination.live).await;
        }
    }

    /// Those of Helm's releases, if `live` may have to do with Helm.
    pub(super) async fn charts(&self, live: &Live) -> &[DeployedChart] {
        let footprint = Footprint::of(live);
        if footprint.is_from_helm() || footprint.bundle.is_some() {
            let (cluster, crds) = (self.cluster.within(TIME_LIMIT), self.index.names());
            match self.charts.get_or_init(|| deployed_charts(&cluster, crds)).await {
                Ok(charts) => return charts,
                Err(error) if footprint.is_from_helm() => self.unseen.miss(Unseen::HelmReleases, error),
                Err(_) => {}
            }
        }
        &[]
    }

    /// The CRDs that could have replaced `live`.
    async fn namesakes(&self, cluster: &Cluster, live: &Live) -> Vec<Live> {
        let mut names: Vec<&str> = self.index.names().filter(|it| renamed::are_namesakes(live.name(), it)).collect();
        let in_bundle = match Stamps::of(&live.definition).bundle.filter(|_| !names.is_empty()) {
            Some(bundle) => cluster.cached_crd_names_in_bundle(bundle).await.unwrap_or_default(),
            None => Vec::new(),
        };
        names.retain(|it| in_bundle.iter().any(|name| name == it) || renamed::is_move_to_own_domain(live.name(), it));
        let mut found = Vec::new();
        for name in names {
            found.extend(cluster.indexed_crd(name, self.index).await.ok().flatten().map(Live::without_schemas));
        }
        found
    }

    async fn service(&self, cluster: &Cluster, name: ServiceName) -> Service {
        let cell =
            self.services.lock().unwrap_or_else(PoisonError::into_inner).entry(name.clone()).or_default().clone();
        let read = async { cluster.service(&name).await.unwrap_or_else(|error| Service::Unread(error.to_string())) };
        cell.get_or_init(|| read).await.clone()
    }
}

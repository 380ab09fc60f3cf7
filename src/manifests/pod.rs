//! What the static pod, the Deployment's pods and the Job's have in common.

use std::net::SocketAddr;

use k8s_openapi::{
    api::core::v1::{
        Capabilities, Container, ContainerPort, HTTPGetAction, HostPathVolumeSource, PodSecurityContext, PodSpec,
        PodTemplateSpec, Probe, ResourceRequirements, SeccompProfile, SecurityContext, Toleration, Volume, VolumeMount,
    },
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::ObjectMeta, util::intstr::IntOrString},
};
use serde_json::{Value, json};

use super::{
    Platform, Workload,
    inline::{self, Part},
    metadata::Component,
    strings,
};

pub(super) const CONTAINER_NAME: &str = "crd-bootstrap";

/// The image's user and group.
const NON_ROOT: i64 = 65532;

/// The network that would make a node ready may itself be waiting for these CRDs.
const TOLERATED_TAINTS: [&str; 4] = [
    "node-role.kubernetes.io/control-plane",
    "node.kubernetes.io/not-ready",
    "node.cloudprovider.kubernetes.io/uninitialized",
    "CriticalAddonsOnly",
];

/// Where a pod finds the CRDs of its image, or of its ConfigMaps.
pub(crate) const CRD_FOLDER: &str = "/crds";
const CRD_VOLUME: &str = "crds";

/// The volume in which a pod finds its CRDs.
pub(crate) enum Mount {
    None,
    Inline(Vec<Part>),
    /// A folder of the node, under the same path.
    HostPath(String),
}

impl Workload<'_> {
    pub(super) fn component(&self, name: &'static str) -> Component<'_> {
        Component { owner: self.name, name }
    }

    pub(super) fn is_managed(&self) -> bool {
        self.platform != Platform::Own
    }

    pub(super) fn container(&self, args: Vec<String>) -> Container {
        // AKS Automatic raises requests below 100m and 100Mi.
        let (cpu, memory) = if self.is_managed() { ("100m", "128Mi") } else { ("25m", "64Mi") };
        // No limits: memory grows with the bundle, and a throttled leader loses its Lease.
        let requests = [("cpu", cpu), ("memory", memory)].map(|(name, it)| (name.to_owned(), Quantity(it.into())));
        Container {
            name: CONTAINER_NAME.into(),
            image: Some(self.image.to_owned()),
            image_pull_policy: Some("IfNotPresent".into()),
            args: Some(args),
            resources: Some(ResourceRequirements { requests: Some(requests.into()), ..Default::default() }),
            security_context: Some(SecurityContext {
                allow_privilege_escalation: Some(false),
                capabilities: Some(Capabilities { drop: Some(strings(["ALL"])), add: None }),
                read_only_root_filesystem: Some(true),
                ..Default::default()
            }),
            termination_message_policy: Some("FallbackToLogsOnError".into()),
            ..Default::default()
        }
    }

    pub(super) fn controller(&self, listen: SocketAddr) -> Container {
        let probe = |path: &str, period_seconds, failure_threshold| Probe {
            http_get: Some(HTTPGetAction {
                // With no host, kubelet probes the pod's address.
                host: (!listen.ip().is_unspecified()).then(|| listen.ip().to_string()),
                path: Some(path.to_owned()),
                port: IntOrString::Int(listen.port().into()),
                ..Default::default()
            }),
            period_seconds: Some(period_seconds),
            timeout_seconds: Some(5),
            failure_threshold: Some(failure_threshold),
            ..Default::default()
        };
        Container {
            // On the host's network, this also tells the scheduler that the port is taken.
            ports: Some(vec![port("http", listen)]),
            // A large bundle is parsed before anything listens.
            startup_probe: Some(probe("/livez", 1, 240)),
            liveness_probe: Some(probe("/livez", 10, 8)),
            readiness_probe: Some(probe("/readyz", 2, 3)),
            ..self.container(self.arguments_to_run(listen))
        }
    }

    pub(super) fn pod(&self, container: Container, host_network: bool) -> PodSpec {
        // OpenShift admits only the ids that it has given the namespace. Other managed platforms use the image's ids.
        let id = (!self.is_managed()).then_some(NON_ROOT);
        PodSpec {
            containers: vec![container],
            host_network: host_network.then_some(true),
            security_context: Some(PodSecurityContext {
                run_as_non_root: Some(true),
                run_as_user: id,
                run_as_group: id,
                seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".into(), localhost_profile: None }),
                ..Default::default()
            }),
            ..Default::default()
        }
    }

    /// For pods that the scheduler places, under the component's ServiceAccount.
    pub(super) fn template(&self, component: Component<'_>, spec: PodSpec) -> PodTemplateSpec {
        let unrouted = (spec.host_network == Some(true)).then_some("node.kubernetes.io/network-unavailable");
        let tolerate =
            |key: &str| Toleration { key: Some(key.into()), operator: Some("Exists".into()), ..Default::default() };
        let tolerations = TOLERATED_TAINTS.into_iter().chain(unrouted).map(tolerate);
        let spec = PodSpec {
            service_account_name: Some(component.account_name()),
            // Outside kube-system, many clusters forbid this class by quota.
            priority_class_name: (self.namespace == "kube-system").then(|| "system-cluster-critical".into()),
            node_selector: Some([("kubernetes.io/os".into(), "linux".into())].into()),
            // AKS Automatic denies a pod that could land on its system nodes.
            tolerations: (!self.is_managed()).then(|| tolerations.collect()),
            // The cluster's own DNS may not be up yet.
            dns_policy: Some("Default".into()),
            ..spec
        };
        let metadata = ObjectMeta { labels: Some(component.labels()), ..Default::default() };
        PodTemplateSpec { metadata: Some(metadata), spec: Some(spec) }
    }

    /// Returns the ConfigMaps that the pod now needs.
    pub(super) fn mount_crds(&self, component: Component<'_>, pod: &mut PodSpec) -> Vec<Value> {
        match self.mount {
            Mount::None => Vec::new(),
            Mount::Inline(parts) => {
                let config_maps = inline::config_maps(parts, component, self.namespace);
                mount(pod, CRD_VOLUME, inline::volume(&config_maps), CRD_FOLDER, true);
                config_maps.iter().map(|config_map| json!(config_map)).collect()
            }
            Mount::HostPath(folder) => {
                mount(pod, CRD_VOLUME, host_path(folder, "Directory"), folder, true);
                Vec::new()
            }
        }
    }
}

pub(super) fn host_path(folder: &str, type_: &str) -> Volume {
    let source = HostPathVolumeSource { path: folder.into(), type_: Some(type_.into()) };
    Volume { host_path: Some(source), ..Default::default() }
}

pub(super) fn mount(pod: &mut PodSpec, name: &str, volume: Volume, path: &str, is_read_only: bool) {
    pod.volumes.get_or_insert_default().push(Volume { name: name.into(), ..volume });
    for container in &mut pod.containers {
        container.volume_mounts.get_or_insert_default().push(VolumeMount {
            name: name.into(),
            mount_path: path.into(),
            read_only: is_read_only.then_some(true),
            ..Default::default()
        });
    }
}

pub(super) fn port(name: &str, address: SocketAddr) -> ContainerPort {
    ContainerPort { name: Some(name.to_owned()), container_port: address.port().into(), ..Default::default() }
}

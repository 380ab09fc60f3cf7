//! The volume in which a pod finds its CRDs.

use k8s_openapi::api::core::v1::{HostPathVolumeSource, PodSpec, Volume};
use serde_json::{Value, json};

use super::{
    Workload,
    inline::{self, Part},
    metadata::Component,
    pod,
};

/// Where a pod finds the CRDs of its image, or of its ConfigMaps.
pub(crate) const CRD_FOLDER: &str = "/crds";
const VOLUME: &str = "crds";

pub(crate) enum Mount {
    None,
    Inline(Vec<Part>),
    /// A folder of the node, under the same path.
    HostPath(String),
}

impl Workload<'_> {
    /// Returns the ConfigMaps that the pod now needs.
    pub(super) fn mount_crds(&self, component: Component<'_>, pod: &mut PodSpec) -> Vec<Value> {
        match self.mount {
            Mount::None => Vec::new(),
            Mount::Inline(parts) => {
                let config_maps = inline::config_maps(parts, component, self.namespace);
                pod::mount(pod, VOLUME, inline::volume(&config_maps), CRD_FOLDER, true);
                config_maps.iter().map(|config_map| json!(config_map)).collect()
            }
            Mount::HostPath(folder) => {
                let source = HostPathVolumeSource { path: folder.clone(), type_: Some("Directory".into()) };
                pod::mount(pod, VOLUME, Volume { host_path: Some(source), ..Default::default() }, folder, true);
                Vec::new()
            }
        }
    }
}

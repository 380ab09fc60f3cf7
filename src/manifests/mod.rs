//! Renders the static pod, Deployment, Job, RBAC, guard and gate from a bundle, or from several.

pub(crate) mod backups;
pub(crate) mod deployment;
pub(crate) mod gate;
pub(crate) mod guard;
pub(crate) mod inline;
pub(crate) mod job;
mod metadata;
mod platform;
mod pod;
pub(crate) mod rbac;
pub(crate) mod static_pod;
mod workload;
pub(crate) mod write_guard;

pub(crate) use platform::Platform;
pub(crate) use pod::{CRD_FOLDER, Mount};
pub(crate) use workload::Workload;

/// The name in the static pod's client certificate, unless the user chooses another.
pub(crate) const DEFAULT_USER: &str = "crd-bootstrap";

/// What `hack/image` builds.
pub(crate) const DEFAULT_IMAGE: &str = concat!("localhost/crd-bootstrap:", env!("CARGO_PKG_VERSION"));

fn strings<'a>(words: impl IntoIterator<Item = &'a str>) -> Vec<String> {
    words.into_iter().map(str::to_owned).collect()
}

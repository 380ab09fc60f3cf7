//! `--managed`, and what it means for the other flags.

use crate::{
    cli::{BadArguments, flags::LeaseFlags},
    manifests::Platform,
};

/// Kubernetes, OpenShift, GKE and AKS name their own namespaces so.
const SYSTEM_PREFIXES: [&str; 4] = ["kube-", "openshift-", "gke-", "aks-"];

/// The platform, and the Lease's flags on it.
pub(super) fn resolve<'a>(
    is_managed: bool,
    namespace: &'a str,
    lease: &LeaseFlags,
) -> Result<(Platform<'a>, LeaseFlags), BadArguments> {
    let lease_in =
        |namespace: &str| LeaseFlags { lease_name: lease.lease_name.clone(), lease_namespace: namespace.into() };
    if !is_managed {
        return Ok((Platform::Own, lease_in(&lease.lease_namespace)));
    }
    if is_system(namespace) {
        return Err(BadArguments(format!(
            "--managed needs a namespace of your own, and {namespace} is named as the platform's are; \
             create one, and name it with --namespace"
        )));
    }
    Ok((Platform::Managed(namespace), lease_in(namespace)))
}

pub(super) fn is_system(namespace: &str) -> bool {
    SYSTEM_PREFIXES.iter().any(|prefix| namespace.starts_with(prefix))
}

//! The pipes that we advise for sources that must be rendered first.

use crate::program::PROGRAM;

/// Without the release and its namespace, the chart would point a conversion webhook at a Service that does not exist.
pub(super) const HELM_TEMPLATE: &str = "helm template RELEASE CHART -n NAMESPACE --include-crds";

/// The end of every such pipe.
pub(crate) fn into_apply() -> String {
    format!("| {PROGRAM} apply -f -")
}

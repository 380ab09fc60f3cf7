//! Points conversion webhooks at the namespace that the user's operator runs in.

use crate::model::{Manifest, is_dns_label};

/// Each is `namespace/name`, of a Certificate or a Secret.
pub(super) const CA_INJECTION: [&str; 2] = ["cert-manager.io/inject-ca-from", "cert-manager.io/inject-ca-from-secret"];

/// Returns whether any has a webhook behind a Service.
pub(super) fn point_at<'a>(namespace: &str, manifests: impl Iterator<Item = &'a mut Manifest>) -> bool {
    let mut has_any = false;
    for manifest in manifests {
        let crd = &mut manifest.definition;
        let Some(service) = crd.spec.webhook_client_mut().and_then(|it| it.get_mut("service")?.as_object_mut()) else {
            continue;
        };
        let before = service.insert("namespace".into(), namespace.into()).unwrap_or_default();
        for (_, source) in crd.annotations.iter_mut().filter(|(key, _)| CA_INJECTION.contains(&key.as_str())) {
            // A CA in a real namespace other than the Service's is there on purpose.
            if let Some((_, name)) = source.split_once('/').filter(|(its, _)| before == *its || !is_dns_label(its)) {
                *source = format!("{namespace}/{name}");
            }
        }
        manifest.refresh();
        has_any = true;
    }
    has_any
}

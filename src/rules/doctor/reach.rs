//! What keeps every request from a webhook, as far as its `clientConfig` and its Service show.

use serde_json::Value;

use super::{Outage, Remedy};
use crate::model::{Service, ServiceName};

/// `None` for a webhook at a URL, whose certificate may be a public one.
pub(super) fn outage(client: &Value, service: Option<&Service>) -> Option<Outage> {
    let (name, port) = (ServiceName::of(client)?.to_string(), client["service"]["port"].as_u64().unwrap_or(443));
    match service? {
        Service::Missing => Some(Outage::NoService(name)),
        Service::Present { ports: Some(ports), .. } if !ports.contains(&port) => Some(Outage::NoPort(name, port)),
        Service::Present { is_ready: false, .. } => Some(Outage::NoEndpoint(name)),
        // No public CA signs for the name of a Service.
        _ => client["caBundle"].as_str().is_none_or(str::is_empty).then_some(Outage::NoCa),
    }
}

/// What brings its pods back, if they are known and could be at fault.
pub(super) fn revival(outage: &Outage, client: &Value, service: Option<&Service>) -> Option<Remedy> {
    let (Outage::NoEndpoint(_) | Outage::Error(_), Service::Present { workload: Some(workload), .. }) =
        (outage, service?)
    else {
        return None;
    };
    let (deployment, namespace) = (workload.name.clone(), ServiceName::of(client)?.namespace);
    Some(match workload.is_scaled_down {
        true => Remedy::Scale { deployment, namespace },
        false => Remedy::Restart { deployment, namespace },
    })
}

//! Where a conversion webhook is.

use std::fmt;

use serde_json::Value;

use super::Spec;

pub(crate) const CLIENT_CONFIG: &str = "/webhook/clientConfig";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ServiceName {
    pub namespace: String,
    pub name: String,
}

/// The Service behind a webhook.
#[derive(Clone)]
pub(crate) enum Service {
    Missing,
    /// An ExternalName has no `ports`, and takes any.
    Present {
        is_ready: bool,
        ports: Option<Vec<u64>>,
        workload: Option<Workload>,
    },
    Unread(String),
}

/// The Deployment whose pods a Service selects.
#[derive(Clone)]
pub(crate) struct Workload {
    pub name: String,
    pub is_scaled_down: bool,
}

impl ServiceName {
    /// That in a webhook's `clientConfig`, or in the spec of an APIService.
    pub fn of(client: &Value) -> Option<Self> {
        let service = &client["service"];
        Some(Self { namespace: service["namespace"].as_str()?.into(), name: service["name"].as_str()?.into() })
    }
}

impl Spec {
    pub fn webhook_client(&self) -> &Value {
        self.field("conversion").pointer(CLIENT_CONFIG).unwrap_or(&Value::Null)
    }

    pub fn webhook_client_mut(&mut self) -> Option<&mut Value> {
        self.fields.get_mut("conversion")?.pointer_mut(CLIENT_CONFIG)
    }

    pub fn webhook_service(&self) -> Option<ServiceName> {
        ServiceName::of(self.webhook_client())
    }

    /// The webhook's URL, or its Service as `namespace/name:port/path`. The usual port is left out.
    pub fn webhook_address(&self) -> Option<String> {
        let config = self.field("conversion").pointer(CLIENT_CONFIG).filter(|_| self.has_webhook())?;
        let Some(name) = self.webhook_service() else { return config["url"].as_str().map(str::to_owned) };
        let port = config["service"]["port"].as_u64().filter(|port| *port != 443).map(|port| format!(":{port}"));
        Some(format!("{name}{}{}", port.unwrap_or_default(), config["service"]["path"].as_str().unwrap_or_default()))
    }
}

impl fmt::Display for ServiceName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

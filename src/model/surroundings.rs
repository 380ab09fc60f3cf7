//! What else the API server serves, as far as it bears on a CRD.

use serde_json::Value;

use super::{ServiceName, Spec};

/// An APIService that sends one version of a group to another server.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ApiService {
    /// `version.group`.
    pub name: String,
    /// `None` if it may not be read.
    pub service: Option<ServiceName>,
    pub is_available: bool,
}

/// What kubectl can call a resource.
#[derive(Clone)]
pub(crate) struct ResourceNames {
    pub group: String,
    pub plural: String,
    pub singular: String,
    pub short_names: Vec<String>,
}

impl ApiService {
    /// `None` for a local one, as the server makes for each version of a CRD.
    pub fn of(object: &Value) -> Option<Self> {
        let mut conditions = object["status"]["conditions"].as_array().into_iter().flatten();
        Some(Self {
            name: object["metadata"]["name"].as_str()?.to_owned(),
            service: Some(ServiceName::of(&object["spec"])?),
            is_available: !conditions.any(|it| it["type"] == "Available" && it["status"] == "False"),
        })
    }
}

impl ResourceNames {
    pub fn of(spec: &Spec) -> Self {
        let singular = spec.names()["singular"].as_str().unwrap_or_default();
        Self::new(spec.group(), spec.plural(), singular, &spec.names()["shortNames"])
    }

    pub fn new(group: &str, plural: &str, singular: &str, short_names: &Value) -> Self {
        let short_names = short_names.as_array().into_iter().flatten().filter_map(Value::as_str);
        let short_names = short_names.map(str::to_owned).collect();
        Self { group: group.into(), plural: plural.into(), singular: singular.into(), short_names }
    }

    /// `widgets.example.com`, or `pods`.
    pub fn full_name(&self) -> String {
        format!("{}.{}", self.plural, self.group).trim_end_matches('.').to_owned()
    }
}

//! The part of a CRD that an installer decides: its name, labels, annotations and spec.

use std::collections::BTreeMap;

use serde::{Serialize, Serializer};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use super::Spec;
use crate::model::{hex, to_json};

/// The prefix of the labels and annotations that this project writes.
pub(crate) const KEY_PREFIX: &str = "crd-bootstrap/";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Definition {
    pub name: String,
    pub labels: BTreeMap<String, String>,
    pub annotations: BTreeMap<String, String>,
    pub spec: Spec,
}

/// A CRD as it is sent to the server or printed.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Document<'a> {
    api_version: &'static str,
    kind: &'static str,
    pub metadata: Value,
    spec: &'a Spec,
}

impl Definition {
    pub fn document(&self) -> Document<'_> {
        let mut metadata = json!({"name": self.name});
        for (field, entries) in [("labels", &self.labels), ("annotations", &self.annotations)] {
            if !entries.is_empty() {
                metadata[field] = json!(entries);
            }
        }
        Document {
            api_version: "apiextensions.k8s.io/v1",
            kind: "CustomResourceDefinition",
            metadata,
            spec: &self.spec,
        }
    }

    /// Identifies the content. It is the same for a manifest and for the CRD read back from a cluster, so it counts
    /// the server's defaults in and leaves a CA bundle out.
    pub fn digest(&self) -> String {
        let mut spec = self.spec.clone().with_conversion_defaults();
        let conversion = spec.fields.get_mut("conversion");
        if let Some(Value::Object(client)) = conversion.and_then(|it| it.pointer_mut("/webhook/clientConfig")) {
            client.retain(|field, _| field != "caBundle");
        }
        let hash = Sha256::digest(to_json(&(&self.name, &self.labels, &self.annotations, &spec)));
        format!("sha256:{}", hex(&hash))
    }
}

impl Serialize for Definition {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.document().serialize(serializer)
    }
}

/// The API group of a CRD's name.
pub(crate) fn group(crd: &str) -> &str {
    crd.split_once('.').map_or("", |(_, group)| group)
}

//! A CRD's spec: JSON in which no field is lost, with the schemas, nearly all of its size, kept as shared text.

use std::sync::Arc;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{ApiVersion, normalise, schema::Schema};

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Spec {
    /// Everything but `versions`.
    #[serde(flatten)]
    pub fields: Map<String, Value>,
    pub versions: Vec<Version>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub(crate) struct Version {
    pub name: ApiVersion,
    pub served: bool,
    pub storage: bool,
    #[serde(flatten)]
    pub fields: Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<Schema>,
}

impl Spec {
    /// Normalises `spec`. The error says which field has the wrong shape.
    pub fn from_json(mut spec: Value) -> Result<Self, String> {
        let Some(fields) = spec.as_object_mut() else { return Err("spec must be a map".into()) };
        normalise::spec(fields);
        let Some(Value::Array(versions)) = fields.remove("versions") else {
            return Err("spec.versions must be a list".into());
        };
        let versions = versions.into_iter().map(Version::from_json).collect::<Result<_, _>>()?;
        Ok(Self { fields: sorted(std::mem::take(fields)), versions })
    }

    pub fn group(&self) -> &str {
        self.fields.get("group").and_then(Value::as_str).unwrap_or_default()
    }

    pub fn names(&self) -> &Value {
        self.field("names")
    }

    pub fn plural(&self) -> &str {
        self.names()["plural"].as_str().unwrap_or_default()
    }

    pub fn kind(&self) -> &str {
        self.names()["kind"].as_str().unwrap_or_default()
    }

    /// A top-level field, or null.
    pub fn field(&self, name: &str) -> &Value {
        self.fields.get(name).unwrap_or(&Value::Null)
    }

    pub fn has_webhook(&self) -> bool {
        self.field("conversion")["strategy"] == "Webhook"
    }

    /// The setting from before structural schemas, under which nothing is pruned.
    pub fn preserves_unknown_fields(&self) -> bool {
        self.field("preserveUnknownFields") == true
    }

    pub fn version(&self, name: &ApiVersion) -> Option<&Version> {
        self.versions.iter().find(|version| version.name == *name)
    }

    pub fn version_mut(&mut self, name: &ApiVersion) -> Option<&mut Version> {
        self.versions.iter_mut().find(|version| version.name == *name)
    }

    pub fn storage(&self) -> Option<&ApiVersion> {
        self.versions.iter().find(|version| version.storage).map(|version| &version.name)
    }

    pub fn served(&self) -> impl Iterator<Item = &ApiVersion> {
        self.versions.iter().filter(|version| version.served).map(|version| &version.name)
    }

    pub fn serves(&self, name: &ApiVersion) -> bool {
        self.served().any(|served| served == name)
    }

    /// The version through which objects are best read and written: the storage version, if it is served.
    pub fn access_version(&self) -> Option<&ApiVersion> {
        self.storage().filter(|storage| self.serves(storage)).or_else(|| self.served().next())
    }

    /// That of the conversion webhook.
    pub fn ca_bundle(&self) -> Option<&Value> {
        self.field("conversion").pointer("/webhook/clientConfig/caBundle")
    }

    /// The version that kubectl and the garbage collector use.
    pub fn preferred(&self) -> Option<&ApiVersion> {
        self.served().max_by_key(|version| version.priority())
    }

    /// Adds the defaults that `from_json` leaves out, because a manifest's silence about conversion has a meaning.
    pub fn with_conversion_defaults(mut self) -> Self {
        let conversion = self.fields.entry("conversion").or_insert_with(|| json!({"strategy": "None"}));
        if let Some(Value::Object(service)) = conversion.pointer_mut("/webhook/clientConfig/service") {
            service.entry("port").or_insert(443.into());
        }
        self.fields = sorted(self.fields);
        self
    }

    /// Keeps one copy of each schema that `other` has too.
    pub fn share_schemas(&mut self, other: &Self) {
        for schema in self.versions.iter_mut().filter_map(|version| version.schema.as_mut()) {
            let mut theirs = other.versions.iter().filter_map(|version| version.schema.as_ref());
            if let Some(same) = theirs.find(|theirs| theirs.text() == schema.text()) {
                *schema = same.clone();
            }
        }
    }
}

impl Version {
    pub fn has_subresource(&self, name: &str) -> bool {
        self.fields.get("subresources").is_some_and(|it| it.get(name).is_some())
    }

    fn from_json(version: Value) -> Result<Self, String> {
        let Value::Object(mut fields) = version else { return Err("each of spec.versions must be a map".into()) };
        let Some(Value::String(name)) = fields.remove("name") else {
            return Err("each of spec.versions needs a name".into());
        };
        let mut flag = |key: &str| match fields.remove(key) {
            None => Ok(false),
            Some(Value::Bool(set)) => Ok(set),
            Some(other) => Err(format!("{key} of version {name} must be true or false, not {other}")),
        };
        let (served, storage) = (flag("served")?, flag("storage")?);
        let schema = fields.remove("schema").map(Schema::new).transpose().map_err(|error| error.to_string())?;
        Ok(Self { name: name.as_str().into(), served, storage, fields: sorted(fields), schema })
    }

    pub fn with_schema(self, open_api_schema: Value) -> Self {
        Self { schema: Schema::of(open_api_schema).ok(), ..self }
    }

    /// The OpenAPI schema, parsed afresh; null if there is none.
    pub fn open_api_schema(&self) -> Value {
        self.schema.as_ref().map(Schema::open_api).unwrap_or_default()
    }

    /// The same, for reading. All who hold it at one time have one copy.
    pub fn shared_schema(&self) -> Arc<Value> {
        self.schema.as_ref().map(Schema::shared).unwrap_or_default()
    }
}

/// Another crate in the build may turn on serde_json's `preserve_order`, and digests must not depend on that.
fn sorted(mut fields: Map<String, Value>) -> Map<String, Value> {
    fields.sort_keys();
    fields.values_mut().for_each(Value::sort_all_objects);
    fields
}

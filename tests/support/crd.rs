//! Builds small CRDs.

use serde_json::{Value, json};

#[derive(Clone)]
pub struct Crd(pub Value);

impl Crd {
    /// `versions` is like `"v1alpha1- v1beta1 v1*"`: `*` marks the storage version and `-` one that is not served.
    /// Each has an integer `.spec.size`.
    pub fn new(plural: &str, group: &str, versions: &str) -> Self {
        let version = |word: &str| {
            let spec = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
            json!({
                "name": word.trim_end_matches(['*', '-']),
                "served": !word.contains('-'),
                "storage": word.contains('*'),
                "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}},
            })
        };
        let kind = plural[..1].to_uppercase() + &plural[1..plural.len() - 1];
        Self(json!({
            "apiVersion": "apiextensions.k8s.io/v1",
            "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.{group}")},
            "spec": {
                "group": group,
                "scope": "Namespaced",
                "names": {"plural": plural, "kind": kind},
                "versions": versions.split(' ').map(version).collect::<Vec<_>>(),
            },
        }))
    }

    pub fn name(&self) -> String {
        self.0["metadata"]["name"].as_str().unwrap().to_owned()
    }

    /// Adds the string `.spec.<name>` to every version.
    pub fn field(self, name: &str) -> Self {
        self.property(None, name, &json!({"type": "string"}))
    }

    /// Sets the schema of `.spec.<name>` in one version, or all.
    pub fn property(mut self, version: Option<&str>, name: &str, schema: &Value) -> Self {
        let versions = self.0["spec"]["versions"].as_array_mut().unwrap().iter_mut();
        for version in versions.filter(|it| version.is_none_or(|version| it["name"] == version)) {
            version["schema"]["openAPIV3Schema"]["properties"]["spec"]["properties"][name] = schema.clone();
        }
        self
    }

    /// Sets the value at a path such as `spec/names/shortNames`, making maps on the way.
    pub fn set(mut self, path: &str, value: Value) -> Self {
        let place = path.split('/').fold(&mut self.0, |place, key| match key.parse::<usize>() {
            Ok(index) => &mut place[index],
            Err(_) => &mut place[key],
        });
        *place = value;
        self
    }

    pub fn annotated(mut self, key: &str, value: &str) -> Self {
        self.0["metadata"]["annotations"][key] = value.into();
        self
    }
}

//! Small CRDs and objects for unit tests.

use serde_json::{Value, json};

use crate::{
    change::{Update, migration::rescue},
    model::{ApiVersion, Bundle, Definition, Live, Object, Policy, Spec, Version, stamp},
};

/// `versions` is like `"v1alpha1- v1beta1 v1*"`: `*` marks the storage version and `-` one that is not served. Each has
/// the strings `fields` in its spec.
pub fn crd(plural: &str, versions: &str, fields: &[&str]) -> Value {
    let properties: Value = fields.iter().map(|&field| (field, json!({"type": "string"}))).collect();
    let schema = json!({"type": "object", "properties": {"spec": {"type": "object", "properties": properties}}});
    let version = |word: &str| {
        let name = word.trim_end_matches(['*', '-']);
        json!({"name": name, "served": !word.contains('-'), "storage": word.contains('*'), "schema": {"openAPIV3Schema": schema}})
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.example.com")},
        "spec": {
            "group": "example.com",
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": format!("One{plural}")},
            "versions": versions.split(' ').map(version).collect::<Value>(),
        },
    })
}

pub fn bundle(version: &str, crds: &[Value]) -> Bundle {
    crds.iter().fold(Bundle::builder().version(version), |builder, crd| builder.crd(crd)).build().unwrap()
}

/// A release with only widgets.
pub fn release(version: &str, versions: &str, fields: &[&str]) -> Bundle {
    bundle(version, &[crd("widgets", versions, fields)])
}

/// The first CRD of `bundle`, as a first install leaves it.
pub fn installed(bundle: &Bundle) -> Live {
    let (id, manifest) = (bundle.id(), &bundle.manifests()[0]);
    Live::imagined(stamp(manifest.definition.clone(), &id.name, id.version.as_ref(), &manifest.digest))
}

pub fn update(bundle: &Bundle, live: &Live, migrate: bool) -> Update {
    Update::new(bundle.id(), &bundle.manifests()[0], live, false, &Policy { migrate, ..Policy::default() })
}

/// The inverse of the notation that `crd` takes.
pub fn versions(spec: &Spec) -> String {
    let word =
        |it: &Version| format!("{}{}{}", it.name, if it.storage { "*" } else { "" }, if it.served { "" } else { "-" });
    spec.versions.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// An object whose owner applied `spec` through `version`.
pub fn object(name: &str, version: &str, spec: &Value) -> Object {
    let owned: Value = spec.as_object().unwrap().keys().map(|key| (format!("f:{key}"), json!({}))).collect();
    let api_version = format!("example.com/{version}");
    let entry =
        json!({"manager": "owner", "operation": "Apply", "apiVersion": api_version, "fieldsV1": {"f:spec": owned}});
    let metadata =
        json!({"name": name, "uid": format!("uid-{name}"), "resourceVersion": "5", "managedFields": [entry]});
    parse(&json!({"apiVersion": api_version, "metadata": metadata, "spec": spec}))
}

pub fn parse(object: &Value) -> Object {
    serde_json::from_str(&object.to_string()).unwrap()
}

/// `definition` as the server returns it: established, and with every probe and checkpoint on it parsed.
pub fn served(definition: &Definition, stored: &[ApiVersion], generation: i64, managed_fields: Value) -> Live {
    let mut crd = json!(definition);
    let conditions = ["Established", "NamesAccepted"].map(|name| json!({"type": name, "status": "True"}));
    crd["status"] =
        json!({"storedVersions": stored, "acceptedNames": definition.spec.names(), "conditions": conditions});
    (crd["metadata"]["uid"], crd["metadata"]["generation"]) = ("uid".into(), generation.into());
    crd["metadata"]["managedFields"] = managed_fields;
    Live::parse(crd.to_string().as_bytes()).unwrap()
}

/// `live` once a rescue has defined `stranded` again.
pub fn redefined(live: &Live, stranded: &str) -> Live {
    let patch: Value = serde_json::from_slice(&rescue::redefinition(live, &stranded.into())).unwrap();
    let (mut definition, mut spec) = (live.definition.clone(), json!(live.spec()));
    spec["versions"] = patch["spec"]["versions"].clone();
    definition.spec = Spec::from_json(spec).unwrap();
    let annotations = patch["metadata"]["annotations"].as_object().unwrap().iter();
    definition.annotations.extend(annotations.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))));
    served(&definition, &[&[stranded.into()], &live.stored_versions[..]].concat(), live.generation + 1, json!([]))
}

pub fn live_with(live: &Live, managed_fields: Value) -> Live {
    served(&live.definition, &live.stored_versions, live.generation, managed_fields)
}

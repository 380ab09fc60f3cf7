//! Judges a manifest as the API server judges a create with strict field validation.

use serde_json::Value;

use super::{Impact, Node, OBJECT_META, Path, Segment, Side, Validator, ratchet::Found, validator::Key};
use crate::model::is_dns_subdomain;

pub(crate) struct Strict {
    validator: Validator,
    /// With a status subresource, a create drops the status before it validates.
    drops_status: bool,
}

/// One reason to reject a manifest. It holds none of its values.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Objection {
    UnknownField(Path),
    /// `what` is as in a `Violation`.
    Fails {
        path: String,
        what: String,
    },
    NotEvaluated {
        path: String,
        what: String,
    },
}

/// The keys and indices that lead to a value.
type Keys = Vec<String>;

impl Strict {
    pub fn new(side: Side<'_>, minor: Option<u32>) -> Self {
        let drops_status = side.0.version(side.1).is_some_and(|it| it.has_subresource("status"));
        Self { validator: Validator::new(side, minor), drops_status }
    }

    pub fn objections(&self, manifest: &Value) -> Vec<(Objection, Keys)> {
        let (schemas, mut found) = (self.validator.schemas(), metadata_faults(&manifest["metadata"]));
        find_unknown(manifest, schemas.roots()[1], &mut Vec::new(), &mut found);
        let mut object = schemas.read(manifest);
        object.as_object_mut().filter(|_| self.drops_status).map(|fields| fields.remove("status"));
        for (violation, trail) in self.validator.search(Found::new_object(&schemas.new, &object), None) {
            let (path, what) = (violation.path, violation.what);
            let is_evaluated = violation.impact != Impact::NotEvaluated;
            let objection =
                if is_evaluated { Objection::Fails { path, what } } else { Objection::NotEvaluated { path, what } };
            found.push((objection, keys(&trail)));
        }
        found
    }
}

fn find_unknown<'a>(value: &'a Value, node: Node<'_>, trail: &mut Vec<Key<'a>>, found: &mut Vec<(Objection, Keys)>) {
    if node.takes_anything() {
        return;
    }
    for (index, item) in value.as_array().into_iter().flatten().enumerate() {
        trail.push(Key::Index(index));
        find_unknown(item, node.items(), trail, found);
        trail.pop();
    }
    // A map where something else is wanted has the wrong type, which says more.
    let is_map = node.get("type").as_str().is_none_or(|it| it == "object");
    for (name, inside) in value.as_object().into_iter().flatten().filter(|_| is_map) {
        trail.push(Key::Name(name));
        match node.field(name) {
            Some(_) if node.is_resource && name == "metadata" => {
                let keys = inside.as_object().into_iter().flat_map(|it| it.keys());
                let unknown_keys = keys.filter(|key| !OBJECT_META.contains(&key.as_str()));
                found.extend(unknown_keys.map(|key| unknown(&[trail, &[Key::Name(key)][..]].concat())));
            }
            Some(field) => find_unknown(inside, field, trail, found),
            None => found.push(unknown(trail)),
        }
        trail.pop();
    }
}

fn unknown(trail: &[Key<'_>]) -> (Objection, Keys) {
    let path = trail.iter().fold(Path::default(), |path, key| match key {
        Key::Name(name) => path.join(Segment::Field((*name).to_owned())),
        Key::Index(_) => path.join(Segment::Items),
    });
    (Objection::UnknownField(path), keys(trail))
}

fn keys(trail: &[Key<'_>]) -> Keys {
    let text = |key: &Key<'_>| match key {
        Key::Name(name) => (*name).to_owned(),
        Key::Index(index) => index.to_string(),
    };
    trail.iter().map(text).collect()
}

/// What the server asks of every kind, as far as people get it wrong.
fn metadata_faults(metadata: &Value) -> Vec<(Objection, Keys)> {
    let fault = |keys: &[&str], what: &str| {
        let objection = Objection::Fails { path: format!(".metadata.{}", keys[1]), what: what.to_owned() };
        (objection, keys.iter().map(|&key| key.to_owned()).collect())
    };
    let mut faults = Vec::new();
    if !metadata["name"].as_str().map_or(metadata["generateName"].is_string(), is_dns_subdomain) {
        faults.push(fault(&["metadata", "name"], "the requirement that .metadata.name is a DNS name"));
    }
    for field in ["labels", "annotations"] {
        let entries = metadata[field].as_object().into_iter().flatten();
        for (key, _) in entries.filter(|(_, value)| !value.is_string() && !value.is_null()) {
            faults.push(fault(&["metadata", field, key], &format!("the requirement that {field} are text")));
        }
    }
    faults
}

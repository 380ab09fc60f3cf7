//! JSON text, patches and hashes of our own data.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use json_patch::{AddOperation, PatchOperation, ReplaceOperation};
use jsonptr::PointerBuf;
use serde::Serialize;
use serde_json::Value;

/// Serialises our own types, which cannot fail: every key in them is text.
pub(crate) fn to_json(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).unwrap_or_default()
}

pub(crate) fn pointer(keys: &[impl AsRef<str>]) -> PointerBuf {
    PointerBuf::from_tokens(keys.iter().map(AsRef::as_ref))
}

/// A JSON patch that sets each of `fields`. With a `resource_version`, it conflicts unless the object still has that.
pub(crate) fn setting_patch(
    resource_version: Option<&str>,
    fields: impl IntoIterator<Item = (PointerBuf, Value)>,
) -> Vec<u8> {
    let sets = fields.into_iter().map(|(path, value)| PatchOperation::Add(AddOperation { path, value }));
    let condition = |it: &str| ReplaceOperation { path: pointer(&["metadata", "resourceVersion"]), value: it.into() };
    // Last, since a field may hold the whole of the metadata.
    to_json(&sets.chain(resource_version.map(condition).map(PatchOperation::Replace)).collect::<Vec<_>>())
}

pub(crate) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}

pub(crate) fn hash(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(value)
}

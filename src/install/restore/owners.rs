//! What has become of saved objects, for the references to them.

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
};

use serde_json::Value;

/// By the uid that each was saved with.
#[derive(Default)]
pub(super) struct Owners(Mutex<HashMap<String, Owner>>);

#[derive(Clone)]
pub(super) struct Owner {
    pub crd: String,
    pub namespace: String,
    /// The fields of a reference to it now.
    pub reference: Value,
    /// Whether no object has its old uid any more.
    pub is_renewed: bool,
    /// Whether the object that has its name now stands for it.
    pub is_back: bool,
}

impl Owners {
    pub fn insert(&self, uid: &str, owner: Owner) {
        self.all().insert(uid.to_owned(), owner);
    }

    pub fn get(&self, uid: &str) -> Option<Owner> {
        self.all().get(uid).cloned()
    }

    pub fn renewed(&self, uid: &str) -> Option<Owner> {
        self.get(uid).filter(|owner| owner.is_renewed)
    }

    /// The CRDs of the renewed ones, with repeats.
    pub fn renewed_crds(&self) -> Vec<String> {
        self.all().values().filter(|owner| owner.is_renewed).map(|owner| owner.crd.clone()).collect()
    }

    fn all(&self) -> MutexGuard<'_, HashMap<String, Owner>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Owner {
    /// `None` if it cannot own an object in `namespace`.
    pub fn mend(&self, reference: &Value, namespace: &str) -> Option<Value> {
        let mut mended = reference.clone();
        self.reference.as_object()?.iter().for_each(|(key, value)| mended[key] = value.clone());
        (self.namespace.is_empty() || self.namespace == namespace).then_some(mended)
    }
}

//! With no webhook, server-side apply reads an object by the schema of each version that its managedFields name, and
//! fails on a field that one of them lacks.

use serde_json::Value;

use super::{Path, Schemas, Side, compare};
use crate::model::{ApiVersion, Spec};

/// The fields that objects can be stored with and one version lacks, before and after a change.
pub(crate) struct Misfit {
    before: Lack,
    after: Lack,
}

struct Lack {
    /// From the version that objects are read through, to the storage version.
    storing: Schemas,
    paths: Vec<Path>,
}

impl Misfit {
    /// `None` unless `version` comes to lack a field.
    pub fn new(old: &Spec, new: &Spec, version: &ApiVersion) -> Option<Self> {
        let read = Side(old, old.access_version()?);
        let [before, after] = [Side(old, old.storage()?), Side(new, new.storage()?)].map(|storage| {
            let changes = compare(storage, Side(storage.0, version)).into_iter();
            (storage, changes.filter(|it| it.drops_field()).map(|it| it.path).collect::<Vec<_>>())
        });
        let lack = |(storage, paths)| Lack { storing: Schemas::of(read, storage), paths };
        after.1.iter().any(|path| !before.1.contains(path)).then(|| Self { before: lack(before), after: lack(after) })
    }

    /// A field that breaks server-side apply of `object` from its next write on, unless one does today.
    pub fn field_of(&self, object: &Value) -> Option<&Path> {
        self.after.field_of(object).filter(|_| self.before.field_of(object).is_none())
    }
}

impl Lack {
    fn field_of(&self, object: &Value) -> Option<&Path> {
        let stored = self.storing.read(object);
        self.paths.iter().find(|path| path.any(&stored, |_| true))
    }
}

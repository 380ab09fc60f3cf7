//! Values that etcd holds and no read shows: those of a version that is not served, and those that a schema has
//! dropped since their object was last written.

use std::{collections::BTreeMap, slice};

use serde_json::Value;

use super::{SchemaRisk, risks::read_version};
use crate::{
    model::{ApiVersion, LAST_APPLIED, Live, Object, Policy, Rule, Spec, Tally},
    rules::Finding,
    schema::{LostPath, Path, SchemaChange, Side, absent, compare, holds, owned_paths, pruned},
};

type Schemas = BTreeMap<ApiVersion, Value>;

pub(crate) struct Hidden<'a> {
    live: &'a Live,
    schemas: Schemas,
    /// By path: the objects with a value that no stored version declares.
    undeclared: BTreeMap<String, Tally>,
}

impl<'a> Hidden<'a> {
    pub fn new(live: &'a Live) -> Self {
        Self { live, schemas: Self::schemas_of(live.spec()), undeclared: BTreeMap::new() }
    }

    /// Those that prune.
    pub fn schemas_of(spec: &Spec) -> Schemas {
        let versions = spec.versions.iter().filter(|_| !spec.preserves_unknown_fields());
        versions.map(|it| (it.name.clone(), it.open_api_schema())).collect()
    }

    /// The served versions that together show all that can be read. The usual one comes last.
    pub fn versions_to_read(live: &Live) -> Vec<ApiVersion> {
        let (spec, Some(main)) = (live.spec(), live.spec().access_version()) else { return Vec::new() };
        let adds = |it: &ApiVersion| {
            spec.has_webhook() || compare(Side(spec, it), Side(spec, main)).iter().any(SchemaChange::is_loss)
        };
        let others = live.possibly_stored().into_iter().filter(|it| it != main && spec.serves(it) && adds(it));
        others.chain([main.clone()]).collect()
    }

    /// The stored versions with fields that no served one shows.
    pub fn unserved_versions(&self) -> Vec<ApiVersion> {
        let is_hidden = |it: &ApiVersion| read_version(self.spec(), it, &[&Path::default()]).is_none();
        self.live.possibly_stored().into_iter().filter(is_hidden).collect()
    }

    /// The versions to list once nothing is pruned, and every stored version is served.
    pub fn versions_to_reveal(&self) -> Vec<ApiVersion> {
        let stored = self.live.possibly_stored();
        if self.spec().has_webhook() { stored } else { self.spec().access_version().into_iter().cloned().collect() }
    }

    pub fn is_suspected_in(&self, object: &Object) -> bool {
        !self.traces(object).is_empty()
    }

    /// Whether a value that is suspected in `object` would show again under `target`.
    pub fn could_return_in(&self, object: &Object, target: &Schemas) -> bool {
        self.traces(object).iter().any(|path| target.values().any(|schema| holds(schema, slice::from_ref(path))))
    }

    /// The fields that its managedFields, or kubectl's copy of it, name and the schema lacks. Pruning changes neither,
    /// so they go on doing that after the value has gone.
    fn traces(&self, object: &Object) -> Vec<LostPath> {
        let schema_of = |it: &Value| self.schemas.get(&it["apiVersion"].as_str()?.rsplit_once('/')?.1.into());
        let applied = || {
            let applied = object.text().contains(LAST_APPLIED).then(|| object.to_value())?;
            let applied: Value =
                serde_json::from_str(applied["metadata"]["annotations"][LAST_APPLIED].as_str()?).ok()?;
            Some(absent(&applied, &pruned(&applied, schema_of(&applied)?)))
        };
        let mut traces = applied().unwrap_or_default();
        for entry in object.managed_fields() {
            let is_lacking = |path: &LostPath| schema_of(&entry).is_some_and(|it| !holds(it, slice::from_ref(path)));
            traces.extend(owned_paths(&entry["fieldsV1"]).into_iter().filter(is_lacking));
        }
        traces
    }

    /// For an object that was read through `version` with no pruning: the paths that no read shows, if it has any.
    pub fn record(&mut self, version: &ApiVersion, object: &Object, policy: &Policy) -> Option<Vec<LostPath>> {
        let (content, stored) = (object.to_value(), self.live.possibly_stored());
        let paths = self.schemas.get(version).map(|it| absent(&content, &pruned(&content, it))).unwrap_or_default();
        for path in &paths {
            let mut schemas = stored.iter().filter_map(|version| self.schemas.get(version));
            if !schemas.any(|schema| holds(schema, slice::from_ref(path))) {
                self.undeclared.entry(path.path.clone()).or_insert_with(|| Tally::new(policy)).add(&object.name());
            }
        }
        (!paths.is_empty() || !self.spec().serves(version)).then_some(paths)
    }

    /// For a rewrite under the definition as it is. What a release of ours has dropped was accepted then.
    pub fn findings(&self) -> Vec<Finding> {
        let finding = |(path, objects): (&String, &Tally)| {
            let rule =
                if Path::parse(path).is_some_and(|it| it.is_in_status()) { Rule::StatusLoss } else { Rule::DataLoss };
            Finding::new(rule, SchemaRisk::HiddenValue).about(objects).at(path)
        };
        let is_ours = self.live.ownership().is_ours(&["spec", "versions"]);
        self.undeclared.iter().filter(|_| !is_ours).map(finding).collect()
    }

    fn spec(&self) -> &'a Spec {
        self.live.spec()
    }
}

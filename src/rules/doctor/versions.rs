//! Served versions that lose what objects hold, and deprecated ones that are in use.

use serde_json::{Value, json};

use super::{
    Ailment, Examination, GapCure, Remedy, is_deprecated,
    symptoms::{Gap, Gaps},
};
use crate::{
    model::{Rule, managed_fields},
    rules::{Finding, objects::Usage},
};

/// Versions that differ in more fields were meant to have a webhook between them.
const MAX_FIELDS_COPIED: usize = 5;

impl Examination<'_> {
    pub(super) fn version_findings(&self) -> Vec<Finding> {
        let gaps = self.symptoms.gaps.iter().map(|(gap, gaps)| self.gap(gap, gaps));
        gaps.chain(self.census.usage.iter().filter_map(|usage| self.deprecated(usage))).collect()
    }

    pub(super) fn nothing_served(&self) -> Option<Finding> {
        let spec = Some(self.live.spec()).filter(|it| self.live.is_established && it.access_version().is_none())?;
        let storage = spec.storage()?;
        let remedy = self.editing_versions(Remedy::Patch(self.serving(storage, true).into_iter().collect()));
        let finding = Finding::new(Rule::ServedVersionRemoved, Ailment::NothingServed { storage: storage.clone() });
        Some(finding.with_severity(true).fixed_by(remedy))
    }

    fn gap(&self, gap: &Gap, Gaps { objects, fields }: &Gaps) -> Finding {
        let is_storage = self.live.spec().storage() == Some(&gap.to);
        let finding = |rule, cure| {
            let (from, to, paths) = (gap.from.clone(), gap.to.clone(), fields.keys().cloned().collect());
            let finding = Finding::new(rule, Ailment::Gap { from, to, is_storage, fields: paths, cure }).about(objects);
            fields.keys().filter(|_| fields.len() == 1).fold(finding, |finding, path| finding.at(&path.text()))
        };
        if gap.is_in_status {
            return finding(Rule::StatusLoss, None).minor();
        }
        let pointers = fields.iter().map(|(path, is_absent)| path.schema_pointer().filter(|_| *is_absent));
        let (cure, by_hand) = match self.copies(gap, pointers) {
            Some(copies) if is_storage || fields.len() <= MAX_FIELDS_COPIED => {
                (GapCure::CopyFields, Remedy::Patch(copies.into()))
            }
            _ if is_storage => (GapCure::Widen, Remedy::EditManifest),
            _ => (GapCure::StopServing, Remedy::Patch(self.serving(&gap.to, false).into())),
        };
        finding(Rule::DataLoss, Some(cure)).with_severity(is_storage).fixed_by(self.editing_versions(by_hand))
    }

    /// JSON patch operations that copy the schemas at `pointers` across the gap. `None` if one cannot be copied.
    fn copies(&self, gap: &Gap, pointers: impl Iterator<Item = Option<String>>) -> Option<Vec<Value>> {
        let [(from, is_from), (to, is_to)] = [&gap.from, &gap.to].map(|version| self.pointer_to(version));
        let (mut operations, root) = (vec![is_from, is_to], "/schema/openAPIV3Schema");
        let mut schema = self.live.spec().version(&gap.to)?.open_api_schema();
        for pointer in pointers {
            let pointer = pointer?;
            let (properties, _) = pointer.rsplit_once('/')?;
            let parent = schema.pointer_mut(properties.strip_suffix("/properties")?)?.as_object_mut()?;
            if !parent.contains_key("properties") {
                parent.insert("properties".into(), json!({}));
                operations.push(json!({"op": "add", "path": format!("{to}{root}{properties}"), "value": {}}));
            }
            operations.push(
                json!({"op": "copy", "from": format!("{from}{root}{pointer}"), "path": format!("{to}{root}{pointer}")}),
            );
        }
        Some(operations)
    }

    fn deprecated(&self, usage: &Usage) -> Option<Finding> {
        let spec = self.live.spec();
        let current = spec.versions.iter().filter(|it| it.served && !is_deprecated(it)).map(|it| &it.name);
        let successor = current.max_by_key(|version| version.priority()).cloned();
        // A client that has moved can leave its entry in managedFields behind.
        let leaves_traces = !usage.objects.is_empty() && managed_fields::can_move(&usage.version, spec, spec);
        let finding = Finding::new(Rule::VersionInUse, Ailment::Deprecated { clients: usage.clients()?, successor });
        Some(finding.about(&usage.objects).fixed_by(leaves_traces.then(|| self.migration())))
    }
}

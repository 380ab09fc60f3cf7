//! Served versions that lose what objects hold, and deprecated ones that are in use.

use serde_json::{Value, json};

use super::{
    Examination,
    census::{Gap, Gaps, is_deprecated},
};
use crate::{
    bundle::ApiVersion,
    plan::{Finding, Rule, managed_fields, objects::Usage},
    text::first_few,
};

/// Versions that differ in more fields were meant to have a webhook between them.
const MAX_FIELDS_COPIED: usize = 5;

impl Examination<'_> {
    pub(super) fn version_findings(&self) -> Vec<Finding> {
        let gaps = self.census.gaps.iter().map(|(gap, gaps)| self.gap(gap, gaps));
        gaps.chain(self.census.usage.iter().filter_map(|usage| self.deprecated(usage))).collect()
    }

    pub(super) fn nothing_served(&self) -> Option<Finding> {
        let spec = Some(self.live.spec()).filter(|it| self.live.is_established && it.access_version().is_none())?;
        let storage = spec.storage()?;
        let patch = self.policy.shell.patch_crd(self.name(), &self.serving(storage, true).into_iter().collect());
        let (fix, advice) = self.editing_versions(patch);
        let message =
            format!("no version is served, so every request for its objects gets 404. Serve {storage}. {advice}");
        Some(Finding::new(Rule::ServedVersionRemoved, message).with_severity(true).fixed_by(fix))
    }

    fn gap(&self, gap: &Gap, Gaps { objects, fields }: &Gaps) -> Finding {
        let (Gap { from, to, .. }, is_storage) = (gap, self.live.spec().storage() == Some(&gap.to));
        let what = format!(
            "{to} cannot hold {}, which {from} has in {objects}, and no webhook converts between them",
            first_few(fields.keys(), fields.len())
        );
        let finding = if gap.is_in_status {
            objects.finding(Rule::StatusLoss, format!("{what}. A write can lose that status.")).minor()
        } else {
            let cost = if is_storage { "Any write".to_owned() } else { format!("A write through {to}") };
            let copies =
                self.copies(gap, fields.iter().map(|(path, is_absent)| path.schema_pointer().filter(|_| *is_absent)));
            let (remedy, operations) = match copies {
                Some(copies) if is_storage || fields.len() <= MAX_FIELDS_COPIED => {
                    (format!("give {to} those fields"), copies)
                }
                _ if is_storage => (format!("make {to} hold those values"), Vec::new()),
                _ => (format!("move the clients of {to} away and stop serving it"), self.serving(to, false).into()),
            };
            let has_command = !operations.is_empty();
            let (fix, advice) = self.editing_versions(self.policy.shell.patch_crd(self.name(), &operations.into()));
            let message = format!(
                "{what}. {cost} loses those values. If the project has a conversion webhook, install it. \
                 Otherwise {remedy}. {advice}"
            );
            objects.finding(Rule::DataLoss, message).with_severity(is_storage).fixed_by(fix.filter(|_| has_command))
        };
        fields.keys().filter(|_| fields.len() == 1).fold(finding, |finding, path| finding.at(&path.text()))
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
        let successor = current.max_by_key(|version| version.priority()).map_or("another API", ApiVersion::as_str);
        // A client that has moved can leave its entry in managedFields behind.
        let leaves_traces = !usage.objects.is_empty() && managed_fields::can_move(&usage.version, spec, spec);
        let message = format!(
            "{} is deprecated and in use: {}. Move those clients to {successor}{}.",
            usage.version,
            usage.evidence()?,
            if leaves_traces { ", then clear their traces" } else { "" }
        );
        let (fix, advice) = leaves_traces.then(|| self.migration()).unzip();
        Some(usage.objects.finding(Rule::VersionInUse, message + &advice.unwrap_or_default()).fixed_by(fix))
    }
}

//! What misleads a CRD's clients: paths to nothing, a short name that means another kind, and a group that has moved.

use serde_json::json;

use super::{Examination, Remedy};
use crate::{
    model::Rule,
    rules::{
        Finding,
        dangling::{self, Pointer},
        renamed, short_names,
    },
};

impl Examination<'_> {
    pub fn has_short_names(&self) -> bool {
        self.live.unready.is_none() && !short_names::claimed(self.live.spec(), None).is_empty()
    }

    pub(super) fn client_findings(&self) -> Vec<Finding> {
        let weigh = |finding: Finding| {
            let is_broken = dangling::is_about(&finding, &Pointer::SpecReplicas) && self.may_have_objects();
            finding.with_severity(is_broken).fixed_by(self.editing_versions(Remedy::EditManifest))
        };
        let dangling = dangling::findings(self.live.spec()).into_iter().map(weigh);
        dangling.chain(self.shared_names()).chain(self.renamed()).collect()
    }

    fn shared_names(&self) -> Vec<Finding> {
        let (spec, mut kept) = (self.live.spec(), short_names::claimed(self.live.spec(), None));
        let shared: Vec<_> =
            kept.iter().filter_map(|it| short_names::shared(spec, it.clone(), self.resources)).collect();
        kept.retain(|name| !shared.iter().any(|it| it.name == *name && it.is_shadowed == Some(true)));
        let remedy = self.editing_versions(Remedy::Patch(json!({"spec": {"names": {"shortNames": kept}}})));
        let finding = |cause: short_names::SharedName| match cause.is_shadowed {
            Some(true) => Finding::new(Rule::NameShadowed, cause).fixed_by(remedy.clone()),
            _ => Finding::new(Rule::NameShadowed, cause).minor(),
        };
        shared.into_iter().map(finding).collect()
    }

    fn renamed(&self) -> Option<Finding> {
        let successor = renamed::successor_among(&self.namesakes, &self.live)?;
        renamed::finding(&self.live, successor, Some(&self.census.objects))
    }
}

//! Who uses a version that is about to stop being served.

use std::collections::BTreeMap;

use crate::{
    model::{ApiVersion, FIELD_MANAGER, Object, Policy, Rule, Spec, Tally},
    rules::{Finding, VersionChange},
};

/// We and the garbage collector go by discovery, and will follow.
const FOLLOW_DISCOVERY: [&str; 2] = [FIELD_MANAGER, "kube-controller-manager"];

/// Who uses one version.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Clients {
    pub version: ApiVersion,
    /// Each field manager and its last write through the version, the latest first.
    pub writers: Vec<(String, String)>,
    pub watches: usize,
}

pub(crate) struct Usage {
    pub version: ApiVersion,
    /// Each field manager's last write through the version.
    managers: BTreeMap<String, String>,
    pub objects: Tally,
    pub watches: usize,
}

impl Usage {
    pub fn new(version: &ApiVersion, policy: &Policy) -> Self {
        Self { version: version.clone(), managers: BTreeMap::new(), objects: Tally::new(policy), watches: 0 }
    }

    pub fn record(&mut self, object: &Object) {
        let has_moved_on = |manager: &str, since: &str| {
            object
                .writes()
                .any(|(who, version, time)| who == manager && version != self.version.as_str() && time > since)
        };
        let is_evidence = |(manager, version, time): &(&str, &str, &str)| {
            *version == self.version.as_str() && !FOLLOW_DISCOVERY.contains(manager) && !has_moved_on(manager, time)
        };
        for (manager, _, time) in object.writes().filter(is_evidence) {
            let last = self.managers.entry(manager.to_owned()).or_default();
            if time > last.as_str() {
                time.clone_into(last);
            }
            self.objects.add(&object.name());
        }
    }

    pub fn finding(&self, target: &Spec) -> Option<Finding> {
        let cause = VersionChange::InUse { clients: self.clients()?, successor: target.preferred().cloned() };
        Some(Finding::new(Rule::VersionInUse, cause).about(&self.objects))
    }

    pub fn clients(&self) -> Option<Clients> {
        let mut writers: Vec<(String, String)> = self.managers.clone().into_iter().collect();
        writers.sort_by(|(_, one), (_, other)| other.cmp(one));
        let is_used = !writers.is_empty() || self.watches > 0;
        is_used.then(|| Clients { version: self.version.clone(), writers, watches: self.watches })
    }
}

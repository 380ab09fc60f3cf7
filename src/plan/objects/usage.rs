//! Who uses a version that is about to stop being served.

use std::collections::BTreeMap;

use super::{Object, Tally};
use crate::{
    bundle::{ApiVersion, Spec},
    plan::{FIELD_MANAGER, Finding, Policy, Rule},
    text::list,
};

/// We and the garbage collector go by discovery, and will follow.
const FOLLOW_DISCOVERY: [&str; 2] = [FIELD_MANAGER, "kube-controller-manager"];
const MANAGERS_NAMED: usize = 10;

pub(in crate::plan) struct Usage {
    pub version: ApiVersion,
    /// Each field manager's last write through the version.
    managers: BTreeMap<String, String>,
    pub objects: Tally,
    watches: usize,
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

    pub fn record_watches(&mut self, open: usize, live: &Spec) {
        // One watch of the preferred version is the garbage collector's.
        let is_preferred = live.preferred() == Some(&self.version);
        self.watches = open.saturating_sub(is_preferred.into());
    }

    pub fn finding(&self, target: &Spec) -> Option<Finding> {
        let message = format!(
            "{} is in use: {}. Those clients would get 404. Move them to {}, unless this upgrade replaces them.",
            self.version,
            self.evidence()?,
            target.preferred().map_or("another API", ApiVersion::as_str)
        );
        Some(self.objects.finding(Rule::VersionInUse, message))
    }

    /// Who uses it, if anyone does.
    pub fn evidence(&self) -> Option<String> {
        let mut managers: Vec<(&String, &String)> = self.managers.iter().collect();
        managers.sort_by_key(|(_, time)| std::cmp::Reverse(*time));
        let describe = |(name, time): &(&String, &String)| {
            if time.is_empty() { (*name).clone() } else { format!("{name} (last at {time})") }
        };
        let rest = managers.len().checked_sub(MANAGERS_NAMED).filter(|rest| *rest > 0).map(|it| format!("{it} more"));
        let writers = list(managers.iter().take(MANAGERS_NAMED).map(describe).chain(rest));
        let writes = (!managers.is_empty()).then(|| format!("{writers} wrote {} through it", self.objects));
        let watches = (self.watches > 0).then(|| {
            let open = if self.watches == 1 { "1 open watch".into() } else { format!("{} open watches", self.watches) };
            format!("this API server has {open} of it")
        });
        writes.into_iter().chain(watches).reduce(|one, other| format!("{one}, and {other}"))
    }
}

//! What the user has accepted: a rule's findings, in every CRD, in one, or in one field.

use std::fmt;

use super::Rule;
use crate::model::Release;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Allowance {
    pub rule: Rule,
    pub crd: Option<String>,
    /// A field, with all below it.
    pub path: Option<String>,
    /// The only release for which it holds.
    pub release: Option<Release>,
    /// The file and line that it was read from.
    pub origin: Option<String>,
}

impl Allowance {
    pub fn new(rule: Rule, crd: Option<String>, path: Option<String>) -> Self {
        Self { rule, crd, path, release: None, origin: None }
    }

    /// Whether it may accept findings of `rule` in a change to `release`.
    pub fn is_in_force(&self, rule: Rule, release: Option<&Release>) -> bool {
        match &self.release {
            Some(own) => Some(own) == release,
            None => rule != Rule::DataLoss || !self.lacks_release(),
        }
    }

    /// The flag that accepts no more than this does. A flag needs no release to accept a loss.
    pub fn as_flag(&self) -> String {
        let rule = if self.lacks_release() { Rule::LossyVersion } else { self.rule };
        format!("--allow={}", Self { rule, ..self.clone() })
    }

    /// A file outlives the release that it was written for, and a later one may lose far more at the same field.
    pub fn lacks_release(&self) -> bool {
        self.rule == Rule::DataLoss && self.origin.is_some() && self.release.is_none()
    }

    pub fn covers(&self, rule: Rule, crd: &str, path: Option<&str>) -> bool {
        // Whoever has accepted that a version or a value goes has accepted it for that version's clients.
        let implied = [(Rule::ServedVersionRemoved, Rule::VersionInUse), (Rule::DataLoss, Rule::LossyVersion)];
        let is_rule = self.rule == rule || implied.contains(&(self.rule, rule));
        let is_within = |field: &str| {
            path.and_then(|path| path.strip_prefix(field))
                .is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
        };
        is_rule && self.crd.as_deref().is_none_or(|name| name == crd) && self.path.as_deref().is_none_or(is_within)
    }
}

/// `RULE[=CRD[:PATH]][@RELEASE]`.
impl fmt::Display for Allowance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.rule)?;
        self.crd.iter().try_for_each(|crd| write!(f, "={crd}"))?;
        self.path.iter().try_for_each(|path| write!(f, ":{path}"))?;
        self.release.iter().try_for_each(|release| write!(f, "@{release}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn field_is_accepted_with_what_is_below_it_and_nothing_beside_it() {
        let allowance = Allowance::new(Rule::DataLoss, Some("a.b".into()), Some(".spec.old".into()));
        let covers = |path| allowance.covers(Rule::DataLoss, "a.b", path);
        assert!([".spec.old", ".spec.old.x", ".spec.old[*].x"].map(Some).into_iter().all(covers));
        assert!(![Some(".spec.older"), Some(".spec"), Some("."), None].into_iter().any(covers));
        assert!(!allowance.covers(Rule::DataLoss, "c.b", Some(".spec.old")));
        assert!(!allowance.covers(Rule::UnwritableObjects, "a.b", Some(".spec.old")));
    }
}

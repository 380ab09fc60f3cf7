//! What the user has asked for and accepted.

use super::{Finding, Rule, Severity, rule::Kind};

/// Etcd's default `--max-request-bytes`.
pub(crate) const DEFAULT_MAX_CRD_BYTES: usize = 3 << 19;

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub allowances: Vec<Allowance>,
    pub strict: bool,
    pub migrate: bool,
    pub max_crd_bytes: usize,
}

/// One `--allow RULE[=CRD]`.
#[derive(Clone, Debug)]
pub(crate) struct Allowance {
    pub rule: Rule,
    pub crd: Option<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self { allowances: Vec::new(), strict: false, migrate: false, max_crd_bytes: DEFAULT_MAX_CRD_BYTES }
    }
}

impl Policy {
    pub fn allows(&self, rule: Rule, crd: &str) -> bool {
        let covers = |it: &Allowance| it.rule == rule && it.crd.as_deref().is_none_or(|name| name == crd);
        matches!(rule.kind(), Kind::Allowable | Kind::Warning) && self.allowances.iter().any(covers)
    }

    /// Settles the severity of a finding about a change to `crd`.
    pub(super) fn judge(&self, mut finding: Finding, crd: &str) -> Finding {
        if self.allows(finding.rule, crd) {
            finding.allowed = true;
            finding.severity = Severity::Warning;
        } else if self.strict {
            finding.severity = Severity::Error;
        }
        finding
    }
}

//! What the user has asked for and accepted.

use std::collections::BTreeMap;

use super::{Finding, Rule, Severity, Wording, rule::Kind};

/// Etcd's default `--max-request-bytes`.
pub(crate) const DEFAULT_MAX_CRD_BYTES: usize = 3 << 19;

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub allowances: Vec<Allowance>,
    pub strict: bool,
    pub migrate: bool,
    pub max_crd_bytes: usize,
    pub wording: Wording,
    /// What earlier attempts to move a CRD's storage have found. Each attempt lets clients' writes lose values.
    pub lossy_conversions: BTreeMap<String, Vec<Finding>>,
}

/// One `--allow RULE[=CRD]`.
#[derive(Clone, Debug)]
pub(crate) struct Allowance {
    pub rule: Rule,
    pub crd: Option<String>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            allowances: Vec::new(),
            strict: false,
            migrate: false,
            max_crd_bytes: DEFAULT_MAX_CRD_BYTES,
            wording: Wording::default(),
            lossy_conversions: BTreeMap::new(),
        }
    }
}

impl Policy {
    pub fn allows(&self, rule: Rule, crd: &str) -> bool {
        let covers = |it: &Allowance| it.rule == rule && it.crd.as_deref().is_none_or(|name| name == crd);
        matches!(rule.kind(), Kind::Allowable | Kind::Warning) && self.allowances.iter().any(covers)
    }

    /// Whether any of `findings` would refuse a change to `crd`.
    pub fn refuses(&self, findings: &[Finding], crd: &str) -> bool {
        findings.iter().any(|finding| self.judge(finding.clone(), crd).is_error())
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

    /// As `judge`, for a repair that puts pruned fields back. To refuse it would lose more than it does.
    pub(super) fn judge_restoring(&self, finding: Finding, crd: &str) -> Finding {
        let yields = matches!(finding.rule, Rule::DataLoss | Rule::Unverified | Rule::ChannelChange)
            || finding.rule.kind() == Kind::Warning;
        let finding = self.judge(finding, crd);
        if yields { Finding { severity: Severity::Warning, ..finding } } else { finding }
    }
}

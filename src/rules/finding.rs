//! One thing that a rule found, and how severe the user's policy makes it.

use std::sync::Arc;

use serde::Serialize;

use super::{Cause, doctor::Remedy};
use crate::{
    model::{Objects, Policy, Rule, RuleKind, Tally},
    text::printable,
};

/// Whether a finding stops the change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// It does.
    Error,
    /// It does not.
    Warning,
}

/// It never holds a value from a user's object.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Finding {
    pub rule: Rule,
    /// Shared, since a release can have tens of thousands of findings, and each is copied on its way to a report.
    pub cause: Arc<Cause>,
    pub severity: Severity,
    pub path: Option<String>,
    pub objects: Objects,
    /// From `doctor`: what mends it.
    pub remedy: Option<Box<Remedy>>,
    pub is_allowed: bool,
    /// Whether no object or client is known to be hit, so that people need not read it.
    pub is_minor: bool,
    /// Whether it only says what the change does about something, so that not even `strict` refuses it.
    pub is_notice: bool,
}

impl Finding {
    pub fn new(rule: Rule, cause: impl Into<Cause>) -> Self {
        let warns = matches!(rule.kind(), RuleKind::Warning | RuleKind::Notice);
        Self {
            rule,
            cause: Arc::new(cause.into()),
            severity: if warns { Severity::Warning } else { Severity::Error },
            path: None,
            objects: Objects::default(),
            remedy: None,
            is_allowed: false,
            is_minor: false,
            is_notice: rule.kind() == RuleKind::Notice,
        }
    }

    /// A warning, of a rule that refuses in other cases.
    pub fn warning(rule: Rule, cause: impl Into<Cause>) -> Self {
        Self::new(rule, cause).with_severity(false)
    }

    pub fn about(self, objects: &Tally) -> Self {
        Self { objects: objects.objects(), ..self }
    }

    pub fn at(self, path: &str) -> Self {
        Self { path: Some(printable(path)), ..self }
    }

    pub fn with_severity(self, is_error: bool) -> Self {
        Self { severity: if is_error { Severity::Error } else { Severity::Warning }, ..self }
    }

    pub fn fixed_by(self, remedy: impl Into<Option<Remedy>>) -> Self {
        Self { remedy: remedy.into().map(Box::new), ..self }
    }

    pub fn notice(self) -> Self {
        Self { is_notice: true, ..self.with_severity(false) }
    }

    pub fn minor(self) -> Self {
        Self { is_minor: true, ..self }
    }

    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl Policy {
    /// Whether any of `findings` would refuse a change to `crd`.
    pub fn refuses(&self, findings: &[Finding], crd: &str) -> bool {
        findings.iter().any(|finding| self.judge(finding.clone(), crd).is_error())
    }

    /// Settles the severity of a finding about a change to `crd`.
    pub fn judge(&self, finding: Finding, crd: &str) -> Finding {
        if self.allows_at(finding.rule, crd, finding.path.as_deref()) {
            Finding { is_allowed: true, ..finding.with_severity(false) }
        } else if self.strict && !finding.is_notice {
            finding.with_severity(true)
        } else {
            finding
        }
    }

    /// As `judge`, for a repair that puts pruned fields back. To refuse it would lose more than it does.
    pub fn judge_urgent_repair(&self, finding: Finding, crd: &str) -> Finding {
        let yields = matches!(
            finding.rule,
            Rule::DataLoss | Rule::LossyVersion | Rule::UnwritableObjects | Rule::Unverified | Rule::ChannelChange
        ) || finding.rule.kind() == RuleKind::Warning;
        let finding = self.judge(finding, crd);
        if yields { finding.with_severity(false) } else { finding }
    }
}

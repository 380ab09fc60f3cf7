//! What the user has asked for and accepted.

use std::collections::BTreeMap;

use super::{Allowance, CrdReport, Finding, Rule, Severity, Shell, Wording, rule::Kind};
use crate::{bundle::Release, text::printable};

/// Etcd's default `--max-request-bytes`.
pub(crate) const DEFAULT_MAX_CRD_BYTES: usize = 3 << 19;

#[derive(Clone, Debug)]
pub(crate) struct Policy {
    pub allowances: Vec<Allowance>,
    /// That of the bundle in hand. Without it, no allowance that names a release is in force.
    pub release: Option<Release>,
    /// Whether the user keeps allowances in a file, so that a refusal gives the line for it.
    pub has_allow_file: bool,
    pub strict: bool,
    pub migrate: bool,
    pub max_crd_bytes: usize,
    /// Whether findings name every object, and not only the first few.
    pub names_all_objects: bool,
    /// Whether a plan leaves out its dry runs.
    pub is_read_only: bool,
    /// Whether objects are saved before they lose values, are rewritten or move behind a webhook.
    pub backs_up: bool,
    pub wording: Wording,
    pub shell: Shell,
    /// What earlier attempts to move a CRD's storage have found. Each attempt lets clients' writes lose values.
    pub lossy_conversions: BTreeMap<String, Vec<Finding>>,
}

impl Default for Policy {
    fn default() -> Self {
        Self {
            allowances: Vec::new(),
            release: None,
            has_allow_file: false,
            strict: false,
            migrate: false,
            max_crd_bytes: DEFAULT_MAX_CRD_BYTES,
            names_all_objects: false,
            is_read_only: false,
            backs_up: true,
            wording: Wording::default(),
            shell: Shell::default(),
            lossy_conversions: BTreeMap::new(),
        }
    }
}

impl Policy {
    #[cfg(feature = "cli")]
    pub fn for_bundle(self, bundle: &crate::bundle::Bundle) -> Self {
        Self { release: Some(Release::of(bundle)), ..self }
    }

    /// For every field of `crd`.
    pub fn allows(&self, rule: Rule, crd: &str) -> bool {
        self.allows_at(rule, crd, None)
    }

    pub fn allows_at(&self, rule: Rule, crd: &str, path: Option<&str>) -> bool {
        rule.can_be_allowed() && self.in_force(rule).any(|allowance| allowance.covers(rule, crd, path))
    }

    fn in_force(&self, rule: Rule) -> impl Iterator<Item = &Allowance> {
        self.allowances.iter().filter(move |allowance| allowance.is_in_force(rule, self.release.as_ref()))
    }

    /// What to do about a missing permission.
    pub fn grant(&self, to_migrate: bool) -> String {
        let flag = match (self.wording.has_flags, to_migrate) {
            (true, _) if self.wording.is_read_only => " --read-only",
            (true, true) => " --migrate",
            (true, false) => "",
            (false, _) => return "Grant that permission".into(),
        };
        format!("Grant what {} prints", self.shell.with_source(&format!("manifests rbac{flag}")))
    }

    pub(super) fn unused_allowances(&self, crds: &[CrdReport]) -> Vec<String> {
        let describe = |it: &Allowance| {
            let why = if it.lacks_release() { " (in a file, it must end with @RELEASE)" } else { "" };
            it.origin.as_ref().map_or_else(|| it.to_string(), |at| format!("{at}: {it}{why}"))
        };
        self.allowances
            .iter()
            .filter(|it| it.is_unused(crds, self.release.as_ref()))
            .map(|it| printable(&describe(it)))
            .collect()
    }

    /// Whether any of `findings` would refuse a change to `crd`.
    pub fn refuses(&self, findings: &[Finding], crd: &str) -> bool {
        findings.iter().any(|finding| self.judge(finding.clone(), crd).is_error())
    }

    /// Settles the severity of a finding about a change to `crd`.
    pub(super) fn judge(&self, finding: Finding, crd: &str) -> Finding {
        let mut finding = self.weigh(finding, crd);
        if self.has_allow_file && finding.rule == Rule::DataLoss && finding.is_error() {
            let line = Allowance::new(finding.rule, Some(crd.to_owned()), finding.path.clone());
            let line = Allowance { release: self.release.clone(), ..line }.to_string();
            if !finding.message.ends_with(&line) {
                // No full stop may follow a flag, where it would be pasted with it.
                let joint = if finding.message.ends_with('.') { "In a file, accept it" } else { "or, in a file," };
                finding.message += &format!(" {joint} with the line {line}");
            }
        }
        finding
    }

    fn weigh(&self, mut finding: Finding, crd: &str) -> Finding {
        if self.allows_at(finding.rule, crd, finding.path.as_deref()) {
            finding.allowed = true;
            finding.severity = Severity::Warning;
        } else if self.strict && finding.rule.kind() != Kind::Notice {
            finding.severity = Severity::Error;
        }
        finding
    }

    /// As `judge`, for a repair that puts pruned fields back. To refuse it would lose more than it does.
    pub(super) fn judge_restoring(&self, finding: Finding, crd: &str) -> Finding {
        let yields = matches!(
            finding.rule,
            Rule::DataLoss | Rule::LossyVersion | Rule::UnwritableObjects | Rule::Unverified | Rule::ChannelChange
        ) || finding.rule.kind() == Kind::Warning;
        if yields {
            Finding { severity: Severity::Warning, ..self.weigh(finding, crd) }
        } else {
            self.judge(finding, crd)
        }
    }
}

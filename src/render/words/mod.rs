//! One wording for each cause: what is wrong, what it would cost, and what to do.

mod convert;
mod definition;
mod doctor;
mod manifests;
mod moves;
mod references;
mod releases;
mod remedy;
mod restore;
mod schema;
mod shared;
mod surroundings;
mod unverified;
mod versions;
mod webhook;
mod writes;

pub(crate) use self::{
    convert::{conversion_count, hindrance},
    manifests::manifest_count,
    moves::obstacle,
    writes::rejections,
};
pub(super) use self::{references::unsearched, shared::Findings, surroundings::unseen};
use super::{Voice, finding as worded};
use crate::{
    model::{Allowance, Objects, Policy, Rule},
    rules::{Cause, Cost, Finding, SchemaRisk, doctor::Ailment},
    schema::{Impact, Violation},
    text::printable,
};

/// One finding, and all that its wording may depend on.
struct Scope<'a> {
    voice: &'a Voice,
    policy: &'a Policy,
    crd: &'a str,
    finding: &'a Finding,
}

impl Voice {
    pub fn findings(&self, findings: &[Finding], crd: &str, policy: &Policy) -> Vec<worded::Finding> {
        findings.iter().map(|finding| Scope { voice: self, policy, crd, finding }.word()).collect()
    }
}

impl Scope<'_> {
    fn word(&self) -> worded::Finding {
        let Finding { rule, severity, path, objects, .. } = self.finding.clone();
        worded::Finding {
            rule,
            severity,
            message: printable(&self.with_line_for_file(self.message())),
            path,
            objects: objects.names,
            object_count: objects.count,
            files: if let Cause::Rejection(it) = &*self.finding.cause { it.lines.clone() } else { Vec::new() },
            not_evaluated: self.is_not_evaluated(),
            allowed: self.finding.is_allowed,
            fix: self.fix().as_deref().map(printable),
            is_minor: self.finding.is_minor,
            shared: None,
        }
    }

    fn message(&self) -> String {
        match &*self.finding.cause {
            Cause::Ailment(it) => self.ailment(it),
            Cause::ApiService(it) => self.api_service(it),
            Cause::Break(it) => self.broken(it),
            Cause::ClientChange(it) => self.client_change(it),
            Cause::Dangling(it) => self.dangling(it),
            Cause::ForeignOwner(it) => self.foreign_owner(it),
            Cause::Immutable(it) => self.immutable(it),
            Cause::LintFault(it) => definition::lint_fault(it),
            Cause::Moving(it) => self.moving(it),
            Cause::NameTaken(it) => definition::name_conflict(it),
            Cause::NoBackup(it) => self.no_backup(it),
            Cause::NotPrunable(it) => self.not_prunable(it),
            Cause::NotRestored(it) => self.not_restored(it),
            Cause::OutOfRange(it) => self.out_of_range(it),
            Cause::Reference(it) => self.reference(it),
            Cause::Rejection(it) => self.rejection(it),
            Cause::ReleaseOrder(it) => self.release_order(it),
            Cause::Renamed(it) => self.renamed(it),
            Cause::Rewrite(it) => self.rewrite(it),
            Cause::SchemaRisk(it) => self.schema_risk(it),
            Cause::ServerRefusal(it) => definition::server_refusal(it),
            Cause::SharedName(it) => self.shared_name(it),
            Cause::Skew(it) => self.skew(it),
            Cause::TooLarge(it) => self.too_large(it),
            Cause::Unmet(it) => self.unmet(it),
            Cause::Unverified(it) => self.unverified(it),
            Cause::VersionChange(it) => self.version_change(it),
            Cause::WebhookFault(it) => self.webhook_fault(it),
        }
    }

    fn fix(&self) -> Option<String> {
        match (self.finding.remedy.as_deref(), &*self.finding.cause) {
            (Some(remedy), _) => self.command(remedy),
            (None, Cause::Reference(it)) => self.admission_edit(it),
            (None, _) => None,
        }
    }

    fn is_not_evaluated(&self) -> bool {
        matches!(
            *self.finding.cause,
            Cause::SchemaRisk(SchemaRisk::Change(_, Cost::TriedByServer | Cost::NotEvaluated { .. }))
                | Cause::Ailment(Ailment::Violation(Violation { impact: Impact::NotEvaluated, .. }))
        ) || matches!(&*self.finding.cause, Cause::Rejection(it) if !it.fault.is_evaluated())
    }

    /// In a file, the allowance of a loss names its release.
    fn with_line_for_file(&self, message: String) -> String {
        let Self { finding, policy, .. } = self;
        if !(policy.has_allow_file && finding.rule == Rule::DataLoss && finding.is_error()) {
            return message;
        }
        let line = Allowance::new(finding.rule, Some(self.crd.to_owned()), finding.path.clone());
        // No full stop may follow a flag, where it would be pasted with it.
        let joint = if message.ends_with('.') { "In a file, accept it" } else { "or, in a file," };
        format!("{message} {joint} with the line {}", Allowance { release: policy.release.clone(), ..line })
    }

    fn objects(&self) -> &Objects {
        &self.finding.objects
    }

    fn objects_or(&self, unknown: &str) -> String {
        if self.objects().count == 0 { unknown.to_owned() } else { self.objects().to_string() }
    }

    fn path(&self) -> &str {
        self.finding.path.as_deref().unwrap_or_default()
    }

    /// What accepts this finding and no more.
    fn allow(&self) -> String {
        match &self.finding.path {
            Some(path) => self.voice.allow_field(self.finding.rule, self.crd, path),
            None => self.voice.allow(self.finding.rule, self.crd),
        }
    }

    fn migrate(&self) -> String {
        self.voice.setting("migrate")
    }
}

/// Others' words, to stand inside a sentence of ours.
fn clause(text: &str) -> &str {
    text.trim_end_matches('.')
}

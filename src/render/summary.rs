//! Words the outcome of a run or a restore.

use super::{CrdReport, Report, Voice, words::Findings};
use crate::{
    model::{Action, Allowance, Policy},
    rules::{ManifestCount, Newer, references::Unsearched},
    run::{
        CrdSummary, Reason, Summary, Unfinished, Unrehearsed,
        restore::{Event, Ledger},
    },
    text::{count, list, printable},
};

impl Voice {
    pub fn report(&self, summary: Summary, policy: &Policy) -> Report {
        let (mut count, mut unsearched) = (ManifestCount::default(), Unsearched::default());
        for crd in &summary.crds {
            count.add(crd.manifests.clone());
            unsearched.add(&crd.unsearched);
        }
        let not_looked_at = self.unsearched(&unsearched);
        let manifests = policy.manifests.is_some().then_some(count);
        let found: Vec<_> = summary.crds.iter().map(|crd| crd.findings.clone()).collect();
        let mut crds: Vec<CrdReport> = summary.crds.into_iter().map(|crd| self.crd_report(crd, policy)).collect();
        let all = crds.iter_mut().zip(&found);
        let all = all.map(|(it, found)| Findings { crd: &it.name, heading: None, found, worded: &mut it.findings });
        self.share(all.collect(), policy);
        let unused_allowances = summary.unused_allowances.iter().map(unused).collect();
        Report {
            read_only: policy.is_read_only,
            unused_allowances,
            not_looked_at,
            manifests,
            ..Report::new(summary.bundle, crds)
        }
    }

    fn crd_report(&self, crd: CrdSummary, policy: &Policy) -> CrdReport {
        let ended = crd.has_ended_probe.then(|| "an earlier run's probe was ended".to_owned());
        let reasons = crd.reason.iter().map(|it| reason(it, &crd.changed_by)).chain(crd.remarks).chain(ended);
        let error =
            crd.unfinished.iter().fold(String::new(), |before, it| self.unfinished(&before, it, &crd.name, policy));
        let unless_empty = |text: String| (!text.is_empty()).then(|| printable(&text));
        CrdReport {
            action: crd.action,
            reason: unless_empty(reasons.collect::<Vec<_>>().join("; ")),
            findings: self.findings(&crd.findings, &crd.name, policy),
            changed_by: crd.changed_by,
            state: crd.state,
            version: crd.version.as_deref().map(printable),
            stored_versions: crd.stored_versions.iter().map(ToString::to_string).collect(),
            object_count: crd.object_count,
            error: unless_empty(error),
            not_rehearsed: unless_empty(list(crd.not_rehearsed.iter().map(unrehearsed))),
            detail: crd.detail,
            name: crd.name,
        }
    }

    /// `before` and what `why` adds to it.
    fn unfinished(&self, before: &str, why: &Unfinished, crd: &str, policy: &Policy) -> String {
        match why {
            Unfinished::Absent => {
                "it is not in the cluster, or is terminating. Check the name, or run apply first.".into()
            }
            Unfinished::Contested => {
                let watch = self.shell.kubectl(&format!("get crd {crd} -w -o yaml --show-managed-fields"));
                format!("something else keeps changing it; find out what with: {watch}")
            }
            Unfinished::Busy => {
                "clients keep writing objects that this change could hurt, so it was taken back. Stop them first."
                    .into()
            }
            Unfinished::Impossible => IMPOSSIBLE.into(),
            Unfinished::Failed(why) => why.clone(),
            Unfinished::NotTakenBack(why, findings) => {
                self.findings(findings, crd, policy).iter().fold(format!("{why}."), |all, it| format!("{all} {it}"))
            }
            Unfinished::NotPutBack(why) if before.is_empty() => format!("it could not be put back as it was: {why}"),
            Unfinished::NotPutBack(why) => format!("{before} Then it could not be put back as it was: {why}"),
            Unfinished::MigrationStopped { have_objects_moved } => {
                let state = match have_objects_moved {
                    true => "Every object has moved.",
                    false => "The migration has stopped, and every version is still served.",
                };
                format!("{}. {state}", before.trim_end_matches('.'))
            }
        }
    }

    /// `is_held` if some CRD has refused.
    pub fn restoration(&self, ledger: &Ledger<'_>, is_held: bool, policy: &Policy) -> CrdReport {
        let those = |event, noun| Some(ledger.count(&event)).filter(|it| *it > 0).map(|it| count(it, noun));
        let work = [
            ledger.creates_crd.then(|| "the CRD itself".to_owned()),
            those(Event::Recreated, "whole object"),
            those(Event::Adopted, "dependent").map(|it| format!("the owners of {it}")),
            those(Event::Restored, "object").map(|it| format!("values in {it}")),
        ];
        let (work, action) = (work.into_iter().flatten().collect::<Vec<_>>().join(", "), ledger.action(is_held));
        let left_out = ledger.is_incomplete().then(|| {
            let partial = self.restore_option("partial");
            format!("some of the backup was not restored. Take it from its objects.json, or accept that with {partial}")
        });
        CrdReport {
            reason: match action {
                _ if !ledger.has_work() => None,
                Action::Refused if ledger.is_written => Some(format!("after restoring {work}")),
                _ if ledger.has_created_crd && !ledger.is_written => {
                    Some("the CRD is back, but none of its objects".into())
                }
                Action::Refused => None,
                _ => Some(work),
            },
            findings: self.findings(&ledger.findings(), &ledger.crd, policy),
            object_count: Some(ledger.count(&Event::Restored) + ledger.count(&Event::Recreated)),
            error: ledger.error.as_deref().map(printable).or(left_out),
            ..CrdReport::new(&ledger.crd, action, ledger.has_created_crd || ledger.is_written && ledger.has_work())
        }
    }
}

pub(crate) const IMPOSSIBLE: &str = "crd-bootstrap has reached a state that should be impossible. Report that as a bug";

fn reason(reason: &Reason, changed_by: &[String]) -> String {
    let newer = |newer: &Newer| match newer {
        Newer::Stamp(version) => format!("the cluster has {version}"),
        Newer::Annotation { key, value } => format!("the cluster has {key}: {value}"),
    };
    match reason {
        Reason::Terminating => "once it has finished terminating".into(),
        Reason::Newer(it) => newer(it),
        Reason::RollingBack(it) => format!("rolling back: {}", newer(it)),
        Reason::From(version) => format!("from {}", version.as_deref().unwrap_or("an unversioned bundle")),
        Reason::Takeover => "taking it over".into(),
        Reason::Drifted if changed_by.is_empty() => "drifted".into(),
        Reason::Drifted => format!("drifted: changed by {}", list(changed_by)),
        Reason::OtherContent => "other content at the same version".into(),
        Reason::Migrating => "migrating objects".into(),
        Reason::Resuming => "finishing an interrupted migration".into(),
        Reason::EndingProbe => "ending an interrupted webhook probe".into(),
        Reason::Rescuing(versions) => format!("rescuing objects from {}", list(versions)),
        Reason::UnfinishedRescue => "a rescue of stranded objects is not finished".into(),
        Reason::OnlyVerified => "only verified".into(),
        Reason::Locked(by) => format!("as in the bundle, and locked by the {by}"),
        Reason::Orphan => "not in this bundle".into(),
        Reason::Absent => "not in the cluster".into(),
    }
}

fn unrehearsed(what: &Unrehearsed) -> String {
    match what {
        Unrehearsed::UntilRedefined(version) => {
            format!("the check for loss and the rewrites, until {version} is defined again")
        }
        Unrehearsed::Rewrites(None) => "the rewrites".into(),
        Unrehearsed::Rewrites(Some(error)) => format!("the rewrites ({error})"),
        Unrehearsed::Rules(version) => format!("the rules of {version}"),
        Unrehearsed::RoundTrip => "the round trip through the conversion webhook".into(),
    }
}

fn unused(allowance: &Allowance) -> String {
    let why = if allowance.lacks_release() { " (in a file, it must end with @RELEASE)" } else { "" };
    printable(&allowance.origin.as_ref().map_or_else(|| allowance.to_string(), |at| format!("{at}: {allowance}{why}")))
}

//! The ways in which an operation can fall short.

use super::Options;
use crate::{
    backup::BackupError,
    change::Update,
    cluster::{ClusterError, ClusterErrorKind},
    model::{BundleError, FIELD_MANAGER, Live, Permission, Rule},
    render::{IMPOSSIBLE, Report},
    rules::{Finding, NoBackup, server},
    run::{Alarm, Outcome},
    text::list,
};

/// Why the cluster does not have the bundle.
#[derive(Clone, Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A rule refused a CRD. The report says which, and why.
    #[error("refused: {}", .0.refusals())]
    Refused(Box<Report>),
    /// Some CRD could not be finished: see its [`error`](crate::CrdReport::error). Another run goes on from there.
    #[error("could not finish: {}", failures(.0))]
    Unfinished(Box<Report>),
    /// The user lacks permissions.
    #[error("permission denied. Missing:\n  {}", .missing.join("\n  "))]
    #[non_exhaustive]
    Forbidden {
        /// Each, as a verb and a resource.
        missing: Vec<String>,
    },
    /// A request failed.
    #[error(transparent)]
    Cluster(#[from] ClusterError),
    /// A backup cannot be written, is damaged, or is from another cluster.
    #[error(transparent)]
    Backup(#[from] BackupError),
    /// A glob is not valid, or matches no CRD in the cluster.
    #[error(transparent)]
    Globs(BundleError),
}

fn failures(report: &Report) -> String {
    let failures = report.crds.iter().filter_map(|crd| Some(format!("{}: {}", crd.name, crd.error.as_ref()?)));
    failures.take(5).collect::<Vec<_>>().join("; ")
}

impl Error {
    pub(super) fn forbidden(missing: &[Permission]) -> Self {
        Self::Forbidden { missing: missing.iter().map(ToString::to_string).collect() }
    }

    /// The error, and what to do about it.
    pub(crate) fn with_advice(&self, Options { policy, voice, .. }: &Options) -> String {
        let limit = if let Self::Cluster(error) = self { error.time_limit() } else { "timeout" };
        let longer = format!("wait longer with {}", voice.setting(limit));
        match self {
            Self::Forbidden { .. } if voice.has_flags && policy.is_read_only => {
                format!("{self}\n{}", voice.grant(policy, false))
            }
            Self::Forbidden { .. } if voice.has_flags => format!(
                "{self}\nPrint the rules to grant with: {} (it never grants delete: prune as an administrator)",
                voice.shell.with_source("manifests rbac")
            ),
            Self::Cluster(error) => match error.kind() {
                _ if error.is_interruption() => "interrupted; running this again goes on from here".into(),
                _ if error.is_out_of_time() => format!("{error}; run this again to go on from here, or {longer}"),
                _ if error.is_admission_outage() => format!("{error}; start that webhook, then run this again"),
                ClusterErrorKind::Unavailable => format!("{error}; check that it is running, or {longer}"),
                ClusterErrorKind::Forbidden => format!("{error}. {}", voice.grant(policy, true)),
                _ => error.to_string(),
            },
            _ => self.to_string(),
        }
    }

    /// `Ok` if `report` has neither refusals nor failures.
    pub(crate) fn unless_complete(report: Report) -> Result<Report, Self> {
        if report.crds.iter().any(|crd| crd.error.is_some()) {
            Err(Self::Unfinished(Box::new(report)))
        } else if report.is_refused() {
            Err(Self::Refused(Box::new(report)))
        } else {
            Ok(report)
        }
    }
}

/// Why the work on one CRD stopped.
#[derive(Debug)]
pub(super) enum Failure {
    /// The CRD has changed since it was read. Read it, and plan again.
    Stale,
    /// Nothing of the phase is written.
    Refused(Vec<Finding>),
    Alarm(Alarm),
    /// The work that the run has asked for does not fit its change.
    Impossible,
    Failed(String),
    Cluster(ClusterError),
    Backup(BackupError),
}

impl From<ClusterError> for Failure {
    fn from(error: ClusterError) -> Self {
        if error.is_conflict() { Self::Stale } else { Self::Cluster(error) }
    }
}

impl From<NoBackup> for Failure {
    fn from(cause: NoBackup) -> Self {
        Self::Refused(vec![Finding::new(Rule::NoBackup, cause)])
    }
}

impl From<Alarm> for Failure {
    fn from(alarm: Alarm) -> Self {
        Self::Alarm(alarm)
    }
}

impl From<BackupError> for Failure {
    fn from(error: BackupError) -> Self {
        Self::Backup(error)
    }
}

impl Failure {
    /// Reads the failure of a write to a CRD, or of its dry run.
    pub fn of_write(error: ClusterError, name: &str) -> Self {
        match error.rejection(None) {
            _ if error.says_absent(name) => Self::Stale,
            Some(why) => Self::Refused(vec![server::refusal(why, error.is_too_large())]),
            None => error.into(),
        }
    }

    /// For a message that has more to say.
    pub fn describe(&self, crd: &str, Options { policy, voice, .. }: &Options) -> String {
        match self {
            Self::Stale => "something else has changed the CRD meanwhile".into(),
            Self::Refused(findings) => list(voice.findings(findings, crd, policy).iter().map(|it| &it.message)),
            Self::Alarm(_) | Self::Impossible => IMPOSSIBLE.into(),
            Self::Failed(why) => why.clone(),
            Self::Cluster(error) => error.to_string(),
            Self::Backup(error) => error.to_string(),
        }
    }

    /// One failure for this and an `earlier` one. Every report of damage to an object is kept.
    pub fn after(self, earlier: Option<Self>) -> Self {
        match (earlier, self) {
            (Some(Self::Failed(first)), Self::Failed(second)) => Self::Failed(format!("{first}. Also, {second}")),
            (None, failure) | (_, failure @ Self::Failed(_)) | (Some(failure), _) => failure,
        }
    }
}

/// `Some` if admission denies `update`, which would change only our stamps. One of our own guards is no platform's lock:
/// it says what to do.
pub(super) fn platform_lock(error: &ClusterError, live: &Live, update: &Update) -> Option<Outcome> {
    let denier = error.denier().filter(|it| !it.contains(&format!("'{FIELD_MANAGER}-")) && update.only_stamps(live))?;
    Some(Outcome::Locked { by: denier.to_owned() })
}

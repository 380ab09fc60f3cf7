//! The ways in which an operation can fall short.

use std::time::Duration;

use super::Operation;
use crate::{
    cluster::{ClusterError, ClusterErrorKind, Patience},
    plan::{Finding, Report, Rule, permissions::Permission},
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
    #[error("permission denied. Missing:\n  {}\nPrint the rules to grant with: crd-bootstrap manifests rbac (it never grants delete: prune as an administrator)", .missing.join("\n  "))]
    #[non_exhaustive]
    Forbidden {
        /// Each, as a verb and a resource.
        missing: Vec<String>,
    },
    /// A request failed.
    #[error(transparent)]
    Cluster(#[from] ClusterError),
}

fn failures(report: &Report) -> String {
    let failures = report.crds.iter().filter_map(|crd| Some(format!("{}: {}", crd.name, crd.error.as_ref()?)));
    failures.take(5).collect::<Vec<_>>().join("; ")
}

impl Error {
    pub(super) fn forbidden(missing: &[Permission]) -> Self {
        Self::Forbidden { missing: missing.iter().map(ToString::to_string).collect() }
    }

    /// `Ok` if `report` has neither refusals nor failures.
    pub(super) fn unless_complete(report: Report) -> Result<Report, Self> {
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
pub(super) enum Setback {
    /// The CRD has changed since it was read. Read it, and plan again.
    Stale,
    Refused(Finding),
    Stuck(String),
    Cluster(ClusterError),
}

impl From<ClusterError> for Setback {
    fn from(error: ClusterError) -> Self {
        if error.is_conflict() { Self::Stale } else { Self::Cluster(error) }
    }
}

impl Setback {
    /// Reads the failure of a write to a CRD, or of its dry run.
    pub fn of_write(error: ClusterError, name: &str) -> Self {
        match error.rejection(None) {
            _ if error.says_absent(name) => Self::Stale,
            Some(why) if error.is_too_large() => Self::Refused(Finding::new(
                Rule::TooLarge,
                format!("the server cannot store the CRD: {why}. Shorten or drop its descriptions."),
            )),
            Some(why) => Self::rejected(&why),
            None => error.into(),
        }
    }

    pub fn rejected(why: &str) -> Self {
        let advice = if why.contains("denied") { "Satisfy that admission policy." } else { "Correct the manifest." };
        let message = format!("the API server rejects it: {}. {advice}", why.trim_end_matches('.'));
        Self::Refused(Finding::new(Rule::ServerRejected, message))
    }
}

impl Operation<'_> {
    /// After one 403, names everything that is missing of `needed`, so that the user is not told one at a time.
    pub(super) async fn explaining<T>(
        &self,
        result: Result<T, Error>,
        needed: impl FnOnce() -> Vec<Permission>,
    ) -> Result<T, Error> {
        let denial = match result {
            Err(Error::Cluster(error)) if error.kind() == ClusterErrorKind::Forbidden => error,
            other => return other,
        };
        let cluster = self.cluster.with_patience(Patience::PerStep(Duration::from_secs(5)));
        match cluster.missing_permissions(&needed()).await {
            Ok(missing) if !missing.is_empty() => Err(Error::forbidden(&missing)),
            _ => Err(Error::Forbidden { missing: vec![denial.to_string()] }),
        }
    }
}

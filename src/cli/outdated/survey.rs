//! Finds how far one bundle can go.

use anyhow::Result;
use serde::Serialize;

use super::judge::Judge;
use crate::{
    cli::{
        BadArguments,
        bundles::{Entry, Member},
        context::Context,
        progress::Bar,
        sources::SourceFlags,
    },
    model::{Bundle, BundleError, BundleVersion, Release},
    render::Report,
};

/// After so many downloads in a row have broken off, the host is taken to be down.
const MAX_OUTAGES: usize = 3;

/// What was found of one bundle, as `-o json` prints it.
#[derive(Default, Serialize)]
pub(in crate::cli) struct Standing {
    pub name: String,
    /// What the file had.
    pub version: Option<String>,
    /// Newest first. `None` if nothing lists them, the list could not be read, or one version was asked for.
    pub newer: Option<Vec<String>>,
    /// The newest that would pass.
    pub passing: Option<String>,
    /// The plan for the lowest refused release above that.
    pub next: Option<Report>,
    /// What `update` wrote.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub written: Option<Choice>,
    pub errors: Vec<Problem>,
}

#[derive(Serialize)]
pub(in crate::cli) struct Choice {
    pub version: String,
    pub digest: Option<String>,
}

#[derive(Serialize)]
pub(in crate::cli) struct Problem {
    /// The release that it concerns, if only one.
    pub version: Option<String>,
    pub message: String,
}

impl Standing {
    pub fn of(entry: &Entry) -> Self {
        Self { name: entry.name.clone(), version: entry.version.clone(), ..Self::default() }
    }

    pub fn fail(&mut self, version: Option<&str>, why: impl ToString) {
        self.errors.push(Problem { version: version.map(str::to_owned), message: why.to_string() });
    }
}

pub(super) struct Survey {
    pub sources: SourceFlags,
    /// Its bar is hidden, so that downloads leave ours alone.
    pub context: Context,
    pub bar: Bar,
    pub judge: Option<Judge>,
}

/// The lowest release that is known to be refused so far.
struct Refused {
    member: Member,
    /// The plan for it, or for a higher release that is the same.
    report: Report,
}

impl Survey {
    pub fn list(&self, entry: &Entry, standing: &mut Standing) {
        self.bar.describe(entry.name.clone());
        match entry.newer_releases(&self.sources, &self.context) {
            Ok(newer) => standing.newer = newer,
            Err(error) => standing.fail(None, error),
        }
    }

    pub fn load(&self, entry: &Entry, version: &str) -> Result<Member> {
        self.bar.describe(format!("{} {version}", entry.name));
        let entry = entry.at(version);
        Ok(Member { bundle: entry.load(&self.sources, &self.context)?, entry: Some(entry) })
    }

    /// The first of `versions` that loads and, with a cluster, would pass. A release may bring back what an earlier
    /// one dropped, so none can be skipped by halving.
    pub fn choose(&mut self, entry: &Entry, versions: &[String], standing: &mut Standing) -> Option<Choice> {
        let mut refused = None;
        let choice = self.descend(entry, versions, standing, &mut refused).unwrap_or_else(|error| {
            standing.fail(None, error);
            None
        });
        standing.passing = choice.as_ref().filter(|_| self.judge.is_some()).map(|it| it.version.clone());
        match refused.zip(self.judge.as_mut()) {
            Some((Refused { member, report }, _)) if report.bundle == *member.bundle.id() => {
                standing.next = Some(report)
            }
            // Its advice must name this release.
            Some((Refused { member, .. }, judge)) => match judge.refusal(&member) {
                Ok(report) => standing.next = report,
                Err(error) => standing.fail(None, error),
            },
            None => {}
        }
        choice
    }

    /// An error of the cluster ends it, since the next release would meet the same.
    fn descend(
        &mut self,
        entry: &Entry,
        versions: &[String],
        standing: &mut Standing,
        refused: &mut Option<Refused>,
    ) -> Result<Option<Choice>> {
        let mut outages = 0;
        for version in versions {
            self.judge.as_ref().map(Judge::check).transpose()?;
            anyhow::ensure!(outages < MAX_OUTAGES, "{version} and older releases were not tried");
            let member = match self.load(entry, version) {
                Ok(member) => member,
                Err(error) => {
                    outages = if error.is::<BundleError>() || error.is::<BadArguments>() { 0 } else { outages + 1 };
                    standing.fail(Some(version), error);
                    continue;
                }
            };
            outages = 0;
            let report = match (&mut self.judge, &*refused) {
                (None, _) => None,
                (Some(judge), Some(above)) if above.holds_for(&member, judge) => Some(above.report.clone()),
                (Some(judge), _) => judge.refusal(&member)?,
            };
            let Some(report) = report else { return Ok(Some(Choice::of(version, &member.bundle))) };
            *refused = Some(Refused { member, report });
        }
        Ok(None)
    }
}

impl Choice {
    pub(super) fn of(version: &str, bundle: &Bundle) -> Self {
        Self { version: version.to_owned(), digest: bundle.source_digest().map(str::to_owned) }
    }
}

impl Refused {
    /// Most releases leave their CRDs as they were, and need no second look at every object. The number matters only
    /// to an allowance that names it, and to a cluster that has come as far.
    fn holds_for(&self, lower: &Member, judge: &Judge) -> bool {
        let content =
            |it: &Bundle| it.manifests().iter().map(|it| (it.digest.clone(), it.moves.clone())).collect::<Vec<_>>();
        let release = Some(Release::of(&lower.bundle));
        let mut stamps = self.report.crds.iter().filter_map(|crd| crd.version.as_ref()?.parse::<BundleVersion>().ok());
        content(&self.member.bundle) == content(&lower.bundle)
            && lower.options(&judge.options).policy.allowances.iter().all(|it| it.release != release)
            && stamps.all(|stamp| Some(stamp) < lower.bundle.id().version)
    }
}

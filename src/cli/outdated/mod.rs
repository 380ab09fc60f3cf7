//! `bundle outdated` and `bundle update`.

mod judge;
mod survey;

use std::{path::Path, str::FromStr};

use anyhow::{Result, anyhow, bail};

pub(super) use self::survey::Standing;
use self::{
    judge::Judge,
    survey::{Choice, Survey},
};
use super::{
    BadArguments, Exit,
    bundles::{self, Entry, file::Blanks},
    context::Context,
    convert::replace,
    flags::{BundleFlags, OF_ONE_BUNDLE, OutputFlag, PaceFlags, PolicyFlags},
    progress::Bar,
    sources::SourceFlags,
    views::print_releases,
};
use crate::{
    install::Progress,
    model::{BundleVersion, check_bundle_name},
    source::{convert::Rewritten, fetch::Unpinned},
    text::{list, printable},
};

#[derive(clap::Args)]
#[command(mut_args(|it| if OF_ONE_BUNDLE.contains(&it.get_id().as_str()) { it.hide(true) } else { it }))]
pub(super) struct SurveyFlags {
    /// Go by version numbers alone, even if a cluster is configured
    #[arg(long)]
    no_cluster: bool,
    #[command(flatten)]
    output: OutputFlag,
    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    pub bundle: BundleFlags,
    #[command(flatten)]
    policy: PolicyFlags,
}

/// `NAME[@VERSION]`.
#[derive(Clone)]
pub(super) struct Wish {
    name: String,
    version: Option<String>,
}

impl FromStr for Wish {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = text.split_once('@').map_or((text, None), |(name, version)| (name, Some(version)));
        version.map(str::parse::<BundleVersion>).transpose().map_err(|error| error.message)?;
        Ok(Self { name: check_bundle_name(name).map_err(|error| error.message)?, version: version.map(str::to_owned) })
    }
}

/// What either command has found.
#[derive(serde::Serialize)]
pub(super) struct Outlook {
    /// Whether a cluster was to judge the releases.
    pub judged: bool,
    pub bundles: Vec<Standing>,
    #[serde(skip)]
    pub is_update: bool,
}

pub(super) fn outdated(flags: &SurveyFlags, context: &Context) -> Result<Exit> {
    let entries = bundles::read(flags.file()?, &flags.bundle.bundle_name, Blanks::None)?.entries;
    let outlook = flags.survey(&entries, Unpinned::Reuse, context, |survey, entry, standing| {
        survey.list(entry, standing);
        if let Some(newer) = standing.newer.clone().filter(|_| survey.judge.is_some()) {
            survey.choose(entry, &newer, standing);
        }
    })?;
    print_releases(&outlook, flags.output.format)?;
    Ok(if outlook.has_errors() { Exit::Unfinished } else { Exit::Done })
}

pub(super) fn update(wishes: &[Wish], flags: &SurveyFlags, context: &Context) -> Result<Exit> {
    let (path, name) = (flags.file()?, printable(&flags.file()?.to_string_lossy()));
    let names: Vec<String> = wishes.iter().map(|it| &it.name).chain(&flags.bundle.bundle_name).cloned().collect();
    let entries = bundles::read(path, &names, Blanks::Versions)?.entries;
    check(wishes, &entries)?;
    let mut file = Rewritten::read(path).map_err(|error| anyhow!("{name}: cannot be read: {error}"))?;
    let mut is_refused = false;
    let mut outlook = flags.survey(&entries, Unpinned::Keep, context, |survey, entry, standing| {
        let wished = wishes.iter().find(|wish| wish.name == entry.name).and_then(|wish| wish.version.clone());
        let choice = match &wished {
            Some(version) => survey.choose(entry, std::slice::from_ref(version), standing),
            None => newest(survey, entry, standing),
        };
        is_refused |= choice.is_none() && (wished.is_some() || entry.is_blank);
        match choice.map(|choice| write(&mut file, entry, choice)).transpose() {
            Ok(written) => standing.written = written.flatten(),
            Err(error) => standing.fail(None, error),
        }
    })?;
    if outlook.bundles.iter().any(|it| it.written.is_some()) {
        replace(&file).map_err(|error| anyhow!("{name}: cannot be replaced, and is as it was: {error}"))?;
    }
    outlook.is_update = true;
    print_releases(&outlook, flags.output.format)?;
    Ok(match (outlook.has_errors(), is_refused) {
        (true, _) => Exit::Unfinished,
        (false, true) => Exit::Refused,
        (false, false) => Exit::Done,
    })
}

fn check(wishes: &[Wish], entries: &[Entry]) -> Result<(), BadArguments> {
    for entry @ Entry { origin, name, .. } in entries {
        match wishes.iter().filter(|wish| wish.name == *name).collect::<Vec<_>>()[..] {
            [_, _, ..] => return Err(BadArguments(format!("{name} is named twice; keep one"))),
            // A new number on the same source would stamp old CRDs as new.
            [Wish { version: Some(_), .. }] if !entry.source.follows_version() && !entry.is_blank => {
                let why = "is the same at every version; put {version} in its address";
                return Err(BadArguments(format!("{origin}: the source of {name} {why}")));
            }
            _ => {}
        }
    }
    Ok(())
}

/// The newest release that would pass, or else the current one if it has no digest yet.
fn newest(survey: &mut Survey, entry: &Entry, standing: &mut Standing) -> Option<Choice> {
    survey.list(entry, standing);
    let newer = standing.newer.clone().unwrap_or_default();
    if entry.is_blank && newer.is_empty() && standing.errors.is_empty() {
        let why = format!("no release is listed to choose from; name one, as in {}@1.2.0", entry.name);
        standing.fail(None, format!("{}: {why}", entry.origin));
    }
    survey.choose(entry, &newer, standing).or_else(|| {
        let is_due = entry.digest.is_none() && entry.source.follows_version() && standing.errors.is_empty();
        let version = entry.version.as_deref().filter(|_| is_due)?;
        let member = survey.load(entry, version).map_err(|error| standing.fail(Some(version), error)).ok()?;
        Some(Choice::of(version, &member.bundle))
    })
}

/// `None` if the file says so already.
fn write(file: &mut Rewritten, entry: &Entry, choice: Choice) -> Result<Option<Choice>> {
    let Choice { version, digest } = &choice;
    if entry.version.as_ref() == Some(version) && entry.digest == *digest {
        return Ok(None);
    }
    if entry.digest.is_some() && digest.is_none() {
        bail!("{}: no digest is worked out for a plain local file; write {version} and its sha256sum", entry.origin);
    }
    let values: Vec<_> =
        [("version", &**version)].into_iter().chain(digest.as_deref().map(|it| ("digest", it))).collect();
    if !file.set(&["0".into(), "bundles".into(), entry.index.to_string()], &values) {
        let values = values.iter().map(|(key, value)| format!("{key}: {value}"));
        let why = "the entry cannot be edited by itself, as when it shares a YAML anchor";
        bail!("{}: {why}; write {} by hand", entry.origin, list(values));
    }
    Ok(Some(choice))
}

impl SurveyFlags {
    fn file(&self) -> Result<&Path, BadArguments> {
        self.bundle.bundles.as_deref().ok_or_else(|| BadArguments("give the file of bundles with --bundles".into()))
    }

    fn survey(
        &self,
        entries: &[Entry],
        unpinned: Unpinned,
        context: &Context,
        mut look: impl FnMut(&mut Survey, &Entry, &mut Standing),
    ) -> Result<Outlook> {
        // Which CRDs the releases have is not known yet, so --allow may name any.
        let options = self.policy.options(&self.pace, self.policy.allowed_crds(), context)?;
        let mut survey = Survey {
            sources: SourceFlags { unpinned, ..self.bundle.sources.clone() },
            context: Context { bar: Bar::new(false), ..context.clone() },
            bar: context.bar.clone(),
            judge: if self.no_cluster { None } else { Judge::connect(options, context)? },
        };
        context.bar.begin("listing", entries.len());
        let mut bundles: Vec<Standing> = entries.iter().map(Standing::of).collect();
        for (entry, standing) in entries.iter().zip(&mut bundles) {
            look(&mut survey, entry, standing);
            context.bar.advance(1);
        }
        context.bar.clear();
        Ok(Outlook { judged: survey.judge.is_some(), bundles, is_update: false })
    }
}

impl Outlook {
    pub fn has_errors(&self) -> bool {
        self.bundles.iter().any(|it| !it.errors.is_empty())
    }
}

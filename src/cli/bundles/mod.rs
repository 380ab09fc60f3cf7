//! The bundles of a command: those that `--bundles` lists, or the one that the other flags make.

mod conflicts;
mod file;

use std::path::Path;

use anyhow::Result;

pub(super) use self::file::Entry;
use super::{
    context::Context,
    exit::BadArguments,
    flags::{LeaseFlags, build},
    sources::SourceFlags,
};
use crate::{
    install::Options,
    model::Bundle,
    text::{first_few, printable},
};

pub(super) struct Bundles {
    /// What `manifests` names its objects after.
    pub name: String,
    /// In the file's order, and never empty.
    pub members: Vec<Member>,
}

pub(super) struct Member {
    /// `None` without `--bundles`.
    pub entry: Option<Entry>,
    pub bundle: Bundle,
}

impl Bundles {
    pub fn of(bundle: Bundle) -> Self {
        Self { name: bundle.id().name.clone(), members: vec![Member { entry: None, bundle }] }
    }

    /// Whether they are from a file. The output then has a part for each, even for one.
    pub fn is_listed(&self) -> bool {
        self.entries().next().is_some()
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.members.iter().filter_map(|member| member.entry.as_ref())
    }

    /// Loads every bundle that `path` lists, or `only` one.
    pub fn load(path: &Path, only: Option<&str>, sources: &SourceFlags, context: &Context) -> Result<Self> {
        let mut file = file::read(path)?;
        if let Some(name) = only {
            if !file.entries.iter().any(|entry| entry.name == name) {
                return Err(no_choice(&format!("has no bundle {name:?}"), path, &file.entries).into());
            }
            file.entries.retain(|entry| entry.name == name);
            file.name = name.to_owned();
        }
        let members = file.entries.into_iter().map(|entry| Member::load(entry, sources, context));
        let members: Vec<Member> = members.collect::<Result<_>>()?;
        conflicts::check(&members)?;
        Ok(Self { name: file.name, members })
    }

    /// For a command that takes one bundle.
    pub fn load_one(path: &Path, name: Option<&str>, sources: &SourceFlags, context: &Context) -> Result<Bundle> {
        let mut entries = file::read(path)?.entries;
        let is_chosen = |entry: &Entry| name.map_or(entries.len() == 1, |name| entry.name == name);
        let Some(index) = entries.iter().position(is_chosen) else {
            let why = name
                .map_or("has several bundles, and this command takes one".into(), |it| format!("has no bundle {it:?}"));
            return Err(no_choice(&why, path, &entries).into());
        };
        Ok(Member::load(entries.swap_remove(index), sources, context)?.bundle)
    }

    pub fn iter(&self) -> impl Iterator<Item = &Bundle> + Clone {
        self.members.iter().map(|member| &member.bundle)
    }

    /// With those that are left out.
    pub fn all_crd_names(&self) -> impl Iterator<Item = &str> {
        self.iter().flat_map(Bundle::all_crd_names)
    }

    /// Each bundle with the `shared` options of the flags, what its entry adds to them, and its own Lease.
    pub fn with_options(&self, shared: &Options, lease: &LeaseFlags) -> Result<Vec<(Bundle, Options)>, BadArguments> {
        if lease.lease_name.is_some() && self.members.len() > 1 {
            let why = "each bundle has a Lease of its own, crd-bootstrap-<bundle>; drop --leader-elect-resource-name";
            return Err(BadArguments(why.into()));
        }
        let with_options = |member: &Member| {
            (member.bundle.clone(), Options { lease: Some(lease.lease(&member.bundle)), ..member.options(shared) })
        };
        Ok(self.members.iter().map(with_options).collect())
    }
}

impl Member {
    fn load(entry: Entry, sources: &SourceFlags, context: &Context) -> Result<Self> {
        let builder = entry.version.iter().fold(Bundle::builder().name(&entry.name), |it, version| it.version(version));
        let sources = SourceFlags { digest: entry.digest.clone(), ..sources.clone() };
        // The error keeps its type, which decides the exit code.
        let bundle = build(builder, &entry.selection, &sources, &entry.from, context).map_err(|error| {
            let message = format!("{}: the bundle {}: {error}", entry.origin, entry.name);
            error.context(message)
        })?;
        for allowance in &entry.allowances {
            if let Some(crd) = allowance.crd.as_ref().filter(|crd| !bundle.all_crd_names().any(|it| it == *crd)) {
                let (origin, name) = (allowance.origin.as_deref().unwrap_or_default(), &entry.name);
                let why = format!("{origin}: {crd} is not in the bundle {name}; move this to the bundle that has it");
                return Err(BadArguments(why).into());
            }
        }
        Ok(Self { entry: Some(entry), bundle })
    }

    pub fn options(&self, shared: &Options) -> Options {
        let mut options = Options { policy: shared.policy.clone().for_bundle(&self.bundle), ..shared.clone() };
        if let Some(entry) = &self.entry {
            let Options { policy, voice, .. } = &mut options;
            let is_named = voice.shell.source.iter().any(|flag| flag.starts_with("--bundle-name="));
            voice.shell.member = Some(entry.name.clone()).filter(|_| !is_named);
            policy.allowances.extend_from_slice(&entry.allowances);
            (policy.has_allow_file, policy.migrate) = (true, policy.migrate || entry.migrate);
        }
        options
    }
}

/// Whether `path` was meant for `--bundles`.
pub(super) fn is_list(path: &Path) -> bool {
    path.is_file() && file::read(path).is_ok()
}

fn no_choice(why: &str, path: &Path, entries: &[Entry]) -> BadArguments {
    let names = first_few(entries.iter().map(|entry| &entry.name), entries.len());
    BadArguments(printable(&format!("{} {why}; choose among {names} with --bundle-name", path.display())))
}

//! The bundles of a command: those that `--bundles` lists, or the one that the other flags make.

mod conflicts;
mod entry;
pub(super) mod file;
mod pattern;
mod raw;
mod source;

use std::path::Path;

use anyhow::Result;

use self::file::{Blanks, File};
pub(super) use self::{entry::Entry, source::Source};
use super::{
    BadArguments,
    context::Context,
    flags::{BundleFlags, GlobFlags, LeaseFlags},
    sources::SourceFlags,
};
use crate::{
    install::Options,
    model::{Bundle, Selection},
    source::BundleBuilder,
    text::{first_few, list, printable},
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

impl BundleFlags {
    /// For a command that takes one bundle. With `--bundles`, `--bundle-name` chooses it.
    pub fn load(&self, context: &Context) -> Result<Bundle> {
        let Some(path) = &self.bundles else { return Ok(self.load_all(context)?.members.remove(0).bundle) };
        let mut entries = read(path, &self.bundle_name, Blanks::None)?.entries;
        if entries.len() > 1 {
            return Err(no_choice("has several bundles, and this command takes one", path, &entries).into());
        }
        Ok(noted(entries.remove(0).load(&self.sources, context)?, context))
    }

    /// Without `--bundles`, a list of one.
    pub fn load_all(&self, context: &Context) -> Result<Bundles> {
        self.load_choosing(self.globs.clone(), context)
    }

    /// As `load_all`, with other globs in place of `--include` and `--exclude`.
    pub fn load_choosing(&self, GlobFlags { include, exclude }: GlobFlags, context: &Context) -> Result<Bundles> {
        if let Some(path) = &self.bundles {
            return Bundles::load(path, &self.bundle_name, &self.sources, context);
        }
        if self.bundle_name.len() > 1 {
            return Err(BadArguments("a bundle has one name; repeat --bundle-name only with --bundles".into()).into());
        }
        let mut builder = Bundle::builder();
        if self.from.is_empty() || self.with_embedded {
            builder = builder.embedded(context.embedded);
        }
        builder = self.bundle_name.iter().fold(builder, BundleBuilder::name);
        builder = self.bundle_version.iter().fold(builder, BundleBuilder::version);
        let selection = Selection { include, exclude, verify_only: self.verify_only.clone() };
        match (self.sources.build(selecting(builder, &selection), &self.from, context), &self.from[..]) {
            (Err(_), [path]) if path.is_file() && file::read(path, Blanks::None).is_ok() => {
                Err(BadArguments(printable(&format!("{} lists bundles; give it to --bundles", path.display()))).into())
            }
            (bundle, _) => bundle.map(|bundle| Bundles::of(noted(bundle, context))),
        }
    }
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

    /// Loads every bundle that `path` lists, or `only` some.
    pub fn load(path: &Path, only: &[String], sources: &SourceFlags, context: &Context) -> Result<Self> {
        let file = read(path, only, Blanks::None)?;
        let load = |it: Entry| Ok(Member { bundle: noted(it.load(sources, context)?, context), entry: Some(it) });
        let members: Vec<Member> = file.entries.into_iter().map(load).collect::<Result<_>>()?;
        conflicts::check(&members)?;
        Ok(Self { name: file.name, members })
    }

    pub fn iter(&self) -> impl Iterator<Item = &Bundle> + Clone {
        self.members.iter().map(|member| &member.bundle)
    }

    /// Includes the CRDs that the globs leave out.
    pub fn all_crd_names(&self) -> impl Iterator<Item = &str> {
        self.iter().flat_map(Bundle::all_crd_names)
    }

    /// "a 1.0.0 and b 2.0.0".
    pub fn releases(&self) -> String {
        list(self.iter().map(Bundle::id))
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
    pub fn options(&self, shared: &Options) -> Options {
        let mut options = Options { policy: shared.policy.clone().for_bundle(&self.bundle), ..shared.clone() };
        if let Some(entry) = &self.entry {
            let Options { policy, voice, .. } = &mut options;
            let is_named = voice.shell.source.iter().filter(|flag| flag.starts_with("--bundle-name=")).count() == 1;
            voice.shell.member = Some(entry.name.clone()).filter(|_| !is_named);
            policy.allowances.extend_from_slice(&entry.allowances);
            (policy.has_allow_file, policy.migrate) = (true, policy.migrate || entry.migrate);
        }
        options
    }
}

fn selecting(mut builder: BundleBuilder, selection: &Selection) -> BundleBuilder {
    builder = selection.include.iter().fold(builder, BundleBuilder::include);
    builder = selection.exclude.iter().fold(builder, BundleBuilder::exclude);
    selection.verify_only.iter().fold(builder, BundleBuilder::verify_only)
}

/// Logs what was skipped while it was loaded.
fn noted(bundle: Bundle, context: &Context) -> Bundle {
    bundle.notes().iter().for_each(|note| tracing::info!("{}", context.aim_pipes(note)));
    bundle
}

/// The file at `path`, with all its entries or `only` some.
pub(super) fn read(path: &Path, only: &[String], blanks: Blanks) -> Result<File, BadArguments> {
    let mut file = file::read(path, blanks)?;
    if let Some(name) = only.iter().find(|name| file.entries.iter().all(|entry| entry.name != **name)) {
        return Err(no_choice(&format!("has no bundle {name:?}"), path, &file.entries));
    }
    file.entries.retain(|entry| only.is_empty() || only.contains(&entry.name));
    if let [name] = only {
        file.name.clone_from(name);
    }
    Ok(file)
}

fn no_choice(why: &str, path: &Path, entries: &[Entry]) -> BadArguments {
    let names = first_few(entries.iter().map(|entry| &entry.name), entries.len());
    BadArguments(printable(&format!("{} {why}; choose among {names} with --bundle-name", path.display())))
}

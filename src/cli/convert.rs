//! `convert`: rewrites manifests for a release, as a diff or in place.

use std::{
    fs,
    io::{self, IsTerminal, Write},
    path::{Component, Path, PathBuf},
    time::Duration,
};

use anyhow::{Result, anyhow, bail};
use similar::{Algorithm, TextDiff};

use super::{BadArguments, Exit, bundles::Bundles, commands, context::Context, diff, flags::BundleFlags, output};
use crate::{
    model::{Bundle, Manifest},
    render::{conversion_count, hindrance},
    rules::convert::Converter,
    source::{self, convert::Rewritten},
    text::printable,
};

#[derive(clap::Args)]
pub(super) struct Convert {
    /// Files and folders of manifests, or - for stdin
    #[arg(value_name = "PATH", required = true)]
    paths: Vec<PathBuf>,
    /// Replace the files, and print no diff
    #[arg(long)]
    in_place: bool,
    /// The release that the manifests were written for; needed if this one no longer defines their API version
    #[arg(long, value_name = "PATH")]
    against: Vec<PathBuf>,
    #[command(flatten)]
    pub bundle: BundleFlags,
}

pub(super) fn convert(args: &Convert, context: &Context) -> Result<Exit> {
    check_pipes(args)?;
    let bundles = args.bundle.load_all(context)?;
    let load_earlier = || commands::earlier(&args.against, &bundles, &args.bundle.sources, context);
    let earlier = (!args.against.is_empty()).then(load_earlier).transpose()?;
    let converted = source::convert::convert(&args.paths, &converters(&bundles, earlier.as_ref()))?;
    for file in &converted.files {
        let name = printable(&file.path.to_string_lossy());
        if args.in_place {
            let advice = "the files above are converted; run this again once that is mended";
            replace(file).map_err(|error| anyhow!("{name}: cannot be replaced: {error}; {advice}"))?;
            output::print(&format!("{name}\n"))?;
            continue;
        }
        // A patch needs every byte as it is, and a terminal would act on some.
        let patch = patch(file);
        output::print(&if io::stdout().is_terminal() { diff::coloured(&patch) } else { patch })?;
        if !file.is_utf8() {
            tracing::warn!("{name} is UTF-16, so its diff can be read and not applied; use --in-place");
        }
    }
    converted.doubts.iter().for_each(|(at, it)| tracing::warn!("{at}: {}", printable(&hindrance(it))));
    converted.hindrances.iter().for_each(|(at, it)| tracing::error!("{at}: {}", printable(&hindrance(it))));
    tracing::info!("{}", conversion_count(&converted.count, converted.files.len(), args.in_place));
    Ok(if converted.hindrances.is_empty() { Exit::Done } else { Exit::Refused })
}

fn check_pipes(args: &Convert) -> Result<()> {
    super::sources::check_one_stdin(&args.paths, &[&args.against, &args.bundle.from])?;
    let is_pipe = |path: &PathBuf| path.as_os_str() == "-" || path.exists() && !path.is_file() && !path.is_dir();
    if args.in_place && args.paths.iter().any(is_pipe) {
        bail!(BadArguments("a pipe cannot be replaced; give files or folders, or leave out --in-place".into()));
    }
    Ok(())
}

/// A CRD that several bundles have is taken from the one that installs it, or else from the first.
fn converters<'a>(bundles: &'a Bundles, earlier: Option<&'a Bundles>) -> Vec<(&'a Manifest, Converter<'a>)> {
    let keeper = |bundles: &'a Bundles, crd: &str| {
        let holders = bundles.iter().filter(|it| it.manifest(crd).is_some());
        holders.min_by_key(|it| it.selection().only_verifies(crd))?.manifest(crd)
    };
    let all = bundles.iter().flat_map(Bundle::manifests).filter_map(|it| keeper(bundles, it.name()));
    let old = |crd: &Manifest| Some(keeper(earlier?, crd.name())?.spec());
    all.map(|crd| (crd, Converter::new(&crd.moves, old(crd), crd.spec(), None))).collect()
}

/// For `git apply` or `patch -p1`, in the working directory. Neither follows a link, so this names its target.
fn patch(file: &Rewritten) -> String {
    let real = file.path.canonicalize().unwrap_or_else(|_| file.path.clone());
    let here = Path::new(".").canonicalize().unwrap_or_default();
    let parts = real.strip_prefix(here).unwrap_or(&file.path).components();
    let parts = parts.filter(|it| matches!(it, Component::Normal(_) | Component::ParentDir));
    let name = parts.map(|it| it.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/");
    let [old, new] = file.texts.each_ref().map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
    let mut config = TextDiff::configure();
    config.algorithm(Algorithm::Patience).timeout(Duration::from_secs(2)).newline_terminated(true);
    config.diff_slices(&old, &new).unified_diff().header(&label('a', &name), &label('b', &name)).to_string()
}

/// As git writes a file's name.
fn label(side: char, name: &str) -> String {
    let escape = |byte: u8| match byte {
        b' '..=b'~' if !b"\"\\".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    match name.bytes().map(escape).collect::<String>() {
        escaped if escaped != name || name.contains(' ') => format!("\"{side}/{escaped}\""),
        _ => format!("{side}/{name}"),
    }
}

/// Whoever reads the file sees all of the old one or all of the new.
pub(super) fn replace(file: &Rewritten) -> io::Result<()> {
    let (path, [before, after]) = (file.path.canonicalize()?, file.bytes());
    let metadata = path.metadata()?;
    let mut new = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    new.write_all(&after)?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        // Only root can give a file away. Others' edits make it theirs, as with any editor.
        let _ = fchown(new.as_file(), Some(metadata.uid()), Some(metadata.gid()));
    }
    new.as_file().set_permissions(metadata.permissions())?;
    new.as_file().sync_all()?;
    if fs::read(&path)? != before {
        return Err(io::Error::other("it has changed since it was read"));
    }
    Ok(new.persist(&path).map(drop)?)
}

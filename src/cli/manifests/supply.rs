//! How a pod comes by its CRDs: from its image, a URL, ConfigMaps or a folder of the node.

use std::{
    fmt::Display,
    path::{Component, Path, PathBuf},
};

use anyhow::Result;
use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};

use crate::{
    cli::{
        BadArguments,
        bundles::{Bundles, Entry, Source},
        flags::BundleFlags,
        output,
        sources::is_remote,
    },
    manifests::{
        CRD_FOLDER, Mount,
        inline::{self, Content, MAX_PART_BYTES, PART_BYTES, Part},
    },
    model::Bundle,
    source::version,
    text::{list, printable},
};

const INDEX_FILE: &str = "bundles.yaml";
const MOVES_FILE: &str = "bundle.yaml";
const EMBEDDED: &str = "the same embedded CRDs as this binary";

pub(super) struct Supply {
    pub flags: Vec<String>,
    pub mount: Mount,
    /// What the image must hold, if anything.
    pub in_image: Option<String>,
}

/// The pod reads its CRDs from its image, which cannot be looked into from here, or downloads them.
pub(super) fn from_image(bundles: &Bundles, flags: &BundleFlags) -> Result<Supply, BadArguments> {
    check_not_rendered(bundles)?;
    let downloads = download_flags(bundles, flags)?;
    let (source, in_image) = match (&flags.bundles, &flags.from[..]) {
        (Some(file), _) => {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let content = printable(&format!("{name} in {CRD_FOLDER}, and the paths that it names"));
            (vec![format!("--bundles={CRD_FOLDER}/{name}")], Some(content))
        }
        (None, []) => (Vec::new(), Some(EMBEDDED.to_owned())),
        (None, [url]) if is_remote(url) => {
            // The roles name the CRDs that were downloaded here, so the pod must get the same.
            let digest = bundles.members[0].bundle.source_digest().map(|digest| format!("--digest={digest}"));
            let source = [format!("--from={}", url.display())].into_iter().chain(digest).collect();
            (source, flags.with_embedded.then(|| EMBEDDED.to_owned()))
        }
        (None, from) => {
            if let Some(path) = from.iter().find(|it| is_remote(it) || is_archive(it)) {
                let what =
                    if is_remote(path) { "a URL among other sources".into() } else { path.display().to_string() };
                return Err(BadArguments(printable(&format!(
                    "the pod reads the folder {CRD_FOLDER}, where it would not find {what}; add --inline, or give \
                     --from a folder of plain manifests"
                ))));
            }
            let files = format!("the files of --from in {CRD_FOLDER}");
            let content = if flags.with_embedded { format!("{EMBEDDED}, and {files}") } else { files };
            (vec![format!("--from={CRD_FOLDER}")], Some(content))
        }
    };
    Ok(Supply { flags: [source, downloads, given_flags(flags)].concat(), mount: Mount::None, in_image })
}

/// The pod sees `folder` under the same path, so that it reads just what was read here.
pub(super) fn from_host(bundles: &Bundles, flags: &BundleFlags, folder: &str) -> Result<Supply, BadArguments> {
    check_not_rendered(bundles)?;
    check_links(folder)?;
    sources(bundles, flags).filter(|path| !is_remote(path)).try_for_each(|path| within(folder, &path).map(drop))?;
    // The pod reads an absolute path in the file as it is written.
    let beside_file = flags.bundles.as_deref().and_then(Path::parent).filter(|parent| parent.is_absolute());
    let is_absolute = |path: &PathBuf| path.is_absolute() && beside_file.is_none_or(|it| !path.starts_with(it));
    let listed = bundles.entries().flat_map(Entry::paths);
    if let Some(path) = listed.filter(is_absolute).find(|path| !path.starts_with(folder)) {
        return Err(unseen(folder, path.display()));
    }
    let mut source = Vec::new();
    if let Some(file) = &flags.bundles {
        within(folder, file)?;
        // If the file is a link, the paths in it are relative to the link's folder, not to its target's.
        let parent = within(folder, &file.with_file_name("."))?;
        source.push(format!("--bundles={}", parent.join(file.file_name().unwrap_or_default()).display()));
    }
    for path in &flags.from {
        let path = if is_remote(path) { path.clone() } else { within(folder, path)? };
        source.push(format!("--from={}", path.display()));
    }
    if source.is_empty() {
        return Err(BadArguments("--host-path needs --from or --bundles, with a path in that folder".into()));
    }
    source.extend(flags.sources.digest.iter().map(|digest| format!("--digest={digest}")));
    Ok(Supply {
        flags: [source, download_flags(bundles, flags)?, given_flags(flags)].concat(),
        mount: Mount::HostPath(folder.to_owned()),
        in_image: flags.with_embedded.then(|| EMBEDDED.to_owned()),
    })
}

fn check_not_rendered(bundles: &Bundles) -> Result<(), BadArguments> {
    let Some(bundle) = bundles.iter().find(|bundle| bundle.is_rendered) else { return Ok(()) };
    Err(BadArguments(format!(
        "the CRDs of {} are rendered by helm or kubectl, which the pod does not have; use --inline in a Deployment or \
         Job, or give the pod what `bundle export` prints",
        bundle.id().name
    )))
}

/// `path` as the pod would name it. A link counts as what it leads to.
fn within(folder: &str, path: &Path) -> Result<PathBuf, BadArguments> {
    let real = path.canonicalize().ok().zip(Path::new(folder).canonicalize().ok());
    let rest = real.as_ref().and_then(|(path, folder)| path.strip_prefix(folder).ok());
    let rest = rest.ok_or_else(|| unseen(folder, path.display()))?;
    Ok(Path::new(folder).components().chain(rest.components()).collect())
}

/// A link that leaves the folder is dead in the pod, even if it leads back in.
fn check_links(folder: &str) -> Result<(), BadArguments> {
    for link in WalkDir::new(folder).min_depth(1).into_iter().flatten().filter(DirEntry::path_is_symlink) {
        let mut target = link.path().parent().map(Path::to_owned).unwrap_or_default();
        for component in link.path().read_link().unwrap_or_default().components() {
            match component {
                Component::ParentDir => _ = target.pop(),
                other => target.push(other),
            }
        }
        if !target.starts_with(folder) {
            return Err(unseen(folder, format_args!("what {} links to", link.path().display())));
        }
    }
    Ok(())
}

fn unseen(folder: &str, what: impl Display) -> BadArguments {
    let advice = "move it there, or give --host-path a folder above it";
    BadArguments(printable(&format!("{what} is not in {folder}, so the pod would not see it; {advice}")))
}

/// The pod is given just the chosen CRDs, with their names and versions spelt out.
pub(super) fn inline(bundles: &Bundles) -> Result<Supply> {
    let parts: Vec<Vec<Part>> =
        bundles.iter().map(|bundle| inline::split(bundle).into_iter().chain(own_version(bundle)).collect()).collect();
    parts.iter().flatten().try_for_each(check_size)?;
    let (flags, index) = if bundles.is_listed() {
        let listed = bundles.entries().zip(bundles.iter()).zip(&parts);
        let entries: Vec<Value> = listed.map(|((it, bundle), parts)| entry(it, bundle, parts)).collect();
        let content = Content::Text(output::yaml(&json!({"bundles": entries}))?);
        (vec![format!("--bundles={CRD_FOLDER}/{INDEX_FILE}")], Some(Part { file: INDEX_FILE.into(), content }))
    } else {
        let bundle = &bundles.members[0].bundle;
        let mut flags: Vec<String> = parts[0].iter().map(|it| format!("--from={CRD_FOLDER}/{}", it.file)).collect();
        flags.push(format!("--bundle-name={}", bundle.id().name));
        flags.extend(bundle.id().version.iter().map(|version| format!("--bundle-version={version}")));
        flags.extend(verified(bundle).map(|crd| format!("--verify-only={crd}")));
        let moves = Some(moves(bundle)).filter(|it| *it != json!([])).map(|it| output::yaml(&json!({"moves": it})));
        flags.extend(moves.iter().map(|_| format!("--from={CRD_FOLDER}/{MOVES_FILE}")));
        (flags, moves.transpose()?.map(|text| Part { file: MOVES_FILE.into(), content: Content::Text(text) }))
    };
    Ok(Supply { flags, mount: Mount::Inline(parts.into_iter().flatten().chain(index).collect()), in_image: None })
}

/// The pod does not see the chart or the `bundle.yaml` by which a version may differ from the CRDs' own.
fn own_version(bundle: &Bundle) -> Option<Part> {
    let content = Content::Text(format!("version: {}\n", bundle.id().version.as_ref()?));
    version::check_crds(bundle).is_err().then(|| Part { file: format!("{}.bundle.yaml", bundle.id().name), content })
}

fn entry(entry: &Entry, bundle: &Bundle, parts: &[Part]) -> Value {
    let allowances =
        entry.allowances.iter().filter(|it| it.crd.as_ref().is_none_or(|crd| bundle.manifest(crd).is_some()));
    let fields = [
        ("name", json!(bundle.id().name)),
        ("version", json!(bundle.id().version)),
        ("from", parts.iter().map(|part| part.file.as_str()).collect()),
        ("verifyOnly", verified(bundle).collect()),
        ("allow", allowances.map(ToString::to_string).collect()),
        ("migrate", json!(entry.migrate)),
        ("moves", moves(bundle)),
    ];
    fields.into_iter().filter(|(_, value)| ![Value::Null, json!([]), json!(false)].contains(value)).collect()
}

fn moves(bundle: &Bundle) -> Value {
    bundle.manifests().iter().flat_map(|manifest| &manifest.moves).map(|it| json!(it)).collect()
}

/// By name, because a glob that matches only CRDs that are left out would be an error.
fn verified(bundle: &Bundle) -> impl Iterator<Item = &str> {
    bundle.crd_names().filter(|crd| bundle.selection().only_verifies(crd))
}

fn check_size(part: &Part) -> Result<(), BadArguments> {
    let Content::Compressed { bytes, crds } = &part.content else { return Ok(()) };
    let size = format!("{} takes {} KiB compressed", list(crds), bytes.len() >> 10);
    if bytes.len() > MAX_PART_BYTES {
        return Err(BadArguments(format!("{size}, and a ConfigMap holds 1024; drop --inline, and put it in an image")));
    }
    if bytes.len() > PART_BYTES {
        tracing::warn!("{size}, too much for a plain kubectl apply; use: kubectl apply --server-side");
    }
    Ok(())
}

/// Only what the user gave is repeated, so that newer files bring their own version with them.
fn given_flags(flags: &BundleFlags) -> Vec<String> {
    let with_embedded = (flags.with_embedded && !flags.from.is_empty()).then(|| "--with-embedded".to_owned());
    with_embedded.into_iter().chain(flags.choices()).collect()
}

fn download_flags(bundles: &Bundles, flags: &BundleFlags) -> Result<Vec<String>, BadArguments> {
    if let Some(Entry { origin, name, .. }) = bundles.entries().find(|entry| matches!(entry.source, Source::Git { .. }))
    {
        let why = format!("{origin}: the bundle {name} needs git, which the pod does not have; use --inline");
        return Err(BadArguments(why));
    }
    let has_chart = bundles.entries().any(|entry| matches!(entry.source, Source::Chart(_)));
    if !has_chart && !sources(bundles, flags).any(|it| is_remote(&it)) {
        return Ok(Vec::new());
    }
    if flags.sources.ca_file.is_some() || flags.from.iter().any(|it| may_hold_secret(it)) {
        let why = "the pod would download the CRDs, and is given no --ca-file and no URL with a password or a query; \
                   add --inline, or download them first";
        return Err(BadArguments(why.into()));
    }
    tracing::warn!("the pod will download CRDs at each start, with no credentials, and cannot start while that fails");
    Ok(flags.sources.plain_http.then(|| "--plain-http".to_owned()).into_iter().collect())
}

fn sources(bundles: &Bundles, flags: &BundleFlags) -> impl Iterator<Item = PathBuf> {
    bundles.entries().flat_map(Entry::paths).chain(flags.from.iter().cloned())
}

fn may_hold_secret(from: &Path) -> bool {
    let url = from.to_string_lossy();
    is_remote(from) && (url.contains('?') || url.split('/').nth(2).is_some_and(|host| host.contains('@')))
}

fn is_archive(path: &Path) -> bool {
    path.extension().is_some_and(|it| ["gz", "tgz", "tar"].iter().any(|known| it.eq_ignore_ascii_case(known)))
        && !path.is_dir()
}

//! Unpacks gzip and tar, in memory and within the bundle's limits.

use std::{
    collections::BTreeMap,
    io::{self, Read},
    path::{Path, PathBuf},
};

use flate2::bufread::MultiGzDecoder;
use tar::{Archive, EntryType};

use super::{
    file::{Content, Source, is_hidden},
    folder::Folder,
    packing::{MAX_PATH_BYTES, Unpacked, inner_path, is_gzip, is_packed, is_tar},
    size::{SizeBudget, read_limited},
};
use crate::model::BundleError;

const TAR_BLOCK: u64 = 512;
const MAX_LINK_HOPS: usize = 8;

enum Entry {
    File(Source),
    /// To this path, or with `None` to outside the archive.
    Link(Option<PathBuf>),
}

pub(super) fn unpack(source: &Source, budget: &mut SizeBudget) -> Result<Unpacked, BundleError> {
    let packed = source.read_bytes()?;
    let reader: Box<dyn Read> =
        if is_gzip(&packed) { Box::new(MultiGzDecoder::new(&*packed)) } else { Box::new(&*packed) };
    let mut reader = Metered { reader, budget };
    let mut head = Vec::new();
    reader.by_ref().take(TAR_BLOCK).read_to_end(&mut head).map_err(damaged)?;
    let whole = head.as_slice().chain(reader);
    if is_tar(&head) {
        let entries = read_tar(whole, &source.name)?;
        return follow_links(&entries, &source.name, budget).map(Unpacked::Folder);
    }
    if is_packed(&head) {
        return Err(BundleError::new("is packed twice; unpack it once"));
    }
    let file = Source::bytes(source.name.clone(), read_limited(whole, 0, damaged)?);
    Ok(Unpacked::File(Source { names_bundle: source.names_bundle, ..file }))
}

fn read_tar(reader: impl Read, origin: &str) -> Result<BTreeMap<PathBuf, Entry>, BundleError> {
    let (mut archive, mut entries) = (Archive::new(reader), BTreeMap::new());
    for entry in archive.entries().map_err(damaged)? {
        let mut entry = entry.map_err(damaged)?;
        let kind = entry.header().entry_type();
        if kind.is_dir() || kind.is_pax_global_extensions() {
            continue;
        }
        if entry.path_bytes().len().max(entry.link_name_bytes().map_or(0, |it| it.len())) > MAX_PATH_BYTES {
            return Err(BundleError::new(format!("has a path of over {MAX_PATH_BYTES} bytes; pack it again")));
        }
        let written = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let fault = |cause: &str| BundleError::new(format!("its entry {written:?} {cause}"));
        let path = inner_path(Path::new(""), &written).ok_or_else(|| fault("lies outside it; pack it again"))?;
        let target = String::from_utf8_lossy(&entry.link_name_bytes().unwrap_or_default()).into_owned();
        let content = match kind {
            EntryType::Regular | EntryType::Continuous => {
                let (name, size) = (format!("{origin}/{}", path.display()), entry.size());
                let bytes = read_limited(&mut entry, size, damaged).map_err(|error| error.in_file(&name))?;
                Entry::File(Source::bytes(name, bytes))
            }
            EntryType::Link => Entry::Link(inner_path(Path::new(""), &target)),
            EntryType::Symlink if target.starts_with('/') => Entry::Link(None),
            EntryType::Symlink => Entry::Link(path.parent().and_then(|folder| inner_path(folder, &target))),
            _ => return Err(fault("is no plain file, folder or link; pack it again without that")),
        };
        // GNU tar stores a file that it is given twice as a link to itself.
        if matches!(&content, Entry::Link(Some(target)) if *target == path) && entries.contains_key(&path) {
            continue;
        }
        if entries.insert(path, content).is_some() {
            return Err(fault("is there twice; pack it again"));
        }
    }
    check_end(archive.into_inner())?;
    Ok(entries)
}

/// A tar reader ends quietly at a cut between two entries, and at the first of two joined archives. Reading on also
/// reaches gzip's checksum.
fn check_end(mut rest: impl Read) -> Result<(), BundleError> {
    let (mut block, mut zeros) = ([0; 8192], 0);
    loop {
        match rest.read(&mut block).map_err(damaged)? {
            0 if zeros < TAR_BLOCK => return Err(damaged(io::Error::other("its end is missing"))),
            0 => return Ok(()),
            length if block[..length].iter().all(|&byte| byte == 0) => zeros += length as u64,
            _ => return Err(BundleError::new("has more data after its end; give each archive by itself")),
        }
    }
}

fn follow_links(
    entries: &BTreeMap<PathBuf, Entry>,
    origin: &str,
    budget: &mut SizeBudget,
) -> Result<Folder, BundleError> {
    let mut folder = Folder::default();
    let mut pending: Vec<(PathBuf, &Entry, usize)> = entries.iter().map(|(path, it)| (path.clone(), it, 0)).collect();
    while let Some((path, entry, hops)) = pending.pop() {
        let content = match entry {
            _ if path.ancestors().any(is_hidden) => continue,
            Entry::File(file) => {
                budget.spend(if hops > 0 { file.size() } else { 0 })?;
                file.content.clone()
            }
            // A link to a folder above it adds nothing.
            Entry::Link(Some(target)) if path.ancestors().skip(1).any(|it| it == target) => continue,
            Entry::Link(Some(target)) if hops < MAX_LINK_HOPS && below(entries, target).next().is_some() => {
                for (rest, entry) in below(entries, target) {
                    budget.spend(TAR_BLOCK + (path.as_os_str().len() + rest.as_os_str().len()) as u64)?;
                    pending.push((path.iter().chain(rest).collect(), entry, hops + 1));
                }
                continue;
            }
            // As on disk, it is a fault only if it is read.
            Entry::Link(_) => Content::DeadLink,
        };
        let name = format!("{origin}/{}", path.display());
        folder.files.insert(path, Source { name, names_bundle: false, content });
    }
    if folder.files.is_empty() {
        return Err(BundleError::new("holds no file that is not hidden; pack a folder whose name starts with no dot"));
    }
    Ok(folder)
}

/// The entry at `target`, or those in that folder, each with the rest of its path.
fn below<'a>(entries: &'a BTreeMap<PathBuf, Entry>, target: &'a Path) -> impl Iterator<Item = (&'a Path, &'a Entry)> {
    entries.range(target.to_owned()..).map_while(move |(path, entry)| Some((path.strip_prefix(target).ok()?, entry)))
}

/// Counts every byte as it is unpacked: headers and skipped files take time too.
struct Metered<'a, R> {
    reader: R,
    budget: &'a mut SizeBudget,
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.reader.read(buffer)?;
        self.budget.spend(length as u64).map_err(io::Error::other)?;
        Ok(length)
    }
}

fn damaged(error: io::Error) -> BundleError {
    error.downcast().unwrap_or_else(|error| {
        let cause = crate::text::shorten(&error.to_string(), 80);
        BundleError::new(format!("the archive is damaged or cut short ({cause}); get it again"))
    })
}

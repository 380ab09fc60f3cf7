//! Works out what a user's files must hold for a new release. It writes nothing.

mod chunk;
mod editor;
mod encoding;
mod lines;
mod setting;
mod spelling;

use std::{collections::HashMap, path::PathBuf};

use self::chunk::Task;
use super::objects::{Find, Found, Scanned, scan};
use crate::{
    model::{BundleError, FileLine, Manifest, ObjectManifest},
    rules::convert::{ConversionCount, Converter, Hindered, Hindrance},
};

#[derive(Default)]
pub(crate) struct Converted {
    pub files: Vec<Rewritten>,
    /// Why manifests are left as they are.
    pub hindrances: Vec<(FileLine, Hindrance)>,
    /// What could not be checked in those that are converted.
    pub doubts: Vec<(FileLine, Hindrance)>,
    pub count: ConversionCount,
}

pub(crate) struct Rewritten {
    pub path: PathBuf,
    /// Before and after.
    pub texts: [String; 2],
    encoding: &'static encoding_rs::Encoding,
}

impl Rewritten {
    /// Before and after.
    pub fn bytes(&self) -> [Vec<u8>; 2] {
        self.texts.each_ref().map(|text| encoding::encode(text, self.encoding))
    }

    pub fn is_utf8(&self) -> bool {
        self.encoding == encoding_rs::UTF_8
    }
}

/// `crds` has each CRD of the new release, with its converter.
pub(crate) fn convert(paths: &[PathBuf], crds: &[(&Manifest, Converter<'_>)]) -> Result<Converted, BundleError> {
    let converters: Converters<'_> = crds.iter().map(|(crd, converter)| (crd.name(), converter)).collect();
    let mut converted = Converted::default();
    scan(paths, crds.iter().map(|it| it.0), |file| converted.add_file(&file, &converters))?;
    Ok(converted)
}

type Converters<'a> = HashMap<&'a str, &'a Converter<'a>>;

impl Converted {
    fn add_file(&mut self, file: &Scanned<'_>, converters: &Converters<'_>) -> Result<(), BundleError> {
        let mut changes = Vec::new();
        for finds in file.finds.chunk_by(|one, other| one.chunk == other.chunk) {
            let (bytes, text) = (finds[0].chunk.clone(), &file.text[finds[0].chunk.clone()]);
            let tasks: Vec<_> = finds.iter().filter_map(|it| self.task(it, text, converters.get(&*it.crd)?)).collect();
            let is_crlf = if text.contains('\n') { text } else { file.text }.contains("\r\n");
            let new = self.rewrite(text, if is_crlf { "\r\n" } else { "\n" }, &tasks);
            changes.extend(new.map(|new| (bytes, new)));
        }
        if changes.is_empty() {
            return Ok(());
        }
        let bytes = file.source.read_bytes()?;
        if super::decode(&bytes).ok().as_deref() != Some(file.text) {
            return Err(BundleError::new("has changed while it was read; run this again").in_file(&file.source.name));
        }
        let encoding = encoding::of(&bytes);
        let before = encoding.decode_without_bom_handling(&bytes).0.into_owned();
        // The two texts have the same lines, and differ only in the marks.
        let (mut old_lines, mut after, mut done) = (before.split_inclusive('\n'), String::new(), 0);
        let mut take = |text: &str| old_lines.by_ref().take(text.lines().count()).collect::<String>();
        for (bytes, new) in changes {
            after += &take(&file.text[done..bytes.start]);
            done = bytes.end;
            after += &encoding::with_marks(&new, &take(&file.text[bytes]));
        }
        after.extend(old_lines);
        self.files.push(Rewritten { path: file.path.to_owned(), texts: [before, after], encoding });
        Ok(())
    }

    /// `None` if there is nothing to edit. `text` is that of its chunk.
    fn task<'f>(
        &mut self,
        find: &'f Find,
        text: &str,
        converter: &Converter<'_>,
    ) -> Option<(&'f ObjectManifest, Task)> {
        let hindrance = match &find.what {
            Found::Template if converter.may_concern(text) => Some(Hindrance::Template),
            Found::Template => {
                self.count.skipped += 1;
                return None;
            }
            Found::Patch(patch) => converter.check_patch(patch.version.as_deref(), patch.fragments()),
            Found::Object { manifest, keys, is_patch } => {
                let old = manifest.to_value();
                match if *is_patch { converter.convert_patch(&old) } else { converter.convert(&old) } {
                    Ok(it) if it.edits.is_empty() => self.count.current += 1,
                    Ok(conversion) => return Some((manifest, Task { keys: keys.clone(), old, conversion })),
                    Err(all) => {
                        self.count.left += 1;
                        self.hindrances.extend(located(all, manifest, &old));
                    }
                }
                return None;
            }
        };
        *if hindrance.is_some() { &mut self.count.left } else { &mut self.count.current } += 1;
        self.hindrances.extend(hindrance.map(|it| (find.at.clone(), it)));
        None
    }

    /// `None` if `text` stays as it is.
    fn rewrite(&mut self, text: &str, newline: &str, tasks: &[(&ObjectManifest, Task)]) -> Option<String> {
        if tasks.is_empty() {
            return None;
        }
        let (new, outcomes) = chunk::rewrite(text, newline, &tasks.iter().map(|it| &it.1).collect::<Vec<_>>());
        for ((manifest, Task { old, conversion, .. }), outcome) in tasks.iter().zip(outcomes) {
            if let Some(hindered) = outcome {
                self.count.left += 1;
                self.hindrances.extend(located(vec![hindered], manifest, old));
            } else {
                self.count.converted += 1;
                self.doubts.extend(located(conversion.doubts.clone(), manifest, old));
            }
        }
        Some(new).filter(|new| new != text)
    }
}

fn located(all: Vec<Hindered>, manifest: &ObjectManifest, value: &serde_json::Value) -> Vec<(FileLine, Hindrance)> {
    all.into_iter().map(|(hindrance, keys)| (manifest.line_of(value, &keys), hindrance)).collect()
}

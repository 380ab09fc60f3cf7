//! Writes a backup. It is complete only once its index is there.

use std::{
    collections::BTreeSet,
    io::{self, Write},
    path::{Path, PathBuf},
};

use k8s_openapi::jiff::Timestamp;
use sha2::{Digest, Sha256};

use super::{
    BackupError, CRD_FILE, FORMAT_VERSION, Index, LIST_END, LIST_START, Location, NAME_PREFIX, OBJECTS_FILE, Part,
    Secret,
    folder::{Draft, Folder},
    secrets::{self, Gzip, Packer},
};
use crate::{
    model::{ApiVersion, BundleId, Live, Object, hex, to_json},
    schema::{LostPath, moves::Carrier},
};

pub(crate) struct Writer {
    location: Location,
    store: Store,
    index: Index,
    parts_begun: usize,
    /// Whether the index has changed since the last commit.
    has_news: bool,
}

enum Store {
    Folder(Folder),
    Secrets(Packer),
}

pub(crate) struct PartWriter {
    pub part: Part,
    location: PathBuf,
    definition: Vec<u8>,
    objects: Sink,
    hash: Sha256,
}

enum Sink {
    File(Draft),
    /// With the room that the backup had left when it began.
    Gzip(Gzip, usize),
}

impl Writer {
    /// Begins a backup with a name of its own, inside `destination`.
    pub fn create(destination: &Location, bundle: &BundleId, cluster: Option<String>) -> Result<Self, BackupError> {
        let time = Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ");
        let name = format!("{NAME_PREFIX}{time}-{:04x}", fastrand::u16(..));
        let (location, store) = match destination {
            Location::Folder(parent) => {
                let folder = Folder::create(parent.join(&name)).map_err(|error| unwritable(parent, &error))?;
                (Location::Folder(parent.join(name)), Store::Folder(folder))
            }
            Location::Secrets { namespace, .. } => {
                let name = name.to_lowercase().replace('.', "-");
                let packer = Packer::new(namespace, &name, &bundle.name);
                (Location::Secrets { namespace: namespace.clone(), backup: Some(name) }, Store::Secrets(packer))
            }
        };
        let (bundle, bundle_version) = (bundle.name.clone(), bundle.version.as_ref().map(ToString::to_string));
        let index = Index {
            format_version: FORMAT_VERSION,
            cluster,
            bundle,
            bundle_version,
            parts: Vec::new(),
            helm_records: Vec::new(),
        };
        Ok(Self { location, store, index, parts_begun: 0, has_news: false })
    }

    pub fn location(&self) -> &Location {
        &self.location
    }

    pub fn begin(&mut self, live: &Live, version: &ApiVersion, is_whole: bool) -> Result<PartWriter, BackupError> {
        self.parts_begun += 1;
        let (definition, location) = (to_json(&live.definition), self.location.to_path());
        let part = Part {
            number: self.parts_begun,
            crd: live.name().to_owned(),
            crd_uid: live.uid.clone(),
            version: version.to_string(),
            is_whole,
            was_terminating: Some(live.terminating),
            crd_sha256: hex(&Sha256::digest(&definition)),
            ..Part::default()
        };
        let objects = match &self.store {
            Store::Folder(folder) => {
                Sink::File(folder.begin(&part.file(OBJECTS_FILE)).map_err(|it| unwritable(&location, &it))?)
            }
            Store::Secrets(packer) => Sink::Gzip(secrets::gzip(), packer.room()),
        };
        let mut writer = PartWriter { part, location, definition, objects, hash: Sha256::new() };
        writer.write(&[LIST_START])?;
        Ok(writer)
    }

    /// The part is in the backup from its next commit.
    pub fn add(&mut self, mut writer: PartWriter) -> Result<(), BackupError> {
        writer.write(&["\n", LIST_END, "\n"])?;
        let PartWriter { part, location, definition, objects, hash } = writer;
        let stored = match (&mut self.store, objects) {
            (Store::Folder(folder), Sink::File(draft)) => {
                folder.write(&part.file(CRD_FILE), &definition).and_then(|()| draft.finish())
            }
            (Store::Secrets(packer), Sink::Gzip(objects, _)) => (objects.finish())
                .and_then(|objects| packer.add(&part.file(OBJECTS_FILE), objects))
                .and_then(|()| packer.write(&part.file(CRD_FILE), &definition)),
            _ => Err(io::Error::other("the part was begun in another backup")),
        };
        stored.map_err(|error| unwritable(&location, &error))?;
        self.index.parts.push(Part { objects_sha256: hex(&hash.finalize()), ..part });
        self.has_news = true;
        Ok(())
    }

    /// As a manifest for `kubectl replace`. It is in the backup from its next commit.
    pub fn add_helm_record(&mut self, holder: &Object) -> Result<(), BackupError> {
        let (name, mut manifest) = (format!("helm-{}.record", self.index.helm_records.len() + 1), holder.to_value());
        if let Some(metadata) = manifest.get_mut("metadata").and_then(|it| it.as_object_mut()) {
            metadata.retain(|key, _| !["resourceVersion", "managedFields"].contains(&key.as_str()));
        }
        let stored = match &mut self.store {
            Store::Folder(folder) => folder.write(&name, &to_json(&manifest)),
            Store::Secrets(packer) => packer.write(&name, &to_json(&manifest)),
        };
        stored.map_err(|error| unwritable(&self.location.to_path(), &error))?;
        self.index.helm_records.push(name);
        self.has_news = true;
        Ok(())
    }

    /// Records losses that were found through `version` after the objects were saved. If no part has that version, all
    /// of the CRD's parts get them, because fields often keep their names across versions.
    pub fn add_lost_paths(&mut self, crd: &str, version: &ApiVersion, paths: &[LostPath]) {
        let has_version = self.index.parts.iter().any(|part| part.crd == crd && part.version() == *version);
        for part in self.index.parts.iter_mut().filter(|it| it.crd == crd && (!has_version || it.version() == *version))
        {
            self.has_news |= part.add_lost_paths(paths);
        }
    }

    pub fn add_moves(&mut self, crd: &str, carrier: &Carrier) {
        for part in self.index.parts.iter_mut().filter(|it| it.crd == crd && it.is_whole && it.moves.is_empty()) {
            part.moves = carrier.routes().iter().map(|route| route.declared.clone()).collect();
            part.add_lost_paths(&carrier.lost_paths());
            self.has_news = true;
        }
    }

    /// Puts an index of the parts so far in place, or queues the Secrets that do. False if there is nothing new.
    pub fn commit(&mut self) -> Result<bool, BackupError> {
        if self.has_news {
            let index = serde_json::to_vec_pretty(&self.index).map_err(io::Error::from);
            let committed = index.and_then(|index| match &mut self.store {
                Store::Folder(folder) => folder.commit(&index),
                Store::Secrets(packer) => packer.commit(&index),
            });
            committed.map_err(|error| unwritable(&self.location.to_path(), &error))?;
        }
        Ok(std::mem::take(&mut self.has_news))
    }

    /// The next Secret to create, until `mark_sent`.
    pub fn unsent(&self) -> Option<&Secret> {
        if let Store::Secrets(packer) = &self.store { packer.unsent.front() } else { None }
    }

    pub fn mark_sent(&mut self) {
        if let Store::Secrets(packer) = &mut self.store {
            packer.unsent.pop_front();
        }
    }

    /// For a backup in Secrets: one with the name of its first index, for dry runs.
    pub fn sample(&self) -> Option<Secret> {
        if let Store::Secrets(packer) = &self.store { Some(packer.sample()) } else { None }
    }
}

impl Part {
    /// Returns whether any was new.
    pub fn add_lost_paths(&mut self, paths: &[LostPath]) -> bool {
        let (known, mut news) = (self.lost_paths.len(), paths.iter().collect::<BTreeSet<_>>());
        for path in &self.lost_paths {
            news.remove(path);
        }
        self.lost_paths.extend(paths.iter().filter(|path| news.remove(path)).cloned());
        self.lost_paths.len() > known
    }
}

impl PartWriter {
    pub fn save(&mut self, object: &Object) -> Result<(), BackupError> {
        let separator = if self.part.object_count == 0 { "\n" } else { ",\n" };
        self.part.object_count += 1;
        // In JSON a line break is only ever white space.
        self.write(&[separator, &object.text().replace(['\n', '\r'], "")])
    }

    fn write(&mut self, texts: &[&str]) -> Result<(), BackupError> {
        let written = texts.iter().try_for_each(|text| {
            self.hash.update(text);
            match &mut self.objects {
                Sink::File(draft) => draft.file.write_all(text.as_bytes()),
                Sink::Gzip(file, room) => {
                    file.write_all(text.as_bytes()).and_then(|()| secrets::check_room(file.get_ref().len(), *room))
                }
            }
        });
        written.map_err(|error| unwritable(&self.location, &error))
    }
}

fn unwritable(path: &Path, error: &io::Error) -> BackupError {
    BackupError::new(path, format!("the backup cannot be written: {error}. Give a folder that can be, with room"))
}

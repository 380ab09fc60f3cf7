//! What Helm stores of one revision of a release, in a Secret or a ConfigMap: base64 of gzipped JSON.

use std::io::{Read, Write};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use super::yaml::{AliasBudget, Documents, Node, chunks};
use crate::model::{Retirement, to_json};

/// A record holds 1 MiB compressed.
const MAX_BYTES: u64 = 64 << 20;

/// It holds the release's values, so nothing of it may be printed.
pub(crate) struct HelmRecord {
    release: Value,
    is_secret: bool,
}

/// One object of a release.
#[derive(Clone, PartialEq)]
pub(crate) struct Resource {
    pub api_version: String,
    pub kind: String,
}

impl HelmRecord {
    pub fn decode(holder: &Value) -> Option<Self> {
        let (mut bytes, is_secret) =
            (STANDARD.decode(holder["data"]["release"].as_str()?).ok()?, holder["kind"] == "Secret");
        if is_secret {
            bytes = STANDARD.decode(bytes).ok()?;
        }
        let mut json = Vec::new();
        GzDecoder::new(&*bytes).take(MAX_BYTES).read_to_end(&mut json).ok()?;
        Some(Self { release: serde_json::from_slice(&json).ok()?, is_secret })
    }

    /// For `data.release`.
    fn encode(&self) -> Option<String> {
        let mut gzip = GzEncoder::new(Vec::new(), Compression::best());
        gzip.write_all(&to_json(&self.release)).ok()?;
        let text = STANDARD.encode(gzip.finish().ok()?);
        Some(if self.is_secret { STANDARD.encode(text) } else { text })
    }

    pub fn resources(&self) -> Vec<Resource> {
        let manifests = self.pointers().into_iter().filter_map(|it| self.release.pointer(&it)?.as_str());
        manifests.flat_map(resources).map(|(resource, _)| resource).collect()
    }

    /// `data.release` with each retired version replaced, and no other byte of the manifests changed. `None` if that
    /// does not give the objects that it should.
    pub fn mended(mut self, retirements: &[Retirement]) -> Option<String> {
        let successor = |it: &Resource| {
            let retirement = retirements.iter().find(|of| of.retired_in(&it.api_version, &it.kind).is_some());
            retirement.map(Retirement::successor_api_version)
        };
        let moved = |it: Resource| Resource { api_version: successor(&it).unwrap_or(it.api_version.clone()), ..it };
        let wanted: Vec<Resource> = self.resources().into_iter().map(moved).collect();
        for pointer in self.pointers() {
            let Some(Value::String(manifest)) = self.release.pointer_mut(&pointer) else { continue };
            let mut lines: Vec<String> = manifest.split_inclusive('\n').map(str::to_owned).collect();
            for (resource, number) in resources(manifest) {
                if let Some(successor) = successor(&resource) {
                    let line = lines.get_mut(number - 1)?;
                    *line = line.replacen(&resource.api_version, &successor, 1);
                }
            }
            *manifest = lines.concat();
        }
        self.encode().filter(|_| self.resources() == wanted)
    }

    /// Of the release's manifest and its hooks'. Helm runs those of the old revision to uninstall it.
    fn pointers(&self) -> Vec<String> {
        let hooks = self.release["hooks"].as_array().map_or(0, Vec::len);
        ["/manifest".to_owned()].into_iter().chain((0..hooks).map(|index| format!("/hooks/{index}/manifest"))).collect()
    }
}

/// Each with the line of its `apiVersion`.
fn resources(manifest: &str) -> Vec<(Resource, usize)> {
    fn add(document: &Node<'_>, offset: usize, found: &mut Vec<(Resource, usize)>) {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| Some(document.get(key)?.text()?.to_owned()));
        if let Some((api_version, kind)) = api_version.zip(kind) {
            found.push((Resource { api_version, kind }, offset + document.line_of(&["apiVersion"])));
        }
        document.get("items").into_iter().flat_map(Node::items).for_each(|item| add(item, offset, found));
    }
    let (aliases, mut found) = (AliasBudget::default(), Vec::new());
    for (offset, text) in chunks(manifest) {
        let Ok(mut documents) = Documents::new(text, &aliases) else { continue };
        while let Ok(Some(document)) = documents.next_document() {
            add(&document, offset, &mut found);
        }
    }
    found
}

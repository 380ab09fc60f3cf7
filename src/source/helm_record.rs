//! What Helm stores of one revision of a release, in a Secret or a ConfigMap: base64 of gzipped JSON.

use std::{
    collections::BTreeSet,
    io::{Read, Write},
    path::Path,
};

use base64::{Engine, engine::general_purpose::STANDARD};
use flate2::{Compression, read::GzDecoder, write::GzEncoder};
use serde_json::Value;

use super::{
    file::is_manifest,
    yaml::{AliasBudget, Documents, Node, chunks},
};
use crate::model::{Bundle, DeployedChart, HelmRelease, Retirement, helm::RESOURCE_POLICY, to_json};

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

    /// Orders the records of one release: Helm goes on from the one that is deployed, or else from the last.
    pub fn rank(&self) -> (bool, Option<u64>) {
        (self.release["info"]["status"] == "deployed", self.release["version"].as_u64())
    }

    /// Of `groups`, it keeps those that the release's manifest names.
    pub fn chart(&self, groups: &BTreeSet<&str>) -> Option<DeployedChart> {
        let (release, metadata) = (&self.release, &self.release["chart"]["metadata"]);
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let crds = |file: &Value| {
            let name = file["name"].as_str().filter(|it| it.starts_with("crds/") && is_manifest(Path::new(it)))?;
            Bundle::builder().yaml(name, STANDARD.decode(file["data"].as_str()?).ok()?).build().ok()
        };
        let files = release["chart"]["files"].as_array().into_iter().flatten();
        let manifest = release["manifest"].as_str().unwrap_or_default();
        Some(DeployedChart {
            release: HelmRelease::new(release["namespace"].as_str()?, release["name"].as_str()?).ok()?,
            name: metadata["name"].as_str()?.to_owned(),
            version: text(&metadata["version"]),
            app_version: text(&metadata["appVersion"]),
            description: text(&metadata["description"]),
            installed_at: text(&release["info"]["first_deployed"]).parse().ok(),
            has_values: release["config"].as_object().is_some_and(|it| !it.is_empty()),
            has_subcharts: metadata["dependencies"].as_array().is_some_and(|it| !it.is_empty()),
            crds: files.filter_map(crds).flat_map(|bundle| bundle.manifests).collect(),
            deletes: deleted_crds(manifest),
            groups: groups.iter().filter(|group| manifest.contains(**group)).map(|&it| it.to_owned()).collect(),
        })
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
    let mut found = Vec::new();
    for_each_object(manifest, &mut |object, offset| {
        let [api_version, kind] = ["apiVersion", "kind"].map(|key| Some(object.get(key)?.text()?.to_owned()));
        if let Some((api_version, kind)) = api_version.zip(kind) {
            found.push((Resource { api_version, kind }, offset + object.line_of(&["apiVersion"])));
        }
    });
    found
}

fn deleted_crds(manifest: &str) -> BTreeSet<String> {
    let mut found = BTreeSet::new();
    for_each_object(manifest, &mut |object, _| {
        let text = |keys: &[&str]| keys.iter().try_fold(object, |node, key| node.get(key))?.text();
        let is_kept = text(&["metadata", "annotations", RESOURCE_POLICY]).is_some();
        if text(&["kind"]) == Some("CustomResourceDefinition") && !is_kept {
            found.extend(text(&["metadata", "name"]).map(str::to_owned));
        }
    });
    found
}

/// `visit` also gets the number of lines before the object's document.
fn for_each_object(manifest: &str, visit: &mut impl FnMut(&Node<'_>, usize)) {
    fn walk(object: &Node<'_>, offset: usize, visit: &mut impl FnMut(&Node<'_>, usize)) {
        visit(object, offset);
        object.get("items").into_iter().flat_map(Node::items).for_each(|item| walk(item, offset, visit));
    }
    let aliases = AliasBudget::default();
    for (offset, text) in chunks(manifest) {
        let Ok(mut documents) = Documents::new(text, &aliases) else { continue };
        while let Ok(Some(document)) = documents.next_document() {
            walk(&document, offset, visit);
        }
    }
}

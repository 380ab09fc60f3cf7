//! CRDs as compressed, immutable ConfigMaps, which a pod mounts as one folder.

use std::{collections::BTreeMap, io::Write};

use flate2::{Compression, write::GzEncoder};
use k8s_openapi::{
    ByteString,
    api::core::v1::{ConfigMap, ConfigMapProjection, ProjectedVolumeSource, Volume, VolumeProjection},
};

use super::metadata::Component;
use crate::model::{Bundle, Manifest, to_json};

/// `kubectl apply` copies an object into an annotation, in base64, and annotations hold 256 KiB.
pub(crate) const PART_BYTES: usize = 190_000;
/// The API server's limit on a ConfigMap's data.
pub(crate) const MAX_PART_BYTES: usize = 1 << 20;

/// One file in the pod's folder, and one ConfigMap.
pub(crate) struct Part {
    pub file: String,
    pub content: Content,
}

pub(crate) enum Content {
    Text(String),
    Compressed { bytes: Vec<u8>, crds: Vec<String> },
}

/// A part is larger than `PART_BYTES` only if it holds a single CRD.
pub(crate) fn split(bundle: &Bundle) -> Vec<Part> {
    let (mut groups, mut room): (Vec<Vec<&Manifest>>, usize) = (Vec::new(), 0);
    for manifest in bundle.manifests() {
        // Together they compress no worse than one by one.
        let size = gzip(&document(manifest)).len();
        match groups.last_mut() {
            Some(group) if size <= room => group.push(manifest),
            _ => {
                groups.push(vec![manifest]);
                room = PART_BYTES;
            }
        }
        room = room.saturating_sub(size);
    }
    let part = |(index, group): (usize, Vec<&Manifest>)| {
        let bytes = gzip(&group.iter().flat_map(|it| document(it)).collect::<Vec<u8>>());
        let crds = group.iter().map(|it| it.name().to_owned()).collect();
        Part {
            file: format!("{}-{}.json.gz", bundle.id().name, index + 1),
            content: Content::Compressed { bytes, crds },
        }
    };
    groups.into_iter().enumerate().map(part).collect()
}

pub(super) fn config_maps(parts: &[Part], component: Component<'_>, namespace: &str) -> Vec<ConfigMap> {
    let config_map = |Part { file, content }: &Part| {
        let (data, binary_data) = match content {
            Content::Text(text) => (Some(BTreeMap::from([(file.clone(), text.clone())])), None),
            Content::Compressed { bytes, .. } => (None, Some([(file.clone(), ByteString(bytes.clone()))].into())),
        };
        let metadata = component.metadata(&component.content_name(&(&data, &binary_data)), Some(namespace));
        ConfigMap { metadata, immutable: Some(true), data, binary_data }
    };
    parts.iter().map(config_map).collect()
}

pub(super) fn volume(config_maps: &[ConfigMap]) -> Volume {
    let source = |it: &ConfigMap| VolumeProjection {
        config_map: Some(ConfigMapProjection {
            name: it.metadata.name.clone().unwrap_or_default(),
            ..Default::default()
        }),
        ..Default::default()
    };
    let sources = Some(config_maps.iter().map(source).collect());
    Volume { projected: Some(ProjectedVolumeSource { sources, default_mode: None }), ..Default::default() }
}

pub(crate) fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::best());
    // Writing to a Vec cannot fail.
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap_or_default()
}

/// One line of JSON. It is read as YAML, which forbids some characters that JSON leaves bare, and folds others.
fn document(manifest: &Manifest) -> Vec<u8> {
    let mut line = String::new();
    for character in String::from_utf8_lossy(&to_json(&manifest.definition)).chars() {
        match character {
            '\u{7f}'..='\u{a0}' | '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}' => {
                line += &format!("\\u{:04x}", u32::from(character));
            }
            _ => line.push(character),
        }
    }
    (line + "\n").into_bytes()
}

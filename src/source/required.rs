//! Reads which objects the startup gate waits for, from their manifests. Only their names are kept.

use std::{collections::BTreeSet, path::PathBuf};

use super::{
    file::Source,
    folder::Folder,
    kustomize,
    packing::{self, Unpacked},
    size::SizeBudget,
    yaml::{AliasBudget, Documents, Node},
};
use crate::model::{BundleError, Manifest, Required, Spec};

const RENDER: &str = "save what helm template or kustomize build prints, and give that";

#[derive(Default)]
pub(crate) struct Requirements {
    pub objects: BTreeSet<Required>,
    /// The CRDs among them, which tell the plural and scope of their kinds.
    pub crds: Vec<Spec>,
    /// What is not waited for, because it need not stay in the cluster.
    pub skipped: Vec<Required>,
}

impl Requirements {
    /// `paths` are files, folders, archives or `-`.
    pub fn read(paths: &[PathBuf]) -> Result<Self, BundleError> {
        let (mut all, mut budget, aliases) = (Self::default(), SizeBudget::default(), AliasBudget::default());
        for path in paths {
            let opened = match path.is_dir() {
                true => Unpacked::Folder(Folder::on_disk(path)?),
                false => packing::open(&Source::named_outright(path)?, &mut budget)?,
            };
            let sources = match opened {
                Unpacked::File(file) => vec![file],
                Unpacked::Folder(folder) => folder.manifests(),
            };
            let mut found = Self::default();
            for source in &sources {
                found.add_file(source, &aliases).map_err(|error| error.in_file(&source.name))?;
            }
            if found.objects.is_empty() {
                let why = "has no object for the gate to wait for; give manifests in .yaml, .yml or .json files";
                return Err(BundleError::new(why).in_file(&path.display().to_string()));
            }
            all.objects.extend(found.objects);
            all.crds.extend(found.crds);
            all.skipped.extend(found.skipped);
        }
        Ok(all)
    }

    fn add_file(&mut self, source: &Source, aliases: &AliasBudget) -> Result<(), BundleError> {
        let text = source.read()?;
        let explain = |mut error: BundleError| {
            if text.lines().take(error.line.unwrap_or(0)).any(|line| line.contains("{{")) {
                error.message += &format!(". If this is a template, {RENDER}");
            }
            error
        };
        let mut documents = Documents::new(&text, aliases)?;
        while let Some(document) = documents.next_document().map_err(explain)? {
            self.add(&document, None, source)?;
        }
        Ok(())
    }

    /// The items of a `list` such as a ResourceQuotaList state neither their kind nor their apiVersion.
    fn add(&mut self, document: &Node<'_>, list: Option<&Node<'_>>, source: &Source) -> Result<(), BundleError> {
        let fault = |path: &[&str], message: String| BundleError::at(document.line_of(path), message);
        let own_kind = text(document, &["kind"]);
        let api_version = text(document, &["apiVersion"]).or(list.and_then(|it| text(it, &["apiVersion"])));
        let kind = own_kind.or(list.and_then(|it| text(it, &["kind"])?.strip_suffix("List")));
        let items = document.get("items").filter(|_| own_kind.is_some_and(|it| it.ends_with("List")));
        if document.is_null() {
            return Ok(());
        } else if items.is_some() || !document.items().is_empty() {
            let list = items.map(|_| document).filter(|_| own_kind != Some("List"));
            return items.unwrap_or(document).items().iter().try_for_each(|item| self.add(item, list, source));
        } else if api_version.is_none_or(|it| it.starts_with("kustomize.config.k8s.io/"))
            && kustomize::is_kustomization(kind, &source.name)
        {
            let why = format!("a kustomization can rename objects, and is not applied; {RENDER}");
            return if kustomize::only_lists_files(document) { Ok(()) } else { Err(fault(&[], why)) };
        }
        // To skip it could open the gate early.
        let (Some(api_version), Some(kind)) = (api_version, kind) else {
            let why = "an object needs an apiVersion and a kind; add them, or keep this file elsewhere";
            return Err(fault(&[], format!("{why}. For a chart, {RENDER}")));
        };
        let Some(name) = text(document, &["metadata", "name"]) else {
            let why = format!("this {kind} has no metadata.name, so the gate could not find it");
            return Err(fault(&["metadata"], format!("{why}; name it, or leave it out")));
        };
        let group = api_version.split_once('/').map_or("", |(group, _)| group);
        if group.is_empty() && api_version != "v1" {
            let why = format!("the apiVersion {api_version:?} is not valid; write GROUP/VERSION, or v1");
            return Err(fault(&["apiVersion"], why));
        }
        let namespace = text(document, &["metadata", "namespace"]).filter(|it| !it.is_empty());
        let object = Required::new(group, kind, namespace, name)
            .map_err(|why| fault(&["metadata"], format!("{why}; correct it, or fill the template in first")))?;
        let annotation = |key| text(document, &["metadata", "annotations", key]);
        if annotation("helm.sh/hook").is_some() || annotation("config.kubernetes.io/local-config") == Some("true") {
            self.skipped.push(object);
            return Ok(());
        }
        if kind == "CustomResourceDefinition" {
            self.crds.push(Manifest::from_yaml(document, &source.name)?.definition.spec);
        }
        self.objects.insert(object);
        Ok(())
    }
}

fn text<'a>(node: &'a Node<'_>, path: &[&str]) -> Option<&'a str> {
    path.iter().try_fold(node, |node, key| node.get(key))?.text()
}

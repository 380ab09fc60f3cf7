//! Puts a release of a bundle in the form that each tool takes.

use std::{
    path::{Path, PathBuf},
    process::Command,
};

use anyhow::{Context, Result};
use fs_err as fs;
use serde_json::Value;
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::{program::Run, scratch};

pub struct Bundle {
    folder: TempDir,
    pub version: &'static str,
    /// Never empty.
    pub crds: Vec<Crd>,
}

pub struct Crd {
    pub name: String,
    pub served_version: Option<String>,
    /// A file with the body of a request that applies it.
    pub body: PathBuf,
}

impl Bundle {
    pub fn prepare(binary: &Path, source: &Path, version: &'static str, work: &Path) -> Result<Self> {
        let mut bundle = Self { folder: scratch::folder(work, "release.")?, version, crds: Vec::new() };
        bundle.copy_manifests(source)?;
        bundle.crds = bundle
            .export(binary)
            .with_context(|| format!("{} is not a bundle: give a folder of CRDs", source.display()))?;
        Ok(bundle)
    }

    /// The manifests, for us and kubectl.
    pub fn files(&self) -> PathBuf {
        self.folder.path().join("files")
    }

    /// It lets our version differ from the one that the CRDs state.
    pub fn bundle_file(&self) -> PathBuf {
        self.folder.path().join("bundle.yaml")
    }

    /// The same as templates, since Helm never upgrades a chart's crds folder.
    pub fn chart(&self) -> PathBuf {
        self.folder.path().join("chart")
    }

    fn copy_manifests(&self, source: &Path) -> Result<()> {
        let templates = self.chart().join("templates");
        fs::create_dir(self.files())?;
        fs::create_dir_all(&templates)?;
        fs::write(self.bundle_file(), format!("version: {}\n", self.version))?;
        fs::write(
            self.chart().join("Chart.yaml"),
            format!("apiVersion: v2\nname: bench\nversion: {}\n", self.version),
        )?;
        for (index, text) in manifests(source)?.iter().enumerate() {
            let name = format!("{}.yaml", index + 1);
            fs::write(self.files().join(&name), text)?;
            fs::write(templates.join(&name), text.replace("{{", r#"{{ "{{" }}"#))?;
        }
        Ok(())
    }

    fn export(&self, binary: &Path) -> Result<Vec<Crd>> {
        let list =
            Command::new(binary).args(["bundle", "export", "--output", "json", "--from"]).arg(self.files()).read()?;
        let list: Value = serde_json::from_str(&list)?;
        let items = list["items"].as_array().filter(|it| !it.is_empty()).context("the export has no CRDs")?;
        let bodies = self.folder.path().join("json");
        fs::create_dir(&bodies)?;
        items.iter().map(|item| write_body(item, &bodies)).collect()
    }
}

fn manifests(source: &Path) -> Result<Vec<String>> {
    let mut paths = Vec::new();
    for item in WalkDir::new(source).follow_links(true) {
        let path = item?.into_path();
        if path.is_file() && path.extension().is_some_and(|it| it == "yaml" || it == "yml" || it == "json") {
            paths.push(path.into_os_string());
        }
    }
    paths.sort();
    let mut texts = paths.iter().map(fs::read_to_string).collect::<Result<Vec<_>, _>>()?;
    texts.retain(|text| text.contains("CustomResourceDefinition"));
    Ok(texts)
}

fn write_body(crd: &Value, folder: &Path) -> Result<Crd> {
    let name = crd["metadata"]["name"].as_str().context("a CRD has no name")?;
    let served = crd["spec"]["versions"].as_array().into_iter().flatten().find(|it| it["served"] == true);
    let body = folder.join(name);
    fs::write(&body, format!("{crd}\n"))?;
    Ok(Crd { name: name.into(), served_version: served.and_then(|it| it["name"].as_str()).map(String::from), body })
}

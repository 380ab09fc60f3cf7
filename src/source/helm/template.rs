//! One run of `helm template`.

use std::{collections::BTreeSet, path::Path, process::Command};

use regex::Regex;
use serde_json::Value;

use super::complaint;
use crate::{
    model::{BundleError, HelmRelease, Manifest},
    source::{
        chart::{CHART_FILE, Chart},
        contents::crds_in,
        faults::may_be_crd,
        file::{Source, decode},
        folder::Folder,
        tool::{self, Scratch},
    },
};

/// Helm's own default depends on its build, and a chart must give the same CRDs on every machine.
pub(super) const KUBERNETES: &str = "1.34.0";
const CRD_API: &str = "apiextensions.k8s.io/v1/CustomResourceDefinition";

pub(super) struct Template<'a> {
    chart: &'a Chart,
    files: &'a Folder,
    values: &'a Value,
    copy: Scratch,
    /// What the chart is told that the cluster serves, beside Kubernetes' own APIs.
    apis: BTreeSet<String>,
}

impl<'a> Template<'a> {
    pub fn new(chart: &'a Chart, files: &'a Folder, values: &'a Value) -> Result<Self, BundleError> {
        let mut copy = files.clone();
        if let Some(file) = copy.files.get_mut(Path::new(CHART_FILE)) {
            // The API server says whether it takes the CRDs. Helm would only compare the constraint with ours.
            let text = file.read()?.replace("kubeVersion", "ignoredKubeVersion");
            *file = Source::bytes(file.name.clone(), text.into_bytes());
        }
        // Helm 4 rejects some schemas that Helm 3 took, and checks the values anyway when it installs.
        copy.files.retain(|path, _| !path.ends_with("values.schema.json"));
        Ok(Self { chart, files, values, copy: Scratch::of(&copy)?, apis: BTreeSet::new() })
    }

    pub fn with_crds_folders(&mut self, release: &HelmRelease) -> Result<Vec<Manifest>, BundleError> {
        let mut output = self.run(release, true)?;
        if output.is_err() {
            // Charts fail on purpose if the values ask for, say, a ServiceMonitor that the cluster would not know.
            self.apis = self.apis_asked_for();
            if !self.apis.is_empty() {
                output = self.run(release, true)?;
            }
        }
        self.crds(output)
    }

    pub fn templates(&self, release: &HelmRelease) -> Result<Vec<Manifest>, BundleError> {
        self.crds(self.run(release, false)?)
    }

    /// The values go through a pipe, so they are neither on disk nor among the arguments.
    fn run(&self, release: &HelmRelease, has_crds_folders: bool) -> Result<Result<Vec<u8>, String>, BundleError> {
        let mut helm = Command::new("helm");
        helm.args(["template", "--skip-tests", "--values=-"])
            .args([format!("--namespace={}", release.namespace), format!("--kube-version={KUBERNETES}")])
            .args(self.apis.iter().map(String::as_str).chain([CRD_API]).map(|api| format!("--api-versions={api}")))
            .args(has_crds_folders.then_some("--include-crds"))
            .args(["--", &release.name])
            .arg(self.copy.path());
        tool::run(helm, self.values.to_string().as_bytes()).map_err(|error| {
            let why = tool::why_not_started("helm", &error);
            BundleError::new(format!("the chart must be rendered, and {why}; install Helm 3 or 4"))
                .in_file(&self.chart.file)
        })
    }

    fn crds(&self, output: Result<Vec<u8>, String>) -> Result<Vec<Manifest>, BundleError> {
        let located = |error: BundleError| error.in_file(&self.chart.file);
        let explain = |text: String| BundleError::new(complaint::explain(&text, self.template_texts(), self.values));
        let text = format!("\n{}", decode(&output.map_err(explain).map_err(located)?).map_err(located)?);
        let folder = self.chart.file.strip_suffix(CHART_FILE).unwrap_or_default();
        let sources = text.split("\n---\n# Source: ").filter(|part| may_be_crd(part)).map(|part| {
            let (path, documents) = part.split_once('\n').unwrap_or_default();
            let path = path.split_once('/').map_or(path, |(_chart, path)| path);
            Source::bytes(format!("{folder}{path} (rendered)"), format!("{documents}\n").into_bytes())
        });
        crds_in(&sources.collect::<Vec<_>>())
    }

    fn apis_asked_for(&self) -> BTreeSet<String> {
        let Ok(question) = Regex::new(r#"APIVersions\.Has\s+"([a-zA-Z0-9./-]+)""#) else { return BTreeSet::new() };
        let asked_in = |text: String| question.captures_iter(&text).map(|it| it[1].to_owned()).collect::<Vec<_>>();
        self.template_texts().flat_map(asked_in).collect()
    }

    fn template_texts(&self) -> impl Iterator<Item = String> {
        let templates = self.files.files.iter().filter(|(path, _)| path.iter().any(|it| it == "templates"));
        templates.flat_map(|(_, source)| source.read())
    }
}

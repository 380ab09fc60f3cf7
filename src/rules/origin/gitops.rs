//! What the objects of Flux and Argo CD say of a CRD's source.

use serde_json::Value;

use super::Upstream;
use crate::model::{Footprint, HelmRelease};

pub(crate) const GITOPS_CRDS: [&str; 6] = [
    "applications.argoproj.io",
    "gitrepositories.source.toolkit.fluxcd.io",
    "helmreleases.helm.toolkit.fluxcd.io",
    "helmrepositories.source.toolkit.fluxcd.io",
    "kustomizations.kustomize.toolkit.fluxcd.io",
    "ocirepositories.source.toolkit.fluxcd.io",
];

/// One such object.
pub(super) struct Delivery {
    /// Its kind, namespace and name, in words.
    pub title: String,
    pub name: String,
    pub upstream: Upstream,
    pub version: Option<String>,
    pub release: Option<HelmRelease>,
    pub has_values: bool,
}

/// The object that has installed `crd`.
pub(super) fn delivery_of(crd: &Footprint, objects: &[Value]) -> Option<Delivery> {
    let labelled = |kind: &str, group: &str| {
        find(objects, kind, crd.mark(&format!("{group}/namespace"))?, crd.mark(&format!("{group}/name"))?)
    };
    // Argo CD leaves no mark on a CRD.
    let is_listed = |it: &Value| it["kind"] == "CustomResourceDefinition" && it["name"] == crd.name;
    let lists_it = |it: &&Value| it["kind"] == "Application" && items(&it["status"]["resources"]).any(is_listed);
    (labelled("HelmRelease", "helm.toolkit.fluxcd.io").map(|it| helm_release(it, objects)))
        .or_else(|| labelled("Kustomization", "kustomize.toolkit.fluxcd.io").map(|it| kustomization(it, objects)))
        .or_else(|| objects.iter().find(lists_it).map(application))
}

fn helm_release(object: &Value, objects: &[Value]) -> Delivery {
    let (spec, last) = (&object["spec"], &object["status"]["history"][0]);
    let template = &spec["chart"]["spec"];
    let url = |reference: &Value, kind: &str| {
        let source = referenced(object, reference, objects).filter(|it| it["kind"] == kind)?;
        text(&source["spec"]["url"])
    };
    let artifact = url(&spec["chartRef"], "OCIRepository");
    let (repo, name) = match artifact.as_deref().and_then(|it| it.rsplit_once('/')) {
        Some((repo, name)) => (Some(repo.to_owned()), Some(name.to_owned())),
        None => (url(&template["sourceRef"], "HelmRepository"), text(&last["chartName"]).or(text(&template["chart"]))),
    };
    let mut version = text(&last["chartVersion"]).or(text(&object["status"]["lastAppliedRevision"]));
    // Flux adds the artifact's digest to the chart's version.
    version.iter_mut().filter(|_| artifact.is_some()).for_each(|it| it.truncate(it.find('+').unwrap_or(it.len())));
    Delivery {
        name: name.clone().unwrap_or_default(),
        upstream: Upstream::Chart { repo, name },
        version,
        release: text(&last["namespace"]).zip(text(&last["name"])).and_then(|(at, it)| HelmRelease::new(&at, &it).ok()),
        has_values: !spec["values"].is_null() || !spec["valuesFrom"].is_null(),
        ..Delivery::of("Flux", object)
    }
}

fn kustomization(object: &Value, objects: &[Value]) -> Delivery {
    let (spec, delivery) = (&object["spec"], Delivery::of("Flux", object));
    let Some(source) = referenced(object, &spec["sourceRef"], objects).filter(|it| it["kind"] == "GitRepository")
    else {
        return delivery;
    };
    // "v1.2.0@sha1:…" names the tag that a range has led to.
    let applied = text(&object["status"]["lastAppliedRevision"]).and_then(|it| Some(it.split_once('@')?.0.to_owned()));
    let given = || ["commit", "tag", "branch"].into_iter().find_map(|it| text(&source["spec"]["ref"][it]));
    delivery.in_git(&source["spec"]["url"], applied.or_else(given), &spec["path"])
}

fn application(object: &Value) -> Delivery {
    let (spec, status, delivery) = (&object["spec"], &object["status"], Delivery::of("Argo CD", object));
    let sources: Vec<&Value> = items(&spec["sources"]).chain([&spec["source"]]).collect();
    let having = |key: &str| sources.iter().position(|it| it[key].is_string());
    let Some(index) = having("chart").or(having("path")) else { return delivery };
    let (source, helm) = (sources[index], &sources[index]["helm"]);
    let Some(name) = text(&source["chart"]) else {
        return delivery.in_git(&source["repoURL"], text(&source["targetRevision"]), &source["path"]);
    };
    let release = text(&helm["releaseName"]).unwrap_or(delivery.name.clone());
    // Argo CD writes a registry without its scheme.
    let repo = text(&source["repoURL"]).map(|it| if it.contains("://") { it } else { format!("oci://{it}") });
    Delivery {
        name: name.clone(),
        upstream: Upstream::Chart { repo, name: Some(name) },
        version: text(&status["sync"]["revisions"][index]).or(text(&status["sync"]["revision"])),
        release: text(&spec["destination"]["namespace"]).and_then(|it| HelmRelease::new(&it, &release).ok()),
        has_values: ["values", "valuesObject", "valueFiles", "parameters"].iter().any(|key| !helm[key].is_null()),
        ..delivery
    }
}

impl Delivery {
    fn of(tool: &str, object: &Value) -> Self {
        let [kind, namespace, name] = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
            .map(|it| text(it).unwrap_or_default());
        let title = format!("{tool} {kind} {namespace}/{name}");
        Self { title, name, upstream: Upstream::Unknown, version: None, release: None, has_values: false }
    }

    fn in_git(self, url: &Value, reference: Option<String>, path: &Value) -> Self {
        let Some(url) = text(url) else { return self };
        let (mut reference, path) = (reference.unwrap_or("HEAD".into()), text(path).unwrap_or(".".into()));
        let mut starts = reference.char_indices().filter(|(_, it)| it.is_ascii_digit()).map(|(index, _)| index);
        let version =
            starts.find(|&it| reference[it..].parse::<semver::Version>().is_ok()).map(|it| reference.split_off(it));
        reference.extend(version.as_ref().map(|_| "{version}"));
        Self { upstream: Upstream::Git { url, reference, path }, version, ..self }
    }
}

fn referenced<'a>(object: &Value, reference: &Value, objects: &'a [Value]) -> Option<&'a Value> {
    let namespace = reference["namespace"].as_str().or(object["metadata"]["namespace"].as_str())?;
    find(objects, reference["kind"].as_str()?, namespace, reference["name"].as_str()?)
}

fn find<'a>(objects: &'a [Value], kind: &str, namespace: &str, name: &str) -> Option<&'a Value> {
    objects
        .iter()
        .find(|it| it["kind"] == kind && it["metadata"]["namespace"] == namespace && it["metadata"]["name"] == name)
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|it| !it.is_empty()).map(str::to_owned)
}

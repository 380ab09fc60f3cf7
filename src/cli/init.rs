//! `bundle init`: prints a bundles file for what the cluster has.

use std::process::{Command, Stdio};

use anyhow::{Result, bail};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;

use super::{
    Exit,
    bundles::file::BLANK,
    commands::{advise, install},
    context::Context,
    flags::PaceFlags,
    output,
};
use crate::{
    model::DeployedChart,
    rules::origin::{Draft, Upstream},
    text::{count, first_few, list, printable},
};

#[derive(clap::Args)]
pub(super) struct Init {
    #[command(flatten)]
    pace: PaceFlags,
}

/// A line of `helm repo list`.
#[derive(Deserialize)]
struct Repository {
    name: String,
    url: String,
}

/// A line of `helm search repo`, which reads only helm's own copies of the indexes.
#[derive(Deserialize)]
struct Offer {
    /// `repository/chart`.
    name: String,
    version: String,
    app_version: String,
    description: String,
}

pub(super) fn init(args: &Init, context: &Context) -> Result<Exit> {
    let inventory = install(context, args.pace.options(context), async |it| it.inventory().await)?;
    let (inventory, unread) = inventory.map_err(|error| advise(&error, &context.options()))?;
    unread.iter().for_each(|what| tracing::warn!("not looked at, so more is left blank: {}", printable(what)));
    let (drafts, left_out) = inventory.drafts();
    if drafts.is_empty() {
        bail!("the cluster has no CRD that a bundle could hold; check the kubeconfig and its context");
    }
    let chart = |draft: &Draft| inventory.charts.iter().find(|it| Some(&it.release) == draft.release.as_ref());
    let (repositories, offers) = known_to_helm(drafts.iter().filter_map(chart));
    let mut text = String::new();
    for (why, crds) in
        [("Left to OLM or the addon manager", left_out.locked), ("No longer in their charts", left_out.dropped)]
    {
        text.extend((!crds.is_empty()).then(|| format!("# {why}: {}\n", first_few(&crds, crds.len()))));
    }
    text += "bundles:\n";
    for draft in &drafts {
        let urls = chart(draft).map(|it| publishers(it, &repositories, &offers)).unwrap_or_default();
        text += &entry(draft, &urls, chart(draft).is_some(), context);
    }
    output::print(&text)?;
    let blanks = text.matches(&format!(": {BLANK} ")).count();
    if blanks > 0 {
        tracing::warn!("the cluster does not show everything: replace {}", count(blanks, BLANK));
    }
    Ok(Exit::Done)
}

/// Nothing, if there is no helm or it has no repository.
fn known_to_helm<'a>(charts: impl Iterator<Item = &'a DeployedChart>) -> (Vec<Repository>, Vec<Offer>) {
    fn ask<T: DeserializeOwned>(arguments: &[&str]) -> Vec<T> {
        let output = Command::new("helm").args(arguments).arg("--output=json").stdin(Stdio::null()).output();
        output.ok().and_then(|it| serde_json::from_slice(&it.stdout).ok()).unwrap_or_default()
    }
    let names: Vec<String> = charts.map(|it| regex::escape(&it.name)).collect();
    if names.is_empty() {
        return Default::default();
    }
    let pattern = format!("/({})", names.join("|"));
    (ask(&["repo", "list"]), ask(&["search", "repo", "--versions", "--devel", "--regexp", &pattern]))
}

/// The repositories that have this very chart. Others publish charts of the same name, even with the same version.
fn publishers(chart: &DeployedChart, repositories: &[Repository], offers: &[Offer]) -> Vec<String> {
    let has_it = |repository: &&Repository| {
        let name = format!("{}/{}", repository.name, chart.name);
        let wanted = (&name, &chart.version, &chart.app_version, &chart.description);
        offers.iter().any(|it| (&it.name, &it.version, &it.app_version, &it.description) == wanted)
    };
    let mut urls: Vec<String> = repositories.iter().filter(has_it).map(|it| without_login(&it.url)).collect();
    urls.sort();
    urls.dedup();
    urls
}

fn entry(draft: &Draft, urls: &[String], has_record: bool, context: &Context) -> String {
    let Draft { name, crds, release, .. } = draft;
    let about = format!("{}: {}", draft.installed_by, first_few(crds, crds.len()));
    let mut lines = vec![format!("# {}", printable(&about)), format!("- name: {}", scalar(name))];
    let mut add = |key: &str, value: Option<&str>, otherwise: &str| {
        lines.push(match value {
            Some(value) => format!("  {key}: {}", scalar(value)),
            None if otherwise.is_empty() => format!("  {key}:"),
            None => format!("  {key}: {BLANK} # {}", printable(otherwise)),
        });
    };
    add("version", draft.version.as_deref(), "the release that the cluster has");
    match &draft.upstream {
        Upstream::Unknown => {
            add("from", None, "a URL with {version} in it, or a path; or write chart: or git: instead")
        }
        Upstream::Git { url, reference, path } => {
            add("git", None, "");
            for (key, value) in [("  url", &without_login(url)), ("  ref", reference), ("  path", path)] {
                add(key, Some(value), "");
            }
        }
        Upstream::Chart { repo, name } => {
            let repo = repo.as_deref().map(without_login).or(urls.first().cloned().filter(|_| urls.len() == 1));
            let choice = format!("one of {}", list(urls));
            add("chart", None, "");
            add("  repo", repo.as_deref(), if urls.is_empty() { "an https:// or oci:// repository" } else { &choice });
            add("  name", name.as_deref(), "the chart's name");
            if let Some(release) = release {
                add("  release", Some(&release.name), "");
                add("  namespace", Some(&release.namespace), "");
            }
            if draft.needs_values {
                let get = release.as_ref().filter(|_| has_record).map(|it| context.shell.helm_values(it));
                add(
                    "  values",
                    None,
                    &get.iter().fold("a file with its values".into(), |what, it| format!("{what}: {it}")),
                );
            }
        }
    }
    lines.extend((!draft.exclude.is_empty()).then(|| "  exclude: # other entries have these".to_owned()));
    lines.extend(draft.exclude.iter().map(|crd| format!("    - {}", scalar(crd))));
    lines.iter().map(|line| format!("  {line}\n")).collect()
}

/// In quotes, unless YAML reads it as it stands.
fn scalar(text: &str) -> String {
    let is_plain = text.chars().all(|it| it.is_ascii_alphanumeric() || "._-+/:@".contains(it))
        && serde_saphyr::from_str::<Value>(text).is_ok_and(|it| it == text);
    if is_plain { text.to_owned() } else { Value::from(printable(text)).to_string() }
}

/// Over HTTP the user's name may be a token too, and so may the query.
fn without_login(url: &str) -> String {
    let Ok(mut parsed) = reqwest::Url::parse(url) else { return url.to_owned() };
    let _ = parsed.set_password(None);
    if parsed.scheme() != "ssh" {
        let _ = parsed.set_username("");
    }
    parsed.set_query(None);
    parsed.as_str().trim_end_matches('/').to_owned()
}

//! `bundle list`, `export` and `lint`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    args::BundleCommand,
    context::Context,
    exit::{BadArguments, Exit},
    flags::Format,
    output,
    table::Table,
    views::{Occasion, View},
};
use crate::{
    bundle::{Bundle, Manifest},
    plan::offline,
    text::{count, printable},
};

pub(super) fn run(command: &BundleCommand, context: &Context) -> Result<Exit> {
    let (BundleCommand::List(args) | BundleCommand::Export(args) | BundleCommand::Lint { inspect: args, .. }) = command;
    let bundle = args.bundle.load(context)?;
    let definitions = || bundle.manifests().iter().map(|manifest| &manifest.definition);
    match (command, args.output.format) {
        (BundleCommand::List(_), format @ (Format::Text | Format::Markdown)) => output::print(&table(&bundle, format))?,
        (BundleCommand::List(_), Format::Json) => {
            let crds: Vec<Value> = bundle.manifests().iter().map(summary).collect();
            output::print_json(&json!({"bundle": bundle.id(), "crds": crds}))?;
        }
        (BundleCommand::Export(_), Format::Text) => {
            output::print(&format!("# The bundle {}\n", bundle.id()))?;
            for definition in definitions() {
                output::print(&format!("---\n{}", output::yaml(definition)?))?;
            }
        }
        (BundleCommand::Export(_), Format::Json) => {
            output::print_json(
                &json!({"apiVersion": "v1", "kind": "List", "items": definitions().collect::<Vec<_>>()}),
            )?;
        }
        (BundleCommand::Export(_), Format::Markdown) => {
            return Err(BadArguments("bundle export prints manifests; use -o text for YAML, or -o json".into()).into());
        }
        (BundleCommand::Lint { policy, .. }, format) => {
            let report = offline::lint(&bundle, &policy.policy(bundle.all_crd_names())?);
            View::new(&report, Occasion::Linted).print(format)?;
            if report.is_refused() {
                return Ok(Exit::Refused);
            }
        }
    }
    Ok(Exit::Done)
}

fn summary(manifest: &Manifest) -> Value {
    let spec = manifest.spec();
    let versions = spec.versions.iter().map(|it| json!({"name": it.name, "served": it.served, "storage": it.storage}));
    json!({
        "name": manifest.name(),
        "kind": spec.kind(),
        "scope": spec.field("scope"),
        "versions": versions.collect::<Vec<_>>(),
        "digest": manifest.digest,
    })
}

fn table(bundle: &Bundle, format: Format) -> String {
    let mut table = Table::new(["NAME", "KIND", "SERVED", "STORAGE"]);
    for manifest in bundle.manifests() {
        let spec = manifest.spec();
        let served: Vec<&str> = spec.served().map(|version| version.as_str()).collect();
        let storage = spec.storage().map(ToString::to_string).unwrap_or_default();
        table.row([manifest.name().to_owned(), printable(spec.kind()), served.join(","), storage]);
    }
    format!("{}\n{}: {}.\n", table.render_as(format), bundle.id(), count(bundle.manifests().len(), "CRD"))
}

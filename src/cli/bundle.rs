//! `bundle list`, `export` and `lint`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    args::BundleCommand,
    bundles::{Bundles, view},
    context::Context,
    exit::{BadArguments, Exit},
    flags::Format,
    output,
    table::Table,
    views::{Occasion, View},
};
use crate::{
    bundle::{Bundle, Manifest},
    plan::{Report, offline},
    text::{count, printable},
};

pub(super) fn run(command: &BundleCommand, context: &Context) -> Result<Exit> {
    let (BundleCommand::List(args) | BundleCommand::Export(args) | BundleCommand::Lint { inspect: args, .. }) = command;
    if let Some(bundles) = args.bundle.load_all(context)? {
        return run_for_all(command, &bundles, args.output.format, context);
    }
    let bundle = args.bundle.load(context)?;
    match (command, args.output.format) {
        (BundleCommand::List(_), Format::Json) => output::print_json(&listing(&bundle))?,
        (BundleCommand::List(_), format) => output::print(&table(&bundle, format))?,
        (BundleCommand::Export(_), format) => export(&[&bundle], format)?,
        (BundleCommand::Lint { policy, .. }, format) => {
            let report = offline::lint(&bundle, &policy.policy(bundle.all_crd_names(), context)?.for_bundle(&bundle));
            View::new(&report, Occasion::Linted).print(format)?;
            if report.is_refused() {
                return Ok(Exit::Refused);
            }
        }
    }
    Ok(Exit::Done)
}

fn run_for_all(command: &BundleCommand, bundles: &Bundles, format: Format, context: &Context) -> Result<Exit> {
    match (command, format) {
        (BundleCommand::List(_), Format::Json) => {
            output::print_json(&json!({"bundles": bundles.iter().map(listing).collect::<Vec<_>>()}))?;
        }
        (BundleCommand::List(_), _) => {
            for (index, bundle) in bundles.iter().enumerate() {
                output::print(&(view::heading(bundle.id(), index, format) + &table(bundle, format)))?;
            }
        }
        (BundleCommand::Export(_), _) => export(&bundles.iter().collect::<Vec<_>>(), format)?,
        (BundleCommand::Lint { policy, .. }, _) => {
            let shared = policy.policy(bundles.all_crd_names(), context)?;
            let reports: Vec<Report> =
                bundles.members.iter().map(|it| it.judge_offline(&shared, offline::lint)).collect();
            view::print(&reports.iter().map(|it| View::new(it, Occasion::Linted)).collect::<Vec<_>>(), format)?;
            if reports.iter().any(Report::is_refused) {
                return Ok(Exit::Refused);
            }
        }
    }
    Ok(Exit::Done)
}

fn export(bundles: &[&Bundle], format: Format) -> Result<()> {
    // Of a CRD that several bundles have, the copy that is installed, or else the first.
    let keeper = |crd: &str| {
        let holders = bundles.iter().filter(|it| it.manifest(crd).is_some());
        holders.min_by_key(|it| it.selection().only_verifies(crd)).map(|it| it.id())
    };
    let definitions = |index: usize| {
        let kept = bundles[index].manifests().iter().filter(move |it| keeper(it.name()) == Some(bundles[index].id()));
        kept.map(|manifest| &manifest.definition)
    };
    match format {
        Format::Text => bundles.iter().enumerate().try_for_each(|(index, bundle)| {
            output::print(&format!("# The bundle {}\n", bundle.id()))?;
            definitions(index).try_for_each(|it| output::print(&format!("---\n{}", output::yaml(it)?)))
        }),
        Format::Json => {
            let items: Vec<_> = (0..bundles.len()).flat_map(definitions).collect();
            output::print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))
        }
        Format::Markdown => {
            Err(BadArguments("bundle export prints manifests; use -o text for YAML, or -o json".into()).into())
        }
    }
}

fn listing(bundle: &Bundle) -> Value {
    let crds: Vec<Value> = bundle.manifests().iter().map(summary).collect();
    let mut listing = json!({"bundle": bundle.id(), "crds": crds});
    if let Some(digest) = bundle.source_digest() {
        listing["sourceDigest"] = digest.into();
    }
    listing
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
    let digest = bundle.source_digest().map(|digest| format!("Source digest: {digest}\n")).unwrap_or_default();
    format!("{}\n{}: {}.\n{digest}", table.render_as(format), bundle.id(), count(bundle.manifests().len(), "CRD"))
}

//! `bundle list`, `export` and `lint`.

use anyhow::Result;
use serde_json::{Value, json};

use super::{
    BadArguments, Exit,
    args::{BundleCommand, Inspect},
    context::Context,
    flags::{Format, PolicyFlags},
    outdated, output,
    table::Table,
    views::{Occasion, View, heading, print_all},
};
use crate::{
    install::Options,
    model::{Bundle, Manifest},
    render::Report,
    run::offline,
    text::{count, printable},
};

pub(super) fn run(command: &BundleCommand, context: &Context) -> Result<Exit> {
    match command {
        BundleCommand::Init(args) => super::init::init(args, context),
        BundleCommand::List(args) => list(args, context),
        BundleCommand::Export(args) => {
            export(&args.bundle.load_all(context)?.iter().collect::<Vec<_>>(), args.output.format).map(|()| Exit::Done)
        }
        BundleCommand::Lint { inspect, policy } => lint(inspect, policy, context),
        BundleCommand::Outdated(flags) => outdated::outdated(flags, context),
        BundleCommand::Update { wishes, survey } => outdated::update(wishes, survey, context),
    }
}

fn list(args: &Inspect, context: &Context) -> Result<Exit> {
    let (bundles, format) = (args.bundle.load_all(context)?, args.output.format);
    if format == Format::Json {
        let mut listings: Vec<Value> = bundles.iter().map(listing).collect();
        output::print_json(&if bundles.is_listed() { json!({"bundles": listings}) } else { listings.remove(0) })?;
        return Ok(Exit::Done);
    }
    for (index, bundle) in bundles.iter().enumerate() {
        let heading = if bundles.is_listed() { heading(bundle.id(), index, format) } else { String::new() };
        output::print(&(heading + &table(bundle, format)))?;
    }
    Ok(Exit::Done)
}

fn lint(args: &Inspect, policy: &PolicyFlags, context: &Context) -> Result<Exit> {
    let bundles = args.bundle.load_all(context)?;
    let shared = Options { policy: policy.policy(bundles.all_crd_names(), context)?, ..context.options() };
    let mut reports = Vec::new();
    for member in &bundles.members {
        let Options { policy, voice, .. } = member.options(&shared);
        reports.push(voice.report(offline::lint(&member.bundle, &policy), &policy));
    }
    let views: Vec<_> = reports.iter().map(|report| View::new(report, Occasion::Linted)).collect();
    print_all(&views, bundles.is_listed(), args.output.format)?;
    Ok(if reports.iter().any(Report::is_refused) { Exit::Refused } else { Exit::Done })
}

fn export(bundles: &[&Bundle], format: Format) -> Result<()> {
    // A CRD that several bundles have is printed once: from the bundle that installs it, or else from the first.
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

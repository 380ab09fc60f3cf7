//! `manifests static-pod`, `deployment` and `job`.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::Value;

use super::{
    args, emit, helm, platform_and_lease, stream,
    supply::{self, Supply},
};
use crate::{
    cli::{BadArguments, bundles::Bundles, context::Context},
    manifests::{
        Workload,
        backups::Backups,
        deployment,
        job::{self, Backup, Hook},
        static_pod,
    },
};

/// Where the pod gets its CRDs.
enum Way<'a> {
    Image,
    Inline,
    HostPath(&'a str),
}

pub(super) fn static_pod(args: &args::StaticPod, context: &Context) -> Result<()> {
    let way = args.host_path.as_deref().map_or(Way::Image, Way::HostPath);
    let text = render(&args.pod, way, false, args.pod.backups.resolve(None), context, |workload, bundles| {
        if args.gate && args.gate_listen.port() == args.listen.port() {
            bail!(BadArguments("--listen and --gate-listen have the same port; change one".into()));
        }
        let kubeconfig = Path::new(&args.node_kubeconfig.folder);
        let overlaps = |folder: &Path| folder.starts_with(kubeconfig) || kubeconfig.starts_with(folder);
        if args.host_path.as_deref().map(Path::new).is_some_and(overlaps) {
            let why = "--host-path overlaps the folder of --node-kubeconfig; keep the two apart";
            bail!(BadArguments(why.into()));
        }
        let gate = args.gate.then_some(args.gate_listen);
        let required = args.required.objects(bundles, args.gate, "--gate")?;
        Ok(static_pod::render(forward_only(workload)?, &args.node_kubeconfig, args.listen, gate, &required))
    })?;
    emit(&args.pod.common, &text)
}

pub(super) fn deployment(args: &args::Deployment, context: &Context) -> Result<()> {
    let way = if args.inline { Way::Inline } else { Way::Image };
    let backups = args.pod.backups.resolve(args.managed.then_some(&args.pod.namespace));
    let text = render(&args.pod, way, args.managed, backups, context, |workload, _| {
        if !args.host_network && args.listen.is_some_and(|address| !address.ip().is_unspecified()) {
            let why = "kubelet could not probe that --listen address; use 0.0.0.0 or [::], or add --host-network";
            bail!(BadArguments(why.into()));
        }
        Ok(deployment::render(forward_only(workload)?, args.replicas, args.host_network, args.listen))
    })?;
    emit(&args.pod.common, &text)
}

pub(super) fn job(args: &args::Job, context: &Context) -> Result<()> {
    let way = if args.inline { Way::Inline } else { Way::Image };
    let own = args.managed.then_some(&*args.pod.namespace);
    let backups = if args.backup_claim.is_some() { Backups::Elsewhere } else { args.pod.backups.resolve(own) };
    let text = render(&args.pod, way, args.managed, backups, context, |workload, _| {
        let backup = args.backup_claim.as_deref().map(|claim| Backup { claim, group: args.backup_group });
        Ok(job::render(workload, args.host_network, args.hook, backup))
    })?;
    if args.managed && args.backup_claim.is_some() && args.backup_group.is_none() {
        tracing::warn!("only OpenShift opens the volume to the pod by itself; elsewhere, add --backup-group 65532");
    }
    if args.inline && args.hook == Some(Hook::Helm) {
        helm::check_release_size(&text, args.pod.common.out.as_deref())?;
    }
    emit(&args.pod.common, &text)
}

fn render(
    args: &args::Pod,
    way: Way<'_>,
    is_managed: bool,
    backups: Backups<'_>,
    context: &Context,
    objects: impl FnOnce(&Workload<'_>, &Bundles) -> Result<Vec<Value>>,
) -> Result<String> {
    let flags = &args.common.bundle;
    let (platform, lease) = platform_and_lease(is_managed, &args.namespace, &args.lease)?;
    let bundles = flags.load_all(context)?;
    let shared = args.policy.options(&args.pace, bundles.all_crd_names(), context)?;
    let members = bundles.with_options(&shared, &lease)?;
    let supply = match way {
        Way::Image => supply::from_image(&bundles, flags)?,
        Way::Inline => supply::inline(&bundles)?,
        Way::HostPath(folder) => supply::from_host(&bundles, flags, folder)?,
    };
    let objects = objects(
        &Workload {
            name: &bundles.name,
            is_listed: bundles.is_listed(),
            bundles: &members,
            shared: &shared,
            bundle_flags: &supply.flags,
            platform,
            backups,
            mount: &supply.mount,
            image: &args.image,
            namespace: &args.namespace,
        },
        &bundles,
    )?;
    let comment = comment(&bundles.releases(), &supply, &args.image);
    if matches!(way, Way::Image) && supply.in_image.is_some() && (flags.bundles.is_some() || !flags.from.is_empty()) {
        tracing::info!("{}", comment.replace('\n', " "));
    }
    stream(&comment, &objects)
}

fn comment(releases: &str, supply: &Supply, image: &str) -> String {
    let Some(content) = &supply.in_image else { return format!("Installs {releases}, with the stock image.") };
    let quoted = |flag: &String| if flag.contains(['*', '?', '[']) { format!(" '{flag}'") } else { format!(" {flag}") };
    let flags: String = supply.flags.iter().map(quoted).collect();
    format!(
        "To install {releases}, the image must hold {content}.\nCheck with: podman run --rm {image} bundle list{flags}"
    )
}

/// `run` rejects `--allow downgrade`, so a controller's pod with that flag would never start.
fn forward_only<'a>(workload: &'a Workload<'a>) -> Result<&'a Workload<'a>, BadArguments> {
    if workload.rolls_back() {
        let why = "the controller does not accept --allow downgrade";
        return Err(BadArguments(format!("{why}; to roll back once, give these flags to manifests job")));
    }
    Ok(workload)
}

//! `manifests static-pod`, `deployment` and `job`.

use std::path::{Path, absolute};

use anyhow::Result;
use serde_json::Value;

use super::{
    args, emit, managed, stream,
    subject::Subject,
    supply::{self, Supply},
};
use crate::{
    cli::{BadArguments, context::Context},
    manifests::{
        Invocation, Workload,
        backups::Backups,
        deployment,
        helm::{self, MAX_RELEASE_BYTES},
        job::{self, Backup, Hook},
        static_pod,
    },
};

enum Way<'a> {
    Image,
    Inline,
    HostPath(&'a str),
}

pub(super) fn static_pod(args: &args::StaticPod, context: &Context) -> Result<()> {
    let way = args.host_path.as_deref().map_or(Way::Image, Way::HostPath);
    let text = render(&args.pod, way, false, args.pod.backups.resolve(None), context, |workload| {
        if args.gate && args.gate_listen.port() == args.listen.port() {
            return Err(BadArguments("--listen and --gate-listen have the same port; change one".into()));
        }
        let kubeconfig = Path::new(&args.node_kubeconfig.folder);
        if args
            .host_path
            .as_deref()
            .map(Path::new)
            .is_some_and(|it| it.starts_with(kubeconfig) || kubeconfig.starts_with(it))
        {
            return Err(BadArguments(
                "--host-path overlaps the folder of --node-kubeconfig; keep the two apart".into(),
            ));
        }
        let gate = args.gate.then_some(args.gate_listen);
        Ok(static_pod::render(forward_only(workload)?, &args.node_kubeconfig, args.listen, gate))
    })?;
    emit(&args.pod.common, &text)
}

pub(super) fn deployment(args: &args::Deployment, context: &Context) -> Result<()> {
    let way = if args.inline { Way::Inline } else { Way::Image };
    let backups = args.pod.backups.resolve(args.managed.then_some(&args.pod.namespace));
    let text = render(&args.pod, way, args.managed, backups, context, |workload| {
        if !args.host_network && args.listen.is_some_and(|address| !address.ip().is_unspecified()) {
            let why = "kubelet could not probe that --listen address; use 0.0.0.0 or [::], or add --host-network";
            return Err(BadArguments(why.into()));
        }
        Ok(deployment::render(forward_only(workload)?, args.replicas, args.host_network, args.listen))
    })?;
    emit(&args.pod.common, &text)
}

pub(super) fn job(args: &args::Job, context: &Context) -> Result<()> {
    let way = if args.inline { Way::Inline } else { Way::Image };
    let own = args.managed.then_some(&*args.pod.namespace);
    let backups = if args.backup_claim.is_some() { Backups::Elsewhere } else { args.pod.backups.resolve(own) };
    let text = render(&args.pod, way, args.managed, backups, context, |workload| {
        let backup = args.backup_claim.as_deref().map(|claim| Backup { claim, group: args.backup_group });
        Ok(job::render(workload, args.host_network, args.hook, backup))
    })?;
    if args.managed && args.backup_claim.is_some() && args.backup_group.is_none() {
        tracing::warn!("only OpenShift opens the volume to the pod by itself; elsewhere, add --backup-group 65532");
    }
    if args.inline && args.hook == Some(Hook::Helm) {
        check_release_size(&text, args.pod.common.out.as_deref())?;
    }
    emit(&args.pod.common, &text)
}

fn render(
    args: &args::Pod,
    way: Way<'_>,
    is_managed: bool,
    backups: Backups<'_>,
    context: &Context,
    objects: impl FnOnce(&Workload<'_>) -> Result<Vec<Value>, BadArguments>,
) -> Result<String> {
    let flags = &args.common.bundle;
    let (platform, lease) = managed::resolve(is_managed, &args.namespace, &args.lease)?;
    let subject =
        Subject::load(flags, &lease, context, |crds| args.policy.options(&args.pace, crds.into_iter(), context))?;
    let supply = match way {
        Way::Image => supply::from_image(&subject, flags)?,
        Way::Inline => supply::inline(&subject)?,
        Way::HostPath(folder) => supply::from_host(&subject, flags, folder)?,
    };
    let invocation = Invocation {
        file_name: subject.loaded.is_listed().then(|| subject.name()),
        bundles: &subject.bundles,
        shared: &subject.shared,
        bundle_flags: &supply.flags,
        platform,
        backups,
    };
    let objects =
        objects(&Workload { invocation, mount: &supply.mount, image: &args.image, namespace: &args.namespace })?;
    let comment = comment(&subject, &supply, &args.image);
    if matches!(way, Way::Image) && supply.in_image.is_some() && (flags.bundles.is_some() || !flags.from.is_empty()) {
        tracing::info!("{}", comment.replace('\n', " "));
    }
    stream(&comment, &objects)
}

fn comment(subject: &Subject, supply: &Supply, image: &str) -> String {
    let releases = subject.releases();
    let Some(content) = &supply.in_image else { return format!("Installs {releases}, with the stock image.") };
    let quoted = |flag: &String| if flag.contains(['*', '?', '[']) { format!(" '{flag}'") } else { format!(" {flag}") };
    let flags: String = supply.flags.iter().map(quoted).collect();
    format!(
        "To install {releases}, the image must hold {content}.\nCheck with: podman run --rm {image} bundle list{flags}"
    )
}

/// `run` would reject the flag, and the pod would never start.
fn forward_only<'a>(workload: &'a Workload<'a>) -> Result<&'a Workload<'a>, BadArguments> {
    if workload.invocation.rolls_back() {
        let why = "the controller does not accept --allow downgrade";
        return Err(BadArguments(format!("{why}; to roll back once, give these flags to manifests job")));
    }
    Ok(workload)
}

/// Helm would fail with "Too long", and name neither the cause nor a way out.
fn check_release_size(text: &str, out: Option<&Path>) -> Result<(), BadArguments> {
    let (share, is_in_subchart) = (helm::share(text), out.is_some_and(is_in_subchart));
    let bytes = if is_in_subchart { share.in_subchart } else { share.in_chart };
    let advice = match is_in_subchart || share.in_subchart > MAX_RELEASE_BYTES {
        true => "drop --inline and put the CRDs in an image, or run apply before Helm".to_owned(),
        false => format!(
            "in a subchart it takes {} KiB: use --out CHART/charts/crd-hook/templates/crd-bootstrap.yaml",
            share.in_subchart >> 10
        ),
    };
    let size = format!("about {} KiB of the {} KiB that a Helm release holds", bytes >> 10, MAX_RELEASE_BYTES >> 10);
    if bytes > MAX_RELEASE_BYTES {
        return Err(BadArguments(format!("the hook would take {size}; {advice}")));
    }
    if bytes > MAX_RELEASE_BYTES / 2 {
        tracing::warn!("the hook takes {size}. If the rest of the chart does not fit, {advice}");
    }
    Ok(())
}

fn is_in_subchart(file: &Path) -> bool {
    let is_subchart = |folder: &Path| {
        let charts = folder.parent().filter(|it| it.ends_with("charts"));
        [Some(folder), charts.and_then(Path::parent)]
            .iter()
            .all(|it| it.is_some_and(|it| it.join("Chart.yaml").is_file()))
    };
    absolute(file).is_ok_and(|file| file.ancestors().any(is_subchart))
}

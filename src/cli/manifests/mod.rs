//! `manifests`: YAML for the bundle in hand, with no cluster.

mod args;
mod file;

use std::{collections::BTreeSet, fs};

use anyhow::Result;
use serde_json::Value;

pub(super) use self::args::Command;
use self::args::Purpose;
use super::{
    context::Context,
    exit::{BadArguments, Exit},
    output,
};
use crate::{
    bundle::Bundle,
    manifests::{
        CRD_FOLDER, DEFAULT_USER, Invocation, Origin, Workload, deployment,
        gate::{CONFIGURATION_FILE, Gate, KUBECONFIG_FILE},
        guard, job,
        rbac::{self, Access, Grantee},
        static_pod, write_guard,
    },
    plan::permissions,
};

pub(super) fn run(command: &Command, context: &Context) -> Result<Exit> {
    match command {
        Command::StaticPod(args) => emit_workload(&args.pod, context, |workload| {
            if args.gate && args.gate_listen.port() == args.listen.port() {
                return Err(BadArguments("--listen and --gate-listen have the same port; change one".into()));
            }
            let gate = args.gate.then_some(args.gate_listen);
            Ok(static_pod::render(forward_only(workload)?, &args.node_kubeconfig, args.listen, gate))
        }),
        Command::Deployment(args) => emit_workload(&args.pod, context, |workload| {
            if !args.host_network && args.listen.is_some_and(|address| !address.ip().is_unspecified()) {
                let why = "kubelet could not probe that --listen address; use 0.0.0.0 or [::], or add --host-network";
                return Err(BadArguments(why.into()));
            }
            Ok(deployment::render(forward_only(workload)?, args.replicas, args.host_network, args.listen))
        }),
        Command::Job(args) => emit_workload(&args.pod, context, |workload| {
            Ok(job::render(workload, args.host_network, args.hook, args.backup_claim.as_deref()))
        }),
        Command::Rbac(args) => emit_rbac(args, &args.common.bundle.load(context)?),
        Command::Guard(args) => {
            let bundle = args.common.bundle.load(context)?;
            let writes = if args.writes { write_guard::render(&bundle, &args.writer) } else { Vec::new() };
            let comment = format!("Guards the CRDs of the bundle {}", bundle.id().name);
            emit(&args.common, &comment, &[guard::render(&bundle), writes].concat())
        }
        Command::Gate(args) => emit_gate(args, &args.bundle.load(context)?),
    }?;
    Ok(Exit::Done)
}

fn emit_workload(
    args: &args::Pod,
    context: &Context,
    render: impl FnOnce(&Workload<'_>) -> Result<Vec<Value>, BadArguments>,
) -> Result<()> {
    let flags = &args.common.bundle;
    let bundle = flags.load(context)?;
    let origin = match (flags.from.is_empty(), flags.with_embedded) {
        (true, _) => Origin::Embedded,
        (false, false) => Origin::Folder,
        (false, true) => Origin::Both,
    };
    let invocation = Invocation {
        bundle: &bundle,
        origin,
        given_name: flags.bundle_name.as_deref(),
        given_version: flags.bundle_version.as_deref(),
        options: args.policy.options(&args.pace, bundle.all_crd_names())?,
        lease: args.lease.lease(&bundle),
    };
    let workload = Workload { invocation, image: &args.image, namespace: &args.namespace };
    let (documents, requirement) = (render(&workload)?, image_requirement(&workload));
    if origin != Origin::Embedded {
        tracing::info!("{}", requirement.replace('\n', " "));
    }
    emit(&args.common, &requirement, &documents)
}

/// The pod reads its CRDs from its image, which cannot be looked into from here.
fn image_requirement(Workload { invocation, image, .. }: &Workload<'_>) -> String {
    let content = match invocation.origin {
        Origin::Embedded => "the same embedded CRDs as this binary".to_owned(),
        Origin::Folder => format!("the files of --from in {CRD_FOLDER}"),
        Origin::Both => format!("the same embedded CRDs as this binary, and the files of --from in {CRD_FOLDER}"),
    };
    let flags: String = invocation
        .bundle_flags()
        .iter()
        .map(|flag| if flag.contains(['*', '?', '[']) { format!(" '{flag}'") } else { format!(" {flag}") })
        .collect();
    format!(
        "To install {}, the image must hold {content}.\nCheck with: podman run --rm {image} bundle list{flags}",
        invocation.bundle.id()
    )
}

/// `run` would reject the flag, and the pod would never start.
fn forward_only<'a>(workload: &'a Workload<'a>) -> Result<&'a Workload<'a>, BadArguments> {
    if workload.invocation.rolls_back() {
        let why = "the controller does not accept --allow downgrade; \
                   roll back once with: crd-bootstrap manifests job --allow downgrade";
        return Err(BadArguments(why.into()));
    }
    Ok(workload)
}

fn emit_rbac(args: &args::Rbac, bundle: &Bundle) -> Result<()> {
    let lease = args.lease.lease(bundle);
    let needed = match args.purpose {
        Purpose::Run => permissions::to_run(bundle, args.migrate, Some(&lease)),
        Purpose::Apply => {
            [permissions::to_apply(bundle, args.migrate), vec![permissions::to_roll_back(&lease)]].concat()
        }
    };
    let (access, verb, needed) = match args.read_only {
        true => (Access::ReadOnly, "review", permissions::to_review(bundle)),
        false => (Access::Install, "install", [needed, permissions::to_watch_objects(bundle)].concat()),
    };
    let accounts = args.service_account.iter().map(|account| Grantee::ServiceAccount {
        namespace: account.namespace.as_ref().unwrap_or(&args.namespace),
        name: &account.name,
    });
    let users = args.user.iter().map(|name| Grantee::User(name));
    let groups = args.group.iter().map(|name| Grantee::Group(name));
    let mut grantees: BTreeSet<Grantee<'_>> = users.chain(groups).chain(accounts).collect();
    if grantees.is_empty() {
        tracing::info!("granting to the user {DEFAULT_USER}; choose with --user, --group or --service-account");
        grantees.insert(Grantee::User(DEFAULT_USER));
    }
    let documents: Vec<Value> =
        grantees.iter().flat_map(|grantee| rbac::render(bundle, grantee, access, &needed)).collect();
    emit(&args.common, &format!("The permissions to {verb} {}", bundle.id()), &documents)
}

fn emit_gate(args: &args::Gate, bundle: &Bundle) -> Result<()> {
    let gate = Gate {
        address: args.gate_listen,
        folder: &args.config_dir,
        failure_policy: args.failure_policy,
        exempt_users: &args.user,
        exempt_groups: &args.exempt_group,
    };
    let text = |name: &str, document: Value| {
        stream(&format!("{}/{name}, for the gate of the bundle {}", gate.folder, bundle.id().name), &[document])
    };
    let configuration = text(CONFIGURATION_FILE, gate.configuration())?;
    let kubeconfig = text(KUBECONFIG_FILE, gate.kubeconfig())?;
    let Some(folder) = &args.out else { return output::print(&format!("{configuration}---\n{kubeconfig}")) };
    fs::create_dir_all(folder)
        .map_err(|error| BadArguments(format!("cannot create {}: {error}; give --out a folder", folder.display())))?;
    // A running API server reloads the configuration when it changes, and then needs the kubeconfig.
    file::replace(&folder.join(KUBECONFIG_FILE), &kubeconfig)?;
    file::replace(&folder.join(CONFIGURATION_FILE), &configuration)
}

fn emit(args: &args::Common, comment: &str, documents: &[Value]) -> Result<()> {
    let text = stream(comment, documents)?;
    args.out.as_ref().map_or_else(|| output::print(&text), |path| file::replace(path, &text))
}

/// No `---` comes first: kubelet and the API server read only a file's first document.
fn stream(comment: &str, documents: &[Value]) -> Result<String> {
    let comment: String = comment.lines().map(|line| format!("# {line}\n")).collect();
    Ok(comment + &documents.iter().map(output::yaml).collect::<Result<Vec<_>>>()?.join("---\n"))
}

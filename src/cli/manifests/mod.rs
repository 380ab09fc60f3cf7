//! `manifests`: YAML for the bundle in hand, with no cluster.

mod args;
mod file;
mod helm;
mod supply;
mod workloads;

use std::{collections::BTreeSet, fs};

use anyhow::{Result, bail};
use serde_json::Value;

pub(super) use self::args::Command;
use self::args::{Purpose, is_system};
use super::{BadArguments, Exit, bundles::Bundles, context::Context, flags::LeaseFlags, output};
use crate::{
    install::Options,
    manifests::{
        DEFAULT_USER, Platform,
        backups::Backups,
        gate::{CONFIGURATION_FILE, Gate, KUBECONFIG_FILE},
        guard, job,
        rbac::{self, Access, Grantee},
        write_guard,
    },
    model::{Bundle, Policy, permissions},
    text::{first_few, list},
};

pub(super) fn run(command: &Command, context: &Context) -> Result<Exit> {
    match command {
        Command::StaticPod(args) => workloads::static_pod(args, context),
        Command::Deployment(args) => workloads::deployment(args, context),
        Command::Job(args) => workloads::job(args, context),
        Command::Rbac(args) => emit_rbac(args, context),
        Command::Guard(args) => emit_guards(args, context),
        Command::Gate(args) => emit_gate(args, &args.bundle.load_all(context)?),
    }?;
    Ok(Exit::Done)
}

fn emit_guards(args: &args::Guard, context: &Context) -> Result<()> {
    let (subject, documents): (String, Vec<Value>) = if args.crd.is_empty() {
        let bundles = args.common.bundle.load_all(context)?;
        let guards = |bundle| {
            let writes = if args.writes { write_guard::render(bundle, &args.writer) } else { Vec::new() };
            [guard::render(bundle), writes].concat()
        };
        (format!("the CRDs of {}", names(&bundles)), bundles.iter().flat_map(guards).collect())
    } else {
        let crds: BTreeSet<&String> = args.crd.iter().collect();
        (list(&crds), crds.iter().flat_map(|crd| guard::render_one(crd)).collect())
    };
    emit(&args.common, &stream(&format!("Guards {subject}"), &documents)?)
}

fn emit_rbac(args: &args::Rbac, context: &Context) -> Result<()> {
    let (platform, lease) = platform_and_lease(args.managed, &args.namespace, &args.lease)?;
    let bundles = args.common.bundle.load_all(context)?;
    let shared = Options { policy: Policy { migrate: args.migrate, ..Policy::default() }, ..Options::default() };
    let needed = |(bundle, options): &(Bundle, Options)| {
        let (lease, migrate) = (lease.lease(bundle), options.policy.migrate);
        let needed = match args.purpose {
            _ if args.read_only => {
                return [
                    permissions::to_review(bundle),
                    vec![permissions::to_list_admission(), permissions::to_list_api_services()],
                ]
                .concat();
            }
            Purpose::Run => permissions::to_run(bundle, migrate, Some(&lease), platform.event_namespace()),
            Purpose::Apply => {
                [permissions::to_apply(bundle, migrate), vec![permissions::to_roll_back(&lease)]].concat()
            }
        };
        [needed, permissions::to_watch_objects(bundle)].concat()
    };
    let mut needed = platform.grantable(bundles.with_options(&shared, &lease)?.iter().flat_map(needed));
    let awaited = args.required.permissions(&bundles, args.gate_reads_secrets)?;
    let namespaces: BTreeSet<&String> = awaited.iter().flat_map(|it| &it.namespace).collect();
    if !namespaces.is_empty() {
        let namespaces = first_few(&namespaces, namespaces.len());
        tracing::info!("the gate gets Roles in {namespaces}; apply them again if a namespace does not exist yet");
    }
    needed.extend(awaited);
    let is_for_pod = !args.read_only && matches!(args.purpose, Purpose::Run) || args.backups.namespace.is_some();
    let own = args.managed.then_some(&*args.namespace);
    let backups = if is_for_pod { args.backups.resolve(own) } else { Backups::Elsewhere };
    needed.extend(backups.permission());
    let (access, verb) = if args.read_only { (Access::ReadOnly, "review") } else { (Access::Install, "install") };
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
    let roles = grantees.iter().flat_map(|grantee| rbac::render(&bundles.name, grantee, access, &needed));
    let documents: Vec<Value> = backups.namespace().into_iter().chain(roles).collect();
    emit(&args.common, &stream(&format!("The permissions to {verb} {}", bundles.releases()), &documents)?)
}

fn emit_gate(args: &args::Gate, bundles: &Bundles) -> Result<()> {
    let gate = Gate {
        address: args.gate_listen,
        folder: &args.config_dir,
        failure_policy: args.failure_policy,
        exempt_users: &args.user,
        exempt_groups: &args.exempt_group,
    };
    let text = |name: &str, document: Value| {
        stream(&format!("{}/{name}, for the gate of {}", gate.folder, names(bundles)), &[document])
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

/// With `--managed`, the Lease moves to `namespace`.
fn platform_and_lease<'a>(
    is_managed: bool,
    namespace: &'a str,
    lease: &LeaseFlags,
) -> Result<(Platform<'a>, LeaseFlags)> {
    if !is_managed {
        return Ok((Platform::Own, lease.clone()));
    }
    if is_system(namespace) {
        bail!(BadArguments(format!(
            "--managed needs a namespace of your own, and {namespace} is named as the platform's are; \
             create one, and name it with --namespace"
        )));
    }
    Ok((Platform::Managed(namespace), LeaseFlags { lease_namespace: namespace.into(), ..lease.clone() }))
}

fn names(bundles: &Bundles) -> String {
    let noun = if bundles.members.len() == 1 { "bundle" } else { "bundles" };
    format!("the {noun} {}", list(bundles.iter().map(|bundle| &bundle.id().name)))
}

fn emit(args: &args::Common, text: &str) -> Result<()> {
    args.out.as_ref().map_or_else(|| output::print(text), |path| file::replace(path, text))
}

/// No `---` comes first: kubelet and the API server read only a file's first document.
fn stream(comment: &str, documents: &[Value]) -> Result<String> {
    let comment: String = comment.lines().map(|line| format!("# {line}\n")).collect();
    let text = |document| Ok(job::as_template(document, output::yaml(document)?));
    Ok(comment + &documents.iter().map(text).collect::<Result<Vec<_>>>()?.join("---\n"))
}

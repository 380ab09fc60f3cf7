//! The command line of `manifests`.

use std::{net::SocketAddr, path::PathBuf};

use clap::{Args, Subcommand, ValueEnum};

use crate::{
    backup::Location,
    cli::{
        flags::{BundleFlags, LeaseFlags, PaceFlags, PolicyFlags, crd_name, loopback_address, namespace, object_name},
        required::RequiredFlags,
    },
    controller::{DEFAULT_PORT, gate::DEFAULT_ADDRESS as DEFAULT_GATE_ADDRESS},
    manifests::{
        DEFAULT_IMAGE, DEFAULT_USER,
        backups::{Backups, DEFAULT_NAMESPACE},
        gate::{DEFAULT_FOLDER, FailurePolicy},
        job::Hook,
        static_pod::{DEFAULT_KUBECONFIG, NodeFile},
    },
};

#[derive(Subcommand)]
pub(in crate::cli) enum Command {
    /// The controller as a static pod, beside the API server
    #[command(after_help = "\
Examples:
  crd-bootstrap manifests static-pod --image example.com/crds:1.2.0 --out /etc/kubernetes/manifests/crd-bootstrap.yaml
  crd-bootstrap manifests static-pod --image example.com/crds:1.2.0 --gate
  crd-bootstrap manifests static-pod --bundles /etc/crds/bundles.yaml --host-path /etc/crds --image example.com/crd-bootstrap:0.1.0")]
    StaticPod(StaticPod),
    /// The controller as an addon, with its ServiceAccount, RBAC and PodDisruptionBudget
    #[command(after_help = "\
Examples:
  crd-bootstrap manifests deployment --image example.com/crds:1.2.0 | kubectl apply -f -
  crd-bootstrap manifests deployment -f crds/ --image example.com/crds:1.2.0 --host-network
  crd-bootstrap manifests deployment --image example.com/crds:1.2.0 --managed --namespace crds
  crd-bootstrap manifests deployment --bundles bundles.yaml --inline --image example.com/crd-bootstrap:0.1.0")]
    Deployment(Deployment),
    /// A Job that applies the bundle once, with its ServiceAccount and RBAC
    #[command(after_help = "\
Examples:
  crd-bootstrap manifests job --image example.com/crds:1.2.0 | kubectl apply -f -
  crd-bootstrap manifests job --image example.com/crds:1.2.0 --hook helm --out chart/templates/crds.yaml
  crd-bootstrap manifests job -f crds/ --inline --hook helm --image example.com/crd-bootstrap:0.1.0")]
    Job(Job),
    /// The least that a user, group or ServiceAccount needs to install the bundle; never delete
    #[command(after_help = "\
Examples:
  crd-bootstrap manifests rbac --user crd-bootstrap | kubectl apply -f -
  crd-bootstrap manifests rbac --service-account ci:deployer --for apply --migrate")]
    Rbac(Rbac),
    /// An admission policy that denies deleting the bundle's CRDs until that is confirmed
    #[command(after_help = "\
Examples:
  crd-bootstrap manifests guard | kubectl apply -f -
  crd-bootstrap manifests guard --crd widgets.example.com | kubectl apply -f -
  crd-bootstrap manifests guard --writes --writer system:serviceaccount:ci:deployer")]
    Guard(Guard),
    /// The API server's configuration for the startup gate, and the webhook's kubeconfig
    #[command(after_help = "\
Examples:
  crd-bootstrap manifests gate --out /etc/kubernetes/crd-bootstrap-gate
  crd-bootstrap manifests gate --failure-policy Deny --exempt-group platform-admins")]
    Gate(Gate),
}

impl Command {
    pub fn bundle(&self) -> &BundleFlags {
        match self {
            Self::StaticPod(args) => &args.pod.common.bundle,
            Self::Deployment(args) => &args.pod.common.bundle,
            Self::Job(args) => &args.pod.common.bundle,
            Self::Rbac(args) => &args.common.bundle,
            Self::Guard(args) => &args.common.bundle,
            Self::Gate(args) => &args.bundle,
        }
    }
}

#[derive(Args)]
pub(in crate::cli) struct Common {
    /// Write to this file, atomically, and not to stdout
    #[arg(long, value_name = "FILE")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub bundle: BundleFlags,
}

/// The flags below `--namespace` are passed on to the pod.
#[derive(Args)]
pub(in crate::cli) struct Pod {
    /// The image. Unless the CRDs are mounted or downloaded, it must hold them: embedded, or in /crds
    #[arg(long, value_name = "IMAGE", default_value = DEFAULT_IMAGE, value_parser = image)]
    pub image: String,
    /// The namespace to run in, which must exist
    #[arg(short, long, value_name = "NAMESPACE", default_value = "kube-system", value_parser = namespace)]
    pub namespace: String,
    #[command(flatten)]
    pub pace: PaceFlags,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub policy: PolicyFlags,
    #[command(flatten)]
    pub backups: BackupFlags,
    #[command(flatten)]
    pub lease: LeaseFlags,
}

#[derive(Args)]
#[command(next_help_heading = "Backup")]
pub(in crate::cli) struct BackupFlags {
    /// Save objects in this namespace's Secrets [default: secrets://crd-bootstrap-backups, or with --managed the
    /// pod's own namespace]
    #[arg(long = "backup", id = "backup", value_name = "secrets://NAMESPACE", value_parser = secrets_namespace)]
    pub namespace: Option<String>,
    /// Save nothing, and go ahead all the same
    #[arg(long, conflicts_with = "backup")]
    no_backup: bool,
}

impl BackupFlags {
    /// `managed` is the pod's namespace on a managed cluster, which may forbid making another.
    pub fn resolve<'a>(&'a self, managed: Option<&'a str>) -> Backups<'a> {
        let namespace = self.namespace.as_deref().or(managed).unwrap_or(DEFAULT_NAMESPACE);
        if self.no_backup { Backups::Off } else { Backups::Secrets { namespace, prints_namespace: managed.is_none() } }
    }
}

#[derive(Args)]
pub(in crate::cli) struct StaticPod {
    /// The pod's kubeconfig on the node, in a folder of its own
    #[arg(long, value_name = "FILE", default_value = DEFAULT_KUBECONFIG, value_parser = node_file)]
    pub node_kubeconfig: NodeFile,
    /// Where the pod serves its probes and metrics
    #[arg(long, value_name = "ADDR", default_value_t = SocketAddr::from(([127, 0, 0, 1], DEFAULT_PORT)), value_parser = fixed_address)]
    pub listen: SocketAddr,
    /// Mount this folder of the node, which holds --from or --bundles, so that the stock image will do
    #[arg(long, value_name = "FOLDER", value_parser = node_folder)]
    pub host_path: Option<String>,
    /// Serve the startup gate; see: manifests gate
    #[arg(long)]
    pub gate: bool,
    /// Where to serve the gate
    #[arg(long, requires = "gate", value_name = "ADDR", default_value_t = DEFAULT_GATE_ADDRESS, value_parser = gate_address)]
    pub gate_listen: SocketAddr,
    #[command(flatten)]
    pub required: RequiredFlags,
    #[command(flatten)]
    pub pod: Pod,
}

#[derive(Args)]
pub(in crate::cli) struct Deployment {
    /// For OpenShift, GKE Autopilot and AKS Automatic: run as an ordinary workload, with the Lease and Events in --namespace
    #[arg(long, conflicts_with_all = ["host_network", "lease_namespace"])]
    pub managed: bool,
    /// For a cluster with no pod network yet. Each replica then needs a node of its own
    #[arg(long)]
    pub host_network: bool,
    /// Print the CRDs too, as ConfigMaps, so that the stock image will do
    #[arg(long)]
    pub inline: bool,
    /// How many replicas
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = clap::value_parser!(u8).range(1..))]
    pub replicas: u8,
    /// Where pods serve their probes and metrics [default: 0.0.0.0:10270, or 127.0.0.1:10270 with --host-network]
    #[arg(long, value_name = "ADDR", value_parser = fixed_address)]
    pub listen: Option<SocketAddr>,
    #[command(flatten)]
    pub pod: Pod,
}

#[derive(Args)]
pub(in crate::cli) struct Job {
    /// For OpenShift, GKE Autopilot and AKS Automatic: run as an ordinary workload, with no Role outside --namespace
    #[arg(long, conflicts_with_all = ["host_network", "lease_namespace"])]
    pub managed: bool,
    /// For a cluster with no pod network yet
    #[arg(long)]
    pub host_network: bool,
    /// Print the CRDs too, as ConfigMaps, so that the stock image will do
    #[arg(long)]
    pub inline: bool,
    /// Mark it as this tool's hook, to run before each install and upgrade
    #[arg(long, value_name = "TOOL")]
    pub hook: Option<Hook>,
    /// Mount this PersistentVolumeClaim, and back objects up there in place of Secrets
    #[arg(long, conflicts_with_all = ["backup", "no_backup"], value_name = "NAME", value_parser = object_name)]
    pub backup_claim: Option<String>,
    /// The group to give that volume to [default: 65532, or with --managed the platform's choice]
    #[arg(long, requires = "backup_claim", value_name = "GID", value_parser = clap::value_parser!(u32).range(1..=i64::from(i32::MAX)))]
    pub backup_group: Option<u32>,
    #[command(flatten)]
    pub pod: Pod,
}

#[derive(Args)]
pub(in crate::cli) struct Rbac {
    /// Grant to this user; repeatable [default: crd-bootstrap, if nobody is named]
    #[arg(long, value_name = "NAME", value_parser = subject)]
    pub user: Vec<String>,
    /// Grant to this group; repeatable
    #[arg(long, value_name = "NAME", value_parser = subject)]
    pub group: Vec<String>,
    /// Grant to this ServiceAccount; repeatable
    #[arg(long, value_name = "[NAMESPACE:]NAME", value_parser = account)]
    pub service_account: Vec<Account>,
    /// The namespace of a ServiceAccount that is given without one
    #[arg(short, long, value_name = "NAMESPACE", default_value = "kube-system", value_parser = namespace)]
    pub namespace: String,
    /// Print no Role outside --namespace, and expect the Lease and Events there
    #[arg(long, conflicts_with_all = ["lease_namespace", "gate_requires", "gate_object"])]
    pub managed: bool,
    /// The command to allow
    #[arg(long = "for", value_name = "COMMAND", default_value = "run")]
    pub purpose: Purpose,
    /// Also allow rewriting the bundle's objects, as migrate and --migrate do
    #[arg(long)]
    pub migrate: bool,
    /// Allow only plan --read-only and status: get and list
    #[arg(long, conflicts_with_all = ["purpose", "migrate", "backup", "gate_requires", "gate_object"])]
    pub read_only: bool,
    #[command(flatten)]
    pub required: RequiredFlags,
    /// Allow getting the Secrets that the gate waits for, which shows their data
    #[arg(long)]
    pub gate_reads_secrets: bool,
    #[command(flatten)]
    pub common: Common,
    #[command(flatten)]
    pub backups: BackupFlags,
    #[command(flatten)]
    pub lease: LeaseFlags,
}

#[derive(Clone)]
pub(in crate::cli) struct Account {
    pub namespace: Option<String>,
    pub name: String,
}

#[derive(Clone, Copy, ValueEnum)]
pub(in crate::cli) enum Purpose {
    /// The controller, and all that apply covers
    Run,
    /// apply, plan and status: no watch, no Events, and the Lease only to read
    Apply,
}

#[derive(Args)]
pub(in crate::cli) struct Guard {
    /// Also deny changes to the definitions that do not come from crd-bootstrap
    #[arg(long)]
    pub writes: bool,
    /// Let only this user change them, whatever the tool; repeatable
    #[arg(long, requires = "writes", value_name = "USER", value_parser = subject)]
    pub writer: Vec<String>,
    /// Guard this CRD, whoever has installed it, and no bundle; repeatable
    #[arg(long, value_name = "NAME", value_parser = crd_name, conflicts_with_all = ["writes", "from", "bundles", "bundle_name"])]
    pub crd: Vec<String>,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
pub(in crate::cli) struct Gate {
    /// What the API server does while the gate does not answer
    #[arg(long, value_name = "POLICY", default_value = "NoOpinion", ignore_case = true)]
    pub failure_policy: FailurePolicy,
    /// The installer's own user, who is never gated; repeatable
    #[arg(long, value_name = "NAME", default_value = DEFAULT_USER, value_parser = subject)]
    pub user: Vec<String>,
    /// Never gate this group; repeatable
    #[arg(long, value_name = "NAME", value_parser = exempt_group)]
    pub exempt_group: Vec<String>,
    /// Where the static pod serves the gate
    #[arg(long, value_name = "ADDR", default_value_t = DEFAULT_GATE_ADDRESS, value_parser = gate_address)]
    pub gate_listen: SocketAddr,
    /// The folder in which the API server will find the two files
    #[arg(long, value_name = "FOLDER", default_value = DEFAULT_FOLDER, value_parser = absolute_path)]
    pub config_dir: String,
    /// Write authorization.yaml and webhook.kubeconfig into this folder, each atomically, and not to stdout
    #[arg(long, value_name = "FOLDER")]
    pub out: Option<PathBuf>,
    #[command(flatten)]
    pub bundle: BundleFlags,
}

fn secrets_namespace(text: &str) -> Result<String, String> {
    match Location::parse_destination(text.as_ref()) {
        Ok(Location::Secrets { namespace, .. }) if is_system(&namespace) => Err(format!(
            "the right to create Secrets there could mint credentials; use a namespace for backups alone, such as {DEFAULT_NAMESPACE}"
        )),
        Ok(Location::Secrets { namespace, .. }) => Ok(namespace),
        _ => Err("expected secrets://NAMESPACE, because a folder would go with the pod".into()),
    }
}

/// Kubernetes, OpenShift, GKE and AKS name their own namespaces with these prefixes.
pub(super) fn is_system(namespace: &str) -> bool {
    ["kube-", "openshift-", "gke-", "aks-"].iter().any(|prefix| namespace.starts_with(prefix))
}

fn image(text: &str) -> Result<String, String> {
    let is_valid = text.starts_with(|it: char| it.is_ascii_alphanumeric() || it == '[')
        && text.ends_with(|it: char| !"/:@".contains(it))
        && text.chars().all(|it| it.is_ascii_alphanumeric() || "._-/:@[]".contains(it));
    is_valid.then(|| text.to_owned()).ok_or_else(|| "expected an image's name, such as example.com/crds:1.2.0".into())
}

fn subject(text: &str) -> Result<String, String> {
    let is_valid = !text.trim().is_empty() && !text.contains(char::is_control);
    is_valid.then(|| text.to_owned()).ok_or_else(|| "expected a name, as kubectl auth whoami shows it".into())
}

fn exempt_group(text: &str) -> Result<String, String> {
    if text == "system:authenticated" {
        return Err("every user is in that group, so nobody would be gated; name a narrower one".into());
    }
    subject(text)
}

fn account(text: &str) -> Result<Account, String> {
    let text = text.strip_prefix("system:serviceaccount:").unwrap_or(text);
    let (within, name) = text.split_once([':', '/']).map_or((None, text), |(within, name)| (Some(within), name));
    Ok(Account { namespace: within.map(namespace).transpose()?, name: object_name(name)? })
}

fn fixed_address(text: &str) -> Result<SocketAddr, String> {
    // The pod has no capabilities, and others must know its port in advance.
    let address = text.parse().ok().filter(|address: &SocketAddr| address.port() >= 1024);
    address.ok_or_else(|| "expected an address with a port of 1024 or more, such as 127.0.0.1:10270".into())
}

fn gate_address(text: &str) -> Result<SocketAddr, String> {
    loopback_address(text).and_then(|_| fixed_address(text))
}

/// Without a final or a repeated slash.
fn absolute_path(text: &str) -> Result<String, String> {
    let parts: Vec<&str> = text.split('/').filter(|part| !["", "."].contains(part)).collect();
    let is_plain = !parts.contains(&"..") && !text.contains(|it: char| it.is_control() || ":$".contains(it));
    (text.starts_with('/') && is_plain)
        .then(|| format!("/{}", parts.join("/")))
        .ok_or_else(|| "expected an absolute path on the node, without '..', ':' or '$'".into())
}

/// These folders hold the node's credentials, so no pod may mount them.
const PRIVATE_FOLDERS: [&str; 4] = ["", "/etc", "/etc/kubernetes", "/etc/kubernetes/pki"];

fn node_folder(text: &str) -> Result<String, String> {
    let folder = absolute_path(text)?;
    match PRIVATE_FOLDERS.contains(&folder.trim_end_matches('/')) {
        true => Err("the pod would see all else in that folder; use one of its own, such as /etc/crds".into()),
        false => Ok(folder),
    }
}

fn node_file(text: &str) -> Result<NodeFile, String> {
    match absolute_path(text)?.rsplit_once('/') {
        Some((folder, name)) if !PRIVATE_FOLDERS.contains(&folder) => {
            Ok(NodeFile { folder: folder.into(), name: name.into() })
        }
        _ => Err(format!("the pod would see all else in that folder; use one of its own, as in {DEFAULT_KUBECONFIG}")),
    }
}

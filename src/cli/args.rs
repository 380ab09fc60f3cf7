//! The command line, as clap sees it.

use std::{net::SocketAddr, time::Duration};

use clap::{ArgAction, Args, Parser, Subcommand};

use super::flags::{
    BundleFlags, ChangeFlags, ClusterFlags, DetailFlags, LeaseFlags, LogFlags, OutputFlag, PaceFlags, PolicyFlags,
    duration,
};
use crate::{controller::DEFAULT_PORT, model::EVENT_NAMESPACE};

/// Installs Kubernetes CRDs and keeps them there, without ever costing a user a stored field.
#[derive(Parser)]
#[command(
    name = "crd-bootstrap",
    version,
    max_term_width = 110,
    after_help = "\
Examples:
  crd-bootstrap doctor                         Check the health of every CRD in the cluster
  crd-bootstrap apply                          Install the CRDs that this binary carries
  crd-bootstrap plan -f config/crd --diff      See what a folder of CRDs would change
  crd-bootstrap run                            Keep the CRDs installed, as a controller

Exit codes: 0 done (also when the cluster is newer), 1 could not finish, 2 bad arguments or manifests, 3 refused or broken"
)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub cluster: ClusterFlags,
    #[command(flatten)]
    pub log: LogFlags,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Check the health of the cluster's CRDs, with no bundle and no write; exit 3 if something is broken
    #[command(after_help = "\
Examples:
  crd-bootstrap doctor
  crd-bootstrap doctor '*.cert-manager.io' --all-findings
  crd-bootstrap doctor --strict -o markdown    In CI")]
    Doctor(super::doctor::Doctor),
    /// Check every CRD, apply those that need it, and wait until all are usable
    #[command(after_help = "\
Examples:
  crd-bootstrap apply
  crd-bootstrap apply -f config/crd --bundle-name widgets --bundle-version 1.2.0
  crd-bootstrap apply -f oci://example.com/charts/widgets:1.2.0
  crd-bootstrap apply -f widgets-1.2.0.tgz --helm-release shop/widgets --values values.yaml
  crd-bootstrap apply --bundles bundles.yaml   Every project that the file lists
  crd-bootstrap apply --migrate                Also retire versions that the bundle has dropped
  crd-bootstrap apply --allow downgrade        Roll back on purpose")]
    Apply(Apply),
    /// Show what apply would do, and write nothing
    #[command(after_help = "\
Examples:
  crd-bootstrap plan -f config/crd --diff
  crd-bootstrap plan -f config/crd --objects clusters/                 Would the files in Git still apply?
  crd-bootstrap plan -f config/crd --read-only -o markdown             For a pull request
  crd-bootstrap plan --against last-release/ -f config/crd --strict    In CI, with no cluster")]
    Plan(Plan),
    /// Show each CRD's state; exit 1 unless all are usable
    #[command(after_help = "\
Examples:
  crd-bootstrap status
  crd-bootstrap status --wait --timeout 2m     As an init container")]
    Status(Status),
    /// Run the leader-elected controller, which installs the CRDs and repairs them
    #[command(after_help = "\
Examples:
  crd-bootstrap run --kubeconfig /etc/kubernetes/crd-bootstrap/kubeconfig
  crd-bootstrap run -f /crds --listen 0.0.0.0:10270 --log-format json
  crd-bootstrap run --bundles /crds/bundles.yaml")]
    Run(Run),
    /// Rewrite objects in the storage version, repair their managedFields and trim storedVersions
    #[command(after_help = "\
Examples:
  crd-bootstrap migrate                        Every CRD of the bundle
  crd-bootstrap migrate widgets.example.com    Any CRD in the cluster
  crd-bootstrap migrate --all --dry-run        Show the work on every CRD that needs it")]
    Migrate(super::migrate::Migrate),
    /// Rewrite manifests for this release, with no cluster; exit 3 if some must be done by hand
    #[command(after_help = "\
Examples:
  crd-bootstrap convert clusters/ -f config/crd                        Show a diff
  crd-bootstrap convert clusters/ -f config/crd --in-place
  crd-bootstrap convert clusters/ -f config/crd --against old-crds/    If the release drops an API version")]
    Convert(super::convert::Convert),
    /// Delete CRDs that this bundle has dropped, if they have no objects, or the whole bundle
    #[command(after_help = "\
Examples:
  crd-bootstrap prune gadgets.example.com -f config/crd
  crd-bootstrap prune --all --bundle-name widgets    Its CRDs, guards and Lease")]
    Prune(super::prune::Prune),
    /// Save CRDs and all their objects
    #[command(after_help = "\
Examples:
  crd-bootstrap backup --to backups/                      Every CRD of the bundle
  crd-bootstrap backup '*.example.com' --to backups/      Any CRDs in the cluster
  crd-bootstrap backup --all --to secrets://crd-bootstrap-backups")]
    Backup(super::backup::Backup),
    /// Put lost values back from a backup, and keep later edits
    #[command(after_help = "\
Examples:
  crd-bootstrap restore backups/ --dry-run
  crd-bootstrap restore secrets://crd-bootstrap-backups
  crd-bootstrap restore backups/ --recreate    Also bring back objects and CRDs that are gone")]
    Restore(super::backup::Restore),
    /// Look at bundles, and keep a file of them up to date
    #[command(
        subcommand,
        after_help = "\
Examples:
  crd-bootstrap bundle list
  crd-bootstrap bundle export > crds.yaml
  crd-bootstrap bundle lint -f config/crd
  crd-bootstrap bundle outdated --bundles bundles.yaml"
    )]
    Bundle(BundleCommand),
    /// Print YAML that runs, authorises or guards the bundle, with no cluster
    #[command(
        subcommand,
        after_help = "\
Examples:
  crd-bootstrap manifests deployment --image example.com/crds:1.2.0 | kubectl apply -f -
  crd-bootstrap manifests rbac --group release-team -f config/crd
  crd-bootstrap manifests guard | kubectl apply -f -"
    )]
    Manifests(super::manifests::Command),
    /// Print a completion script
    #[command(after_help = "\
Examples:
  source <(crd-bootstrap completions bash)")]
    Completions {
        /// The shell to complete in
        shell: clap_complete::Shell,
    },
}

impl Command {
    /// The flags that choose its bundle, if it takes one.
    pub fn bundle(&self) -> Option<&BundleFlags> {
        use BundleCommand::{Export, Lint, List, Outdated, Update};
        Some(match self {
            Self::Apply(args) => &args.change.bundle,
            Self::Plan(args) => &args.apply.change.bundle,
            Self::Status(args) => &args.bundle,
            Self::Run(args) => &args.change.bundle,
            Self::Migrate(args) => &args.change.bundle,
            Self::Convert(args) => &args.bundle,
            Self::Prune(args) => &args.bundle,
            Self::Backup(args) => &args.bundle,
            Self::Bundle(List(args) | Export(args) | Lint { inspect: args, .. }) => &args.bundle,
            Self::Bundle(Outdated(survey) | Update { survey, .. }) => &survey.bundle,
            Self::Manifests(command) => command.bundle(),
            Self::Bundle(BundleCommand::Init(_)) | Self::Doctor(_) | Self::Restore(_) | Self::Completions { .. } => {
                return None;
            }
        })
    }
}

#[derive(Args)]
pub(super) struct Apply {
    /// Also check that the objects' manifests in this file or folder, or - for stdin, would still apply; repeatable
    #[arg(long, value_name = "PATH")]
    pub objects: Vec<std::path::PathBuf>,
    #[command(flatten)]
    pub output: OutputFlag,
    #[command(flatten)]
    pub detail: DetailFlags,
    #[command(flatten)]
    pub change: ChangeFlags,
    #[command(flatten)]
    pub lease: LeaseFlags,
}

#[derive(Args)]
pub(super) struct Plan {
    /// Show each change as a unified diff
    #[arg(long)]
    pub diff: bool,
    /// Compare with the release in this file or folder, not with a cluster
    #[arg(long, value_name = "PATH")]
    pub against: Vec<std::path::PathBuf>,
    /// Make no dry run, so that permission to get and list is enough
    #[arg(long, conflicts_with = "against")]
    pub read_only: bool,
    #[command(flatten)]
    pub apply: Apply,
}

#[derive(Args)]
pub(super) struct Status {
    /// Wait until every CRD is usable
    #[arg(long)]
    pub wait: bool,
    /// Also require every CRD to be at this release or a newer one, with no drift
    #[arg(long)]
    pub current: bool,
    #[command(flatten)]
    pub output: OutputFlag,
    #[command(flatten)]
    pub pace: PaceFlags,
    #[command(flatten)]
    pub bundle: BundleFlags,
}

#[derive(Args)]
pub(super) struct Run {
    /// Where to serve /livez, /healthz, /readyz and /metrics
    #[arg(long, value_name = "ADDR", default_value_t = SocketAddr::from(([127, 0, 0, 1], DEFAULT_PORT)))]
    pub listen: SocketAddr,
    /// Serve the startup gate, an authorization webhook, on this loopback address
    #[arg(long, value_name = "ADDR", value_parser = super::flags::loopback_address)]
    pub gate_listen: Option<SocketAddr>,
    #[command(flatten)]
    pub required: super::required::RequiredFlags,
    /// How often to list the CRDs again, in case the watch has missed something
    #[arg(long, value_name = "DURATION", default_value = "4m", value_parser = duration)]
    pub resync_period: Duration,
    /// Where to record Events
    #[arg(long, value_name = "NAMESPACE", default_value = EVENT_NAMESPACE, value_parser = super::flags::namespace)]
    pub event_namespace: String,
    #[command(flatten)]
    pub change: ChangeFlags,
    #[command(flatten)]
    pub election: Election,
}

#[derive(Args)]
#[command(next_help_heading = "Lease")]
pub(super) struct Election {
    /// Take a Lease before writing; turn it off with --leader-elect=false
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, default_value_t = true, default_missing_value = "true")]
    pub leader_elect: bool,
    /// How long followers wait for a silent leader
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", default_value = "15s", value_parser = duration)]
    pub lease_duration: Duration,
    /// How long a leader that cannot renew goes on
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", default_value = "10s", value_parser = duration)]
    pub renew_deadline: Duration,
    /// How often the Lease is renewed, or looked at
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", default_value = "2s", value_parser = duration)]
    pub retry_period: Duration,
    #[command(flatten)]
    pub lease: LeaseFlags,
}

#[derive(Subcommand)]
pub(super) enum BundleCommand {
    /// Print a bundles file for the CRDs that the cluster has; it only reads
    #[command(after_help = "Examples:\n  crd-bootstrap bundle init > bundles.yaml")]
    Init(super::init::Init),
    /// List the CRDs, with their versions
    #[command(after_help = "Examples:\n  crd-bootstrap bundle list -o json")]
    List(Inspect),
    /// Print the CRDs, without stamps
    #[command(after_help = "Examples:\n  crd-bootstrap bundle export > crds.yaml")]
    Export(Inspect),
    /// Check all that can be checked with no cluster
    #[command(after_help = "Examples:\n  crd-bootstrap bundle lint -f config/crd")]
    Lint {
        #[command(flatten)]
        inspect: Inspect,
        #[command(flatten)]
        policy: PolicyFlags,
    },
    /// List each bundle's newer releases, and the newest that the cluster's objects would pass; it only reads
    #[command(after_help = "\
Examples:
  crd-bootstrap bundle outdated --bundles bundles.yaml
  crd-bootstrap bundle outdated --bundles bundles.yaml --context production -o markdown")]
    Outdated(super::outdated::SurveyFlags),
    /// Write newer versions and their digests into the file of bundles; it only reads the cluster
    #[command(after_help = "\
Examples:
  crd-bootstrap bundle update --bundles bundles.yaml
  crd-bootstrap bundle update widgets@2.1.0 --bundles bundles.yaml
  crd-bootstrap bundle update --bundles bundles.yaml --no-cluster    The newest, unchecked")]
    Update {
        /// The bundles to update, each to the newest release that would pass or to this one [default: all]
        #[arg(value_name = "NAME[@VERSION]")]
        wishes: Vec<super::outdated::Wish>,
        #[command(flatten)]
        survey: super::outdated::SurveyFlags,
    },
}

#[derive(Args)]
pub(super) struct Inspect {
    #[command(flatten)]
    pub output: OutputFlag,
    #[command(flatten)]
    pub bundle: BundleFlags,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_is_well_formed_and_gives_examples() {
        fn check(command: &clap::Command) {
            assert!(command.get_after_help().is_some_and(|it| it.to_string().contains("Examples:")), "{command}");
            command.get_subcommands().for_each(check);
        }
        Arguments::command().debug_assert();
        check(&Arguments::command());
    }
}

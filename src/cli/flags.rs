//! The flags that several commands share, and the one place where each becomes a checked value.

use std::{net::SocketAddr, path::PathBuf, time::Duration};

use clap::{
    Args, ValueEnum,
    builder::{PathBufValueParser, TypedValueParser},
};

use super::{BadArguments, allow, context::Context, sources::SourceFlags};
use crate::{
    backup::Location,
    cluster::Target,
    install::{DEFAULT_DRAIN_TIME, DEFAULT_SETTLE_TIME, Options},
    model::{Bundle, DEFAULT_MAX_CRD_BYTES, LeaseName, Policy, check_namespace, is_dns_subdomain},
};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
}

#[derive(Args)]
pub(super) struct OutputFlag {
    /// The form of the result on stdout
    #[arg(short = 'o', long = "output", value_name = "FORMAT", default_value = "text")]
    pub format: Format,
}

#[derive(Args, Clone, Copy, Default)]
pub(super) struct DetailFlags {
    /// Also show the findings that hit no object
    #[arg(long)]
    pub all_findings: bool,
    /// Name every object that a finding hits, and not only the first few
    #[arg(long)]
    pub all_objects: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Global")]
pub(super) struct LogFlags {
    /// The form of the log on stderr
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Log every request
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

#[derive(Args)]
#[command(next_help_heading = "Global")]
pub(super) struct ClusterFlags {
    /// The kubeconfig to use [default: $KUBECONFIG, ~/.kube/config, then the pod's service account]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig's context to use
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The user to impersonate
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// A group to impersonate, with --as; repeatable
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// Give up on one request, with its retries, after this long. A bare number is seconds, and 0 sets nothing
    #[arg(long, global = true, value_name = "DURATION", value_parser = request_timeout)]
    request_timeout: Option<Duration>,
}

impl ClusterFlags {
    pub fn target(self) -> Target {
        Target {
            kubeconfig: self.kubeconfig,
            context: self.context,
            as_user: self.as_user,
            as_groups: self.as_group,
            request_timeout: self.request_timeout.filter(|limit| !limit.is_zero()),
        }
    }
}

/// The flags that describe one bundle. With `--bundles`, an entry of the file does.
pub(super) const OF_ONE_BUNDLE: [&str; 10] = [
    "from",
    "with_embedded",
    "bundle_version",
    "include",
    "exclude",
    "verify_only",
    "digest",
    "values",
    "helm_release",
    "webhook_namespace",
];

#[derive(Args)]
#[command(next_help_heading = "Bundle")]
pub(super) struct BundleFlags {
    /// Use the CRDs in this file, folder, chart, https:// or oci:// address, or - for stdin, in place of the embedded ones; repeatable
    #[arg(short, long, value_name = "PATH")]
    pub from: Vec<PathBuf>,
    /// Use the bundles that this file lists, or only those of --bundle-name
    #[arg(long, value_name = "FILE", conflicts_with_all = OF_ONE_BUNDLE)]
    pub bundles: Option<PathBuf>,
    /// Add --from to the embedded CRDs, under their name and version
    #[arg(long)]
    pub with_embedded: bool,
    /// The bundle's name [default: from bundle.yaml or the chart, else "default"]. With --bundles, one to take; repeatable
    #[arg(long, value_name = "NAME")]
    pub bundle_name: Vec<String>,
    /// The bundle's semantic version [default: from bundle.yaml or the chart, else none]
    #[arg(long, value_name = "VERSION")]
    pub bundle_version: Option<String>,
    #[command(flatten)]
    pub globs: GlobFlags,
    /// Never write the CRDs that match, and check that the cluster's serve our versions and fields; repeatable
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub verify_only: Vec<String>,
    #[command(flatten)]
    pub sources: SourceFlags,
}

#[derive(Args, Clone, Default)]
pub(super) struct GlobFlags {
    /// Take only the CRDs whose names match; repeatable
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub include: Vec<String>,
    /// Leave out the CRDs whose names match; repeatable
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub exclude: Vec<String>,
}

impl BundleFlags {
    /// The flags that name the bundle and choose its CRDs, each as `--flag=value`.
    pub fn choices(&self) -> impl Iterator<Item = String> {
        let values = [
            ("bundle-name", self.bundle_name.as_slice()),
            ("bundle-version", self.bundle_version.as_slice()),
            ("include", &self.globs.include),
            ("exclude", &self.globs.exclude),
            ("verify-only", &self.verify_only),
            ("webhook-namespace", self.sources.webhook_namespace.as_slice()),
        ];
        values.into_iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("--{flag}={value}")))
    }
}

#[derive(Args)]
pub(super) struct PaceFlags {
    /// Give up after this long [default: after 90s without progress]
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    timeout: Option<Duration>,
    /// Keep this many requests in flight [default: 4, and more as far as distance and the server allow]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(1..=128))]
    concurrency: Option<u8>,
}

impl PaceFlags {
    pub fn options(&self, context: &Context) -> Options {
        Options { timeout: self.timeout, concurrency: self.concurrency.map(usize::from), ..context.options() }
    }
}

#[derive(Args)]
#[command(next_help_heading = "Checks")]
pub(super) struct PolicyFlags {
    /// Accept what a rule finds, in every CRD, in one, or in one field; repeatable
    #[arg(long, value_name = "RULE[=CRD[:PATH]][@RELEASE]", value_parser = allow::parse_entries)]
    allow: Vec<allow::Entries>,
    /// Read such entries from a file, one a line, and report those that match nothing. There, data-loss needs @RELEASE; repeatable
    #[arg(long, value_name = "FILE")]
    allow_file: Vec<PathBuf>,
    /// Refuse on warnings too
    #[arg(long)]
    pub strict: bool,
    /// Rewrite objects in the storage version, so that old versions can be retired
    #[arg(long)]
    pub migrate: bool,
    /// How long other API servers get to notice a change, and a conversion webhook to answer
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = humantime::format_duration(DEFAULT_SETTLE_TIME).to_string())]
    settle_time: Duration,
    /// How long to wait for writes that began before a change, where their end cannot be seen
    #[arg(long, value_name = "DURATION", value_parser = duration, default_value = humantime::format_duration(DEFAULT_DRAIN_TIME).to_string())]
    drain_time: Duration,
    /// Etcd's --max-request-bytes, if that has been raised
    #[arg(long, value_name = "BYTES", default_value_t = DEFAULT_MAX_CRD_BYTES)]
    max_crd_bytes: usize,
}

impl PolicyFlags {
    pub fn allowed_crds(&self) -> impl Iterator<Item = &str> {
        self.allow.iter().flatten().filter_map(|it| it.crd.as_deref())
    }

    /// `crds` are those that the command will look at. Any other name is probably a typo.
    pub fn policy<'a>(&self, crds: impl Iterator<Item = &'a str>, context: &Context) -> Result<Policy, BadArguments> {
        let crds: Vec<&str> = crds.collect();
        if let Some(stranger) = self.allowed_crds().find(|crd| !crds.contains(crd)) {
            return Err(BadArguments(format!(
                "--allow names {stranger}, which is not in the bundle; see: {}",
                context.shell.with_source("bundle list")
            )));
        }
        let from_files = self.allow_file.iter().map(|file| allow::read(file)).collect::<Result<Vec<_>, _>>()?;
        Ok(Policy {
            allowances: [self.allow.concat(), from_files.concat()].concat(),
            has_allow_file: !self.allow_file.is_empty(),
            strict: self.strict,
            migrate: self.migrate,
            max_crd_bytes: self.max_crd_bytes,
            ..Policy::default()
        })
    }

    pub fn options<'a>(
        &self,
        pace: &PaceFlags,
        crds: impl Iterator<Item = &'a str>,
        context: &Context,
    ) -> Result<Options, BadArguments> {
        Ok(Options {
            policy: self.policy(crds, context)?,
            settle_time: self.settle_time,
            drain_time: self.drain_time,
            ..pace.options(context)
        })
    }
}

/// The flags that `apply`, `plan`, `run` and `migrate` share.
#[derive(Args)]
pub(super) struct ChangeFlags {
    #[command(flatten)]
    pace: PaceFlags,
    #[command(flatten)]
    pub bundle: BundleFlags,
    #[command(flatten)]
    pub policy: PolicyFlags,
    #[command(flatten)]
    backup: BackupFlags,
}

impl ChangeFlags {
    pub fn options<'a>(&self, crds: impl Iterator<Item = &'a str>, context: &Context) -> Result<Options, BadArguments> {
        Ok(self.backup.onto(self.policy.options(&self.pace, crds, context)?))
    }
}

#[derive(Args)]
#[command(next_help_heading = "Backup")]
pub(super) struct BackupFlags {
    /// Where to save objects before they lose values or are rewritten: a folder, or secrets://NAMESPACE [default:
    /// $XDG_STATE_HOME/crd-bootstrap]
    #[arg(long, value_name = "DESTINATION", value_parser = destination())]
    backup: Option<PathBuf>,
    /// Save nothing, and go ahead all the same
    #[arg(long, conflicts_with = "backup")]
    no_backup: bool,
}

impl BackupFlags {
    pub fn onto(&self, mut options: Options) -> Options {
        (options.policy.backs_up, options.backup) = (!self.no_backup, self.backup.clone());
        options
    }
}

pub(super) fn destination() -> impl TypedValueParser<Value = PathBuf> {
    PathBufValueParser::new().try_map(|path| Location::parse_destination(&path).map(|_| path))
}

#[derive(Args, Clone)]
#[command(next_help_heading = "Lease")]
pub(super) struct LeaseFlags {
    /// The name of the controller's Lease [default: crd-bootstrap-<bundle>]
    #[arg(long = "leader-elect-resource-name", value_name = "NAME", value_parser = object_name)]
    pub lease_name: Option<String>,
    /// The namespace of the controller's Lease
    #[arg(long = "leader-elect-resource-namespace", value_name = "NAMESPACE", default_value = LeaseName::DEFAULT_NAMESPACE, value_parser = namespace)]
    pub lease_namespace: String,
}

impl LeaseFlags {
    pub fn lease(&self, bundle: &Bundle) -> LeaseName {
        let name = self.lease_name.clone().unwrap_or_else(|| LeaseName::default_for(bundle).name);
        LeaseName { namespace: self.lease_namespace.clone(), name }
    }
}

pub(super) fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_secs(365 * 24 * 60 * 60);
    let duration = humantime::parse_duration(text).ok().filter(|duration| !duration.is_zero() && *duration <= YEAR);
    duration.ok_or_else(|| "expected a duration above zero and up to a year, such as 500ms, 90s or 1m30s".into())
}

fn request_timeout(text: &str) -> Result<Duration, String> {
    let text = if text.bytes().all(|byte| byte.is_ascii_digit()) { &format!("{text}s") } else { text };
    humantime::parse_duration(text).ok().filter(Duration::is_zero).map_or_else(|| duration(text), Ok)
}

pub(super) fn crd_name(text: &str) -> Result<String, String> {
    object_name(text)
        .ok()
        .filter(|name| name.contains('.'))
        .ok_or_else(|| "expected a CRD's full name, such as widgets.example.com".into())
}

pub(super) fn object_name(text: &str) -> Result<String, String> {
    is_dns_subdomain(text)
        .then(|| text.to_owned())
        .ok_or_else(|| "expected lower-case letters, digits, '-' and '.'".into())
}

pub(super) fn namespace(text: &str) -> Result<String, String> {
    check_namespace(text)?;
    Ok(text.to_owned())
}

pub(super) fn loopback_address(text: &str) -> Result<SocketAddr, String> {
    let address = text.parse().ok().filter(|address: &SocketAddr| address.ip().is_loopback());
    address.ok_or_else(|| "the gate speaks plain HTTP, so it needs a loopback address such as 127.0.0.1:10271".into())
}

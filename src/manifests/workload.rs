//! What a pod is to do: its arguments, and the permissions that it then needs.

use std::net::SocketAddr;

use humantime::format_duration;
use serde_json::{Value, json};

use super::{Mount, Platform, backups::Backups};
use crate::{
    install::Options,
    model::{Allowance, Bundle, EVENT_NAMESPACE, LeaseName, Permission, Rule, permissions},
};

/// What a static pod, a Deployment or a Job is to do, and where.
pub(crate) struct Workload<'a> {
    /// What the objects are named after: the bundle, or the file of bundles.
    pub name: &'a str,
    /// Whether the bundles are from `--bundles`.
    pub is_listed: bool,
    /// Never empty.
    pub bundles: &'a [(Bundle, Options)],
    /// What the flags give every bundle.
    pub shared: &'a Options,
    /// The flags with which the pod finds the bundles.
    pub bundle_flags: &'a [String],
    pub platform: Platform<'a>,
    pub backups: Backups<'a>,
    pub mount: &'a Mount,
    pub image: &'a str,
    pub namespace: &'a str,
}

impl Workload<'_> {
    pub fn rolls_back(&self) -> bool {
        self.bundles.iter().any(|(_, options)| rolls_back(options))
    }

    pub(super) fn arguments_to_run(&self, listen: SocketAddr) -> Vec<String> {
        let mut arguments = self.arguments("run");
        let events = self.platform.event_namespace();
        arguments.extend((events != EVENT_NAMESPACE).then(|| format!("--event-namespace={events}")));
        arguments.push(format!("--listen={listen}"));
        arguments
    }

    pub(super) fn permissions_to_apply(&self) -> Vec<Permission> {
        self.permissions(|bundle, options| {
            let mut needed = permissions::to_apply(bundle, options.policy.migrate);
            needed.extend(rolls_back(options).then(|| permissions::to_roll_back(&lease(bundle, options))));
            needed
        })
    }

    pub(super) fn permissions_to_run(&self) -> Vec<Permission> {
        let events = self.platform.event_namespace();
        self.permissions(|bundle, options| {
            permissions::to_run(bundle, options.policy.migrate, Some(&lease(bundle, options)), events)
        })
    }

    /// All that the pod reads from its files, to tell one release of them from another.
    pub(super) fn content(&self) -> Vec<Value> {
        let content = |(bundle, Options { policy, .. }): &(Bundle, Options)| {
            let allowances: Vec<String> = policy.allowances.iter().map(ToString::to_string).collect();
            json!([bundle.id(), digests(bundle), bundle.selection().lists(), allowances, policy.migrate])
        };
        self.bundles.iter().map(content).collect()
    }

    fn permissions(&self, needed: impl Fn(&Bundle, &Options) -> Vec<Permission>) -> Vec<Permission> {
        let of_each = self.bundles.iter().map(|(it, options)| [needed(it, options), permissions::to_watch_objects(it)]);
        let mut all = self.platform.grantable(of_each.flatten().flatten());
        all.extend(self.backups.permission());
        all
    }

    pub(super) fn arguments(&self, command: &str) -> Vec<String> {
        // An allow file may name CRDs outside the bundles, but the pod would reject those in --allow.
        let is_known = |crd: &str| self.bundles.iter().any(|(bundle, _)| bundle.manifest(crd).is_some());
        let is_ours = |it: &&Allowance| it.crd.as_deref().is_none_or(is_known);
        let allowances = self.shared.policy.allowances.iter().filter(is_ours).map(Allowance::as_flag);
        // Only one bundle's Lease can be given another name, and the namespace is the same for all.
        let (bundle, options) = &self.bundles[0];
        let defaults = flags(&Options::default(), &LeaseName::default_for(bundle));
        let changed = flags(self.shared, &lease(bundle, options)).into_iter().filter(|flag| !defaults.contains(flag));
        let settings = allowances.chain(changed).chain(self.backups.flag());
        [command.to_owned()].into_iter().chain(self.bundle_flags.to_vec()).chain(settings).collect()
    }
}

pub(super) fn digests(bundle: &Bundle) -> Vec<&str> {
    bundle.manifests().iter().map(|manifest| manifest.digest.as_str()).collect()
}

fn rolls_back(options: &Options) -> bool {
    options.policy.allowances.iter().any(|allowance| allowance.rule == Rule::Downgrade)
}

fn lease(bundle: &Bundle, options: &Options) -> LeaseName {
    options.lease.clone().unwrap_or_else(|| LeaseName::default_for(bundle))
}

fn flags(options: &Options, lease: &LeaseName) -> Vec<String> {
    let flags = [
        options.policy.strict.then(|| "--strict".to_owned()),
        options.policy.migrate.then(|| "--migrate".to_owned()),
        options.timeout.map(|timeout| format!("--timeout={}", format_duration(timeout))),
        options.concurrency.map(|requests| format!("--concurrency={requests}")),
        Some(format!("--settle-time={}", format_duration(options.settle_time))),
        Some(format!("--drain-time={}", format_duration(options.drain_time))),
        Some(format!("--max-crd-bytes={}", options.policy.max_crd_bytes)),
        Some(format!("--leader-elect-resource-name={}", lease.name)),
        Some(format!("--leader-elect-resource-namespace={}", lease.namespace)),
    ];
    flags.into_iter().flatten().collect()
}

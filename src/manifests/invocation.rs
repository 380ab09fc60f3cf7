//! The arguments that make a pod do what was asked of `manifests`.

use std::net::SocketAddr;

use humantime::format_duration;

use crate::{
    bundle::Bundle,
    install::Options,
    plan::{
        Allowance, Rule,
        permissions::{self, LeaseName, Permission},
    },
};

/// Where an image holds the CRDs that were given with `--from`.
pub(crate) const CRD_FOLDER: &str = "/crds";

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Origin {
    Embedded,
    Folder,
    Both,
}

pub(crate) struct Invocation<'a> {
    pub bundle: &'a Bundle,
    pub origin: Origin,
    /// Only what the user gave is repeated, so that a newer image brings its own version with it.
    pub given_name: Option<&'a str>,
    pub given_version: Option<&'a str>,
    pub options: Options,
    pub lease: LeaseName,
}

impl Invocation<'_> {
    pub fn rolls_back(&self) -> bool {
        self.options.policy.allowances.iter().any(|allowance| allowance.rule == Rule::Downgrade)
    }

    pub fn bundle_flags(&self) -> Vec<String> {
        let flags = [
            (self.origin != Origin::Embedded).then(|| format!("--from={CRD_FOLDER}")),
            (self.origin == Origin::Both).then(|| "--with-embedded".to_owned()),
            self.given_name.map(|name| format!("--bundle-name={name}")),
            self.given_version.map(|version| format!("--bundle-version={version}")),
        ];
        let lists = self.bundle.selection().lists().into_iter();
        let globs = lists.flat_map(|(flag, globs)| globs.iter().map(move |glob| format!("--{flag}={glob}")));
        flags.into_iter().flatten().chain(globs).collect()
    }

    pub(super) fn to_apply(&self) -> Vec<String> {
        self.arguments("apply")
    }

    pub(super) fn to_run(&self, listen: SocketAddr) -> Vec<String> {
        [self.arguments("run"), vec![format!("--listen={listen}")]].concat()
    }

    pub(super) fn permissions_to_apply(&self) -> Vec<Permission> {
        let mut needed = permissions::to_apply(self.bundle, self.options.policy.migrate);
        needed.extend(self.rolls_back().then(|| permissions::to_roll_back(&self.lease)));
        [needed, permissions::to_watch_objects(self.bundle)].concat()
    }

    pub(super) fn permissions_to_run(&self) -> Vec<Permission> {
        let needed = permissions::to_run(self.bundle, self.options.policy.migrate, Some(&self.lease));
        [needed, permissions::to_watch_objects(self.bundle)].concat()
    }

    fn arguments(&self, command: &str) -> Vec<String> {
        // A file may name other bundles' CRDs, and a flag may not.
        let is_ours = |it: &&Allowance| it.crd.as_deref().is_none_or(|crd| self.bundle.manifest(crd).is_some());
        let allowances = self.options.policy.allowances.iter().filter(is_ours).map(|it| format!("--allow={it}"));
        let defaults = flags(&Options::default(), &LeaseName::default_for(self.bundle));
        let changed = flags(&self.options, &self.lease).into_iter().filter(|flag| !defaults.contains(flag));
        [command.to_owned()].into_iter().chain(self.bundle_flags()).chain(allowances).chain(changed).collect()
    }
}

fn flags(options: &Options, lease: &LeaseName) -> Vec<String> {
    let flags = [
        options.policy.strict.then(|| "--strict".to_owned()),
        options.policy.migrate.then(|| "--migrate".to_owned()),
        options.timeout.map(|timeout| format!("--timeout={}", format_duration(timeout))),
        Some(format!("--concurrency={}", options.concurrency)),
        Some(format!("--settle-time={}", format_duration(options.settle_time))),
        Some(format!("--drain-time={}", format_duration(options.drain_time))),
        Some(format!("--max-crd-bytes={}", options.policy.max_crd_bytes)),
        Some(format!("--leader-elect-resource-name={}", lease.name)),
        Some(format!("--leader-elect-resource-namespace={}", lease.namespace)),
    ];
    flags.into_iter().flatten().collect()
}

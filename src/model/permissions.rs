//! The least that each command needs to be allowed, for a given bundle.

use std::{collections::BTreeMap, fmt};

use super::{Bundle, Policy, Required, Resource, Rule, group};
use crate::text::first_few;

const CRD_GROUP: &str = "apiextensions.k8s.io";
pub(crate) const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
pub(crate) const ADMISSION_RESOURCES: [&str; 6] = [
    "validatingwebhookconfigurations",
    "mutatingwebhookconfigurations",
    "validatingadmissionpolicies",
    "validatingadmissionpolicybindings",
    "mutatingadmissionpolicies",
    "mutatingadmissionpolicybindings",
];
pub(crate) const GUARD_RESOURCES: [&str; 2] = ["validatingadmissionpolicybindings", "validatingadmissionpolicies"];

/// Kubernetes keeps the Events of cluster-scoped objects here.
pub(crate) const EVENT_NAMESPACE: &str = "default";

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct LeaseName {
    pub namespace: String,
    pub name: String,
}

impl LeaseName {
    pub const DEFAULT_NAMESPACE: &str = "kube-system";

    pub fn default_for(bundle: &Bundle) -> Self {
        Self { namespace: Self::DEFAULT_NAMESPACE.into(), name: format!("crd-bootstrap-{}", bundle.id().name) }
    }
}

impl fmt::Display for LeaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.namespace, self.name)
    }
}

/// Every one of `verbs` on every one of `resources`: one RBAC rule.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Permission {
    pub verbs: Vec<&'static str>,
    pub group: String,
    pub resources: Vec<String>,
    /// Empty for any name.
    pub names: Vec<String>,
    /// `None` for the whole cluster.
    pub namespace: Option<String>,
}

impl Permission {
    fn new(verbs: &[&'static str], group: &str, resource: &str) -> Self {
        let resources = vec![resource.to_owned()];
        Self { verbs: verbs.to_vec(), group: group.to_owned(), resources, names: Vec::new(), namespace: None }
    }

    /// `None` for no names, which RBAC would read as every name.
    fn named(self, names: &[&str]) -> Option<Self> {
        (!names.is_empty()).then(|| Self { names: names.iter().map(|&name| name.to_owned()).collect(), ..self })
    }

    fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.to_owned()), ..self }
    }
}

impl fmt::Display for Permission {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let qualified = self.resources.iter().map(|resource| match resource.split_once('/') {
            _ if self.group.is_empty() => resource.clone(),
            Some((resource, subresource)) => format!("{resource}.{}/{subresource}", self.group),
            None => format!("{resource}.{}", self.group),
        });
        write!(f, "{} {}", self.verbs.join(", "), qualified.collect::<Vec<_>>().join(", "))?;
        if !self.names.is_empty() {
            write!(f, " named {}", first_few(&self.names, self.names.len()))?;
        }
        self.namespace.as_ref().map_or(Ok(()), |namespace| write!(f, " in {namespace}"))
    }
}

/// `status`. Every CRD can be read, because a name conflict can be with any.
pub(crate) fn to_read() -> Vec<Permission> {
    vec![Permission::new(&["get", "list"], CRD_GROUP, "customresourcedefinitions")]
}

/// `plan --read-only`.
pub(crate) fn to_review(bundle: &Bundle) -> Vec<Permission> {
    [to_read(), objects(&bundle.own_crd_names().collect::<Vec<_>>(), &["list"])].concat()
}

/// `apply`, and `plan`, whose dry runs are authorised like writes. Creating by server-side apply takes both verbs,
/// and unlike a POST can be limited by name.
pub(crate) fn to_apply(bundle: &Bundle, migrate: bool) -> Vec<Permission> {
    let names: Vec<&str> = bundle.own_crd_names().collect();
    let write = Permission::new(&["create", "patch"], CRD_GROUP, "customresourcedefinitions").named(&names);
    [to_read(), write.into_iter().collect(), to_retire(&names, migrate)].concat()
}

/// `plan` or `apply`, with what `policy` adds.
pub(crate) fn to_upgrade(bundle: &Bundle, policy: &Policy, lease: &LeaseName) -> Vec<Permission> {
    if policy.is_read_only {
        return to_review(bundle);
    }
    let rolls_back = bundle.crd_names().any(|name| policy.allows(Rule::Downgrade, name));
    to_apply(bundle, policy.migrate).into_iter().chain(rolls_back.then(|| to_roll_back(lease))).collect()
}

/// `apply --allow downgrade`, on top of `to_apply`.
pub(crate) fn to_roll_back(lease: &LeaseName) -> Permission {
    on_lease(&["get"], lease)
}

/// `run`. `lease` is `None` without leader election, and `events` is a namespace.
pub(crate) fn to_run(bundle: &Bundle, migrate: bool, lease: Option<&LeaseName>, events: &str) -> Vec<Permission> {
    let mut permissions = to_apply(bundle, migrate);
    permissions[0].verbs.push("watch");
    permissions.extend(lease.map(|lease| on_lease(&["get", "create", "update"], lease)));
    permissions.push(to_record_events(events));
    permissions
}

pub(crate) fn to_record_events(namespace: &str) -> Permission {
    Permission::new(&["create"], "", "events").within(namespace)
}

/// Not needed, and worth granting. Watching objects shows late writes, and with the API servers' own Leases and
/// endpoints it shows when a change has drained, which saves a fixed wait. A StorageVersionMigration shows whether
/// a CRD's StorageMigrating condition still holds.
pub(crate) fn to_watch_objects(bundle: &Bundle) -> Vec<Permission> {
    let servers =
        Permission::new(&["list", "watch"], "coordination.k8s.io", "leases").within(LeaseName::DEFAULT_NAMESPACE);
    let endpoints = Permission::new(&["get"], "discovery.k8s.io", "endpointslices").named(&["kubernetes"]);
    let watch = objects(&bundle.own_crd_names().collect::<Vec<_>>(), &["watch"]);
    let migrations = Permission::new(&["get"], "storagemigration.k8s.io", "storageversionmigrations");
    watch
        .into_iter()
        .chain([servers, migrations, to_list_admission(), to_list_api_services()])
        .chain(endpoints)
        .collect()
}

/// Not needed, and worth granting: admission rules can name a version that is about to go.
pub(crate) fn to_list_admission() -> Permission {
    let resources = ADMISSION_RESOURCES.map(str::to_owned).to_vec();
    Permission { resources, ..Permission::new(&["list"], ADMISSION_GROUP, "") }
}

/// Not needed, and worth granting: without it, an APIService that holds a CRD's group shows only while it is down.
pub(crate) fn to_list_api_services() -> Permission {
    Permission::new(&["list"], "apiregistration.k8s.io", "apiservices")
}

/// `run --gate-requires`.
pub(crate) fn to_await(object: &Required, resource: &Resource) -> Permission {
    let (names, namespace) = (vec![object.name.clone()], object.namespace_in(resource).map(str::to_owned));
    Permission { names, namespace, ..Permission::new(&["get"], &object.group, &resource.plural) }
}

/// Joins neighbours that differ only in their names. Each must have some.
pub(crate) fn by_resource(mut named: Vec<Permission>) -> Vec<Permission> {
    named.dedup_by(|next, kept| {
        let is_alike = (&next.verbs, &next.group, &next.resources, &next.namespace)
            == (&kept.verbs, &kept.group, &kept.resources, &kept.namespace);
        kept.names.extend(next.names.iter().filter(|_| is_alike).cloned());
        is_alike
    });
    named
}

/// Dry runs of writes to objects, which only some changes need.
pub(crate) fn to_dry_run(crd: &str) -> Vec<Permission> {
    objects(&[crd], &["patch"])
}

/// Nothing reads a backup but `restore`, which an administrator runs.
pub(crate) fn to_back_up(namespace: &str) -> Permission {
    Permission::new(&["create"], "", "secrets").within(namespace)
}

pub(crate) fn to_migrate(crds: &[&str]) -> Vec<Permission> {
    [to_read(), to_retire(crds, true)].concat()
}

pub(crate) fn to_prune(crds: &[&str]) -> Vec<Permission> {
    let delete = Permission::new(&["patch", "delete"], CRD_GROUP, "customresourcedefinitions").named(crds);
    [to_read(), delete.into_iter().collect(), objects(crds, &["list"])].concat()
}

pub(crate) fn to_prune_all(crds: &[&str], lease: &LeaseName) -> Vec<Permission> {
    let guards = GUARD_RESOURCES.map(|resource| Permission::new(&["list", "delete"], ADMISSION_GROUP, resource));
    [to_prune(crds), objects(crds, &["watch"]), guards.into(), vec![on_lease(&["get", "delete"], lease)]].concat()
}

/// Checking objects and trimming `storedVersions`; with `migrate`, rewriting the objects too.
pub(crate) fn to_retire(crds: &[&str], migrate: bool) -> Vec<Permission> {
    let trim = Permission::new(&["patch"], CRD_GROUP, "customresourcedefinitions/status").named(crds);
    [trim.into_iter().collect(), objects(crds, if migrate { &["list", "patch"] } else { &["list"] })].concat()
}

fn on_lease(verbs: &[&'static str], lease: &LeaseName) -> Permission {
    let any = Permission::new(verbs, "coordination.k8s.io", "leases").within(&lease.namespace);
    Permission { names: vec![lease.name.clone()], ..any }
}

fn objects(crds: &[&str], verbs: &[&'static str]) -> Vec<Permission> {
    let mut plurals: BTreeMap<&str, Vec<String>> = BTreeMap::new();
    for crd in crds {
        plurals.entry(group(crd)).or_default().extend(crd.split('.').next().map(str::to_owned));
    }
    plurals
        .into_iter()
        .map(|(group, resources)| Permission { resources, ..Permission::new(verbs, group, "") })
        .collect()
}

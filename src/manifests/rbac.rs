//! Roles and bindings, from the same lists of permissions that the controller checks and that a 403 prints.

use std::collections::BTreeMap;

use k8s_openapi::api::{
    core::v1::ServiceAccount,
    rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Role, RoleBinding, RoleRef, Subject},
};
use serde_json::{Value, json};

use super::{
    metadata::{Component, dns_label},
    strings,
};
use crate::model::Permission;

const GROUP: &str = "rbac.authorization.k8s.io";

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Grantee<'a> {
    User(&'a str),
    Group(&'a str),
    ServiceAccount { namespace: &'a str, name: &'a str },
}

/// The two have roles of different names, so that granting one never takes the other away.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Install,
    ReadOnly,
}

/// Each grantee has roles of its own, so that granting to one never changes what another may do.
pub(crate) fn render(owner: &str, grantee: &Grantee<'_>, access: Access, permissions: &[Permission]) -> Vec<Value> {
    grant(Component { owner, name: "rbac" }, grantee, access, permissions)
}

/// The component's ServiceAccount, and its roles.
pub(super) fn with_account(component: Component<'_>, namespace: &str, permissions: &[Permission]) -> Vec<Value> {
    let name = &component.account_name();
    let account = ServiceAccount { metadata: component.metadata(name, Some(namespace)), ..Default::default() };
    let roles = grant(component, &Grantee::ServiceAccount { namespace, name }, Access::Install, permissions);
    [vec![json!(account)], roles].concat()
}

fn grant(component: Component<'_>, grantee: &Grantee<'_>, access: Access, permissions: &[Permission]) -> Vec<Value> {
    let suffix = if access == Access::ReadOnly { ":read-only" } else { "" };
    let name = format!("crd-bootstrap:{}:{}{suffix}", component.owner, grantee.in_role_name());
    let mut rules: BTreeMap<Option<&str>, Vec<PolicyRule>> = BTreeMap::new();
    for permission in permissions {
        rules.entry(permission.namespace.as_deref()).or_default().push(rule(permission));
    }
    let role_and_binding = |(namespace, rules): (Option<&str>, _)| {
        let (metadata, rules) = (component.metadata(&name, namespace), Some(rules));
        let subjects = Some(vec![grantee.subject()]);
        let refer_to = |kind: &str| RoleRef { api_group: GROUP.into(), kind: kind.into(), name: name.clone() };
        match namespace {
            Some(_) => [
                json!(Role { metadata: metadata.clone(), rules }),
                json!(RoleBinding { metadata, role_ref: refer_to("Role"), subjects }),
            ],
            None => [
                json!(ClusterRole { metadata: metadata.clone(), rules, aggregation_rule: None }),
                json!(ClusterRoleBinding { metadata, role_ref: refer_to("ClusterRole"), subjects }),
            ],
        }
    };
    rules.into_iter().flat_map(role_and_binding).collect()
}

fn rule(permission: &Permission) -> PolicyRule {
    PolicyRule {
        verbs: strings(permission.verbs.iter().copied()),
        api_groups: Some(vec![permission.group.clone()]),
        resources: Some(permission.resources.clone()),
        resource_names: Some(permission.names.clone()).filter(|names| !names.is_empty()),
        non_resource_urls: None,
    }
}

impl Grantee<'_> {
    fn subject(&self) -> Subject {
        let (kind, name, api_group, namespace) = match *self {
            Self::User(name) => ("User", name, Some(GROUP.into()), None),
            Self::Group(name) => ("Group", name, Some(GROUP.into()), None),
            Self::ServiceAccount { namespace, name } => ("ServiceAccount", name, None, Some(namespace.into())),
        };
        Subject { kind: kind.into(), name: name.into(), api_group, namespace }
    }

    /// A user's name can be a URL, and a role's cannot.
    fn in_role_name(&self) -> String {
        match self {
            Self::User(name) => format!("user:{}", dns_label(name)),
            Self::Group(name) => format!("group:{}", dns_label(name)),
            Self::ServiceAccount { namespace, name } => format!("serviceaccount:{namespace}:{}", dns_label(name)),
        }
    }
}

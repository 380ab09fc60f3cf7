//! Plain data: bundles, CRDs, objects, and what the user has asked for.

mod action;
mod bundle;
mod crd;
pub(crate) mod helm;
mod json;
mod object;
pub(crate) mod permissions;
mod policy;
mod required;
mod retirement;
mod surroundings;
pub(crate) mod units;

pub use self::{
    action::{Action, State},
    bundle::{Bundle, BundleError, BundleId, BundleVersion, Move},
    object::FileLine,
    policy::{Rule, UnknownRule},
};
pub(crate) use self::{
    bundle::{
        Manifest, Release, Selection, check_bundle_name, check_namespace, is_dns_label, is_dns_subdomain,
        is_short_dns_label,
    },
    crd::{
        ApiVersion, BUNDLE_LABEL, CHECKPOINT_ANNOTATION, CLIENT_CONFIG, Checkpoint, DIGEST_ANNOTATION, Definition,
        FIELD_MANAGER, FieldPath, Footprint, KEY_PREFIX, LAST_APPLIED, Live, Milestone, Owners, Ownership,
        PROBE_ANNOTATION, Position, ProbeRecord, RESCUE_ANNOTATION, Revision, Service, ServiceName, Spec, Stamps,
        VERSION_ANNOTATION, Version, Workload, ca, group, is_by_hand, is_spare, leaves, lookup, spare, stamp,
    },
    helm::{DeployedChart, HelmRelease},
    json::{hash, hex, pointer, setting_patch, to_json},
    object::{
        Depth, Object, ObjectManifest, ObjectManifests, ObjectName, Objects, OfKind, Skipped, Tally, Unfinished,
        handover, is_twin, managed_fields, trace,
    },
    permissions::{EVENT_NAMESPACE, LeaseName, Permission},
    policy::{Allowance, DEFAULT_MAX_CRD_BYTES, Policy, RuleKind},
    required::{Required, Resource},
    retirement::Retirement,
    surroundings::{ApiService, ResourceNames},
    units::is_same_amount,
};

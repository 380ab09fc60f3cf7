//! A CRD: as a manifest has it, as the cluster holds it, and all that we store on it.

mod api_version;
pub(crate) mod ca;
mod checkpoint;
mod definition;
mod footprint;
mod likeness;
mod live;
mod normalise;
mod overtaken;
mod ownership;
mod probe_record;
mod schema;
mod spec;
mod stamps;
mod webhook;

pub(crate) use self::{
    api_version::ApiVersion,
    checkpoint::{CHECKPOINT_ANNOTATION, Checkpoint, Milestone, Position},
    definition::{Definition, KEY_PREFIX, group},
    footprint::Footprint,
    live::{Live, RESCUE_ANNOTATION, Revision},
    ownership::{FIELD_MANAGER, FieldPath, LAST_APPLIED, Owners, Ownership, is_by_hand, leaves, lookup},
    probe_record::{PROBE_ANNOTATION, ProbeRecord, is_spare, spare},
    spec::{Spec, Version},
    stamps::{BUNDLE_LABEL, DIGEST_ANNOTATION, Stamps, VERSION_ANNOTATION, stamp},
    webhook::{CLIENT_CONFIG, Service, ServiceName, Workload},
};

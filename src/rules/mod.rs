//! Facts about a CRD and its objects in, findings out. A finding is data here, and `render` words it.

pub(crate) mod api_service;
mod baseline;
mod cause;
pub(crate) mod clients;
pub(crate) mod convert;
pub(crate) mod dangling;
pub(crate) mod doctor;
pub(crate) mod external;
mod finding;
pub(crate) mod foreign_owner;
mod harm;
pub(crate) mod immutable;
pub(crate) mod lint;
pub(crate) mod manifests;
pub(crate) mod moves;
mod names;
mod objects;
pub(crate) mod origin;
mod precedence;
pub(crate) mod prune;
pub(crate) mod range;
pub(crate) mod references;
pub(crate) mod renamed;
mod restore;
pub(crate) mod server;
pub(crate) mod short_names;
pub(crate) mod size;
mod unverified;
pub(crate) mod versions;
pub(crate) mod webhook;

pub use self::finding::Severity;
pub(crate) use self::{
    baseline::{Baseline, Break},
    cause::Cause,
    clients::ClientChange,
    external::{Need, Unmet},
    finding::Finding,
    foreign_owner::ForeignOwner,
    harm::{Harms, Rewrite},
    immutable::Immutable,
    lint::{LintFault, Shape},
    manifests::{ManifestCount, Rejection},
    moves::Moving,
    names::{Claimant, NameTaken, Registry},
    objects::{Advice, Census, Clients, Cost, Culprit, Hidden, Inspection, Losses, Remote, SchemaRisk, Verdict},
    precedence::{Newer, Precedence, ReleaseOrder, Sign, is_release_key, newer_stamp},
    prune::{CONFIRM_DELETE_ANNOTATION, NotPrunable, guard_name},
    references::Reference,
    renamed::Renamed,
    restore::NotRestored,
    server::ServerRefusal,
    short_names::SharedName,
    size::TooLarge,
    unverified::{NoBackup, Question, Unreadable, Unverified},
    versions::VersionChange,
    webhook::{WebhookChange, WebhookFault},
};

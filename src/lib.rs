//! Installs Kubernetes CustomResourceDefinitions: forward only, and without ever costing a user a stored field.
//!
//! An operator can bring its own CRDs up to date as it starts, with the checks of the `crd-bootstrap` command:
//!
//! ```no_run
//! use crd_bootstrap::{Bundle, Installer};
//!
//! static CRDS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/embedded-crds");
//!
//! # async fn start(client: kube::Client) -> Result<(), Box<dyn std::error::Error>> {
//! let bundle = Bundle::builder().name("my-operator").version(env!("CARGO_PKG_VERSION")).embedded(&CRDS).build()?;
//! let report = Installer::new(client).apply(&bundle).await?;
//! # Ok(()) }
//! ```
//!
//! Depend on it with `default-features = false`, which leaves out the command line and its HTTP server.

// Much of the lower layers is there for the command line alone.
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod backup;
mod change;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod cluster;
#[cfg(feature = "cli")]
mod controller;
mod install;
#[cfg(feature = "cli")]
mod manifests;
mod model;
mod program;
mod render;
#[cfg(test)]
#[path = "../tests/rules/cases.rs"]
mod rule_cases;
mod rules;
mod run;
mod schema;
mod source;
#[cfg(test)]
mod testing;
mod text;
#[cfg(feature = "cli")]
mod tls;

pub use backup::BackupError;
pub use cluster::{ClusterError, ClusterErrorKind};
pub use install::{Error, Installer, Progress, RestoreOptions};
pub use model::{Action, Bundle, BundleError, BundleId, BundleVersion, FileLine, Move, Rule, State, UnknownRule};
pub use render::{CrdHealth, CrdReport, Diagnosis, Finding, Report};
pub use rules::{Severity, doctor::Health};
pub use source::BundleBuilder;

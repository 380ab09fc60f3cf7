//! What `manifests` prints, and the startup gate, against a real API server.
#![allow(clippy::unwrap_used)]

mod gate;
mod guard;
mod inline;
mod out;
mod printed;
mod rbac;
mod supply;
#[path = "../support/mod.rs"]
mod support;
mod workloads;
mod write_guard;

//! What `manifests` prints, and the startup gate, against a real API server.
#![allow(clippy::unwrap_used)]

mod gate;
mod gitops;
mod guard;
mod inline;
mod managed;
mod out;
mod plugin;
mod printed;
mod rbac;
mod supply;
#[path = "../support/mod.rs"]
mod support;
mod workloads;
mod write_guard;

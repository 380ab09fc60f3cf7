//! What `manifests` prints, and the startup gate, against a real API server.

mod gate;
mod gitops;
mod guard;
mod inline;
mod managed;
mod out;
mod plugin;
pub mod printed;
mod rbac;
mod required;
mod supply;
mod workloads;
mod write_guard;

//! The public API, used as an operator would use it, against a real API server.
#![allow(clippy::unwrap_used)]

mod errors;
mod helpers;
mod installing;
mod maintenance;
#[path = "../support/mod.rs"]
mod support;
mod undo;

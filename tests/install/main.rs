//! `apply`, `plan` and `status` against a real API server.
#![allow(clippy::unwrap_used)]

mod actions;
#[path = "../support/mod.rs"]
mod support;

//! `apply`, `plan` and `status` against a real API server.
#![allow(clippy::unwrap_used)]

mod actions;
mod advice;
mod conversion;
mod failures;
mod output;
mod partial;
mod proxy;
mod races;
mod refusals;
mod requests;
mod shared;
#[path = "../support/mod.rs"]
mod support;
mod takeover;
mod unserved;

//! `apply`, `plan` and `status` against a real API server.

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
mod takeover;
mod unserved;

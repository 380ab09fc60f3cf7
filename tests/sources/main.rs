//! Charts, archives, URLs and registries as sources of a bundle.
#![allow(clippy::unwrap_used)]

mod archives;
mod charts;
mod fixtures;
#[allow(dead_code, reason = "the tests of plain files use the rest")]
#[path = "../files/helpers.rs"]
mod helpers;
mod logins;
mod mutations;
mod pins;
mod registries;
mod server;
#[path = "../support/mod.rs"]
mod support;
mod tools;
mod urls;

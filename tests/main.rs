//! Every test of the binary and the library from outside. A folder is a suite, and `support` is what they share.
#![allow(clippy::unwrap_used)]

mod bundles;
mod compatibility;
mod connect;
mod controller;
mod corpus;
mod dependents;
mod deploy;
mod doctor;
mod files;
mod findings;
mod helm;
mod install;
mod layers;
mod library;
mod migration;
mod moves;
mod soak;
mod sources;
mod support;
mod undo;
mod upgrade;

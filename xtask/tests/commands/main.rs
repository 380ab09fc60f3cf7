//! Runs the commands in `hack/` as their callers do, with stand-in programs and a file server on loopback.

#![allow(clippy::unwrap_used)]

mod bench;
mod cache;
mod control_plane;
mod release;
mod sandbox;
mod shim;
mod site;
mod tools;

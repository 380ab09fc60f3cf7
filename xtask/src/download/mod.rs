//! The commands that fetch programs into the cache and print where they are.

mod apt;
mod cache;
mod conda;
pub mod control_plane;
pub mod debian_etcd;
pub mod lint_tools;
pub mod registry_tools;
mod verified;

//! Finding the cluster and logging in, beside kubectl.
#![allow(clippy::unwrap_used)]

mod certificates;
mod kubeconfig;
mod plugins;
mod proxies;
mod relay;
mod renewal;
mod row;
#[path = "../support/mod.rs"]
mod support;

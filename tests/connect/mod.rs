//! Finding the cluster and logging in, beside kubectl.

mod certificates;
mod kubeconfig;
mod plugins;
mod proxies;
mod relay;
mod renewal;
mod row;

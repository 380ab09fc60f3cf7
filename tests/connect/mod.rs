//! Finding the cluster and logging in, beside kubectl.

mod certificates;
mod http2;
mod kubeconfig;
mod plugins;
mod proxies;
mod relay;
mod renewal;
mod row;

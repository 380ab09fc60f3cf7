//! Charts, archives, URLs and registries as sources of a bundle.

mod archives;
mod charts;
mod fixtures;
mod kustomize;
mod logins;
mod mutations;
mod pins;
mod registries;
mod rendering;
pub mod server;
mod tools;
mod urls;
mod versions;
mod webhooks;
